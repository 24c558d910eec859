//! Importing posteriors that are in memory.
//!
//! The numbers stay where they are. Each step has one record, whose line is its row in the arrays.

use std::path::Path;

use arrow::array::RecordBatch;
use markhive_archive::Archive;
use markhive_files::Table;
use markhive_types::chain::StateId;
use markhive_types::{Context, Error, Result};

use super::matrix::MatrixFile;
use super::states::States;
use super::{ImportOptions, Links, Weights, marginals, write};
use crate::input::{InputOptions, Keys, Reader, Record, Shape, Sorted};
use crate::write::{StreamWriter, WriteOptions, Written};

/// What messages call a matrix.
const MATRIX: &str = "transition";

/// Where the correlations between the steps of [`Arrays`] come from.
#[derive(Clone, Debug)]
pub enum ArrayCorrelations<'a> {
    /// The model's transition matrix, row after row, with the states in the order of the marginals' columns.
    Matrix(&'a [f64]),
    /// The same as a table, which is read as a matrix's file is.
    NamedMatrix(RecordBatch),
    /// For each row of [`Arrays::marginals`], the joint table of the row before (down) and this one (across).
    /// That of a run's first step is not read.
    Joints(&'a [f64]),
    /// A matrix that is estimated from the marginals.
    Estimate,
    /// Steps are independent.
    Independent,
}

/// Posteriors in memory, and how to import them.
#[derive(Clone, Debug)]
pub struct Arrays<'a> {
    /// What messages call them, in the place of a file's name.
    pub name: &'a str,
    /// The columns of a file of marginals. Beside `marginals`, only `entity`, `time` and `run`, or some of those.
    pub table: RecordBatch,
    /// For each of the table's rows in turn, a value for each of `states`.
    pub marginals: Option<&'a [f64]>,
    pub correlations: ArrayCorrelations<'a>,
    /// Names the columns of `marginals`, or picks those of the table.
    pub states: Option<Vec<String>>,
    pub weights: Weights,
    pub input: InputOptions,
    pub write: WriteOptions,
}

/// An array with a row for each step.
pub struct Numbers<'a> {
    values: &'a [f64],
    /// Each state with its column, in order of state.
    columns: Vec<(StateId, usize)>,
}

impl<'a> Numbers<'a> {
    /// `axes` is how many of the array's axes are states.
    fn new(values: &'a [f64], axes: u32, arrays: &Arrays, states: &States) -> Result<Self> {
        let (Some(order), Some(_)) = (&states.column_order, arrays.marginals) else {
            return Err(Error::invalid("an array needs the names of its states, and joint tables need marginals"));
        };
        let (given, rows, count) = (values.len(), arrays.table.num_rows(), order.len());
        if count.pow(axes).checked_mul(rows) != Some(given) {
            let cause = format!("{given} numbers do not fit {rows} steps of {count} states");
            return Err(Error::invalid(cause).in_file(arrays.name));
        }
        let mut columns: Vec<_> = order.iter().copied().zip(0..).collect();
        columns.sort_unstable();
        Ok(Self { values, columns })
    }

    fn row(&self, head: &Record, width: usize) -> &[f64] {
        &self.values[(head.origin.line() - 1) as usize * width..][..width]
    }

    /// The step's marginal, as a long file would give it.
    pub fn marginal(&self, head: &Record, records: &mut Vec<Record>) {
        let row = self.row(head, self.columns.len());
        records.clear();
        records.extend(self.columns.iter().map(|&(state, at)| Record { codes: [state, 0], value: row[at], ..*head }));
    }

    /// The step's joint table, as a file of transitions would give it.
    pub fn joint(&self, head: &Record, records: &mut Vec<Record>) {
        let states = self.columns.len();
        let table = self.row(head, states * states);
        records.clear();
        for &(from, down) in &self.columns {
            let record = |&(to, across): &(StateId, usize)| Record {
                codes: [from, to],
                value: table[down * states + across],
                ..*head
            };
            records.extend(self.columns.iter().map(record));
        }
    }
}

/// Writes the arrays' steps to `stream`, in one commit, by the rules of [`import`](super::import).
pub fn import_arrays(archive: &Archive, stream: &str, arrays: &Arrays, context: &Context) -> Result<Written> {
    let writer = StreamWriter::begin(archive, stream, &arrays.write, context)?;
    let mut states = States::new(writer.existing().as_deref(), arrays.states.as_deref())?;
    let mut reader = Reader::new(&arrays.input, &writer, context)?;
    let numbers = arrays.marginals.map(|values| Numbers::new(values, 1, arrays, &states)).transpose()?;
    let table = Table::from_batch(arrays.name, arrays.table.clone());
    context.stage("Reading marginals", Some(arrays.table.num_rows() as u64));
    let marginals = match numbers {
        Some(_) => place_rows(&mut reader, table)?,
        None => {
            let options =
                ImportOptions { states: arrays.states.clone(), weights: arrays.weights, ..ImportOptions::default() };
            marginals::read_table(&mut reader, &mut states, &options, table)?
        }
    };
    let links = match &arrays.correlations {
        ArrayCorrelations::Matrix(values) => {
            let matrix = MatrixFile::of_numbers(MATRIX, values, arrays.states.as_deref())?;
            Links::Matrix(matrix.number_states(&mut states, context)?)
        }
        ArrayCorrelations::NamedMatrix(rows) => {
            let matrix = MatrixFile::read(Table::from_batch(MATRIX, rows.clone()), context)?;
            Links::Matrix(matrix.number_states(&mut states, context)?)
        }
        ArrayCorrelations::Joints(values) => Links::Joints(Numbers::new(values, 2, arrays, &states)?),
        ArrayCorrelations::Estimate => Links::Estimate,
        ArrayCorrelations::Independent => Links::Independent,
    };
    write(writer, reader, &states, &marginals, numbers.as_ref(), links, arrays.weights)
}

fn place_rows(reader: &mut Reader, mut table: Table) -> Result<Sorted> {
    let keys = Keys::find(&mut table, Shape::Wide, &[], reader.options)?;
    let mut file = reader.begin(Path::new(table.name()), table.name(), keys)?;
    let (mut sorter, mut rows) = (reader.sorter(), Vec::new());
    for batch in table.read(&keys.with(&[]))? {
        reader.place(&mut file, &batch?, &mut rows, &mut sorter)?;
        rows.iter_mut().for_each(|row| row.codes[1] = marginals::WHOLE_ROW);
        reader.add(&rows, &mut sorter)?;
    }
    reader.sort(sorter)
}

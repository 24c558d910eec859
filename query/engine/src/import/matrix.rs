//! Reading a transition matrix, whose shape tells whether it has a header and a first column of names.

use markhive_files::{Batch, Table};
use markhive_types::chain::{Matrix, StateId};
use markhive_types::{Context, Error, Names, Result, quoted_list, suggestion};

use super::states::States;
use super::weights::{Fault, Weights, rounded};

const SHAPE: &str = "give a header of states and one row for each, with or without a first column of names";

/// A row of the file, before it is known whether its first cell is a name.
struct Row {
    line: u64,
    first: String,
    /// Absent if the column holds text.
    first_number: Option<f64>,
    /// The other cells that are not zero, by column.
    rest: Vec<(usize, f64)>,
}

/// A matrix whose states are numbered as its columns are.
pub struct MatrixFile {
    file: String,
    /// Absent if there is no header.
    names: Option<Vec<String>>,
    matrix: Matrix,
}

impl MatrixFile {
    pub fn read(table: Table, context: &Context) -> Result<Self> {
        let (file, width) = (table.name().to_owned(), table.columns().len());
        let mut header = table.has_header().then(|| table.columns().to_vec());
        let (first_row, mut rows) = read_rows(table, context).map_err(|error| error.in_file(&file))?;
        // A header of numbers passes for a row, but then there is a row too many or an empty corner.
        if header.is_none() && (rows.len() == width + 1 || first_row.first().is_some_and(String::is_empty)) {
            header = Some(first_row);
            rows.remove(0);
        }
        let has_names = header.is_some() && width == rows.len() + 1;
        if rows.is_empty() || !has_names && width != rows.len() {
            let cause = format!("the matrix is not square: rows {}, columns {width}", rows.len());
            return Err(Error::invalid(cause).fix(SHAPE).in_file(&file));
        }
        let names = header.map(|header| header[usize::from(has_names)..].to_vec());
        if let Some(names) = names.as_ref().filter(|names| has_names && !are_row_numbers(&rows, names)) {
            rows = in_column_order(rows, names, &file)?;
        }
        Self::of_rows(file, names, rows.iter().map(|row| (row.line, row.distribution(width, has_names))))
    }

    /// `values` go row after row. `states` names them, if there are as many.
    pub fn of_numbers(name: &str, values: &[f64], states: Option<&[String]>) -> Result<Self> {
        let size = values.len().isqrt();
        if size == 0 || size * size != values.len() {
            return Err(Error::invalid("the matrix is not square").in_file(name));
        }
        let rows = (1..).zip(values.chunks(size).map(|row| distribution(row.to_vec(), false)));
        Self::of_rows(name.to_owned(), states.filter(|states| states.len() == size).map(<[_]>::to_vec), rows)
    }

    /// Each row comes with its line.
    fn of_rows(
        file: String,
        names: Option<Vec<String>>,
        rows: impl Iterator<Item = (u64, Result<Vec<f64>>)>,
    ) -> Result<Self> {
        let mut fault = None;
        let dense = rows.map_while(|(line, row)| row.map_err(|error| fault = Some(error.at(&file, line))).ok());
        let matrix = Matrix::from_dense(dense);
        fault.map_or(Ok(Self { file, names, matrix }), Err)
    }

    /// The matrix in the stream's numbering, to which it may add states that no marginal made possible.
    pub fn number_states(self, states: &mut States, context: &Context) -> Result<Matrix> {
        let numbers = match &self.names {
            Some(names) => states.number_each(names),
            None => self.column_order(states, context),
        };
        let numbers = numbers.map_err(|error| error.in_file(&self.file))?;
        let count = states.names().list().len();
        if let Some(absent) = (0..count as StateId).find(|state| !numbers.contains(state)) {
            let (absent, present) = (states.name(absent), numbers.iter().map(|&state| states.name(state)));
            let error = Error::invalid(format!("the matrix has no state `{absent}`")).in_file(&self.file);
            return Err(error.fix(suggestion(absent, present)));
        }
        Ok(self.matrix.renumbered(&numbers, count))
    }

    fn column_order(&self, states: &States, context: &Context) -> Result<Vec<StateId>> {
        let Some(order) = states.column_order.clone() else {
            return Err(Error::invalid("the matrix has no header, and long marginals give its states no order")
                .fix("add a header, or list the states in order with --states"));
        };
        let (size, names) = (self.matrix.states(), quoted_list(order.iter().map(|&state| states.name(state))));
        if order.len() != size {
            return Err(
                Error::invalid(format!("the matrix is {size} by {size}, but the states are {names}")).fix(SHAPE)
            );
        }
        context.notice(format_args!("{}: with no header, its states are taken to be {names}", self.file));
        Ok(order)
    }
}

impl Row {
    fn distribution(&self, width: usize, has_names: bool) -> Result<Vec<f64>> {
        let mut cells = vec![0.0; width];
        self.rest.iter().for_each(|&(column, p)| cells[column] = p);
        if has_names {
            cells.remove(0);
        } else {
            let not_numbers = || Error::invalid("the first column is text, so there is a row too many");
            cells[0] = self.first_number.ok_or_else(|| not_numbers().fix(SHAPE))?;
        }
        distribution(cells, has_names)
    }
}

fn distribution(mut cells: Vec<f64>, has_names: bool) -> Result<Vec<f64>> {
    match Weights::Probabilities.rescale(&mut cells) {
        Ok(()) => Ok(cells),
        Err(Fault::Value(position, reason)) => {
            Err(Error::invalid(format!("column {} is {reason}", position + 1 + usize::from(has_names))))
        }
        Err(Fault::Sum(sum)) => Err(Error::invalid(format!("the row sums to {}, not 1", rounded(sum)))
            .fix("give P(to | from), with a row for each `from` state and a column for each `to`")),
    }
}

/// The text of the first row, and all the rows.
fn read_rows(table: Table, context: &Context) -> Result<(Vec<String>, Vec<Row>)> {
    let columns: Vec<_> = (0..table.columns().len()).collect();
    let (mut first_row, mut rows, mut bytes) = (Vec::new(), Vec::new(), 0);
    if columns.is_empty() {
        return Ok((first_row, rows));
    }
    for batch in table.read(&columns)? {
        let batch = batch?;
        if rows.is_empty() {
            first_row = columns.iter().map(|&column| first_cell(&batch, column)).collect::<Result<_>>()?;
        }
        let (labels, numbers) = (batch.labels(0)?, batch.numbers(0).ok());
        let rest = columns[1..].iter().map(|&column| batch.numbers(column)).collect::<Result<Vec<_>>>()?;
        for (row, &key) in labels.keys.iter().enumerate() {
            let rest: Vec<_> =
                (1..).zip(&rest).map(|(at, cells)| (at, cells[row])).filter(|&(_, p)| p != 0.0).collect();
            let (first, first_number) = (labels.names[key as usize].clone(), numbers.as_ref().map(|cells| cells[row]));
            bytes += size_of::<Row>() + first.len() + size_of_val(rest.as_slice());
            rows.push(Row { line: batch.line(row), first, first_number, rest });
        }
        if rows.len() > columns.len() + 1 {
            return Err(Error::invalid("the matrix has more rows than columns").fix(SHAPE));
        }
        context.afford(bytes, "the matrix")?;
    }
    Ok((first_row, rows))
}

fn first_cell(batch: &Batch, column: usize) -> Result<String> {
    let mut labels = batch.labels(column)?;
    Ok(labels.names.swap_remove(labels.keys[0] as usize))
}

/// Whether the first column only counts the rows, as pandas does from 0 and R from 1, and names no state.
fn are_row_numbers(rows: &[Row], names: &[String]) -> bool {
    let counts_from = |start: usize| (start..).zip(rows).all(|(number, row)| row.first == number.to_string());
    let names_states = rows.iter().all(|row| names.contains(&row.first));
    !names_states && (counts_from(0) || counts_from(1))
}

fn in_column_order(rows: Vec<Row>, names: &[String], file: &str) -> Result<Vec<Row>> {
    let mut ordered: Vec<_> = names.iter().map(|_| None).collect();
    let labels = Names::from_iter(names).respell(&Vec::from_iter(rows.iter().map(|row| row.first.clone())));
    for (row, name) in rows.into_iter().zip(labels) {
        let line = row.line;
        let position = names.iter().position(|column| *column == name).ok_or_else(|| {
            Error::invalid(format!("the row `{name:.60}` has no column")).fix(suggestion(&name, names)).at(file, line)
        })?;
        if ordered[position].replace(row).is_some() {
            return Err(Error::invalid(format!("there are two rows for `{name:.60}`")).at(file, line));
        }
    }
    Ok(ordered.into_iter().flatten().collect())
}

//! Reading marginals, long or wide, into records.
//!
//! A record's first code is its state, and its second is [`WHOLE_ROW`] if it is from a wide file.

use std::path::{Path, PathBuf};

use markhive_files::{Batch, Table};
use markhive_types::{Error, Result, quoted_list};

use super::ImportOptions;
use super::header::with_header;
use super::states::States;
use super::weights::{Weights, is_tolerable};
use crate::input::{Keys, Reader, Record, Shape, Sorted, Sorter, read_ahead};

/// Marks a record whose line holds all of its step.
pub const WHOLE_ROW: u16 = 1;

/// What to offer when a wide file's columns may have been mistaken.
pub const COLUMN_OPTIONS: &str = "name the entity and time columns with --entity-column and --time-column, or pick the \
                                  state columns with --states";

pub fn read(reader: &mut Reader, states: &mut States, options: &ImportOptions) -> Result<Sorted> {
    let mut marginals = MarginalFiles { states, options, sorter: reader.sorter(), rows: Vec::new() };
    reader.each_table("Reading marginals", &options.marginals, |reader, path, table| {
        marginals.read(reader, path, table)
    })?;
    marginals.finish(reader)
}

/// Reads a table in the place of the options' files.
pub fn read_table(reader: &mut Reader, states: &mut States, options: &ImportOptions, table: Table) -> Result<Sorted> {
    let mut marginals = MarginalFiles { states, options, sorter: reader.sorter(), rows: Vec::new() };
    marginals.read(reader, &PathBuf::from(table.name()), table)?;
    marginals.finish(reader)
}

struct MarginalFiles<'a> {
    states: &'a mut States,
    options: &'a ImportOptions,
    sorter: Sorter,
    rows: Vec<Record>,
}

impl MarginalFiles<'_> {
    fn read(&mut self, reader: &mut Reader, path: &Path, table: Table) -> Result<()> {
        let table = with_header(table, self.options)?;
        match (table.find("state")?, table.find("p")?) {
            (Some(state), Some(p)) => self.read_long(reader, path, table, [state, p]),
            _ => self.read_wide(reader, path, table),
        }
    }

    fn finish(self, reader: &mut Reader) -> Result<Sorted> {
        reader.clock()?;
        reader.sort(self.sorter)
    }

    fn read_long(&mut self, reader: &mut Reader, path: &Path, mut table: Table, values: [usize; 2]) -> Result<()> {
        let keys = Keys::find(&mut table, Shape::Long, &values, reader.options)?;
        let (name, places) = (table.name().to_owned(), keys.describe(table.columns(), reader.path_part()));
        let mut file = reader.begin(path, &name, keys)?;
        let [state, p] = values.map(|column| &table.columns()[column]);
        reader.notice(&name, format!("{places}, states from `{state}`, probabilities from `{p}`"));
        let zone = table.find("tz")?.filter(|_| reader.options.tz.is_none());
        for batch in read_ahead(table.read(&keys.with(&[&values, zone.as_slice()].concat()))?)? {
            let batch = batch?;
            zone.map_or(Ok(()), |column| reader.take_zone(&file, &batch, column))?;
            reader.place(&mut file, &batch, &mut self.rows, &mut self.sorter)?;
            self.states.fill(reader, &batch, values[0], &mut self.rows, 0)?;
            self.rows.iter_mut().zip(batch.numbers(values[1])?).for_each(|(row, p)| row.value = p);
            reader.add(&self.rows, &mut self.sorter)?;
        }
        Ok(())
    }

    fn read_wide(&mut self, reader: &mut Reader, path: &Path, mut table: Table) -> Result<()> {
        let listed = self.options.states.as_deref();
        let picked = listed.unwrap_or_default().iter().map(|name| table.require(name)).collect::<Result<Vec<_>>>()?;
        let mut keys = Keys::find(&mut table, Shape::Wide, &picked, reader.options)?;
        let mut values = if listed.is_some() { picked } else { keys.others(&table) };
        let (name, columns) = (table.name().to_owned(), table.columns().to_vec());
        let advice = match table.find("state")? {
            Some(_) => format!("call a long file's columns `state` and `p`; in a wide one, {COLUMN_OPTIONS}"),
            None => format!("every other column is taken for a state's probability: {COLUMN_OPTIONS}"),
        };

        let mut batches = read_ahead(table.read(&keys.with(&values))?)?.peekable();
        let doubtful_run = keys.run.filter(|_| listed.is_none());
        if let (Some(run), Some(Ok(batch))) = (doubtful_run, batches.peek())
            && (self.states.names().number(&columns[run]).is_some() || holds_probabilities(batch, run, &values))
        {
            keys.run = None;
            values.insert(values.partition_point(|&column| column < run), run);
        }
        // Weights have no sum to tell by.
        if let (Some(run), Some(Ok(batch))) = (keys.run.and(doubtful_run), batches.peek())
            && self.options.weights != Weights::Probabilities
            && batch.numbers(run).is_ok()
        {
            let cause = format!("`{}` could be a state, or the labels of runs", columns[run]);
            return Err(Error::invalid(cause).fix("list the state columns with --states").in_file(&name));
        }
        let names =
            listed.map_or_else(|| values.iter().map(|&column| columns[column].clone()).collect(), <[_]>::to_vec);
        let numbers = self.states.number_each(&names).map_err(|error| error.fix(&advice).in_file(&name))?;
        self.states.column_order.get_or_insert_with(|| numbers.clone());
        let mut file = reader.begin(path, &name, keys)?;
        let places = keys.describe(&columns, reader.path_part());
        reader.notice(&name, format!("{places}, states from {}", quoted_list(&names)));

        let (nothing, mut records) = (self.options.weights.nothing(), Vec::new());
        for batch in batches {
            let batch = batch?;
            if let Some(run) = keys.run.and(doubtful_run).filter(|&run| holds_probabilities(&batch, run, &values)) {
                let cause = format!("`{}` began like labels of runs, but goes on like probabilities", columns[run]);
                return Err(Error::invalid(cause).fix("list the state columns with --states").in_file(&name));
            }
            reader.place(&mut file, &batch, &mut self.rows, &mut self.sorter)?;
            let cells = values.iter().map(|&column| batch.numbers(column)).collect::<Result<Vec<_>>>();
            let cells = cells.map_err(|error| if listed.is_none() { error.fix(&advice) } else { error })?;
            for (position, row) in self.rows.iter().enumerate() {
                let record = |(cells, &state): (&Vec<f64>, _)| Record {
                    codes: [state, WHOLE_ROW],
                    value: cells[position],
                    ..*row
                };
                records.clear();
                records.extend(cells.iter().zip(&numbers).map(record).filter(|record| record.value != nothing));
                // Even a row of zeros must leave a trace, to be refused by.
                if records.is_empty() {
                    records.push(record((&cells[0], &numbers[0])));
                }
                reader.add(&records, &mut self.sorter)?;
            }
        }
        Ok(())
    }
}

/// Whether a column called `run` is a state, like `walk`: it holds fractions, or what the other states lack of 1.
fn holds_probabilities(batch: &Batch, run: usize, others: &[usize]) -> bool {
    let Ok(cells) = batch.numbers(run) else { return false };
    if cells.iter().any(|cell| cell.fract().abs() > 0.0) {
        return true;
    }
    if !cells.contains(&1.0) {
        return false;
    }
    let mut sums = cells;
    for other in others.iter().filter_map(|&column| batch.numbers(column).ok()) {
        sums.iter_mut().zip(other).for_each(|(sum, cell)| *sum += cell);
    }
    sums.iter().all(|sum| is_tolerable(sum - 1.0))
}

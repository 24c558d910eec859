//! Transitions: from files to records, and from a step's records to its moves.
//!
//! A record's codes are its `from` and `to` states.

use std::path::PathBuf;

use markhive_types::chain::{Move, StateId};
use markhive_types::{Error, Result};

use super::states::States;
use super::weights::{Fault, Weights, rounded};
use crate::input::{Input, Keys, Reader, Record, Shape, Sorted, read_ahead};

pub fn read(reader: &mut Reader, states: &mut States, paths: &[PathBuf]) -> Result<Sorted> {
    let (mut sorter, mut rows) = (reader.sorter(), Vec::new());
    reader.each_table("Reading transitions", paths, |reader, path, mut table| {
        let values @ [from, to, p] = [table.require("from")?, table.require("to")?, table.require("p")?];
        let mut keys = Keys::find(&mut table, Shape::Long, &values, reader.options)?;
        // The marginals state the runs.
        keys.run = None;
        let name = table.name().to_owned();
        let mut file = reader.begin_companion(path, &name, keys)?;
        let places = keys.describe(table.columns(), "the marginals it pairs with");
        let [from_name, to_name, p_name] = values.map(|column| &table.columns()[column]);
        reader.notice(&name, format!("{places}, transitions from `{from_name}`, `{to_name}` and `{p_name}`"));
        for batch in read_ahead(table.read(&keys.with(&values))?)? {
            let batch = batch?;
            reader.place(&mut file, &batch, &mut rows, &mut sorter)?;
            states.fill(reader, &batch, from, &mut rows, 0)?;
            states.fill(reader, &batch, to, &mut rows, 1)?;
            rows.iter_mut().zip(batch.numbers(p)?).for_each(|(row, p)| row.value = p);
            reader.add(&rows, &mut sorter)?;
        }
        Ok(())
    })?;
    reader.sort(sorter)
}

/// Checks the transitions of one step after another.
pub struct Transitions<'a> {
    input: &'a Input<'a>,
    states: &'a States,
    weights: Weights,
    values: Vec<f64>,
    moves: Vec<Move>,
}

impl<'a> Transitions<'a> {
    pub fn new(input: &'a Input, states: &'a States, weights: Weights) -> Self {
        Self { input, states, weights, values: Vec::new(), moves: Vec::new() }
    }

    /// The moves out of the states in `previous`. Other rows are ignored, as tools fill them with zeros or NaN.
    pub fn moves(&mut self, records: &[Record], previous: &[(StateId, f64)]) -> Result<&[Move]> {
        if let Some([first, second]) = records.array_windows().find(|[a, b]| a.codes == b.codes) {
            return Err(self.input.duplicate(&self.name(first), first, second));
        }
        self.moves.clear();
        let mut possible = previous.iter().map(|&(state, _)| state).peekable();
        for row in records.chunk_by(|a, b| a.codes[0] == b.codes[0]) {
            let from = row[0].codes[0];
            while possible.next_if(|&state| state < from).is_some() {}
            // A row of zeros is as good as none: whether it is missed depends on the mass of its state.
            if possible.peek() != Some(&from) || row.iter().all(|record| record.value == self.weights.nothing()) {
                continue;
            }
            self.values.clear();
            self.values.extend(row.iter().map(|record| record.value));
            self.weights.rescale(&mut self.values).map_err(|fault| self.refusal(row, fault))?;
            let moves = row.iter().zip(&self.values).map(|(record, &p)| Move { from, to: record.codes[1], p });
            self.moves.extend(moves.filter(|step| step.p > 0.0));
        }
        Ok(&self.moves)
    }

    fn name(&self, record: &Record) -> String {
        let [from, to] = record.codes.map(|state| self.states.name(state));
        format!("the transition from `{from}` to `{to}`")
    }

    fn refusal(&self, row: &[Record], fault: Fault) -> Error {
        match fault {
            Fault::Value(position, reason) => {
                self.input.error(&row[position], format_args!("{} is {reason}", self.name(&row[position])))
            }
            Fault::Sum(sum) => {
                let (from, sum) = (self.states.name(row[0].codes[0]), rounded(sum));
                self.input.error(&row[0], format_args!("the transitions from `{from}` sum to {sum}, not 1")).fix(
                    "give P(to | from) for every `to`, or use --normalize for joint probabilities or other weights",
                )
            }
        }
    }
}

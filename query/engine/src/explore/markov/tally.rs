//! Adds up each state's probability times each step's length, and each pattern's probability.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{Float64Type, UInt64Type};
use markhive_explore::{Cell, Numbers, Space, Table, Tally};
use markhive_types::Result;
use markhive_types::chain::{TILE, each_tile, tiles_of};

use super::Expectation;

pub struct Expected {
    expectation: Arc<Expectation>,
    table: Table<Numbers<f64>>,
}

impl Expected {
    pub fn new(expectation: Arc<Expectation>, space: Arc<Space>) -> Self {
        Self { expectation, table: Table::new(space) }
    }

    /// Consecutive steps that have one cell.
    fn add_states(&mut self, event: usize, first: u64, lengths: &[f64], cell: Cell) -> Result<()> {
        let (Expectation { stream, cells, .. }, mut event) = (&*self.expectation, self.table.event(event));
        for window in stream.windows(first..first + lengths.len() as u64) {
            let (steps, lengths) = (&window.steps, &lengths[(window.first - first) as usize..]);
            let held = stream.chain(&window)?;
            let (chain, wanted) = (held.view(), tiles_of(steps));
            for (place, head) in chain.marginals.heads().iter().enumerate().filter(|(_, head)| head.tiles & wanted != 0)
            {
                let column =
                    chain.marginals.column(place).map_err(|error| stream.segments()[window.segment].locate(error))?;
                let mut sums = [0.0; TILE];
                for tile in each_tile(head.tiles & wanted) {
                    let start = steps.start.max(tile * TILE);
                    let values = &column.stored_tile(tile)[start % TILE..TILE.min(steps.end - tile * TILE)];
                    for (sum, (&p, length)) in sums.iter_mut().zip(values.iter().zip(&lengths[start - steps.start..])) {
                        *sum += f64::from(p) * length;
                    }
                }
                *event.state(cell + cells[usize::from(head.state())]) += sums.iter().sum::<f64>();
            }
        }
        Ok(())
    }
}

impl Tally for Expected {
    fn add(&mut self, event: usize, arguments: &[ArrayRef], rows: Range<usize>, cells: &[Cell]) -> Result<()> {
        let numbers = |argument: usize| &arguments[argument].as_primitive::<Float64Type>().values()[rows.clone()];
        let (positions, mut start) = (&arguments[0].as_primitive::<UInt64Type>().values()[rows.clone()], 0);
        for end in 1..=cells.len() {
            if end == cells.len() || cells[end] != cells[start] || positions[end] != positions[end - 1] + 1 {
                self.add_states(event, positions[start], &numbers(1)[start..end], cells[start])?;
                start = end;
            }
        }
        let (states, mut event) = (self.expectation.stream.states().list().len(), self.table.event(event));
        for (pattern, &part) in self.expectation.cells[states..].iter().enumerate() {
            // A match in no feature must not reach the total, which is a time.
            let matches = cells.iter().map(|&cell| cell + part).zip(numbers(2 + pattern));
            matches.filter(|(cell, _)| cell.leaf().is_some()).for_each(|(cell, p)| *event.state(cell) += p);
        }
        Ok(())
    }

    fn finish(&mut self, events: usize) -> Result<Vec<ArrayRef>> {
        let mut finished = self.table.finish(events, |a, b| a + b);
        finished.states.iter_mut().filter(|sum| **sum > 0.0).for_each(|sum| *sum = without_excess_digits(*sum));
        Ok(finished.columns::<Float64Type>(events))
    }
}

/// Probabilities are stored with seven digits, so more would show only their rounding.
fn without_excess_digits(sum: f64) -> f64 {
    let scale = 10_f64.powi((6 - sum.log10().floor() as i32).clamp(0, 22));
    (sum * scale).round() / scale
}

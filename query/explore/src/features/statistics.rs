//! Features of the aggregates that have a small state. A row is added once, to its leaf.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use markhive_types::Result;
use markhive_windows::{Aggregate, Fold, Partial, Statistic};

use super::table::Finished;
use super::{Cell, Numbers, Space, Table, Tally};

/// `None` unless the measure is a statistic.
pub fn tally(space: &Arc<Space>, measure: &dyn Aggregate) -> Option<Box<dyn Tally>> {
    let (space, kind) = (space.clone(), measure.data_type().clone());
    Some(match measure.statistic()? {
        Statistic::Count => Box::new(Counts(Table::new(space))),
        Statistic::Sum if kind == DataType::Float64 => {
            Box::new(Sums { is_whole: space.is_whole(), table: Table::new(space) })
        }
        statistic => {
            let (fold, is_sum) = (Fold::of(measure)?, statistic == Statistic::Sum);
            Box::new(Folds { table: Table::new(space), fold, kind, is_sum, places: Vec::new() })
        }
    })
}

struct Counts(Table<Numbers<i64>>);

impl Tally for Counts {
    fn add(&mut self, event: usize, arguments: &[ArrayRef], rows: Range<usize>, cells: &[Cell]) -> Result<()> {
        let mut event = self.0.event(event);
        match arguments.first().and_then(|values| values.logical_nulls()) {
            None => cells.iter().for_each(|&cell| *event.state(cell) += 1),
            Some(nulls) => {
                cells.iter().zip(rows).for_each(|(&cell, row)| *event.state(cell) += i64::from(nulls.is_valid(row)))
            }
        }
        Ok(())
    }

    fn finish(&mut self, events: usize) -> Result<Vec<ArrayRef>> {
        Ok(self.0.finish(events, |a, b| a + b).columns::<Int64Type>(events))
    }
}

struct Sums {
    table: Table<Numbers<f64>>,
    is_whole: bool,
}

impl Tally for Sums {
    fn add(&mut self, event: usize, arguments: &[ArrayRef], rows: Range<usize>, cells: &[Cell]) -> Result<()> {
        let (mut event, all) = (self.table.event(event), arguments[0].as_primitive::<Float64Type>());
        if self.is_whole && all.null_count() == 0 {
            // The sum stays in a register.
            let sum = event.state(Cell::default());
            *sum = all.values()[rows].iter().fold(*sum, |sum, value| sum + value);
            return Ok(());
        }
        let values = cells.iter().zip(&all.values()[rows.clone()]);
        let add = |(&cell, value): (&Cell, &f64)| *event.state(cell) += value;
        match all.nulls() {
            None => values.for_each(add),
            Some(nulls) => values.zip(rows).filter(|&(_, row)| nulls.is_valid(row)).map(|(pair, _)| pair).for_each(add),
        }
        Ok(())
    }

    fn finish(&mut self, events: usize) -> Result<Vec<ArrayRef>> {
        Ok(self.table.finish(events, |a, b| a + b).columns::<Float64Type>(events))
    }
}

struct Folds {
    table: Table<Vec<Partial>>,
    fold: Fold,
    kind: DataType,
    /// Of integers.
    is_sum: bool,
    places: Vec<u32>,
}

impl Tally for Folds {
    fn add(&mut self, event: usize, arguments: &[ArrayRef], rows: Range<usize>, cells: &[Cell]) -> Result<()> {
        let event = self.table.event(event);
        self.places.clear();
        self.places.extend(cells.iter().map(|&cell| event.place(cell) as u32));
        self.fold.add(event.states, &self.places, Some(&arguments[0].slice(rows.start, rows.len())));
        Ok(())
    }

    fn finish(&mut self, events: usize) -> Result<Vec<ArrayRef>> {
        let Finished { states, starts } = self.table.finish(events, |&a, &b| self.fold.merge(a, b));
        // Only the rows that count nowhere come after the totals.
        let mut all = self.fold.finish(&states[..starts[0] + events], &self.kind)?;
        if self.is_sum {
            let sums = all.as_primitive::<Int64Type>().iter().map(Option::unwrap_or_default);
            all = Arc::new(Int64Array::from_iter_values(sums));
        }
        Ok(starts.iter().map(|&start| all.slice(start, events)).collect())
    }
}

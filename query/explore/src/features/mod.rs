//! Features: an aggregate over those rows of an event that one node of each hierarchy holds.

mod any_aggregate;
mod cell;
mod pages;
mod space;
mod states;
mod statistics;
mod table;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use markhive_types::{Context, Result};
use markhive_windows::Aggregate;

pub use cell::Cell;
pub use pages::SparePages;
pub use space::Space;
pub use states::Numbers;
pub use table::Table;

/// Works out the features of a batch of events, which come one after another.
pub trait Tally: Send {
    /// Adds some `rows` of the measure's `arguments` to the batch's last event, which is number `event`. Each row has a cell.
    fn add(&mut self, event: usize, arguments: &[ArrayRef], rows: Range<usize>, cells: &[Cell]) -> Result<()>;

    /// The memory that it needs for the rows that it keeps until the batch ends.
    fn bytes(&self) -> usize {
        0
    }

    /// Ends the batch, and gives a column of totals and then one for each feature.
    fn finish(&mut self, events: usize) -> Result<Vec<ArrayRef>>;
}

/// For batches of at most [`Space::batch_events`]. The sum of no rows is 0, and other aggregates have SQL's value.
pub fn tally(space: &Arc<Space>, measure: &Arc<dyn Aggregate>, context: &Context) -> Box<dyn Tally> {
    let from_rows = || Box::new(any_aggregate::AnyAggregate::new(space.clone(), measure.clone(), context.clone())) as _;
    statistics::tally(space, &**measure).unwrap_or_else(from_rows)
}

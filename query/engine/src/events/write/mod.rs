//! Writing event streams: rows go in, in any order, and sorted segments are committed.

mod columns;
mod convert;
mod sort;
mod store;
mod together;
mod writer;

use std::sync::Arc;

use markhive_archive::Scratch;
use markhive_files::Shape;
use markhive_types::{Context, Result};
use serde::Serialize;

pub use columns::type_name;
pub(crate) use columns::{Widening, find_column};
pub use store::{StoreOptions, store_rows};
pub use together::{Append, append_together};
pub(crate) use writer::{EventWriter, Staged};

use super::{EventStream, write_segments};
use crate::Rows;
use crate::write::Change;

/// What one commit stored in an event stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Ingested {
    pub rows: u64,
    /// The bad rows that were set aside.
    pub rejected: u64,
    /// Of the new rows, indexes included.
    pub bytes: u64,
}

/// Sorts rows by a column of integers or timestamps that has no nulls. Ties keep their order.
pub fn sort_rows(rows: Rows, column: usize, scratch: Scratch, context: &Context) -> Result<Rows> {
    let shape = Shape { schema: rows.schema(), entity: None, time: Some(column) };
    Ok(Rows::new(rows.schema(), sort::sort(rows, &shape, scratch, context)?))
}

/// Writes the rows of `part` again, for a change that replaces its segments.
pub(crate) fn rewrite(change: Change, part: EventStream, context: &Context) -> Result<()> {
    let part = Arc::new(part);
    context.stage(&format!("Compacting {}", part.name()), Some(part.rows()));
    let rows = part.all_rows(context)?.map(|batch| {
        let batch = batch?;
        context.progress(batch.num_rows() as u64).map(|()| batch)
    });
    let segments = write_segments(change.commit(), part.details(), rows, &part.fingerprints()?, context)?;
    change.finish(part.details().to_json(), segments, |_, _, _| Ok(()))
}

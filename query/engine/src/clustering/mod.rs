//! What is done to a table of numbers: weights, clusters, similar rows and thresholds.

mod describe;
mod features;
mod files;
mod grouping;
mod held;
mod job;
mod keys;
mod labels;
mod options;
mod similar;
mod space;
mod table;
mod thresholds;
mod weights;

use std::ops::Range;

use arrow::compute::BatchCoalescer;
use markhive_types::{Context, Error, Result};

use crate::Rows;
pub use files::{ClusterBench, ClusterFiles, cluster_table};
use job::{Job, Origin};
pub use options::{ClusterCount, ClusterOptions, Distance, Init, Missing};

/// Applies the options to events whose columns `features` describe them. Nothing is read until a batch is asked for.
pub fn cluster_rows(rows: Rows, features: Range<usize>, options: &ClusterOptions, context: &Context) -> Result<Rows> {
    if *options == ClusterOptions::default() {
        return Ok(rows);
    }
    let job = Job::new(rows.schema(), Origin::Events(features), options, context)?;
    Ok(job.run(if options.scale || options.missing == Some(Missing::Mean) { in_even_batches(rows) } else { rows }))
}

/// Means are summed batch by batch, and their last digits can decide between equally good clusters. So batches must not
/// depend on how many threads or partitions made the rows.
fn in_even_batches(mut rows: Rows) -> Rows {
    const CELLS: usize = 1 << 16;
    let schema = rows.schema();
    let mut even = BatchCoalescer::new(schema.clone(), CELLS.div_ceil(schema.fields().len()));
    let mut next = move || {
        while !even.has_completed_batch() {
            let Some(batch) = rows.next() else {
                even.finish_buffered_batch().map_err(Error::limit)?;
                break;
            };
            even.push_batch(batch?).map_err(Error::limit)?;
        }
        Ok(even.next_completed_batch())
    };
    Rows::new(schema, std::iter::from_fn(move || next().transpose()))
}

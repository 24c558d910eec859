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

use markhive_types::{Context, Result};

use crate::Rows;
pub use files::{ClusterBench, ClusterFiles, cluster_table};
use job::{Job, Origin};
pub use options::{ClusterCount, ClusterOptions, Distance, Init, Missing};

/// Applies the options to events whose columns `features` describe them. Nothing is read until a batch is asked for.
pub fn cluster_rows(rows: Rows, features: Range<usize>, options: &ClusterOptions, context: &Context) -> Result<Rows> {
    if *options == ClusterOptions::default() {
        return Ok(rows);
    }
    Ok(Job::new(rows.schema(), Origin::Events(features), options, context)?.run(rows))
}

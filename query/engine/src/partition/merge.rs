//! The last step of a query whose result is more than its partitions' rows, end to end.

use arrow::array::{AsArray, RecordBatch, UInt32Array};
use arrow::compute::{SortColumn, lexsort_to_indices, take_record_batch};
use arrow::datatypes::Float64Type;
use markhive_types::time::Clock;
use markhive_types::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use crate::explore::cluster_events;
use crate::matching::{Bar, across};
use crate::{ClusterOptions, MatchOptions, Rows};

#[derive(Clone, Serialize, Deserialize)]
pub enum Merge {
    /// Each partition gives its own likeliest rows.
    Top(usize),
    /// Each gives its entities' chances of a match in each bucket.
    Across(Clock, MatchOptions),
    /// Each gives its events.
    Cluster(ClusterOptions),
}

impl Merge {
    /// `rows` are those of every partition, in order.
    pub fn apply(&self, rows: Rows, context: &Context) -> Result<Rows> {
        match self {
            &Self::Top(count) => Ok(Rows::new(rows.schema(), std::iter::once(likeliest(rows, count)))),
            Self::Across(clock, options) => across(rows, *clock, options, context),
            Self::Cluster(options) => cluster_events(rows, options, context),
        }
    }
}

/// Rows with bounds are chosen by the upper one, and then shown in order of probability like any others.
fn likeliest(rows: Rows, count: usize) -> Result<RecordBatch> {
    let rows = rows.into_batch()?;
    let numbers = |name: &str| Some(rows.column_by_name(name)?.as_primitive_opt::<Float64Type>()?.values());
    let chances = numbers("p_any").or_else(|| numbers("p"));
    let chances = chances.ok_or_else(|| Error::invalid("these rows have no probability to rank them by"))?;
    let mut chosen: Vec<u32> = (0..rows.num_rows() as u32).collect();
    if let Some(bounds) = numbers("upper") {
        // Ties go to the earlier row, and each partition's are no longer in that order.
        let keys = [0, 1].map(|key| SortColumn { values: rows.column(key).clone(), options: None });
        chosen = best(lexsort_to_indices(&keys, None).map_err(Error::limit)?.values(), bounds, count);
    }
    take_record_batch(&rows, &UInt32Array::from(best(&chosen, chances, count))).map_err(Error::limit)
}

fn best(rows: &[u32], by: &[f64], count: usize) -> Vec<u32> {
    let mut ranks: Vec<_> = rows.iter().map(|&row| (by[row as usize], row)).collect();
    Bar::default().keep_best(&mut ranks, count, |&(p, _)| p);
    ranks.into_iter().map(|(_, row)| row).collect()
}

//! The last step of a query whose result is more than its partitions' rows, end to end.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::interleave_record_batch;
use arrow::datatypes::Float64Type;
use markhive_types::time::Clock;
use markhive_types::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use crate::explore::cluster_events;
use crate::matching::{Bar, across};
use crate::{ClusterOptions, MatchOptions, Rows};

/// What `--top` ranks by: the first of these that the rows have.
const RANKED_BY: [&str; 3] = ["upper", "p_any", "p"];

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

fn likeliest(rows: Rows, count: usize) -> Result<RecordBatch> {
    let schema = rows.schema();
    let column = RANKED_BY.iter().find_map(|name| schema.index_of(name).ok());
    let column = column.ok_or_else(|| Error::invalid("these rows have no probability to rank them by"))?;
    let (batches, mut ranks) = (rows.collect::<Result<Vec<_>>>()?, Vec::new());
    for (number, batch) in batches.iter().enumerate() {
        let chances = batch.column(column).as_primitive::<Float64Type>().values();
        ranks.extend(chances.iter().enumerate().map(|(row, &p)| (p, (number, row))));
    }
    Bar::default().keep_best(&mut ranks, count, |&(p, _)| p);
    if ranks.is_empty() {
        return Ok(RecordBatch::new_empty(Arc::clone(&schema)));
    }
    let places: Vec<_> = ranks.into_iter().map(|(_, place)| place).collect();
    interleave_record_batch(&Vec::from_iter(&batches), &places).map_err(Error::limit)
}

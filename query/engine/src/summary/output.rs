//! Gathers the rows of many small tasks into batches.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{Field, Schema};
use markhive_types::{Context, Result};

use crate::matching::tidy;
use crate::{Rows, columns};

/// A batch is finished once it has this many rows.
const BATCH_ROWS: usize = 8192;

/// `steps` is how many the tasks read in all.
pub fn batched<Row>(
    fields: Vec<Field>,
    mut tasks: impl Iterator<Item = Result<Vec<Row>>> + Send + 'static,
    arrays: impl Fn(&[Row]) -> Vec<ArrayRef> + Send + 'static,
    steps: u64,
    context: &Context,
) -> Rows {
    let (schema, mut unannounced) = (Arc::new(Schema::new(fields)), Some(context.clone()));
    let own_schema = schema.clone();
    let mut next_batch = move || {
        if let Some(context) = unannounced.take() {
            context.stage("Summarising", Some(steps));
        }
        let mut rows = Vec::new();
        while rows.len() < BATCH_ROWS {
            let Some(found) = tasks.next() else { break };
            rows.extend(found?);
        }
        Ok((!rows.is_empty()).then(|| columns::batch(&own_schema, arrays(&rows))))
    };
    Rows::new(schema, std::iter::from_fn(move || next_batch().transpose()))
}

/// [`tidy`], for a value of any size.
pub fn rounded(value: f64) -> f64 {
    if value < 1e9 { tidy(value) } else { value }
}

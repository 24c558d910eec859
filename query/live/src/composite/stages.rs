//! Filters and projections, before an operator and after it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use markhive_types::{Error, Result};
use markhive_windows::Expr;

use super::results::as_times;
use crate::{Emit, Events, Operator};

pub enum Stage {
    Filter(Arc<dyn Expr>),
    Project(Vec<Arc<dyn Expr>>, SchemaRef),
    /// Adds each event's time, as the last column of this schema.
    AddTime(SchemaRef),
}

/// The events for which `test` is true.
pub fn passing(events: &Events, test: &dyn Expr) -> Result<Events> {
    if events.is_empty() {
        return Ok(events.clone());
    }
    let answers = test.evaluate(&events.rows)?;
    let answers = answers.as_boolean();
    let passes = answers.nulls().map_or_else(|| answers.values().clone(), |known| answers.values() & known.inner());
    if passes.count_set_bits() == events.len() {
        return Ok(events.clone());
    }
    events.take(&passes.set_indices_u32().collect::<Vec<_>>())
}

impl Stage {
    fn apply(&self, events: Events) -> Result<Events> {
        let (columns, schema): (Vec<ArrayRef>, _) = match self {
            Self::Filter(test) => return passing(&events, &**test),
            Self::Project(values, schema) => {
                (values.iter().map(|value| value.evaluate(&events.rows)).collect::<Result<_>>()?, schema)
            }
            Self::AddTime(schema) => {
                let times = as_times(events.times.clone(), schema.field(events.rows.num_columns()).data_type())?;
                ([events.rows.columns(), &[times]].concat(), schema)
            }
        };
        let options = RecordBatchOptions::new().with_row_count(Some(events.len()));
        let rows = RecordBatch::try_new_with_options(schema.clone(), columns, &options).map_err(Error::invalid)?;
        Ok(Events { rows, ..events })
    }
}

fn apply(stages: &[Stage], events: Events) -> Result<Events> {
    stages.iter().try_fold(events, |events, stage| stage.apply(events))
}

fn pass_on(stages: &[Stage], events: Events, emit: Emit) -> Result<()> {
    let events = apply(stages, events)?;
    if events.is_empty() { Ok(()) } else { emit(events) }
}

/// Without an `inner` operator, it passes on its one input.
pub struct Staged {
    pub before: Vec<Stage>,
    pub inner: Option<Box<dyn Operator>>,
    pub after: Vec<Stage>,
}

impl Operator for Staged {
    fn advance(&mut self, inputs: &[Events], now: i64, emit: Emit) -> Result<()> {
        let inputs = inputs.iter().map(|events| apply(&self.before, events.clone())).collect::<Result<Vec<_>>>()?;
        match &mut self.inner {
            Some(inner) => inner.advance(&inputs, now, &mut |events| pass_on(&self.after, events, emit)),
            None => inputs.into_iter().try_for_each(|events| pass_on(&self.after, events, emit)),
        }
    }

    fn next_timer(&self) -> Option<i64> {
        self.inner.as_ref()?.next_timer()
    }

    fn finish(&mut self, emit: Emit) -> Result<()> {
        self.inner.as_mut().map_or(Ok(()), |inner| inner.finish(&mut |events| pass_on(&self.after, events, emit)))
    }

    fn bytes(&self) -> usize {
        self.inner.as_ref().map_or(0, |inner| inner.bytes())
    }

    fn save(&self) -> Result<Vec<u8>> {
        self.inner.as_ref().map_or(Ok(Vec::new()), |inner| inner.save())
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        self.inner.as_mut().map_or(Ok(()), |inner| inner.restore(saved))
    }
}

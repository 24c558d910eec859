//! An open event stream, and the jobs that read it without SQL.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use markhive_engine as engine;

use crate::{Context, Explanation, MatchOptions, Result, Rows};

/// A snapshot of an event stream.
#[derive(Clone)]
pub struct EventStream {
    stream: Arc<engine::EventStream>,
    context: Context,
}

impl EventStream {
    pub(crate) fn new(stream: Arc<engine::EventStream>, context: Context) -> Self {
        Self { stream, context }
    }

    /// Runs its jobs with this memory budget, cancellation flag and observer.
    #[must_use]
    pub fn with_context(self, context: Context) -> Self {
        Self { context, ..self }
    }

    /// How many rows it has.
    pub fn row_count(&self) -> u64 {
        self.stream.rows()
    }

    /// The columns' names and types.
    pub fn schema(&self) -> SchemaRef {
        self.stream.shape().schema.clone()
    }

    /// Every row, by entity and time.
    pub fn rows(&self) -> Result<Rows> {
        self.stream.all_rows(&self.context)
    }

    /// Where matches of `pattern` end, over the states in the column that [`MatchOptions::state`] names.
    pub fn matches(&self, pattern: &str, options: &MatchOptions) -> Result<Rows> {
        self.matches_explained(pattern, options).map(|(rows, _)| rows)
    }

    /// The same rows, and their plan. Print it after the rows are taken to see what they read.
    pub fn matches_explained(&self, pattern: &str, options: &MatchOptions) -> Result<(Rows, Explanation)> {
        engine::match_events(&self.stream, pattern, options, &self.context)
    }
}

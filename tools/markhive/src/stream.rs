//! An open stream, and the jobs that read it.

use std::sync::Arc;

use markhive_engine as engine;

use crate::{Context, EventStream, Explanation, MatchOptions, Result, Rows};

/// A snapshot of a stream of either kind.
#[derive(Clone)]
pub enum AnyStream {
    /// Distributions over states, with their correlations.
    Markov(Stream),
    /// Rows of ordinary columns.
    Events(EventStream),
}

impl AnyStream {
    /// Where matches of `pattern` end, and the plan. An event stream needs [`MatchOptions::state`].
    pub fn matches_explained(&self, pattern: &str, options: &MatchOptions) -> Result<(Rows, Explanation)> {
        match self {
            Self::Markov(stream) => stream.matches_explained(pattern, options),
            Self::Events(stream) => stream.matches_explained(pattern, options),
        }
    }
}

/// A snapshot of a Markov stream. Keep it for repeated queries: each stored piece is checked only on first use.
#[derive(Clone)]
pub struct Stream {
    stream: Arc<engine::MarkovStream>,
    context: Context,
}

impl Stream {
    pub(crate) fn new(stream: Arc<engine::MarkovStream>, context: Context) -> Self {
        Self { stream, context }
    }

    /// The names of the states.
    pub fn states(&self) -> &[String] {
        self.stream.states().list()
    }

    /// Where matches of `pattern` end: `entity,time,p`, or `entity,start,end,p_any,expected` for each bucket.
    pub fn matches(&self, pattern: &str, options: &MatchOptions) -> Result<Rows> {
        self.matches_explained(pattern, options).map(|(rows, _)| rows)
    }

    /// The same rows, and their plan. Print it after the rows are taken to see what they read.
    pub fn matches_explained(&self, pattern: &str, options: &MatchOptions) -> Result<(Rows, Explanation)> {
        engine::matches(&self.stream, pattern, options, &self.context)
    }

    /// Every step's distribution, as `entity,time,state,p`.
    pub fn marginals(&self) -> Rows {
        engine::marginals(&self.stream, &self.context)
    }

    /// Every step's correlations with the one before, as `entity,time,from,to,p`.
    pub fn transitions(&self) -> Rows {
        engine::transitions(&self.stream, &self.context)
    }

    /// The likeliest path through each run, as `entity,time,state`.
    pub fn best_path(&self) -> Rows {
        engine::best_path(&self.stream, &self.context)
    }
}

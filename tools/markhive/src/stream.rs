//! An open stream, and the jobs that read it.

use std::sync::Arc;

use markhive_engine::{self as engine, Question};

use crate::{Context, EventStream, Explanation, MatchOptions, Result, Rows, Scope, SummaryOptions, TimelineOptions};

/// A snapshot of a stream of either kind.
#[derive(Clone)]
pub enum AnyStream {
    /// Distributions over states, with their correlations.
    Markov(Stream),
    /// Rows of ordinary columns.
    Events(EventStream),
}

impl AnyStream {
    /// Runs its jobs with this memory budget, cancellation flag and observer.
    #[must_use]
    pub fn with_context(self, context: Context) -> Self {
        match self {
            Self::Markov(stream) => Self::Markov(stream.with_context(context)),
            Self::Events(stream) => Self::Events(stream.with_context(context)),
        }
    }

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
    pub(crate) stream: Arc<engine::MarkovStream>,
    pub(crate) context: Context,
}

impl Stream {
    pub(crate) fn new(stream: Arc<engine::MarkovStream>, context: Context) -> Self {
        Self { stream, context }
    }

    /// Runs its jobs with this memory budget, cancellation flag and observer.
    #[must_use]
    pub fn with_context(self, context: Context) -> Self {
        Self { context, ..self }
    }

    /// The names of the entities, in order.
    pub fn entity_names(&self) -> impl Iterator<Item = &str> {
        self.stream.entities().iter().flatten()
    }

    /// How many steps it has, over all entities.
    pub fn steps(&self) -> u64 {
        self.stream.steps()
    }

    /// The names of the states.
    pub fn states(&self) -> &[String] {
        self.stream.states().list()
    }

    /// Where matches of `pattern` end: `entity,time,p`, or whatever else [`MatchOptions::report`] asks for.
    pub fn matches(&self, pattern: &str, options: &MatchOptions) -> Result<Rows> {
        self.matches_explained(pattern, options).map(|(rows, _)| rows)
    }

    /// The same rows, and their plan. Print it after the rows are taken to see what they read.
    pub fn matches_explained(&self, pattern: &str, options: &MatchOptions) -> Result<(Rows, Explanation)> {
        engine::matches(&self.stream, pattern, options, &self.context)
    }

    /// One entity's steps in at most [`TimelineOptions::points`] points, for a plot. The rows are `entity,start,end`, and
    /// then `state,p`; or `time,p,skipped` for a pattern; or `state` for the best path.
    pub fn timeline(&self, options: &TimelineOptions) -> Result<Rows> {
        self.timeline_explained(options).map(|(rows, _)| rows)
    }

    /// The same rows, and the pattern's plan.
    pub fn timeline_explained(&self, options: &TimelineOptions) -> Result<(Rows, Option<Explanation>)> {
        engine::timeline(&self.stream, options, &self.context)
    }

    /// `entity,start,end,steps` for each entity whose name contains `text`, in any letter case. `end` is the time of its
    /// last step.
    pub fn entity_extents(&self, text: &str) -> Rows {
        engine::entity_extents(&self.stream, text, &self.context)
    }

    /// Each state's time, bouts and first arrival, for each entity and bucket, with exact 90% intervals.
    pub fn summary(&self, options: &SummaryOptions) -> Result<Rows> {
        self.ask(Question::Summary(options.clone()))
    }

    /// The expected number of bouts of each length, as `entity,start,end,state,length,expected`.
    pub fn bouts(&self, options: &SummaryOptions) -> Result<Rows> {
        self.ask(Question::Bouts(options.clone()))
    }

    /// The distribution of the longest bout's length, as `entity,start,end,state,length,p`.
    pub fn longest_bout(&self, options: &SummaryOptions) -> Result<Rows> {
        self.ask(Question::LongestBout(options.clone()))
    }

    /// The expected number of each move, as `entity,start,end,from,to,expected`.
    pub fn moves(&self, options: &SummaryOptions) -> Result<Rows> {
        self.ask(Question::Moves(options.clone()))
    }

    /// Each step's uncertainty in bits, as `entity,time,entropy,conditional_entropy`.
    pub fn entropy(&self, scope: &Scope) -> Result<Rows> {
        self.ask(Question::Entropy(scope.clone()))
    }

    /// Draws `count` paths through each run, as `entity,sample,time,state`.
    pub fn sample_paths(&self, count: usize, seed: u64, scope: &Scope) -> Result<Rows> {
        self.ask(Question::SamplePaths { count, seed, scope: scope.clone() })
    }

    /// The steps of [`Self::best_path`] that lie in `scope`.
    pub fn best_path_in(&self, scope: &Scope) -> Result<Rows> {
        self.ask(Question::BestPath(scope.clone()))
    }

    fn ask(&self, question: Question) -> Result<Rows> {
        question.ask(&self.stream, &self.context)
    }

    /// Every step's distribution, as `entity,time,state,p`.
    pub fn marginals(&self) -> Rows {
        engine::marginals(&self.stream, &self.context)
    }

    /// The same, for the steps in `scope`.
    pub fn marginals_in(&self, scope: &Scope) -> Result<Rows> {
        self.ask(Question::Marginals(scope.clone()))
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

/// Each report but the default, by the name of the switch that asks for it.
pub const REPORTS: [(&str, engine::Report); 5] = [
    ("episodes", engine::Report::Episodes),
    ("counts", engine::Report::Counts),
    ("first", engine::Report::First),
    ("across", engine::Report::Across),
    ("pairs", engine::Report::Pairs),
];

//! What a pattern reads: one entity's steps, or those of several that are joined.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use markhive_automata::StatePattern;
use markhive_markov::{Layer, LayerReader};
use markhive_types::Result;
use markhive_types::chain::StateId;

use crate::MarkovStream;

/// Takes a step's position, its time and its layer, and says whether to read on.
pub(crate) type VisitLayer<'a> = dyn FnMut(u64, i64, Layer) -> Result<ControlFlow<()>> + 'a;

/// A pattern, and the layers that it reads along a stream's positions.
pub(crate) trait Subject: Send + Sync {
    fn stream(&self) -> &Arc<MarkovStream>;

    /// Its states are the layers' letters.
    fn pattern(&self) -> &StatePattern;

    /// Visits the layers at some positions of one entity. A join has none where a partner has no step.
    ///
    /// The first has no edges, even inside a run.
    fn read(&self, positions: Range<u64>, visit: &mut VisitLayer) -> Result<()>;

    /// Where reading must start, so that it misses no match that ends at `position` or later.
    fn warm_start(&self, position: u64) -> Result<u64>;

    /// Whether its runs are just those of the stream. A join's may be shorter.
    fn has_whole_runs(&self) -> bool {
        false
    }
}

/// Each entity on its own.
pub(crate) struct Solo {
    stream: Arc<MarkovStream>,
    pattern: StatePattern,
    representatives: Vec<StateId>,
}

impl Solo {
    pub fn new(stream: Arc<MarkovStream>, pattern: StatePattern) -> Self {
        Self { stream, representatives: pattern.representatives(), pattern }
    }
}

impl Subject for Solo {
    fn stream(&self) -> &Arc<MarkovStream> {
        &self.stream
    }

    fn pattern(&self) -> &StatePattern {
        &self.pattern
    }

    fn read(&self, positions: Range<u64>, visit: &mut VisitLayer) -> Result<()> {
        self.stream.read_layers_with(LayerReader::for_pattern(&self.representatives), positions, visit)
    }

    fn warm_start(&self, position: u64) -> Result<u64> {
        Ok(self.stream.warm_start(&self.pattern, position))
    }

    fn has_whole_runs(&self) -> bool {
        true
    }
}

//! What can be asked of a Markov stream without a pattern.

use std::sync::Arc;

use markhive_types::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::best_path::best_path_in;
use crate::export::marginals_of;
use crate::narrowing::Narrowing;
use crate::{MarkovStream, Rows, Scope, SummaryOptions, sampling, summary};

/// A job whose rows come in order of entity.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Question {
    Summary(SummaryOptions),
    Bouts(SummaryOptions),
    LongestBout(SummaryOptions),
    Moves(SummaryOptions),
    Marginals(Scope),
    Entropy(Scope),
    BestPath(Scope),
    SamplePaths { count: usize, seed: u64, scope: Scope },
}

impl Question {
    pub fn ask(&self, stream: &Arc<MarkovStream>, context: &Context) -> Result<Rows> {
        self.ask_narrowed(stream, Narrowing::default(), context)
    }

    pub(crate) fn ask_narrowed(
        &self,
        stream: &Arc<MarkovStream>,
        narrowing: Narrowing,
        context: &Context,
    ) -> Result<Rows> {
        stream.begin_reading(context);
        match self {
            Self::Summary(options) => summary::summary(stream, options, narrowing, context),
            Self::Bouts(options) => summary::bouts(stream, options, narrowing, context),
            Self::LongestBout(options) => summary::longest_bout(stream, options, narrowing, context),
            Self::Moves(options) => summary::moves(stream, options, narrowing, context),
            Self::Marginals(scope) => Ok(marginals_of(stream, scope.select(stream, narrowing)?, context)),
            Self::Entropy(scope) => summary::entropy(stream, scope, narrowing, context),
            Self::BestPath(scope) => best_path_in(stream, scope, narrowing, context),
            Self::SamplePaths { count, seed, scope } => {
                sampling::sample_paths(stream, *count, *seed, scope, narrowing, context)
            }
        }
    }
}

//! What a lossy stream has lost, and how jobs allow for a stream whose blocks must be decoded.

use std::fmt;
use std::sync::Arc;

use markhive_archive::segment::{LossyBlock, Rounding};
use markhive_types::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use super::{MarkovStream, Window};

/// How a lossy stream differs from the stream that it was made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    /// The name that the original had.
    pub source: String,
    pub epsilon: f64,
    #[serde(flatten)]
    pub rounding: Rounding,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Rounding { kept, pruned, largest_error, .. } = self.rounding;
        let share = 100.0 * pruned as f64 / (kept + pruned).max(1) as f64;
        write!(f, "epsilon {}: {share:.1}% pruned, largest error {largest_error:.1e}", self.epsilon)
    }
}

impl MarkovStream {
    /// `None` unless the stream is lossy.
    pub fn loss(&self) -> Option<&Loss> {
        self.details.loss.as_ref()
    }

    pub(crate) fn lossy_block(&self, window: &Window) -> Result<Arc<LossyBlock>> {
        self.note_read(window);
        self.segments[window.segment].lossy_block(window.block)
    }

    /// Lets the blocks that are mapped or decoded for a job take their share of its memory, and no more.
    pub(crate) fn fit_cache(&self, context: &Context) {
        self.residence.fit_into(context.memory());
        self.segments.iter().for_each(|segment| segment.fit_cache(context.memory()));
    }

    /// Begins a job whose answers have no bounds.
    pub(crate) fn begin_reading(&self, context: &Context) {
        self.fit_cache(context);
        if let Some(Loss { source, epsilon, .. }) = self.loss() {
            let name = &self.name;
            context.notice(format_args!(
                "`{name}` approximates `{source}` with --epsilon {epsilon}: this answer is of the approximation, \
                 and has no bounds"
            ));
        }
    }

    /// Refuses what would round a lossy stream's steps again, or pass them off as exact.
    pub(crate) fn refuse_if_lossy(&self, consequence: &str) -> Result<()> {
        let Some(Loss { source, epsilon, .. }) = self.loss() else { return Ok(()) };
        Err(Error::invalid(format!("`{}` is lossy, so {consequence}", self.name)).fix(format!(
            "use the original, `{source}`, and make a lossy stream of that with compact --epsilon {epsilon} --replace"
        )))
    }
}

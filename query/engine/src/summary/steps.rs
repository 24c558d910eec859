//! Reads steps together with the step before each.

use std::ops::{ControlFlow, Range};

use markhive_markov::Layer;
use markhive_types::chain::StateId;
use markhive_types::{Context, Result};

use crate::MarkovStream;

/// Steps between two looks at memory and cancellation.
pub const CHECK_EVERY: u64 = 256;

/// The possible states of the step before.
#[derive(Default)]
pub struct Before {
    pub letters: Vec<StateId>,
    pub marginal: Vec<f64>,
}

/// Visits some positions of one entity, each with its time. Only a layer that starts a run has no edges.
pub fn read_moves(
    stream: &MarkovStream,
    positions: Range<u64>,
    context: &Context,
    mut visit: impl FnMut(i64, &Before, Layer) -> Result<()>,
) -> Result<()> {
    let first = positions.start.saturating_sub(1).max(stream.run_at(positions.start).start);
    let mut before = Before::default();
    stream.read_layers(first..positions.end, &mut |position, time, layer| {
        if position >= positions.start {
            visit(time, &before, layer)?;
            due(position, &positions).map_or(Ok(()), |steps| context.progress(steps))?;
        }
        layer.letters.clone_into(&mut before.letters);
        layer.marginal.clone_into(&mut before.marginal);
        Ok(ControlFlow::Continue(()))
    })
}

/// Every so many of `positions`, and at their last, how many steps have been read since.
pub fn due(position: u64, positions: &Range<u64>) -> Option<u64> {
    let steps = (position - positions.start) % CHECK_EVERY + 1;
    (steps == CHECK_EVERY || position + 1 == positions.end).then_some(steps)
}

//! Takes a pass's state across gaps, with the spans that the segments have stored.

use std::ops::Range;

use markhive_markov::PassState;
use markhive_types::Result;
use markhive_types::chain::BLOCK;

use super::gaps::{Gap, GapMap, LEAST_GAP};
use crate::MarkovStream;

/// Some steps of one run, over which a pass must carry its state.
pub struct Journey<'a> {
    pub stream: &'a MarkovStream,
    pub map: &'a GapMap,
    /// The step that the state is ready for.
    pub position: u64,
    /// The steps that may be jumped. The pass has begun by the first, which does not start the run.
    pub jumpable: Range<u64>,
    /// Whether a gap in which a match can end must be walked.
    pub wants_p: bool,
}

impl Journey<'_> {
    /// Jumps all that it can, and has `walk` do the steps between. Returns the position after the last jump.
    pub fn make(
        mut self,
        state: &mut PassState,
        mut walk: impl FnMut(&mut PassState, Range<u64>) -> Result<()>,
    ) -> Result<u64> {
        while let Some(mut gap) = self.map.first_in(self.jumpable.clone())? {
            self.jumpable.start = gap.end();
            if self.wants_p && !gap.drift.is_silent {
                continue;
            }
            // Cutting a block short has a cost, so the pass stops inside one only for a jump that is sure.
            let mut stops = gap.first == self.position || self.forgets(&gap)?;
            loop {
                if stops {
                    walk(state, self.position..gap.first)?;
                    gap = gap.from(self.jump(state, &gap)?);
                    self.position = gap.first;
                }
                let next_block = (gap.steps.start / BLOCK + 1) * BLOCK;
                if next_block + LEAST_GAP > gap.steps.end {
                    break;
                }
                (gap, stops) = (gap.from(next_block), true);
            }
        }
        Ok(self.position)
    }

    fn forgets(&self, gap: &Gap) -> Result<bool> {
        let Some(spans) = self.stream.span_file(gap.segment) else { return Ok(false) };
        Ok(spans.last_forgetting(gap.steps.clone())?.is_some())
    }

    /// Takes the state from the gap's start as far as it can, and returns the step that it is then ready for.
    fn jump(&self, state: &mut PassState, gap: &Gap) -> Result<usize> {
        let Range { start, end } = gap.steps;
        let mut step = start;
        if state.follows_marginal(&self.map.memory) {
            step = end;
        } else if state.can_use_spans(1) && self.forgets(gap)? {
            state.forget();
            step = end;
        } else if let Some(spans) = self.stream.span_file(gap.segment) {
            while step.is_multiple_of(BLOCK)
                && let Some((blocks, product)) = spans.product(step / BLOCK..end / BLOCK)?
                && state.can_use_spans(blocks.range().len())
            {
                state.multiply(&product, blocks.range().len());
                step = blocks.range().end * BLOCK;
            }
        }
        if step > start {
            state.drift(gap.drift, step - start);
            self.map.count_jump(start..step);
        }
        Ok(step)
    }
}

//! Reads a stream's steps by position.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use markhive_archive::segment::HeldChain;
use markhive_types::Result;
use markhive_types::chain::{BLOCK, Step, StepReader};

use super::{BlockTimes, MarkovStream};

/// Consecutive steps of the stream that lie together in one block. Never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    pub segment: usize,
    pub block: usize,
    /// Offsets in the block.
    pub steps: Range<usize>,
    /// The position of the first step.
    pub first: u64,
}

impl MarkovStream {
    /// The spans that hold `positions`, cut at the edges of blocks.
    #[inline]
    pub(crate) fn windows(&self, mut positions: Range<u64>) -> impl Iterator<Item = Window> {
        let spans = self.spans();
        let mut number = spans.partition_point(|span| span.first + span.steps.len() as u64 <= positions.start);
        iter::from_fn(move || {
            let span = spans.get(number).filter(|_| !positions.is_empty())?;
            let first = positions.start;
            let start = span.steps.start + (first - span.first) as usize;
            let (block, offset) = (start / BLOCK, start % BLOCK);
            let len = ((span.steps.end - start).min(BLOCK - offset) as u64).min(positions.end - first) as usize;
            positions.start += len as u64;
            number += usize::from(start + len == span.steps.end);
            Some(Window { segment: span.segment, block, steps: offset..offset + len, first })
        })
    }

    /// Cuts `positions` at the edges of runs.
    pub(crate) fn by_run(self: Arc<Self>, mut positions: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        iter::from_fn(move || {
            let run = (!positions.is_empty()).then(|| self.run_at(positions.start))?;
            let part = positions.start..positions.end.min(run.end);
            positions.start = part.end;
            Some(part)
        })
    }

    /// Comes before any read of the window's block.
    #[inline]
    pub(super) fn note_read(&self, window: &Window) {
        self.paces[window.segment].note(window.block);
        self.residence.note(window.segment, window.block);
    }

    /// Errors from the chain's columns name no file, until they go through [`Segment::locate`](super::Segment::locate).
    #[inline]
    pub(crate) fn chain(&self, window: &Window) -> Result<HeldChain<'_>> {
        self.note_read(window);
        let end = window.first + window.steps.len() as u64;
        let held = self.segments[window.segment].chain(window.block, window.steps.clone())?;
        Ok(held.closing_run(self.run_at(end - 1).end == end))
    }

    #[inline]
    pub(crate) fn times(&self, window: &Window) -> Result<BlockTimes<'_>> {
        self.segments[window.segment].times(window.block)
    }

    pub(crate) fn time_at(&self, position: u64) -> Result<i64> {
        let window = self.windows(position..position + 1).next().expect("the position is in the stream");
        Ok(self.times(&window)?.get(window.steps.start))
    }

    /// Adds each step's time to `times`.
    pub(crate) fn read_times(&self, positions: Range<u64>, times: &mut Vec<i64>) -> Result<()> {
        for window in self.windows(positions) {
            let block = self.times(&window)?;
            times.extend(window.steps.map(|offset| block.get(offset)));
        }
        Ok(())
    }

    /// The first of some steps of one entity that is at `time` or later, or else their end.
    pub(crate) fn first_at_or_after(&self, mut steps: Range<u64>, time: i64) -> Result<u64> {
        // With an even step and no gap, the first two tries settle it.
        let mut guesses = None;
        if let Some(step) = self.even_step().filter(|_| !steps.is_empty()) {
            let after =
                time.saturating_sub(self.time_at(steps.start)?).max(0).cast_unsigned().div_ceil(step.unsigned_abs());
            guesses = Some([steps.start + after, steps.start + after.saturating_sub(1)]);
        }
        let mut guesses = guesses.into_iter().flatten();
        while !steps.is_empty() {
            let middle =
                guesses.next().map_or(steps.start.midpoint(steps.end), |at| at.clamp(steps.start, steps.end - 1));
            steps = if self.time_at(middle)? < time { middle + 1..steps.end } else { steps.start..middle };
        }
        Ok(steps.end)
    }

    /// Calls `visit` with the entity, the time and the contents of each step.
    pub(crate) fn read_steps(
        &self,
        positions: Range<u64>,
        mut visit: impl FnMut(usize, i64, Step) -> Result<()>,
    ) -> Result<()> {
        let mut reader = StepReader::default();
        for window in self.windows(positions) {
            let (times, mut entity) = (self.times(&window)?, self.entity_at(window.first));
            let read = reader.read(&self.chain(&window)?.view(), |offset, step| {
                let position = window.first + (offset - window.steps.start) as u64;
                entity += usize::from(position == self.entity_steps(entity).end);
                visit(entity, times.get(offset), step)
            });
            read.map_err(|error| self.segments[window.segment].locate(error))?;
        }
        Ok(())
    }
}

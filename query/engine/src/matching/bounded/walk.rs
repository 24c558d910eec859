//! Takes a pass of bounds to the steps that the index leaves.

use std::ops::Range;

use markhive_types::Result;
use markhive_types::chain::{TILE, each_tile, tiles_of};

use super::Job;
use super::graph::Graph;
use super::interval::Interval;
use super::pass::{Arrival, Pass};

impl Job {
    /// The stretches of `positions` in which the original may have a match that is likely enough.
    pub(super) fn candidates(&self, positions: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        self.stream.windows(positions).flat_map(|window| {
            let found = &self.candidates[window.segment];
            let is_possible = found.can_reach(window.block, self.least_p);
            let tiles = if is_possible { found.tiles_in(window.block) & tiles_of(&window.steps) } else { 0 };
            let position = move |tile: usize| {
                window.first + ((tile * TILE).clamp(window.steps.start, window.steps.end) - window.steps.start) as u64
            };
            let stretches = each_tile(tiles & !(tiles << 1)).zip(each_tile(tiles & !(tiles >> 1)));
            stretches.map(move |(first, last)| position(first)..position(last + 1))
        })
    }
}

/// A pass and its place in the stream.
#[derive(Default)]
pub struct Walker {
    pass: Pass,
    /// The step that the pass is ready for.
    next: Option<u64>,
}

impl Walker {
    /// Goes on from where `other` is, whose automaton has the same nodes.
    pub fn take_over(&mut self, other: &Self) {
        self.pass.layer.clone_from(&other.pass.layer);
        self.next = other.next;
    }

    /// The probability of being at any node of a deterministic automaton, at the last step.
    pub fn remaining(&self) -> Interval {
        self.pass.layer.remaining()
    }

    /// Reports each of `positions`, with bounds on its `p`.
    pub(super) fn walk(
        &mut self,
        job: &Job,
        graph: &Graph,
        positions: Range<u64>,
        mut report: impl FnMut(u64, Interval),
    ) -> Result<()> {
        if positions.is_empty() {
            return Ok(());
        }
        let (stream, mut run) = (&job.stream, job.stream.run_at(positions.start));
        // The pass spends one step on finding its feet.
        let restart = graph.automaton.warm_up.map_or(0, |steps| positions.start.saturating_sub(steps as u64 + 1));
        let restart = restart.max(run.start);
        let resumed = self.next.take().filter(|next| (restart..=positions.start).contains(next));
        for window in stream.windows(resumed.unwrap_or(restart)..positions.end) {
            job.context.check_cancelled()?;
            let block = stream.lossy_block(&window)?;
            for (position, step) in (window.first..).zip(window.steps) {
                if position == run.end {
                    run = stream.run_at(position);
                }
                let arrival = match position {
                    _ if position == run.start => Arrival::StartOfRun,
                    _ if position == restart && resumed.is_none() => Arrival::Midway,
                    _ => Arrival::NextStep,
                };
                self.pass.advance(graph, &block, step, arrival, &job.context)?;
                if position >= positions.start {
                    report(position, self.pass.accepted(graph, position + 1 == run.end));
                }
            }
        }
        self.next = Some(positions.end);
        Ok(())
    }
}

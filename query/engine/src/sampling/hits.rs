//! Counts the drawn paths on which matches end.

use std::ops::Range;
use std::sync::Arc;

use markhive_automata::Recognizer;
use markhive_types::chain::StateId;
use markhive_types::{Context, Result};
use rustc_hash::FxHashMap;

use crate::MarkovStream;
use crate::path_rows::Paths;
use crate::scope::Bucket;

/// The states that the recognizer reads between checks for cancellation.
const PIECE: usize = 1 << 14;

/// What is estimated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    Steps,
    First,
    Any,
    Counts,
}

impl Measure {
    pub fn has_buckets(self) -> bool {
        matches!(self, Self::Any | Self::Counts)
    }
}

/// One entity's selected steps.
pub struct Stretch {
    pub positions: Range<u64>,
    /// Empty unless the measure has them.
    pub buckets: Vec<Bucket>,
}

/// Numbers of paths.
pub struct Hits {
    pub stretch: Arc<Stretch>,
    pub paths: usize,
    /// Without buckets, those with a match at each step, or with their run's first.
    pub at_step: Vec<u32>,
    /// By a bucket's place and its number of matches, which is not zero.
    pub by_count: FxHashMap<(usize, usize), u32>,
}

impl Hits {
    /// The paths begin where the stretch's first run does.
    pub fn count(
        stream: &Arc<MarkovStream>,
        paths: &Paths,
        stretch: Arc<Stretch>,
        measure: Measure,
        recognizer: &mut Recognizer,
        context: &Context,
    ) -> Result<Self> {
        let Stretch { positions, buckets } = &*stretch;
        let steps = if measure.has_buckets() { 0 } else { positions.end - positions.start };
        let (mut at_step, mut by_count) = (vec![0; steps as usize], FxHashMap::default());
        let runs = stream.clone().by_run(paths.positions.clone());
        let runs: Vec<_> = runs.map(|part| (stream.run_at(part.start).end == part.end, part)).collect();
        let mut ends = Vec::new();
        for path in paths.states.chunks_exact(paths.steps()) {
            let (mut bucket, mut count) = (0, 0);
            let mut close = |bucket: usize, count: usize| {
                if count > 0 {
                    *by_count.entry((bucket, count)).or_default() += 1;
                }
            };
            for (is_whole, run) in &runs {
                let states = &path[(run.start - paths.positions.start) as usize..][..(run.end - run.start) as usize];
                let mut is_first = true;
                each_end(recognizer, states, *is_whole, &mut ends, context, |step| {
                    let position = run.start + step as u64;
                    let Some(step) = position.checked_sub(positions.start) else { return };
                    if measure.has_buckets() {
                        if position >= buckets[bucket].positions.end {
                            close(bucket, count);
                            (bucket, count) = (buckets.partition_point(|next| next.positions.end <= position), 0);
                        }
                        count += 1;
                    } else {
                        at_step[step as usize] += u32::from(is_first || measure == Measure::Steps);
                        is_first = false;
                    }
                })?;
            }
            close(bucket, count);
        }
        Ok(Self { stretch, paths: paths.states.len() / paths.steps(), at_step, by_count })
    }

    /// Adds other paths through the same stretch.
    pub fn with(mut self, other: Self) -> Self {
        self.paths += other.paths;
        self.at_step.iter_mut().zip(other.at_step).for_each(|(sum, paths)| *sum += paths);
        other.by_count.into_iter().for_each(|(key, paths)| *self.by_count.entry(key).or_default() += paths);
        self
    }
}

/// Visits each step at which a match ends. `states` begin a run, and end it if they are whole.
fn each_end(
    recognizer: &mut Recognizer,
    states: &[StateId],
    is_whole: bool,
    ends: &mut Vec<usize>,
    context: &Context,
    mut visit: impl FnMut(usize),
) -> Result<()> {
    recognizer.start_run();
    for (number, piece) in states.chunks(PIECE).enumerate() {
        context.check_cancelled()?;
        recognizer.read(piece, ends);
        ends.drain(..).for_each(|end| visit(number * PIECE + end));
    }
    if is_whole && recognizer.matches_by_ending() {
        visit(states.len() - 1);
    }
    Ok(())
}

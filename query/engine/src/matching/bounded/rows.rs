//! The rows of steps, of buckets and of episodes.

use std::ops::Range;

use arrow::array::ArrayRef;
use markhive_types::Result;

use super::graph::Graph;
use super::interval::Interval;
use super::walk::Walker;
use super::{Job, TASK_STEPS};
use crate::columns;
use crate::matching::episodes::episode_times;
use crate::matching::{LEAST_P, SLACK};
use crate::scope::Bucket;

pub struct Row {
    entity: u32,
    /// A step has only a start.
    times: Range<i64>,
    /// Only of an episode.
    peak: i64,
    /// Or `p_any`.
    pub p: Interval,
    expected: Interval,
}

/// Consecutive steps of one run, at each of which the original's `p` may be high enough.
struct Stretch {
    positions: Range<u64>,
    peak: u64,
    highest: f64,
}

/// What is left of a task.
#[derive(Default)]
pub struct Task {
    pub positions: Range<u64>,
    walker: Walker,
    first_matches: Walker,
}

impl Task {
    pub fn new(positions: Range<u64>) -> Self {
        Self { positions, ..Self::default() }
    }
}

impl Job {
    /// Does some of a task: all of it, unless that would be too many rows at once.
    pub(super) fn next_rows(&self, task: &mut Task) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        if let Some(first_matches) = &self.first_matches {
            if self.gives_episodes {
                let run = self.stream.run_at(task.positions.start);
                let positions = task.positions.start..task.positions.end.min(run.end);
                task.positions.start = positions.end;
                let row = |stretch| self.episode_row(task, first_matches, stretch, run.end);
                return self.stretches(positions)?.into_iter().map(row).collect();
            }
            for bucket in self.stream.buckets(task.positions.clone(), self.buckets).take(TASK_STEPS as usize) {
                let bucket = bucket?;
                task.positions.start = bucket.positions.end;
                rows.extend(self.bucket_row(task, first_matches, bucket)?);
            }
            return Ok(rows);
        }
        while !task.positions.is_empty() && rows.len() < TASK_STEPS as usize {
            let part = task.positions.start..task.positions.end.min(task.positions.start + TASK_STEPS);
            task.positions.start = part.end;
            for (position, p) in self.likely_steps(&mut task.walker, part, self.bar.get())? {
                let (entity, time) = (self.stream.entity_at(position) as u32, self.stream.time_at(position)?);
                rows.push(Row { entity, times: time..time, peak: time, p, expected: Interval::ZERO });
            }
        }
        Ok(rows)
    }

    /// The steps whose upper bound reaches both the threshold and `bar`, with their bounds as they are shown.
    fn likely_steps(&self, walker: &mut Walker, positions: Range<u64>, bar: f64) -> Result<Vec<(u64, Interval)>> {
        let mut found = Vec::new();
        for stretch in self.candidates(positions) {
            walker.walk(self, &self.graph, stretch, |position, p| {
                let shown = (p.upper > LEAST_P.max(self.least_p)).then(|| p.shown().at_most_one());
                found.extend(shown.filter(|p| p.upper >= self.min_p.max(bar)).map(|p| (position, p)));
            })?;
        }
        Ok(found)
    }

    /// `positions` lie in one run. They are walked apart from the rows, so that neither walk has to go back.
    fn stretches(&self, positions: Range<u64>) -> Result<Vec<Stretch>> {
        let (mut walker, mut stretches) = (Walker::default(), Vec::<Stretch>::new());
        for start in positions.clone().step_by(TASK_STEPS as usize) {
            for (position, p) in self.likely_steps(&mut walker, start..positions.end.min(start + TASK_STEPS), 0.0)? {
                let Some(last) = stretches.last_mut().filter(|last| last.positions.end == position) else {
                    stretches.push(Stretch { positions: position..position + 1, peak: position, highest: p.p });
                    continue;
                };
                last.positions.end += 1;
                if p.p > last.highest {
                    (last.peak, last.highest) = (position, p.p);
                }
            }
            let bytes = stretches.len() * (size_of::<Stretch>() + size_of::<Row>());
            self.context.afford(bytes, "a list of so many episodes in one run")?;
        }
        Ok(stretches)
    }

    fn episode_row(&self, task: &mut Task, first_matches: &Graph, stretch: Stretch, run_end: u64) -> Result<Row> {
        let Stretch { positions, peak, .. } = stretch;
        let (p_any, expected) = self.any_match(task, first_matches, positions.clone())?;
        Ok(Row {
            entity: self.stream.entity_at(peak) as u32,
            times: episode_times(&self.stream, &positions, (positions.end < run_end).then_some(positions.end))?,
            peak: self.stream.time_at(peak)?,
            p: p_any.shown().at_most_one(),
            expected: expected.shown(),
        })
    }

    fn bucket_row(&self, task: &mut Task, first_matches: &Graph, bucket: Bucket) -> Result<Option<Row>> {
        let (p_any, expected) = self.any_match(task, first_matches, bucket.positions)?;
        let (entity, times, p) = (bucket.entity as u32, bucket.times, p_any.shown().at_most_one());
        let is_shown = p_any.upper >= self.min_p * (1.0 - SLACK) && p.upper >= self.min_p;
        Ok(is_shown.then(|| Row { entity, peak: times.start, times, p, expected: expected.shown() }))
    }

    /// `p_any` and `expected`.
    fn any_match(&self, task: &mut Task, first_matches: &Graph, positions: Range<u64>) -> Result<(Interval, Interval)> {
        let (mut p_any, mut expected) = (Interval::ZERO, Interval::ZERO);
        for run in self.stream.clone().by_run(positions) {
            let mut stretches = self.candidates(run.clone());
            let Some(Range { start, end }) = stretches.next() else { continue };
            let (mut sum, mut largest) = (Interval::ZERO, Interval::ZERO);
            task.walker.walk(self, &self.graph, start..start + 1, |_, p| (sum, largest) = (p, p))?;
            task.first_matches.take_over(&task.walker);
            let (mut firsts, mut latest, mut last) = (sum, sum, end);
            for stretch in std::iter::once(start + 1..end).chain(stretches) {
                last = stretch.end;
                task.walker.walk(self, &self.graph, stretch, |_, p| {
                    sum += p;
                    largest = largest.with(p, f64::max);
                })?;
            }
            task.first_matches.walk(self, first_matches, start + 1..last, |_, p| {
                firsts += p;
                latest = p;
            })?;
            if self.graph.is_complete {
                // A path has then left the automaton only if it matched before the last step.
                let mut matched = task.first_matches.remaining().complement();
                matched += latest;
                firsts = firsts.within(matched);
            }
            let in_run = firsts.with(largest, f64::max).with(sum, f64::min).at_most_one();
            p_any = p_any.with(in_run, |a, b| a + (1.0 - a) * b);
            expected += sum;
        }
        Ok((p_any, expected))
    }

    /// The columns of an exact query, and then the bounds.
    pub(super) fn columns(&self, rows: &[Row]) -> Vec<ArrayRef> {
        let times = |time: fn(&Row) -> i64| columns::times(rows.iter().map(time).collect(), self.stream.clock());
        let numbers = |number: fn(&Row) -> f64| columns::numbers(rows.iter().map(number).collect());
        let entities = columns::names(rows.iter().map(|row| row.entity).collect(), self.stream.entities());
        let mut all = vec![entities, times(|row| row.times.start), numbers(|row| row.p.p)];
        all.extend([numbers(|row| row.p.lower), numbers(|row| row.p.upper)]);
        if self.first_matches.is_some() {
            all.insert(2, times(|row| row.times.end));
            all.insert(4, numbers(|row| row.expected.p));
            all.extend([numbers(|row| row.expected.lower), numbers(|row| row.expected.upper)]);
        }
        if self.gives_episodes {
            all.insert(3, times(|row| row.peak));
        }
        all
    }
}

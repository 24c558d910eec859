//! The rows of steps, and those of buckets.

use std::ops::Range;

use arrow::array::ArrayRef;
use markhive_types::Result;

use super::graph::Graph;
use super::interval::Interval;
use super::walk::Walker;
use super::{Job, TASK_STEPS};
use crate::columns;
use crate::matching::{LEAST_P, SLACK};
use crate::scope::Bucket;

pub struct Row {
    entity: u32,
    /// A step has only a start.
    times: Range<i64>,
    /// Or `p_any`.
    pub p: Interval,
    expected: Interval,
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
            self.add_step_rows(&mut task.walker, part, &mut rows)?;
        }
        Ok(rows)
    }

    fn add_step_rows(&self, walker: &mut Walker, positions: Range<u64>, rows: &mut Vec<Row>) -> Result<()> {
        let mut found = Vec::new();
        for stretch in self.candidates(positions) {
            walker.walk(self, &self.graph, stretch, |position, p| {
                found.extend((p.upper > LEAST_P.max(self.least_p)).then_some((position, p)));
            })?;
            for (position, p) in found.drain(..) {
                let p = p.shown().at_most_one();
                if p.upper >= self.min_p.max(self.bar.get()) {
                    let (entity, time) = (self.stream.entity_at(position) as u32, self.stream.time_at(position)?);
                    rows.push(Row { entity, times: time..time, p, expected: Interval::ZERO });
                }
            }
        }
        Ok(())
    }

    fn bucket_row(&self, task: &mut Task, first_matches: &Graph, bucket: Bucket) -> Result<Option<Row>> {
        let (mut p_any, mut expected) = (Interval::ZERO, Interval::ZERO);
        for run in self.stream.clone().by_run(bucket.positions) {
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
        let (entity, p) = (bucket.entity as u32, p_any.shown().at_most_one());
        let is_shown = p_any.upper >= self.min_p * (1.0 - SLACK) && p.upper >= self.min_p;
        Ok(is_shown.then(|| Row { entity, times: bucket.times, p, expected: expected.shown() }))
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
        all
    }
}

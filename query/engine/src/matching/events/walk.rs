//! Runs the automaton along some whole entities.

use std::mem;
use std::sync::Arc;

use arrow::array::RecordBatch;
use markhive_automata::Recognizer;
use markhive_types::Result;
use markhive_types::chain::StateId;

use super::names::Numbering;
use super::{EventQuery, Report};
use crate::Rows;
use crate::narrowing::Period;

/// Steps between two checks for cancellation. A step of a huge pattern can take a millisecond.
const STRIDE: usize = 2048;

/// A step, whose time is `start`, or a bucket.
pub struct Row {
    pub entity: Arc<str>,
    pub start: i64,
    pub end: i64,
    pub matches: u64,
}

impl Row {
    pub fn p(&self) -> f64 {
        self.matches.min(1) as f64
    }
}

/// The rows that are found in each batch of a partition.
pub struct Walk {
    query: Arc<EventQuery>,
    batches: Option<Rows>,
    numbering: Numbering,
    recognizer: Recognizer,
    entity: Option<Arc<str>>,
    is_reported: bool,
    /// The time of the entity's last row so far, if that is to be reported.
    last_time: Option<i64>,
    bucket: Option<Row>,
    ends: Vec<usize>,
    found: Vec<Row>,
}

impl Walk {
    pub fn new(query: Arc<EventQuery>, batches: Rows) -> Self {
        Self {
            batches: Some(batches),
            numbering: Numbering::new(&query.states),
            recognizer: query.recognizer.fresh(),
            entity: None,
            is_reported: false,
            last_time: None,
            bucket: None,
            ends: Vec::new(),
            found: Vec::new(),
            query,
        }
    }

    fn read(&mut self, batch: &RecordBatch) -> Result<()> {
        let query = self.query.clone();
        let (times, states) = (query.source.times(batch), self.numbering.of(query.source.states(batch, query.state)));
        for (name, rows) in query.source.entities(batch)? {
            let entity = match self.entity.clone() {
                Some(entity) if *entity == *name => entity,
                _ => self.start_entity(&name),
            };
            if self.is_reported {
                for (times, states) in times[rows.clone()].chunks(STRIDE).zip(states[rows].chunks(STRIDE)) {
                    query.source.context.check_cancelled()?;
                    self.read_steps(&entity, times, states);
                }
            }
        }
        Ok(())
    }

    fn start_entity(&mut self, name: &str) -> Arc<str> {
        self.end_entity();
        self.recognizer.start_run();
        self.is_reported = self.query.reports_on(name);
        self.entity.insert(name.into()).clone()
    }

    fn end_entity(&mut self) {
        let Some(entity) = self.entity.take() else { return };
        if let Some(time) = self.last_time.take().filter(|_| self.recognizer.matches_by_ending()) {
            self.report(&entity, &[time], &[0], 0);
        }
        self.end_bucket();
    }

    fn end_bucket(&mut self) {
        self.found.extend(self.bucket.take().filter(|bucket| bucket.p() >= self.query.narrowing.min_p));
    }

    fn read_steps(&mut self, entity: &Arc<str>, times: &[i64], states: &[StateId]) {
        let Period { since, until } = self.query.narrowing.period;
        let place = |edge: i64| times.partition_point(|&time| time < edge);
        let (first, end) = (since.map_or(0, place), until.map_or(times.len(), place));
        let mut ends = mem::take(&mut self.ends);
        ends.clear();
        self.recognizer.read(&states[..end], &mut ends);
        self.last_time = times.last().copied().filter(|_| first < end && end == times.len());
        self.report(entity, &times[..end], &ends[ends.partition_point(|&step| step < first)..], first);
        self.ends = ends;
    }

    /// Reports the steps from `first` on, given those at which matches end.
    fn report(&mut self, entity: &Arc<str>, times: &[i64], mut ends: &[usize], mut first: usize) {
        let row = |start, end, matches| Row { entity: entity.clone(), start, end, matches };
        match self.query.report {
            _ if first >= times.len() => {}
            Report::Steps => self.found.extend(ends.iter().map(|&step| row(times[step], times[step], 1))),
            Report::Entities(gap) => {
                let bucket = self.bucket.get_or_insert_with(|| row(times[first], 0, 0));
                bucket.end = times[times.len() - 1].saturating_add(gap);
                bucket.matches += ends.len() as u64;
            }
            Report::Buckets(buckets) => {
                while let Some(&time) = times.get(first) {
                    // No bucket can end after the largest time, so the last one holds that too.
                    let is_past = |bucket: &Row, time: i64| time >= bucket.end && bucket.end < i64::MAX;
                    if self.bucket.as_ref().is_some_and(|bucket| is_past(bucket, time)) {
                        self.end_bucket();
                    }
                    let bucket = self.bucket.get_or_insert_with(|| {
                        let span = buckets.containing(time);
                        row(span.start, span.end, 0)
                    });
                    first += 1 + times[first + 1..].partition_point(|&time| !is_past(bucket, time));
                    let count = ends.partition_point(|&step| step < first);
                    bucket.matches += count as u64;
                    ends = &ends[count..];
                }
            }
        }
    }
}

impl Iterator for Walk {
    type Item = Result<Vec<Row>>;

    fn next(&mut self) -> Option<Self::Item> {
        let read = match self.batches.as_mut()?.next() {
            Some(batch) => batch.and_then(|batch| self.read(&batch)),
            None => {
                self.batches = None;
                self.end_entity();
                Ok(())
            }
        };
        Some(read.map(|()| mem::take(&mut self.found)))
    }
}

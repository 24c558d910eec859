//! A random pattern with random options, and what it must give.

use std::collections::BTreeMap;
use std::ops::Range;

use markhive::arrow::array::{AsArray, RecordBatch};
use markhive::arrow::datatypes::{Float64Type, Int64Type, UInt32Type};
use markhive::{Duration, MatchOptions, Per, Plan, Stream};
use markhive_datasets::random::{Expression, Random, Reference, RngExt};

use crate::support::{PROMISE, World};

/// An entity, and a step's time or a bucket's start.
type Key = (String, i64);

#[derive(Clone, Copy, Debug, Default)]
struct Answer {
    /// `p` or `p_any`.
    p: f64,
    expected: f64,
}

pub struct Question {
    pattern: String,
    options: MatchOptions,
    /// Every step or bucket that is asked about, before any threshold.
    exact: BTreeMap<Key, Answer>,
}

impl Question {
    /// None if the pattern is too much for the reference.
    pub fn random(rng: &mut Random, world: &World) -> Option<Self> {
        let expression = Expression::random(rng, world.states);
        let (options, times) = random_options(rng, world);
        let origin: i64 = options.origin.as_ref().map_or(0, |origin| origin.parse().unwrap());
        let (mut reference, mut exact) = (Reference::new(&expression), BTreeMap::<Key, Answer>::new());
        let is_chosen = |entity| options.entities.is_empty() || options.entities.iter().any(|name| name == entity);
        for timed in world.runs.iter().filter(|timed| is_chosen(timed.entity)) {
            let p = reference.p(&timed.run)?;
            let start = |&step: &usize| match options.per {
                None => timed.times[step],
                Some(Per::Every(Duration::Count(width))) => {
                    (timed.times[step] - origin).div_euclid(width) * width + origin
                }
                Some(_) => 0,
            };
            let steps: Vec<_> = (0..p.len()).filter(|&step| times.contains(&timed.times[step])).collect();
            for together in steps.chunk_by(|a, b| start(a) == start(b)) {
                let steps = together[0]..together[0] + together.len();
                let answer = exact.entry((timed.entity.to_owned(), start(&steps.start))).or_default();
                answer.expected += p[steps.clone()].iter().sum::<f64>();
                let in_run = if steps.len() == 1 { p[steps.start] } else { reference.p_any(&timed.run, steps)? };
                answer.p += (1.0 - answer.p) * in_run;
            }
        }
        Some(Self { pattern: expression.to_string(), options, exact })
    }

    fn min_p(&self) -> f64 {
        self.options.min_p.unwrap_or(if self.options.per.is_some() || self.options.top.is_some() { 0.0 } else { 0.01 })
    }

    pub fn has_answers(&self) -> bool {
        self.exact.values().any(|answer| answer.p > self.min_p() + PROMISE)
    }

    pub fn check(&self, stream: &Stream, stage: &str) {
        for plan in Plan::ALL {
            let options = MatchOptions { plan, ..self.options.clone() };
            let case = format!("{stage}, `{}`, {options:?}", self.pattern);
            let batch = stream.matches(&self.pattern, &options).and_then(|rows| rows.into_batch());
            self.compare(&self.read(&batch.unwrap_or_else(|error| panic!("{case}: {error}"))), &case);
        }
    }

    fn read(&self, batch: &RecordBatch) -> Vec<(Key, Answer)> {
        let entities = batch["entity"].as_any_dictionary();
        let (keys, names) = (entities.keys().as_primitive::<UInt32Type>(), entities.values());
        let time = |column: &str, row| batch[column].as_primitive::<Int64Type>().value(row);
        let number = |column: &str, row| batch[column].as_primitive::<Float64Type>().value(row);
        let row = |row| {
            let (start, p, expected) = match self.options.per {
                None => (time("time", row), "p", "p"),
                Some(Per::All) => (0, "p_any", "expected"),
                Some(Per::Every(width)) => {
                    assert_eq!(Duration::Count(time("end", row) - time("start", row)), width);
                    (time("start", row), "p_any", "expected")
                }
            };
            let entity = names.as_string::<i32>().value(keys.value(row) as usize).to_owned();
            ((entity, start), Answer { p: number(p, row), expected: number(expected, row) })
        };
        (0..batch.num_rows()).map(row).collect()
    }

    fn compare(&self, rows: &[(Key, Answer)], case: &str) {
        for (key, found) in rows {
            let exact = self.exact.get(key).unwrap_or_else(|| panic!("{case}: {key:?} was not asked about"));
            let is_right = (found.p - exact.p).abs() <= PROMISE
                && (found.expected - exact.expected).abs() <= PROMISE * (1.0 + exact.expected);
            assert!(is_right, "{case}: {key:?} is {found:?}, not {exact:?}");
            assert!((self.min_p()..=1.0).contains(&found.p), "{case}: {key:?} is {found:?}");
        }
        let mut threshold = self.min_p();
        match self.options.top {
            None => assert!(rows.is_sorted_by(|a, b| a.0 < b.0), "{case}: out of order"),
            Some(count) => {
                assert!(rows.len() <= count && rows.is_sorted_by(|a, b| a.1.p >= b.1.p), "{case}: {rows:?}");
                threshold = rows.get(count - 1).map_or(threshold, |(_, last)| last.p);
            }
        }
        let found: BTreeMap<_, _> = rows.iter().map(|(key, answer)| (key, answer)).collect();
        assert_eq!(found.len(), rows.len(), "{case}: a row comes twice");
        for (key, exact) in &self.exact {
            assert!(exact.p <= threshold + PROMISE || found.contains_key(key), "{case}: {key:?}, {exact:?} is missing");
        }
    }
}

/// Also gives the times that the options choose.
fn random_options(rng: &mut Random, world: &World) -> (MatchOptions, Range<i64>) {
    let any_run = |rng: &mut Random| &world.runs[rng.random_range(0..world.runs.len())];
    let all_times = || world.runs.iter().flat_map(|timed| timed.times.iter().copied());
    let whole = all_times().min().unwrap()..all_times().max().unwrap() + 1;
    let (mut options, mut times) = (MatchOptions::default(), whole.clone());
    if rng.random_bool(0.4) {
        times.start = rng.random_range(whole.start - 2..whole.end);
        options.since = Some(times.start.to_string());
    }
    if rng.random_bool(0.4) {
        let longest = if rng.random_bool(0.3) { 20 } else { whole.end - times.start + 2 };
        times.end = times.start + rng.random_range(0..=longest);
        options.until = Some(times.end.to_string());
    }
    if rng.random_bool(0.3) {
        options.entities = (0..rng.random_range(1..4)).map(|_| any_run(rng).entity.to_owned()).collect();
    }
    options.min_p = [None, Some(0.0), Some(0.1), Some(0.5), Some(rng.random())][rng.random_range(0..5)];
    options.top = rng.random_bool(0.3).then(|| [1, 3, 40][rng.random_range(0..3)]);
    match rng.random_range(0..10) {
        0 => options.per = Some(Per::All),
        1..=3 => {
            // Few buckets, since the reference makes a pass for each.
            let width = ((times.end - times.start) / rng.random_range(1..12)).max(1);
            options.per = Some(Per::Every(Duration::Count(width)));
            options.origin = rng.random_bool(0.5).then(|| rng.random_range(-3000..3000).to_string());
        }
        _ => {}
    }
    (options, times)
}

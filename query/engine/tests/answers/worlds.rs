//! Random streams that are small enough to list their every path, and rows as plain values.

use std::collections::BTreeMap;
use std::fmt::{Debug, Write};
use std::fs;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use markhive_datasets::random::{Correlation, Expression, Random, Reference, RngExt, Run, state_name};
use markhive_engine::{Archive, CorrelationSource, ImportOptions, MarkovStream, Rows, WriteMode};
use markhive_types::Context;
use tempfile::TempDir;

pub const TOLERANCE: f64 = 1e-5;

/// A run, with its entity and its times.
#[derive(Clone, Debug)]
pub struct TimedRun {
    pub entity: String,
    pub times: Vec<i64>,
    pub run: Run,
}

/// How a world's correlations are imported, and so how they are encoded.
#[derive(Clone, Debug)]
pub enum Form {
    Transitions,
    Matrix(Vec<Vec<f64>>),
    Independent,
}

/// A stream's runs, in order of entity and time. Its states are `s0`, `s1` and so on.
#[derive(Clone, Debug)]
pub struct World {
    pub states: usize,
    pub form: Form,
    pub runs: Vec<TimedRun>,
}

/// One way that some runs may have gone: a path for each, and the probability of them all.
pub type Outcome = (Vec<Vec<usize>>, f64);

impl World {
    /// Each of the entities `e0`, `e1` and so on has up to `steps` steps, in up to three runs that start near time 0.
    /// The steps of a run are 1 to `widest_gap` apart.
    pub fn random(rng: &mut Random, entities: usize, states: usize, steps: usize, widest_gap: i64) -> Self {
        let matrix = Run::random_matrix(rng, states);
        let (form, correlation) = match rng.random_range(0..5) {
            0 => (Form::Independent, Correlation::Independent),
            1 | 2 => (Form::Matrix(matrix.clone()), Correlation::Weighted(&matrix)),
            _ => (Form::Transitions, Correlation::Free),
        };
        let mut runs = Vec::new();
        for entity in 0..entities {
            let (mut time, mut left) = (rng.random_range(-2..1), steps);
            for _ in 0..[1, 1, 2, 3][rng.random_range(0..4)] {
                let length = rng.random_range(left.div_ceil(3)..=left);
                let mut tick = || {
                    time += rng.random_range(1..=widest_gap);
                    time
                };
                let times = (0..length).map(|_| tick()).collect();
                runs.push(TimedRun {
                    entity: format!("e{entity}"),
                    times,
                    run: Run::random(rng, states, length, correlation),
                });
                (time, left) = (time + rng.random_range(0..3), left - length);
                if left == 0 {
                    break;
                }
            }
        }
        runs.sort_by(|a, b| a.entity.cmp(&b.entity));
        Self { states, form, runs }
    }

    /// Each entity's runs.
    pub fn entities(&self) -> impl Iterator<Item = &[TimedRun]> {
        self.runs.chunk_by(|a, b| a.entity == b.entity)
    }

    fn files(&self, times: &RangeInclusive<i64>) -> [String; 2] {
        let (mut marginals, mut transitions) =
            ("entity,time,run,state,p\n".to_owned(), "entity,time,from,to,p\n".to_owned());
        for (number, TimedRun { entity, times: own, run }) in self.runs.iter().enumerate() {
            for (step, time) in own.iter().enumerate().filter(|(_, time)| times.contains(time)) {
                for (state, p) in run.marginals[step].iter().enumerate().filter(|&(_, &p)| p > 0.0) {
                    writeln!(marginals, "{entity},{time},r{number},s{state},{p}").unwrap();
                }
                for (from, to, p) in (step > 0).then(|| run.moves(step)).into_iter().flatten() {
                    writeln!(transitions, "{entity},{time},s{from},s{to},{p}").unwrap();
                }
            }
        }
        [marginals, transitions]
    }
}

/// Every path of a run that is possible, with its probability.
pub fn paths(run: &Run) -> Vec<(Vec<usize>, f64)> {
    let mut paths = vec![(Vec::new(), 1.0)];
    for step in 0..run.marginals.len() {
        let longer = paths.iter().flat_map(|(path, p): &(Vec<usize>, f64)| {
            let row = path.last().map_or(&run.marginals[0], |&from| &run.tables[step - 1][from]);
            let possible = row.iter().enumerate().filter(|&(_, &share)| share > 0.0);
            possible.map(move |(to, share)| ([path.as_slice(), &[to]].concat(), p * share))
        });
        paths = longer.collect();
    }
    paths
}

/// Every combination of the runs' paths.
pub fn outcomes<'a>(runs: impl IntoIterator<Item = &'a TimedRun>) -> Vec<Outcome> {
    runs.into_iter().fold(vec![(Vec::new(), 1.0)], |earlier: Vec<Outcome>, timed| {
        let own = paths(&timed.run);
        let each = earlier.iter().flat_map(|outcome| own.iter().map(move |path| (outcome, path)));
        each.map(|((before, p), (path, share))| ([before.as_slice(), std::slice::from_ref(path)].concat(), p * share))
            .collect()
    })
}

/// A random pattern that markhive accepts, and a plain matcher for it.
pub fn random_pattern(rng: &mut Random, stream: &Arc<MarkovStream>) -> (String, Reference) {
    loop {
        let expression = Expression::random(rng, stream.states().list().len());
        let text = expression.to_string();
        if markhive_engine::matches(stream, &text, &Default::default(), &Context::default()).is_ok() {
            return (text, Reference::new(&expression));
        }
    }
}

/// A temporary archive.
pub struct Fixture {
    pub directory: TempDir,
    pub archive: Archive,
}

impl Default for Fixture {
    fn default() -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self { archive: Archive::at(directory.path().join("archive")), directory }
    }
}

impl Fixture {
    /// Replaces the stream.
    pub fn store(&self, name: &str, world: &World) -> Arc<MarkovStream> {
        self.store_in_parts(name, world, &[])
    }

    /// The same, with an append at each of the times in `cuts`, which rise. Each part must hold a step.
    pub fn store_in_parts(&self, name: &str, world: &World, cuts: &[i64]) -> Arc<MarkovStream> {
        let write = |name: &str, text: &str| {
            let path = self.directory.path().join(name);
            fs::write(&path, text).unwrap();
            path
        };
        let names: Vec<_> = (0..world.states).map(state_name).collect();
        let edges = [&[i64::MIN], cuts, &[i64::MAX]].concat();
        for part in edges.windows(2) {
            let last = if part[1] == i64::MAX { i64::MAX } else { part[1] - 1 };
            let [marginals, transitions] = world.files(&(part[0]..=last));
            let correlations = match &world.form {
                Form::Transitions if transitions.lines().nth(1).is_some() => {
                    CorrelationSource::Transitions(vec![write("transitions.csv", &transitions)])
                }
                Form::Matrix(matrix) => {
                    let rows = matrix.iter().map(|row| row.iter().map(f64::to_string).collect::<Vec<_>>().join(","));
                    let lines: Vec<_> = [names.join(",")].into_iter().chain(rows).collect();
                    CorrelationSource::Matrix(write("matrix.csv", &lines.join("\n")))
                }
                _ => CorrelationSource::Independent,
            };
            let mut options = ImportOptions {
                marginals: vec![write("marginals.csv", &marginals)],
                correlations: Some(correlations),
                states: Some(names.clone()),
                ..ImportOptions::default()
            };
            options.write.mode = if part[0] == i64::MIN { WriteMode::Replace } else { WriteMode::Append };
            markhive_engine::import(&self.archive, name, &options, &Context::default()).unwrap();
        }
        Arc::new(MarkovStream::open(&self.archive, name).unwrap())
    }
}

/// A result's columns.
pub struct Answer(pub RecordBatch);

impl Answer {
    pub fn of(rows: Rows) -> Self {
        Self(rows.into_batch().unwrap())
    }

    pub fn numbers(&self, column: &str) -> Vec<Option<f64>> {
        cast(&self.0[column], &DataType::Float64).unwrap().as_primitive::<Float64Type>().iter().collect()
    }

    pub fn integers(&self, column: &str) -> Vec<Option<i64>> {
        cast(&self.0[column], &DataType::Int64).unwrap().as_primitive::<Int64Type>().iter().collect()
    }

    /// A null is the empty text.
    pub fn texts(&self, column: &str) -> Vec<String> {
        let texts = cast(&self.0[column], &DataType::Utf8).unwrap();
        texts.as_string::<i32>().iter().map(|text| text.unwrap_or_default().to_owned()).collect()
    }

    /// Each row's `value`, under its `keys` joined by commas. No two rows may have the same keys.
    pub fn by(&self, keys: &[&str], value: &str) -> BTreeMap<String, f64> {
        let keys: Vec<_> = keys.iter().map(|key| self.texts(key)).collect();
        let key = |row: usize| keys.iter().map(|column| column[row].as_str()).collect::<Vec<_>>().join(",");
        let all: BTreeMap<_, _> =
            (0..self.0.num_rows()).map(key).zip(self.numbers(value).into_iter().flatten()).collect();
        assert_eq!(all.len(), self.0.num_rows(), "keys repeat, or `{value}` has nulls");
        all
    }
}

/// A key that is missing on one side counts as 0. The tolerance is relative for values above 1.
#[track_caller]
pub fn assert_close<K: Ord + Debug>(found: &BTreeMap<K, f64>, expected: &BTreeMap<K, f64>, case: impl Debug) {
    for key in found.keys().chain(expected.keys()) {
        let [found, expected] = [found, expected].map(|values| values.get(key).copied().unwrap_or(0.0));
        assert!(
            (found - expected).abs() <= TOLERANCE * expected.abs().max(1.0),
            "{key:?} is {found}, not {expected}, in {case:?}"
        );
    }
}

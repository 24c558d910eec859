//! Random streams, and the files that import them.

use markhive::{CorrelationSource, ImportOptions, Layout, WriteMode};
use markhive_datasets::random::{Correlation, Random, RngExt, Run, state_name};
use rand::seq::SliceRandom;

use super::{Sandbox, lines};

/// How a part's correlations are given, and so how they are encoded.
#[derive(Clone, Copy, Debug)]
pub enum Form {
    Transitions,
    Matrix,
    Independent,
}

pub struct TimedRun {
    pub entity: &'static str,
    pub times: Vec<i64>,
    pub run: Run,
}

/// A stream that is cut along time into parts, each to be imported after the one before.
pub struct World {
    pub states: usize,
    /// In order of entity and time.
    pub runs: Vec<TimedRun>,
    /// Each part's first time, and its form.
    parts: Vec<(i64, Form)>,
    matrix: Vec<Vec<f64>>,
    /// Whether a `run` column states the runs. If not, gaps do.
    labelled: bool,
}

impl World {
    /// Bytewise order, which is neither numeric nor alphabetical.
    const ENTITIES: [&str; 5] = ["10", "9", "Zoe", "ada", "émile"];
    const MAX_GAP: i64 = 3;

    /// A part for each of `forms`, with runs of up to `longest` steps that are 1 to `widest_gap` apart.
    pub fn random(rng: &mut Random, forms: &[Form], longest: usize, widest_gap: i64) -> Self {
        let (states, labelled) = (rng.random_range(2..7), rng.random());
        let mut schedule = Vec::new();
        for entity in &Self::ENTITIES[rng.random_range(0..4)..] {
            let mut time = rng.random_range(-50..50);
            for _ in 0..rng.random_range(1..4) {
                time += if labelled { 0 } else { rng.random_range(Self::MAX_GAP..40) };
                let steps = if rng.random_bool(0.15) { 1 } else { rng.random_range(2..=longest) };
                let mut tick = || {
                    time += rng.random_range(1..=widest_gap);
                    time
                };
                schedule.push((*entity, (0..steps).map(|_| tick()).collect::<Vec<_>>()));
            }
        }
        let mut starts: Vec<_> = schedule.iter().flat_map(|(_, times)| times.clone()).collect();
        starts.sort_unstable();
        starts.dedup();
        starts[1..].shuffle(rng);
        starts.truncate(forms.len());
        starts.sort_unstable();
        let parts = starts.into_iter().zip(forms.iter().copied()).collect();
        let mut world = Self { states, runs: Vec::new(), parts, matrix: Run::random_matrix(rng, states), labelled };
        for (entity, times) in schedule {
            let run = world.random_run(rng, &times);
            world.runs.push(TimedRun { entity, times, run });
        }
        world
    }

    /// Each step's table is one that the form of its part can express.
    fn random_run(&self, rng: &mut Random, times: &[i64]) -> Run {
        let kinds = [Correlation::Free, Correlation::Weighted(&self.matrix), Correlation::Independent];
        let sources = kinds.map(|kind| Run::random(rng, self.states, times.len(), kind));
        let mut run = Run::steady(&sources[0].marginals[0], &[], 1);
        for (before, &time) in times[1..].iter().enumerate() {
            let table = &sources[self.parts[self.part_at(time)].1 as usize].tables[before];
            run.marginals.push(Run::steady(&run.marginals[before], table, 2).marginals.remove(1));
            run.tables.push(table.clone());
        }
        run
    }

    fn part_at(&self, time: i64) -> usize {
        self.parts.partition_point(|&(start, _)| start <= time) - 1
    }

    /// Writes each part's files, long or wide and with shuffled rows, and says how to append them.
    pub fn imports(&self, rng: &mut Random, sandbox: &Sandbox, layout: Layout) -> Vec<ImportOptions> {
        let names: Vec<_> = (0..self.states).map(state_name).collect();
        let import = |(part, &(_, form)): (usize, &(i64, Form))| {
            let wide = rng.random();
            let (marginals, transitions) = self.rows(part, wide);
            let mut save = |name: &str, header: &str, mut rows: Vec<String>| {
                rows.shuffle(rng);
                sandbox.write(&format!("{name}{part}.csv"), lines(header, rows))
            };
            let values = if wide { names.join(",") } else { "state,p".to_owned() };
            let run = if self.labelled { "run," } else { "" };
            let mut options = ImportOptions {
                marginals: vec![save("marginals", &format!("entity,time,{run}{values}"), marginals)],
                states: Some(names.clone()),
                ..ImportOptions::default()
            };
            options.correlations = Some(match form {
                Form::Transitions => {
                    CorrelationSource::Transitions(vec![save("transitions", "entity,time,from,to,p", transitions)])
                }
                Form::Matrix => {
                    let rows = names.iter().zip(&self.matrix).map(|(name, row)| format!("{name},{}", cells(row)));
                    CorrelationSource::Matrix(save("matrix", &format!("from,{}", names.join(",")), rows.collect()))
                }
                Form::Independent => CorrelationSource::Independent,
            });
            options.input.max_gap = (!self.labelled).then(|| Self::MAX_GAP.to_string().parse().unwrap());
            (options.write.mode, options.write.layout) = (WriteMode::Append, Some(layout));
            options
        };
        self.parts.iter().enumerate().map(import).collect()
    }

    /// A part's marginals and transitions.
    fn rows(&self, part: usize, wide: bool) -> (Vec<String>, Vec<String>) {
        let (mut marginals, mut transitions) = (Vec::new(), Vec::new());
        for (number, TimedRun { entity, times, run }) in self.runs.iter().enumerate() {
            let label = if self.labelled { format!("r{number},") } else { String::new() };
            for (step, time) in times.iter().enumerate().filter(|&(_, &time)| self.part_at(time) == part) {
                let (keys, marginal) = (format!("{entity},{time},{label}"), &run.marginals[step]);
                if wide {
                    marginals.push(keys + &cells(marginal));
                } else {
                    let possible = marginal.iter().enumerate().filter(|&(_, &p)| p > 0.0);
                    marginals.extend(possible.map(|(state, p)| format!("{keys}{},{p}", state_name(state))));
                }
                for (from, to, p) in (step > 0).then(|| run.moves(step)).into_iter().flatten() {
                    transitions.push(format!("{entity},{time},{},{},{p}", state_name(from), state_name(to)));
                }
            }
        }
        (marginals, transitions)
    }
}

fn cells(values: &[f64]) -> String {
    values.iter().map(f64::to_string).collect::<Vec<_>>().join(",")
}

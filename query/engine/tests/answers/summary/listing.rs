//! Every figure against a listing of all possible worlds.

use std::collections::BTreeMap;
use std::sync::Arc;

use markhive_datasets::random::{Random, Reference, RngExt, Run, SeedableRng};
use markhive_engine::{MarkovStream, Question, Scope, SummaryOptions};

use super::{ask, run_of, world_of};
use crate::worlds::{Fixture, TOLERANCE, World, assert_close, outcomes, paths, random_pattern};

type Values = BTreeMap<String, f64>;

/// One step of one possible world.
#[derive(Clone, Copy)]
struct Step {
    position: i64,
    time: i64,
    duration: i64,
    state: usize,
    before: Option<usize>,
    ends_match: bool,
}

struct Case {
    options: SummaryOptions,
    since: i64,
    until: i64,
    width: Option<i64>,
    sets: Vec<(String, Vec<usize>)>,
}

/// What the listing gives, by `entity,start,state` and so on.
#[derive(Default)]
struct Listed {
    /// By column, the values that it takes, each with its probability.
    samples: BTreeMap<(&'static str, String), Vec<(f64, f64)>>,
    bouts: Values,
    longest: Values,
    moves: Values,
}

impl Case {
    fn random(rng: &mut Random, states: usize, steps: i64) -> Self {
        let since = if rng.random_bool(0.4) { rng.random_range(0..steps / 2) } else { -9 };
        let until = if rng.random_bool(0.3) { rng.random_range(steps / 2..steps) } else { 9 * steps };
        let width = rng.random_bool(0.5).then(|| rng.random_range(steps / 6..steps));
        let mut sets: Vec<_> = (0..states).map(|state| (format!("s{state}"), vec![state])).collect();
        sets.push(("@ends".into(), vec![0, states - 1]));
        let options = SummaryOptions {
            scope: Scope { since: Some(since.to_string()), until: Some(until.to_string()), ..Scope::default() },
            per: width.map(|width| width.to_string().parse().unwrap()),
            groups: vec![format!("ends=s0,s{}", states - 1).parse().unwrap()],
            states: sets.iter().map(|(name, _)| name.clone()).collect(),
            ..SummaryOptions::default()
        };
        Self { options, since, until, width, sets }
    }

    fn list(&self, world: &World, last_duration: i64, mut after: Option<&mut Reference>, in_steps: bool) -> Listed {
        let mut listed = Listed::default();
        for runs in world.entities() {
            for (paths, p) in outcomes(runs) {
                let mut steps = Vec::new();
                for (run, path) in runs.iter().zip(&paths) {
                    let ends = after.as_mut().map(|after| after.ends(path));
                    for (step, (&time, &state)) in run.times.iter().zip(path).enumerate() {
                        let next = runs.iter().flat_map(|run| &run.times).find(|&&next| next > time);
                        let most = if step + 1 == path.len() { last_duration } else { i64::MAX };
                        let duration = next.map_or(most, |next| most.min(next - time));
                        let (before, position) = (step.checked_sub(1).map(|step| path[step]), steps.len() as i64);
                        let ends_match = ends.as_ref().is_none_or(|ends| ends[step]);
                        steps.push(Step { position, time, duration, state, before, ends_match });
                    }
                }
                steps.retain(|step| (self.since..self.until).contains(&step.time));
                let start = |step: &Step| self.width.map(|width| step.time - step.time.rem_euclid(width));
                for bucket in steps.chunk_by(|a, b| start(a) == start(b)) {
                    let place = format!("{},{}", runs[0].entity, start(&bucket[0]).unwrap_or(bucket[0].time));
                    self.list_bucket(&mut listed, &place, bucket, p, in_steps);
                }
            }
        }
        listed
    }

    fn list_bucket(&self, listed: &mut Listed, place: &str, steps: &[Step], p: f64, in_steps: bool) {
        let steps = &steps[steps.iter().position(|step| step.ends_match).unwrap_or(steps.len())..];
        let moment = |step: &Step| if in_steps { (step.position, 1) } else { (step.time, step.duration) };
        for (name, members) in &self.sets {
            let (key, is_inside) = (format!("{place},{name}"), |step: &Step| members.contains(&step.state));
            let stretches = steps.chunk_by(|a, b| is_inside(a) == is_inside(b) && b.before.is_some());
            let bouts: Vec<_> = stretches.filter(|stretch| is_inside(&stretch[0])).collect();
            let mut sample = |column, value| listed.samples.entry((column, key.clone())).or_default().push((value, p));
            sample("time", bouts.concat().iter().map(|step| moment(step).1 as f64).sum());
            sample("bouts", bouts.len() as f64);
            sample("p_arrival", bouts.len().min(1) as f64);
            if let Some(first) = bouts.first() {
                sample("arrival", (moment(&first[0]).0 - moment(&steps[0]).0) as f64);
            }
            bouts.iter().for_each(|bout| *listed.bouts.entry(format!("{key},{}", bout.len())).or_default() += p);
            let longest = bouts.iter().map(|bout| bout.len()).max().unwrap_or(0);
            *listed.longest.entry(format!("{key},{longest}")).or_default() += p;
            for (from, sources) in &self.sets {
                let comes = |step: &&Step| is_inside(step) && step.before.is_some_and(|state| sources.contains(&state));
                let moves = steps.iter().filter(comes).count() as f64;
                *listed.moves.entry(format!("{place},{from},{name}")).or_default() += p * moves;
            }
        }
    }

    fn check(&self, world: &World, stream: &Arc<MarkovStream>, after: Option<(String, Reference)>, in_steps: bool) {
        let (after, mut reference) = after.unzip();
        let listed = self.list(world, stream.usual_gap().unwrap_or(1), reference.as_mut(), in_steps);
        let options = SummaryOptions { after, unit: in_steps.then(|| "step".into()), ..self.options.clone() };
        check_summary(stream, &options, &listed);
        if options.after.is_none() {
            let by_length = ["entity", "start", "state", "length"];
            let answer = |question: fn(_) -> _| ask(stream, question(self.options.clone()));
            assert_close(&answer(Question::Bouts).by(&by_length, "expected"), &listed.bouts, &options);
            assert_close(&answer(Question::LongestBout).by(&by_length, "p"), &listed.longest, &options);
            let moves = answer(Question::Moves).by(&["entity", "start", "from", "to"], "expected");
            assert_close(&moves, &listed.moves, &options);
        }
    }
}

/// The mass on values that pass a test.
fn mass(samples: &[(f64, f64)], test: impl Fn(f64) -> bool) -> f64 {
    samples.iter().filter(|&&(value, _)| test(value)).map(|&(_, p)| p).sum()
}

#[track_caller]
pub fn assert_quantile(samples: &[(f64, f64)], share: f64, found: f64, case: impl std::fmt::Debug) {
    let total = mass(samples, |_| true);
    let (below, within) = (mass(samples, |value| value < found) / total, mass(samples, |value| value <= found) / total);
    assert!(below < share + TOLERANCE && within > share - TOLERANCE, "{found} is no {share} quantile in {case:?}");
}

fn check_summary(stream: &Arc<MarkovStream>, options: &SummaryOptions, listed: &Listed) {
    let answer = ask(stream, Question::Summary(options.clone()));
    let [entities, starts, states] = ["entity", "start", "state"].map(|column| answer.texts(column));
    assert_eq!(entities.len(), listed.samples.keys().filter(|(column, _)| *column == "time").count());
    // A longer step may be cut short by the next run.
    let is_even = options.unit.is_some() || stream.even_step() == Some(1);
    for column in ["time", "bouts", "p_arrival", "arrival"] {
        let ends = [(0.05, "low"), (0.95, "high")].into_iter().filter(|_| column != "p_arrival");
        let ends: Vec<_> = ends.map(|(share, end)| (share, answer.numbers(&format!("{column}_{end}")))).collect();
        for (row, found) in answer.numbers(column).into_iter().enumerate() {
            let key = (column, format!("{},{},{}", entities[row], starts[row], states[row]));
            let (case, samples) = ((&key, options), listed.samples.get(&key).map_or(&[][..], Vec::as_slice));
            let total = mass(samples, |_| true);
            if total < 1e-12 {
                assert!(total > 0.0 || found.is_none(), "{case:?}");
                continue;
            }
            let mean = samples.iter().map(|(value, p)| value * p).sum::<f64>() / total;
            assert_close(&[(0, found.unwrap())].into(), &[(0, mean)].into(), case);
            for (share, bounds) in &ends {
                assert!(bounds[row].is_some() || column == "time" && !is_even, "{case:?}");
                bounds[row].into_iter().for_each(|bound| assert_quantile(samples, *share, bound, case));
            }
        }
    }
}

#[test]
fn tiny_streams_agree_with_their_worlds() {
    let fixture = Fixture::default();
    for seed in 0..60 {
        let rng = &mut Random::seed_from_u64(seed);
        let (states, widest_gap) = (rng.random_range(2..5), [1, 1, 3][rng.random_range(0..3)]);
        let world = World::random(rng, 2, states, 9 - states, widest_gap);
        let stream = fixture.store("s", &world);
        for round in 0..4 {
            let after = (round > 0).then(|| random_pattern(rng, &stream));
            Case::random(rng, states, 8).check(&world, &stream, after, rng.random_bool(0.3));
        }
    }
}

/// A run with few paths, which never forgets which it is on. Each state is impossible for long stretches.
fn tracks(rng: &mut Random, states: usize, steps: usize) -> Run {
    let certain = |state: usize| (0..states).map(|other| f64::from(other == state)).collect::<Vec<_>>();
    let either = |a: usize, b: usize| certain(a).iter().zip(certain(b)).map(|(a, b)| 0.3 * a + 0.7 * b).collect();
    let table = |step: usize| {
        let shift = if rng.random_bool(0.04) { rng.random_range(0..states) } else { 0 };
        let branches = step % (steps / 4) == 50;
        let row = |from| {
            either(
                (from + shift) % states,
                if branches { rng.random_range(0..states) } else { (from + shift) % states },
            )
        };
        (0..states).map(row).collect()
    };
    run_of(either(0, 1), (1..steps).map(table).collect())
}

#[test]
fn states_that_sleep_keep_their_correlations() {
    let fixture = Fixture::default();
    for seed in 0..4 {
        let rng = &mut Random::seed_from_u64(seed);
        let world = world_of(tracks(rng, 12, 1300));
        let stream = fixture.store_in_parts("s", &world, &[700]);
        for round in 0..5 {
            let after = (round > 1).then(|| random_pattern(rng, &stream));
            Case::random(rng, 12, 1300).check(&world, &stream, after, false);
        }
    }
}

#[test]
fn entropies_sum_to_those_of_the_paths_so_far() {
    let fixture = Fixture::default();
    let entropy = |values: BTreeMap<&[usize], f64>| values.values().map(|p| -p * p.log2()).sum::<f64>();
    for seed in 0..15 {
        let world = World::random(&mut Random::seed_from_u64(seed), 2, 3, 6, 2);
        let (mut alone, mut conditional) = (Values::new(), Values::new());
        for timed in &world.runs {
            let paths = paths(&timed.run);
            let of_steps = |steps: std::ops::Range<usize>| {
                let mut values = BTreeMap::new();
                paths.iter().for_each(|(path, p)| *values.entry(&path[steps.clone()]).or_default() += p);
                entropy(values)
            };
            for (step, time) in timed.times.iter().enumerate().filter(|&(_, &time)| time >= 2) {
                alone.insert(format!("{},{time}", timed.entity), of_steps(step..step + 1));
                conditional.insert(format!("{},{time}", timed.entity), of_steps(0..step + 1) - of_steps(0..step));
            }
        }
        let scope = Scope { since: Some("2".into()), ..Scope::default() };
        let answer = ask(&fixture.store("s", &world), Question::Entropy(scope));
        assert_eq!(answer.0.num_rows(), alone.len());
        assert_close(&answer.by(&["entity", "time"], "entropy"), &alone, seed);
        assert_close(&answer.by(&["entity", "time"], "conditional_entropy"), &conditional, seed);
    }
}

//! Tiny random streams, whose every path is listed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use markhive_datasets::random::{Random, Reference, RngExt, SeedableRng};
use markhive_engine::{MarkovStream, MatchOptions, Plan, Report};

use super::{answer, asking};
use crate::worlds::{Fixture, TimedRun, World, assert_close, outcomes, paths, random_pattern};

struct Case<'a> {
    world: &'a World,
    stream: &'a Arc<MarkovStream>,
    pattern: String,
    reference: Reference,
    period: Range<i64>,
    options: MatchOptions,
}

fn each_case(report: Report, mut check: impl FnMut(&mut Random, Case)) {
    let fixture = Fixture::default();
    for seed in 0..60 {
        let rng = &mut Random::seed_from_u64(seed);
        // More than eight states take the sparse kernel.
        let (states, steps) = [(2, 8), (3, 6), (9, 4)][seed as usize % 3];
        let world = World::random(rng, 3, states, steps, 1 + seed as i64 % 2);
        let stream = fixture.store("s", &world);
        for _ in 0..6 {
            let (pattern, reference) = random_pattern(rng, &stream);
            let period = if rng.random_bool(0.5) { -9..99 } else { rng.random_range(0..4)..rng.random_range(4..9) };
            let (since, until) = (Some(period.start.to_string()), Some(period.end.to_string()));
            let options = MatchOptions { since, until, ..asking(report) };
            check(rng, Case { world: &world, stream: &stream, pattern, reference, period, options });
        }
    }
}

impl Case<'_> {
    /// The times in the period at which a match ends on a known path.
    fn ends(&mut self, run: &TimedRun, path: &[usize]) -> Vec<i64> {
        let ends = run.times.iter().zip(self.reference.ends(path));
        ends.filter(|&(time, ends)| ends && self.period.contains(time)).map(|(&time, _)| time).collect()
    }

    fn times(&self, run: &TimedRun) -> Vec<i64> {
        run.times.iter().copied().filter(|time| self.period.contains(time)).collect()
    }
}

#[test]
fn counts_agree() {
    each_case(Report::Counts, |rng, mut case| {
        let width = rng.random_bool(0.6).then(|| rng.random_range(1..5i64));
        case.options.per = width.map(|width| width.to_string().parse().unwrap());
        let mut expected = BTreeMap::new();
        for runs in case.world.entities() {
            let times: Vec<_> = runs.iter().flat_map(|run| case.times(run)).collect();
            let bucket = |time: i64| width.map_or(times[0], |width| time.div_euclid(width) * width);
            for (paths, p) in outcomes(runs) {
                let mut counts: BTreeMap<_, _> = times.iter().map(|&time| (bucket(time), 0)).collect();
                for time in runs.iter().zip(&paths).flat_map(|(run, path)| case.ends(run, path)) {
                    *counts.get_mut(&bucket(time)).unwrap() += 1;
                }
                for (start, count) in counts {
                    *expected.entry(format!("{},{start},{count}", runs[0].entity)).or_default() += p;
                }
            }
        }
        let found = answer(case.stream, &case.pattern, &case.options).by(&["entity", "start", "count"], "p");
        assert_close(&found, &expected, (&case.pattern, &case.options, case.world));
    });
}

#[test]
fn first_matches_agree() {
    each_case(Report::First, |_, mut case| {
        let names_runs = case.world.entities().any(|runs| runs.len() > 1);
        let (mut expected, mut nevers) = (BTreeMap::new(), 0);
        for run in &case.world.runs {
            if case.times(run).is_empty() {
                continue;
            }
            nevers += 1;
            let start = if names_runs { format!(",{}", run.times[0]) } else { String::new() };
            for (path, p) in paths(&run.run) {
                let time = case.ends(run, &path).first().map(i64::to_string).unwrap_or_default();
                *expected.entry(format!("{},{time}{start}", run.entity)).or_default() += p;
            }
        }
        let found = answer(case.stream, &case.pattern, &case.options);
        let keys = &["entity", "time", "run_start"][..2 + usize::from(names_runs)];
        assert_eq!((found.0["time"].null_count(), found.0.num_columns()), (nevers, keys.len() + 1));
        assert_close(&found.by(keys, "p"), &expected, (&case.pattern, &case.options, case.world));
    });
}

#[test]
fn episodes_agree() {
    let mut long_ones = 0;
    each_case(Report::Episodes, |rng, mut case| {
        let min_p = [0.0123, 0.2345, 0.6789][rng.random_range(0..3)];
        (case.options.min_p, case.options.plan) = (Some(min_p), Plan::ALL[rng.random_range(0..4)]);
        let (mut any, mut sums, mut heights) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for (number, run) in case.world.runs.iter().enumerate() {
            let worlds: Vec<_> = paths(&run.run).into_iter().map(|(path, p)| (case.ends(run, &path), p)).collect();
            let p_any = |times: &[i64]| -> f64 {
                worlds.iter().filter(|(ends, _)| ends.iter().any(|end| times.contains(end))).map(|(_, p)| p).sum()
            };
            let is_likely = |time: &i64| p_any(&[*time]) >= min_p;
            for times in run.times.split(|time| !is_likely(time)).filter(|times| !times.is_empty()) {
                let last = times[times.len() - 1];
                let next_run = case.world.runs.get(number + 1).filter(|next| next.entity == run.entity);
                let usual = last + case.stream.usual_gap().unwrap_or(1);
                let after_run = next_run.map_or(usual, |next| usual.min(next.times[0]));
                let end = run.times.iter().copied().find(|&time| time > last).unwrap_or(after_run);
                let key = format!("{},{},{end}", run.entity, times[0]);
                any.insert(key.clone(), p_any(times));
                sums.insert(key.clone(), times.iter().map(|&time| p_any(&[time])).sum());
                heights.insert(key, times.iter().map(|&time| (time, p_any(&[time]))).collect::<BTreeMap<_, _>>());
                long_ones += usize::from(times.len() > 1);
            }
        }
        let (found, keys) = (answer(case.stream, &case.pattern, &case.options), ["entity", "start", "end"]);
        let about = (&case.pattern, &case.options, case.world);
        assert_close(&found.by(&keys, "p_any"), &any, about);
        assert_close(&found.by(&keys, "expected"), &sums, about);
        for (key, peak) in found.by(&keys, "peak") {
            let p = &heights[&key];
            assert!(p.values().all(|other| *other < p[&(peak as i64)] + 1e-5), "{about:?}");
        }

        let mut best: Vec<_> = found.numbers("p_any");
        best.sort_by(|a, b| b.partial_cmp(a).unwrap());
        best.truncate(2);
        let top = answer(case.stream, &case.pattern, &MatchOptions { top: Some(2), ..case.options.clone() });
        assert_eq!(top.numbers("p_any"), best, "{about:?}");
    });
    assert!(long_ones > 100, "{long_ones}");
}

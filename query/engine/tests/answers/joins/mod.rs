//! Joins, against a listing of all possible worlds and against one dense chain of all the parties.

mod cases;
mod long_runs;
mod naming;
mod pairs;

use std::collections::BTreeMap;
use std::sync::Arc;

use cases::{JointRun, joint_runs, random_pattern};
use markhive_datasets::random::{Random, Reference, RngExt, SeedableRng};
use markhive_engine::{MarkovStream, MatchOptions, Per, Plan, Report, matches};
use markhive_types::{Context, Result};

use crate::worlds::{Answer, Fixture, TimedRun, World, assert_close, paths};

fn ask(stream: &Arc<MarkovStream>, pattern: &str, options: &MatchOptions) -> Result<Answer> {
    matches(stream, pattern, options, &Context::default())?.0.into_batch().map(Answer)
}

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.to_owned()).collect()
}

/// Whether the pattern was refused only for what chance may well do.
fn is_unlucky(answer: &Result<Answer>) -> bool {
    let excuses = ["never tests", "no step at the same time", "past the limit"];
    answer.as_ref().is_err_and(|error| excuses.iter().any(|excuse| error.to_string().contains(excuse)))
}

/// The probability of each set of times at which matches end, from every combination of the parties' paths.
fn listing(joint: &[JointRun], states: &[usize], reference: &mut Reference) -> BTreeMap<Vec<i64>, f64> {
    let mut runs: Vec<&TimedRun> = Vec::new();
    for run in joint.iter().flat_map(|joint| &joint.runs) {
        if !runs.iter().any(|&known| std::ptr::eq(known, *run)) {
            runs.push(*run);
        }
    }
    let (listed, mut all) = (runs.iter().map(|timed| paths(&timed.run)).collect::<Vec<_>>(), BTreeMap::new());
    let counts: Vec<_> = listed.iter().map(Vec::len).collect();
    for world in (0..counts.iter().product()).map(|world| cases::states_of(world, &counts)) {
        let mut times = Vec::new();
        for joint in joint {
            let mut cells = vec![0; joint.times.len()];
            for (party, &run) in joint.runs.iter().enumerate() {
                let number = runs.iter().position(|&known| std::ptr::eq(known, run)).unwrap();
                let path = &listed[number][world[number]].0;
                let steps = cells.iter_mut().zip(joint.steps_of(party));
                steps.for_each(|(cell, step)| *cell = *cell * states[party] + path[step]);
            }
            times.extend(
                joint.times.iter().zip(reference.ends(&cells)).filter(|&(_, ends)| ends).map(|(&time, _)| time),
            );
        }
        *all.entry(times).or_default() += world.iter().zip(&listed).map(|(&path, all)| all[path].1).product::<f64>();
    }
    all
}

/// Adds each world's probability to each of its keys.
fn sums(worlds: &BTreeMap<Vec<i64>, f64>, keys: impl Fn(&[i64]) -> Vec<i64>) -> BTreeMap<String, f64> {
    let mut sums = BTreeMap::new();
    for (times, p) in worlds {
        keys(times).iter().for_each(|key| *sums.entry(key.to_string()).or_default() += p);
    }
    sums
}

#[test]
fn every_report_agrees_with_all_possible_worlds() {
    let (fixture, mut checked) = (Fixture::default(), 0);
    for seed in 0..150 {
        let rng = &mut Random::seed_from_u64(seed);
        let parties = rng.random_range(2..4);
        let (states, gap) = (rng.random_range(2..4), rng.random_range(1..3));
        let rooms = World::random(rng, 2, states, 9 - parties - states / 3, gap);
        let gap = rng.random_range(1..3);
        let calls = World::random(rng, 1, 2, 4, gap);
        let stream = fixture.store("rooms", &rooms);
        fixture.store("calls", &calls);
        let mut partners = vec![("e1", rooms.entities().nth(1).unwrap(), states), ("calls", calls.runs.as_slice(), 2)];
        partners.rotate_left(rng.random_range(0..2));
        partners.truncate(parties - 1);
        partners.insert(0, ("", rooms.entities().next().unwrap(), states));
        let (names, runs, states): (Vec<_>, Vec<_>, Vec<_>) = partners.into_iter().collect();
        let joint = joint_runs(&runs);
        for _ in 0..3 {
            let (pattern, expression) = random_pattern(rng, &names, &states);
            let base = MatchOptions {
                entities: strings(&["e0"]),
                joins: strings(&names[1..]),
                min_p: Some(0.0),
                plan: [Plan::Auto, Plan::Auto, Plan::Scan][rng.random_range(0..3)],
                ..MatchOptions::default()
            };
            let steps = ask(&stream, &pattern, &base);
            if is_unlucky(&steps) {
                assert_eq!(joint.is_empty(), is_apart(&stream, &names, &base), "seed {seed}");
                continue;
            }
            let (worlds, case) = (listing(&joint, &states, &mut Reference::new(&expression)), (seed, &pattern));
            assert_close(&steps.unwrap().by(&["time"], "p"), &sums(&worlds, <[i64]>::to_vec), case);
            check_reports(&stream, &pattern, base, &joint, &worlds);
            checked += usize::from(worlds.len() > 1);
        }
    }
    assert!(checked > 75, "{checked}");
}

fn is_apart(stream: &Arc<MarkovStream>, names: &[&str], options: &MatchOptions) -> bool {
    let tests: Vec<_> = names[1..].iter().map(|name| format!("{name}:.")).collect();
    ask(stream, &tests.join("&"), options).is_err()
}

fn check_reports(
    stream: &Arc<MarkovStream>,
    pattern: &str,
    base: MatchOptions,
    joint: &[JointRun],
    worlds: &BTreeMap<Vec<i64>, f64>,
) {
    let ask = |options: MatchOptions| ask(stream, pattern, &options).unwrap();
    let p_any =
        |start, end| worlds.iter().filter(move |(times, _)| times.iter().any(|time| (start..end).contains(time)));

    let buckets = ask(MatchOptions { per: Some("3".parse().unwrap()), ..base.clone() });
    let starts = |times: &[i64]| times.iter().map(|time| time.div_euclid(3) * 3).collect::<Vec<_>>();
    let distinct = |times: &[i64]| starts(times).chunk_by(|a, b| a == b).map(|alike| alike[0]).collect();
    assert_close(&buckets.by(&["start"], "expected"), &sums(worlds, starts), pattern);
    assert_close(&buckets.by(&["start"], "p_any"), &sums(worlds, distinct), pattern);

    let late = MatchOptions { since: Some("2".to_owned()), per: Some(Per::All), ..base.clone() };
    let found: f64 = ask(late.clone()).numbers("p_any").into_iter().flatten().sum();
    assert!((found - p_any(2, i64::MAX).map(|(_, p)| p).sum::<f64>()).abs() < 1e-5, "{pattern}");
    if joint.iter().any(|run| run.times.iter().any(|&time| time >= 2)) {
        let count = |times: &[i64]| vec![times.iter().filter(|&&time| time >= 2).count() as i64];
        let counts = ask(MatchOptions { report: Report::Counts, ..late });
        assert_close(&counts.by(&["count"], "p"), &sums(worlds, count), pattern);
    }

    let mut first = ask(MatchOptions { report: Report::First, ..base.clone() }).by(&["time", "run_start"], "p");
    for run in joint {
        for (times, p) in worlds {
            let time = times.iter().find(|time| run.times.contains(time)).map(i64::to_string).unwrap_or_default();
            *first.entry(format!("{time},{}", run.times[0])).or_default() -= p;
        }
    }
    assert_close(&first, &BTreeMap::new(), pattern);

    let episodes = ask(MatchOptions { report: Report::Episodes, min_p: Some(0.05), ..base });
    let p = sums(worlds, <[i64]>::to_vec);
    let is_likely = |time: &i64| p.get(&time.to_string()).is_some_and(|&p| p >= 0.05);
    let stretches = joint.iter().flat_map(|run| run.times.split(|time| !is_likely(time))).filter(|own| !own.is_empty());
    let row = |own: &[i64]| (own[0].to_string(), p_any(own[0], own[own.len() - 1] + 1).map(|(_, p)| p).sum());
    assert_close(&episodes.by(&["start"], "p_any"), &stretches.map(row).collect(), pattern);
}

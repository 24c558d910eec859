//! `match --samples`.

use std::collections::BTreeMap;
use std::sync::Arc;

use markhive_datasets::random::{Random, Reference, Run, SeedableRng};
use markhive_engine::{MarkovStream, MatchOptions, Report, Scope, matches};
use markhive_types::Context;

use super::{draw, long_world};
use crate::worlds::{Answer, Fixture, Form, TimedRun, World, assert_close, random_pattern};

fn answer(stream: &Arc<MarkovStream>, pattern: &str, options: &MatchOptions) -> Answer {
    Answer::of(matches(stream, pattern, options, &Context::default()).unwrap().0)
}

/// Checks every report against a plain count on the paths of `sample_paths`. Buckets are `width` wide.
fn check(
    stream: &Arc<MarkovStream>,
    world: &World,
    pattern: (String, Reference),
    [since, until, width]: [i64; 3],
    count: usize,
) {
    let (pattern, mut reference) = pattern;
    let (drawn, share) = (draw(stream, count, 9, Scope::default()), 1.0 / count as f64);
    let [mut steps, mut first, mut any, mut expected, mut counts] = [(); 5].map(|()| BTreeMap::<String, f64>::new());
    for runs in world.entities() {
        let entity = &runs[0].entity;
        for path in &drawn[entity] {
            let (mut rest, mut buckets) = (path.as_slice(), BTreeMap::<i64, usize>::new());
            for TimedRun { times, .. } in runs {
                let ends = times.iter().copied().zip(reference.ends(rest.split_off(..times.len()).unwrap()));
                let ends: Vec<_> = ends.filter(|(time, _)| (since..until).contains(time)).collect();
                for &(time, is_end) in &ends {
                    *steps.entry(format!("{entity},{time}")).or_default() += f64::from(is_end) * share;
                    *buckets.entry(time.div_euclid(width) * width).or_default() += usize::from(is_end);
                }
                let time = ends.iter().find(|(_, is_end)| *is_end).map_or(String::new(), |(time, _)| time.to_string());
                let run_start = if world.runs.len() > drawn.len() { format!(",{}", times[0]) } else { String::new() };
                *first.entry(format!("{entity},{time}{run_start}")).or_default() += f64::from(!ends.is_empty()) * share;
            }
            for (start, matches) in buckets {
                *any.entry(format!("{entity},{start}")).or_default() += f64::from(matches > 0) * share;
                *expected.entry(format!("{entity},{start}")).or_default() += matches as f64 * share;
                *counts.entry(format!("{entity},{start},{matches}")).or_default() += share;
            }
        }
    }
    let ask = |report, has_buckets: bool| {
        let (since, until) = (Some(since.to_string()), Some(until.to_string()));
        let per = has_buckets.then(|| width.to_string().parse().unwrap());
        let options = MatchOptions { samples: Some(count), seed: 9, min_p: Some(0.0), ..MatchOptions::default() };
        answer(stream, &pattern, &MatchOptions { report, per, since, until, ..options })
    };
    assert_close(&ask(Report::Matches, false).by(&["entity", "time"], "p"), &steps, &pattern);
    let keys = &["entity", "time", "run_start"][..2 + usize::from(world.runs.len() > drawn.len())];
    assert_close(&ask(Report::First, false).by(keys, "p"), &first, &pattern);
    let per = ask(Report::Matches, true);
    assert_close(&per.by(&["entity", "start"], "p_any"), &any, &pattern);
    assert_close(&per.by(&["entity", "start"], "expected"), &expected, &pattern);
    assert_close(&ask(Report::Counts, true).by(&["entity", "start", "count"], "p"), &counts, &pattern);
}

#[test]
fn estimates_are_shares_of_the_drawn_paths() {
    let (fixture, mut rng) = (Fixture::default(), Random::seed_from_u64(1));
    for case in 0..60 {
        let world = World::random(&mut rng, 2, 3, 8, 2);
        let stream = fixture.store("s", &world);
        check(&stream, &world, random_pattern(&mut rng, &stream), [[-9, 99, 4], [3, 7, 3]][case % 2], 50);
    }
}

#[test]
fn shares_of_a_long_entity_add_up() {
    let (fixture, mut rng) = (Fixture::default(), Random::seed_from_u64(2));
    let world = long_world(&mut rng, 3, 2, &[17_000, 1500]);
    let stream = fixture.store_in_parts("s", &world, &[1500]);
    for _ in 0..3 {
        check(&stream, &world, random_pattern(&mut rng, &stream), [1100, 18_000, 700], 20);
    }
}

fn coins(entities: usize, steps: usize, p: f64) -> World {
    let row = vec![p, 1.0 - p];
    let run = Run::steady(&row, &[row.clone(), row.clone()], steps);
    let timed =
        |entity| TimedRun { entity: format!("e{entity:04}"), times: (0..steps as i64).collect(), run: run.clone() };
    World { states: 2, form: Form::Independent, runs: (0..entities).map(timed).collect() }
}

#[test]
fn intervals_hold_the_truth_nineteen_times_in_twenty() {
    let fixture = Fixture::default();
    let options = MatchOptions { samples: Some(400), ..MatchOptions::default() };
    let found = answer(&fixture.store("s", &coins(200, 21, 0.3)), "s0 s1", &options);
    let intervals = found.numbers("p_low").into_iter().zip(found.numbers("p_high"));
    let covering = intervals.filter(|&(low, high)| (low..=high).contains(&Some(0.21))).count();
    assert_eq!(found.0.num_rows(), 4000);
    assert!((3750..3850).contains(&covering), "{covering}");
}

#[test]
fn a_certain_answer_has_wilsons_interval() {
    let fixture = Fixture::default();
    let stream = fixture.store("s", &coins(1, 3, 1.0));
    let options =
        MatchOptions { samples: Some(100), report: Report::First, min_p: Some(0.5), ..MatchOptions::default() };
    let found = answer(&stream, "s0 s0", &options);
    assert_eq!(found.integers("time"), [Some(1), None]);
    assert_eq!(found.numbers("p_low"), [Some(0.963007), Some(0.0)]);
    assert_eq!(found.numbers("p_high"), [Some(1.0), Some(0.0369935)]);
}

#[test]
fn sampling_answers_past_the_automaton_limit() {
    let fixture = Fixture::default();
    let stream = fixture.store("s", &coins(3, 41, 0.1));
    let mut options = MatchOptions { per: Some("all".parse().unwrap()), ..MatchOptions::default() };
    let refusal = matches(&stream, "s0 .{30} s1", &options, &Context::default()).err().unwrap();
    assert!(refusal.to_string().contains("--samples N"), "{refusal}");
    options.samples = Some(4000);
    let mut found = answer(&stream, "s0 .{30} s1", &options).numbers("p_any");
    // The ten places at which a match can lie share no step.
    assert!(found.iter().all(|p| (p.unwrap() - (1.0 - 0.91_f64.powi(10))).abs() < 0.03), "{found:?}");
    found.sort_by(|a, b| b.partial_cmp(a).unwrap());
    options.top = Some(2);
    assert_eq!(answer(&stream, "s0 .{30} s1", &options).numbers("p_any"), found[..2]);
}

#[test]
fn reports_that_are_not_estimated_are_refused() {
    let fixture = Fixture::default();
    let stream = fixture.store("s", &coins(2, 3, 0.5));
    let join = vec!["e0001".to_owned()];
    for (report, joins, flag) in [
        (Report::Episodes, vec![], "--episodes"),
        (Report::Across, vec![], "--across"),
        (Report::Pairs, vec![], "--pairs"),
        (Report::Matches, join, "--join"),
    ] {
        let options = MatchOptions { samples: Some(10), report, joins, ..MatchOptions::default() };
        let refusal = matches(&stream, "s0", &options, &Context::default()).err().unwrap().to_string();
        assert!(refusal.contains(&format!("--samples cannot be used with {flag}")), "{refusal}");
    }
}

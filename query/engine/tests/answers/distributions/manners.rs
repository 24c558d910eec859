//! Known figures, thresholds and refusals.

use std::sync::Arc;

use markhive_datasets::random::Run;
use markhive_engine::{MarkovStream, MatchOptions, Per, Plan, Report, matches};
use markhive_types::{Context, limits};

use super::{answer, asking};
use crate::worlds::{Fixture, Form, TimedRun, World};

/// A two-state model, smoothed on three readings. Its best path is `s0 s1 s0`.
fn smoothed_world() -> World {
    let joints = [[[0.239438, 0.571082], [0.020270, 0.169210]], [[0.237125, 0.022583], [0.555219, 0.185073]]];
    let tables = joints.map(|joint| joint.map(|[a, b]| vec![a / (a + b), b / (a + b)]).to_vec()).to_vec();
    let marginals = [0.810521, 0.259708, 0.792344].map(|p| vec![p, 1.0 - p]).to_vec();
    let run =
        TimedRun { entity: "e".into(), times: vec![0, 1, 2], run: Run { marginals, tables, weights: Vec::new() } };
    World { states: 2, form: Form::Transitions, runs: vec![run] }
}

fn smoothed(fixture: &Fixture) -> Arc<MarkovStream> {
    fixture.store("s", &smoothed_world())
}

#[test]
fn one_bout_is_likeliest_though_the_best_path_has_two() {
    let stream = smoothed(&Fixture::default());
    let bouts = |options: MatchOptions| answer(&stream, "(^ | s1) s0", &options);
    let all = bouts(asking(Report::Counts));
    assert_eq!(all.integers("count"), [Some(0), Some(1), Some(2)]);
    for (found, p) in all.numbers("p").into_iter().zip([0.042302, 0.529386, 0.428312]) {
        assert!((found.unwrap() - p).abs() < 1e-5);
    }
    assert_eq!(bouts(MatchOptions { top: Some(1), ..asking(Report::Counts) }).integers("count"), [Some(1)]);
    assert_eq!(
        bouts(MatchOptions { min_p: Some(0.1), ..asking(Report::Counts) }).integers("count"),
        [Some(1), Some(2)]
    );
}

#[test]
fn never_is_reported_whatever_the_threshold() {
    let stream = smoothed(&Fixture::default());
    let options = MatchOptions { min_p: Some(0.5), ..asking(Report::First) };
    assert_eq!(answer(&stream, "s0", &options).integers("time"), [Some(0), None]);
    assert_eq!(answer(&stream, ".", &options).numbers("p"), [Some(1.0), Some(0.0)]);
    assert_eq!(answer(&stream, "s0 ^ s1", &options).numbers("p"), [Some(1.0)]);
}

#[test]
fn refusals_say_how_to_go_on() {
    let stream = smoothed(&Fixture::default());
    let options = MatchOptions { plan: Plan::Btree, ..asking(Report::First) };
    let refusal = matches(&stream, "s0", &options, &Context::default()).err().unwrap().to_string();
    assert!(refusal.contains("uses no index; leave out --plan"), "{refusal}");
}

#[test]
fn advice_at_the_automaton_limit_names_only_options_that_would_do() {
    let fixture = Fixture::default();
    let stream = smoothed(&fixture);
    let mut both = smoothed_world();
    both.runs.push(TimedRun { entity: "f".into(), ..both.runs[0].clone() });
    let pair = fixture.store("pair", &both);
    let joined = |report| MatchOptions { joins: vec!["other=pair/f".into()], ..asking(report) };
    let (alone, together) = ("s0 .{20} s1", "s0 .{20} other:s1");
    for (stream, pattern, options, expected) in [
        (&stream, alone, MatchOptions { per: Some(Per::All), ..asking(Report::Matches) }, &["--per", "--samples"][..]),
        (&stream, alone, asking(Report::Counts), &["--samples"]),
        (&stream, alone, asking(Report::Episodes), &["--episodes"]),
        (&stream, alone, asking(Report::Across), &[]),
        (&pair, together, asking(Report::Pairs), &[]),
        (&stream, together, joined(Report::Counts), &[]),
        (&stream, together, MatchOptions { per: Some(Per::All), ..joined(Report::Matches) }, &["--per"]),
    ] {
        let refusal = matches(stream, pattern, &options, &Context::default()).err().unwrap().to_string();
        let named: Vec<_> = refusal.split(' ').filter(|word| word.starts_with("--")).collect();
        assert!(refusal.contains("let its fixed gaps vary") && named == expected, "{refusal}");
    }
}

#[test]
fn the_last_time_of_all_is_in_the_last_bucket() {
    let mut world = smoothed_world();
    world.runs[0].times = vec![i64::MAX - 12, i64::MAX - 2, i64::MAX];
    let stream = Fixture::default().store("s", &world);
    let expected = |per: &str| {
        let options = MatchOptions { per: Some(per.parse().unwrap()), ..asking(Report::Matches) };
        answer(&stream, ".", &options).numbers("expected")
    };
    assert_eq!(expected("10"), [Some(1.0), Some(2.0)]);
    // This width divides the last time, which so starts a bucket.
    assert_eq!(expected("7"), [Some(1.0); 3]);
}

#[test]
fn a_tally_stays_inside_the_budget() {
    let run = Run::steady(&[0.5, 0.5], &[vec![0.6, 0.4], vec![0.4, 0.6]], 40);
    let runs = vec![TimedRun { entity: "e".into(), times: (0..40).collect(), run }];
    let stream = Fixture::default().store("s", &World { states: 2, form: Form::Transitions, runs });
    let context = Context::default().with_memory(limits::LEAST_MEMORY).unwrap();
    let (rows, _) = matches(&stream, "s0 .{14} s1", &asking(Report::Counts), &context).unwrap();
    assert!(rows.into_batch().unwrap_err().to_string().contains("raise --memory"));
}

//! Known figures, thresholds and refusals.

use std::sync::Arc;

use markhive_datasets::random::Run;
use markhive_engine::{MarkovStream, MatchOptions, Plan, Report, matches};
use markhive_types::{Context, limits};

use crate::worlds::{Fixture, Form, TimedRun, World};
use crate::{answer, asking};

/// A two-state model, smoothed on three readings. Its best path is `s0 s1 s0`.
fn smoothed(fixture: &Fixture) -> Arc<MarkovStream> {
    let joints = [[[0.239438, 0.571082], [0.020270, 0.169210]], [[0.237125, 0.022583], [0.555219, 0.185073]]];
    let tables = joints.map(|joint| joint.map(|[a, b]| vec![a / (a + b), b / (a + b)]).to_vec()).to_vec();
    let marginals = [0.810521, 0.259708, 0.792344].map(|p| vec![p, 1.0 - p]).to_vec();
    let run =
        TimedRun { entity: "e".into(), times: vec![0, 1, 2], run: Run { marginals, tables, weights: Vec::new() } };
    fixture.store("s", &World { states: 2, form: Form::Transitions, runs: vec![run] })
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
    let refusal =
        |pattern, options| matches(&stream, pattern, &options, &Context::default()).err().unwrap().to_string();
    assert!(refusal("s0 .{20} s1", asking(Report::Counts)).contains("--samples N"));
    assert!(refusal("s0 .{20} s1", asking(Report::Episodes)).contains("leave out --episodes"));
    assert!(refusal("s0", MatchOptions { plan: Plan::Btree, ..asking(Report::First) }).contains("uses no index"));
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

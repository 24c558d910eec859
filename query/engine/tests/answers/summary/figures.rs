//! Answers that are known beforehand, notices and refusals.

use std::sync::Arc;

use markhive_datasets::random::Run;
use markhive_engine::{MarkovStream, Question, SummaryOptions};
use markhive_types::{Context, ErrorKind};

use super::{ask, run_of, world_of};
use crate::observers::Notices;
use crate::worlds::{Answer, Fixture, TimedRun, assert_close};

/// A two-state model, smoothed on three readings. Its best path is `s0 s1 s0`.
fn smoothed() -> Run {
    let given_from = |joint: [[f64; 2]; 2]| joint.map(|[a, b]| vec![a / (a + b), b / (a + b)]).to_vec();
    let joints = [[[0.239438, 0.571082], [0.020270, 0.169210]], [[0.237125, 0.022583], [0.555219, 0.185073]]];
    run_of(vec![0.810521, 0.189479], joints.map(given_from).to_vec())
}

#[track_caller]
fn assert_near(found: Option<f64>, expected: f64) {
    assert_close(&[(0, found.unwrap())].into(), &[(0, expected)].into(), ());
}

#[test]
fn moves_use_the_correlations() {
    let fixture = Fixture::default();
    let stream = fixture.store("s", &world_of(smoothed()));
    let moves = ask(&stream, Question::Moves(SummaryOptions::default())).by(&["from", "to"], "expected");
    assert_near(Some(moves["s0,s1"] + moves["s1,s0"]), 1.169155);
    let longest = ask(&stream, Question::LongestBout(SummaryOptions::default())).by(&["state", "length"], "p");
    assert_near(Some(longest["s0,3"]), 0.218617);
}

#[test]
fn bouts_are_not_those_of_the_best_path() {
    let fixture = Fixture::default();
    let summary = ask(&fixture.store("s", &world_of(smoothed())), Question::Summary(SummaryOptions::default()));
    let first = |column| summary.numbers(column)[0];
    let bouts = 0.529386 + 2.0 * 0.428312;
    assert_near(first("time"), 1.862572);
    assert_near(first("bouts"), bouts);
    assert_near(first("mean_bout"), 1.862572 / bouts);
    assert_near(first("p_arrival"), 1.0 - 0.042302);
    assert_eq!((first("bouts_low"), first("bouts_high")), (Some(1.0), Some(2.0)));
}

#[test]
fn each_state_of_a_long_bucket_gets_its_own_figures() {
    let (fixture, marginal) = (Fixture::default(), vec![0.5, 0.0, 0.375, 0.125]);
    let run = Run::steady(&marginal, &vec![marginal.clone(); 4], 6400);
    let summary = ask(&fixture.store("s", &world_of(run)), Question::Summary(SummaryOptions::default()));
    assert_eq!(summary.numbers("time"), [3200.0, 0.0, 2400.0, 800.0].map(Some));
    // That of a binomial distribution.
    assert_eq!(summary.numbers("time_low")[0], Some(3134.0));
}

#[test]
fn uneven_steps_lose_only_the_intervals_in_doubt() {
    let fixture = Fixture::default();
    let (doubt, third) = (vec![vec![0.5, 0.5, 0.0, 0.0]; 4], vec![vec![0.0, 0.0, 1.0, 0.0]; 4]);
    let mut world = world_of(run_of(doubt[0].clone(), vec![doubt, third.clone(), third.clone(), third]));
    world.runs[0].times = vec![0, 2, 6, 8, 10];
    let (stream, notices) = (fixture.store("s", &world), Arc::new(Notices::default()));
    let summary = |unit: &str| {
        let question = Question::Summary(SummaryOptions { unit: Some(unit.into()), ..Default::default() });
        Answer::of(question.ask(&stream, &Context::default().with_observer(notices.clone())).unwrap())
    };
    assert_eq!(summary("step").numbers("time_high"), [2.0, 2.0, 3.0, 0.0].map(Some));
    assert_eq!(*notices.0.lock().unwrap(), "");
    let halves = summary("2");
    assert_eq!(halves.numbers("time"), [1.5, 1.5, 3.0, 0.0].map(Some));
    assert_eq!(halves.numbers("time_high"), [None, None, Some(3.0), Some(0.0)]);
    assert_eq!(halves.numbers("arrival_high"), [Some(1.0), Some(1.0), Some(3.0), None]);
    assert_eq!(halves.numbers("mean_bout")[2..], [Some(3.0), None]);
    assert_eq!(notices.0.lock().unwrap().matches("--unit step").count(), 1);
}

#[test]
fn a_run_ends_no_later_than_the_next_begins() {
    let fixture = Fixture::default();
    for (first, next, time) in [([0, 10, 20], 21, 41.0), ([1, 10, 20], 21, 40.0), ([0, 10, 20], 50, 50.0)] {
        let certain = |steps| Run::steady(&[1.0, 0.0], &vec![vec![1.0, 0.0]; 2], steps);
        let mut world = world_of(certain(3));
        world.runs[0].times = first.to_vec();
        world.runs.push(TimedRun { entity: "e0".into(), times: vec![next, next + 10], run: certain(2) });
        let summary = ask(&fixture.store("s", &world), Question::Summary(SummaryOptions::default()));
        assert_eq!(["time", "time_low", "time_high"].map(|column| summary.numbers(column)[0]), [Some(time); 3]);
    }
}

fn refusal(
    stream: &Arc<MarkovStream>,
    question: fn(SummaryOptions) -> Question,
    set: fn(&mut SummaryOptions),
) -> String {
    let mut options = SummaryOptions::default();
    set(&mut options);
    question(options).ask(stream, &Context::default()).err().unwrap().to_string()
}

#[test]
fn options_that_do_not_apply_are_refused() {
    let fixture = Fixture::default();
    let stream = &fixture.store("s", &world_of(smoothed()));
    for (message, part) in [
        (refusal(stream, Question::Summary, |options| options.states = vec!["@s0".into()]), "did you mean `s0`"),
        (refusal(stream, Question::Summary, |options| options.unit = Some("0".into())), "above zero"),
        (refusal(stream, Question::Summary, |options| options.unit = Some("min".into())), "times are integers"),
        (refusal(stream, Question::Summary, |options| options.after = Some("s2".into())), "no state `s2`"),
        (refusal(stream, Question::Summary, |options| options.origin = Some("1".into())), "--per"),
        (refusal(stream, Question::Bouts, |options| options.after = Some("s0".into())), "takes no `after`"),
        (refusal(stream, Question::LongestBout, |options| options.unit = Some("1".into())), "takes no `unit`"),
        (refusal(stream, Question::Moves, |options| options.groups = vec!["g=s0".parse().unwrap()]), "list `@g`"),
    ] {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn long_bouts_are_cheap_if_certain_and_otherwise_kept_inside_memory() {
    let fixture = Fixture::default();
    let context = Context::default().with_memory(markhive_types::limits::LEAST_MEMORY).unwrap();
    let longest = |leaves: f64| {
        let run = Run::steady(&[1.0, 0.0], &[vec![1.0 - leaves, leaves], vec![1.0, 0.0]], 20_000);
        let rows = Question::LongestBout(SummaryOptions::default()).ask(&fixture.store("s", &world_of(run)), &context);
        rows.unwrap().into_batch()
    };
    assert_eq!(Answer(longest(0.0).unwrap()).integers("length"), [Some(20_000), Some(0)]);
    assert_eq!(longest(1e-5).unwrap_err().kind(), ErrorKind::Limit);
}

//! Runs that cross blocks, segments and tasks, at offsets and rates that differ.

use std::collections::BTreeMap;

use markhive_datasets::random::{Correlation, Expression, Random, Reference, RngExt, Run, SeedableRng};
use markhive_engine::MatchOptions;

use super::cases::{joint_runs, random_pattern};
use super::{ask, is_unlucky, strings};
use crate::worlds::{Fixture, Form, TimedRun, World, assert_close};

/// One entity with one run, whose gaps are drawn from `gaps`.
fn world(rng: &mut Random, states: usize, until: i64, gaps: &[i64]) -> World {
    let first = rng.random_range(0..40);
    let times = std::iter::successors(Some(first), |time| Some(time + gaps[rng.random_range(0..gaps.len())]));
    let (times, matrix) = (times.take_while(|&time| time < until).collect::<Vec<_>>(), Run::random_matrix(rng, states));
    let (form, correlation) = match rng.random_bool(0.5) {
        true => (Form::Matrix(matrix.clone()), Correlation::Weighted(&matrix)),
        false => (Form::Transitions, Correlation::Free),
    };
    let run = Run::random(rng, states, times.len(), correlation);
    World { states, form, runs: vec![TimedRun { entity: "e0".to_owned(), times, run }] }
}

#[test]
fn long_runs_agree_with_a_dense_chain() {
    let (fixture, mut checked) = (Fixture::default(), 0);
    let gaps: [[&[i64]; 2]; 5] = [[&[1], &[1]], [&[1], &[1]], [&[1], &[3]], [&[3], &[2]], [&[1, 1, 2], &[1, 3]]];
    for (seed, gaps) in (0..10).zip(gaps.iter().cycle()) {
        let rng = &mut Random::seed_from_u64(seed);
        let (rooms, calls) = (world(rng, 4, 3500, gaps[0]), world(rng, 3, 3300, gaps[1]));
        let stream = fixture.store_in_parts("rooms", &rooms, &[1500]);
        fixture.store_in_parts("calls", &calls, &[700, 2900]);
        let joint = joint_runs(&[&rooms.runs, &calls.runs]).remove(0);
        let dense = joint.dense();
        for _ in 0..10 {
            let (pattern, expression) = random_pattern(rng, &["", "calls"], &[4, 3]);
            let (since, least) = (rng.random_range(0..1200), [0.0, 0.02, 0.3][rng.random_range(0..3)]);
            let base =
                MatchOptions { joins: strings(&["calls"]), since: Some(since.to_string()), ..Default::default() };
            let buckets = ask(&stream, &pattern, &MatchOptions { per: Some("700".parse().unwrap()), ..base.clone() });
            let mut reference = Reference::new(&expression);
            let Some(p) = (!is_unlucky(&buckets)).then(|| reference.p(&dense)).flatten() else { continue };
            let (buckets, case) = (buckets.unwrap(), (seed, &pattern));

            let steps =
                ask(&stream, &pattern, &MatchOptions { min_p: Some(least), ..base }).unwrap().by(&["time"], "p");
            let is_shown = |time: i64, p: f64| p > least + 1e-5 || steps.contains_key(&time.to_string());
            let shown = joint.times.iter().zip(&p).filter(|&(&time, &p)| time >= since && is_shown(time, p));
            assert_close(&steps, &shown.map(|(time, &p)| (time.to_string(), p)).collect(), case);

            let (mut p_any, mut expected) = (BTreeMap::new(), BTreeMap::new());
            for start in (0..3500).step_by(700) {
                let [from, to] = [start, start + 700].map(|edge| joint.times.partition_point(|&t| t < edge.max(since)));
                p_any.insert(start.to_string(), reference.p_any(&dense, from..to).unwrap());
                expected.insert(start.to_string(), p[from..to].iter().sum());
            }
            assert_close(&buckets.by(&["start"], "p_any"), &p_any, case);
            assert_close(&buckets.by(&["start"], "expected"), &expected, case);
            checked += 1;
        }
    }
    assert!(checked > 50, "{checked}");
}

/// The subject can be in `s2` only now and then, and whether it is depends on a state that it is slow to forget.
fn rare_visits(steps: usize, stay: f64) -> Run {
    let mut run = Run::steady(&[0.9, 0.1, 0.0], &[vec![1.0, 0.0, 0.0]], 1);
    for step in 1..steps {
        let visit = if step % 400 < 30 { 0.02 } else { 0.0 };
        let back = if visit > 0.0 { 0.05 } else { 1.0 };
        let table = vec![
            vec![1.0 - (1.0 - stay) / 9.0, (1.0 - stay) / 9.0, 0.0],
            vec![1.0 - stay, stay - visit, visit],
            vec![0.0, back, 1.0 - back],
        ];
        let next = |to: usize| run.marginals[step - 1].iter().zip(&table).map(|(p, row)| p * row[to]).sum();
        let marginal = (0..3).map(next).collect();
        run.marginals.push(marginal);
        run.tables.push(table);
    }
    run
}

#[test]
fn far_stretches_are_independent_only_once_the_chains_forget() {
    let fixture = Fixture::default();
    for (stay, steps) in [(0.5, 34_000), (0.9999, 4000)] {
        let timed = |entity: &str| TimedRun {
            entity: entity.to_owned(),
            times: (0..steps as i64).collect(),
            run: rare_visits(steps, stay),
        };
        let world = World { states: 3, form: Form::Transitions, runs: vec![timed("e0"), timed("e1")] };
        let stream = fixture.store("rooms", &world);
        let dense = joint_runs(&[&world.runs[..1], &world.runs[1..]])[0].dense();
        let together = Expression::Step { states: vec![8], negated: false };
        let mut reference = Reference::new(&Expression::Repeat(together.into(), 12, Some(12)));
        let (p, p_any) = (reference.p(&dense).unwrap(), reference.p_any(&dense, 0..steps).unwrap());
        assert!((0.001..0.9).contains(&p_any), "{p_any}");

        let base = MatchOptions { joins: strings(&["e1"]), min_p: Some(0.0), ..MatchOptions::default() };
        let ask = |options| ask(&stream, "(s2 & =e1){12}", &options).unwrap();
        let expected = p.iter().enumerate().map(|(time, &p)| (time.to_string(), p)).collect();
        assert_close(&ask(base.clone()).by(&["time"], "p"), &expected, stay);
        let whole = ask(MatchOptions { per: Some("all".parse().unwrap()), ..base.clone() });
        assert_close(&whole.by(&["entity"], "p_any"), &[("e0".to_owned(), p_any)].into(), stay);
        let best = ask(MatchOptions { top: Some(1), ..base }).numbers("p");
        assert!((best[0].unwrap() / p.iter().copied().fold(0.0, f64::max) - 1.0).abs() < 1e-4);
    }
}

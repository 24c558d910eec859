//! `--pairs`, against a dense chain for every pair.

use std::collections::BTreeMap;

use markhive_datasets::random::{Random, Reference, RngExt, SeedableRng};
use markhive_engine::{MatchOptions, Report};

use super::cases::{joint_runs, random_pattern};
use super::{ask, is_unlucky, strings};
use crate::worlds::{Fixture, TimedRun, World, assert_close, outcomes};

#[test]
fn pairs_agree_with_all_possible_worlds() {
    let (fixture, mut checked) = (Fixture::default(), 0);
    for seed in 0..100 {
        let rng = &mut Random::seed_from_u64(seed);
        let gap = rng.random_range(1..3);
        let world = World::random(rng, 4, 3, 4, gap);
        let stream = fixture.store("rooms", &world);
        let (pattern, expression) = random_pattern(rng, &["", "other"], &[3, 3]);
        let base = MatchOptions { report: Report::Pairs, min_p: Some(0.0), ..MatchOptions::default() };
        let answer = ask(&stream, &pattern, &base);
        if is_unlucky(&answer) {
            continue;
        }
        let (answer, mut reference, mut expected) =
            (answer.unwrap(), Reference::new(&expression), BTreeMap::<_, f64>::new());
        let found = answer.by(&["entity", "other"], "p_any");
        let is_halved = found.keys().all(|pair| pair[..2] < pair[3..]);
        for (a, b) in world.entities().flat_map(|a| world.entities().map(move |b| (a, b))) {
            let joint = joint_runs(&[a, b]);
            let place = |all: &[TimedRun], run: &TimedRun| all.iter().position(|own| std::ptr::eq(own, run)).unwrap();
            let mut p_any = 0.0;
            let others = outcomes(b);
            for ((first, p), (second, share)) in outcomes(a).iter().flat_map(|a| others.iter().map(move |b| (a, b))) {
                let has_match = joint.iter().any(|joint| {
                    let (first, second) = (&first[place(a, joint.runs[0])], &second[place(b, joint.runs[1])]);
                    let steps = joint.steps_of(0).into_iter().zip(joint.steps_of(1));
                    reference.ends(&steps.map(|(a, b)| first[a] * 3 + second[b]).collect::<Vec<_>>()).contains(&true)
                });
                p_any += if has_match { p * share } else { 0.0 };
            }
            let [a, b] = [&a[0].entity, &b[0].entity];
            // A pair that is listed once stands for both its orders.
            let is_mirror = is_halved && a > b && p_any > 0.0;
            if is_mirror {
                assert!((expected[&format!("{b},{a}")] - p_any).abs() < 1e-9, "{seed}: {pattern}");
            } else if a != b {
                expected.insert(format!("{a},{b}"), p_any);
            }
        }
        assert_close(&found, &expected, (seed, &pattern));

        let all = answer.numbers("p_any");
        assert!(all.is_sorted_by(|a, b| a >= b));
        let best = ask(&stream, &pattern, &MatchOptions { top: Some(2), ..base.clone() }).unwrap();
        assert_eq!(best.0, answer.0.slice(0, all.len().min(2)));
        let likely = ask(&stream, &pattern, &MatchOptions { min_p: Some(0.3), ..base }).unwrap();
        assert_eq!(likely.0, answer.0.slice(0, all.partition_point(|&p| p >= Some(0.3))));
        checked += usize::from(!all.is_empty());
    }
    assert!(checked > 30, "{checked}");
}

#[test]
fn a_symmetric_pattern_lists_each_pair_once() {
    let fixture = Fixture::default();
    let stream = fixture.store("rooms", &super::naming::even_odds(&["a", "b", "c"], &[0, 1]));
    let listed = |pattern, entities: &[&str]| {
        let options = MatchOptions { report: Report::Pairs, entities: strings(entities), ..MatchOptions::default() };
        ask(&stream, pattern, &options).unwrap().by(&["entity", "other"], "p_any").into_keys().collect::<Vec<_>>()
    };
    for pattern in ["s0 & =other", "(s0 & other:s0){2}", "s0 & other:s1 | s1 & other:s0", "!=other =other"] {
        assert_eq!(listed(pattern, &[]), ["a,b", "a,c", "b,c"]);
        assert_eq!(listed(pattern, &["b", "c"]), ["b,a", "b,c", "c,a"]);
    }
    assert_eq!(listed("s0 & other:s1", &[]).len(), 6);
    assert_eq!(listed("s0 =other", &[]).len(), 6);
}

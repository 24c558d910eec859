//! `--across`, beside a listing of all possible worlds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use markhive_datasets::random::{Random, Run, SeedableRng};
use markhive_engine::{MarkovStream, MatchOptions, Report, matches};
use markhive_types::Context;

use crate::worlds::{Answer, Fixture, Form, TimedRun, World, assert_close, outcomes, random_pattern};

fn across(stream: &Arc<MarkovStream>, pattern: &str, options: MatchOptions) -> Answer {
    let options = MatchOptions { report: Report::Across, ..options };
    Answer::of(matches(stream, pattern, &options, &Context::default()).unwrap().0)
}

/// Each entity has one step, at which it is in `s1` with one of these probabilities.
fn crowd(chances: impl Iterator<Item = f64>) -> World {
    let entity = |(number, p): (usize, f64)| TimedRun {
        entity: format!("e{number:06}"),
        times: vec![number as i64 % 2],
        run: Run { marginals: vec![vec![1.0 - p, p]], tables: Vec::new(), weights: Vec::new() },
    };
    World { states: 2, form: Form::Independent, runs: chances.enumerate().map(entity).collect() }
}

#[test]
fn counts_of_entities_agree_with_the_listing() {
    let (mut rng, fixture) = (Random::seed_from_u64(1), Fixture::default());
    for case in 0..90 {
        let world = World::random(&mut rng, 3, 2, 4, 2);
        let stream = fixture.store("s", &world);
        let (pattern, mut reference) = random_pattern(&mut rng, &stream);
        let (width, since) = ([None, Some(2), Some(3)][case % 3], [-10, 1][case % 2]);
        let steps = || world.runs.iter().flat_map(|timed| &timed.times).copied().filter(|&time| time >= since);
        let start_of = |time: i64| width.map_or_else(|| steps().min().unwrap(), |width| time - time.rem_euclid(width));
        let starts: BTreeSet<_> = steps().map(start_of).collect();
        let mut expected = BTreeMap::new();
        for (paths, p) in outcomes(&world.runs) {
            let mut matched = BTreeSet::new();
            for (timed, path) in world.runs.iter().zip(&paths) {
                let ends = timed.times.iter().zip(reference.ends(path)).filter(|&(&time, ends)| ends && time >= since);
                matched.extend(ends.map(|(&time, _)| (start_of(time), &timed.entity)));
            }
            for start in &starts {
                let count = matched.iter().filter(|(own, _)| own == start).count();
                *expected.entry(format!("{start},{count}")).or_insert(0.0) += p;
            }
        }
        let per = width.map(|width| width.to_string().parse().unwrap());
        let answer =
            across(&stream, &pattern, MatchOptions { per, since: Some(since.to_string()), ..Default::default() });
        if answer.0.num_rows() == 0 {
            assert!(expected.keys().all(|key| key.ends_with(",0")), "{pattern} can match");
            continue;
        }
        assert!(answer.integers("start").into_iter().zip(answer.integers("count")).is_sorted());
        assert_close(&answer.by(&["start", "count"], "p"), &expected, (case, &pattern));
    }
}

#[test]
fn thresholds_choose_counts_and_not_entities() {
    let fixture = Fixture::default();
    let stream = fixture.store("s", &crowd([0.5, 0.25, 1.0].into_iter()));
    let likely = across(&stream, "s1", MatchOptions { min_p: Some(0.3), ..Default::default() });
    assert_eq!(likely.by(&["start", "end", "count"], "p"), [("0,2,1".into(), 0.375), ("0,2,2".into(), 0.5)].into());
    let top = across(&stream, "s1", MatchOptions { top: Some(2), ..Default::default() });
    assert_eq!(top.integers("count"), [Some(2), Some(1)]);
}

#[test]
fn rounding_does_not_add_up_over_a_crowd() {
    let (fixture, size, miss) = (Fixture::default(), 20_000, 0.5_f64.powi(21));
    let stream = fixture.store("s", &crowd(std::iter::repeat_n(1.0 - miss, size)));
    let everyone = across(&stream, "s1", MatchOptions::default()).by(&["count"], "p")[&size.to_string()];
    assert!((everyone - (1.0 - miss).powi(size as i32)).abs() < 1e-5, "{everyone}");
}

#[test]
fn each_entity_may_be_joined_with_itself_in_another_stream() {
    let (mut rng, fixture, mut checked) = (Random::seed_from_u64(2), Fixture::default(), 0);
    let options = || MatchOptions { joins: vec!["calls".into()], ..Default::default() };
    for case in 0..20 {
        let [rooms, calls] = [(); 2].map(|()| World::random(&mut rng, 2, 2, 3, 1));
        let times_in = |world: &World, paths: &[Vec<usize>], state| -> BTreeSet<(String, i64)> {
            let runs = world.runs.iter().zip(paths);
            let steps = runs.flat_map(|(timed, path)| timed.times.iter().zip(path).map(move |step| (timed, step)));
            steps
                .filter(|(_, (_, own))| **own == state)
                .map(|(timed, (&time, _))| (timed.entity.clone(), time))
                .collect()
        };
        let mut expected = BTreeMap::new();
        for (room_paths, p) in outcomes(&rooms.runs) {
            for (call_paths, q) in outcomes(&calls.runs) {
                let both = &times_in(&rooms, &room_paths, 0) & &times_in(&calls, &call_paths, 1);
                let entities: BTreeSet<_> = both.into_iter().map(|(entity, _)| entity).collect();
                *expected.entry(entities.len().to_string()).or_insert(0.0) += p * q;
            }
        }
        // Only then are the streams sure to share a time.
        if expected.len() > 1 {
            let stream = fixture.store("rooms", &rooms);
            fixture.store("calls", &calls);
            assert_close(&across(&stream, "s0 & calls:s1", options()).by(&["count"], "p"), &expected, case);
            checked += 1;
        }
    }
    assert!(checked > 8, "{checked}");
}

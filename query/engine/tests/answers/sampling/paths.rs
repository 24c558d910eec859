//! `sample_paths` and `best_path`.

use std::collections::BTreeMap;

use markhive_datasets::random::{Random, Run, SeedableRng};
use markhive_engine::{Question, Scope};
use markhive_types::Context;
use twox_hash::XxHash64;

use super::{ask, draw, long_world, period, states};
use crate::worlds::{Answer, Fixture, Form, TimedRun, World, outcomes, paths};

#[test]
fn whole_paths_are_drawn_as_often_as_they_are_likely() {
    const COUNT: usize = 4000;
    let (fixture, mut rng) = (Fixture::default(), Random::seed_from_u64(1));
    let (mut chi_square, mut cells) = (0.0, 0.0);
    for case in 0..30 {
        let world = World::random(&mut rng, 2, 3, 5, 2);
        let drawn = draw(&fixture.store("s", &world), COUNT, case, Scope::default());
        for runs in world.entities() {
            let mut found = BTreeMap::<_, f64>::new();
            drawn[&runs[0].entity].iter().for_each(|path| *found.entry(path.clone()).or_default() += 1.0);
            for (outcome, p) in outcomes(runs) {
                let (found, expected) = (found.remove(&outcome.concat()).unwrap_or(0.0), p * COUNT as f64);
                assert!((found - expected).abs() < 5.0 * expected.sqrt() + 4.0, "{found} for {expected} in {world:?}");
                if expected > 5.0 && p < 0.99 {
                    (chi_square, cells) = (chi_square + (found - expected).powi(2) / expected / (1.0 - p), cells + 1.0);
                }
            }
            assert!(found.is_empty(), "impossible paths {found:?} in {world:?}");
        }
    }
    assert!(cells > 300.0 && (chi_square / cells - 1.0_f64).abs() < 0.2, "{chi_square} over {cells}");
}

/// The sampler, a step at a time over dense tables. It also pins the paths that a seed gives.
fn plain_draw(TimedRun { entity, times, run }: &TimedRun, seed: u64, sample: u64) -> Vec<usize> {
    let seed = XxHash64::oneshot(XxHash64::oneshot(seed, entity.as_bytes()), &times[0].to_le_bytes());
    let mut key = seed.wrapping_add((sample + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    for (shift, factor) in [(30, 0xBF58_476D_1CE4_E5B9), (27, 0x94D0_49BB_1331_11EB), (31, 1)] {
        key = (key ^ key >> shift).wrapping_mul(factor);
    }
    let rounds = [(16, 0x85EB_CA6B), (13, 0xC2B2_AE35), (16, 1)];
    let scramble =
        |bits: u32| rounds.iter().fold(bits, |bits, &(shift, factor)| (bits ^ bits >> shift).wrapping_mul(factor));
    let mut path: Vec<usize> = Vec::new();
    for step in 0..times.len() {
        let number = scramble(scramble((step as u32).wrapping_add(key as u32)) ^ (key >> 32) as u32) >> 1;
        let (last, mut left) = (path.last().copied(), (f64::from(number) + 0.5) / 2f64.powi(31));
        let row = last.map_or(&run.marginals[0], |from| &run.tables[step - 1][from]);
        let mut order = (0..row.len()).filter(|&state| Some(state) != last).chain(last);
        path.extend(order.find(|&state| {
            left -= row[state];
            left < 0.0
        }));
    }
    path
}

#[test]
fn long_draws_are_the_plain_ones_across_blocks_and_appends() {
    let (fixture, mut rng) = (Fixture::default(), Random::seed_from_u64(2));
    for case in 0..6 {
        let world = long_world(&mut rng, [3, 9][case / 3], case % 3, &[2100, 1, 1200]);
        let cuts: &[i64] = if case % 2 == 0 { &[] } else { &[37, 1500, 2101] };
        let drawn = draw(&fixture.store_in_parts("s", &world, cuts), 5, 7, Scope::default());
        for runs in world.entities() {
            for (sample, path) in (0..).zip(&drawn[&runs[0].entity]) {
                let plain: Vec<_> = runs.iter().flat_map(|run| plain_draw(run, 7, sample)).collect();
                assert!(*path == plain, "sample {sample} of {} in case {case}", runs[0].entity);
            }
        }
    }
}

#[test]
fn a_draw_depends_on_the_seed_but_not_on_the_count_or_the_scope() {
    let (fixture, mut rng) = (Fixture::default(), Random::seed_from_u64(3));
    let stream = fixture.store("s", &long_world(&mut rng, 4, 0, &[1500, 1500]));
    // So many that they take several tasks and batches.
    let all = draw(&stream, 100, 5, Scope::default());
    let some = draw(&stream, 95, 5, period(1100, 2000));
    assert!(some["e0"].iter().zip(&all["e0"]).all(|(some, all)| some[..] == all[1100..2000]));
    let alone = draw(&stream, 2, 5, Scope { entities: vec!["e1".into()], ..Scope::default() });
    assert_eq!(alone.into_iter().collect::<Vec<_>>(), [("e1".to_owned(), all["e1"][..2].to_vec())]);
    assert!(!all["e0"].contains(&draw(&stream, 1, 6, Scope::default())["e0"][0]));
}

#[test]
fn an_entity_longer_than_a_task_keeps_its_order_on_any_threads() {
    let run = Run::steady(&[1.0, 0.0], &[vec![0.0, 1.0], vec![1.0, 0.0]], 135_001);
    let timed = |first| TimedRun { entity: "e0".into(), times: (first..first + 135_001).collect(), run: run.clone() };
    let world = World { states: 2, form: Form::Transitions, runs: vec![timed(0), timed(135_001)] };
    let alternating: Vec<_> = (0..270_002).map(|step| step % 135_001 % 2).collect();
    let fixture = Fixture::default();
    let stream = fixture.store("s", &world);
    assert!(draw(&stream, 2, 0, Scope::default())["e0"] == [&alternating[..]; 2]);

    // A run outgrows each thread's share of this budget, and so is worked out alone.
    let context = Context::default().with_memory(64 << 20).unwrap();
    let threads = rayon::ThreadPoolBuilder::new().num_threads(64).build().unwrap();
    let scope = Scope::default();
    for question in [Question::BestPath(scope.clone()), Question::SamplePaths { count: 1, seed: 0, scope }] {
        assert!(states(&threads.install(|| Answer::of(question.ask(&stream, &context).unwrap()))) == alternating);
    }
}

#[test]
fn a_count_out_of_range_is_refused() {
    let fixture = Fixture::default();
    let stream = fixture.store("s", &World::random(&mut Random::seed_from_u64(4), 1, 2, 3, 1));
    for count in [0, usize::MAX] {
        let refusal =
            Question::SamplePaths { count, seed: 0, scope: Scope::default() }.ask(&stream, &Context::default());
        assert!(refusal.err().unwrap().to_string().contains("from 1 to 10000000"));
    }
}

#[test]
fn the_best_path_is_the_likeliest_and_a_scope_only_chooses_its_rows() {
    let (fixture, mut rng) = (Fixture::default(), Random::seed_from_u64(5));
    for _ in 0..30 {
        let world = World::random(&mut rng, 3, 3, 6, 2);
        let stream = fixture.store("s", &world);
        let best = states(&ask(&stream, Question::BestPath(Scope::default())));
        let mut rest = best.as_slice();
        for timed in &world.runs {
            let (own, listed) = (rest.split_off(..timed.times.len()).unwrap(), paths(&timed.run));
            let p = listed.iter().find(|(path, _)| path == own).unwrap().1;
            assert!(listed.iter().all(|&(_, other)| other < p + 1e-5), "{own:?} in {world:?}");
        }
        let steps = world.runs.iter().flat_map(|timed| timed.times.iter().copied()).zip(best);
        let (times, chosen): (Vec<_>, Vec<_>) = steps.filter(|(time, _)| (2..5).contains(time)).unzip();
        let part = ask(&stream, Question::BestPath(period(2, 5)));
        assert_eq!((part.integers("time").into_iter().flatten().collect(), states(&part)), (times, chosen));
    }
}

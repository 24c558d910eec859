//! Visits that are ruled out by how little has entered a loop, against the reference matcher.

use markhive_datasets::random::{Expression, Random, Reference, RngExt, SeedableRng};
use markhive_engine::{MatchOptions, Plan};

use super::chains::{Background, RARE};
use super::{ask, exact_p, figure, loops, none_of, one_of, repeated, sequence, world};
use crate::worlds::{Fixture, Form, TOLERANCE};

/// These have several steps before or after their loop, or open with a common state.
fn longer_loops() -> Vec<Expression> {
    let ([a, c, common], any) = ([0, 2, RARE].map(|state| move || one_of(&[state])), || none_of(&[]));
    let exactly = |count| Expression::Repeat(any().into(), count, Some(count));
    vec![
        sequence([common(), a(), repeated(none_of(&[1]), 0), c()]),
        sequence([common(), exactly(20), a(), repeated(none_of(&[0]), 0), c()]),
        sequence([a(), repeated(any(), 0), c(), exactly(3), common()]),
        sequence([common(), repeated(none_of(&[RARE, 1]), 0), c()]),
        sequence([one_of(&[0, 1]), repeated(any(), 1), c(), c()]),
        sequence([a(), repeated(none_of(&[1]), 0), common()]),
    ]
}

#[test]
fn no_row_is_lost_even_just_above_the_threshold() {
    let (fixture, mut rows) = (Fixture::default(), 0);
    for seed in 0..12 {
        let rng = &mut Random::seed_from_u64(seed);
        let background = [Background::Forgetful, Background::Independent, Background::Slow][seed as usize % 3];
        let mut run = |steps: usize| {
            // Each burst is of one rare state, with a strength of its own. Many lie at the edges of tiles and segments.
            let mut weights = vec![[0.0; RARE]; steps];
            for _ in 0..steps / 400 {
                let (state, edge) = (rng.random_range(0..RARE), [1, 16, 1024][rng.random_range(0..3)]);
                let end = rng.random_range(0..steps).next_multiple_of(edge).min(steps);
                let strength = 10f64.powf([-2.5, -1.0, 0.5][state] + rng.random_range(0.0..3.0));
                weights[end.saturating_sub(rng.random_range(1..5))..end]
                    .iter_mut()
                    .for_each(|own| own[state] = strength);
            }
            background.weighted(rng, steps, |step, state| weights[step].get(state).copied().unwrap_or(1.0))
        };
        let form = if background == Background::Independent { Form::Independent } else { Form::Transitions };
        let world = world(form, vec![("e0", run(5000)), ("e0", run(6000)), ("e1", run(16_000))]);
        let stream = fixture.store_in_parts("s", &world, if seed % 2 == 0 { &[] } else { &[4096, 9216] });
        for expression in loops().into_iter().chain(longer_loops()) {
            let Some(exact) = exact_p(&world, &mut Reference::new(&expression)) else { continue };
            let mut likely: Vec<_> = exact.values().copied().filter(|&p| p > 2e-4).collect();
            likely.sort_by(|a, b| b.total_cmp(a));
            for min_p in [0, 3, 10, 30].into_iter().filter_map(|rank| Some(likely.get(rank)? - 2.0 * TOLERANCE)) {
                let options = MatchOptions { plan: Plan::Bitmap, min_p: Some(min_p), ..MatchOptions::default() };
                let found = ask(&stream, &expression.to_string(), &options).unwrap().0.by(&["entity", "time"], "p");
                let case = format!("seed {seed}, `{expression}` at {min_p}");
                for (step, exact) in exact.iter().filter(|&(_, &p)| p > min_p + TOLERANCE) {
                    assert!(found.contains_key(step), "{case} lacks {step}, where p is {exact}");
                }
                assert!(found.iter().all(|(step, p)| (p - exact[step]).abs() <= TOLERANCE), "{case}");
                rows += found.len();
            }
        }
    }
    assert!(rows > 2000, "only {rows} rows were checked");
}

#[test]
fn a_likely_ending_costs_no_walk_after_unlikely_beginnings() {
    let (fixture, rng) = (Fixture::default(), &mut Random::seed_from_u64(1));
    let run = Background::Forgetful.weighted(rng, 40_000, |step, state| match (state, step % 5000) {
        (0, 100) => 0.05,
        (2, 4000) => 500.0,
        _ => f64::from(state >= RARE),
    });
    let stream = fixture.store("s", &world(Form::Transitions, vec![("e", run)]));
    for (min_p, rows, walks) in [(0.1, 0, false), (1e-4, 8, true)] {
        let options = MatchOptions { min_p: Some(min_p), ..MatchOptions::default() };
        let (answer, explanation) = ask(&stream, "s0 .* s2", &options).unwrap();
        assert_eq!((answer.0.num_rows(), figure(&explanation, "jumped:") > 0), (rows, walks), "{explanation}");
    }
}

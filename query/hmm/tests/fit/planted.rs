//! Fitting readings that were drawn from a known model.

use std::f64::consts::{PI, TAU};

use markhive_hmm::{Column, Covariance, EmissionType, Fitter, Settings};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;
use serde_json::json;

use crate::{MISSING, Outcome, Sequence, assert_near, fit_with, flat, improve, numeric_columns};

const TYPES: [Option<EmissionType>; 6] =
    [None, None, Some(EmissionType::Poisson), Some(EmissionType::Gamma), Some(EmissionType::VonMises), None];

fn exponential(rng: &mut Rng) -> f64 {
    -(1.0 - rng.random::<f64>()).ln()
}

fn normal(rng: &mut Rng) -> f64 {
    (2.0 * exponential(rng)).sqrt() * (TAU * rng.random::<f64>()).cos()
}

fn poisson(rng: &mut Rng, rate: f64) -> f64 {
    let mut left = rate;
    (0..)
        .take_while(|_| {
            left -= exponential(rng);
            left > 0.0
        })
        .count() as f64
}

fn von_mises(rng: &mut Rng, mean: f64, concentration: f64) -> f64 {
    loop {
        let angle = rng.random_range(-PI..PI);
        if rng.random_bool((concentration * ((angle - mean).cos() - 1.0)).exp()) {
            return angle;
        }
    }
}

/// Runs of unequal length, of a chain that stays with probability 0.95.
fn draw(runs: usize, states: usize, mut reading: impl FnMut(&mut Rng, usize) -> Vec<f64>) -> Vec<Sequence> {
    let rng = &mut Rng::seed_from_u64(7);
    let run = |number: usize| {
        let (mut run, mut state) = (Sequence::default(), number % states);
        for _ in 0..1_000 + 100 * number {
            let values = reading(rng, state);
            run.width = values.len();
            run.values.extend(values);
            state = if rng.random_bool(0.95) { state } else { (state + rng.random_range(1..states)) % states };
        }
        run
    };
    (0..runs).map(run).collect()
}

/// A column of every type, with a tenth of the values missing.
fn mixed(runs: usize) -> Vec<Sequence> {
    draw(runs, 2, |rng, state| {
        let (first, shift) = (normal(rng), state as f64);
        let length: f64 = (0..2 + 3 * state).map(|_| 0.5 * exponential(rng)).sum();
        let values = [
            first + 2.0 * shift,
            0.8 * first + 0.6 * normal(rng) - shift,
            poisson(rng, [6.0, 2.0][state]),
            if rng.random_bool([0.2, 0.05][state]) { 0.0 } else { length },
            von_mises(rng, [3.0, 0.0][state], [1.0, 8.0][state]),
            rng.random_bool([0.3, 0.9][state]).into(),
        ];
        values.map(|value| if rng.random_bool(0.1) { MISSING } else { value }).into()
    })
}

fn search(runs: &[Sequence], form: Covariance, iterations: usize) -> Outcome {
    let settings = Settings { iterations, ..Settings::default() };
    fit_with(runs, &numeric_columns(6), &TYPES, settings, |fitter| fitter.search(2, Some(form), 2, 0)).unwrap()
}

#[test]
fn every_type_of_emission_is_recovered() {
    let Outcome { json, fit, .. } = search(&mixed(16), Covariance::Full, 100);
    assert!(fit.converged);
    assert_eq!(json["states"], json!(["s1", "s2"]));
    assert_near(&json["transition"], &[0.95, 0.05, 0.05, 0.95], 0.01);
    for (emission, field, expected) in [
        (0, "mean", &[0.0, 0.0, 2.0, -1.0][..]),
        (0, "covariance", &[1.0, 0.8, 0.8, 1.0, 1.0, 0.8, 0.8, 1.0]),
        (1, "rate", &[6.0, 2.0]),
        (2, "shape", &[2.0, 5.0]),
        (2, "scale", &[0.5, 0.5]),
        (2, "zero", &[0.2, 0.05]),
        (3, "mean", &[3.0, 0.0]),
        (3, "concentration", &[1.0, 8.0]),
        (4, "p", &[0.7, 0.3, 0.1, 0.9]),
    ] {
        assert_near(&json["emissions"][emission][field], expected, 0.04);
    }
}

#[test]
fn no_round_lowers_the_likelihood() {
    let runs = mixed(2);
    for form in [Covariance::Diagonal, Covariance::Full] {
        let mut fit = search(&runs, form, 0).fit;
        let first = fit.log_likelihood;
        for _ in 0..15 {
            let next = improve(&fit.model, &runs, 1).unwrap().fit;
            assert!(next.log_likelihood >= fit.log_likelihood - 1e-8, "{next:?} after {fit:?}");
            fit = next;
        }
        assert!(fit.log_likelihood > first + 100.0);
    }
}

#[test]
fn threads_do_not_change_the_result() {
    let runs = mixed(24);
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| search(&runs, Covariance::Diagonal, 3).json)
    };
    assert_eq!(on(1), on(3));
}

#[test]
fn states_that_differ_only_in_spread_are_found() {
    let runs = draw(6, 2, |rng, state| vec![normal(rng) * [0.01, 0.03][state]]);
    let search = |fitter: &Fitter| fitter.search(2, None, 2, 0);
    let Outcome { json, .. } = fit_with(&runs, &numeric_columns(1), &[], Settings::default(), search).unwrap();
    let mut spreads: Vec<f64> = flat(&json["emissions"][0]["covariance"]).iter().map(|v| v.sqrt()).collect();
    spreads.sort_by(f64::total_cmp);
    assert_near(&json!(spreads), &[0.01, 0.03], 0.001);
}

#[test]
fn states_are_found_from_symbols_alone() {
    let runs = draw(8, 5, |rng, state| vec![if rng.random_bool(0.6) { state } else { rng.random_range(0..5) } as f64]);
    let columns = [Column::new("c".to_owned(), Some((0..5).map(|symbol| symbol.to_string()).collect()))];
    let Outcome { json, .. } =
        fit_with(&runs, &columns, &[], Settings::default(), |fitter| fitter.search(5, None, 1, 0)).unwrap();
    let expected: Vec<f64> = (0..25).map(|entry| if entry % 6 == 0 { 0.68 } else { 0.08 }).collect();
    assert_near(&json["emissions"][0]["p"], &expected, 0.04);
}

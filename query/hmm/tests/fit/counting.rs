//! Fitting from labels.

use markhive_hmm::{Column, Covariance, EmissionType, Fitter, Settings};
use serde_json::json;

use crate::{MISSING, Outcome, Sequence, assert_near, fit_with, numeric_columns};

const HIDDEN: u32 = u32::MAX;

fn count_one_state(width: usize, values: &[f64], emission: Option<EmissionType>, form: Covariance) -> Outcome {
    let runs = [Sequence { labels: vec![0; values.len() / width], ..Sequence::new(width, values) }];
    let (columns, labels) = (numeric_columns(width), ["only".to_owned()]);
    fit_with(&runs, &columns, &[emission], Settings::default(), |fitter| fitter.count(&labels, Some(form))).unwrap()
}

#[test]
fn hidden_steps_count_nothing_and_the_pseudo_count_covers_the_unseen() {
    let run = Sequence { labels: vec![1, 1, HIDDEN, 0, 0, 1], ..Sequence::new(1, &[0.0, 0.0, 2.0, 1.0, MISSING, 0.0]) };
    let columns = [Column::new("c".to_owned(), Some(["x", "y", "z"].map(String::from).into()))];
    let settings = Settings { pseudo_count: 1.0, ..Settings::default() };
    let labels = ["10", "9"].map(String::from);
    let Outcome { json, fit, notices } =
        fit_with(&[run], &columns, &[], settings, |fitter| fitter.count(&labels, None)).unwrap();
    assert_eq!(json["states"], json!(["9", "10"]));
    assert_near(&json["initial"], &[2.0 / 3.0, 1.0 / 3.0], 1e-12);
    assert_near(&json["transition"], &[2.0 / 3.0, 1.0 / 3.0, 0.5, 0.5], 1e-12);
    assert_near(&json["emissions"][0]["p"], &[4.0 / 6.0, 1.0 / 6.0, 1.0 / 6.0, 0.25, 0.5, 0.25], 1e-12);
    assert_eq!(fit.parameters, 7);
    assert!(notices.contains("categorical for `c`") && notices.contains("a pseudo-count of 1"), "{notices}");
}

#[test]
fn a_large_mean_costs_the_variance_no_digits() {
    let Outcome { json, .. } = count_one_state(1, &[1e12 + 1.0, 1e12 + 2.0, 1e12 + 3.0], None, Covariance::Full);
    assert_near(&json["emissions"][0]["covariance"], &[2.0 / 3.0], 1e-12);
}

#[test]
fn zeros_and_ones_are_symbols() {
    let Outcome { json, .. } = count_one_state(1, &[0.0, 1.0, 1.0, 1.0], None, Covariance::Full);
    let expected = json!({"type": "categorical", "column": "c0", "symbols": ["0", "1"], "p": [[0.25, 0.75]]});
    assert_eq!(json["emissions"][0], expected);
}

#[test]
fn constant_and_repeated_columns_meet_the_floor() {
    let values = [5.0, 2.0, 2.0, 5.0, 6.0, 6.0];
    let Outcome { json, notices, .. } = count_one_state(3, &values, None, Covariance::Full);
    assert_near(&json["emissions"][0]["covariance"], &[1e-6, 0.0, 0.0, 0.0, 4.0, 4.0, 0.0, 4.0, 4.000004], 1e-12);
    assert!(notices.contains("raised to the floor: `c0`, `c2`"), "{notices}");
    let Outcome { json, .. } = count_one_state(3, &values, None, Covariance::Diagonal);
    assert_near(&json["emissions"][0]["covariance"], &[1e-6, 0.0, 0.0, 0.0, 4.0, 0.0, 0.0, 0.0, 4.0], 1e-12);

    for (emission, field) in [(EmissionType::Gamma, "shape"), (EmissionType::VonMises, "concentration")] {
        let Outcome { json, .. } = count_one_state(1, &[2.0; 4], Some(emission), Covariance::Full);
        assert_near(&json["emissions"][0][field], &[1e6], 1e-9);
    }
}

#[test]
fn a_gap_is_filled_from_the_columns_that_were_read() {
    // The likeliest mean of the second column lies on its regression line, 0.3 + 1.8 x, at the first's mean of 2.
    let values = [0.0, 0.0, 1.0, 3.0, 2.0, 3.0, 3.0, 6.0, 4.0, MISSING].repeat(3);
    let Outcome { json, .. } = count_one_state(2, &values, None, Covariance::Full);
    assert_near(&json["emissions"][0]["mean"], &[2.0, 3.9], 1e-4);
    assert_near(&json["emissions"][0]["covariance"], &[2.0, 3.6, 3.6, 6.93], 1e-4);
}

#[test]
fn a_state_with_no_reading_in_a_column_is_named() {
    let notices = |last| {
        let values = [1.0, 2.0, 2.0, 5.0, 4.0, 7.0, 8.0, MISSING, 9.0, last];
        let (runs, labels) = ([Sequence { labels: vec![1, 1, HIDDEN, 0, 0], ..Sequence::new(2, &values) }], ["z", "a"]);
        let count = |fitter: &Fitter| fitter.count(&labels.map(String::from), None);
        fit_with(&runs, &numeric_columns(2), &[], Settings::default(), count).unwrap().notices
    };
    assert!(notices(MISSING).contains("state `z` has no reading in `c1`,") && !notices(MISSING).contains("`a` has no"));
    assert!(!notices(3.0).contains("has no reading"));
}

#[test]
fn the_pseudo_count_gives_a_gamma_some_zeros() {
    let runs = [Sequence { labels: vec![0, 0], ..Sequence::new(1, &[1.0, 2.0]) }];
    let (settings, types) = (Settings { pseudo_count: 1.0, ..Settings::default() }, [Some(EmissionType::Gamma)]);
    let outcome = fit_with(&runs, &numeric_columns(1), &types, settings, |fitter| fitter.count(&["a".into()], None));
    assert_near(&outcome.unwrap().json["emissions"][0]["zero"], &[0.25], 1e-12);
}

//! Single rounds of Baum-Welch.

use markhive_hmm::Model;
use serde_json::{Value, json};

use crate::{MISSING, Sequence, assert_near, improve, two_states, usual_chain};

const X: f64 = 0.0;
const Y: f64 = 1.0;
const SHOWS: [[f64; 2]; 2] = [[0.9, 0.1], [0.2, 0.8]];

fn symbols(p: [[f64; 2]; 2]) -> Value {
    json!([{"type": "categorical", "column": "c", "symbols": ["x", "y"], "p": p}])
}

fn score(model: &Model, runs: &[&[f64]]) -> Value {
    let runs: Vec<_> = runs.iter().map(|values| Sequence::new(1, values)).collect();
    improve(model, &runs, 0).unwrap().fit.log_likelihood.into()
}

#[test]
fn the_likelihood_restarts_with_each_run_and_passes_over_gaps() {
    let model = usual_chain(symbols(SHOWS));
    assert_near(&score(&model, &[&[X, Y], &[X, Y, X]]), &[-3.782471], 1e-6);
    assert_near(&score(&model, &[&[X, MISSING, Y]]), &[0.2363f64.ln()], 1e-9);
    assert_near(&score(&model, &[&[X, Y].repeat(1_000)]), &[-1695.760515], 1e-9);
}

#[test]
fn a_gaussian_round_equals_hmmlearn() {
    let covariance = json!([[[1, 0.2], [0.2, 1]], [[1, 0], [0, 2]]]);
    let model = usual_chain(
        json!([{"type": "gaussian", "columns": ["u", "v"], "mean": [[0, 0], [1, 1]], "covariance": covariance}]),
    );
    let runs = [&[0.1, 0.3, 1.2, 0.8, 0.9, 1.9, -0.4, 0.2][..], &[0.3, -0.5, 1.6, 1.1, 0.7, 1.4]];
    let next = improve(&model, &runs.map(|values| Sequence::new(2, values)), 1).unwrap();
    assert_near(&next.json["initial"], &[0.7349063926, 0.2650936074], 1e-9);
    assert_near(&next.json["transition"], &[0.525247687, 0.474752313, 0.3645117901, 0.6354882099], 1e-9);
    let emission = &next.json["emissions"][0];
    assert_near(&emission["mean"], &[0.4282786481, 0.4941978201, 0.8536097337, 1.0222375199], 1e-9);
    assert_near(&emission["covariance"][1], &[0.3113640323, 0.1757757323, 0.1757757323, 0.4720224224], 1e-9);
    assert_near(&next.fit.log_likelihood.into(), &[-12.7500169596], 1e-9);
    assert_eq!(next.fit.parameters, 13);
}

#[test]
fn zeros_stay_zero() {
    let model = two_states([1.0, 0.0], [[0.5, 0.5], [0.0, 1.0]], symbols(SHOWS));
    assert_near(&score(&model, &[&[X, Y, X]]), &[0.09675f64.ln()], 1e-9);
    let next = improve(&model, &[Sequence::new(1, &[X, X, Y, X, Y, Y])], 5).unwrap();
    assert_near(&json!([next.json["initial"], next.json["transition"][1]]), &[1.0, 0.0, 0.0, 1.0], 0.0);
    assert_eq!(next.fit.parameters, 3);
    assert!(next.notices.contains("had not converged by round 5"), "{}", next.notices);
}

#[test]
fn a_state_that_is_never_left_keeps_its_row() {
    let model = two_states([0.5; 2], [[0.5; 2]; 2], symbols([[1.0, 0.0], [0.0, 1.0]]));
    let next = improve(&model, &[Sequence::new(1, &[X, X, Y])], 1).unwrap();
    assert_near(&next.json["transition"], &[0.5; 4], 1e-12);
    // No run began in `B`, yet one still can.
    assert_near(&score(&next.fit.model, &[&[Y]]), &[1e-30f64.ln()], 1e-9);
    assert!(next.notices.contains("never left, whose moves do not come from the readings: `B`"), "{}", next.notices);
}

#[test]
fn a_state_with_no_weight_stays_as_it_was() {
    let model =
        usual_chain(json!([{"type": "gaussian", "columns": ["x"], "mean": [[0], [1e4]], "covariance": [[1], [2]]}]));
    let next = improve(&model, &[Sequence::new(1, &[1.0, 2.0, 3.0])], 3).unwrap();
    assert_near(&next.json["emissions"][0]["mean"], &[2.0, 1e4], 1e-12);
    assert_near(&next.json["emissions"][0]["covariance"], &[2.0 / 3.0, 2.0], 1e-12);
    assert!(next.notices.contains("no weight, whose numbers do not come from the readings: `B`"), "{}", next.notices);
}

#[test]
fn bad_readings_are_named() {
    let model = usual_chain(json!([{"type": "poisson", "column": "n", "rate": [0, 0]}]));
    let error = |values: &[f64]| improve(&model, &[Sequence::new(1, values)], 1).unwrap_err().to_string();
    assert!(error(&[0.0, 0.0, 1.0]).starts_with("step:2: the model gives this reading no chance"));
    assert!(error(&[0.0, -1.0]).starts_with("step:1: -1.0 in `n` is negative"));
}

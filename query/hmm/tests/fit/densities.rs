//! Each emission's likelihoods, against SciPy's.

use markhive_hmm::{Model, PassError, Readings, particles, smooth};
use markhive_types::Context;
use serde_json::{Value, json};

use crate::{MISSING, assert_near, usual_chain};

/// The log-likelihood, and each step's probability of the first state.
fn smoothed(model: &Model, values: &[f64]) -> Result<(f64, Vec<f64>), PassError> {
    let mut first = Vec::new();
    let log_likelihood = smooth(model, &Readings { width: model.columns().len(), values }, None, 100, |_, step| {
        first.push(step.marginal.iter().filter(|&&(state, _)| state == 0).map(|&(_, p)| p).sum());
        Ok(())
    })?;
    Ok((log_likelihood, first))
}

fn one_state(emission: &Value) -> Model {
    let model = json!({"states": ["a"], "initial": [1], "transition": [[1]], "emissions": [emission]});
    Model::from_json(&Model::from_json(&model.to_string()).unwrap().to_json()).unwrap()
}

/// Smoothing takes many steps at a time, and particles take one.
#[track_caller]
fn assert_log_density(emission: &Value, values: &[f64], expected: f64) {
    let (model, run) = (one_state(emission), Readings { width: values.len(), values });
    let singly = particles(&model, &run, 1, 0, &Context::default(), |_, _| Ok(())).unwrap();
    assert_near(&json!([smoothed(&model, &values.repeat(300)).unwrap().0 / 300.0, singly]), &[expected; 2], 1e-8);
}

#[test]
fn counts_are_poisson() {
    let emission = json!({"type": "poisson", "column": "n", "rate": [2.5]});
    for (count, expected) in [(0.0, -2.5), (3.0, -1.54288727), (1000.0, -4998.33745), (MISSING, 0.0)] {
        assert_log_density(&emission, &[count], expected);
    }
    let silent = json!({"type": "poisson", "column": "n", "rate": [0]});
    assert_log_density(&silent, &[0.0], 0.0);
    assert!(matches!(smoothed(&one_state(&silent), &[0.0, 1.0]), Err(PassError::Impossible { step: 1 })));
}

#[test]
fn lengths_are_gamma_with_a_mass_at_zero() {
    let emission = json!({"type": "gamma", "column": "d", "shape": [2.5], "scale": [1.5], "zero": [0.1]});
    for (length, expected) in [(0.3, -3.40966536), (7.0, -3.1515076), (0.0, 0.1f64.ln()), (MISSING, 0.0)] {
        assert_log_density(&emission, &[length], expected);
    }
}

#[test]
fn angles_are_von_mises_at_any_concentration() {
    let uniform = -std::f64::consts::TAU.ln();
    for (angle, concentration, expected) in [
        (1.0, 0.0, uniform),
        (1.0, 2.0, -0.906705484),
        (-3.0, 29.9, -57.124317327),
        (0.6, 30.1, 0.6287250995),
        (0.51, 5000.0, 3.089635143),
    ] {
        let emission = json!({"type": "von_mises", "column": "a", "mean": [0.5], "concentration": [concentration]});
        assert_log_density(&emission, &[angle], expected);
    }
}

#[test]
fn a_gaussian_marginalises_its_missing_columns() {
    let (columns, mean) = (["u", "v", "w"], [[1, 2, 3]]);
    let gaussian = |form: Value| json!({"type": "gaussian", "columns": columns, "mean": mean, "covariance": [form]});
    let full = gaussian(json!([[2, 0.6, -0.4], [0.6, 1, 0.3], [-0.4, 0.3, 1.5]]));
    assert_log_density(&full, &[0.5, 3.0, 1.0], -6.966912616);
    assert_log_density(&full, &[0.5, MISSING, 1.0], -3.975095994);
    assert_log_density(&full, &[MISSING; 3], 0.0);
    assert_log_density(&gaussian(json!([2, 1, 1.5])), &[0.5, MISSING, 1.0], -1.32801212 - 2.45500442);
}

#[test]
fn a_far_outlier_does_not_underflow() {
    let model =
        usual_chain(json!([{"type": "gaussian", "columns": ["x"], "mean": [[0], [1]], "covariance": [[[1]], [[1]]]}]));
    let (log_likelihood, first) = smoothed(&model, &[0.0, 50.0, 0.0]).unwrap();
    assert!((log_likelihood + 1204.648296).abs() < 1e-6);
    assert_near(&json!(first), &[0.552881, 0.0, 0.523616], 1e-6);
    assert!(smoothed(&model, &[0.0, 1e9, -1e9]).unwrap().0.is_finite());
}

#[test]
fn outside_likelihoods_stand_for_any_emission() {
    let plain = usual_chain(json!([{"type": "likelihood", "columns": ["a", "b"]}]));
    let (log_likelihood, first) = smoothed(&plain, &[0.9, 0.2, MISSING, 0.5, 0.1, 0.8]).unwrap();
    assert_near(&json!([log_likelihood.exp(), first]), &[0.2363, 0.852391, 0.537876, 0.157004], 1e-6);

    let classifier = usual_chain(json!([{"type": "likelihood", "columns": ["a", "b"], "prior": [0.25, 0.75]}]));
    let (_, first) = smoothed(&classifier, &[0.6, 0.4, 0.04, 0.96, 0.6, 0.4]).unwrap();
    assert_near(&json!(first), &[0.810521, 0.259708, 0.792344], 1e-6);
}

//! Small cases whose answers are known to six decimals.

use markhive_hmm::{Model, PassError, Readings, smooth};
use markhive_types::{Error, ErrorKind};

use crate::{Hmm, MISSING, Run, assert_near};

const X: f64 = 0.0;
const Y: f64 = 1.0;
const EMISSION: [[f64; 2]; 2] = [[0.9, 0.1], [0.2, 0.8]];

fn two_states() -> Hmm {
    Hmm::new([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], EMISSION)
}

#[test]
fn three_steps_have_two_joint_tables() {
    let run = two_states().stored(&[X, Y, X]);
    assert_near(&[run.log_likelihood], &[-2.217050]);
    assert_near(&run.column(0), &[0.810521, 0.259708, 0.792344]);
    assert_near(
        &run.joints.concat(),
        &[0.239438, 0.571082, 0.020270, 0.169210, 0.237125, 0.022583, 0.555219, 0.185073],
    );
}

#[test]
fn paths_follow_the_posterior_moves() {
    let run = two_states().stored(&[X, Y, X]);
    assert_near(&[run.joints[0][0] / run.marginals[0][0]], &[0.295413]);
    let stays = run.joints[0][0] * run.joints[1][0] / run.marginals[1][0];
    let changes: f64 = run.joints.iter().map(|joint| joint[1] + joint[2]).sum();
    assert_near(&[stays, changes], &[0.218617, 1.169155]);
}

#[test]
fn a_long_run_does_not_underflow() {
    assert_near(&[two_states().stored(&[X, Y].repeat(1_000)).log_likelihood], &[-1695.760515]);
}

#[test]
fn a_far_outlier_does_not_underflow() {
    let model = Model::from_json(
        r#"{"states": ["a", "b"], "initial": [0.6, 0.4], "transition": [[0.7, 0.3], [0.4, 0.6]], "emissions":
            [{"type": "gaussian", "columns": ["x"], "mean": [[0], [1]], "covariance": [[[1]], [[1]]]}]}"#,
    )
    .unwrap();
    for (outlier, log_likelihood) in [(50.0, -1204.648296), (1000.0, -499_004.648296)] {
        let mut run = Run::default();
        let found = smooth(&model, &Readings { width: 1, values: &[0.0, outlier, 0.0] }, None, 3, |_, step| {
            run.push(2, step);
            Ok(())
        });
        assert_near(&[found.unwrap()], &[log_likelihood]);
        assert_near(&run.column(0), &[0.552881, 0.0, 0.523616]);
    }
}

#[test]
fn forbidden_moves_stay_exactly_impossible() {
    let run = Hmm::new([1.0, 0.0], [[0.5, 0.5], [0.0, 1.0]], EMISSION).stored(&[X, Y, X]);
    assert_near(&run.column(0), &[1.0, 0.255814, 0.209302]);
    assert_near(&[run.log_likelihood.exp()], &[0.09675]);
    assert_eq!(run.joints[1][2], 0.0);
}

#[test]
fn time_advances_over_a_missing_reading() {
    let run = two_states().stored(&[X, MISSING, Y]);
    assert_near(&run.column(0), &[0.852391, 0.537876, 0.157004]);
    assert_near(&[run.log_likelihood.exp()], &[0.2363]);
}

#[test]
fn each_run_restarts_the_chain() {
    let of = |readings: &[f64]| two_states().smooth(readings).unwrap().log_likelihood;
    assert_near(&[of(&[X, Y]) + of(&[X, Y, X]), of(&[X, Y, X, Y, X]), of(&[])], &[-3.782471, -3.914644, 0.0]);
}

#[test]
fn impossible_readings_name_their_first_step() {
    let hmm = Hmm::new([1.0, 0.0], [[0.5, 0.5], [0.0, 1.0]], [[1.0, 0.0], [0.0, 1.0]]);
    assert!(matches!(hmm.smooth(&[Y, Y]), Err(PassError::Impossible { step: 0 })));
    assert!(matches!(hmm.smooth(&[X, Y, MISSING, X, Y, X]), Err(PassError::Impossible { step: 3 })));
}

#[test]
fn the_callers_error_stops_the_run() {
    let result = smooth(&two_states().model(), &Readings { width: 1, values: &[X, Y] }, None, 2, |_, _| {
        Err(Error::limit("full"))
    });
    assert!(matches!(result, Err(PassError::Other(error)) if error.kind() == ErrorKind::Limit));
}

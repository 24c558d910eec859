//! Continuing a smoothed run with more readings.

use markhive_hmm::{PassError, smooth, unchanged_steps};
use markhive_types::chain::StateId;

use crate::twin::random_case;
use crate::{Hmm, Run, assert_near};

#[test]
fn a_run_that_is_continued_from_its_last_unchanged_step_equals_the_whole() {
    let mut continued = 0;
    for seed in 0..300 {
        let (hmm, readings) = random_case(seed);
        let (model, width) = (hmm.model(), hmm.emissions.len());
        let common = readings.len() / width * 2 / 3;
        let (Ok(whole), old) = (hmm.smooth(&readings), &readings[..common * width]) else { continue };
        let kept = unchanged_steps(&model, &hmm.run(old), &hmm.run(&readings), common).unwrap();
        if kept == 0 {
            continue;
        }
        let Run { mut marginals, mut joints, .. } = hmm.smooth(old).unwrap();
        marginals.truncate(kept);
        joints.truncate(kept - 1);
        let before: Vec<(StateId, f64)> = (0..).zip(marginals[kept - 1].clone()).filter(|&(_, p)| p > 0.0).collect();
        let mut run = Run { marginals, joints, log_likelihood: 0.0 };
        let of_rest = smooth(&model, &hmm.run(&readings[kept * width..]), Some(&before), 1 << 30, |_, step| {
            run.push(hmm.initial.len(), step);
            Ok(())
        });
        assert!(of_rest.unwrap().is_finite());
        assert_near(&run.marginals.concat(), &whole.marginals.concat());
        assert_near(&run.joints.concat(), &whole.joints.concat());
        continued += 1;
    }
    assert!(continued > 80, "{continued}");
}

#[test]
fn new_readings_reach_back_as_far_as_the_chain_remembers() {
    let readings = [0.0, 1.0, 1.0].repeat(100);
    let kept = |moves| {
        let hmm = Hmm::new([0.6, 0.4], moves, [[0.9, 0.1], [0.2, 0.8]]);
        unchanged_steps(&hmm.model(), &hmm.run(&readings[..290]), &hmm.run(&readings), 290).unwrap()
    };
    assert_eq!(kept([[0.5, 0.5], [0.5, 0.5]]), 290);
    assert!((270..285).contains(&kept([[0.7, 0.3], [0.4, 0.6]])));
    assert_eq!(kept([[1.0, 0.0], [0.0, 1.0]]), 0);
}

#[test]
fn the_step_before_decides_what_is_likely_and_what_is_possible() {
    let hmm = Hmm::new([1.0, 0.0], [[0.5, 0.5], [0.0, 1.0]], [[1.0, 0.0], [0.0, 1.0]]);
    let after = |state, readings| smooth(&hmm.model(), &hmm.run(readings), Some(&[(state, 1.0)]), 9, |_, _| Ok(()));
    assert_near(&[after(0, &[0.0, 1.0, 1.0]).unwrap().exp()], &[0.25]);
    assert!(matches!(after(1, &[0.0, 1.0]), Err(PassError::Impossible { step: 0 })));
}

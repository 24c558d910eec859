//! Runs in which something tiny turns out to matter.

use markhive_hmm::smooth;
use markhive_types::chain::StepMoves;

use crate::{Hmm, assert_near};

#[test]
fn a_certain_state_may_have_a_tiny_weight() {
    // The readings favour the last state by 1e71 a step, but it is two moves away.
    let moves = [[0.5, 0.5, 0.0], [0.0, 0.5, 0.5], [0.0, 0.0, 1.0]];
    let hmm = Hmm::new([1.0, 0.0, 0.0], moves, [[1.0, 1e-71], [1.0, 1e-71], [0.0, 1.0]]);
    let run = hmm.stored(&[0.0, 1.0, 1.0]);
    assert_near(&run.column(1), &[0.0, 1.0, 0.0]);
    assert_near(&run.joints.concat(), &hmm.twin(&[0.0, 1.0, 1.0]).joints.concat());
}

#[test]
fn weights_that_f32_cannot_hold_survive_storage() {
    // Both states are even, the first by its prior and the second by its readings.
    let hmm = Hmm::new([1.0, 1e-71], [[1.0, 0.0], [0.0, 1.0]], [[1.0, 1e-71, 1e-9], [1e-9, 1.0, 1e-9]]);
    assert_near(&hmm.stored(&[2.0, 2.0, 1.0]).joints.concat(), &[0.5, 0.0, 0.0, 0.5].repeat(2));
}

#[test]
fn a_state_that_was_all_but_ruled_out_can_become_certain() {
    // Each first symbol costs the second state a factor of ten, and only that state can emit the second.
    let hmm = Hmm::new([0.2, 0.8], [[1.0, 0.0], [0.0, 1.0]], [[1.0, 0.0], [0.1, 0.9]]);
    for digits in [14, 400] {
        let expected = 0.72f64.ln() - digits as f64 * 10f64.ln();
        let mut readings = [vec![0.0; digits], vec![1.0]].concat();
        for _ in 0..2 {
            let run = hmm.stored(&readings);
            assert_near(&[run.log_likelihood], &[expected]);
            assert_eq!(run.column(1), vec![1.0; digits + 1]);
            readings.reverse();
        }
    }
}

#[test]
fn emissions_whose_product_underflows_are_still_weighed() {
    let mut hmm = Hmm::new([0.5, 0.5], [[0.5, 0.5], [0.5, 0.5]], [[1.0, 1e-200], [1.0, 2e-200]]);
    hmm.emissions.push(hmm.emissions[0].clone());
    let run = hmm.stored(&[0.0, 0.0, 1.0, 1.0]);
    assert_near(&run.column(1), &[0.5, 0.8]);
    assert_near(&[run.log_likelihood], &[2.5f64.ln() - 400.0 * 10f64.ln()]);
}

#[test]
fn pruning_over_a_long_run_stays_within_its_budget() {
    const STEPS: usize = 200_000;
    // The first leak would be lost to any fixed threshold of 1e-8. The second is just small enough to prune.
    for (leak, states_left) in [(5e-9, 2), (2.4e-12, 1)] {
        let hmm = Hmm::new([1.0, 0.0], [[1.0 - leak, leak], [0.0, 1.0]], [[1.0], [1.0]]);
        let mut last = Vec::new();
        let smoothed = smooth(&hmm.model(), &hmm.run(&vec![0.0; STEPS]), None, STEPS as u64, |number, step| {
            assert!(number == 0 || matches!(step.moves, StepMoves::Factored { .. }));
            last = step.marginal.to_vec();
            Ok(())
        });
        assert_near(&[smoothed.unwrap(), last[0].1], &[0.0, (1.0 - leak).powi(STEPS as i32 - 1)]);
        assert_eq!(last.len(), states_left);
    }
}

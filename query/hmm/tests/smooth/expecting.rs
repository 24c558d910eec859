//! The expectation of an EM round, against the plain twin.

use markhive_hmm::{Counts, expect};

use crate::assert_near;
use crate::twin::random_case;

#[test]
fn counts_and_posteriors_agree_with_the_twin() {
    for seed in 0..200 {
        let (hmm, readings) = random_case(seed);
        let (model, twin, states) = (hmm.model(), hmm.twin(&readings), hmm.initial.len());
        let (mut counts, mut posteriors) = (Counts::new(&model), vec![Vec::new(); twin.marginals.len()]);
        let found = expect(&model, &hmm.run(&readings), &mut counts, &mut |first, own, rows, stride| {
            let width = hmm.emissions.len();
            assert_eq!(own.len() / width, rows.len() / stride);
            assert!(own.iter().zip(&readings[first * width..]).all(|(a, b)| a.to_bits() == b.to_bits()));
            posteriors[first..].iter_mut().zip(rows.chunks(stride)).for_each(|(all, row)| all.extend(&row[..states]));
        });
        assert_eq!(found.is_ok(), twin.log_likelihood > f64::MIN);
        let Ok(log_likelihood) = found else { continue };
        assert_near(&[log_likelihood], &[twin.log_likelihood]);
        assert_near(&posteriors.concat(), &twin.marginals.concat());
        assert_near(counts.initial(), &twin.marginals[0]);
        // Per step, since the twin's own rounding grows with the run.
        let steps = twin.marginals.len() as f64;
        for (from, row) in hmm.transition.iter().enumerate() {
            let mean = |to: usize| twin.joints.iter().map(|joint| joint[from * states + to]).sum::<f64>() / steps;
            let found: Vec<_> = counts.moves(from as u16).iter().map(|count| count / steps).collect();
            assert_near(&found, &(0..states).filter(|&to| row[to] > 0.0).map(mean).collect::<Vec<_>>());
        }
    }
}

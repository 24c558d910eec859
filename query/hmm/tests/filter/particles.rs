//! Particles, against exact smoothing.

use markhive_datasets::random::{Random, SeedableRng};
use markhive_hmm::{Model, PassError, particles};
use markhive_types::Context;
use markhive_types::limits::LEAST_MEMORY;

use super::twin::Hmm;
use super::{dense, largest_difference, readings, two_states};

/// The log-likelihood and all the marginals, each of which must follow from the one before.
fn sampled(model: &Model, values: &[f64], count: usize, seed: u64, context: &Context) -> (f64, Vec<f64>) {
    let (states, mut marginals) = (model.states().len(), Vec::new());
    let (mut previous, mut moves) = (Vec::new(), Vec::new());
    let done = particles(model, &readings(values), count, seed, context, |number, step| {
        assert_eq!((number * states, step.starts_run()), (marginals.len(), number == 0));
        step.list_moves(&previous, &mut moves);
        let (before, mut flows) = (dense(&previous, states), vec![0.0; states]);
        moves.iter().for_each(|step| flows[usize::from(step.to)] += before[usize::from(step.from)] * step.p);
        assert!(number == 0 || largest_difference(&flows, &dense(step.marginal, states)) < 1e-12);
        previous = step.marginal.to_vec();
        marginals.extend(dense(step.marginal, states));
        Ok(())
    });
    (done.unwrap(), marginals)
}

#[test]
fn more_particles_come_nearer_to_the_exact_answer() {
    let rng = &mut Random::seed_from_u64(3);
    // The second model's rows are long enough to be drawn from.
    let even = Hmm { initial: vec![0.005; 200], transition: vec![vec![0.005; 200]; 200] };
    for hmm in [Hmm::random(rng, 6), even] {
        let values = hmm.readings(rng, 100, 0.0);
        let (exact, exact_log) = hmm.posterior(&values);
        let errors = [100, 10_000, 1_000_000].map(|count| {
            let (log_likelihood, marginals) = sampled(&hmm.model(), &values, count, 1, &Context::default());
            (largest_difference(&marginals, &exact.marginals.concat()), (log_likelihood - exact_log).abs())
        });
        assert!(errors.is_sorted_by(|a, b| a.0 > 3.0 * b.0), "{errors:?}");
        assert!(errors[2].0 < 1e-3 && errors[2].1 < 1e-2, "{errors:?}");
    }
}

#[test]
fn the_seed_decides_the_steps_and_the_memory_budget_does_not() {
    let rng = &mut Random::seed_from_u64(5);
    let hmm = Hmm::random(rng, 8);
    let (model, values) = (hmm.model(), hmm.readings(rng, LEAST_MEMORY / 1000, 0.001));
    let roomy = sampled(&model, &values, 200, 1, &Context::default());
    assert!(roomy == sampled(&model, &values, 200, 1, &Context::default().with_memory(LEAST_MEMORY).unwrap()));
    assert!(roomy != sampled(&model, &values, 200, 2, &Context::default()));
}

#[test]
fn weights_too_small_for_f64_keep_their_ratio() {
    // The two states' log-likelihoods are about -1,100, and differ by 1.
    let model = Model::from_json(
        r#"{"states": ["a", "b"], "initial": [0.5, 0.5], "transition": [[1, 0], [0, 1]], "emissions": [
            {"type": "gaussian", "columns": ["x"], "mean": [[47], [47.021271782]], "covariance": [[[1]], [[1]]]}]}"#,
    );
    let (_, marginal) = sampled(&model.unwrap(), &[0.0], 10_000_000, 1, &Context::default());
    assert!(largest_difference(&marginal, &[0.731059, 0.268941]) < 1e-6, "{marginal:?}");
}

#[test]
fn a_state_far_rarer_than_one_particle_is_kept() {
    let hmm = Hmm { initial: vec![1.0 - 1e-5, 1e-5], transition: vec![vec![1.0, 0.0], vec![0.0, 1.0]] };
    let (_, marginals) = sampled(&hmm.model(), &[f64::NAN, 900.0], 1000, 1, &Context::default());
    assert_eq!(marginals, [0.0, 1.0, 0.0, 1.0]);
}

#[test]
fn losing_every_particle_is_reported() {
    let lost = particles(&two_states(), &readings(&[0.0, 2.0, 1.0]), 2, 1, &Context::default(), |_, _| panic!());
    assert!(matches!(lost, Err(PassError::Impossible { step: 1 })));
}

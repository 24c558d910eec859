//! The filter's marginals and log-likelihood.

use markhive_datasets::random::{Random, RngExt, SeedableRng};
use markhive_hmm::{Belief, PassError, filter};

use super::twin::{Hmm, seen};
use super::{dense, filtered, largest_difference, readings, two_states};

#[test]
fn filtered_values_have_not_seen_the_future() {
    let model = two_states();
    for (lag, expected) in [(0, [0.870968, 0.196172, 0.792344]), (2, [0.810521, 0.259708, 0.792344])] {
        let (log_likelihood, marginals) = filtered(&[(0, &model)], &[0.0, 1.0, 0.0], lag);
        let first: Vec<_> = marginals.iter().map(|marginal| marginal[0]).collect();
        assert!(largest_difference(&first, &expected) < 1e-6, "{first:?}");
        assert!((log_likelihood + 2.217050).abs() < 1e-6);
    }
}

#[test]
fn every_lag_agrees_with_smoothing_what_it_may_see() {
    for seed in 0..120 {
        let rng = &mut Random::seed_from_u64(seed);
        let (states, steps) = (rng.random_range(1..11), rng.random_range(1..120));
        let hmm = Hmm::random(rng, states);
        let values = hmm.readings(rng, steps, [0.0, 0.05][seed as usize % 2]);
        let lag = [0, 1, 3, 7, 25, usize::MAX][rng.random_range(0..6)];
        let (log_likelihood, marginals) = filtered(&[(0, &hmm.model())], &values, lag);
        assert!((log_likelihood - hmm.posterior(&values).1).abs() < 1e-6, "seed {seed}");
        for (step, marginal) in marginals.iter().enumerate() {
            let (exact, _) = hmm.posterior(seen(&values, step, lag));
            assert!(largest_difference(marginal, &exact.marginals[step]) < 1e-7, "seed {seed}, step {step}");
        }
    }
}

#[test]
fn a_state_far_below_the_range_of_f64_can_become_certain() {
    let hmm = Hmm { initial: vec![0.5, 0.5], transition: vec![vec![1.0, 0.0], vec![0.0, 1.0]] };
    let values = [vec![-2.0; 3000], vec![3.0; 3100]].concat();
    let (_, marginals) = filtered(&[(0, &hmm.model())], &values, 0);
    assert_eq!([&marginals[2999], &marginals[6099]], [&[1.0, 0.0], &[0.0, 1.0]]);
    assert!(largest_difference(&marginals[5999], &[0.5, 0.5]) < 1e-8);
}

#[test]
fn a_run_goes_on_from_a_stored_belief() {
    for seed in 0..40 {
        let rng = &mut Random::seed_from_u64(seed);
        let hmm = Hmm::random(rng, 4);
        let (model, values) = (hmm.model(), hmm.readings(rng, 80, 0.05));
        let (lag, cut) = (rng.random_range(0..12), rng.random_range(1..80));
        let (_, belief) = filter(&[(0, &model)], &readings(&values), None, lag, cut, |_, _| Ok(())).unwrap();
        let belief: Belief = serde_json::from_str(&serde_json::to_string(&belief).unwrap()).unwrap();
        let (_, whole) = filtered(&[(0, &model)], &values, lag);
        let rest = filter(&[(0, &model)], &readings(&values[cut..]), Some(&belief), lag, 0, |number, step| {
            assert!(!step.starts_run());
            assert!(largest_difference(&dense(step.marginal, 4), &whole[cut + number]) < 1e-9, "seed {seed}");
            Ok(())
        });
        assert_eq!(rest.unwrap().1, None);
    }
}

#[test]
fn each_model_makes_the_moves_into_its_own_steps() {
    let [stays, swaps] = [[[1.0, 0.0], [0.0, 1.0]], [[0.0, 1.0], [1.0, 0.0]]]
        .map(|rows| Hmm { initial: vec![1.0, 0.0], transition: rows.map(Vec::from).into() }.model());
    for lag in [0, 1, 5] {
        let (_, marginals) = filtered(&[(0, &stays), (2, &swaps), (5, &stays), (9, &swaps)], &[0.3; 7], lag);
        let second: Vec<_> = marginals.iter().map(|marginal| marginal[1]).collect();
        assert_eq!(second, [0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 1.0]);
    }
}

#[test]
fn an_impossible_reading_is_named() {
    let failed = filter(&[(0, &two_states())], &readings(&[0.0, 1.0, 2.0, 0.0]), None, 1, 0, |_, _| Ok(()));
    assert!(matches!(failed, Err(PassError::Impossible { step: 2 })));
}

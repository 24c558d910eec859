//! Dense forward-backward in logs, and its agreement with the real smoother.

use markhive_hmm::PassError;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{Dense, Hmm, MISSING, Run, assert_near};

fn log_sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let peak = terms.clone().fold(f64::MIN, f64::max);
    peak + terms.map(|term| (term - peak).exp()).sum::<f64>().ln()
}

impl Hmm {
    pub fn twin(&self, readings: &[f64]) -> Run {
        let (states, width) = (0..self.initial.len(), self.emissions.len());
        let steps = readings.len() / width;
        let emitted = |step: usize, state: usize| -> f64 {
            let present = self.emissions.iter().zip(&readings[step * width..]).filter(|(_, symbol)| !symbol.is_nan());
            present.map(|(p, &symbol)| p[state][symbol as usize].ln()).sum()
        };
        let arrive = |step: usize, i: usize, j: usize| self.transition[i][j].ln() + emitted(step, j);
        let mut forward: Dense = vec![states.clone().map(|i| self.initial[i].ln() + emitted(0, i)).collect()];
        for step in 1..steps {
            let into = |j| log_sum(states.clone().map(|i| forward[step - 1][i] + arrive(step, i, j)));
            forward.push(states.clone().map(into).collect());
        }
        let mut backward = vec![vec![0.0; states.len()]; steps];
        for step in (1..steps).rev() {
            let out_of = |i| log_sum(states.clone().map(|j| arrive(step, i, j) + backward[step][j]));
            backward[step - 1] = states.clone().map(out_of).collect();
        }
        let log_likelihood = log_sum(forward[steps - 1].iter().copied());
        let share = |log: f64| (log - log_likelihood).exp();
        let marginal = |step: usize| states.clone().map(|i| share(forward[step][i] + backward[step][i])).collect();
        let joint = |step: usize| {
            let pairs = states.clone().flat_map(|i| states.clone().map(move |j| (i, j)));
            pairs.map(|(i, j)| share(forward[step - 1][i] + arrive(step, i, j) + backward[step][j])).collect()
        };
        Run { log_likelihood, marginals: (0..steps).map(marginal).collect(), joints: (1..steps).map(joint).collect() }
    }
}

/// A model and readings, which may be impossible. Between them the seeds reach every pass and every kernel's width.
pub fn random_case(seed: u64) -> (Hmm, Vec<f64>) {
    println!("seed {seed}");
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let (states, width) = (rng.random_range(1..if seed % 4 == 1 { 80 } else { 10 }), rng.random_range(1..3));
    let steps = if seed.is_multiple_of(10) { 2_100 } else { rng.random_range(1..60) };
    let digits = [1.0, 10.0, 60.0, 300.0][rng.random_range(0..4)];
    let moves = [0.05, 0.4, 0.4, 1.0][rng.random_range(0..4)];
    let mut row = |length: usize, share: f64| {
        let mut row = vec![0.0; length];
        row.fill_with(|| if rng.random_bool(share) { 10f64.powf(-rng.random_range(0.0..digits)) } else { 0.0 });
        row[rng.random_range(0..length)] = 1.0;
        row.iter().map(|p| p / row.iter().sum::<f64>()).collect::<Vec<_>>()
    };
    let hmm = Hmm {
        initial: row(states, 0.5),
        transition: (0..states).map(|_| row(states, moves)).collect(),
        emissions: (0..width).map(|_| (0..states).map(|_| row(3, 0.9)).collect()).collect(),
    };
    (hmm, (0..steps * width).map(|_| [0.0, 1.0, 2.0, MISSING][rng.random_range(0..4)]).collect())
}

#[test]
fn agrees_with_the_dense_twin() {
    let mut impossible = 0;
    for seed in 0..400 {
        let (hmm, readings) = random_case(seed);
        let width = hmm.emissions.len();
        match hmm.smooth(&readings) {
            Ok(emitted) => {
                let twin = hmm.twin(&readings);
                for run in [emitted, hmm.stored(&readings)] {
                    assert_near(&[run.log_likelihood], &[twin.log_likelihood]);
                    assert_near(&run.marginals.concat(), &twin.marginals.concat());
                    assert_near(&run.joints.concat(), &twin.joints.concat());
                }
            }
            Err(PassError::Impossible { step }) => {
                let is_possible =
                    |steps: usize| steps == 0 || hmm.twin(&readings[..steps * width]).log_likelihood > f64::MIN;
                assert!(is_possible(step) && !is_possible(step + 1));
                impossible += 1;
            }
            Err(PassError::Other(error)) => panic!("{error}"),
        }
    }
    assert!((20..200).contains(&impossible), "{impossible}");
}

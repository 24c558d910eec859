//! One step of the particle filter. Particles in the same state are alike, so each state moves its own together.

use std::collections::HashMap;
use std::mem;

use markhive_markov::StateValues;
use markhive_types::chain::StateId;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::Values;
use crate::Model;
use crate::logs::leave_logs;

/// Every move of a row this short is weighed against the reading before any is drawn: the locally optimal proposal.
/// So is every move of a row that has no more of them than particles.
const SHORT_ROW: usize = 64;

/// All that the filter remembers.
#[derive(Clone)]
pub struct Cloud {
    /// Each state's share of the particles' weight. Empty before the first step.
    pub shares: Values,
    /// How many particles each of those states holds.
    particles: Vec<usize>,
    /// Of the readings so far.
    pub log_likelihood: f64,
    rng: Xoshiro256PlusPlus,
}

impl Cloud {
    pub fn seeded(seed: u64) -> Self {
        Self {
            shares: Vec::new(),
            particles: Vec::new(),
            log_likelihood: 0.0,
            rng: Xoshiro256PlusPlus::seed_from_u64(seed),
        }
    }

    /// Systematic resampling: a state gets the evenly spaced points that fall in its part of a line.
    ///
    /// Parts go by the square roots of the shares, and each particle's weight makes up for that. So a state lives on
    /// down to about one over the square of `count`, and a surprising reading rarely finds no particle to explain it.
    fn resample(&mut self, count: f64) {
        let total: f64 = self.shares.iter().map(|&(_, share)| share.sqrt()).sum();
        let (offset, mut sum, mut placed): (f64, _, _) = (self.rng.random(), 0.0, 0.0);
        self.particles.clear();
        self.shares.retain_mut(|(_, share)| {
            sum += share.sqrt();
            let reached = (sum / total * count + offset).floor().min(count);
            let particles = reached - mem::replace(&mut placed, reached);
            *share = particles * share.sqrt() * total / count;
            self.particles.extend((particles > 0.0).then_some(particles as usize));
            particles > 0.0
        });
    }
}

pub struct Sampler<'a> {
    model: &'a Model,
    count: f64,
    proposed: StateValues,
    /// The running sums of the long rows that particles have been drawn from.
    running_sums: HashMap<StateId, Vec<f64>>,
}

impl<'a> Sampler<'a> {
    pub fn new(model: &'a Model, count: usize) -> Self {
        let proposed = StateValues::new(model.states().len());
        // The cap keeps a count exact in `f64`.
        Self { model, count: count.min(1 << 48) as f64, proposed, running_sums: HashMap::new() }
    }

    /// Moves, weighs and resamples the particles. Says whether any is left.
    pub fn step(&mut self, cloud: &mut Cloud, reading: &[f64]) -> bool {
        self.propose(cloud);
        let weigh = |(state, p): (StateId, f64)| (state, p.ln() + self.model.log_likelihood(reading, state));
        cloud.shares.clear();
        cloud.shares.extend(self.proposed.sorted().map(weigh).filter(|(_, log)| log.is_finite()));
        cloud.log_likelihood += leave_logs(&mut cloud.shares, |(_, p)| p);
        cloud.resample(self.count);
        !cloud.shares.is_empty()
    }

    fn propose(&mut self, cloud: &mut Cloud) {
        self.proposed.clear();
        if cloud.shares.is_empty() {
            let initial = (0..=StateId::MAX).zip(&self.model.initial).filter(|&(_, &p)| p > 0.0);
            initial.for_each(|(state, &p)| self.proposed.add(state, p));
        }
        for (&(from, share), &particles) in cloud.shares.iter().zip(&cloud.particles) {
            let row = self.model.transition.matrix.row(from);
            if row.len() <= SHORT_ROW.max(particles) {
                row.iter().for_each(|&(to, p)| self.proposed.add(to, share * p));
                continue;
            }
            let sums = self.running_sums.entry(from).or_insert_with(|| running_sums(row));
            let offset: f64 = cloud.rng.random();
            for particle in 0..particles {
                let point = (particle as f64 + offset) / particles as f64;
                let drawn = sums.partition_point(|&sum| sum <= point).min(row.len() - 1);
                self.proposed.add(row[drawn].0, share / particles as f64);
            }
        }
    }
}

fn running_sums(row: &[(StateId, f64)]) -> Vec<f64> {
    let mut sum = 0.0;
    let add = |&(_, p): &(StateId, f64)| {
        sum += p;
        sum
    };
    row.iter().map(add).collect()
}

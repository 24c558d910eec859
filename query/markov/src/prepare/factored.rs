//! A factored step without a list of its moves: `next = w * ((marginal / Aw) A)`, for a matrix `A` and weights `w`.

use std::mem;

use markhive_types::chain::StateId;

use super::{StateVector, Transition, zip_lanes};

/// A row that pruning would cut to less than this share is as good as empty.
pub(super) const LEAST_SHARE: f64 = 1e-20;

pub(super) struct Factored {
    marginal: StateVector,
    /// The weights of the states that are not pruned.
    kept: StateVector,
    /// Each state's probability over the sum of its row, with the weights last used and with those before.
    shares: StateVector,
    earlier_shares: StateVector,
    flows: StateVector,
}

impl Factored {
    pub fn new(states: usize) -> Self {
        let [marginal, kept, shares, earlier_shares, flows] = [states; 5].map(StateVector::new);
        Self { marginal, kept, shares, earlier_shares, flows }
    }

    /// The flow into each state, once those under `negligible` are pruned. As with listed moves, every row keeps
    /// a successor.
    pub fn flows(
        &mut self,
        transition: &Transition,
        marginal: &[(StateId, f64)],
        weights: &StateVector,
        negligible: f64,
    ) -> &StateVector {
        self.marginal.load(marginal);
        share(transition, &self.marginal, weights, &mut self.shares);
        spread(transition, &self.shares, weights, &mut self.flows);
        let mut pruned = false;
        self.kept.fill(self.flows.groups().map(|(group, flows)| {
            pruned |= flows.iter().fold(false, |any, &flow| any | (flow > 0.0) & (flow < negligible));
            (group, zip_lanes(flows, weights.group(group), |flow, weight| if flow < negligible { 0.0 } else { weight }))
        }));
        if pruned {
            mem::swap(&mut self.shares, &mut self.earlier_shares);
            share(transition, &self.marginal, &self.kept, &mut self.shares);
            if self.restore_successors(transition, marginal, weights) {
                share(transition, &self.marginal, &self.kept, &mut self.shares);
            }
            spread(transition, &self.shares, &self.kept, &mut self.flows);
        }
        &self.flows
    }

    /// Gives each row that pruning has emptied its likeliest successor. Says whether there was one.
    fn restore_successors(&mut self, transition: &Transition, rows: &[(StateId, f64)], weights: &StateVector) -> bool {
        let mut restored = false;
        for &(from, _) in rows {
            if self.shares.get(from) * LEAST_SHARE > self.earlier_shares.get(from)
                && let moves = transition.matrix.row(from).iter().map(|&(to, p)| (to, p * weights.get(to)))
                && let Some((to, _)) = moves.max_by(|a, b| a.1.total_cmp(&b.1))
            {
                self.kept.set(to, weights.get(to));
                restored = true;
            }
        }
        restored
    }
}

fn share(transition: &Transition, marginal: &StateVector, weights: &StateVector, shares: &mut StateVector) {
    transition.backward.apply_at(marginal.groups().map(|(group, _)| group), weights, shares);
    shares.update(|group, sums| zip_lanes(marginal.group(group), sums, |p, sum| p / sum.max(f64::MIN_POSITIVE)));
}

fn spread(transition: &Transition, shares: &StateVector, weights: &StateVector, flows: &mut StateVector) {
    transition.forward.apply(shares, flows);
    flows.update(|group, sums| zip_lanes(sums, weights.group(group), |sum, weight| sum * weight));
}

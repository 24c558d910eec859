//! Keeps mass moving through states that rounding has hidden.
//!
//! Mass may drift from one room to another through a corridor whose own probability always rounds to zero. No scaling
//! can follow that, and the marginals would fall further behind at every step. So a surplus that could reach a
//! shortfall by way of such a state is put there, which misses the target by just the same total.

use markhive_types::chain::{Matrix, Move, StateId};

use super::StateValues;

/// Less than this waits until it has grown.
const LEAST_DETOUR: f64 = 1e-6;
/// How many states are searched for a shortfall, nearest first.
const SEARCHED_STATES: usize = 128;

pub(super) struct Detours {
    wanted: StateValues,
    /// How far each state is over its target, less what detours have taken from it or will bring to it.
    surplus: StateValues,
    /// The marginal to aim for instead.
    aim: StateValues,
    listed: Vec<(StateId, f64)>,
    seen: StateValues,
    /// The states seen, each with the first state on the way to it.
    queue: Vec<(StateId, StateId)>,
}

impl Detours {
    pub fn new(states: usize) -> Self {
        let [wanted, surplus, aim, seen] = [states; 4].map(StateValues::new);
        Self { wanted, surplus, aim, listed: Vec::new(), seen, queue: Vec::new() }
    }

    /// A better marginal than the one that `moves` lead to, if there is one. Each move comes with its row's mass.
    pub fn plan(
        &mut self,
        matrix: &Matrix,
        moves: impl Iterator<Item = (f64, Move)> + Clone,
        target: &[(StateId, f64)],
    ) -> Option<&[(StateId, f64)]> {
        self.wanted.load(target);
        self.surplus.clear();
        self.aim.clear();
        let sum: f64 = target.iter().map(|&(_, p)| p).sum();
        target.iter().for_each(|&(state, p)| self.surplus.add(state, -p / sum));
        for (mass, step) in moves.clone() {
            self.surplus.add(step.to, mass * step.p);
            self.aim.add(step.to, mass * step.p);
        }
        let mut diverted = false;
        // Mass that is already on its way goes first, or it would turn back while other mass sets out.
        for hidden in [true, false] {
            for (mass, step) in moves.clone() {
                let spare = self.surplus.entry(step.to, 0.0).min(mass * step.p);
                if spare >= LEAST_DETOUR && self.is_hidden(step.from) == hidden {
                    diverted |= self.divert(matrix, step, spare);
                }
            }
        }
        self.listed.clear();
        self.listed.extend(self.aim.sorted());
        diverted.then_some(&self.listed)
    }

    /// Sends up to `spare` of a move's flow towards the nearest shortfalls. Says whether it found any.
    fn divert(&mut self, matrix: &Matrix, step: Move, mut spare: f64) -> bool {
        self.seen.clear();
        self.queue.clear();
        for &(via, _) in matrix.row(step.from) {
            if self.is_hidden(via) {
                self.visit(via, via);
            }
        }
        let mut diverted = false;
        for position in 0..SEARCHED_STATES {
            let Some(&(state, via)) = self.queue.get(position).filter(|_| spare >= LEAST_DETOUR) else { break };
            let amount = spare.min(-self.surplus.get(state).unwrap_or(0.0));
            if amount >= LEAST_DETOUR {
                self.surplus.add(state, amount);
                self.surplus.add(step.to, -amount);
                self.aim.add(via, amount);
                self.aim.add(step.to, -amount);
                (spare, diverted) = (spare - amount, true);
            }
            if self.queue.len() < SEARCHED_STATES {
                matrix.row(state).iter().for_each(|&(next, _)| self.visit(next, via));
            }
        }
        diverted
    }

    fn is_hidden(&self, state: StateId) -> bool {
        self.wanted.get(state).is_none_or(|p| p == 0.0)
    }

    fn visit(&mut self, state: StateId, via: StateId) {
        if self.seen.get(state).is_none() {
            self.seen.add(state, 0.0);
            self.queue.push((state, via));
        }
    }
}

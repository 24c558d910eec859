//! The likeliest path through a run: Viterbi's algorithm, in logs, over steps of any encoding.

use std::mem;

use markhive_types::chain::{Move, StateId, Step, StepMoves};

/// A possible state at some step, and where the best path to it came from.
#[derive(Clone, Copy, Default)]
struct Link {
    state: StateId,
    /// A position among the possible states of the step before.
    back: u16,
}

/// Finds the best path through the steps that are pushed. Of equally good paths it prefers earlier states.
#[derive(Default)]
pub struct BestPath {
    /// The start of the path, which no later step can change.
    settled: Vec<StateId>,
    /// The links of the steps since, and how many each of those steps has.
    links: Vec<Link>,
    widths: Vec<u16>,
    /// Each possible state at the last step, with the log probability of the best path to it, less a constant.
    scores: Vec<(StateId, f64)>,
    /// The same for the step being pushed, with each state's way back.
    arrivals: Vec<(f64, u16)>,
    moves: Vec<Move>,
}

impl BestPath {
    pub fn push(&mut self, step: Step) {
        self.arrivals.clear();
        if self.scores.is_empty() || matches!(step.moves, StepMoves::Start | StepMoves::Independent) {
            let back = self.best();
            self.arrivals.extend(step.marginal.iter().map(|&(_, p)| (p.ln(), back)));
        } else {
            self.follow_moves(step);
        }
        // Paths that all come through one state agree on everything before it.
        if let Some(&(_, back)) = self.arrivals.first()
            && self.arrivals.iter().all(|arrival| arrival.1 == back)
        {
            self.settle(back);
        }
        let top = self.arrivals.iter().fold(f64::MIN, |top, arrival| top.max(arrival.0));
        self.scores.clear();
        for (&(state, _), &(score, back)) in step.marginal.iter().zip(&self.arrivals) {
            self.scores.push((state, score - top));
            self.links.push(Link { state, back });
        }
        self.widths.push(self.scores.len() as u16);
    }

    /// How many of the first steps no later one can change.
    pub fn settled(&self) -> usize {
        self.settled.len()
    }

    /// The memory that the path so far holds.
    pub fn bytes(&self) -> usize {
        size_of_val(self.settled.as_slice()) + size_of_val(self.links.as_slice()) + size_of_val(self.widths.as_slice())
    }

    /// Takes the path, with a state for each step pushed since the last call.
    pub fn finish(&mut self) -> Vec<StateId> {
        self.settle(self.best());
        self.scores.clear();
        mem::take(&mut self.settled)
    }

    fn follow_moves(&mut self, step: Step) {
        step.list_moves(&self.scores, &mut self.moves);
        self.arrivals.resize(step.marginal.len(), (f64::NEG_INFINITY, 0));
        let position = |list: &[(StateId, f64)], state| list.binary_search_by_key(&state, |entry| entry.0).ok();
        for row in self.moves.chunk_by(|a, b| a.from == b.from) {
            let Some(back) = position(&self.scores, row[0].from) else { continue };
            for &Move { to, p, .. } in row {
                let score = self.scores[back].1 + p.ln();
                if let Some(to) = position(step.marginal, to).filter(|&to| score > self.arrivals[to].0) {
                    self.arrivals[to] = (score, back as u16);
                }
            }
        }
    }

    /// The position of the best state at the last step.
    fn best(&self) -> u16 {
        let positions = 0..self.scores.len();
        positions.reduce(|best, next| if self.scores[next].1 > self.scores[best].1 { next } else { best }).unwrap_or(0)
            as u16
    }

    /// Settles the path that ends in the last step's state at `position`.
    fn settle(&mut self, mut position: u16) {
        let first = self.settled.len();
        while let Some(width) = self.widths.pop() {
            let start = self.links.len() - usize::from(width);
            let link = self.links[start..].get(usize::from(position)).copied().unwrap_or_default();
            self.settled.push(link.state);
            position = link.back;
            self.links.truncate(start);
        }
        self.settled[first..].reverse();
    }
}

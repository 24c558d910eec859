//! Estimates a transition matrix from marginals alone.
//!
//! It alternates two things: scale the matrix to each sampled pair of neighbouring marginals, and take the sum of
//! those joint tables as the next matrix. Each round lowers the divergence of the joints from the matrix. For an
//! HMM's smoothed marginals this is Baum-Welch's update, so the model's own matrix is close to a fixed point.

use std::collections::BTreeSet;
use std::mem;

use markhive_types::chain::{Matrix, StateId};
use rayon::prelude::*;

use super::scaling::Scaling;
use super::side_by_side;

/// The most work in one round, in moves to be scaled.
const SAMPLE_WORK: usize = 2_000_000;
const ROUNDS: usize = 40;
/// The rounds end when no entry changes by more than this.
const SETTLED: f64 = 1e-5;
/// How nearly each pair is joined.
const RESIDUAL: f64 = 1e-4;
/// A sampled marginal keeps this many states at most, and none under `FAINT`.
const SAMPLED_STATES: usize = 128;
const FAINT: f64 = 1e-4;
/// The steps that each row is credited with, spread evenly, so that none of its moves is impossible.
const PSEUDO_COUNT: f64 = 0.01;
/// Up to this many states every move is possible. Beyond it, only those that the marginals call for.
const DENSE_STATES: usize = 512;
const MOST_LINKS: usize = 1_000_000;
/// The sample is summed in fixed parts, so that the result does not depend on the number of threads.
const PARTS: usize = 8;

type Sparse = Vec<(StateId, f64)>;

struct Pair {
    /// The pair stays in the sample until it has been halved more often than this.
    rank: u32,
    previous: Sparse,
    next: Sparse,
}

impl Pair {
    fn work(&self) -> usize {
        // The constants stand for the cost of a row and of a column.
        (self.previous.len() + 2) * (self.next.len() + 2)
    }
}

/// Collects a bounded, deterministic sample of neighbouring marginals, and estimates a matrix from it.
pub struct MatrixEstimator {
    states: usize,
    seen: u64,
    halvings: u32,
    sample: Vec<Pair>,
    work: usize,
    /// With too many states for a dense matrix: moves that suffice to join every pair, sampled or not.
    links: BTreeSet<(StateId, StateId)>,
}

impl MatrixEstimator {
    pub fn new(states: usize) -> Self {
        Self { states, seen: 0, halvings: 0, sample: Vec::new(), work: 0, links: BTreeSet::new() }
    }

    /// Notes the marginals of two neighbouring steps of a run.
    pub fn observe(&mut self, previous: &[(StateId, f64)], next: &[(StateId, f64)]) {
        if self.states > DENSE_STATES && self.links.len() < MOST_LINKS {
            self.link(previous, next);
        }
        self.seen += 1;
        // Multiples of the golden ratio spread evenly, and keep step with no period in the data.
        let rank = self.seen.wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros();
        if rank < self.halvings {
            return;
        }
        let pair = Pair { rank, previous: main_states(previous), next: main_states(next) };
        if pair.previous.is_empty() || pair.next.is_empty() {
            return;
        }
        self.work += pair.work();
        self.sample.push(pair);
        while self.work > SAMPLE_WORK {
            self.halvings += 1;
            self.sample.retain(|pair| pair.rank >= self.halvings);
            self.work = self.sample.iter().map(Pair::work).sum();
        }
    }

    /// Links the states that lose mass to those that gain it, pouring each into the next in turn.
    fn link(&mut self, previous: &[(StateId, f64)], next: &[(StateId, f64)]) {
        let changes = || side_by_side(previous, next).map(|(state, p, q)| (state, q - p));
        let mut gains = changes().filter(|&(_, change)| change > 0.0);
        let Some((mut to, mut room)) = gains.next() else { return };
        for (from, change) in changes().filter(|&(_, change)| change < 0.0) {
            self.links.insert((from, to));
            room += change;
            while room < 0.0
                && let Some((state, gain)) = gains.next()
            {
                (to, room) = (state, room + gain);
                self.links.insert((from, to));
            }
        }
    }

    pub fn finish(mut self) -> Matrix {
        let mut rows = self.possible_moves();
        let stay = self.most_that_can_stay();
        for (from, row) in (0..=StateId::MAX).zip(&mut rows) {
            let leave = (1.0 - stay) / row.len() as f64;
            row.iter_mut().for_each(|(to, p)| *p = if *to == from { stay + leave } else { leave });
        }
        for _ in 0..ROUNDS {
            if self.improve(&mut rows) < SETTLED {
                break;
            }
        }
        Matrix::from_dense(rows.into_iter().map(|row| {
            let mut dense = vec![0.0; row.last().map_or(0, |&(to, _)| usize::from(to) + 1)];
            row.into_iter().for_each(|(to, p)| dense[usize::from(to)] = p);
            dense
        }))
    }

    /// The share of the sample's mass that need not move. The rounds start from it, since on diffuse marginals
    /// they are slow to unlearn moves that nothing calls for.
    fn most_that_can_stay(&self) -> f64 {
        let overlaps = self.sample.iter().flat_map(|pair| side_by_side(&pair.previous, &pair.next));
        overlaps.map(|(_, p, q)| p.min(q)).sum::<f64>() / (self.sample.len() + 1) as f64
    }

    /// Each state's possible moves, whose probabilities are yet to be set.
    fn possible_moves(&mut self) -> Vec<Sparse> {
        let states = (0..=StateId::MAX).take(self.states);
        if self.states <= DENSE_STATES {
            return vec![states.map(|to| (to, 0.0)).collect(); self.states];
        }
        let mut links = mem::take(&mut self.links);
        links.extend(states.map(|state| (state, state)));
        for Pair { previous, next, .. } in &self.sample {
            links.extend(previous.iter().flat_map(|&(from, _)| next.iter().map(move |&(to, _)| (from, to))));
        }
        let mut rows = vec![Vec::new(); self.states];
        links.into_iter().for_each(|(from, to)| rows[usize::from(from)].push((to, 0.0)));
        rows
    }

    /// One round. Returns the largest change of an entry.
    fn improve(&self, rows: &mut [Sparse]) -> f64 {
        let parts = self.sample.par_chunks(self.sample.len() / PARTS + 1);
        let parts: Vec<_> = parts.map(|pairs| sum_joints(rows, pairs)).collect();
        let mut largest_change: f64 = 0.0;
        for (from, row) in rows.iter_mut().enumerate() {
            let pseudo_count = PSEUDO_COUNT / row.len() as f64;
            let count = |position: usize| pseudo_count + parts.iter().map(|part| part[from][position]).sum::<f64>();
            let sum: f64 = (0..row.len()).map(count).sum();
            for (position, (_, p)) in row.iter_mut().enumerate() {
                let before = mem::replace(p, count(position) / sum);
                largest_change = largest_change.max((*p - before).abs());
            }
        }
        largest_change
    }
}

/// The expected count of each move in `rows`.
fn sum_joints(rows: &[Sparse], pairs: &[Pair]) -> Vec<Vec<f64>> {
    let mut counts: Vec<_> = rows.iter().map(|row| vec![0.0; row.len()]).collect();
    let mut scaling = Scaling::new(rows.len());
    for pair in pairs {
        scaling.pose(|from| &rows[usize::from(from)], &pair.previous, &pair.next, FAINT / 2.0);
        scaling.solve(RESIDUAL);
        scaling.moves().for_each(|(mass, step)| {
            let from = usize::from(step.from);
            if let Ok(position) = rows[from].binary_search_by_key(&step.to, |&(to, _)| to) {
                counts[from][position] += mass * step.p;
            }
        });
    }
    counts
}

fn main_states(marginal: &[(StateId, f64)]) -> Sparse {
    let mut kept: Sparse = marginal.iter().copied().filter(|&(_, p)| p >= FAINT).collect();
    if kept.len() > SAMPLED_STATES {
        kept.sort_by(|a, b| b.1.total_cmp(&a.1));
        kept.truncate(SAMPLED_STATES);
        kept.sort_unstable_by_key(|&(state, _)| state);
    }
    rescale(&mut kept);
    kept
}

fn rescale(values: &mut Sparse) {
    let sum: f64 = values.iter().map(|&(_, value)| value).sum();
    values.iter_mut().for_each(|(_, value)| *value /= sum);
}

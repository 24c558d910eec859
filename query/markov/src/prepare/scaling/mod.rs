//! Matrix scaling: weights `w` such that the moves `C[i,j] = A[i,j] w[j] / Z[i]` take a marginal `a` to a target `b`.
//!
//! The method is Newton's, in `u = log w`. With `g = aC - b`, each round solves `(H + diag(|g|) / 2) step = -g`,
//! where the Hessian `H` is the Laplacian whose weights are `sum_i a[i] C[i,j] C[i,k]`. The damping bounds each step
//! by 2 and vanishes at a solution, so convergence stays quadratic. Where there is no solution, the rounds settle
//! once no state with too much mass can hand any to one with too little: the marginal has then moved as little,
//! in total, as the matrix allows.

mod direct;
mod newton;

use std::ops::Range;

use markhive_types::chain::{Move, StateId};

use super::{LEAST_WEIGHT, StateVector};
use newton::Unknown;

/// Enough to amplify the least entry that a matrix can hold.
const ROUNDS: usize = 250;
/// Moves are kept from underflow, since a later round may have to grow them again.
const LEAST_MOVE: f64 = 1e-300;
/// A move that grew by this factor in a round is on its way to mattering, however small it still is.
const GROWING: f64 = 1.5;
const NO_COLUMN: u32 = u32::MAX;

/// A state that is possible at the earlier step.
struct Row {
    state: StateId,
    mass: f64,
    edges: Range<usize>,
    /// The column of its likeliest move. Conjugate gradients sum relative to it, which avoids cancellation.
    top: u32,
}

/// A state that is possible at the later step.
struct Column {
    state: StateId,
    target: f64,
    weight: f64,
    flow: f64,
    /// What the next reweighting multiplies `weight` by.
    factor: f64,
}

struct Edge {
    column: u32,
    /// The matrix's entry, or zero for a move that it lacks.
    entry: f64,
    p: f64,
}

/// What a round did to the moves.
#[derive(Default)]
struct Progress {
    largest_change: f64,
    growing: bool,
}

/// One scaling problem at a time, on the possible states only.
pub(super) struct Scaling {
    rows: Vec<Row>,
    columns: Vec<Column>,
    edges: Vec<Edge>,
    column_of: Vec<u32>,
    unknowns: Vec<Unknown>,
}

impl Scaling {
    pub fn new(states: usize) -> Self {
        let column_of = vec![NO_COLUMN; states];
        Self { rows: Vec::new(), columns: Vec::new(), edges: Vec::new(), column_of, unknowns: Vec::new() }
    }

    /// Sets the problem of taking `marginal` to `target`, whose states under `negligible` are left out.
    pub fn pose<'m>(
        &mut self,
        matrix_row: impl Fn(StateId) -> &'m [(StateId, f64)],
        marginal: &[(StateId, f64)],
        target: &[(StateId, f64)],
        negligible: f64,
    ) {
        self.columns.drain(..).for_each(|column| self.column_of[usize::from(column.state)] = NO_COLUMN);
        let sum: f64 = target.iter().map(|&(_, p)| p).sum();
        for &(state, p) in target.iter().filter(|&&(_, p)| p >= negligible * sum) {
            self.add_column(state, p / sum);
        }
        let wanted = self.columns.len() as u32;
        // Mass must go somewhere, even if the target has none of its state's successors.
        for row in marginal.iter().map(|&(state, _)| matrix_row(state)) {
            if !row.iter().any(|&(to, _)| self.column_of[usize::from(to)] < wanted) {
                row.iter().for_each(|&(to, _)| self.add_column(to, negligible));
            }
        }
        self.rows.clear();
        self.edges.clear();
        for &(state, mass) in marginal {
            let first = self.edges.len();
            self.edges.extend(matrix_row(state).iter().filter_map(|&(to, entry)| {
                let column = self.column_of[usize::from(to)];
                (column != NO_COLUMN).then_some(Edge { column, entry, p: entry.max(LEAST_MOVE) })
            }));
            // The matrix says nothing of this state, so it may go anywhere.
            if self.edges.len() == first {
                self.edges.extend((0..wanted).map(|column| Edge { column, entry: 0.0, p: 1.0 }));
            }
            self.rows.push(Row { state, mass, edges: first..self.edges.len(), top: 0 });
        }
    }

    fn add_column(&mut self, state: StateId, target: f64) {
        let column = &mut self.column_of[usize::from(state)];
        if *column == NO_COLUMN {
            *column = self.columns.len() as u32;
            self.columns.push(Column { state, target, weight: 1.0, flow: 0.0, factor: 1.0 });
        }
    }

    /// Scales until every state is within `tolerance` of its target, and says so, or until the moves settle short of it.
    pub fn solve(&mut self, tolerance: f64) -> bool {
        self.warm_start();
        let mut unsettled = 1.0;
        for _ in 0..ROUNDS {
            let residual = largest(self.columns.iter().map(|column| (column.flow - column.target).abs()));
            if residual <= tolerance {
                return true;
            }
            // A step far from the end need not be exact.
            let distance = residual.min(unsettled);
            self.newton_step((distance * distance.min(0.01)).max(tolerance / 100.0));
            let progress = self.reweight();
            if progress.largest_change <= tolerance / 10.0 && !progress.growing {
                break;
            }
            unsettled = progress.largest_change;
        }
        false
    }

    /// Sets `w = b / aA`.
    fn warm_start(&mut self) {
        self.reweight();
        for column in self.columns.iter_mut().filter(|column| column.flow > 0.0) {
            column.factor = column.target / column.flow.max(LEAST_MOVE);
        }
        self.reweight();
    }

    /// Applies each column's factor to its weight and its moves, and sums the new flows.
    fn reweight(&mut self) -> Progress {
        let columns = self.columns.as_mut_slice();
        for column in &mut *columns {
            column.weight *= column.factor;
            column.flow = 0.0;
        }
        let mut progress = Progress::default();
        for row in &mut self.rows {
            let edges = &mut self.edges[row.edges.clone()];
            let scale = edges.iter().map(|edge| edge.p * columns[edge.column as usize].factor).sum::<f64>().recip();
            for edge in edges {
                let column = &mut columns[edge.column as usize];
                let p = larger(LEAST_MOVE, edge.p * column.factor * scale);
                progress.largest_change = larger(progress.largest_change, row.mass * (p - edge.p).abs());
                progress.growing |= p > GROWING * edge.p;
                edge.p = p;
                column.flow += row.mass * p;
            }
        }
        progress
    }

    /// The moves, in order, each with the probability of the state that it leaves.
    pub fn moves(&self) -> impl Iterator<Item = (f64, Move)> + Clone {
        self.rows.iter().flat_map(move |row| {
            self.edges[row.edges.clone()].iter().map(move |edge| {
                (row.mass, Move { from: row.state, to: self.columns[edge.column as usize].state, p: edge.p })
            })
        })
    }

    /// Gives the weights, and says whether the matrix and they can stand for the moves within the range of `f64`.
    pub fn factor(&self, weights: &mut StateVector) -> bool {
        let reached = self.columns.iter().filter(|column| column.flow > 0.0);
        let scale = largest(reached.clone().map(|column| column.weight)).recip();
        weights.fill([]);
        reached.clone().for_each(|column| weights.set(column.state, column.weight * scale));
        let holds = |weight: f64| weight * scale >= LEAST_WEIGHT;
        reached.map(|column| column.weight).all(holds)
            && self.rows.iter().all(|row| {
                let mut edges = self.edges[row.edges.clone()].iter();
                edges.any(|edge| holds(edge.entry * self.columns[edge.column as usize].weight))
            })
    }
}

fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, larger)
}

/// One instruction, where `f64::max` takes several to look for a NaN in `a` too.
fn larger(a: f64, b: f64) -> f64 {
    if b > a { b } else { a }
}

//! One damped Newton step. For many states it is found by conjugate gradients with a Jacobi preconditioner, and the
//! Hessian is never formed.

use super::direct::MOST_COLUMNS;
use super::{Scaling, largest};

/// Damping that keeps the rounding error of a flow from steering a step.
const LEAST_DAMPING: f64 = 1e-14;
/// The exact step never passes this, and an inexact one is held to it.
const LARGEST_STEP: f64 = 2.0;
const ITERATIONS: usize = 200;

/// One column's part of the linear system.
#[derive(Default)]
pub(super) struct Unknown {
    pub damping: f64,
    diagonal: f64,
    pub step: f64,
    pub residual: f64,
    direction: f64,
    /// The system's matrix times `direction`.
    product: f64,
}

impl Unknown {
    fn preconditioned(&self) -> f64 {
        self.residual / self.diagonal
    }
}

impl Scaling {
    /// Sets each column's factor, from a step that leaves no equation off by more than `tolerance`.
    pub(super) fn newton_step(&mut self, tolerance: f64) {
        self.unknowns.clear();
        self.unknowns.extend(self.columns.iter().map(|column| {
            let residual = column.target - column.flow;
            let damping = residual.abs() / LARGEST_STEP + LEAST_DAMPING;
            Unknown { damping, diagonal: damping, residual, ..Unknown::default() }
        }));
        if self.unknowns.len() <= MOST_COLUMNS {
            self.eliminate()
        } else {
            self.conjugate_gradients(tolerance)
        }
        for (column, x) in self.columns.iter_mut().zip(&self.unknowns) {
            // A rational function this near to `exp` converges as fast, and costs far less.
            let step = x.step.clamp(-LARGEST_STEP, LARGEST_STEP);
            column.factor = (12.0 + step * (step + 6.0)) / (12.0 + step * (step - 6.0));
        }
    }

    fn conjugate_gradients(&mut self, tolerance: f64) {
        self.sum_diagonal();
        let mut previous_norm = f64::INFINITY;
        for _ in 0..ITERATIONS.min(2 * self.unknowns.len() + 2) {
            let norm: f64 = self.unknowns.iter().map(|x| x.residual * x.preconditioned()).sum();
            let turn = norm / previous_norm;
            self.unknowns.iter_mut().for_each(|x| x.direction = x.preconditioned() + turn * x.direction);
            previous_norm = norm;
            self.multiply();
            let length = norm / self.unknowns.iter().map(|x| x.direction * x.product).sum::<f64>();
            if !length.is_finite() {
                break;
            }
            for x in &mut self.unknowns {
                x.step += length * x.direction;
                x.residual -= length * x.product;
            }
            if largest(self.unknowns.iter().map(|x| x.residual.abs())) <= tolerance {
                break;
            }
        }
    }

    fn sum_diagonal(&mut self) {
        for row in &mut self.rows {
            let likeliest = self.edges[row.edges.clone()].iter().max_by(|a, b| a.p.total_cmp(&b.p));
            row.top = likeliest.map_or(0, |edge| edge.column);
            // The likeliest move may round to 1, so its complement is the sum of the others.
            let (mut top, mut others) = (0.0, 0.0);
            for edge in &self.edges[row.edges.clone()] {
                if edge.column == row.top {
                    top = edge.p;
                } else {
                    others += edge.p;
                    self.unknowns[edge.column as usize].diagonal += row.mass * edge.p * (1.0 - edge.p);
                }
            }
            self.unknowns[row.top as usize].diagonal += row.mass * top * others;
        }
    }

    fn multiply(&mut self) {
        let unknowns = self.unknowns.as_mut_slice();
        unknowns.iter_mut().for_each(|x| x.product = x.damping * x.direction);
        for row in &self.rows {
            let edges = &self.edges[row.edges.clone()];
            let base = unknowns[row.top as usize].direction;
            let mean: f64 = edges.iter().map(|edge| edge.p * (unknowns[edge.column as usize].direction - base)).sum();
            for edge in edges {
                let x = &mut unknowns[edge.column as usize];
                x.product += row.mass * edge.p * (x.direction - base - mean);
            }
        }
    }
}

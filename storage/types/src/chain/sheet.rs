//! Many factored steps at once, over states that are few enough to list them all.

use std::sync::Arc;

use super::builder::FLOOR;
use super::{Matrix, StateId, Step, StepMoves};

/// Consecutive factored steps, each a row of `stride` values. A state whose marginal is zero has no weight.
#[derive(Clone, Copy)]
pub struct StepRows<'a> {
    pub matrix: &'a Arc<Matrix>,
    pub stride: usize,
    pub marginals: &'a [f64],
    pub weights: &'a [f64],
}

/// Room for one step's lists.
#[derive(Default)]
pub struct StepLists {
    marginal: Vec<(StateId, f64)>,
    weights: Vec<(StateId, f64)>,
}

impl StepLists {
    /// `values` are each state's marginal and weight.
    fn step<'a>(&'a mut self, matrix: &'a Arc<Matrix>, values: impl Iterator<Item = (f64, f64)>) -> Step<'a> {
        self.marginal.clear();
        self.weights.clear();
        for (state, (p, weight)) in (0..=StateId::MAX).zip(values).filter(|&(_, (p, _))| p > 0.0) {
            self.marginal.push((state, p));
            self.weights.push((state, weight));
        }
        Step { marginal: &self.marginal, moves: StepMoves::Factored { matrix, weights: &self.weights } }
    }
}

impl StepRows<'_> {
    pub fn steps(&self) -> usize {
        self.marginals.len() / self.stride
    }

    pub fn step<'a>(&'a self, step: usize, lists: &'a mut StepLists) -> Step<'a> {
        let [marginal, weights] = [self.marginals, self.weights].map(|rows| &rows[step * self.stride..][..self.stride]);
        lists.step(self.matrix, marginal.iter().copied().zip(weights.iter().copied()))
    }
}

/// [`StepRows`] as a block stores them: rounded, and with each state's values together.
pub struct Sheet {
    pub(super) matrix: Arc<Matrix>,
    steps: usize,
    pub(super) marginals: Vec<f32>,
    pub(super) weights: Vec<f32>,
    /// The last step's marginal before rounding.
    last: Vec<f64>,
}

impl Sheet {
    /// `None` if there are no steps, or if some step's weights span more than `f32` can hold.
    pub fn new(rows: StepRows) -> Option<Self> {
        let (steps, states) = (rows.steps(), rows.matrix.states());
        let last = rows.marginals.rchunks_exact(rows.stride).next()?[..states].to_vec();
        let (mut marginals, mut weights) = (vec![0.0; steps * states], vec![0.0; steps * states]);
        // A few steps at a time, so that the strided reads stay in the cache.
        const BATCH: usize = 64;
        let (mut batch, mut fits) = (vec![[0.0; BATCH]; states], true);
        for first in (0..steps).step_by(BATCH) {
            let count = BATCH.min(steps - first);
            let (mut largest, mut least) = ([0.0; BATCH], [f64::MAX; BATCH]);
            for (state, kept) in batch.iter_mut().enumerate() {
                let mut p = [0.0; BATCH];
                let [marginal, weight] = [rows.marginals, rows.weights].map(|all| &all[first * rows.stride + state..]);
                for step in 0..count {
                    (p[step], kept[step]) = (marginal[step * rows.stride], weight[step * rows.stride]);
                }
                for step in 0..BATCH {
                    let possible = p[step] > 0.0;
                    let [low, high] = if possible { [kept[step]; 2] } else { [f64::MAX, 0.0] };
                    kept[step] = high;
                    largest[step] = if high > largest[step] { high } else { largest[step] };
                    least[step] = if low < least[step] { low } else { least[step] };
                }
                for (stored, p) in marginals[state * steps + first..][..count].iter_mut().zip(p) {
                    *stored = if p > 0.0 && p < FLOOR { FLOOR } else { p } as f32;
                }
            }
            fits &= least.iter().zip(&largest).fold(true, |fits, (least, largest)| fits & (*least >= largest * FLOOR));
            let scales = largest.map(f64::recip);
            for (state, kept) in batch.iter().enumerate() {
                let stored = weights[state * steps + first..][..count].iter_mut();
                stored
                    .zip(kept.iter().zip(&scales))
                    .for_each(|(stored, (kept, scale))| *stored = (kept * scale) as f32);
            }
        }
        fits.then(|| Self { matrix: rows.matrix.clone(), steps, marginals, weights, last })
    }

    pub fn steps(&self) -> usize {
        self.steps
    }

    pub fn matrix(&self) -> &Arc<Matrix> {
        &self.matrix
    }

    pub fn bytes(&self) -> usize {
        2 * size_of_val(self.marginals.as_slice())
    }

    /// One step, with `matrix` standing for the sheet's own.
    pub fn step<'a>(&self, step: usize, matrix: &'a Arc<Matrix>, lists: &'a mut StepLists) -> Step<'a> {
        let values = self.last.iter().enumerate().map(|(state, &last)| {
            let at = state * self.steps + step;
            (if step + 1 == self.steps { last } else { self.marginals[at].into() }, self.weights[at].into())
        });
        lists.step(matrix, values)
    }
}

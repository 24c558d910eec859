//! Many factored steps at once, over states that are few enough to list them all.

use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};

use super::builder::FLOOR;
use super::{Matrix, StateId, Step, StepMoves};

/// The steps that are rounded at once.
const LANES: usize = 8;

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
        let [marginals, weights] = [(); 2].map(|()| vec![0.0; steps.next_multiple_of(LANES) * states]);
        let mut sheet = Self { matrix: rows.matrix.clone(), steps, marginals, weights, last };
        dispatch!(Level::new(), simd => sheet.fill(simd, rows)).then_some(sheet)
    }

    /// Says whether the weights fit.
    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S, rows: StepRows) -> bool {
        let (states, pitch, zero) = (self.last.len(), self.pitch(), f64x8::splat(simd, 0.0));
        let (mut kept, mut lost) = (vec![zero; states], zero.simd_gt(zero));
        for first in (0..self.steps).step_by(LANES) {
            let (mut marginals, mut weights): ([&[f64]; LANES], [&[f64]; LANES]) = Default::default();
            for lane in 0..LANES {
                let start = (first + lane).min(self.steps - 1) * rows.stride;
                (marginals[lane], weights[lane]) =
                    (&rows.marginals[start..][..states], &rows.weights[start..][..states]);
            }
            let (mut largest, mut least) = (zero, f64x8::splat(simd, f64::MAX));
            for state in 0..states {
                let p = f64x8::from_fn(simd, |lane| marginals[lane][state]);
                let (weight, possible) = (f64x8::from_fn(simd, |lane| weights[lane][state]), p.simd_gt(zero));
                kept[state] = possible.select(weight, zero);
                (largest, least) = (largest.max(kept[state]), least.min(possible.select(weight, least)));
                round(possible.select(p.max(FLOOR), zero), &mut self.marginals[state * pitch + first..]);
            }
            lost |= least.simd_lt(largest * FLOOR);
            let scale = largest.recip();
            for (state, &weight) in kept.iter().enumerate() {
                round(weight * scale, &mut self.weights[state * pitch + first..]);
            }
        }
        !lost.any_true()
    }

    /// How far apart the states' values begin.
    pub(super) fn pitch(&self) -> usize {
        self.steps.next_multiple_of(LANES)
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
            let at = state * self.pitch() + step;
            (if step + 1 == self.steps { last } else { self.marginals[at].into() }, self.weights[at].into())
        });
        lists.step(matrix, values)
    }
}

#[inline(always)]
fn round<S: Simd>(values: f64x8<S>, rounded: &mut [f32]) {
    for (rounded, value) in rounded[..LANES].iter_mut().zip(values.to_array()) {
        *rounded = value as f32;
    }
}

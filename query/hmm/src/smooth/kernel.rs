//! The loops of the dense pass, compiled for each of a few widths so that a step stays in registers.
//!
//! A state's `later` is the likelihood of all later readings, and its weight is that times its own reading's.
//! Invariant: `later` is either exactly zero, or so far above any weight lost to underflow that the loss is nothing.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x4};
use markhive_types::chain::{Matrix, StateId};

/// The least `later`, before rescaling, that can be trusted.
pub(super) const LEAST_LATER: f64 = 1e-200;
/// A step with a `later` under this is checked and rescaled.
const LOW_LATER: f64 = 1e-40;
/// A flow under this is always pruned, since it would strain the range of `f32`.
const FAINT_FLOW: f64 = 1e-30;
/// Otherwise pruning pays only if it removes one state in this many.
const PRUNED_SHARE: usize = 8;

/// Aligned, so that no load straddles two cache lines.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Quad([f64; 4]);

/// Where a backward pass has got to.
#[derive(Clone)]
pub(super) struct Edge {
    pub later: Vec<f64>,
    /// What this `later` was multiplied by.
    pub scale: f64,
    /// The binary logarithm of all the scales so far.
    pub doublings: i64,
}

/// A stretch of steps going forwards: what the backward pass found, and room for the results.
pub(super) struct Forward<'a> {
    pub likelihoods: &'a [f64],
    pub later: &'a [f64],
    pub scales: &'a [f64],
    pub marginals: &'a mut [f64],
    pub weights: &'a mut [f64],
    /// Each state's marginal at the step before, over the sum of its row of moves.
    pub shares: &'a mut [f64],
}

type BackwardLoop = fn(&Kernel, &[f64], &mut [f64], &mut [f64], &mut Edge) -> bool;
type ForwardLoop = fn(&Kernel, Forward, &[f64], f64) -> usize;
type CountLoop = fn(&Kernel, &[f64], &[f64], &mut [f64]);

/// A matrix, padded with zeros, and the loops for its width.
pub(super) struct Kernel {
    /// The values in a row.
    pub stride: usize,
    level: Level,
    rows: Vec<Quad>,
    columns: Vec<Quad>,
    /// A bit for each state that can follow each state.
    successors: Vec<u64>,
    loops: (BackwardLoop, ForwardLoop, CountLoop),
}

impl Kernel {
    /// `None` if the states are too many.
    pub fn new(matrix: &Matrix) -> Option<Self> {
        Some(match matrix.states() {
            0..=2 => Self::sized::<1, 2>(matrix),
            3..=4 => Self::sized::<1, 4>(matrix),
            5..=6 => Self::sized::<2, 6>(matrix),
            7..=8 => Self::sized::<2, 8>(matrix),
            9..=12 => Self::sized::<3, 12>(matrix),
            13..=16 => Self::sized::<4, 16>(matrix),
            17..=24 => Self::sized::<6, 24>(matrix),
            25..=32 => Self::sized::<8, 32>(matrix),
            33..=48 => Self::sized::<12, 48>(matrix),
            49..=64 => Self::sized::<16, 64>(matrix),
            _ => return None,
        })
    }

    /// For up to `N` states, in `V` vectors.
    fn sized<const V: usize, const N: usize>(matrix: &Matrix) -> Self {
        let [mut rows, mut columns] = [(); 2].map(|()| vec![Quad::default(); N * V]);
        let mut successors = vec![0; matrix.states()];
        for (from, successors) in successors.iter_mut().enumerate() {
            for &(to, p) in matrix.row(from as StateId) {
                let to = usize::from(to);
                rows[from * V + to / 4].0[to % 4] = p;
                columns[to * V + from / 4].0[from % 4] = p;
                *successors |= 1 << to;
            }
        }
        let loops: (BackwardLoop, ForwardLoop, CountLoop) = (
            |kernel, likelihoods, later, scales, edge| dispatch!(kernel.level, simd => backward::<_, V, N>(simd, kernel, likelihoods, later, scales, edge)),
            |kernel, steps, previous, negligible| dispatch!(kernel.level, simd => forward::<_, V, N>(simd, kernel, steps, previous, negligible)),
            |kernel, shares, weights, sums| dispatch!(kernel.level, simd => count::<_, V>(simd, shares, weights, sums)),
        );
        Self { stride: 4 * V, level: Level::new(), rows, columns, successors, loops }
    }

    /// Moves `edge` from the last step to the one before the first, and notes it at each step.
    /// False if no state explains the readings, or if underflow may have mattered.
    #[must_use]
    pub fn backward(&self, likelihoods: &[f64], later: &mut [f64], scales: &mut [f64], edge: &mut Edge) -> bool {
        self.loops.0(self, likelihoods, later, scales, edge)
    }

    /// Follows the marginal on from `previous`, up to the first step that should be pruned. Returns how many steps
    /// are done. That next step has its weights.
    pub fn forward(&self, steps: Forward, previous: &[f64], negligible: f64) -> usize {
        self.loops.1(self, steps, previous, negligible)
    }

    /// Adds `shares[from] * weights[to]` over all steps to `sums`, which has a row for each state.
    pub fn count(&self, shares: &[f64], weights: &[f64], sums: &mut [f64]) {
        self.loops.2(self, shares, weights, sums);
    }

    /// Checks the `sums` that follow from a step, and finds how many doublings bring the largest near 1.
    fn doublings(&self, likelihoods: &[f64], later: &[f64], sums: &[f64]) -> Option<i64> {
        let sums = &sums[..self.successors.len()];
        if sums.iter().any(|&sum| sum < LEAST_LATER) {
            let states = likelihoods.iter().zip(later).rev();
            let possible = states.fold(0, |bits, (&p, &later)| bits << 1 | u64::from(p > 0.0 && later > 0.0));
            if sums.iter().zip(&self.successors).any(|(&sum, next)| sum < LEAST_LATER && next & possible != 0) {
                return None;
            }
        }
        let largest = sums.iter().map(|sum| sum.to_bits()).max().filter(|&bits| bits > 0)?;
        Some(1023 - (largest >> 52) as i64)
    }
}

type Row<S, const V: usize> = [f64x4<S>; V];

/// A row made vector by vector. A closure would not be compiled for the processor that was chosen.
macro_rules! row {
    ($simd:ident, |$vector:ident| $value:expr) => {{
        let mut row = [f64x4::splat($simd, 0.0); V];
        for ($vector, slot) in row.iter_mut().enumerate() {
            *slot = $value;
        }
        row
    }};
}

#[inline(always)]
fn load<S: Simd, const V: usize>(simd: S, rows: &[f64], step: usize) -> Row<S, V> {
    let values = &rows[step * 4 * V..][..4 * V];
    row!(simd, |v| f64x4::from_slice(simd, &values[4 * v..][..4]))
}

#[inline(always)]
fn store<S: Simd, const V: usize>(row: Row<S, V>, rows: &mut [f64], step: usize) {
    for (vector, values) in row.iter().zip(rows[step * 4 * V..][..4 * V].chunks_exact_mut(4)) {
        vector.store_slice(values);
    }
}

#[inline(always)]
fn add_row<S: Simd, const V: usize>(
    simd: S,
    sums: Row<S, V>,
    matrix: &[Quad],
    factors: &[f64],
    row: usize,
) -> Row<S, V> {
    let factor = f64x4::splat(simd, factors[row]);
    row!(simd, |v| f64x4::from_slice(simd, &matrix[row * V + v].0).mul_add(factor, sums[v]))
}

/// The sum of the matrix's rows, each times its own one of `factors`.
#[inline(always)]
fn product<S: Simd, const V: usize, const N: usize>(simd: S, matrix: &[Quad], factors: Row<S, V>) -> Row<S, V> {
    let (matrix, mut values) = (&matrix[..N * V], [[0.0; 4]; V]);
    store(factors, values.as_flattened_mut(), 0);
    let values = &values.as_flattened()[..N];
    let [mut even, mut odd] = [[f64x4::splat(simd, 0.0); V]; 2];
    if V > 4 {
        for state in 0..N {
            even = add_row(simd, even, matrix, values, state);
        }
        return even;
    }
    // A narrow row would wait on each addition, so two sums run side by side.
    for pair in 0..N / 2 {
        even = add_row(simd, even, matrix, values, 2 * pair);
        odd = add_row(simd, odd, matrix, values, 2 * pair + 1);
    }
    row!(simd, |v| even[v] + odd[v])
}

#[inline(always)]
fn backward<S: Simd, const V: usize, const N: usize>(
    simd: S,
    kernel: &Kernel,
    likelihoods: &[f64],
    all_later: &mut [f64],
    scales: &mut [f64],
    edge: &mut Edge,
) -> bool {
    let mut floors = [[0.0; 4]; V];
    floors.as_flattened_mut()[..kernel.successors.len()].fill(LOW_LATER);
    let floors = load::<S, V>(simd, floors.as_flattened(), 0);
    let (mut later, mut scale) = (load::<S, V>(simd, &edge.later, 0), edge.scale);
    for step in (0..scales.len()).rev() {
        store(later, all_later, step);
        (scales[step], scale) = (scale, 1.0);
        let own = load::<S, V>(simd, likelihoods, step);
        later = product::<S, V, N>(simd, &kernel.columns, row!(simd, |v| own[v] * later[v]));
        let mut low = later[0].simd_lt(floors[0]);
        for v in 1..V {
            low |= later[v].simd_lt(floors[v]);
        }
        if low.any_true() {
            store(later, &mut edge.later, 0);
            let at = step * 4 * V..(step + 1) * 4 * V;
            let Some(doublings) = kernel.doublings(&likelihoods[at.clone()], &all_later[at], &edge.later) else {
                return false;
            };
            edge.doublings += doublings;
            scale = f64::from_bits(((1023 + doublings) as u64) << 52);
            let sums = load::<S, V>(simd, &edge.later, 0);
            later = row!(simd, |v| sums[v] * scale);
        }
    }
    store(later, &mut edge.later, 0);
    edge.scale = scale;
    true
}

#[inline(always)]
fn forward<S: Simd, const V: usize, const N: usize>(
    simd: S,
    kernel: &Kernel,
    steps: Forward,
    previous: &[f64],
    negligible: f64,
) -> usize {
    let zero = f64x4::splat(simd, 0.0);
    let (own, later) = (load::<S, V>(simd, steps.likelihoods, 0), load::<S, V>(simd, steps.later, 0));
    let sums = product::<S, V, N>(simd, &kernel.columns, row!(simd, |v| own[v] * later[v]));
    let previous = load::<S, V>(simd, previous, 0);
    let mut shares = row!(simd, |v| previous[v] / sums[v].max(f64::MIN_POSITIVE));
    for (step, &scale) in steps.scales.iter().enumerate() {
        store(shares, steps.shares, step);
        let arriving = product::<S, V, N>(simd, &kernel.rows, shares);
        let (own, later) = (load::<S, V>(simd, steps.likelihoods, step), load::<S, V>(simd, steps.later, step));
        // The next step's sums are this one's `later` before scaling, so the next shares take no division.
        shares = row!(simd, |v| arriving[v] * later[v].simd_gt(zero).select(own[v] * scale, zero));
        let weights = row!(simd, |v| own[v] * later[v]);
        let flows = row!(simd, |v| arriving[v] * weights[v]);
        store(weights, steps.weights, step);
        store(flows, steps.marginals, step);
        let mut small = 0;
        for flows in flows {
            small += (flows.simd_lt(negligible) & flows.simd_gt(zero)).to_bitmask().count_ones() as usize;
        }
        let mut faint = zero.simd_gt(zero);
        for flows in flows {
            faint |= flows.simd_lt(FAINT_FLOW.min(negligible)) & flows.simd_gt(zero);
        }
        if small * PRUNED_SHARE >= kernel.successors.len() || faint.any_true() {
            return step;
        }
    }
    steps.scales.len()
}

#[inline(always)]
fn count<S: Simd, const V: usize>(simd: S, shares: &[f64], weights: &[f64], all_sums: &mut [f64]) {
    // A few steps at a time, so that their weights stay in the nearest cache for every state.
    const STEPS: usize = 32;
    for (shares, weights) in shares.chunks(STEPS * 4 * V).zip(weights.chunks(STEPS * 4 * V)) {
        for from in 0..all_sums.len() / (4 * V) {
            let mut sums = load::<S, V>(simd, all_sums, from);
            for (shares, weights) in shares.chunks_exact(4 * V).zip(weights.chunks_exact(4 * V)) {
                let (share, weights) = (f64x4::splat(simd, shares[from]), load::<S, V>(simd, weights, 0));
                sums = row!(simd, |v| weights[v].mul_add(share, sums[v]));
            }
            store(sums, all_sums, from);
        }
    }
}

//! Layers that list every state and every move, possible or not. Among few states that is quicker than leaving some
//! out, since a whole tile is worked out at once and no branch depends on the data.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};
use markhive_types::Result;
use markhive_types::chain::{Chain, Moves, StateId, TILE, Tile};

use super::stored;
use crate::Edge;

pub const MOST_STATES: usize = 8;

const LANES: usize = 8;
const ZEROS: &Tile = &[0.0; TILE];

type Lanes = [f64; TILE];

/// One tile's probabilities.
pub struct FullTile {
    /// By state.
    marginals: Vec<Lanes>,
    /// By `from`, and then `to`.
    moves: Vec<Lanes>,
    level: Level,
}

impl FullTile {
    pub fn new(states: usize) -> Self {
        Self { marginals: vec![[0.0; TILE]; states], moves: vec![[0.0; TILE]; states * states], level: Level::new() }
    }

    pub fn letters(&self) -> Vec<StateId> {
        (0..self.marginals.len() as StateId).collect()
    }

    pub fn edges(&self) -> Vec<Edge> {
        let states = self.marginals.len() as u32;
        (0..states * states).map(|edge| Edge { from: edge / states, to: edge % states, p: 0.0 }).collect()
    }

    /// Sets the probabilities of one step.
    #[inline]
    pub fn step(&self, lane: usize, marginal: &mut [f64], edges: &mut [Edge]) {
        marginal.iter_mut().zip(&self.marginals).for_each(|(p, lanes)| *p = lanes[lane % TILE]);
        edges.iter_mut().zip(&self.moves).for_each(|(edge, lanes)| edge.p = lanes[lane % TILE]);
    }

    pub fn open(&mut self, chain: &Chain, tile: usize) -> Result<()> {
        let mut marginals = [ZEROS; MOST_STATES];
        for (position, head) in chain.marginals.heads().iter().enumerate() {
            marginals[usize::from(head.state()) % MOST_STATES] =
                stored(chain.marginals, position, tile)?.unwrap_or(ZEROS);
        }
        // Each move is in proportion to its values times a factor.
        let (columns, mut moves) = (chain.moves.columns(), [[(ZEROS, 1.0); MOST_STATES]; MOST_STATES]);
        for (position, head) in columns.heads().iter().enumerate() {
            let Some(values) = stored(columns, position, tile)? else { continue };
            let to = usize::from(head.state()) % MOST_STATES;
            let Moves::Factored { matrix, .. } = chain.moves else {
                moves[(head.key >> 16) as usize % MOST_STATES][to].0 = values;
                continue;
            };
            for (from, row) in (0..).zip(&mut moves) {
                let entry = matrix.row(from).iter().find(|&&(state, _)| state == head.state());
                row[to] = (values, entry.map_or(0.0, |&(_, factor)| factor));
            }
        }
        let first = chain.steps.start.saturating_sub(tile * TILE);
        dispatch!(self.level, simd => self.rescale(simd, &marginals, &moves, first));
        Ok(())
    }

    #[inline(always)]
    fn rescale<S: Simd>(
        &mut self,
        simd: S,
        marginals: &[&Tile; MOST_STATES],
        moves: &[[(&Tile, f64); MOST_STATES]; MOST_STATES],
        first: usize,
    ) {
        let (states, zero) = (self.marginals.len(), f64x8::splat(simd, 0.0));
        for start in [0, LANES] {
            let half = start..start + LANES;
            let (mut marginal, mut sum) = ([zero; MOST_STATES], zero);
            for (p, values) in marginal.iter_mut().zip(marginals).take(states) {
                *p = widen(simd, &values[half.clone()]);
                sum += *p;
            }
            let scale = sum.simd_gt(zero).select(sum.recip(), zero);
            for (p, lanes) in marginal.iter_mut().zip(&mut self.marginals) {
                *p *= scale;
                p.store_slice(&mut lanes[half.clone()]);
            }
            for ((own, given), rescaled) in marginals.iter().zip(moves).zip(self.moves.chunks_exact_mut(states)) {
                let (mut row, mut sum) = ([zero; MOST_STATES], zero);
                for ((p, &(values, factor)), to) in row.iter_mut().zip(given).zip(&marginal).take(states) {
                    *p = to.simd_gt(zero).select(widen(simd, &values[half.clone()]) * factor, zero);
                    sum += *p;
                }
                // Zeros spare the reader work. The step before the first is not at hand, so it may have been anywhere.
                let mut before = [1.0; TILE + 1];
                before[1..].copy_from_slice(*own);
                before[first] = 1.0;
                let leaves = widen(simd, &before[half.clone()]).simd_gt(zero);
                // A state with no moves says nothing of the next.
                let (has_moves, scale) = (sum.simd_gt(f64x8::splat(simd, 1e-300)), sum.recip());
                for ((&p, &to), lanes) in row.iter().zip(&marginal).zip(rescaled) {
                    leaves.select(has_moves.select(p * scale, to), zero).store_slice(&mut lanes[half.clone()]);
                }
            }
        }
    }
}

#[inline(always)]
fn widen<S: Simd>(simd: S, values: &[f32]) -> f64x8<S> {
    f64x8::from_fn(simd, |lane| values[..LANES][lane].into())
}

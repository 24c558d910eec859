//! Rounds the blocks of a lossy stream as they are written, and indexes them.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use markhive_archive::segment::{LossyBlock, Rounding};
use markhive_sets::IndexBuilder;
use markhive_types::chain::{BLOCK, Block, StateId, TILE, each_tile};
use markhive_types::{Context, Result};

use crate::stream::ZoomBuilder;

/// So many tiles share one entry of the index. An entry for each would be as large as the data.
const TILES_TOGETHER: usize = 8;
const TILES: usize = BLOCK / TILE;

pub(super) struct Rounder {
    epsilon: f64,
    context: Context,
    so_far: Mutex<Rounding>,
}

impl Rounder {
    pub fn new(epsilon: f64, context: &Context) -> Self {
        Self { epsilon, context: context.clone(), so_far: Mutex::default() }
    }

    pub fn so_far(&self) -> Rounding {
        *self.so_far.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Rounds a segment's block `number`, and adds it to the segment's index and zoom summary.
    pub fn round(
        &self,
        original: &Block,
        number: usize,
        index: &mut IndexBuilder,
        zoom: &mut ZoomBuilder,
    ) -> Result<LossyBlock> {
        let (block, rounding) = LossyBlock::of(&original.chain(), self.epsilon, &self.context)?;
        self.so_far.lock().unwrap_or_else(PoisonError::into_inner).add(&rounding);
        index.forget_moves();
        let approximation = block.approximation();
        zoom.push(&approximation.marginals);
        for (state, peaks) in peaks([original, &approximation]) {
            for tile in (0..original.len.div_ceil(TILE)).filter(|tile| peaks[tile / TILES_TOGETHER] > 0.0) {
                // A peak of 1 would say that each of the tiles has a certain step.
                index.push(state, (number * TILES + tile) as u32, peaks[tile / TILES_TOGETHER].min(1f32.next_down()));
            }
        }
        Ok(block)
    }
}

/// Bounds need an index that misses nothing of the original, and other jobs one that misses nothing of the approximation.
fn peaks(blocks: [&Block; 2]) -> BTreeMap<StateId, [f32; TILES / TILES_TOGETHER]> {
    let mut all = BTreeMap::<_, [f32; TILES / TILES_TOGETHER]>::new();
    for marginals in blocks.map(|block| &block.marginals) {
        for head in &marginals.heads {
            let peaks = all.entry(head.state()).or_default();
            for (tile, values) in each_tile(head.tiles).zip(&marginals.values[head.extent()]) {
                let peak = &mut peaks[tile / TILES_TOGETHER];
                *peak = values.iter().copied().fold(*peak, f32::max);
            }
        }
    }
    all
}

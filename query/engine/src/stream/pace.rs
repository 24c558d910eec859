//! Tells the system whether to read ahead in a segment, from the blocks that have been asked for.
//!
//! Fetching only what is read costs about as much, for one block, as reading several whole ones in a row. So a segment
//! is fetched page by page until a good share of some stretch of its blocks has been wanted, and in bulk from then on.

use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};

use markhive_archive::{Access, Pager};

/// Of 64 neighbouring blocks.
const DENSE: u32 = 16;

pub(super) struct Pace {
    pager: Pager,
    /// A bit for each block.
    wanted: Vec<AtomicU64>,
    scattered: Once,
    dense: Once,
}

impl Pace {
    pub fn new(pager: Pager, blocks: usize) -> Self {
        Self { pager, wanted: bytemuck::zeroed_vec(blocks.div_ceil(64)), scattered: Once::new(), dense: Once::new() }
    }

    /// Call it before the block is read.
    #[inline]
    pub fn note(&self, block: usize) {
        let (wanted, bit) = (&self.wanted[block / 64], 1 << (block % 64));
        if self.dense.is_completed() || wanted.load(Ordering::Relaxed) & bit != 0 {
            return;
        }
        self.scattered.call_once(|| self.pager.advise(Access::Scattered));
        if (wanted.fetch_or(bit, Ordering::Relaxed) | bit).count_ones() >= DENSE {
            self.dense.call_once(|| self.pager.advise(Access::Dense));
        }
    }
}

//! Unmaps what a pass has gone through, so that a stream far larger than memory does not fill the resident size.
//!
//! The pages stay in the system's cache. Only blocks that follow one another count, since a selective query is quick
//! only while its few pages stay mapped.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use markhive_archive::Pager;
use markhive_types::limits::DEFAULT_MEMORY;

/// A stream that takes no more than this share of the budget stays mapped.
const KEPT_SHARE: u64 = 2;
/// Otherwise a pass keeps this share.
const PASSING_SHARE: u64 = 8;

struct Mapped {
    pager: Pager,
    block_bytes: u64,
    /// A bit for each block that has been read since the segment was last unmapped.
    read: Vec<AtomicU64>,
}

pub(super) struct Residence {
    segments: Vec<Mapped>,
    bytes: u64,
    memory: AtomicU64,
    passed: AtomicU64,
}

impl Residence {
    /// Each segment comes with its bytes and its blocks.
    pub fn new(segments: impl Iterator<Item = (Pager, u64, usize)>) -> Self {
        let mut bytes = 0;
        let mapped = |(pager, size, blocks): (Pager, u64, usize)| {
            bytes += size;
            Mapped { pager, block_bytes: size / blocks.max(1) as u64, read: bytemuck::zeroed_vec(blocks.div_ceil(64)) }
        };
        let segments = segments.map(mapped).collect();
        Self { segments, bytes, memory: AtomicU64::new(DEFAULT_MEMORY as u64), passed: AtomicU64::new(0) }
    }

    pub fn fit_into(&self, memory: usize) {
        self.memory.store(memory as u64, Relaxed);
    }

    pub fn keep_only(&mut self, segments: std::ops::Range<usize>) {
        self.segments = self.segments.drain(segments).collect();
    }

    /// Call it before the block is read.
    #[inline]
    pub fn note(&self, segment: usize, block: usize) {
        let (memory, mapped, bit) = (self.memory.load(Relaxed), &self.segments[segment], 1 << (block % 64));
        if self.bytes <= memory / KEPT_SHARE {
            return;
        }
        let before = mapped.read[block / 64].fetch_or(bit, Relaxed);
        let follows = before & bit == 0 && before & (bit >> 1 | bit << 1) != 0;
        if follows && self.passed.fetch_add(mapped.block_bytes, Relaxed) > memory / PASSING_SHARE {
            self.passed.store(0, Relaxed);
            for mapped in &self.segments {
                if mapped.read.iter().fold(0, |any, bits| any | bits.swap(0, Relaxed)) != 0 {
                    mapped.pager.unmap();
                }
            }
        }
    }
}

//! Counts the blocks that one query reads.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{MarkovStream, Window};
use crate::Share;

/// A flag for each block of each segment.
pub(crate) struct BlocksRead(Vec<Vec<AtomicBool>>);

impl BlocksRead {
    pub fn new(stream: &MarkovStream) -> Self {
        Self(stream.segments().iter().map(|segment| bytemuck::zeroed_vec(segment.blocks())).collect())
    }

    #[inline]
    pub fn add(&self, window: &Window) {
        self.0[window.segment][window.block].store(true, Ordering::Relaxed);
    }

    pub fn share(&self) -> Share {
        let flags = self.0.iter().flatten();
        let read = flags.clone().filter(|flag| flag.load(Ordering::Relaxed)).count();
        Share { read: read as u64, total: flags.count() as u64 }
    }
}

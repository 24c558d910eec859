//! Tells a stream in a bucket what a plan will read.

use std::ops::Range;

use markhive_archive::WAITERS;
use markhive_archive::segment::SCAN;

use super::MarkovStream;

impl MarkovStream {
    /// Says that these positions, which are in order, are about to be read. Gives the number of threads that are worth
    /// starting just to wait for them: none for a directory, or for a scan, which reads ahead by itself.
    pub(crate) fn announce(&self, positions: impl Iterator<Item = Range<u64>>) -> usize {
        if !self.archive().is_remote() {
            return 0;
        }
        let (mut blocks, mut stretches, mut last) = (0, 0, None);
        for window in positions.flat_map(|positions| self.windows(positions)) {
            self.segments[window.segment].announce(window.block);
            let near = |(segment, block): (usize, usize)| segment == window.segment && block.abs_diff(window.block) < 2;
            stretches += usize::from(!last.is_some_and(near));
            blocks += usize::from(last != Some((window.segment, window.block)));
            last = Some((window.segment, window.block));
        }
        if blocks < stretches * SCAN { stretches.min(WAITERS) } else { 0 }
    }
}

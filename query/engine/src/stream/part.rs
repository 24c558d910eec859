//! Some of a stream's segments, read as if they were all of it.

use std::ops::Range;

use markhive_types::Result;

use super::{MarkovStream, Order};

impl MarkovStream {
    /// For rewriting those segments. An entity's first step here may continue a run from an earlier one.
    pub(crate) fn part(mut self, segments: Range<usize>) -> Result<Self> {
        self.entry.segments = self.entry.segments.drain(segments.clone()).collect();
        self.indexes = self.indexes.drain(segments.clone()).collect();
        self.segments = self.segments.drain(segments).collect();
        self.order = Order::of(&self.segments)?;
        Ok(self)
    }
}

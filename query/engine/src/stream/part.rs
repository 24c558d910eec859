//! Some of a stream's segments, read as if they were all of it.

use std::ops::Range;

use markhive_types::Result;

use super::{MarkovStream, Order};

impl MarkovStream {
    /// For rewriting those segments. An entity's first step here may continue a run from an earlier one.
    pub(crate) fn part(mut self, segments: Range<usize>) -> Result<Self> {
        self.entry.segments = self.entry.segments.drain(segments.clone()).collect();
        self.residence.keep_only(segments.clone());
        self.paces = self.paces.drain(segments.clone()).collect();
        self.indexes = self.indexes.drain(segments.clone()).collect();
        self.span_files = self.span_files.drain(segments.clone()).collect();
        self.zoom_files = self.zoom_files.drain(segments.clone()).collect();
        self.readings = self.readings.drain(segments.clone()).collect();
        self.segments = self.segments.drain(segments).collect();
        self.order = Order::of(&self.segments, &self.readings, self.range.as_ref())?;
        Ok(self)
    }

    /// The entities whose last steps before this part it replaces, and how many.
    pub(crate) fn replaced_earlier(&self) -> impl Iterator<Item = (&str, u64)> {
        self.order.replaced_earlier.iter().map(|&(entity, steps)| (self.entities().value(entity), steps))
    }
}

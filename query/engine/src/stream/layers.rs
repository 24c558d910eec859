//! Reads a stream's steps as layers.

use std::ops::Range;

use markhive_automata::StatePattern;
use markhive_markov::LayerReader;
use markhive_types::Result;

use super::MarkovStream;
use crate::subject::VisitLayer;

impl MarkovStream {
    /// Each layer's letters are its states, in order. The first has no edges, even inside a run.
    pub(crate) fn read_layers(&self, positions: Range<u64>, visit: &mut VisitLayer) -> Result<()> {
        self.read_layers_with(LayerReader::default(), positions, visit)
    }

    pub(crate) fn read_layers_with(
        &self,
        mut idle: LayerReader<'static>,
        positions: Range<u64>,
        visit: &mut VisitLayer,
    ) -> Result<()> {
        for window in self.windows(positions) {
            let (times, held) = (self.times(&window)?, self.chain(&window)?);
            let mut reader = idle;
            let read = reader.read(&held.view(), |offset, layer| {
                visit(window.first + (offset - window.steps.start) as u64, times.get(offset), layer)
            });
            if read.map_err(|error| self.segments[window.segment].locate(error))?.is_break() {
                break;
            }
            idle = reader.release();
        }
        Ok(())
    }

    /// Where reading must start, so that it misses no match that ends at `position` or later.
    pub(crate) fn warm_start(&self, pattern: &StatePattern, position: u64) -> u64 {
        let earliest = pattern.longest().map_or(0, |steps| (position + 1).saturating_sub(steps as u64));
        earliest.max(self.run_at(position).start)
    }
}

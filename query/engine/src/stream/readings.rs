//! What an inferred stream keeps for later appends: its readings, and a note about each entity.

use std::ops::Range;

use markhive_types::Result;
use markhive_types::chain::BLOCK;

use super::{MarkovStream, Tail};

/// The role of the derived file that holds a segment's readings.
pub(crate) const READINGS: &str = "readings";

impl MarkovStream {
    pub(crate) fn has_readings(&self) -> bool {
        self.readings.iter().any(Option::is_some)
    }

    /// Whether some stored steps are no longer part of the stream.
    pub(crate) fn has_replaced_steps(&self) -> bool {
        self.readings.iter().flatten().any(|file| !file.cuts().is_empty())
    }

    /// Calls `visit` with the number and the values of some steps at a time. Imported steps have no values.
    pub(crate) fn read_readings(
        &self,
        positions: Range<u64>,
        mut visit: impl FnMut(usize, &[f64]) -> Result<()>,
    ) -> Result<()> {
        self.windows(positions).try_for_each(|window| {
            let first = window.block * BLOCK;
            let steps = first + window.steps.start..first + window.steps.end;
            match &self.readings[window.segment] {
                Some(file) => file.read(&self.segments[window.segment], steps, &mut visit),
                None => visit(steps.len(), &[]),
            }
        })
    }

    /// What `infer` left with the entity's last step. Empty if that step was imported.
    pub(crate) fn note(&self, entity: usize) -> Result<&[u8]> {
        let stored = self.order.tails[entity];
        let file = self.readings[stored.segment].as_ref();
        file.map_or(Ok(&[]), |file| file.note(&self.segments[stored.segment], stored.entity))
    }

    /// Empty if the stream has no such entity.
    pub(crate) fn note_of(&self, entity: &str) -> Result<&[u8]> {
        self.find_entity(entity).map_or(Ok(&[]), |entity| self.note(entity))
    }

    /// What the entity's tail would be without its last `replaced` steps. Only a true tail has a label.
    pub(crate) fn tail_before(&self, entity: &str, replaced: u64) -> Result<Option<Tail>> {
        let Some(steps) = self.find_entity(entity).filter(|_| replaced > 0).map(|found| self.entity_steps(found))
        else {
            return self.tail_of(entity);
        };
        let (end, mut tail) = (steps.end.saturating_sub(replaced), None);
        if end > steps.start {
            self.read_steps(end - 1..end, |_, time, step| {
                let sum: f64 = step.marginal.iter().map(|&(_, p)| p).sum();
                let marginal = step.marginal.iter().map(|&(state, p)| (state, p / sum)).collect();
                tail = Some(Tail { time, marginal, run: None });
                Ok(())
            })?;
        }
        Ok(tail)
    }

    pub(crate) fn verify_readings(&self, segment: usize) -> Result<()> {
        self.readings[segment].as_ref().map_or(Ok(()), |file| file.verify(&self.segments[segment]))
    }
}

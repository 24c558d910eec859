//! Adds steps to the latest state of a Markov stream, or finds that they conflict with another writer's.

use markhive_archive::segment::Layout;
use markhive_archive::{Snapshot, StreamEntry};
use markhive_types::Result;

use super::{Group, overtaken, resolve_groups};
use crate::stream::{Details, GapRange, MarkovStream, Tail};

/// New steps for a stream that may have changed, or come into being, since the write began.
pub(super) struct Append<'a> {
    pub name: &'a str,
    /// The stream when the write began.
    pub base: Option<&'a MarkovStream>,
    pub entities: &'a [Box<str>],
    pub steps: u64,
    pub layout: Option<Layout>,
    pub groups: &'a [Group],
}

impl Append<'_> {
    /// Changes the stream's description to cover the new steps, which `details` describes.
    pub fn admit(&self, latest: &Snapshot, entry: &mut StreamEntry, details: Details) -> Result<()> {
        if self.base.is_none_or(|base| base.entry().segments != entry.segments) {
            self.check_tails(&MarkovStream::from_snapshot(latest, self.name)?)?;
        }
        entry.details = self.merge(Details::of(entry, self.name)?, details)?.to_json();
        Ok(())
    }

    fn check_tails(&self, latest: &MarkovStream) -> Result<()> {
        for entity in self.entities {
            if self.base.map_or(Ok((None, &[][..])), |base| end_of(base, entity))? != end_of(latest, entity)? {
                return Err(overtaken(self.name, format_args!("added steps to entity `{entity}`")));
            }
        }
        Ok(())
    }

    fn merge(&self, stored: Details, new: Details) -> Result<Details> {
        if stored.loss.is_some() {
            return Err(overtaken(self.name, "created the stream as a lossy one"));
        }
        if stored.clock != new.clock {
            return Err(overtaken(self.name, "created the stream with another kind of time or zone"));
        }
        // Imported steps fit any stream but a filtered one.
        let (ours, theirs) = (new.method(), stored.method());
        if !ours.is_like(theirs) && (new.inference.is_some() || theirs.lag().is_some()) {
            return Err(overtaken(self.name, format_args!("created the stream as {theirs}")));
        }
        let states = match (stored.states, new.states) {
            (longer, shorter) | (shorter, longer) if longer.starts_with(&shorter) => longer,
            _ => return Err(overtaken(self.name, "added other states")),
        };
        let is_most = self.base.is_some_and(|base| self.steps > base.steps());
        Ok(Details {
            groups: resolve_groups(&stored.groups, self.groups, &states.iter().collect())?,
            states,
            clock: stored.clock,
            layout: self.layout.unwrap_or(stored.layout),
            compressed: stored.compressed,
            correlations: &stored.correlations | &new.correlations,
            gaps: GapRange::union(stored.gaps, new.gaps),
            usual_gap: if is_most { new.usual_gap.or(stored.usual_gap) } else { stored.usual_gap.or(new.usual_gap) },
            max_gap: new.max_gap.or(stored.max_gap),
            inference: new.inference.or(stored.inference),
            loss: None,
        })
    }
}

/// What every append to the entity changes. One that replaces steps may leave the tail as it was, but not the note.
fn end_of<'a>(stream: &'a MarkovStream, entity: &str) -> Result<(Option<Tail>, &'a [u8])> {
    Ok((stream.tail_of(entity)?, stream.note_of(entity)?))
}

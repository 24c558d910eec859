//! Applies a finished write to the latest manifest, or finds that it conflicts with another writer's.

use markhive_archive::segment::Layout;
use markhive_archive::{Manifest, SegmentEntry, Snapshot, StreamEntry};
use markhive_types::{Error, Result};

use super::{Group, resolve_groups};
use crate::stream::{Details, GapRange, MarkovStream};

pub(super) fn already_exists(name: &str) -> Error {
    Error::conflict(format!("stream `{name}` already exists")).fix("add --append or --replace, or choose another name")
}

fn overtaken(name: &str, how: impl std::fmt::Display) -> Error {
    Error::conflict(format!("another writer {how} while this one was writing stream `{name}`"))
        .fix("nothing was stored, so run the command again")
}

/// The stream as it is now, provided that it is still the one that `base` was opened from.
fn same_stream<'a>(next: &'a mut Manifest, base: &MarkovStream) -> Result<&'a mut StreamEntry> {
    match next.streams.get_mut(base.name()) {
        Some(entry) if entry.id == base.entry().id => Ok(entry),
        Some(_) => Err(overtaken(base.name(), "replaced the stream")),
        None => Err(overtaken(base.name(), "dropped the stream")),
    }
}

/// Puts `segments` in place of those of `base`. What was appended since stays after them.
pub(super) fn rewrite(next: &mut Manifest, base: &MarkovStream, segments: Vec<SegmentEntry>) -> Result<()> {
    let (entry, old) = (same_stream(next, base)?, &base.entry().segments);
    if !entry.segments.starts_with(old) {
        return Err(overtaken(base.name(), "compacted the stream"));
    }
    entry.segments.splice(..old.len(), segments);
    Ok(())
}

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
    /// `new` and `details` describe the new steps alone.
    pub fn apply(&self, latest: &Snapshot, next: &mut Manifest, new: StreamEntry, details: Details) -> Result<()> {
        let entry = match self.base {
            Some(base) => Some(same_stream(next, base)?),
            None => next.streams.get_mut(self.name),
        };
        let Some(entry) = entry else {
            next.streams.insert(self.name.to_owned(), new);
            return Ok(());
        };
        if self.base.is_none_or(|base| base.entry().segments != entry.segments) {
            self.check_tails(&MarkovStream::from_snapshot(latest, self.name)?)?;
        }
        entry.details = self.merge(Details::of(entry, self.name)?, details)?.to_json();
        entry.segments.extend(new.segments);
        Ok(())
    }

    fn check_tails(&self, latest: &MarkovStream) -> Result<()> {
        for entity in self.entities {
            if self.base.map_or(Ok(None), |base| base.tail_of(entity))? != latest.tail_of(entity)? {
                return Err(overtaken(self.name, format_args!("added steps to entity `{entity}`")));
            }
        }
        Ok(())
    }

    fn merge(&self, stored: Details, new: Details) -> Result<Details> {
        if stored.clock != new.clock {
            return Err(overtaken(self.name, "created the stream with another kind of time or zone"));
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
            correlations: &stored.correlations | &new.correlations,
            gaps: GapRange::union(stored.gaps, new.gaps),
            usual_gap: if is_most { new.usual_gap.or(stored.usual_gap) } else { stored.usual_gap.or(new.usual_gap) },
            max_gap: new.max_gap.or(stored.max_gap),
        })
    }
}

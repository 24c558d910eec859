//! A change to one stream of either kind: what it may overwrite, and when it conflicts with another writer's.

use std::fmt;

use markhive_archive::{Archive, Commit, Manifest, SegmentEntry, Snapshot, StreamEntry};
use markhive_types::{Context, Error, ErrorKind, Result};

use super::options::check_stream_name;
use super::{Conversion, WriteMode, merge};
use crate::stream::Details;

enum Purpose {
    Create,
    Replace,
    /// To the stream with this id, or to one that did not exist yet.
    Append(Option<String>),
    Rewrite {
        id: String,
        old: Vec<SegmentEntry>,
        gives_way: bool,
        conversion: Conversion,
    },
}

/// Dropping it unfinished leaves the archive as it was.
pub(crate) struct Change {
    archive: Archive,
    name: String,
    purpose: Purpose,
    context: Context,
    commit: Commit,
}

impl Change {
    /// Refuses at once what the commit would refuse. An append to a stream that exists also gets a snapshot of it.
    pub fn begin(
        archive: &Archive,
        name: &str,
        mode: WriteMode,
        context: &Context,
    ) -> Result<(Self, Option<Snapshot>)> {
        check_stream_name(name)?;
        let snapshot = match archive.snapshot(Some(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            snapshot => Some(snapshot?),
        };
        if snapshot.as_ref().is_some_and(|snapshot| crate::views::exists(snapshot.manifest(), name)) {
            return Err(Error::conflict(format!("`{name}` is a model view")).fix("drop it, or choose another name"));
        }
        let id = snapshot.as_ref().and_then(|snapshot| Some(snapshot.manifest().streams.get(name)?.id.clone()));
        let (purpose, base) = match (mode, id) {
            (WriteMode::Create, Some(_)) => return Err(already_exists(name)),
            (WriteMode::Create, None) => (Purpose::Create, None),
            (WriteMode::Replace, _) => (Purpose::Replace, None),
            (WriteMode::Append, None) => (Purpose::Append(None), None),
            (WriteMode::Append, id) => (Purpose::Append(id), snapshot),
        };
        Ok((Self::new(archive, name, purpose, context)?, base))
    }

    /// Replaces the segments of `entry` from `first` on. What is appended meanwhile stays after them.
    pub fn rewrite(
        archive: &Archive,
        name: &str,
        entry: &StreamEntry,
        first: usize,
        context: &Context,
    ) -> Result<Self> {
        let (id, old) = (entry.id.clone(), entry.segments[first..].to_vec());
        Self::new(
            archive,
            name,
            Purpose::Rewrite { id, old, gives_way: false, conversion: Conversion::default() },
            context,
        )
    }

    /// Makes a rewrite fail rather than spoil a compaction of the stream.
    pub fn giving_way(mut self) -> Self {
        if let Purpose::Rewrite { gives_way, .. } = &mut self.purpose {
            *gives_way = true;
        }
        self
    }

    /// Makes a rewrite change the form in which the stream is stored from then on.
    pub fn converting(mut self, to: Conversion) -> Self {
        if let Purpose::Rewrite { conversion, .. } = &mut self.purpose {
            *conversion = to;
        }
        self
    }

    pub fn conversion(&self) -> Conversion {
        if let Purpose::Rewrite { conversion, .. } = self.purpose { conversion } else { Conversion::default() }
    }

    fn new(archive: &Archive, name: &str, purpose: Purpose, context: &Context) -> Result<Self> {
        let commit = archive.begin()?;
        Ok(Self { archive: archive.clone(), name: name.to_owned(), purpose, context: context.clone(), commit })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where the segments are staged.
    pub fn commit(&self) -> &Commit {
        &self.commit
    }

    /// Makes a change that began on an excerpt the change of the writer whose excerpt that is.
    pub fn adopt(&mut self, commit: Commit) {
        (self.archive, self.commit) = (commit.archive().clone(), commit);
    }

    /// For a caller who commits the segments along with those of other streams.
    pub fn into_commit(self) -> Commit {
        self.commit
    }

    /// Commits the segments, which `details` describes.
    ///
    /// If they are appended to a stream that exists by now, `append` adds them to its latest entry, in each attempt
    /// to commit. Small segments are then merged.
    pub fn finish(
        self,
        details: serde_json::Value,
        segments: Vec<SegmentEntry>,
        mut append: impl FnMut(&Snapshot, &mut StreamEntry, Vec<SegmentEntry>) -> Result<()>,
    ) -> Result<()> {
        let Self { archive, name, purpose, context, commit } = self;
        context.check_cancelled()?;
        let new = StreamEntry { id: commit.unique_id(), details, segments };
        commit.finish(Some(&name), |latest, next| match (&purpose, next.streams.get_mut(&name)) {
            (Purpose::Create, Some(_)) => Err(already_exists(&name)),
            (Purpose::Replace, _) | (Purpose::Create | Purpose::Append(None), None) => {
                next.streams.insert(name.clone(), new.clone());
                Ok(())
            }
            (Purpose::Append(None), Some(entry)) => append(latest, entry, new.segments.clone()),
            (Purpose::Append(Some(id)), _) => append(latest, same_stream(next, &name, id)?, new.segments.clone()),
            (Purpose::Rewrite { id, old, gives_way, conversion }, _) => {
                let entry = same_stream(next, &name, id)?;
                if *gives_way && archive.is_claimed(entry) {
                    return Err(overtaken(&name, "began to compact the stream"));
                }
                if *conversion != Conversion::default() {
                    entry.details = conversion.applied_to(Details::of(entry, &name)?).to_json();
                }
                replace_segments(entry, &name, old, new.segments.clone())
            }
        })?;
        if matches!(purpose, Purpose::Append(_)) {
            merge::after_append(&archive, &name, &context);
        }
        Ok(())
    }
}

/// Puts `new` in the place of `old`, provided that those are still neighbours in the stream.
fn replace_segments(entry: &mut StreamEntry, name: &str, old: &[SegmentEntry], new: Vec<SegmentEntry>) -> Result<()> {
    let first = (0..=entry.segments.len()).find(|&first| entry.segments[first..].starts_with(old));
    let first = first.ok_or_else(|| overtaken(name, "compacted the stream"))?;
    entry.segments.splice(first..first + old.len(), new);
    Ok(())
}

pub(crate) fn overtaken(name: &str, how: impl fmt::Display) -> Error {
    Error::conflict(format!("another writer {how} while this one was writing stream `{name}`"))
        .fix("nothing was stored, so run the command again")
}

fn already_exists(name: &str) -> Error {
    Error::conflict(format!("stream `{name}` already exists")).fix("add --append or --replace, or choose another name")
}

/// The stream as it is now, provided that it is still the one with that id.
fn same_stream<'a>(next: &'a mut Manifest, name: &str, id: &str) -> Result<&'a mut StreamEntry> {
    match next.streams.get_mut(name) {
        Some(entry) if entry.id == id => Ok(entry),
        Some(_) => Err(overtaken(name, "replaced the stream")),
        None => Err(overtaken(name, "dropped the stream")),
    }
}

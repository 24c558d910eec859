//! Which segments of a stream to write again as fewer, after an append or on request.
//!
//! Only neighbours are merged, so tied rows keep their order and an entity's steps stay in order of time.

use markhive_archive::{Archive, SegmentEntry, Snapshot};
use markhive_types::{Context, ErrorKind, Result};

use super::{Change, Layout, StreamWriter};
use crate::catalog::AnyStream;
use crate::events;
use crate::stream::{Details, MarkovStream};

// A segment that reaches any of these is not worth merging.
const LARGE_ROWS: u64 = 2_000_000;
const LARGE_BYTES: usize = 64 << 20;
const LARGE_SHARE_OF_MEMORY: usize = 16;

/// Merging fewer segments is not worth a commit.
const LEAST_MERGED: usize = 8;
/// How many times its own size must follow a segment before it is merged with them.
///
/// So a byte is rewritten only as its segment triples, or joins an earlier one; and since what is left unmerged shrinks
/// geometrically towards the end of the stream, there are only logarithmically many of those.
const GROWTH: u64 = 2;

/// The settings of a Markov stream that a rewrite changes. By default, none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Conversion {
    pub layout: Option<Layout>,
    pub compressed: Option<bool>,
}

impl Conversion {
    pub(super) fn applied_to(self, details: Details) -> Details {
        let (layout, compressed) =
            (self.layout.unwrap_or(details.layout), self.compressed.unwrap_or(details.compressed));
        Details { layout, compressed, ..details }
    }
}

/// Merges the stream's last small segments, if it is time. The append is committed already, so this never fails.
pub fn after_append(archive: &Archive, name: &str, context: &Context) {
    let Err(error) = merge_small_segments(archive, name, context) else { return };
    if !matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Cancelled | ErrorKind::NotFound) {
        context
            .notice(format_args!("the append is stored, but merging the small segments of `{name}` failed: {error}"));
    }
}

fn merge_small_segments(archive: &Archive, name: &str, context: &Context) -> Result<()> {
    // Most appends end here, without opening a segment.
    let manifest = archive.manifest()?;
    let entry = manifest.streams.get(name).filter(|entry| first_to_merge(&entry.segments).is_some());
    if entry.is_none_or(|entry| archive.is_claimed(entry)) {
        return Ok(());
    }
    let snapshot = archive.snapshot(Some(name))?;
    let (stream, entry) = (AnyStream::from_snapshot(&snapshot, name)?, snapshot.stream(name)?);
    // A writer cuts a segment only when it is full, even if wide rows that compress well make it look small.
    let was_cut = |number: usize| {
        entry.segments.get(number + 1).is_some_and(|next| next.was_written_with(&entry.segments[number]))
    };
    let last_large = (0..entry.segments.len()).rfind(|&number| was_cut(number) || is_large(&stream, number, context));
    let untaken = if let AnyStream::Events(stream) = &stream { stream.first_untaken(&manifest) } else { 0 };
    let small = last_large.map_or(0, |number| number + 1).max(untaken);
    let Some(first) = first_to_merge(&entry.segments[small..]).map(|first| small + first) else { return Ok(()) };
    rewrite(Change::rewrite(archive, name, entry, first, context)?.giving_way(), &snapshot, stream, first, context)
}

/// The earliest segment that is due to be merged with all those after it.
fn first_to_merge(segments: &[SegmentEntry]) -> Option<usize> {
    let mut after: u64 = segments.iter().map(SegmentEntry::bytes).sum();
    segments.windows(LEAST_MERGED).position(|window| {
        after -= window[0].bytes();
        after >= GROWTH * window[0].bytes()
    })
}

fn is_large(stream: &AnyStream, segment: usize, context: &Context) -> bool {
    let (rows, entry) = match stream {
        AnyStream::Markov(stream) => (stream.segments()[segment].steps() as u64, stream.entry()),
        AnyStream::Events(stream) => (stream.part(segment..segment + 1).rows(), stream.entry()),
    };
    let large_bytes = LARGE_BYTES.min(context.memory() / LARGE_SHARE_OF_MEMORY) as u64;
    rows >= LARGE_ROWS || entry.segments[segment].data.bytes >= large_bytes
}

/// Whether the segments follow each other in the stream's order, hold no replaced steps, lack no index, and all but the
/// last are large.
pub(crate) fn is_compact(stream: &AnyStream, context: &Context) -> bool {
    let (entry, in_order) = match stream {
        AnyStream::Markov(stream) if stream.loss().is_some() => return true,
        AnyStream::Markov(stream) => {
            let in_order = stream.spans().is_sorted_by_key(|span| span.segment) && !stream.has_replaced_steps();
            (stream.entry(), in_order && !stream.lacks_spans() && !stream.lacks_zoom())
        }
        AnyStream::Events(stream) => {
            (stream.entry(), stream.entry().segments.is_sorted_by(|a, b| a.was_written_with(b)))
        }
    };
    // A writer cuts a compressed segment by what it holds, which its size does not show.
    let is_compressed = matches!(stream, AnyStream::Markov(stream) if stream.details().compressed);
    let was_cut = |next: usize| is_compressed && entry.segments[next].was_written_with(&entry.segments[next - 1]);
    in_order && (1..entry.segments.len()).all(|next| was_cut(next) || is_large(stream, next - 1, context))
}

/// Writes the whole stream again. Automatic merges wait meanwhile, since a long rewrite would lose every race.
pub(crate) fn rewrite_all(archive: &Archive, name: &str, conversion: Conversion, context: &Context) -> Result<()> {
    let _claim = archive.claim(archive.snapshot(Some(name))?.stream(name)?)?;
    // This waits for a merge that was committing before it could see the claim.
    archive.begin()?.finish(Some(name), |_, _| Ok(()))?;
    let snapshot = archive.snapshot(Some(name))?;
    let change = Change::rewrite(archive, name, snapshot.stream(name)?, 0, context)?.converting(conversion);
    rewrite(change, &snapshot, AnyStream::from_snapshot(&snapshot, name)?, 0, context)
}

fn rewrite(change: Change, snapshot: &Snapshot, stream: AnyStream, first: usize, context: &Context) -> Result<()> {
    match stream {
        AnyStream::Markov(stream) => {
            let part = |segments| MarkovStream::from_snapshot(snapshot, stream.name())?.part(segments);
            let (earlier, later) = (part(0..first)?, part(first..stream.segments().len())?);
            StreamWriter::rewrite(change, earlier, later, context)?.commit().map(drop)
        }
        AnyStream::Events(stream) => {
            events::write::rewrite(change, stream.part(first..stream.entry().segments.len()), context)
        }
    }
}

//! Merging the segments that appends leave.

use markhive_archive::{Archive, StreamEntry};
use markhive_types::{Context, Result};
use serde::Serialize;

use super::{chosen, for_each_stream};
use crate::catalog::AnyStream;
use crate::write::{is_compact, rewrite_all};

/// What compaction did to one stream. Bytes include indexes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Compacted {
    pub stream: String,
    /// False if the stream was compact already.
    pub rewritten: bool,
    pub segments_before: u64,
    pub segments_after: u64,
    pub bytes_before: u64,
    pub bytes_after: u64,
}

/// Rewrites one stream, or each, into few large segments that give the same answers, and removes what dead writers
/// have left. What is appended meanwhile is kept.
pub fn compact(archive: &Archive, stream: Option<&str>, context: &Context) -> Result<Vec<Compacted>> {
    let names = chosen(&archive.snapshot(stream)?, stream)?;
    // An empty commit cleans up. It comes first, since a rewrite needs the room.
    archive.begin()?.finish(stream, |_, _| Ok(()))?;
    for_each_stream(&names, |name| compact_stream(archive, name, context))
}

fn compact_stream(archive: &Archive, name: &str, context: &Context) -> Result<Compacted> {
    let size = |entry: &StreamEntry| (entry.segments.len() as u64, entry.bytes());
    let before = archive.snapshot(Some(name))?;
    let (segments_before, bytes_before) = size(before.stream(name)?);
    let rewritten = !is_compact(&AnyStream::from_snapshot(&before, name)?, context);
    if rewritten {
        rewrite_all(archive, name, context)?;
    }
    let (segments_after, bytes_after) = size(archive.snapshot(Some(name))?.stream(name)?);
    Ok(Compacted { stream: name.to_owned(), rewritten, segments_before, segments_after, bytes_before, bytes_after })
}

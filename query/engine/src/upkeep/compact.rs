//! Merging the segments that appends leave.

use std::sync::Arc;

use markhive_archive::{Archive, StreamEntry};
use markhive_types::{Context, Result};
use serde::Serialize;

use super::{chosen, for_each_stream};
use crate::stream::{MarkovStream, Segment};
use crate::write::StreamWriter;

// Each is under half of a limit at which the writer cuts a segment, so that what it wrote is never written again.
const LARGE_STEPS: usize = 2_000_000;
const LARGE_BYTES: usize = 64 << 20;
const LARGE_SHARE_OF_MEMORY: usize = 16;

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
/// have left. Steps that are appended meanwhile are kept.
pub fn compact(archive: &Archive, stream: Option<&str>, context: &Context) -> Result<Vec<Compacted>> {
    let names = chosen(&archive.snapshot(stream)?, stream)?;
    // An empty commit cleans up. It comes first, since a rewrite needs the room.
    archive.begin()?.finish(stream, |_, _| Ok(()))?;
    for_each_stream(&names, |name| compact_stream(archive, name, context))
}

fn compact_stream(archive: &Archive, name: &str, context: &Context) -> Result<Compacted> {
    let size = |entry: &StreamEntry| (entry.segments.len() as u64, entry.files().map(|file| file.bytes).sum());
    let stream = Arc::new(MarkovStream::open(archive, name)?);
    let (segments_before, bytes_before) = size(stream.entry());
    let rewritten = !is_compact(&stream, context);
    if rewritten {
        rewrite(archive, &stream, context)?;
    }
    let (segments_after, bytes_after) = size(archive.snapshot(Some(name))?.stream(name)?);
    Ok(Compacted { stream: name.to_owned(), rewritten, segments_before, segments_after, bytes_before, bytes_after })
}

/// Whether the segments hold the steps in order, and all but the last are large.
fn is_compact(stream: &MarkovStream, context: &Context) -> bool {
    let large_bytes = LARGE_BYTES.min(context.memory() / LARGE_SHARE_OF_MEMORY) as u64;
    let is_large = |segment: &Segment| segment.steps() >= LARGE_STEPS || segment.bytes() >= large_bytes;
    stream.spans().is_sorted_by_key(|span| span.segment) && stream.segments().iter().rev().skip(1).all(is_large)
}

fn rewrite(archive: &Archive, stream: &Arc<MarkovStream>, context: &Context) -> Result<()> {
    const PROGRESS_STEPS: u64 = 4096;
    context.stage(&format!("Compacting {}", stream.name()), Some(stream.steps()));
    let mut writer = StreamWriter::rewrite(archive, stream.clone(), context)?;
    for first in (0..stream.steps()).step_by(PROGRESS_STEPS as usize) {
        let end = stream.steps().min(first + PROGRESS_STEPS);
        stream.read_steps(first..end, |entity, time, step| writer.push(stream.entities().value(entity), time, step))?;
        context.progress(end - first)?;
    }
    writer.commit().map(drop)
}

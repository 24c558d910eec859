//! Checking every stored byte.

use markhive_archive::{Archive, Snapshot};
use markhive_types::{Context, Result};
use rayon::prelude::*;
use serde::Serialize;

use super::{chosen, for_each_stream};
use crate::stream::MarkovStream;

/// What was checked, and found whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Verified {
    pub streams: u64,
    pub bytes: u64,
}

/// Checks the manifest, and every byte of every file of one stream or of all. Fails at the first damage.
pub fn verify(archive: &Archive, stream: Option<&str>, context: &Context) -> Result<Verified> {
    let snapshot = archive.snapshot(stream)?;
    let names = chosen(&snapshot, stream)?;
    let files = names.iter().flat_map(|name| snapshot.manifest().streams[name].files());
    let bytes = files.map(|file| file.bytes).sum();
    context.stage("Verifying", Some(bytes));
    for_each_stream(&names, |name| verify_stream(&snapshot, name, context))?;
    Ok(Verified { streams: names.len() as u64, bytes })
}

fn verify_stream(snapshot: &Snapshot, name: &str, context: &Context) -> Result<()> {
    let stream = MarkovStream::from_snapshot(snapshot, name)?;
    let verify_segment = |number: usize| {
        let segment = &stream.segments()[number];
        segment.verify()?;
        stream.index(number)?.verify().map_err(|_| stream.damaged_index(number))?;
        let derived = stream.entry().segments[number].derived.values();
        context.progress(segment.bytes() + derived.map(|file| file.bytes).sum::<u64>())
    };
    (0..stream.segments().len()).into_par_iter().map(verify_segment).find_first(Result::is_err).unwrap_or(Ok(()))
}

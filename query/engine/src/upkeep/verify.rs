//! Checking every stored byte.

use markhive_archive::Archive;
use markhive_types::{Context, Result};
use rayon::prelude::*;
use serde::Serialize;

use super::{chosen_with_views, for_each_stream};
use crate::catalog::AnyStream;
use crate::stream::{MarkovStream, SpanFile, ZoomFile};
use crate::views;

/// What was checked, and found whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Verified {
    pub streams: u64,
    pub views: u64,
    pub bytes: u64,
}

/// Checks the manifest, and every byte of every file of one stream or of all. Fails at the first damage.
pub fn verify(archive: &Archive, stream: Option<&str>, context: &Context) -> Result<Verified> {
    let archive = &archive.uncached();
    let snapshot = archive.snapshot(stream)?;
    let (names, views) = chosen_with_views(&snapshot, stream)?;
    let mut bytes = names.iter().map(|name| snapshot.manifest().streams[name].bytes()).sum();
    context.stage("Verifying", Some(bytes));
    for_each_stream(&names, |name| match AnyStream::from_snapshot(&snapshot, name)? {
        AnyStream::Markov(stream) => verify_markov(&stream, context),
        AnyStream::Events(stream) => stream.verify(context).and_then(|()| context.progress(stream.entry().bytes())),
    })?;
    for name in &views {
        bytes += views::verify(archive, name, context)?;
    }
    if stream.is_none() {
        for name in snapshot.manifest().entries.keys() {
            archive.entry(name)?.map_or(Ok(()), |entry| entry.verify())?;
        }
    }
    Ok(Verified { streams: names.len() as u64, views: views.len() as u64, bytes })
}

fn verify_markov(stream: &MarkovStream, context: &Context) -> Result<()> {
    let verify_segment = |number: usize| {
        let segment = &stream.segments()[number];
        segment.verify()?;
        stream.index(number)?.verify().map_err(|_| stream.damaged_index(number))?;
        stream.verify_readings(number)?;
        stream.span_file(number).map_or(Ok(()), SpanFile::verify)?;
        stream.zoom_file(number).map_or(Ok(()), ZoomFile::verify)?;
        context.progress(stream.entry().segments[number].bytes())
    };
    (0..stream.segments().len()).into_par_iter().map(verify_segment).find_first(Result::is_err).unwrap_or(Ok(()))
}

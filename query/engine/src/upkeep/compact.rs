//! Merging the segments that appends leave, and storing a stream in another form.

use std::ops::RangeInclusive;
use std::sync::Arc;

use markhive_archive::{Archive, StreamEntry};
use markhive_types::{Context, Error, ErrorKind, Result};
use serde::Serialize;

use super::{chosen, for_each_stream};
use crate::catalog::AnyStream;
use crate::filtered::refuse_if_filtered;
use crate::stream::MarkovStream;
use crate::write::{Conversion, Layout, StreamWriter, WriteMode, WriteOptions, is_compact, rewrite_all};

/// Below this, rounding would keep digits that the stream does not have.
const EPSILONS: RangeInclusive<f64> = 1e-6..=0.5;

/// What else compaction does to a Markov stream. By default, nothing.
#[derive(Clone, Debug, Default)]
pub struct CompactOptions {
    /// Converts the stream to this layout, which later appends keep.
    pub layout: Option<Layout>,
    /// Compresses the stream without loss, or with `false` undoes that. Later appends keep the setting.
    pub compress: Option<bool>,
    /// Leaves the stream as it is, and writes a lossy one beside it. The square root of the probability of each two
    /// neighbouring states is rounded to a multiple of this.
    pub epsilon: Option<f64>,
    /// The lossy stream's name: by default the original's, with `_lossy` added.
    pub into: Option<String>,
    /// Whether the lossy stream may replace a stream of its name.
    pub replace: bool,
}

/// What compaction did to one stream. Bytes include indexes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Compacted {
    pub stream: String,
    /// False if the stream was compact already.
    pub rewritten: bool,
    /// Whether it was given another layout or compression.
    pub converted: bool,
    /// The lossy stream that was written. The figures for after are then its own.
    pub into: Option<String>,
    pub segments_before: u64,
    pub segments_after: u64,
    pub bytes_before: u64,
    pub bytes_after: u64,
}

/// Rewrites one stream, or each, into few large segments that give the same answers, and removes what dead writers
/// have left. What is appended meanwhile is kept.
pub fn compact(archive: &Archive, stream: Option<&str>, context: &Context) -> Result<Vec<Compacted>> {
    compact_with(archive, stream, &CompactOptions::default(), context)
}

/// As [`compact`], but also converts. With no stream named, those that cannot be converted are only compacted.
pub fn compact_with(
    archive: &Archive,
    stream: Option<&str>,
    options: &CompactOptions,
    context: &Context,
) -> Result<Vec<Compacted>> {
    options.check(stream)?;
    let names = chosen(&archive.snapshot(stream)?, stream)?;
    // An empty commit cleans up. It comes first, since a rewrite needs the room.
    archive.begin()?.finish(stream, |_, _| Ok(()))?;
    for_each_stream(&names, |name| {
        let before = archive.snapshot(Some(name))?;
        let (opened, (segments_before, bytes_before)) =
            (AnyStream::from_snapshot(&before, name)?, size(before.stream(name)?));
        let conversion = match options.conversion(&opened) {
            Err(_) if stream.is_none() => None,
            conversion => conversion?,
        };
        let into = options.epsilon.map(|_| options.into.clone().unwrap_or_else(|| format!("{name}_lossy")));
        let rewritten = into.is_none() && (conversion.is_some() || !is_compact(&opened, context));
        if let (AnyStream::Markov(source), Some(epsilon), Some(into)) = (&opened, options.epsilon, &into) {
            write_lossy(archive, source, into, epsilon, options.replace, context)?;
        } else if rewritten {
            rewrite_all(archive, name, conversion.unwrap_or_default(), context)?;
        }
        let written = into.as_deref().unwrap_or(name);
        let (segments_after, bytes_after) = size(archive.snapshot(Some(written))?.stream(written)?);
        let (stream, converted) = (name.to_owned(), conversion.is_some());
        Ok(Compacted { stream, rewritten, converted, into, segments_before, segments_after, bytes_before, bytes_after })
    })
}

fn size(entry: &StreamEntry) -> (u64, u64) {
    (entry.segments.len() as u64, entry.bytes())
}

impl CompactOptions {
    fn check(&self, stream: Option<&str>) -> Result<()> {
        let (cause, fix) = match self.epsilon {
            None if self.into.is_some() || self.replace => {
                ("--into and --replace are for a lossy stream".to_owned(), "add --epsilon E, or leave them out")
            }
            None => return Ok(()),
            Some(epsilon) if !EPSILONS.contains(&epsilon) => {
                (format!("--epsilon is {epsilon}"), "give a number from 0.000001 to 0.5, or --compress to lose nothing")
            }
            Some(_) if stream.is_none() => ("--epsilon makes a lossy copy of one stream".to_owned(), "name it"),
            Some(_) if self.into.as_deref() == stream => {
                ("a lossy stream never replaces its original".to_owned(), "give --into another name")
            }
            Some(_) if self.layout.is_some() || self.compress == Some(false) => (
                "a lossy stream is always compressed, and has only one layout".to_owned(),
                "leave out --layout and --decompress",
            ),
            Some(_) => return Ok(()),
        };
        Err(Error::invalid(cause).fix(fix))
    }

    /// `None` if the stream stays in the form that it has.
    fn conversion(&self, stream: &AnyStream) -> Result<Option<Conversion>> {
        let needs_exact_blocks = self.layout.is_some() || self.compress == Some(false) || self.epsilon.is_some();
        match stream {
            AnyStream::Events(stream) if needs_exact_blocks => {
                let name = stream.name();
                Err(Error::invalid(format!("`{name}` is an event stream, which is always Parquet with zstd"))
                    .fix("give --layout, --decompress or --epsilon only for a Markov stream"))
            }
            AnyStream::Markov(stream) if stream.loss().is_some() && needs_exact_blocks => {
                stream.refuse_if_lossy("it cannot be stored in another form").map(|()| None)
            }
            AnyStream::Markov(stream) if stream.loss().is_none() && self.epsilon.is_none() => {
                let (layout, compressed) = (self.layout, self.compress);
                let segments = stream.segments().iter().map(|segment| segment.is_compressed());
                let differs = |wanted| segments.chain([stream.details().compressed]).any(|own| own != wanted);
                // Appends can mix layouts, and nothing records which a segment has.
                Ok((layout.is_some() || compressed.is_some_and(differs)).then_some(Conversion { layout, compressed }))
            }
            _ => Ok(None),
        }
    }
}

fn write_lossy(
    archive: &Archive,
    source: &Arc<MarkovStream>,
    name: &str,
    epsilon: f64,
    replace: bool,
    context: &Context,
) -> Result<()> {
    refuse_if_filtered(source, "its steps are not one chain whose rounding could be bounded")?;
    let mode = if replace { WriteMode::Replace } else { WriteMode::Create };
    let mut writer = StreamWriter::begin(archive, name, &WriteOptions { mode, ..WriteOptions::default() }, context)
        .map_err(|error| match error.kind() {
            ErrorKind::Conflict => error.fix("add --replace, or give another name with --into"),
            _ => error,
        })?;
    writer.approximate(source, epsilon)?;
    writer.commit_with(None).map(drop)
}

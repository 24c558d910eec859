//! Loading files into an event stream.

use std::path::PathBuf;

use markhive_archive::Archive;
use markhive_files::{ColumnType, Dataset, ReadOptions, TimeColumn};
use markhive_types::{Context, Error, Result};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::events::EventStream;
use crate::events::write::{EventWriter, Ingested, Staged, Widening, find_column};
use crate::write::WriteMode;

/// What to load, and how. On an append, the stream's own entity, time, zone and text columns are the defaults.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct IngestOptions {
    /// Files, globs, and `-` for standard input.
    pub files: Vec<PathBuf>,
    /// The time column is looked for unless it is named here, or the rows are a `table`.
    pub read: ReadOptions,
    /// The rows have no time.
    pub table: bool,
    /// The columns to index word by word.
    pub text: Vec<String>,
    pub mode: WriteMode,
    /// Loads files even if the stream holds them already.
    pub again: bool,
}

/// Writes the files' rows to `stream`, in one commit.
pub fn ingest(archive: &Archive, stream: &str, options: &IngestOptions, context: &Context) -> Result<Ingested> {
    let (writer, mut dataset) = begin(archive, stream, options, context)?;
    let fingerprints = dataset.fingerprints()?;
    let Some(fingerprints) = keep_new_files(&mut dataset, fingerprints, options, &writer, context)? else {
        return Ok(Ingested::default());
    };
    let staged =
        dataset.load(|shape, rows| writer.stage(shape, rows, &options.text, Widening::Allowed, &fingerprints))?;
    commit(writer, staged, &dataset, &fingerprints, options)
}

pub(crate) fn begin(
    archive: &Archive,
    stream: &str,
    options: &IngestOptions,
    context: &Context,
) -> Result<(EventWriter, Dataset)> {
    if options.files.is_empty() {
        return Err(Error::invalid("there is nothing to ingest").fix("name a file, or `-` for standard input"));
    }
    let writer = EventWriter::begin(archive, stream, options.mode, context)?;
    let dataset = Dataset::open(&options.files, &read_options(options, &writer)?, context)?;
    Ok((writer, dataset))
}

/// The fingerprints of the files that are left to load, if any are.
pub(crate) fn keep_new_files(
    dataset: &mut Dataset,
    fingerprints: Vec<u64>,
    options: &IngestOptions,
    writer: &EventWriter,
    context: &Context,
) -> Result<Option<Vec<u64>>> {
    if options.again {
        return Ok(Some(fingerprints));
    }
    Ok(Some(skip_duplicates(dataset, &fingerprints, writer.existing(), context)?).filter(|kept| !kept.is_empty()))
}

pub(crate) fn commit(
    writer: EventWriter,
    staged: Staged,
    dataset: &Dataset,
    fingerprints: &[u64],
    options: &IngestOptions,
) -> Result<Ingested> {
    if let Some(rejects) = options.read.rejects.as_ref().filter(|_| staged.rows() == 0 && dataset.rejected() > 0) {
        return Err(Error::invalid("every row is bad, so nothing was stored")
            .fix(format!("see the causes in {}", rejects.display())));
    }
    let stored = writer.commit(staged, if options.again { &[] } else { fingerprints })?;
    Ok(Ingested { rejected: dataset.rejected(), ..stored })
}

/// How to read files whose rows are to be appended to `stream`, which need not exist.
pub fn options_for_append(
    archive: &Archive,
    stream: &str,
    options: &IngestOptions,
    context: &Context,
) -> Result<ReadOptions> {
    read_options(options, &EventWriter::begin(archive, stream, WriteMode::Append, context)?)
}

/// The options, completed from the stream that is being appended to.
pub(crate) fn read_options(options: &IngestOptions, writer: &EventWriter) -> Result<ReadOptions> {
    let mut read = options.read.clone();
    let entity = read.entity_column.as_deref().or(read.entity_from.as_ref().map(|_| "entity"));
    let time = if let TimeColumn::Named(name) = &read.time { Some(name.as_str()) } else { None };
    writer.check_keys(entity, time, options.table)?;
    if time.is_none() {
        read.time = if options.table { TimeColumn::None } else { TimeColumn::Find };
    }
    read.stored = writer.stored_shape(Widening::Allowed).map(|shape| shape.schema);
    for column in &options.text {
        let is_typed = read.types.iter().any(|(name, _)| name.to_lowercase() == column.to_lowercase());
        let stored = read.stored.as_ref().and_then(|stored| Some(stored.field(find_column(stored, column)?)));
        if !is_typed && stored.is_none_or(|field| field.data_type().is_null()) {
            read.types.push((column.clone(), ColumnType::Text));
        }
    }
    let Some(stream) = writer.existing() else { return Ok(read) };
    let shape = stream.shape();
    let name = |column: usize| shape.schema.field(column).name().clone();
    read.time = shape.time.map(name).map_or(TimeColumn::None, TimeColumn::Named);
    read.entity_column = shape.entity.map(name).filter(|_| read.entity_from.is_none());
    if let Some((chosen, stored)) = read.tz.zip(writer.stored_zone()).filter(|(chosen, stored)| chosen != stored) {
        return Err(Error::invalid(format!("stream `{}` is in zone {stored}, but --tz is {chosen}", stream.name()))
            .fix("leave out --tz, and give times from another zone with their offsets"));
    }
    read.tz = read.tz.or(writer.stored_zone());
    Ok(read)
}

/// Leaves out the files that the stream holds or that came earlier in the list, and gives the others' fingerprints.
fn skip_duplicates(
    dataset: &mut Dataset,
    fingerprints: &[u64],
    stream: Option<&EventStream>,
    context: &Context,
) -> Result<Vec<u64>> {
    const MOST_NOTICES: usize = 10;
    let held: FxHashSet<_> = stream.map(EventStream::fingerprints).transpose()?.into_iter().flatten().collect();
    let mut seen = FxHashSet::default();
    let skip: Vec<_> = fingerprints.iter().map(|print| held.contains(print) || !seen.insert(print)).collect();
    let files = dataset.files();
    let mut skipped = (0..skip.len()).filter(|&file| skip[file]);
    for file in skipped.by_ref().take(MOST_NOTICES) {
        let why = if held.contains(&fingerprints[file]) { "the stream holds it" } else { "it repeats an earlier file" };
        context.notice(format_args!("skipped {}, since {why}; add --again to load it anyway", files[file]));
    }
    if let more @ 1.. = skipped.count() {
        context.notice(format_args!("skipped {more} more of the files in the same way"));
    }
    let kept: Vec<_> = fingerprints.iter().zip(&skip).filter(|(_, skip)| !**skip).map(|(&print, _)| print).collect();
    if (1..skip.len()).contains(&kept.len()) {
        dataset.skip_files(&skip);
    }
    Ok(kept)
}

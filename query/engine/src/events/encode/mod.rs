//! Writes sorted rows as segments. While one wave of row groups is encoded, column by column, the next is gathered.

mod chunk;
mod file;
mod groups;
mod summary;
mod units;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use markhive_archive::{Commit, SegmentEntry};
use markhive_types::{Context, Error, Result};
use parquet::errors::ParquetError;

use super::EventDetails;
use file::SegmentWriter;
use groups::{Group, Groups};

/// Row groups in a segment. A lookup in many small segments is slower than in a few large ones.
const MOST_GROUPS: usize = 64;
const _: () = assert!(MOST_GROUPS <= markhive_sets::pages::MOST_BLOCKS);
/// What is remembered of each column of each row group until its segment ends, roughly.
const BYTES_PER_CHUNK: usize = 4 << 10;
const MOST_GROUP_BYTES: usize = 32 << 20;

/// Stages sorted batches of the details' columns. The first segment keeps `fingerprints`; no rows give no segment.
pub(crate) fn write_segments(
    commit: &Commit,
    details: &EventDetails,
    batches: impl Iterator<Item = Result<RecordBatch>> + Send,
    fingerprints: &[u64],
    context: &Context,
) -> Result<Vec<SegmentEntry>> {
    // Two waves, and copies of one of them as it is encoded, stay within an eighth of the budget.
    let wave_bytes = context.memory() / 32;
    let mut groups = Groups::new(batches, MOST_GROUP_BYTES.min(wave_bytes));
    let schema = units::coarsest(&details.shape().schema);
    let most_groups = (context.memory() / 16 / BYTES_PER_CHUNK / schema.fields().len().max(1)).clamp(1, MOST_GROUPS);
    let mut segments =
        Segments { commit, details, fingerprints, context, most_groups, schema, open: None, sealed: Vec::new() };
    let mut wave = groups.next_wave(wave_bytes)?;
    while !wave.is_empty() {
        context.check_cancelled()?;
        let mut written = Ok(());
        // The batches are taken on this thread, since their source may itself wait for the pool.
        let next = rayon::in_place_scope(|scope| {
            scope.spawn(|_| written = segments.write(&wave));
            groups.next_wave(wave_bytes)
        });
        wave = written.and(next)?;
    }
    segments.seal()?;
    Ok(segments.sealed)
}

struct Segments<'a> {
    commit: &'a Commit,
    details: &'a EventDetails,
    fingerprints: &'a [u64],
    context: &'a Context,
    most_groups: usize,
    /// The columns as Parquet holds them.
    schema: SchemaRef,
    open: Option<SegmentWriter>,
    sealed: Vec<SegmentEntry>,
}

impl Segments<'_> {
    fn write(&mut self, mut wave: &[Group]) -> Result<()> {
        if let Some(finer) = units::refine(&self.schema, wave) {
            self.seal()?;
            self.schema = finer;
        }
        while !wave.is_empty() {
            let writer = match &mut self.open {
                Some(writer) => writer,
                none => none.insert(SegmentWriter::new(self.commit, self.details, &self.schema, self.context)?),
            };
            let (now, later) = wave.split_at(wave.len().min(self.most_groups - writer.groups()));
            writer.write(now)?;
            if writer.groups() == self.most_groups {
                self.seal()?;
            }
            wave = later;
        }
        Ok(())
    }

    fn seal(&mut self) -> Result<()> {
        if let Some(writer) = self.open.take() {
            self.sealed.push(writer.seal(self.commit, std::mem::take(&mut self.fingerprints))?);
        }
        Ok(())
    }
}

/// Parquet writes only to memory, so what it refuses is the data.
fn unwritable(error: impl Into<ParquetError>) -> Error {
    Error::invalid(format_args!("the rows cannot be stored as Parquet: {}", error.into()))
}

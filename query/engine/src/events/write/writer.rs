//! Stages new rows of an event stream, brings its stored rows up to date with them, and commits both.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema};
use markhive_archive::{Archive, Commit, SegmentEntry, StreamEntry};
use markhive_files::Shape;
use markhive_types::time::{Clock, Tz};
use markhive_types::{Context, Error, Result};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::columns::{Widening, fields, find_column, first_disagreement, reconcile, type_name, unite, with_text};
use super::convert::conform;
use super::{Ingested, sort};
use crate::events::{EventDetails, EventStream, write_segments};
use crate::write::{Change, WriteMode, overtaken};

/// Writes one event stream. Dropping it without a commit leaves the archive as it was.
pub(crate) struct EventWriter {
    change: Change,
    base: Option<Arc<EventStream>>,
    context: Context,
}

/// Sealed segments that no commit lists yet.
#[derive(Serialize, Deserialize)]
pub(crate) struct Staged {
    details: EventDetails,
    segments: Vec<SegmentEntry>,
    rows: u64,
}

impl Staged {
    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// Adds later rows of the same columns.
    pub fn join(mut self, later: Self) -> Self {
        self.segments.extend(later.segments);
        Self { rows: self.rows + later.rows, ..self }
    }
}

impl EventWriter {
    /// Refuses at once what the commit would refuse.
    pub fn begin(archive: &Archive, name: &str, mode: WriteMode, context: &Context) -> Result<Self> {
        let (change, base) = Change::begin(archive, name, mode, context)?;
        let base = base.map(|snapshot| EventStream::from_snapshot(&snapshot, name)).transpose()?;
        Ok(Self { change, base: base.map(Arc::new), context: context.clone() })
    }

    /// The stream that is being appended to.
    pub fn existing(&self) -> Option<&EventStream> {
        self.base.as_deref()
    }

    /// The columns that new rows must fit. The type of time in a stream without rows was only a guess.
    pub fn stored_shape(&self, widening: Widening) -> Option<Shape> {
        let base = self.existing()?;
        let mut fields = fields(&base.shape().schema);
        if let Some(time) = base.shape().time.filter(|_| base.rows() == 0 && widening == Widening::Allowed) {
            fields[time].set_data_type(DataType::Null);
        }
        Some(Shape { schema: Arc::new(Schema::new(fields)), ..base.shape().clone() })
    }

    /// The zone of that stream's times, or else of its first timestamps.
    pub fn stored_zone(&self) -> Option<Tz> {
        let base = self.existing()?;
        if let Some(Clock::Timestamp(zone)) = base.clock() { Some(zone) } else { first_zone(&base.shape().schema) }
    }

    /// Refuses choices of entity and time that differ from those of the stream that is being appended to.
    pub fn check_keys(&self, entity: Option<&str>, time: Option<&str>, table: bool) -> Result<()> {
        if let Some(time) = time.filter(|_| table) {
            return Err(Error::invalid(format!("a table has no time, so `{time}` cannot be its time column"))
                .fix("ask for a table, or name a time column, but not both"));
        }
        let Some(shape) = self.existing().map(EventStream::shape) else { return Ok(()) };
        let stream = self.change.name();
        let refusal = |cause: String| Error::invalid(cause).fix("leave that choice out, or replace the stream");
        if table && shape.time.is_some() {
            return Err(refusal(format!("stream `{stream}` has a time column, so it is not a table")));
        }
        for (role, chosen, stored) in [("entity", entity, shape.entity), ("time", time, shape.time)] {
            let Some(chosen) = chosen else { continue };
            let has = match stored {
                Some(stored) if find_column(&shape.schema, chosen) == Some(stored) => continue,
                Some(stored) => format!("has the {role} column `{}`", shape.schema.field(stored).name()),
                None => format!("has no {role} column"),
            };
            return Err(refusal(format!("stream `{stream}` {has}, so an append cannot take `{chosen}` as its {role}")));
        }
        Ok(())
    }

    /// Sorts and writes rows of stored types. On an append, the keys of `incoming` give way to the stream's.
    pub fn stage(
        &self,
        incoming: &Shape,
        batches: impl Iterator<Item = Result<RecordBatch>> + Send,
        text: &[String],
        widening: Widening,
        fingerprints: &[u64],
    ) -> Result<Staged> {
        let (shape, places) =
            unite(self.stored_shape(widening).as_ref().unwrap_or(incoming), &incoming.schema, widening)?;
        if shape.schema.fields().is_empty() {
            return Err(Error::invalid(format!("there are no columns to write to stream `{}`", self.change.name())));
        }
        let details = with_text(shape, self.existing().map_or(&[], EventStream::text_columns), text)?;
        let mut rows = 0;
        let batches = batches.inspect(|batch| rows += batch.as_ref().map_or(0, RecordBatch::num_rows) as u64);
        let segments = self.write(&details, batches, &places, false, fingerprints)?;
        Ok(Staged { details, segments, rows })
    }

    /// Commits nothing if another writer has meanwhile loaded all the files whose fingerprints must be `unseen`.
    pub fn commit(self, staged: Staged, unseen: &[u64]) -> Result<Ingested> {
        let Staged { details, segments, rows } = staged;
        if rows == 0 && self.base.is_some() {
            return Ok(Ingested::default());
        }
        let updated = self.update_stored_rows(&details)?;
        let Self { change, base, context } = self;
        let (name, mut is_duplicate) = (change.name().to_owned(), false);
        let bytes = segments.iter().map(SegmentEntry::bytes).sum();
        change.finish(details.to_json(), segments, |latest, entry, segments| {
            let is_unchanged = base.as_ref().is_some_and(|base| base.entry() == entry);
            if !is_unchanged && !unseen.is_empty() {
                let held: FxHashSet<_> =
                    EventStream::from_snapshot(latest, &name)?.fingerprints()?.into_iter().collect();
                is_duplicate = unseen.iter().all(|fingerprint| held.contains(fingerprint));
                if is_duplicate {
                    return Ok(());
                } else if unseen.iter().any(|fingerprint| held.contains(fingerprint)) {
                    return Err(overtaken(&name, "loaded some of the same files"));
                }
            }
            entry.details = match &updated {
                None => reconcile(&EventDetails::of(entry, &name)?, &details, &name)?.to_json(),
                Some(updated) if is_unchanged => {
                    entry.segments.clone_from(updated);
                    details.to_json()
                }
                Some(_) => return Err(overtaken(&name, "wrote rows with the old column types or indexes")),
            };
            entry.segments.extend(segments);
            Ok(())
        })?;
        if is_duplicate {
            context.notice("skipped the input, which another writer has just loaded; add --again to load it anyway");
            return Ok(Ingested::default());
        }
        Ok(Ingested { rows, rejected: 0, bytes })
    }

    /// Leaves what was staged to the process that will commit it.
    pub fn hand_over(self) -> Result<()> {
        self.change.into_commit().hand_over()
    }

    /// See [`Change::adopt`].
    pub fn adopt(&mut self, commit: Commit) {
        self.change.adopt(commit);
    }

    /// The stream as it will be with these rows, for a caller who commits it and checks that it is unchanged till then.
    pub fn into_entry(self, staged: Staged) -> Result<(Commit, StreamEntry)> {
        let base = self.base.as_ref().map(|base| base.entry());
        let stored = self.update_stored_rows(&staged.details)?.or_else(|| Some(base?.segments.clone()));
        let entry = StreamEntry {
            id: base.map_or_else(|| self.change.commit().unique_id(), |base| base.id.clone()),
            details: staged.details.to_json(),
            segments: [stored.unwrap_or_default(), staged.segments].concat(),
        };
        Ok((self.change.into_commit(), entry))
    }

    /// Writes the stored rows again, if a column has become wider or has gained a text index.
    fn update_stored_rows(&self, details: &EventDetails) -> Result<Option<Vec<SegmentEntry>>> {
        let Some(base) = &self.base else { return Ok(None) };
        let Some(column) = first_disagreement(base.details(), details) else { return Ok(None) };
        if base.rows() == 0 {
            return Ok(Some(Vec::new()));
        }
        let (old, new) = (base.shape(), details.shape());
        let kind =
            |shape: &Shape, column: Option<usize>| column.map(|column| shape.schema.field(column).data_type().clone());
        let place = find_column(&old.schema, &column);
        let how = match kind(&new, place).filter(|new| Some(new) != kind(old, place).as_ref()) {
            Some(wider) => format!("now has type {}", type_name(&wider)),
            None => "is now indexed as text".to_owned(),
        };
        self.context.notice(format_args!("column `{column}` {how}, so the stored rows are written again"));
        // Numbers that become names have another order.
        let is_sorted = kind(old, old.entity) == kind(&new, new.entity);
        let places: Vec<_> = (0..old.schema.fields().len()).collect();
        self.write(details, base.all_rows(&self.context)?, &places, is_sorted, &base.fingerprints()?).map(Some)
    }

    fn write(
        &self,
        details: &EventDetails,
        batches: impl Iterator<Item = Result<RecordBatch>> + Send,
        places: &[usize],
        is_sorted: bool,
        fingerprints: &[u64],
    ) -> Result<Vec<SegmentEntry>> {
        let (shape, commit, context) = (details.shape(), self.change.commit(), &self.context);
        let batches = batches.map(|batch| conform(&batch?, places, &shape));
        if is_sorted || shape.entity.or(shape.time).is_none() {
            return write_segments(commit, details, batches, fingerprints, context);
        }
        write_segments(commit, details, sort::sort(batches, &shape, commit.scratch(), context)?, fingerprints, context)
    }
}

pub(super) fn first_zone(schema: &Schema) -> Option<Tz> {
    schema.fields().iter().find_map(|field| match field.data_type() {
        DataType::Timestamp(_, zone) => zone.as_ref()?.parse().ok(),
        _ => None,
    })
}

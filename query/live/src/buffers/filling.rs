//! Adding a query's new results to its buffer, in the same commit as how far the query has got.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt64Array};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::DataType;
use markhive_archive::{Archive, Commit, FileEntry};
use markhive_types::{Error, Result};

use super::change::overtaken;
use super::chunk::{Chunk, MOST_MEMORY};
use super::form::Form;
use super::{Buffer, Buffers, Change, Direction, Order, progress_role};
use crate::run::{Progress, add_rows, wall};
use crate::{row_bytes, saved};

pub struct Filling {
    archive: Archive,
    name: String,
    /// The file that the progress was read from.
    began_at: Option<FileEntry>,
    /// How many rows each trace has had.
    traces: BTreeMap<String, u64>,
    first: u64,
    next: u64,
    form: Option<Form>,
    pending: Vec<RecordBatch>,
    pending_bytes: u64,
    staged: Vec<(Chunk, FileEntry)>,
    commit: Commit,
}

impl Filling {
    pub fn begin(archive: &Archive, buffers: &Buffers, name: &str) -> Result<(Self, Progress)> {
        let role = progress_role(name);
        let began_at = buffers.open.entry.files.get(&role).cloned();
        let (progress, traces) = match began_at {
            Some(_) => saved::decode(&buffers.open.file(&role)?)?,
            None => Default::default(),
        };
        let first = buffers.ledger.buffers.get(name).map_or(0, |buffer| buffer.produced);
        let (form, pending, pending_bytes, staged) = Default::default();
        let (name, commit, archive) = (name.to_owned(), archive.begin()?, archive.clone());
        let next = first;
        Ok((
            Self { archive, name, began_at, traces, first, next, form, pending, pending_bytes, staged, commit },
            progress,
        ))
    }

    /// Takes rows of stored types, with a column for each key of the order. Each call has the same columns.
    pub fn add(&mut self, rows: &RecordBatch, keys: &[ArrayRef], time: Option<&str>, order: &Order) -> Result<()> {
        let mut hidden = Vec::new();
        for (key, (_, direction)) in keys.iter().zip(order) {
            hidden.push(if *direction == Direction::CoarseToFine { self.count_along(key)? } else { key.clone() });
        }
        let ids = self.next..self.next + rows.num_rows() as u64;
        self.next = ids.end;
        hidden.push(Arc::new(UInt64Array::from_iter_values(ids)));
        let (form, rows) = Form::attach(rows, hidden, time, order)?;
        self.form = Some(form);
        self.hold(&rows)
    }

    /// Each row's number within its trace.
    fn count_along(&mut self, traces: &ArrayRef) -> Result<ArrayRef> {
        let traces = cast(traces, &DataType::Utf8).map_err(Error::invalid)?;
        let number = |trace: Option<&str>| {
            let trace = trace.unwrap_or_default();
            let Some(count) = self.traces.get_mut(trace) else {
                self.traces.insert(trace.to_owned(), 1);
                return 0;
            };
            std::mem::replace(count, *count + 1)
        };
        Ok(Arc::new(UInt64Array::from_iter_values(traces.as_string::<i32>().iter().map(number))))
    }

    fn hold(&mut self, rows: &RecordBatch) -> Result<()> {
        let (count, bytes) = (rows.num_rows(), row_bytes(rows) as u64);
        if bytes > MOST_MEMORY / 4 && count > 1 {
            self.hold(&rows.slice(0, count / 2))?;
            return self.hold(&rows.slice(count / 2, count - count / 2));
        }
        if self.pending_bytes + bytes > MOST_MEMORY {
            self.stage()?;
        }
        self.pending_bytes += bytes;
        if count > 0 { add_rows(&mut self.pending, rows) } else { Ok(()) }
    }

    fn stage(&mut self) -> Result<()> {
        if let Some(first) = self.pending.first() {
            let rows = concat_batches(first.schema_ref(), &self.pending).map_err(Error::limit)?;
            self.staged.push(Chunk::stage(&self.commit, &rows, 0, wall())?);
        }
        (self.pending, self.pending_bytes) = (Vec::new(), 0);
        Ok(())
    }

    /// Commits the rows, the progress, and what `note` says of the run. The buffers may then be over their capacity.
    pub fn finish(mut self, progress: &Progress, note: impl Fn(&mut Buffer)) -> Result<()> {
        self.stage()?;
        let Self { archive, name, began_at, traces, first, next, form, staged, commit, .. } = self;
        let (role, state) = (progress_role(&name), commit.entry_file("state", &saved::encode(&(progress, traces))?)?);
        let mut commit = Some(commit);
        Change::make(&archive, |change| {
            change.commit.join(commit.take().ok_or_else(overtaken)?);
            if change.files.insert(role.clone(), state.clone()) != began_at {
                return Err(overtaken());
            }
            change.taken.extend(progress.taken().map(|(stream, rows)| (stream.clone(), rows)));
            let buffer = change.ledger.buffers.get_mut(&name).ok_or_else(overtaken)?;
            if let Some(form) = &form {
                buffer.forms.pop_if(|last| form.holds(last));
                buffer.forms.push(form.clone());
            }
            for (chunk, file) in &staged {
                buffer.chunks.push(Chunk { form: buffer.forms.len() - 1, ..chunk.clone() });
                change.files.insert(chunk.file.clone(), file.clone());
            }
            buffer.waiting.0.insert_range(first..next);
            buffer.produced = next;
            note(buffer);
            Ok(())
        })
    }
}

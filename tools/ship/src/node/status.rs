//! How a node's buffers stand.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use markhive::{Archive, Error, Result, Rows};
use markhive_live::buffers::{Buffer, Buffers, Ledger};

use crate::protocol::Backlog;

fn error(buffer: &Buffer) -> Option<&String> {
    buffer.error.as_ref().or(buffer.refusal.as_ref())
}

/// A row for each of a node's buffers: its `priority`, the `rows` and `bytes` that wait, how many rows it has `produced`,
/// `sent` and `evicted`, how many came too `late` for its query, and any `error`. It needs no link.
pub fn status(archive: &Archive) -> Result<Rows> {
    archive.storage().manifest()?;
    let buffers = Buffers::expect(archive.storage())?.ledger.buffers;
    let counts = |count: fn(&Buffer) -> u64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(buffers.values().map(|buffer| count(buffer) as i64)))
    };
    let columns = [
        ("buffer", Arc::new(StringArray::from_iter_values(buffers.keys())) as ArrayRef),
        ("priority", Arc::new(Int64Array::from_iter_values(buffers.values().map(|buffer| buffer.priority)))),
        ("rows", counts(Buffer::rows)),
        ("bytes", counts(Buffer::bytes)),
        ("produced", counts(|buffer| buffer.produced)),
        ("sent", counts(|buffer| buffer.sent)),
        ("evicted", counts(|buffer| buffer.evicted)),
        ("late", counts(|buffer| buffer.late)),
        ("error", Arc::new(buffers.values().map(error).collect::<StringArray>())),
    ];
    let rows = RecordBatch::try_from_iter(columns).map_err(Error::invalid)?;
    Ok(Rows::new(rows.schema(), std::iter::once(Ok(rows))))
}

/// The same, as the portal is told it.
pub(super) fn backlogs(ledger: &Ledger) -> Vec<Backlog> {
    let backlog = |(name, buffer): (&String, &Buffer)| Backlog {
        name: name.clone(),
        rows: buffer.rows(),
        bytes: buffer.bytes(),
        evicted: buffer.evicted,
        late: buffer.late,
        error: error(buffer).cloned(),
    };
    ledger.buffers.iter().map(backlog).collect()
}

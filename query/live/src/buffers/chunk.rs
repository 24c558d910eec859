//! A file of consecutive rows of one buffer. It is never changed: the ledger says which of them still wait.

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use arrow::ipc::{CompressionType, MetadataVersion};
use markhive_archive::{Commit, FileEntry};
use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

use super::form::ids;
use super::{Buffer, Buffers, Ids};
use crate::{row_bytes, saved};

/// The most that a chunk's rows take in memory, unless it has only one.
pub const MOST_MEMORY: u64 = 1 << 20;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Chunk {
    /// Its file's name, which is also its role.
    pub file: String,
    /// A place among its buffer's forms.
    pub form: usize,
    /// The numbers of its first and last rows.
    pub first: u64,
    pub last: u64,
    pub rows: u64,
    pub bytes: u64,
    pub memory: u64,
    /// When its rows were produced, in nanoseconds. It stands for their time if they have none.
    pub made: i64,
}

impl Chunk {
    /// There must be a row.
    pub fn stage(commit: &Commit, rows: &RecordBatch, form: usize, made: i64) -> Result<(Self, FileEntry)> {
        let encode = || {
            let options = IpcWriteOptions::try_new(8, false, MetadataVersion::V5)?;
            let options = options.try_with_compression(Some(CompressionType::ZSTD))?;
            let mut writer = StreamWriter::try_new_with_options(Vec::new(), rows.schema_ref(), options)?;
            writer.write(rows)?;
            writer.into_inner()
        };
        let file = commit.entry_file("rows", &encode().map_err(Error::limit)?)?;
        let (ids, memory) = (ids(rows), row_bytes(rows) as u64);
        let (first, last, rows) = (ids[0], ids[ids.len() - 1], ids.len() as u64);
        Ok((Self { file: file.name.clone(), form, first, last, rows, bytes: file.bytes, memory, made }, file))
    }

    /// How many of its rows are among these.
    pub fn count(&self, ids: &Ids) -> u64 {
        ids.0.range_cardinality(self.first..=self.last)
    }
}

impl Buffers {
    /// The chunk's waiting rows, from the number `first` on.
    pub(super) fn rows(&self, buffer: &Buffer, chunk: &Chunk, first: u64) -> Result<RecordBatch> {
        let rows = buffer.forms[chunk.form].fit(&saved::decode_rows(&self.open.file(&chunk.file)?)?)?;
        let skipped = ids(&rows).partition_point(|&id| id < first);
        let rows = rows.slice(skipped, rows.num_rows() - skipped);
        if chunk.count(&buffer.waiting) == chunk.rows { Ok(rows) } else { among(&rows, &buffer.waiting) }
    }
}

pub(super) fn among(rows: &RecordBatch, wanted: &Ids) -> Result<RecordBatch> {
    let mask: Vec<_> = ids(rows).iter().map(|&id| wanted.0.contains(id)).collect();
    filter_record_batch(rows, &BooleanArray::from(mask)).map_err(Error::limit)
}

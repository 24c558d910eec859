//! Writing event streams, and merging the segments of both kinds.

mod appends;
mod merges;
#[path = "../support/observers.rs"]
mod observers;
mod races;
mod sorting;
mod storing;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::array::{ArrayRef, RecordBatch};
use markhive_archive::{MemoryStore, Store};
use markhive_engine::{
    Archive, EventStream, IngestOptions, Ingested, Rows, StoreOptions, StreamInfo, WriteMode, info, ingest, store_rows,
};
use markhive_files::Format;
use markhive_types::{Context, Result};
use observers::Notices;
use tempfile::TempDir;

/// An archive in memory, whose stream is always named `s`.
struct Fixture {
    store: MemoryStore,
    archive: Archive,
    inputs: TempDir,
    files: AtomicUsize,
    notices: Arc<Notices>,
}

impl Fixture {
    fn new() -> Self {
        let (store, inputs) = (MemoryStore::default(), tempfile::tempdir().unwrap());
        let archive = Archive::with_store(Arc::new(store.clone()));
        Self { store, archive, inputs, files: AtomicUsize::new(0), notices: Arc::default() }
    }

    fn file(&self, text: &str) -> PathBuf {
        let path = self.inputs.path().join(format!("{}.csv", self.files.fetch_add(1, Ordering::Relaxed)));
        fs::write(&path, text).unwrap();
        path
    }

    fn appending(&self, text: &str) -> IngestOptions {
        IngestOptions { files: vec![self.file(text)], mode: WriteMode::Append, ..IngestOptions::default() }
    }

    fn try_append(&self, text: &str, choose: impl FnOnce(&mut IngestOptions)) -> Result<Ingested> {
        let mut options = self.appending(text);
        choose(&mut options);
        ingest(&self.archive, "s", &options, &Context::default().with_observer(self.notices.clone()))
    }

    fn append(&self, text: &str) -> Ingested {
        self.try_append(text, |_| {}).unwrap()
    }

    fn insert(&self, batch: RecordBatch) -> Result<Ingested> {
        store_rows(&self.archive, "s", rows(vec![batch]), &inserting(), &Context::default())
    }

    /// The message of a write that must fail and change nothing.
    fn refusal(&self, write: impl FnOnce() -> Result<Ingested>) -> String {
        let state = || (self.archive.manifest().ok(), self.store.list().unwrap());
        let before = state();
        let message = write().unwrap_err().to_string();
        assert_eq!(state(), before, "{message}");
        message
    }

    fn take_notices(&self) -> String {
        std::mem::take(&mut self.notices.0.lock().unwrap())
    }

    fn open(&self) -> Arc<EventStream> {
        Arc::new(EventStream::open(&self.archive, "s").unwrap())
    }

    fn rows(&self) -> Rows {
        self.open().all_rows(&Context::default()).unwrap()
    }

    fn csv(&self) -> String {
        let rows = self.rows();
        let (schema, mut text) = (rows.schema(), Vec::new());
        markhive_files::write(rows, schema, Format::Csv, &mut text).unwrap();
        String::from_utf8(text).unwrap()
    }

    fn info(&self) -> StreamInfo {
        info(&self.archive, Some("s")).unwrap().remove(0)
    }

    fn types(&self) -> Vec<String> {
        self.info().columns.into_iter().map(|column| column.type_name).collect()
    }
}

fn inserting() -> StoreOptions {
    StoreOptions { mode: WriteMode::Append, ..StoreOptions::default() }
}

fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

fn integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(arrow::array::Int64Array::from_iter_values(values))
}

fn texts<S: AsRef<str>>(values: impl IntoIterator<Item = S>) -> ArrayRef {
    Arc::new(arrow::array::StringArray::from_iter_values(values))
}

fn rows(batches: Vec<RecordBatch>) -> Rows {
    Rows::new(batches[0].schema(), batches.into_iter().map(Ok))
}

#[track_caller]
fn assert_mentions(message: &str, part: &str) {
    assert!(message.contains(part), "{message:?} lacks {part:?}");
}

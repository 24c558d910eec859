//! Event segments, as scans see them.

mod damage;
mod files;
mod near;
mod random;
mod skipping;
mod twin;

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow::compute::concat_batches;
use markhive_engine::{
    Archive, Comparison, Condition, EventStream, Rows, Scan, ScanOptions, StoreOptions, Value, WriteMode, store_rows,
};
use markhive_types::Context;
use tempfile::TempDir;

const STREAM: &str = "log";

struct Stored {
    directory: TempDir,
    archive: Archive,
}

impl Stored {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        Self { archive: Archive::at(directory.path()), directory }
    }

    fn of(batch: &RecordBatch, text: &[&str]) -> Self {
        let stored = Self::new();
        stored.append(batch, text, &Context::default());
        stored
    }

    /// Columns named `entity` and `time` are the keys.
    fn append(&self, batch: &RecordBatch, text: &[&str], context: &Context) {
        let options = StoreOptions {
            table: batch.column_by_name("time").is_none(),
            text: text.iter().map(|&name| name.to_owned()).collect(),
            mode: WriteMode::Append,
            ..StoreOptions::default()
        };
        let rows = Rows::new(batch.schema(), [Ok(batch.clone())].into_iter());
        store_rows(&self.archive, STREAM, rows, &options, context).unwrap();
    }

    fn open(&self) -> Arc<EventStream> {
        Arc::new(EventStream::open(&self.archive, STREAM).unwrap())
    }

    fn scan(&self, columns: &[usize], condition: Condition, partitions: usize) -> Scan {
        let options = ScanOptions { columns: columns.to_vec(), condition, partitions, cache: None };
        self.open().scan(&options, &Context::default()).unwrap()
    }

    fn all_rows(&self) -> RecordBatch {
        self.open().all_rows(&Context::default()).unwrap().into_batch().unwrap()
    }

    fn files(&self, extension: &str) -> Vec<std::path::PathBuf> {
        let paths = self.directory.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.extension().is_some_and(|own| own == extension)).collect()
    }
}

fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

fn integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

fn texts(values: impl IntoIterator<Item = impl AsRef<str>>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(values.into_iter().collect::<Vec<_>>()))
}

fn compare(column: usize, comparison: Comparison, value: i64) -> Condition {
    Condition::Compare(column, comparison, Value::Integer(value))
}

fn collect(scan: &Scan) -> RecordBatch {
    let batches: Vec<_> =
        (0..scan.partitions()).flat_map(|partition| scan.rows(partition)).map(Result::unwrap).collect();
    concat_batches(&scan.schema(), &batches).unwrap()
}

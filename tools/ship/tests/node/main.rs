//! A node: its language, its queries, its buffers, and its contacts with a portal that misbehaves on cue.

mod buffers;
mod contacts;
mod language;
mod mock;
mod queries;
mod retaining;

use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use markhive::{Archive, Context, IngestOptions, Rules, Source, WatchOptions, WriteMode};
use markhive_live::buffers::{Buffer, Buffers, Change, Queue};
use markhive_sql::{Filler, ShippingQuery};

/// A number that looks random.
fn noise(seed: i64) -> i64 {
    let mixed = (seed as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ (mixed >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 24) as i64
}

/// `time,v`, where `v` is noise.
fn readings(times: std::ops::Range<i64>) -> String {
    times.fold("time,v\n".to_owned(), |text, time| text + &format!("{time},{}\n", noise(time)))
}

fn integers(rows: &RecordBatch, column: &str) -> Vec<i64> {
    rows[column].as_primitive::<Int64Type>().values().to_vec()
}

struct Node {
    archive: Archive,
    folder: tempfile::TempDir,
}

impl Node {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { archive: Archive::at(folder.path().join("node.hive")), folder }
    }

    fn file(&self, text: &str) -> std::path::PathBuf {
        static FILES: AtomicU64 = AtomicU64::new(0);
        let path = self.folder.path().join(format!("{}.csv", FILES.fetch_add(1, Ordering::Relaxed)));
        std::fs::write(&path, text).unwrap();
        path
    }

    fn ingest(&self, stream: &str, text: &str) {
        let options = IngestOptions { files: vec![self.file(text)], mode: WriteMode::Append, ..Default::default() };
        self.archive.ingest(stream, &options).unwrap();
    }

    fn watch(&self, stream: &str, text: &str, keep_open: bool) {
        let sources = vec![Source { name: stream.to_owned(), file: self.file(text) }];
        let options = WatchOptions { sources, keep_open, ..Default::default() };
        self.archive.watch(&Rules::none(), &options, |_| unreachable!("there are no rules")).unwrap();
    }

    fn change<T>(&self, mut edit: impl FnMut(&mut Change) -> T) -> T {
        Change::make(self.archive.storage(), |change| Ok(edit(change))).unwrap()
    }

    /// As a portal would.
    fn set_query(&self, text: &str) {
        let query = ShippingQuery::parse(text, "query").unwrap();
        self.change(|change| {
            let buffer = change.ledger.buffers.entry(query.buffer.clone()).or_default();
            (buffer.query, buffer.priority, buffer.weight) = (Some(text.to_owned()), query.priority, query.weight);
        });
    }

    fn fill(&self) {
        assert!(Filler::new(self.archive.storage(), &Context::default()).unwrap().fill().unwrap());
    }

    fn buffers(&self) -> Buffers {
        Buffers::expect(self.archive.storage()).unwrap()
    }

    fn buffer(&self, name: &str) -> Buffer {
        self.buffers().ledger.buffers[name].clone()
    }

    /// One column of the rows that wait, oldest first.
    fn waiting(&self, name: &str, column: &str) -> Vec<i64> {
        let (buffers, buffer) = (self.buffers(), self.buffer(name));
        assert_eq!(buffer.error, None);
        buffers.waiting(&buffer).flat_map(|rows| integers(&rows.unwrap(), column)).collect()
    }

    /// Puts the best rows in doubt.
    fn seal(&self, name: &str, queue: &mut Queue, count: usize, room: usize) -> Option<RecordBatch> {
        let batch = queue.best(&self.buffers(), &self.buffer(name), count, room, &Context::default()).unwrap()?;
        assert!(self.change(|change| change.seal(1, name, &batch.ids, b"batch").unwrap()));
        Some(batch.rows)
    }

    /// Sends every row by itself, and gives one column of them.
    fn delivered(&self, name: &str, column: &str) -> Vec<i64> {
        assert_eq!(self.buffer(name).error, None);
        let (mut queue, mut values) = (Queue::new(None), Vec::new());
        while let Some(rows) = self.seal(name, &mut queue, 1, 1 << 20) {
            self.change(|change| change.ledger.settle(true));
            values.extend(integers(&rows, column));
        }
        values
    }
}

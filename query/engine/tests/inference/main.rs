//! `infer`: its methods, its appends, and the segments that they leave.

mod appends;
mod growing;
#[path = "../support/observers.rs"]
mod observers;
mod refusals;
mod threads;
mod walking;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use markhive_archive::{MemoryStore, Store};
use markhive_engine::{
    Archive, InferOptions, Inferred, IngestOptions, MarkovStream, MatchOptions, Plan, StreamInfo, WriteMode, infer,
    info, ingest, matches, verify,
};
use markhive_files::Format;
use markhive_types::{Context, Result};
use observers::Notices;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use tempfile::TempDir;

const MODEL: &str = r#"{"states": ["A", "B"], "initial": [0.6, 0.4], "transition": [[0.7, 0.3], [0.4, 0.6]],
  "emissions": [{"type": "categorical", "column": "seen", "symbols": ["x", "y"], "p": [[0.9, 0.1], [0.2, 0.8]]}]}"#;
const GAUSSIAN: &str = r#"{"states": ["A", "B"], "initial": [0.6, 0.4], "transition": [[0.95, 0.05], [0.1, 0.9]],
  "emissions": [{"type": "gaussian", "columns": ["v"], "mean": [[0], [1]], "covariance": [[[0.3]], [[0.3]]]}]}"#;

/// An archive in memory. Appends go to stream `s`, and what they must equal to `whole`.
struct Fixture {
    store: MemoryStore,
    archive: Archive,
    inputs: TempDir,
    files: AtomicUsize,
    notices: Arc<Notices>,
    context: Context,
}

impl Fixture {
    fn new() -> Self {
        let (store, inputs, notices) =
            (MemoryStore::default(), tempfile::tempdir().unwrap(), Arc::<Notices>::default());
        let (archive, context) = (Archive::with_store(Arc::new(store.clone())), Context::default());
        let context = context.with_observer(notices.clone());
        Self { store, archive, inputs, files: AtomicUsize::new(0), notices, context }
    }

    fn file(&self, text: &str) -> PathBuf {
        let path = self.inputs.path().join(format!("{}.csv", self.files.fetch_add(1, Ordering::Relaxed)));
        fs::write(&path, text).unwrap();
        path
    }

    /// Options that append with a model, and have no readings yet.
    fn options(&self, model: &str) -> InferOptions {
        let mut options = InferOptions { model: self.file(model), ..InferOptions::default() };
        options.write.mode = WriteMode::Append;
        options
    }

    fn reading(&self, options: &InferOptions, rows: &str) -> InferOptions {
        InferOptions { from: vec![self.file(&format!("entity,time,seen,v\n{rows}"))], ..options.clone() }
    }

    fn run(&self, options: &InferOptions) -> Result<Inferred> {
        infer(&self.archive, "s", options, &self.context)
    }

    fn append(&self, options: &InferOptions, rows: &str) -> Inferred {
        self.run(&self.reading(options, rows)).unwrap()
    }

    fn ingest(&self, rows: &str) {
        let files = vec![self.file(&format!("entity,time,seen,v\n{rows}"))];
        let options = IngestOptions { files, mode: WriteMode::Append, ..IngestOptions::default() };
        ingest(&self.archive, "log", &options, &self.context).unwrap();
    }

    /// The message of a write that must fail and change nothing.
    fn refusal(&self, options: &InferOptions) -> String {
        let state = || (self.archive.manifest().ok(), self.store.list().unwrap_or_default());
        let before = state();
        let message = self.run(options).unwrap_err().to_string();
        assert_eq!(state(), before, "{message}");
        message
    }

    fn take_notices(&self) -> String {
        std::mem::take(&mut self.notices.0.lock().unwrap())
    }

    fn info(&self, stream: &str) -> StreamInfo {
        info(&self.archive, Some(stream)).unwrap().remove(0)
    }

    /// `p` by entity and time.
    fn answers(&self, stream: &str, pattern: &str, plan: Plan) -> BTreeMap<(String, i64), f64> {
        let stream = Arc::new(MarkovStream::open(&self.archive, stream).unwrap());
        let options = MatchOptions { plan, min_p: Some(1e-6), ..MatchOptions::default() };
        let (rows, _) = matches(&stream, pattern, &options, &self.context).unwrap();
        let (schema, mut text) = (rows.schema(), Vec::new());
        markhive_files::write(rows, schema, Format::Csv, &mut text).unwrap();
        let parse = |line: &str| {
            let cells: Vec<_> = line.split(',').collect();
            ((cells[0].to_owned(), cells[1].parse().unwrap()), cells[2].parse().unwrap())
        };
        String::from_utf8(text).unwrap().lines().skip(1).map(parse).collect()
    }

    fn assert_p(&self, pattern: &str, expected: &[f64]) {
        let found: Vec<_> = self.answers("s", pattern, Plan::Auto).into_values().collect();
        let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6);
        assert!(is_near && found.len() == expected.len(), "{found:?}");
    }

    /// Compares `s`, on every plan, with one `infer` that has these options.
    fn assert_equals_whole(&self, options: &InferOptions) {
        let mut options = options.clone();
        options.write.mode = WriteMode::Replace;
        infer(&self.archive, "whole", &options, &self.context).unwrap();
        let counts = |stream| {
            let info = self.info(stream);
            (info.entities, info.runs, info.steps, info.first_time, info.last_time, info.step, info.inference)
        };
        assert_eq!(counts("s"), counts("whole"));
        for pattern in ["A", "A B", "B{4} A", "^ A .* B"] {
            let expected = self.answers("whole", pattern, Plan::Scan);
            for plan in Plan::ALL {
                let found = self.answers("s", pattern, plan);
                for step in expected.keys().chain(found.keys()) {
                    let [a, b] = [&found, &expected].map(|all| all.get(step).unwrap_or(&0.0));
                    assert!((a - b).abs() < 1e-5, "`{pattern}` on {plan} at {step:?}: {a}, not {b}");
                }
            }
        }
        verify(&self.archive, Some("s"), &self.context).unwrap();
    }
}

/// Rows whose readings depend only on the entity and the time. Some are missing.
fn rows(entity: &str, times: Range<i64>) -> String {
    let mut text = String::new();
    for time in times {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(time as u64 * 256 + u64::from(entity.as_bytes()[0]));
        let (seen, v) = (["x", "x", "y", "y", ""][rng.random_range(0..5)], rng.random_range(-0.5..0.5));
        writeln!(text, "{entity},{time},{seen},{}", v + (time / 9 % 2) as f64).unwrap();
    }
    text
}

#[track_caller]
fn assert_mentions(text: &str, part: &str) {
    assert!(text.contains(part), "{text}");
}

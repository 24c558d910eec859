//! Info, verify, compact, drop, export and the best path, on streams that are imported from files.

mod export;
mod maintenance;

use std::fmt::Write;
use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Float64Type;
use markhive_engine::{Archive, CorrelationSource, ImportOptions, MarkovStream, MatchOptions, Rows, WriteMode};
use markhive_files::Format;
use markhive_types::Context;
use tempfile::TempDir;

struct Fixture {
    directory: TempDir,
    archive: Archive,
}

impl Fixture {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self { archive: Archive::at(directory.path().join("archive")), directory }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn file(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    fn transitions(&self, rows: &str) -> CorrelationSource {
        CorrelationSource::Transitions(vec![self.file("transitions.csv", &format!("entity,time,from,to,p\n{rows}"))])
    }

    fn matrix(&self) -> CorrelationSource {
        CorrelationSource::Matrix(self.file("matrix.csv", "a,b,c\n0.8,0.1,0.1\n0.2,0.7,0.1\n0.3,0.3,0.4\n"))
    }

    fn append_with(&self, stream: &str, marginals: PathBuf, mut options: ImportOptions) -> Arc<MarkovStream> {
        options.marginals = vec![marginals];
        options.write.mode = WriteMode::Append;
        markhive_engine::import(&self.archive, stream, &options, &Context::default()).unwrap();
        self.open(stream)
    }

    fn append(&self, stream: &str, marginals: &str, correlations: CorrelationSource) -> Arc<MarkovStream> {
        self.append_with(stream, self.file("marginals.csv", marginals), with(correlations))
    }

    fn open(&self, stream: &str) -> Arc<MarkovStream> {
        Arc::new(MarkovStream::open(&self.archive, stream).unwrap())
    }

    fn stored_files(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> = fs::read_dir(self.path("archive")).unwrap().map(|file| file.unwrap().path()).collect();
        paths.sort();
        paths
    }
}

fn with(correlations: CorrelationSource) -> ImportOptions {
    ImportOptions { correlations: Some(correlations), ..ImportOptions::default() }
}

/// Marginals over three states for two entities, which differ at every step.
fn wandering(times: Range<i64>) -> String {
    let mut text = "entity,time,a,b,c\n".to_owned();
    for (entity, time) in times.flat_map(|time| [(0, time), (1, time)]) {
        let [a, b] = [7, 11].map(|stride| ((time * stride + entity * 5) % 43 + 1) as f64 / 100.0);
        writeln!(text, "e{entity},{time},{a},{b},{}", 1.0 - a - b).unwrap();
    }
    text
}

fn csv(rows: Rows) -> String {
    let (schema, mut text) = (rows.schema(), Vec::new());
    markhive_files::write(rows, schema, Format::Csv, &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

fn assert_same_answers(a: &Arc<MarkovStream>, b: &Arc<MarkovStream>, pattern: &str) {
    let options = MatchOptions { min_p: Some(0.0), ..MatchOptions::default() };
    let [a, b] = [a, b].map(|stream| {
        markhive_engine::matches(stream, pattern, &options, &Context::default()).unwrap().0.into_batch().unwrap()
    });
    assert!(a.num_rows() > 0);
    assert!(a.columns()[..2] == b.columns()[..2], "`{pattern}` matches at other steps");
    let [a, b] = [&a, &b].map(|batch| batch.column(2).as_primitive::<Float64Type>().values());
    a.iter().zip(b).for_each(|(a, b)| assert!((a - b).abs() < 2e-6, "`{pattern}` gives {a} and {b}"));
}

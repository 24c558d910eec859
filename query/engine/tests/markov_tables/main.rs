//! Markov streams and pattern queries as tables, and patterns and inference over event streams.

mod event_inference;
mod event_patterns;
mod tables;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use markhive_engine::{
    Archive, CorrelationSource, EventStream, GapRule, ImportOptions, IngestOptions, MarkovStream, Rows, WriteMode,
};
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

    fn file(&self, name: &str, text: &str) -> PathBuf {
        let path = self.directory.path().join(name);
        fs::write(&path, text).unwrap();
        path
    }

    /// Appends independent steps.
    fn import(&self, stream: &str, marginals: &str) -> Arc<MarkovStream> {
        let (marginals, correlations) =
            (vec![self.file("marginals.csv", marginals)], Some(CorrelationSource::Independent));
        let mut options = ImportOptions { marginals, correlations, ..ImportOptions::default() };
        options.write.mode = WriteMode::Append;
        options.input.max_gap = Some("none".parse::<GapRule>().unwrap());
        markhive_engine::import(&self.archive, stream, &options, &Context::default()).unwrap();
        Arc::new(MarkovStream::open(&self.archive, stream).unwrap())
    }

    /// Appends rows. A column `who` holds their entities.
    fn ingest(&self, stream: &str, rows: &str) -> Arc<EventStream> {
        let files = vec![self.file("events.csv", rows)];
        let mut options = IngestOptions { files, mode: WriteMode::Append, ..IngestOptions::default() };
        options.read.entity_column = rows.starts_with("who,").then(|| "who".to_owned());
        markhive_engine::ingest(&self.archive, stream, &options, &Context::default()).unwrap();
        Arc::new(EventStream::open(&self.archive, stream).unwrap())
    }
}

/// The rows as CSV, without their header.
fn lines(rows: Rows) -> Vec<String> {
    let (schema, mut text) = (rows.schema(), Vec::new());
    markhive_files::write(rows, schema, Format::Csv, &mut text).unwrap();
    String::from_utf8(text).unwrap().lines().skip(1).map(str::to_owned).collect()
}

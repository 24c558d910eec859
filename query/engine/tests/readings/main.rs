//! How `fit` and `infer` turn rows into steps.

mod grids;
mod labels;
mod refusals;
mod rows;
mod types;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use markhive_engine::{Archive, FitOptions, InferOptions, IngestOptions, MarkovStream, WriteMode};
use markhive_files::Format;
use markhive_types::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;

struct Fixture {
    directory: TempDir,
    archive: Archive,
    context: Context,
}

/// A stream's marginals: each row's entity, time and state, and its probability.
type Marginals = Vec<(String, f64)>;

impl Fixture {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        Self { archive: Archive::at(directory.path().join("archive")), directory, context: Context::default() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn file(&self, name: &str, text: &str) -> PathBuf {
        fs::write(self.path(name), text).unwrap();
        self.path(name)
    }

    /// Returns the stream's name, as `--from` takes it.
    fn ingest(&self, stream: &str, rows: &str) -> PathBuf {
        let files = vec![self.file("events.csv", rows)];
        let options = IngestOptions { files, mode: WriteMode::Replace, ..IngestOptions::default() };
        markhive_engine::ingest(&self.archive, stream, &options, &self.context).unwrap();
        stream.into()
    }

    /// `flags` are spelt as `name=value`. Without labels, it fits two states.
    fn fit(&self, from: PathBuf, flags: &str) -> Result<Value> {
        let mut options = FitOptions { out: self.path("model.json"), ..FitOptions::default() };
        for (name, value) in flags.split_whitespace().map(|flag| flag.split_once('=').unwrap()) {
            let (readings, text) = (&mut options.readings, Some(value.to_owned()));
            match name {
                "observe" => options.observe.push(value.parse()?),
                "label" => options.label = text,
                "pseudo-count" => options.pseudo_count = value.parse().ok(),
                "labels" => readings.labels = text,
                "unlabelled" => readings.unlabelled = Some(value.parse()?),
                "step" => readings.input.step = Some(value.parse()?),
                "tz" => readings.input.tz = value.parse().ok(),
                "max-gap" => readings.input.max_gap = Some(value.parse()?),
                "entity" => readings.entities.push(value.to_owned()),
                "since" => readings.since = text,
                "pivot" => readings.recipe.pivot = text,
                "pivot-as" => readings.recipe.pivot_as = Some(value.parse()?),
                "end-column" => readings.recipe.end_column = text,
                "gather" => {
                    let markhive_engine::Gathered { column, gather } = value.parse()?;
                    readings.recipe.gather.insert(column, gather);
                }
                _ => panic!("{name}"),
            }
        }
        if options.label.is_none() {
            (options.states, options.iterations, options.restarts) = (Some(2), Some(2), Some(1));
            options.pseudo_count = Some(1.0);
        }
        markhive_engine::fit(&self.archive, &[from], &options, &self.context)?;
        Ok(serde_json::from_str(&fs::read_to_string(&options.out).unwrap()).unwrap())
    }

    /// Replaces the stream `inferred`, with the last model, unless `change` says otherwise.
    fn infer(&self, from: PathBuf, change: impl FnOnce(&mut InferOptions)) -> Result<Marginals> {
        let mut options = InferOptions { from: vec![from], model: self.path("model.json"), ..InferOptions::default() };
        options.write.mode = WriteMode::Replace;
        change(&mut options);
        markhive_engine::infer(&self.archive, "inferred", &options, &self.context)?;
        let rows = markhive_engine::marginals(&Arc::new(self.inferred()), &self.context);
        let (schema, mut text) = (rows.schema(), Vec::new());
        markhive_files::write(rows, schema, Format::Csv, &mut text).unwrap();
        let text = String::from_utf8(text).unwrap();
        let row = |line: &str| {
            let cells: Vec<_> = line.split(',').collect();
            (cells[..3].join(","), cells[3].parse().unwrap())
        };
        Ok(text.lines().skip(1).map(row).filter(|(_, p)| *p > 1e-6).collect())
    }

    fn append(&self, from: PathBuf) -> Result<Marginals> {
        self.infer(from, |options| options.write.mode = WriteMode::Append)
    }

    fn inferred(&self) -> MarkovStream {
        MarkovStream::open(&self.archive, "inferred").unwrap()
    }
}

#[track_caller]
fn assert_same(found: &Marginals, expected: &Marginals, case: &str) {
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.0 == expected.0 && (found.1 - expected.1).abs() < 1e-5, "{case}: {found:?}, not {expected:?}");
    }
    assert_eq!(found.len(), expected.len(), "{case}");
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

fn csv(header: &str, rows: impl IntoIterator<Item = String>) -> String {
    rows.into_iter().fold(format!("{header}\n"), |text, row| text + &row + "\n")
}

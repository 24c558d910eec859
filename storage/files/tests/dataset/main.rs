//! Many files as one typed table.

mod bad_rows;
mod dialects;
mod json;
mod real_data;
mod times;
mod types;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::DataType;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use markhive_files::{ColumnType, Dataset, ReadOptions, Shape, TimeColumn};
use markhive_types::{Context, Observer, Result};
use tempfile::TempDir;

/// Enough rows that what follows them is in neither the sample nor the first block.
const MANY: usize = 300_000;

#[derive(Default)]
struct Notices(Mutex<String>);

impl Observer for Notices {
    fn notice(&self, message: &str) {
        self.0.lock().unwrap().push_str(&format!("{message}\n"));
    }
}

struct Loaded {
    shape: Shape,
    batch: RecordBatch,
    notices: String,
    rejected: u64,
    passes: usize,
}

impl Loaded {
    /// As `name:type`, with spaces between.
    fn columns(&self) -> String {
        let kind = |kind: &DataType| kind.to_string().split('(').next().unwrap().to_owned();
        let fields = self.shape.schema.fields().iter();
        Vec::from_iter(fields.map(|field| format!("{}:{}", field.name(), kind(field.data_type())))).join(" ")
    }

    fn cell(&self, row: usize, column: usize) -> String {
        let formatter = ArrayFormatter::try_new(self.batch.column(column), &FormatOptions::new().with_null("∅"));
        formatter.unwrap().value(row).to_string()
    }

    fn row(&self, row: usize) -> String {
        Vec::from_iter((0..self.batch.num_columns()).map(|column| self.cell(row, column))).join("|")
    }

    fn rows(&self) -> Vec<String> {
        (0..self.batch.num_rows()).map(|row| self.row(row)).collect()
    }

    fn time(&self, row: usize) -> String {
        self.cell(row, self.shape.time.unwrap())
    }

    #[track_caller]
    fn assert_notice(&self, words: &str) {
        assert!(self.notices.contains(words), "{}", self.notices);
    }
}

fn write(files: &[(&str, impl AsRef<[u8]>)]) -> (TempDir, Vec<PathBuf>) {
    let folder = TempDir::new().unwrap();
    let paths = Vec::from_iter(files.iter().map(|(name, _)| folder.path().join(name)));
    paths.iter().zip(files).for_each(|(path, (_, bytes))| std::fs::write(path, bytes).unwrap());
    (folder, paths)
}

fn load_paths(paths: &[PathBuf], options: &ReadOptions) -> Result<Loaded> {
    let (notices, mut passes) = (Arc::new(Notices::default()), 0);
    let mut dataset = Dataset::open(paths, options, &Context::default().with_observer(notices.clone()))?;
    let batch = dataset.load(|shape, rows| {
        passes += 1;
        Ok(concat_batches(&shape.schema, &rows.collect::<Result<Vec<_>>>()?).unwrap())
    })?;
    let notices = notices.0.lock().unwrap().clone();
    Ok(Loaded { shape: dataset.shape().clone(), batch, notices, rejected: dataset.rejected(), passes })
}

fn load_files(files: &[(&str, impl AsRef<[u8]>)], options: &ReadOptions) -> Result<Loaded> {
    let (_folder, paths) = write(files);
    load_paths(&paths, options)
}

fn load(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Loaded> {
    load_files(&[("data", bytes)], options)
}

#[track_caller]
fn table(bytes: impl AsRef<[u8]>) -> Loaded {
    load(bytes, &ReadOptions::default()).unwrap()
}

fn timed() -> ReadOptions {
    ReadOptions { time: TimeColumn::Find, ..ReadOptions::default() }
}

#[track_caller]
fn events(bytes: impl AsRef<[u8]>) -> Loaded {
    load(bytes, &timed()).unwrap()
}

fn typed(column: &str, kind: ColumnType) -> ReadOptions {
    ReadOptions { types: vec![(column.to_owned(), kind)], ..ReadOptions::default() }
}

#[track_caller]
fn assert_error<T>(result: Result<T>, words: &[&str]) {
    let Err(error) = result else { panic!("no error, where {words:?} was expected") };
    assert!(words.iter().all(|words| error.to_string().contains(words)), "{error}");
}

fn parquet(columns: Vec<(&str, arrow::array::ArrayRef)>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// Seeded numbers below the bound that each call gives.
fn dice(mut state: u64) -> impl FnMut(usize) -> usize {
    move |bound| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound
    }
}

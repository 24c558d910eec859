//! The crate through its public interface.

mod binary;
mod delimited;
mod jsonl;
mod output;
mod values;

use std::io::Write;

use markhive_files::{Batch, Table};
use markhive_types::Result;
use markhive_types::time::{TimeReader, Tz};

/// Opens the bytes from a file with no extension.
fn open(bytes: impl AsRef<[u8]>) -> Result<Table> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    Table::open(file.path())
}

fn batches(table: Table) -> Result<Vec<Batch>> {
    let all: Vec<_> = (0..table.columns().len()).collect();
    table.read(&all)?.collect()
}

fn labels(batch: &Batch, column: usize) -> Result<Vec<String>> {
    let labels = batch.labels(column)?;
    Ok(labels.keys.iter().map(|&key| labels.names[key as usize].clone()).collect())
}

/// The header and then each row, with `|` between cells.
fn rows_of(table: Table) -> Result<Vec<String>> {
    let width = table.columns().len();
    let mut rows = vec![table.columns().join("|")];
    for batch in batches(table)? {
        let columns = (0..width).map(|column| labels(&batch, column)).collect::<Result<Vec<_>>>()?;
        rows.extend((0..batch.len()).map(|row| columns.iter().map(|cells| &*cells[row]).collect::<Vec<_>>().join("|")));
    }
    Ok(rows)
}

#[track_caller]
fn rows(bytes: impl AsRef<[u8]>) -> Vec<String> {
    open(bytes).and_then(rows_of).unwrap()
}

#[track_caller]
fn only_batch(bytes: impl AsRef<[u8]>) -> Batch {
    open(bytes).and_then(batches).unwrap().remove(0)
}

fn lines(bytes: impl AsRef<[u8]>) -> Vec<u64> {
    let batch = only_batch(bytes);
    (0..batch.len()).map(|row| batch.line(row)).collect()
}

#[track_caller]
fn assert_error<T>(result: Result<T>, line: Option<u64>, words: &str) {
    let Err(error) = result else { panic!("no error, where `{words}` was expected") };
    assert!(error.to_string().contains(words), "{error}");
    assert_eq!(error.place().expect("the error names its file").line, line, "{error}");
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, line: Option<u64>, words: &str) {
    assert_error(open(bytes).and_then(rows_of), line, words);
}

fn in_berlin() -> TimeReader {
    TimeReader::new(Tz::Europe__Berlin, None)
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

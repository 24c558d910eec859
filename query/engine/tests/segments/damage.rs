//! A flipped byte gives an error or does no harm, and `verify` always finds it.

use std::fs;
use std::sync::Arc;

use arrow::array::RecordBatch;
use markhive_engine::{Comparison, Condition, EventStream, ScanOptions, Value, verify};
use markhive_types::{Context, ErrorKind, Result};

use crate::{STREAM, Stored, batch, compare, integers, texts};

fn read(stored: &Stored) -> Result<[RecordBatch; 2]> {
    let (stream, context) = (Arc::new(EventStream::open(&stored.archive, STREAM)?), Context::default());
    let hose = Condition::Compare(2, Comparison::Equal, Value::Text("Hose".into()));
    let condition = Condition::All(vec![compare(0, Comparison::Equal, 2), hose]);
    let lookup = stream.scan(&ScanOptions { columns: vec![1], condition, partitions: 1, cache: None }, &context)?;
    Ok([lookup.rows(0).into_batch()?, stream.all_rows(&context)?.into_batch()?])
}

#[test]
fn no_flipped_byte_changes_an_answer() {
    let rows = || 0..4200;
    let fixtures = texts(rows().map(|row| if row == 3000 { "Hose" } else { "Tap" }));
    let columns =
        [("entity", integers(rows().map(|row| row / 1500))), ("time", integers(rows())), ("fixture", fixtures)];
    let stored = Stored::of(&batch(columns), &[]);
    let intact = read(&stored).unwrap();
    assert_eq!(intact[0].column(0), &integers(2048..4096));
    for path in [stored.files("parquet"), stored.files("index")].concat() {
        let (bytes, mut refused) = (fs::read(&path).unwrap(), 0);
        for position in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[position] ^= 1 << (position % 8);
            fs::write(&path, damaged).unwrap();
            match read(&stored) {
                Ok(answers) => assert!(answers == intact, "byte {position} of {path:?}"),
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::Damaged, "{error}");
                    refused += 1;
                }
            }
            assert!(verify(&stored.archive, None, &Context::default()).is_err(), "byte {position} of {path:?}");
        }
        assert!(refused > bytes.len() / 2);
        fs::write(&path, bytes).unwrap();
    }
}

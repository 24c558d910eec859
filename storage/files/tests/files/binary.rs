//! Parquet, Arrow and NumPy files.

use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::Int8Type;
use arrow::ipc::writer::{FileWriter, StreamWriter};
use markhive_types::time::{Clock, SECOND};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;

use crate::*;

fn parquet(batch: &RecordBatch, group_rows: usize) -> Vec<u8> {
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(group_rows)).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn arrow_file(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn arrow_stream(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(&batch.slice(0, 0)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn npy(kind: &str, by_columns: bool, shape: &str, data: impl IntoIterator<Item = u8>) -> Vec<u8> {
    let order = if by_columns { "True" } else { "False" };
    let header = format!("{:117}\n", format!("{{'descr': {kind}, 'fortran_order': {order}, 'shape': {shape}, }}"));
    b"\x93NUMPY\x01\x00\x76\x00".iter().copied().chain(header.bytes()).chain(data).collect()
}

fn column(array: impl Array + 'static) -> Batch {
    only_batch(arrow_file(&RecordBatch::try_from_iter([("v", Arc::new(array) as ArrayRef)]).unwrap()))
}

fn mixed() -> RecordBatch {
    RecordBatch::try_from_iter([
        ("tag", Arc::new(StringArray::from(vec![Some("007"), None, Some(" b")])) as ArrayRef),
        ("state", Arc::new([Some("x"), Some("y"), None].into_iter().collect::<DictionaryArray<Int8Type>>())),
        ("time", Arc::new(Int32Array::from(vec![Some(1), None, Some(-3)]))),
        ("p", Arc::new(Float32Array::from(vec![0.1, 7.0, f32::NAN]))),
    ])
    .unwrap()
}

const MIXED: [&str; 4] = ["tag|state|time|p", "007|x|1|0.1", "|y||7", "b||-3|"];

#[test]
fn every_container_gives_the_same_rows() {
    for bytes in [parquet(&mixed(), 2), arrow_file(&mixed()), arrow_stream(&mixed())] {
        assert_eq!(rows(&bytes), MIXED);
        assert_eq!(rows(gzip(&bytes)), MIXED);
    }
    assert_eq!(open(parquet(&mixed(), 2)).unwrap().rows(), Some(3));
}

#[cfg(unix)]
#[test]
fn parquet_comes_through_a_pipe() {
    use std::os::fd::AsRawFd;
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&parquet(&mixed(), 3)).unwrap();
    drop(writer);
    assert_eq!(Table::open(format!("/dev/fd/{}", reader.as_raw_fd()).as_ref()).and_then(rows_of).unwrap(), MIXED);
}

#[test]
fn long_files_agree_with_their_plain_values() {
    let name = |row: u64| format!("e{}", row * row % 1009 / 3);
    let batch = RecordBatch::try_from_iter([
        ("name", Arc::new(LargeStringArray::from_iter_values((0..90_000).map(name))) as ArrayRef),
        ("skipped", Arc::new(UInt64Array::from_value(0, 90_000))),
        ("run", Arc::new(UInt64Array::from_iter_values((0..90_000).map(|row| row / 7 % 50)))),
    ])
    .unwrap();
    for bytes in [parquet(&batch, 50_000), arrow_stream(&batch)] {
        let mut row = 0;
        for batch in open(bytes).unwrap().read(&[2, 0]).unwrap().map(Result::unwrap) {
            assert!(batch.len() < 50_000);
            assert_eq!(batch.line(0), row + 1);
            for pair in labels(&batch, 0).unwrap().into_iter().zip(labels(&batch, 2).unwrap()) {
                assert_eq!(pair, (name(row), (row / 7 % 50).to_string()));
                row += 1;
            }
        }
        assert_eq!(row, 90_000);
    }
}

#[test]
fn a_dictionary_gives_only_the_names_in_use() {
    let names = Arc::new(StringArray::from(vec!["unused", "a", "a ", "b"]));
    let labels = column(DictionaryArray::new(UInt8Array::from(vec![3, 1, 2]), names)).labels(0).unwrap();
    assert_eq!(labels.names, ["b", "a"]);
    assert_eq!(labels.keys, [0, 1, 1]);
}

#[test]
fn typed_columns_become_numbers() {
    let numbers = column(Int16Array::from(vec![Some(3), None])).numbers(0).unwrap();
    assert!(numbers[0] == 3.0 && numbers[1].is_nan());
    let decimals = Decimal128Array::from(vec![25]).with_precision_and_scale(5, 2).unwrap();
    assert_eq!(column(decimals).numbers(0).unwrap(), [0.25]);
    assert_error(column(StringViewArray::from(vec!["1", "x"])).numbers(0), Some(2), "`x` is not a number");
    assert_error(column(Date32Array::from(vec![1])).numbers(0), None, "cannot be read as numbers");
}

#[test]
fn timestamps_keep_their_zone_or_take_the_readers() {
    let times = |batch: Batch| batch.times(0, &in_berlin());
    let berlin = |seconds: i64| (Clock::Timestamp(Tz::Europe__Berlin), vec![seconds * SECOND]);
    let five = || TimestampMillisecondArray::from(vec![5000]);
    let in_tokyo = times(column(five().with_timezone("Asia/Tokyo"))).unwrap();
    assert_eq!(in_tokyo, (Clock::Timestamp(Tz::Asia__Tokyo), vec![5 * SECOND]));
    assert_eq!(times(column(five().with_timezone("+05:30"))).unwrap(), berlin(5));
    assert_eq!(times(column(five())).unwrap(), berlin(5 - 3600));
    assert_eq!(times(column(Date32Array::from(vec![1]))).unwrap(), berlin(23 * 3600));
    assert_eq!(times(column(Date64Array::from(vec![86_400_000]))).unwrap(), berlin(23 * 3600));
    assert_eq!(times(column(Float64Array::from(vec![12.0]))).unwrap(), (Clock::Integer, vec![12]));
    let by_format = TimeReader::new(Tz::Europe__Berlin, Some("%Y%m%d"));
    assert_eq!(column(Int32Array::from(vec![19_700_102])).times(0, &by_format).unwrap(), berlin(23 * 3600));

    assert_error(times(column(Float32Array::from(vec![1.0, 1.5]))), Some(2), "not a whole number");
    assert_error(times(column(Int64Array::from(vec![Some(1), None]))), Some(2), "missing");
    assert_error(times(column(TimestampSecondArray::from(vec![i64::MAX]))), Some(1), "outside the years");
}

#[test]
fn arrays_read_in_either_order_and_endianness() {
    let by_rows = npy("'<f8'", false, "(2, 3)", [1.0, 2.0, 3.0, 4.0, 5.0, 6.0].into_iter().flat_map(f64::to_le_bytes));
    let by_columns = npy("'>i2'", true, "(1, 2, 3)", [1, 4, 2, 5, 3, 6].into_iter().flat_map(i16::to_be_bytes));
    for bytes in [by_rows, by_columns] {
        let table = open(bytes).unwrap();
        assert_eq!((table.has_header(), table.rows()), (false, Some(2)));
        assert_eq!(rows_of(table).unwrap(), ["||", "1|2|3", "4|5|6"]);
    }
    assert_eq!(only_batch(npy("'<f2'", false, "(1,)", [0, 0x38])).numbers(0).unwrap(), [0.5]);

    assert_refused(npy("'|u1'", false, "(2, 2, 2)", [0; 8]), None, "shape is [2, 2, 2]");
    assert_refused(npy("'|u1'", false, "(1000000000000, 2)", [0; 8]), None, "cut short");
    assert_refused(npy("'|u1'", false, "(1, 10001)", []), None, "limit of 10000");
    assert_refused(npy("'|O'", false, "(1,)", [0; 8]), None, "plain numbers");
    assert_refused(npy("[('a', '<f8')]", false, "(1,)", [0; 8]), None, "plain numbers");
}

#[test]
fn damage_never_panics() {
    let array = npy("'<f4'", false, "(2, 2)", [0; 16]);
    for whole in [parquet(&mixed(), 3), arrow_file(&mixed()), arrow_stream(&mixed()), array] {
        assert_refused(&whole[..whole.len() - 11], None, "damaged or cut short");
        for position in 0..whole.len() {
            for flip in [0x01, 0xff] {
                let mut bytes = whole.clone();
                bytes[position] ^= flip;
                if let Err(error) = open(bytes).and_then(rows_of) {
                    assert!(error.place().is_some(), "{error}");
                }
            }
        }
    }
}

//! What the Parquet files hold.

use std::fs::File;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, Date32Array, Decimal128Array, Int64Array, Int64Builder, ListArray, MapBuilder, NullArray,
    RecordBatch, StringArray, StringBuilder, StructArray, Time64NanosecondArray, TimestampNanosecondArray,
};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Int32Type, TimeUnit};
use markhive_engine::{Comparison, Condition};
use markhive_types::Context;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::{Stored, batch, collect, compare, integers, texts};

fn stamps(nanoseconds: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(TimestampNanosecondArray::from_iter_values(nanoseconds).with_timezone("Europe/Berlin"))
}

fn every_type(count: i64) -> RecordBatch {
    let rows = || 0..count;
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int64Builder::new());
    for row in rows() {
        for entry in 0..row % 3 {
            maps.keys().append_value(entry.to_string());
            maps.values().append_value(row);
        }
        maps.append(true).unwrap();
    }
    let lists = rows().map(|row| (row % 5 > 0).then(|| (0..row as i32 % 7).map(|item| (item != 2).then_some(item))));
    let lists: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists));
    let parts = batch([("a", integers(rows())), ("b", lists.clone()), ("at", stamps(rows().map(|row| row * 1000)))]);
    let decimals = Decimal128Array::from_iter_values(rows().map(i128::from)).with_precision_and_scale(30, 2).unwrap();
    batch([
        ("struct", Arc::new(StructArray::from(parts))),
        ("time", stamps(rows().map(|row| (row - 9) * 1_000_000_000))),
        ("list", lists),
        ("map", Arc::new(maps.finish())),
        ("decimal", Arc::new(decimals)),
        ("binary", Arc::new(BinaryArray::from_iter_values(rows().map(i64::to_le_bytes)))),
        ("date", Arc::new(Date32Array::from_iter_values(rows().map(|row| row as i32 - 9)))),
        ("clock", Arc::new(Time64NanosecondArray::from_iter_values(rows()))),
        ("null", Arc::new(NullArray::new(count as usize))),
        ("no_number", Arc::new(Int64Array::new_null(count as usize))),
        ("no_text", Arc::new(StringArray::new_null(count as usize))),
        ("text", texts(rows().map(|row| (row % 300).to_string()))),
    ])
}

#[test]
fn every_type_comes_back_whole_and_by_page() {
    let rows = every_type(20_000);
    let stored = Stored::of(&rows, &[]);
    let all = stored.all_rows();
    for (index, field) in all.schema().fields().iter().enumerate() {
        assert!(all.column(index) == &cast(rows.column(index), field.data_type()).unwrap(), "{field}");
    }
    let days = Condition::Any([2100, 19_000].map(|day| compare(6, Comparison::Equal, day)).into());
    let pages = collect(&stored.scan(&Vec::from_iter(0..all.num_columns()), days, 1));
    assert!(pages == concat_batches(&all.schema(), &[all.slice(2048, 2048), all.slice(18_432, 1568)]).unwrap());
}

#[test]
fn a_segment_is_plain_parquet_that_declares_its_order() {
    let stored = Stored::of(&every_type(5000), &[]);
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(&stored.files("parquet")[0]).unwrap()).unwrap();
    let group = reader.metadata().row_group(0);
    assert_eq!(group.column(group.sorting_columns().unwrap()[0].column_idx as usize).column_path().string(), "time");
    let plain = reader.with_batch_size(5000).build().unwrap().next().unwrap().unwrap();
    assert_eq!(plain.column(1).data_type(), &DataType::Timestamp(TimeUnit::Millisecond, Some("Europe/Berlin".into())));
    for (plain, own) in plain.columns().iter().zip(stored.all_rows().columns()) {
        assert!(&cast(plain, own.data_type()).unwrap() == own);
    }
}

#[test]
fn a_late_fraction_of_a_second_is_kept() {
    let seconds = (0..600_000).map(|second| second * 1_000_000_000);
    let times = stamps(seconds.chain([600_000_000_001_000, 600_000_000_001_001]));
    assert!(Stored::of(&batch([("time", times.clone())]), &[]).all_rows().column(0) == &times);
}

#[test]
fn wide_rows_get_short_row_groups() {
    let (stored, context) = (Stored::new(), Context::default().with_memory(64 << 20).unwrap());
    let rows = batch([("time", integers(0..1500)), ("body", texts((0..1500).map(|row| format!("{row:05000}"))))]);
    stored.append(&rows, &[], &context);
    assert!(stored.all_rows().columns() == rows.columns());
    let lookup = stored.scan(&[1], compare(0, Comparison::Equal, 1499), 1);
    assert_eq!((lookup.reading().row_groups.read, lookup.reading().row_groups.total), (1, 4));
    let found = collect(&lookup);
    assert!(found.column(0) == &rows.column(1).slice(1500 - found.num_rows(), found.num_rows()));
}

//! How little a scan reads.

use std::sync::Arc;

use arrow::array::{Array, AsArray, Float64Array, RecordBatch};
use arrow::datatypes::{Float64Type, Int64Type};
use markhive_engine::Comparison::{Equal, Greater, GreaterOrEqual, Less, NotEqual};
use markhive_engine::{ColumnCache, Condition, Scan, ScanOptions, Share, Value};
use markhive_types::{Context, ErrorKind};

use crate::{Stored, batch, collect, compare, integers, texts};

const PAGE: i64 = 2048;

/// 20 houses with 10 pages each. A hose is used once in every 7th page, between fixtures that sort around it.
fn homes() -> Stored {
    let rows = || 0..200 * PAGE;
    let fixture = |row: i64| if row % (7 * PAGE) == 5 { "Hose" } else { ["Bath", "Tap"][row as usize % 2] };
    let columns = [
        ("entity", integers(rows().map(|row| row / (10 * PAGE)))),
        ("time", integers(rows().map(|row| row % (10 * PAGE)))),
        ("fixture", texts(rows().map(fixture))),
        ("meter", integers(rows())),
        ("note", texts(rows().map(|row| if row % 100_000 == 77 { "a burst pipe" } else { "fine" }))),
    ];
    Stored::of(&batch(columns), &["note"])
}

#[test]
fn each_index_skips_pages_and_they_intersect() {
    let stored = homes();
    let pages = |parts: &[&Condition]| {
        let condition = Condition::All(parts.iter().map(|&part| part.clone()).collect());
        stored.scan(&[3], condition, 2).reading().pages.read
    };
    let (house, hose) = (compare(0, Equal, 2), Condition::Compare(2, Equal, Value::Text("Hose".into())));
    let week = Condition::All(vec![compare(1, GreaterOrEqual, PAGE), compare(1, Less, 4 * PAGE)]);
    assert_eq!([pages(&[]), pages(&[&house]), pages(&[&week]), pages(&[&hose])], [200, 10, 60, 29]);
    assert_eq!([pages(&[&house, &week]), pages(&[&house, &week, &hose])], [3, 1]);
    assert_eq!(pages(&[&Condition::Any([1, 7, 99].map(|house| compare(0, Equal, house)).into()), &week]), 6);
    assert_eq!(pages(&[&compare(3, Greater, 198 * PAGE)]), 2);

    let burst = stored.scan(&[3], Condition::Text(4, "burst".into()), 2);
    assert_eq!(collect(&burst).column(0), &integers([77, 100_077, 200_077, 300_077, 400_077]));
    assert_eq!(burst.reading().pages, Share { read: 5, total: 200 });
    assert_eq!(pages(&[&Condition::Text(2, "burst".into())]), 200, "no text index, so no help");

    let one = stored.scan(&[3], house, 2).reading();
    assert_eq!((one.segments, one.row_groups), (Share { read: 1, total: 1 }, Share { read: 1, total: 4 }));
    assert_eq!(stored.scan(&[3], compare(3, Less, 0), 2).reading().segments, Share { read: 0, total: 1 });
}

#[test]
fn partitions_keep_entities_whole_unless_that_is_lopsided() {
    let rows = |scan: &Scan| -> Vec<_> {
        (0..scan.partitions()).map(|partition| scan.rows(partition).into_batch().unwrap().num_rows() as i64).collect()
    };
    let even = homes().scan(&[3], Condition::Anything, 2);
    assert_eq!((even.keeps_entities_whole(), rows(&even)), (true, vec![100 * PAGE; 2]));
    let lopsided = Stored::of(&batch([("entity", integers((0..64 * PAGE).map(|row| row.min(1))))]), &[]);
    let scan = lopsided.scan(&[0], Condition::Anything, 2);
    assert_eq!((scan.keeps_entities_whole(), rows(&scan)), (false, vec![32 * PAGE; 2]));
}

/// Parquet's own statistics would say that the least and the greatest value are both 7.
#[test]
fn bounds_count_nan_and_treat_both_zeros_alike() {
    let found = |values: Vec<Option<f64>>, condition: Condition| {
        let stored = Stored::of(&batch([("v", Arc::new(Float64Array::from(values)))]), &[]);
        collect(&stored.scan(&[0], condition, 1)).num_rows() > 0
    };
    let is = |comparison, value| Condition::Compare(0, comparison, Value::Float(value));
    let sevens = |middle| vec![Some(7.0), middle, Some(7.0)];
    assert!(found(sevens(Some(f64::NAN)), is(NotEqual, 7.0)));
    assert!(found(sevens(Some(-f64::NAN)), is(Greater, f64::INFINITY)));
    assert!(!found(sevens(None), is(NotEqual, 7.0)));
    assert!(found(sevens(None), Condition::IsNull(0)));
    assert!(!found(sevens(Some(f64::NAN)), Condition::IsNull(0)));
    assert!(found(vec![Some(-0.0)], is(Equal, 0.0)));
    assert!(found(vec![Some(0.0)], is(Equal, -0.0)));
    assert!(found(vec![Some(f64::NAN)], is(Equal, -f64::NAN)));
    assert!(!found(vec![Some(-0.0)], is(Less, 0.0)));
}

#[test]
fn a_scan_larger_than_the_cache_finds_its_first_part_there_again() {
    let meter = Arc::new(Float64Array::from_iter_values((0..256 * PAGE).map(|row| row as f64)));
    let stream = Stored::of(&batch([("meter", meter)]), &[]).open();
    let cache = Some(ColumnCache::new(5 << 19));
    let options = ScanOptions { columns: vec![0], condition: Condition::Anything, partitions: 1, cache };
    let read = || stream.scan(&options, &Context::default()).unwrap().rows(0).map(Result::unwrap).collect::<Vec<_>>();
    let address = |batch: &RecordBatch| batch.column(0).as_primitive::<Float64Type>().values().as_ptr();
    let (first, second) = (read(), read());
    let shared = first.iter().zip(&second).filter(|(first, second)| address(first) == address(second));
    assert_eq!(shared.map(|(batch, _)| batch.column(0).len() as i64).sum::<i64>(), 128 * PAGE);
}

#[test]
fn a_cancelled_scan_stops() {
    let (stream, context) = (Stored::of(&batch([("time", integers(0..40 * PAGE))]), &[]).open(), Context::default());
    let mut rows = stream.all_rows(&context).unwrap();
    assert_eq!(rows.next().unwrap().unwrap().column(0).as_primitive::<Int64Type>().value(9), 9);
    context.cancel();
    assert_eq!(rows.next().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
}

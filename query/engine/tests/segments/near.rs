//! Scans of the rows near hits.

use std::sync::Arc;

use arrow::array::{AsArray, Float64Array, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use markhive_engine::Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
use markhive_engine::{ColumnCache, Condition, Near, Scan, ScanOptions, Value};
use markhive_types::Context;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{Stored, batch, collect, compare, integers, texts};

const ID: usize = 2;
const LEVEL: usize = 3;

fn scan(stored: &Stored, filter: Condition, conditions: &[Condition], reach: Option<(usize, usize)>) -> Scan {
    let options = ScanOptions { columns: vec![ID], condition: filter, partitions: 2, cache: None };
    stored.open().scan_near(&options, &Near { conditions: conditions.to_vec(), reach }, &Context::default()).unwrap()
}

fn column(rows: &RecordBatch, column: usize) -> Vec<i64> {
    rows.column(column).as_primitive::<Int64Type>().values().to_vec()
}

/// 20 entities of 10,000 rows. Row 50,000 has a spike, and so has the very last.
fn spikes() -> Stored {
    let (rows, is_spike) = (|| 0..200_000, |row| row == 50_000 || row == 199_999);
    let columns = [
        ("entity", integers(rows().map(|row| row / 10_000))),
        ("time", integers(rows().map(|row| row % 10_000))),
        ("id", integers(rows())),
        ("level", integers(rows().map(|row| if is_spike(row) { 99 } else { row % 7 }))),
        ("note", texts(rows().map(|row| if is_spike(row) { "a burst pipe" } else { "fine" }))),
        ("zero", Arc::new(Float64Array::from_iter(rows().map(|row| is_spike(row).then_some(-0.0))))),
    ];
    Stored::of(&batch(columns), &["note"])
}

#[test]
fn only_the_neighbours_of_the_rarest_condition_are_read() {
    let (stored, common, spike) = (spikes(), compare(LEVEL, Less, 3), compare(LEVEL, Greater, 50));
    let rare = [
        spike.clone(),
        Condition::Text(4, "burst".into()),
        Condition::Compare(4, Less, Value::Text("b".into())),
        Condition::Compare(5, Equal, Value::Float(0.0)),
        Condition::IsNotNull(5),
        Condition::Any(vec![compare(ID, Equal, 50_000), compare(ID, Equal, 199_999)]),
    ];
    for rare in rare {
        let scan = scan(&stored, Condition::Anything, &[common.clone(), rare.clone()], Some((1, 2)));
        assert_eq!(column(&collect(&scan), 0), [49_999, 50_000, 50_001, 50_002, 199_998, 199_999], "{rare:?}");
        assert_eq!(scan.reading().pages.read, 2);
    }
    assert_eq!(scan(&stored, Condition::Anything, &[common], Some((1, 2))).most_rows(), 200_000, "it would not pay");
    assert_eq!(scan(&stored, compare(0, GreaterOrEqual, 9), &[spike], Some((0, 0))).most_rows(), 1);
}

#[test]
fn every_comparison_finds_its_rows_whatever_the_cache_holds() {
    // In the order of SQL. Most rows are null or have the middle value, and the others come alone or in long runs.
    let levels = [f64::NEG_INFINITY, -2.5, -0.0, 1.5, -f64::NAN];
    let rank = |row: i64| match row {
        _ if row % 11 == 0 && row < 100_000 => None,
        150_000..150_200 => Some(4),
        _ if row % 997 == 0 => Some(row % 5),
        _ => Some(2),
    };
    let rows = || 0..200_003;
    let stored = Stored::of(
        &batch([
            ("entity", integers(rows().map(|row| row / 10_000))),
            ("time", integers(rows())),
            ("id", integers(rows())),
            ("level", Arc::new(Float64Array::from_iter(rows().map(|row| Some(levels[rank(row)? as usize]))))),
            ("rank", Arc::new(Int64Array::from_iter(rows().map(rank)))),
        ]),
        &[],
    );
    let cases: [(_, i64, &[i64]); 6] = [
        (Equal, 4, &[4]),
        (NotEqual, 2, &[0, 1, 3, 4]),
        (Less, 2, &[0, 1]),
        (LessOrEqual, 1, &[0, 1]),
        (Greater, 3, &[4]),
        (GreaterOrEqual, 3, &[3, 4]),
    ];
    for cache in [None, Some(ColumnCache::new(200 << 10)), Some(ColumnCache::new(1 << 30))] {
        let options = ScanOptions { columns: vec![ID], condition: Condition::Anything, partitions: 2, cache };
        for (comparison, bound, ranks) in cases {
            let expected: Vec<_> = rows().filter(|&row| rank(row).is_some_and(|own| ranks.contains(&own))).collect();
            let of_floats = Condition::Compare(LEVEL, comparison, Value::Float(levels[bound as usize] + 0.0));
            for condition in [of_floats, compare(4, comparison, bound)] {
                let near = Near { conditions: vec![condition], reach: Some((0, 0)) };
                let scan = stored.open().scan_near(&options, &near, &Context::default()).unwrap();
                assert_eq!(
                    (column(&collect(&scan), 0), scan.partitions()),
                    (expected.clone(), 1),
                    "{:?}",
                    near.conditions
                );
            }
        }
    }
}

#[test]
fn with_no_reach_the_entities_of_hits_are_read() {
    let scan = scan(&spikes(), Condition::Anything, &[compare(LEVEL, Greater, 50)], None);
    let ids = column(&collect(&scan), 0);
    assert!((50_000..60_000).chain(190_000..200_000).all(|id| ids.binary_search(&id).is_ok()));
    assert_eq!(scan.reading().pages.read, 12);
}

#[test]
fn neighbours_are_found_in_every_segment() {
    for seed in 0..6 {
        let (mut rng, stored, mut first) = (Xoshiro256PlusPlus::seed_from_u64(seed), Stored::new(), 0);
        for (part, count) in (0..).zip([90_000, 20_000, 3_000]) {
            // Segments interleave with many ties, or follow one another.
            let entities = if seed % 2 == 0 { 0..5 } else { 2 * part..2 * part + 2 };
            let columns = [
                ("entity", integers((0..count).map(|_| rng.random_range(entities.clone())))),
                ("time", integers((0..count).map(|_| rng.random_range(0..2_000)))),
                ("id", integers(first..first + count)),
                ("level", integers((0..count).map(|_| rng.random_range(0..3_000)))),
            ];
            stored.append(&batch(columns), &[], &Context::default());
            first += count;
        }
        let (all, (before, after)) = (stored.all_rows(), (rng.random_range(0..9), rng.random_range(0..9)));
        let (ids, levels) = (column(&all, ID), column(&all, LEVEL));
        let edges = [ids[0], ids[89_999], ids[110_000]].map(|id| compare(ID, Equal, id));
        let condition = Condition::Any(edges.into_iter().chain([compare(LEVEL, Equal, 0)]).collect());
        let scan = scan(&stored, Condition::Anything, &[condition], Some((before, after)));
        let kept = column(&collect(&scan), 0);
        assert!(scan.reading().segments.total > 1 && kept.len() < 4_000, "seed {seed}: {}", kept.len());
        for hit in (0..ids.len()).filter(|&row| levels[row] == 0 || [0, 89_999, 110_000].contains(&row)) {
            let wanted = &ids[hit.saturating_sub(before)..ids.len().min(hit + after + 1)];
            assert!(kept.windows(wanted.len()).any(|rows| rows == wanted), "seed {seed}, row {hit}");
        }
    }
}

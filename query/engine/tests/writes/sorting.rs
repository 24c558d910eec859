//! Rows come out as a plain stable sort leaves them, whether they were held or spilled.

use std::hash::BuildHasher;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use markhive_engine::{StoreOptions, store_rows};
use markhive_types::{Context, limits};
use rustc_hash::FxBuildHasher;

use crate::{Fixture, batch, integers, rows, texts};

fn random(seed: u64, row: usize, below: u64) -> i64 {
    (FxBuildHasher.hash_one(format!("{seed} {row}")) % below) as i64
}

/// `key` must order the rows as their entities and times do.
fn assert_sorts<K: Ord>(input: &RecordBatch, table: bool, key: impl Fn(usize) -> K) {
    let mut order: Vec<_> = (0..input.num_rows() as u32).collect();
    order.sort_by_cached_key(|&row| key(row as usize));
    let expected = take_record_batch(input, &UInt32Array::from(order)).unwrap();
    for memory in [limits::DEFAULT_MEMORY, limits::LEAST_MEMORY] {
        let (mut batches, mut start) = (Vec::new(), 0);
        for length in [0, 1, 7, 5_000, 100_000].into_iter().cycle() {
            let length = length.min(input.num_rows() - start);
            batches.push(input.slice(start, length));
            start += length;
            if start == input.num_rows() {
                break;
            }
        }
        let (fixture, context) = (Fixture::new(), Context::default().with_memory(memory).unwrap());
        let options = StoreOptions { table, ..StoreOptions::default() };
        let stored = store_rows(&fixture.archive, "s", rows(batches), &options, &context).unwrap();
        assert_eq!(stored.rows, input.num_rows() as u64);
        assert!(fixture.rows().into_batch().unwrap().columns() == expected.columns(), "with {memory} bytes");
    }
}

const ROWS: usize = 600_000;

fn numbered(entity: impl Fn(usize) -> i64, time: impl Fn(usize) -> i64) -> RecordBatch {
    let (entities, times) = (integers((0..ROWS).map(entity)), integers((0..ROWS).map(time)));
    batch([("entity", entities), ("time", times), ("row", integers(0..ROWS as i64))])
}

#[test]
fn few_named_entities_in_order_of_time() {
    let (entity, time) = (|row| format!("e{}", random(1, row, 200)), |row| row as i64 / 1000);
    let input = batch([
        ("row", integers(0..ROWS as i64)),
        ("time", integers((0..ROWS).map(time))),
        ("entity", texts((0..ROWS).map(entity))),
    ]);
    assert_sorts(&input, false, |row| (entity(row), time(row)));
}

#[test]
fn shuffled_rows_with_many_ties() {
    let (entity, time) = (|row| random(2, row, 3) - 1, |row| random(3, row, 20) - 10);
    assert_sorts(&numbered(entity, time), false, |row| (entity(row), time(row)));
}

#[test]
fn nearly_as_many_entities_as_rows() {
    let (entity, time) = (|row| random(4, row, ROWS as u64), |row| random(5, row, 2));
    assert_sorts(&numbered(entity, time), false, |row| (entity(row), time(row)));
}

#[test]
fn rows_in_order_and_in_reverse() {
    assert_sorts(&numbered(|row| row as i64 / 70_000, |_| 0), false, |row| row);
    assert_sorts(&numbered(|_| 0, |row| -(row as i64 / 3)), false, |row| -(row as i64 / 3));
}

#[test]
fn a_missing_key_is_the_same_in_every_row() {
    let (entity, time) = (|row| random(6, row, 5), |row| random(7, row, 1000));
    let input = numbered(entity, time);
    assert_sorts(&input, true, entity);
    assert_sorts(&input.project(&[1, 2]).unwrap(), false, time);
    assert_sorts(&input.project(&[1, 2]).unwrap(), true, |row| row);
}

/// A row this wide lets only two runs be merged at once, so they are merged in several levels.
#[test]
fn wide_text_of_very_unequal_lengths() {
    let (entity, time) = (|row| random(8, row, 4), |row| random(9, row, 50));
    let length = |row| if row == 10 { 8 << 20 } else { 100 + 100_000 * usize::from(entity(row) == 2) };
    let input = batch([
        ("entity", integers((0..4000).map(entity))),
        ("time", integers((0..4000).map(time))),
        ("text", texts((0..4000).map(|row| format!("{row}{}", "x".repeat(length(row)))))),
    ]);
    assert_sorts(&input, false, |row| (entity(row), time(row)));
}

//! Scans against a plain filter over the sorted rows.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::{SortColumn, concat_batches, lexsort_to_indices, take_record_batch};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use markhive_engine::{ColumnCache, Comparison, Condition, Scan, ScanOptions, Value};
use markhive_text::TextQuery;
use markhive_types::Context;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

use crate::random::{self, Keys};
use crate::{Stored, collect};

/// `None` for a null, or a type that has no constants.
pub fn value_at(array: &ArrayRef, row: usize) -> Option<Value> {
    match array.data_type() {
        _ if array.is_null(row) => None,
        DataType::Int64 => Some(Value::Integer(array.as_primitive::<Int64Type>().value(row))),
        DataType::Boolean => Some(Value::Integer(array.as_boolean().value(row).into())),
        DataType::Float64 => Some(Value::Float(array.as_primitive::<Float64Type>().value(row))),
        DataType::Utf8 => Some(Value::Text(array.as_string::<i32>().value(row).to_owned())),
        _ => None,
    }
}

fn order(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Value::Integer(a), Value::Integer(b)) => a.cmp(b),
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan())),
        (Value::Text(a), Value::Text(b)) => a.cmp(b),
        _ => unreachable!("constants come from their columns"),
    }
}

fn passes(condition: &Condition, rows: &RecordBatch) -> Vec<bool> {
    let each = |test: &dyn Fn(usize) -> bool| (0..rows.num_rows()).map(test).collect();
    let all = |parts: &[Condition]| parts.iter().map(|part| passes(part, rows)).collect::<Vec<_>>();
    match condition {
        Condition::Anything => each(&|_| true),
        Condition::All(parts) => {
            let parts = all(parts);
            each(&|row| parts.iter().all(|part| part[row]))
        }
        Condition::Any(parts) => {
            let parts = all(parts);
            each(&|row| parts.iter().any(|part| part[row]))
        }
        Condition::IsNull(column) => each(&|row| rows.column(*column).is_null(row)),
        Condition::IsNotNull(column) => each(&|row| rows.column(*column).is_valid(row)),
        Condition::Text(column, query) => {
            TextQuery::parse(query).unwrap().matches(rows.column(*column).as_string::<i32>().iter()).unwrap()
        }
        Condition::Compare(column, comparison, constant) => {
            let test = match comparison {
                Comparison::Equal => Ordering::is_eq,
                Comparison::NotEqual => Ordering::is_ne,
                Comparison::Less => Ordering::is_lt,
                Comparison::LessOrEqual => Ordering::is_le,
                Comparison::Greater => Ordering::is_gt,
                Comparison::GreaterOrEqual => Ordering::is_ge,
            };
            each(&|row| value_at(rows.column(*column), row).is_some_and(|value| test(order(&value, constant))))
        }
    }
}

/// The batches as one, with the stream's columns, sorted by its keys and then by `id`.
fn sorted(stored: &Stored, batches: &[RecordBatch]) -> RecordBatch {
    let shape = stored.open().shape().clone();
    let widen = |batch: &RecordBatch| {
        let columns = shape.schema.fields().iter().map(|field| {
            let own = batch.column_by_name(field.name()).cloned();
            own.unwrap_or_else(|| new_null_array(field.data_type(), batch.num_rows()))
        });
        RecordBatch::try_new(shape.schema.clone(), columns.collect()).unwrap()
    };
    let all = concat_batches(&shape.schema, &batches.iter().map(widen).collect::<Vec<_>>()).unwrap();
    let keys = [shape.entity, shape.time, Some(0)].into_iter().flatten();
    let keys: Vec<_> = keys.map(|key| SortColumn { values: all.column(key).clone(), options: None }).collect();
    take_record_batch(&all, &lexsort_to_indices(&keys, None).unwrap()).unwrap()
}

fn assert_same(got: &RecordBatch, expected: &RecordBatch) {
    assert_eq!((got.schema(), got.num_rows()), (expected.schema(), expected.num_rows()));
    for ((got, expected), field) in got.columns().iter().zip(expected.columns()).zip(got.schema().fields()) {
        assert!(got == expected, "{} differs", field.name());
    }
}

/// Returns the places, among the sorted rows, of those that the scan gives.
fn check(scan: &Scan, options: &ScanOptions, rows: &RecordBatch, place_of: &[u32]) -> Vec<u32> {
    let id = options.columns.iter().position(|&column| column == 0).unwrap();
    let places = |batch: &RecordBatch| -> Vec<u32> {
        batch.column(id).as_primitive::<Int64Type>().values().iter().map(|&id| place_of[id as usize]).collect()
    };
    let got = collect(scan);
    let found = places(&got);
    assert!(found.is_sorted_by(|a, b| a < b), "out of order");
    let expected = take_record_batch(&rows.project(&options.columns).unwrap(), &UInt32Array::from(found.clone()));
    assert_same(&got, &expected.unwrap());
    assert_eq!(scan.most_rows(), found.len() as u64);
    assert!((1..=options.partitions).contains(&scan.partitions()));
    if let Some(entities) = rows.column_by_name("entity").filter(|_| scan.keeps_entities_whole()) {
        for first in (1..scan.partitions()).filter_map(|partition| scan.rows(partition).next()) {
            let first = places(&first.unwrap())[0];
            let before = found[..found.binary_search(&first).unwrap()].last();
            assert_ne!(before.and_then(|&row| value_at(entities, row as usize)), value_at(entities, first as usize));
        }
    }
    found
}

#[test]
fn scans_keep_every_wanted_row_in_order() {
    let caches = [None, Some(ColumnCache::new(300 << 10)), Some(ColumnCache::new(1 << 30))];
    let contexts = [Context::default(), Context::default().with_memory(64 << 20).unwrap()];
    let (mut skipped, mut split) = (0, 0);
    for seed in 0..12 {
        let rng = &mut Rng::seed_from_u64(seed);
        let entity = [Some(&DataType::Int64), Some(&DataType::Utf8), None][seed as usize % 3];
        let keys = Keys { entity, has_time: seed % 4 != 3 };
        let (stored, mut batches, mut total) = (Stored::new(), Vec::new(), 0);
        for count in [if seed < 2 { 140_000 } else { 60_000 }, 20_480, 2049, 1].into_iter().take(rng.random_range(1..8))
        {
            let batch = random::rows(rng, keys, total as i64, count);
            let text: &[_] = if batch.column_by_name("words").is_some() { &["words"] } else { &[] };
            stored.append(&batch, text, contexts.choose(rng).unwrap());
            batches.push(batch);
            total += count;
        }
        let (stream, rows) = (stored.open(), sorted(&stored, &batches));
        println!("seed {seed}");
        assert_same(&stored.all_rows(), &rows);
        let mut place_of = vec![0; total];
        let ids = rows.column(0).as_primitive::<Int64Type>().values();
        ids.iter().zip(0..).for_each(|(&id, place)| place_of[id as usize] = place);

        for _ in 0..30 {
            let mut columns: Vec<_> =
                (0..rows.num_columns()).filter(|&own| own == 0 || rng.random_bool(0.25)).collect();
            columns.shuffle(rng);
            let (condition, cache) = (random::condition(rng, &rows, 2), caches.choose(rng).unwrap().clone());
            println!("{condition:?}");
            let (wanted, context) = (passes(&condition, &rows), contexts.choose(rng).unwrap());
            let options = ScanOptions { columns, condition, partitions: rng.random_range(1..5), cache };
            let scan = stream.scan(&options, context).unwrap();
            let found = check(&scan, &options, &rows, &place_of);
            let kept = found.iter().filter(|&&place| wanted[place as usize]).count();
            assert_eq!(kept, wanted.iter().filter(|&&wanted| wanted).count());

            let parts =
                if let Condition::All(parts) = &options.condition { parts } else { &vec![options.condition.clone()] };
            for exact in parts.iter().filter(|part| matches!(part, Condition::Text(..))) {
                let matching = passes(exact, &rows);
                assert!(found.iter().all(|&place| matching[place as usize]));
            }
            let counted = stream.scan(&ScanOptions { columns: Vec::new(), ..options }, context).unwrap();
            assert_eq!(collect(&counted).num_rows(), found.len());
            skipped += usize::from((1..total / 2).contains(&found.len()));
            split += usize::from(scan.partitions() > 1);
        }
    }
    assert!(skipped > 40 && split > 30, "{skipped} skipped and {split} split");
}

//! Seeded rows and conditions. Values come in stretches, so that the indexes have something to skip.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Int64Type};
use markhive_engine::{Comparison, Condition};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

use crate::twin::value_at;
use crate::{integers, texts};

const FLOATS: [f64; 8] = [f64::NAN, f64::MIN_POSITIVE, -1e-310, 0.0, 7.0, -7.0, f64::INFINITY, f64::NEG_INFINITY];
const LONG: &str = "a name that is longer than any bound keeps é";
const QUERIES: [&str; 4] = ["red", "rare", "red AND green", "\"green blue\" OR rare"];

/// Which keys a stream has.
#[derive(Clone, Copy)]
pub struct Keys {
    pub entity: Option<&'static DataType>,
    pub has_time: bool,
}

/// Rows whose `id`s count up from `first`. Only some batches have the last two columns.
pub fn rows(rng: &mut Rng, keys: Keys, first: i64, count: usize) -> RecordBatch {
    let (entities, lowest) = (*[1, 3, 40, 5000].choose(rng).unwrap(), rng.random_range(-3..3));
    let (times, earliest) = (*[1, 50, 100_000].choose(rng).unwrap(), *[-50, 0, 100_000].choose(rng).unwrap());
    let mut order: Vec<_> =
        (0..count).map(|_| (lowest + rng.random_range(0..entities), earliest + rng.random_range(0..times))).collect();
    order.sort_unstable();
    let mut columns: Vec<(&str, ArrayRef)> = vec![("id", integers(first..first + count as i64))];
    columns.extend(keys.entity.map(|kind| match kind {
        DataType::Int64 => ("entity", integers(order.iter().map(|key| key.0))),
        _ => ("entity", texts(order.iter().map(|key| format!("{LONG}{}", key.0)))),
    }));
    columns.extend(keys.has_time.then(|| ("time", integers(order.iter().map(|key| key.1)))));

    let mut stretches = |kinds: i64| -> Vec<Option<i64>> {
        let mut value = None;
        let mut next = || {
            if rng.random_bool(0.0005) {
                value = rng.random_bool(0.8).then(|| rng.random_range(0..kinds));
            }
            if rng.random_bool(0.0002) { rng.random_bool(0.5).then(|| rng.random_range(0..kinds)) } else { value }
        };
        (0..count).map(|_| next()).collect()
    };
    fn spread<T, A: FromIterator<Option<T>>>(values: Vec<Option<i64>>, make: impl Fn(i64, i64) -> T) -> Arc<A> {
        Arc::new(values.into_iter().zip(0..).map(|(value, row)| Some(make(value?, row))).collect())
    }
    let extreme = |value, _| [i64::MIN, -1, 0, 1, i64::MAX][value as usize];
    let word = |value: i64, row: i64| {
        ["red", "green blue", "red green", "rare"][if row % 997 == 0 { 3 } else { value as usize }]
    };
    columns.push(("few", spread::<_, Int64Array>(stretches(5), extreme)));
    columns.push(("many", spread::<_, Int64Array>(stretches(9), |value, row| value * 1000 + row % 700)));
    columns.push(("odd", spread::<_, Float64Array>(stretches(8), |value, _| FLOATS[value as usize])));
    let float =
        |value: i64, row: i64| if row % 5003 == 0 { f64::NAN } else { (value - 4) as f64 + (row % 900) as f64 / 1e3 };
    columns.push(("float", spread::<_, Float64Array>(stretches(9), float)));
    columns.push(("flag", spread::<_, BooleanArray>(stretches(2), |value, _| value == 1)));
    columns.push(("label", spread::<_, StringArray>(stretches(4), |value, _| ["", "a", "a\0", LONG][value as usize])));
    columns.push(("name", spread::<_, StringArray>(stretches(9), |value, row| format!("{value}{LONG}{row}"))));
    let lists = stretches(4).into_iter().map(|length| length.map(|length| (0..length).map(Some)));
    columns.push(("list", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists))));
    columns.push(("late", spread::<_, Int64Array>(stretches(3), |value, _| value)));
    columns.push(("words", spread::<_, StringArray>(stretches(3), word)));
    columns.truncate(columns.len() - if rng.random_bool(0.3) { 2 } else { 0 });
    RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, array)| (name, array, true))).unwrap()
}

/// Its constants are values from `rows`.
pub fn condition(rng: &mut Rng, rows: &RecordBatch, depth: usize) -> Condition {
    let column = if rng.random_bool(0.4) { rng.random_range(1..3) } else { rng.random_range(0..rows.num_columns()) };
    let parts = |rng: &mut Rng| (0..rng.random_range(0..4)).map(|_| condition(rng, rows, depth - 1)).collect();
    let compare = |rng: &mut Rng, comparison| match value_at(rows.column(column), rng.random_range(0..rows.num_rows()))
    {
        Some(value) => Condition::Compare(column, comparison, value),
        None => Condition::IsNull(column),
    };
    match (rng.random_range(0..12), rows.schema().index_of("words")) {
        (0..4, _) if depth > 0 => Condition::All(parts(rng)),
        (4..6, _) if depth > 0 => Condition::Any(parts(rng)),
        (6, _) => Condition::Any((0..3).map(|_| compare(rng, Comparison::Equal)).collect()),
        (7, Ok(words)) => Condition::Text(words, (*QUERIES.choose(rng).unwrap()).to_owned()),
        (8, _) => Condition::IsNotNull(column),
        _ => {
            use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
            let comparison = *[Equal, Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual].choose(rng).unwrap();
            compare(rng, comparison)
        }
    }
}

//! Storing the results of queries.

use std::sync::Arc;

use arrow::array::{ArrayRef, Date32Array, Float64Array, Int32Array, StringViewArray};
use markhive_engine::{Rows, store_rows};
use markhive_types::{Context, Error};

use crate::{Fixture, assert_mentions, batch, inserting, integers, texts};

fn floats(value: f64) -> ArrayRef {
    Arc::new(Float64Array::from(vec![value]))
}

#[test]
fn other_types_are_converted_and_a_date_can_be_the_time() {
    let fixture = Fixture::new();
    let first = batch([
        ("Entity", Arc::new(StringViewArray::from(vec!["b", "a"]))),
        ("day", Arc::new(Date32Array::from(vec![0, 1]))),
        ("n", Arc::new(Int32Array::from(vec![Some(7), None]))),
    ]);
    fixture.insert(first).unwrap();
    fixture
        .insert(batch([("n", floats(2.0)), ("DAY", texts(["1970-01-01 06:00:00"])), ("entity", integers([5]))]))
        .unwrap();
    assert_eq!(fixture.types(), ["text", "timestamp", "integer"]);
    let expected = "Entity,day,n\n5,1970-01-01T06:00:00Z,2\na,1970-01-02T00:00:00Z,\nb,1970-01-01T00:00:00Z,7\n";
    assert_eq!(fixture.csv(), expected);
}

#[test]
fn bad_rows_are_refused() {
    let fixture = Fixture::new();
    let refusal = |batch| fixture.refusal(|| fixture.insert(batch));
    let one = || integers([1]);
    assert_mentions(&refusal(batch([("n", one())])), "no column is named `time`");
    assert_mentions(&refusal(batch([("time", floats(1.0))])), "has type float, so it cannot be the time");
    assert_mentions(&refusal(batch([("time", one()), ("entity", floats(1.0))])), "cannot be the entity");
    assert_mentions(&refusal(batch([("time", one()), ("n", one()), ("N", one())])), "two columns are named `N`");
    let null = Arc::new(Int32Array::from(vec![Some(1), None]));
    assert_mentions(&refusal(batch([("time", null)])), "`time` is the time, but some rows have no value");

    fixture.insert(batch([("entity", one()), ("time", one()), ("n", one())])).unwrap();
    let with = |n| batch([("entity", one()), ("time", one()), ("n", n)]);
    assert_mentions(&refusal(with(floats(1.5))), "needs type integer, which cannot hold `1.5` exactly");
    assert_mentions(&refusal(with(texts(["007"]))), "cannot hold `007` exactly");
    assert_mentions(&refusal(with(Arc::new(Date32Array::from(vec![1])))), "cannot hold values of type date");
    assert_mentions(&refusal(batch([("time", one())])), "`entity` is the entity, but some rows have no value");
}

#[test]
fn a_failed_or_cancelled_query_stores_nothing() {
    let fixture = Fixture::new();
    let some = batch([("time", integers(0..1000))]);
    fixture.insert(some.clone()).unwrap();
    let context = Context::default();
    let store = |batches: Vec<_>| {
        let rows = Rows::new(some.schema(), batches.into_iter());
        fixture.refusal(|| store_rows(&fixture.archive, "s", rows, &inserting(), &context))
    };
    assert_eq!(store(vec![Ok(some.clone()), Err(Error::invalid("division by zero"))]), "division by zero");
    context.cancel();
    assert_eq!(store(vec![Ok(some.clone())]), "cancelled");
}

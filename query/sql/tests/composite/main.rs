//! Composite events, live row patterns and rules, from their text to their results.

mod agreement;
mod row_patterns;
mod statements;
mod twin;

use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use markhive_live::{Events, Shape, Statement};
use markhive_sql::Script;
use markhive_types::time::Clock;
use markhive_types::{Context, Result};
use rand::RngExt;
use rand_xoshiro::Xoshiro256PlusPlus as Random;

/// A row of the stream `s`. Its `id` is its turn.
#[derive(Clone, Copy, Debug)]
struct Row {
    k: i64,
    time: i64,
    id: i64,
    v: i64,
}

/// A result. A column has a value for each item of a list, and none for a null.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Given {
    time: i64,
    turn: u64,
    start: i64,
    columns: Vec<(String, Vec<i64>)>,
}

/// Many rows share their time.
fn random_rows(random: &mut Random, count: i64, keys: i64) -> Vec<Row> {
    let mut time = random.random_range(-20..20);
    let row = |id| {
        time += [0, 0, 1, 1, 1, 2, 5][random.random_range(0..7)];
        Row { k: random.random_range(0..keys), time, id, v: random.random_range(0..6) }
    };
    (1..=count).map(row).collect()
}

fn columns(rows: &[Row]) -> RecordBatch {
    let column = |of: fn(&Row) -> i64| Arc::new(Int64Array::from_iter_values(rows.iter().map(of))) as ArrayRef;
    let columns = [
        ("k", column(|row| row.k)),
        ("time", column(|row| row.time)),
        ("id", column(|row| row.id)),
        ("v", column(|row| row.v)),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn try_bind(text: &str) -> Result<Statement> {
    let shape =
        Shape { name: "s".into(), schema: columns(&[]).schema(), clock: Clock::Integer, entity: Some(0), time: 1 };
    let program = Script::parse(text, "rules")?.bind(&[shape], Path::new("."), None, &Context::default())?;
    Ok(program.statements.into_iter().next_back().unwrap())
}

fn bind(text: &str) -> Statement {
    try_bind(text).unwrap_or_else(|error| panic!("{text}\n{error}"))
}

fn values(column: &ArrayRef, row: usize) -> Vec<i64> {
    let values = column.as_list_opt::<i32>().map_or_else(|| column.slice(row, 1), |lists| lists.value(row));
    cast(&values, &DataType::Int64).unwrap().as_primitive::<Int64Type>().iter().flatten().collect()
}

fn read(events: &Events) -> impl Iterator<Item = Given> {
    (0..events.len()).map(|row| {
        let named = events.rows.schema_ref().fields().iter().zip(events.rows.columns());
        let columns = named.map(|(field, column)| (field.name().clone(), values(column, row))).collect();
        Given { time: events.times[row], turn: events.turns[row], start: events.starts[row], columns }
    })
}

fn advance(statement: &mut Statement, rows: &[Row], now: i64) -> Vec<Given> {
    let times: Vec<_> = rows.iter().map(|row| row.time).collect();
    let events = Events::points(columns(rows), times, rows.iter().map(|row| row.id as u64).collect::<Vec<_>>());
    let mut given = Vec::new();
    let emit = &mut |events: Events| {
        assert_eq!(events.rows.schema(), statement.shape.schema);
        given.extend(read(&events));
        Ok(())
    };
    statement.operator.advance(&vec![events; statement.inputs.len()], now, emit).unwrap();
    given
}

fn finish(statement: &mut Statement) -> Vec<Given> {
    let mut given = Vec::new();
    let emit = &mut |events: Events| {
        given.extend(read(&events));
        Ok(())
    };
    statement.operator.finish(emit).unwrap();
    given
}

fn run_whole(text: &str, rows: &[Row]) -> Vec<Given> {
    let mut statement = bind(text);
    [advance(&mut statement, rows, rows[rows.len() - 1].time), finish(&mut statement)].concat()
}

/// In batches of up to `most` rows, with clock ticks between them, and with two operators that take over from each
/// other through their saved state. Checks that no result comes late or early, and that timers are announced.
fn run_in_pieces(text: &str, mut rows: &[Row], most: usize, random: &mut Random) -> Vec<Given> {
    let (mut statement, mut spare, mut all) = (bind(text), bind(text), Vec::new());
    let mut before = i64::MIN;
    while !rows.is_empty() {
        let is_tick = before > i64::MIN && random.random_bool(0.3);
        let batch = rows.split_off(..if is_tick { 0 } else { random.random_range(1..=most).min(rows.len()) }).unwrap();
        let least = batch.last().map_or(before, |row| row.time);
        let now = random.random_range(least..=rows.first().map_or(least, |next| next.time));
        let is_due = statement.operator.next_timer().is_some_and(|timer| timer <= now);
        let given = advance(&mut statement, batch, now);
        assert!(given.is_empty() || is_due || !is_tick, "{text}: a timer was not announced");
        for result in &given {
            let is_caused = batch.iter().any(|row| (row.time, row.id as u64) == (result.time, result.turn));
            let is_timer = match result.turn {
                markhive_live::BEFORE_ROWS => before < result.time && result.time <= now,
                turn => turn == markhive_live::AFTER_ROWS && (before..now).contains(&result.time),
            };
            assert!(is_caused || is_timer, "{text}: {result:?} came between {before} and {now}");
        }
        all.extend(given);
        before = now;
        if random.random_bool(0.2) {
            spare.operator.restore(&statement.operator.save().unwrap()).unwrap();
            std::mem::swap(&mut statement, &mut spare);
        }
    }
    all.extend(finish(&mut statement));
    assert!(all.is_sorted_by_key(|given| (given.time, given.turn)), "{text}");
    all
}

#[track_caller]
fn assert_same<T: PartialEq + std::fmt::Debug>(actual: &[T], expected: &[T], case: &str) {
    let at = actual.iter().zip(expected).take_while(|(a, b)| a == b).count();
    assert_eq!(actual.get(at), expected.get(at), "result {at} of {case}");
}

//! Runs one statement over rows of two streams, `s` and `u`, as the runtime would.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use markhive_engine::Value;
use markhive_live::{Events, Feed, Input, Shape, Statement};
use markhive_sql::Script;
use markhive_types::time::Clock;
use markhive_types::{Context, Result};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// The file `kinds.csv`. It has two rows for one key, none for another, and a null.
pub const KINDS: [(Option<&str>, i64); 4] = [(Some("a"), 1), (Some("b"), 2), (Some("a"), 3), (None, 4)];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Row {
    pub stream: usize,
    pub turn: u64,
    pub time: i64,
    pub k: Option<&'static str>,
    pub g: Option<i64>,
    pub v: Option<f64>,
}

/// A result's time, its turn and its values.
pub type Line = (i64, u64, Vec<String>);

/// Rows with ties, nulls and gaps.
pub fn random_rows(seed: u64, count: u64) -> Vec<Row> {
    let (mut random, mut time) = (Xoshiro256PlusPlus::seed_from_u64(seed), -12);
    let row = |turn| {
        time += [0, 0, 0, 1, 1, 1, 2, 3, 5, 17][random.random_range(0..10)];
        let k = [Some("a"), Some("a"), Some("b"), Some("a rather longer key"), None][random.random_range(0..5)];
        let (g, v) = (random.random_range(0..4), random.random_range(-4..9));
        let (g, v) = ((g < 3).then_some(g), (v < 8).then_some(f64::from(v) / 2.0));
        Row { stream: usize::from(random.random_bool(0.4)), turn, time, k, g, v }
    };
    (1..=count).map(row).collect()
}

pub fn events(rows: &[Row]) -> Events {
    let times: Vec<_> = rows.iter().map(|row| row.time).collect();
    let columns: [(_, ArrayRef, _); 4] = [
        ("time", Arc::new(Int64Array::from(times.clone())), false),
        ("k", Arc::new(rows.iter().map(|row| row.k).collect::<StringArray>()), true),
        ("g", Arc::new(rows.iter().map(|row| row.g).collect::<Int64Array>()), true),
        ("v", Arc::new(rows.iter().map(|row| row.v).collect::<Float64Array>()), true),
    ];
    let turns: Vec<_> = rows.iter().map(|row| row.turn).collect();
    Events::points(RecordBatch::try_from_iter_with_nullable(columns).unwrap(), times, turns)
}

pub fn shape(name: &str, events: &Events) -> Shape {
    Shape { name: name.to_owned(), schema: events.rows.schema(), clock: Clock::Integer, entity: Some(1), time: 0 }
}

/// The file's last statement.
pub fn bind_to(text: &str, shapes: &[Shape]) -> Result<Statement> {
    let lines = KINDS.map(|(k, weight)| format!("{},{weight}\n", k.unwrap_or_default()));
    let context = Context::default().with_file("kinds.csv", format!("k,weight\n{}", lines.concat()));
    let mut program = Script::parse(text, "rules.sql")?.bind(shapes, Path::new(""), None, &context)?;
    Ok(program.statements.pop().unwrap())
}

pub fn try_bind(text: &str) -> Result<Statement> {
    bind_to(text, &["s", "u"].map(|name| shape(name, &events(&[]))))
}

pub fn bind(text: &str) -> Statement {
    try_bind(text).unwrap_or_else(|error| panic!("{text}: {error}"))
}

pub fn lines(events: &Events) -> Vec<Line> {
    let columns: Vec<_> = events.rows.columns().iter().map(|column| cast(column, &DataType::Utf8).unwrap()).collect();
    let mut columns: Vec<_> = columns.iter().map(|column| column.as_string::<i32>().iter()).collect();
    let mut values = || columns.iter_mut().map(|column| column.next().unwrap().unwrap_or("null").to_owned()).collect();
    (0..events.len()).map(|row| (events.times[row], events.turns[row], values())).collect()
}

fn reaches(row: &Row, input: &Input) -> bool {
    let has = |(column, values): &(usize, Vec<Value>)| match column {
        1 => row.k.is_some_and(|k| values.contains(&Value::Text(k.to_owned()))),
        2 => row.g.is_some_and(|g| values.contains(&Value::Integer(g))),
        _ => true,
    };
    input.feed == Feed::Source(row.stream) && input.only.as_ref().is_none_or(has)
}

/// Gives the rows in batches of up to `most`, and goes through a saved state after some of the calls.
pub fn run(text: &str, rows: &[Row], most: usize, saves: f64) -> Vec<Line> {
    let (mut random, mut statement) = (Xoshiro256PlusPlus::seed_from_u64(most as u64), bind(text));
    let (mut rest, mut results) = (rows, Vec::new());
    while !rest.is_empty() {
        let batch;
        (batch, rest) = rest.split_at(if most < rest.len() { random.random_range(0..=most) } else { rest.len() });
        let done = rows.len() - rest.len();
        let latest = rows[done.saturating_sub(1)].time;
        // Time moves on to the next row only after the next batch is known to begin there.
        let now = if random.random_bool(0.5) || batch.is_empty() {
            rest.first().map_or(latest, |row| row.time)
        } else {
            latest
        };
        let of = |input| events(&batch.iter().copied().filter(|row| reaches(row, input)).collect::<Vec<_>>());
        let inputs: Vec<_> = statement.inputs.iter().map(of).collect();
        if inputs.iter().any(|input| !input.is_empty()) || statement.operator.next_timer().is_some_and(|due| due <= now)
        {
            let mut emit = |events: Events| {
                assert!(events.times.iter().all(|&time| time <= now), "{text}: a result is early");
                results.extend(lines(&events));
                Ok(())
            };
            statement.operator.advance(&inputs, now, &mut emit).unwrap_or_else(|error| panic!("{text}: {error}"));
        }
        assert!(statement.operator.next_timer().is_none_or(|due| due > now), "{text}: a timer is overdue");
        if random.random_bool(saves) {
            let saved = statement.operator.save().unwrap();
            statement = bind(text);
            statement.operator.restore(&saved).unwrap();
        }
    }
    let mut emit = |events: Events| {
        results.extend(lines(&events));
        Ok(())
    };
    statement.operator.finish(&mut emit).unwrap();
    assert!(results.is_sorted_by_key(|line| (line.0, line.1)), "{text}: the results are out of order");
    results
}

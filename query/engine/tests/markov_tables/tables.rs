//! `MarkovTable`, against `export`, `match` and its own full scans.

use std::fmt::Write;
use std::sync::Arc;

use markhive_engine::Comparison::*;
use markhive_engine::{Comparison, Condition, MarkovStream, MarkovTable, MatchOptions, MatchSource, Value};
use markhive_types::Context;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

use super::{Fixture, lines};

const STEPS: i64 = 3000;

/// Three entities in two segments. `vault` is possible only in a few of Bob's steps.
fn rooms(fixture: &Fixture) -> Arc<MarkovStream> {
    let mut rng = Rng::seed_from_u64(1);
    let mut append = |times: std::ops::Range<i64>| {
        let mut text = "entity,time,hall,lab,office,vault\n".to_owned();
        for (entity, time) in times.flat_map(|time| ["ada", "bob", "cy"].map(|entity| (entity, time))) {
            let vault = if entity == "bob" && (500..505).contains(&time) { 60 } else { 0 };
            let hall = rng.random_range(0..=100 - vault);
            let lab = rng.random_range(0..=100 - vault - hall) * i32::from(time % 200 < 100);
            let [hall, lab, office, vault] = [hall, lab, 100 - vault - hall - lab, vault].map(|p| f64::from(p) / 100.0);
            writeln!(text, "{entity},{time},{hall},{lab},{office},{vault}").unwrap();
        }
        fixture.import("rooms", &text)
    };
    append(0..2700);
    append(2700..STEPS)
}

fn scan(table: &MarkovTable, condition: &Condition) -> (Vec<String>, u64) {
    let columns: Vec<_> = (0..table.schema().unwrap().fields().len()).collect();
    let (rows, read) = table.scan(&columns, condition, &Context::default()).unwrap();
    (lines(rows), read().unwrap().read)
}

fn text(column: usize, comparison: Comparison, text: &str) -> Condition {
    Condition::Compare(column, comparison, Value::Text(text.to_owned()))
}

fn passes(condition: &Condition, line: &str) -> bool {
    match condition {
        Condition::All(parts) => parts.iter().all(|part| passes(part, line)),
        Condition::Any(options) => options.iter().any(|option| passes(option, line)),
        Condition::Compare(column, comparison, value) => {
            let cell = line.split(',').nth(*column).unwrap();
            let order = match value {
                Value::Text(text) => cell.cmp(text),
                Value::Integer(time) => cell.parse::<i64>().unwrap().cmp(time),
                Value::Float(p) => cell.parse::<f64>().unwrap().total_cmp(p),
            };
            [order.is_eq(), order.is_ne(), order.is_lt(), order.is_le(), order.is_gt(), order.is_ge()]
                [*comparison as usize]
        }
        _ => true,
    }
}

/// Compares with cells of the table, so that thresholds fall exactly on rounded values.
fn random_condition(rng: &mut Rng, kinds: &str, rows: &[String], depth: usize) -> Condition {
    if depth > 0 {
        let parts = (0..rng.random_range(1..4)).map(|_| random_condition(rng, kinds, rows, depth - 1)).collect();
        return if rng.random_bool(0.7) { Condition::All(parts) } else { Condition::Any(parts) };
    }
    let column = rng.random_range(0..kinds.len());
    let cell = rows[rng.random_range(0..rows.len())].split(',').nth(column).unwrap();
    let value = match kinds.as_bytes()[column] {
        b't' => Value::Text(if rng.random_bool(0.1) { "nobody" } else { cell }.to_owned()),
        b'i' => Value::Integer(cell.parse().unwrap()),
        _ => Value::Float(cell.parse().unwrap()),
    };
    let comparison = [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual][rng.random_range(0..6)];
    Condition::Compare(column, comparison, value)
}

/// `kinds` has a letter for each column: text, integer or float.
pub fn assert_conditions_lose_nothing(table: &MarkovTable, kinds: &str) {
    let (mut rng, all) = (Rng::seed_from_u64(2), scan(table, &Condition::Anything).0);
    for round in 0..60 {
        let condition = random_condition(&mut rng, kinds, &all, round % 3);
        let found = scan(table, &condition).0;
        let [found, expected] = [&found, &all].map(|rows| rows.iter().filter(|line| passes(&condition, line)));
        assert!(found.eq(expected), "{condition:?}");
    }
}

fn matches(stream: &Arc<MarkovStream>, pattern: &str, options: MatchOptions) -> MarkovTable {
    MarkovTable::Matches { source: MatchSource::Markov(stream.clone()), pattern: pattern.to_owned(), options }
}

#[test]
fn tables_hold_what_export_and_match_give() {
    let (fixture, context) = (Fixture::new(), Context::default());
    let stream = rooms(&fixture);
    let mut exported = lines(markhive_engine::marginals(&stream, &context));
    exported.retain(|line| line.rsplit(',').next().unwrap().parse::<f64>().unwrap() > 0.0);
    assert!(scan(&MarkovTable::Long(stream.clone()), &Condition::Anything).0 == exported);

    let wide = scan(&MarkovTable::Wide(stream.clone()), &Condition::Anything).0;
    assert_eq!(wide.len() as i64, 3 * STEPS);
    let unpivoted = wide.iter().flat_map(|line| {
        let cells: Vec<_> = line.split(',').collect();
        let possible = (0..4).filter(|state| cells[2 + state].parse::<f64>().unwrap() > 0.0);
        let row =
            |state: usize| format!("{},{},{},{}", cells[0], cells[1], stream.states().list()[state], cells[2 + state]);
        possible.map(row).collect::<Vec<_>>()
    });
    assert!(unpivoted.eq(exported));

    let every = MatchOptions { min_p: Some(0.0), ..MatchOptions::default() };
    let matched = lines(markhive_engine::matches(&stream, "hall lab lab", &every, &context).unwrap().0);
    assert!(scan(&matches(&stream, "hall lab lab", MatchOptions::default()), &Condition::Anything).0 == matched);
}

#[test]
fn conditions_lose_no_row_and_change_none() {
    let fixture = Fixture::new();
    let stream = rooms(&fixture);
    assert_conditions_lose_nothing(&MarkovTable::Long(stream.clone()), "titf");
    assert_conditions_lose_nothing(&MarkovTable::Wide(stream.clone()), "tiffff");
    for (per, top, kinds) in
        [(None, None, "tif"), (None, Some(40), "tif"), (Some("7"), None, "tiiff"), (Some("all"), None, "tiiff")]
    {
        let options = MatchOptions { per: per.map(|per| per.parse().unwrap()), top, ..MatchOptions::default() };
        assert_conditions_lose_nothing(&matches(&stream, "hall lab", options), kinds);
    }
}

#[test]
fn conditions_skip_blocks() {
    let fixture = Fixture::new();
    let stream = rooms(&fixture);
    let (long, wide) = (MarkovTable::Long(stream.clone()), MarkovTable::Wide(stream.clone()));
    let noon = Condition::All(vec![text(0, Equal, "bob"), Condition::Compare(1, Equal, Value::Integer(502))]);
    let likely = |column, p| Condition::Compare(column, Greater, Value::Float(p));
    let (rows, blocks) = scan(&long, &noon);
    assert_eq!((rows.last().unwrap().as_str(), blocks), ("bob,502,vault,0.6", 1));
    let (rows, blocks) = scan(&long, &text(2, Equal, "vault"));
    assert!(rows.len() == 5 && blocks <= 2, "{blocks}");
    assert_eq!(scan(&long, &Condition::All(vec![text(2, Equal, "vault"), likely(3, 0.7)])).0.len(), 0);
    assert!(scan(&wide, &likely(5, 0.0)).1 <= 2);
    assert!(scan(&wide, &Condition::Anything).1 >= 9);
    let table = matches(&stream, "[hall vault]", MatchOptions::default());
    assert_eq!(scan(&table, &noon).1, 1);
    assert_eq!(scan(&table, &text(0, Equal, "nobody")), (Vec::new(), 0));
}

#[test]
fn columns_come_as_they_are_asked_for() {
    let fixture = Fixture::new();
    let stream = fixture.import("odd", "entity,t,state,p\nx,1,time,0.25\nx,1,p_time,0.5\nx,1,Entity,0.25\n");
    let wide = MarkovTable::Wide(stream.clone());
    let names: Vec<_> = wide.schema().unwrap().fields().iter().map(|field| field.name().clone()).collect();
    assert_eq!(names, ["entity", "time", "p_p_time", "p_time", "p_Entity"]);
    let read = |table: &MarkovTable, columns: &[usize]| {
        table.scan(columns, &Condition::Anything, &Context::default()).unwrap().0
    };
    assert_eq!(lines(read(&wide, &[3, 0, 2])), ["0.5,x,0.25"]);
    let tables = [wide, MarkovTable::Long(stream.clone()), matches(&stream, "time", MatchOptions::default())];
    assert_eq!(tables.map(|table| read(&table, &[]).map(|batch| batch.unwrap().num_rows()).sum::<usize>()), [1, 3, 1]);
    assert!(matches(&stream, "tiem", MatchOptions::default()).schema().unwrap_err().to_string().contains("`time`?"));
}

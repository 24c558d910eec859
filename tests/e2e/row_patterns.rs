//! Random `MATCH_RECOGNIZE` queries against Trino's answers, which `tools/bench/trino_check.py` saved in
//! `tests/row_patterns`.
//!
//! Blank lines part the blocks of a file, and the first is a note. In `tables.txt` a block is a name and a query. In
//! the others it is a query, `----`, and then either `error:` or the columns' names and a JSON array for each row.

use std::fs;
use std::path::{Path, PathBuf};

use markhive::{Archive, ErrorKind, Format, Result, Session};
use serde_json::{Map, Value};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/row_patterns")
}

/// Each block of a file, cut in two at `separator`.
fn blocks(path: &Path, separator: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(path).unwrap();
    let halves = text.trim_end().split("\n\n").skip(1).map(|block| block.split_once(separator).expect(block));
    halves.map(|(head, rest)| (head.to_owned(), rest.to_owned())).collect()
}

/// Times are in UTC or in no zone, and the engines may differ in a number's type and the last digits of a mean.
fn plain(value: &Value) -> String {
    match value {
        Value::Number(number) => format!("{}", (number.as_f64().unwrap() * 1e9).round() / 1e9 + 0.0),
        Value::Array(items) => format!("[{}]", items.iter().map(plain).collect::<Vec<_>>().join(", ")),
        Value::String(text) => format!("{:?}", text.trim_end_matches('Z')),
        other => other.to_string(),
    }
}

fn listing(columns: &str, rows: impl Iterator<Item = Value>) -> String {
    let mut rows: Vec<String> = rows.map(|row| plain(&row)).collect();
    rows.sort_unstable();
    format!("{columns}\n{}", rows.join("\n"))
}

fn answer(session: &Session, query: &str) -> Result<String> {
    let rows = session.query(query)?;
    let (schema, mut printed) = (rows.schema(), Vec::new());
    markhive::write(rows, schema.clone(), Format::Jsonl, &mut printed)?;
    let columns: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    let objects = serde_json::Deserializer::from_slice(&printed).into_iter::<Map<String, Value>>();
    Ok(listing(&columns.join(" "), objects.map(|object| object.unwrap().into_values().collect())))
}

fn fault(found: Result<String>, saved: &str) -> Option<String> {
    let (first, rows) = saved.split_once('\n').unwrap_or((saved, ""));
    let expected = listing(first, rows.lines().map(|row| serde_json::from_str(row).unwrap()));
    let found = match found {
        Ok(found) if found == expected => return None,
        Err(error) if first.starts_with("error:") && error.kind() == ErrorKind::Invalid => return None,
        Ok(found) => found,
        Err(error) => error.to_string(),
    };
    Some(format!("--- Trino gave\n{expected}\n--- but markhive\n{found}"))
}

/// `complete` gives the statement that runs for a case's query.
fn assert_cases(session: &Session, complete: impl Fn(&str) -> String) {
    let paths = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<_> =
        paths.filter(|path| !path.ends_with("tables.txt")).flat_map(|path| blocks(&path, "\n----\n")).collect();
    assert!(cases.len() >= 300, "only {} cases", cases.len());
    let faults: Vec<String> = cases
        .iter()
        .filter_map(|(query, saved)| Some(format!("{query}\n{}", fault(answer(session, &complete(query)), saved)?)))
        .collect();
    assert!(faults.is_empty(), "{} cases differ:\n\n{:.8000}", faults.len(), faults.join("\n\n"));
}

fn tables() -> Vec<(String, String)> {
    blocks(&folder().join("tables.txt"), "\n")
}

#[test]
fn streams_give_the_rows_that_trino_does() {
    let session = Archive::in_memory().sql().unwrap();
    for (name, rows) in tables() {
        assert_eq!(session.query(&format!("CREATE STREAM {name} ENTITY p TIME time AS {rows}")).unwrap().count(), 0);
    }
    for use_indexes in [true, false] {
        session.use_indexes(use_indexes);
        assert_cases(&session, str::to_owned);
    }
}

#[test]
fn unsorted_rows_do_too() {
    let tables = tables();
    assert_cases(&Archive::in_memory().sql().unwrap(), |query| {
        let (name, rows) = tables.iter().find(|(name, _)| query.contains(&format!("FROM {name} "))).expect(query);
        format!("WITH {name} AS ({rows}) {query}")
    });
}

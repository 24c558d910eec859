//! Columns whose type is not stated.

use std::sync::{Arc, Mutex};

use markhive_types::{Context, Observer};
use serde_json::json;

use super::{Fixture, assert_refused, csv};

fn column(rows: usize, cell: impl Fn(usize) -> String) -> String {
    csv("time,x", (0..rows).map(|row| format!("{row},\"{}\"", cell(row))))
}

#[test]
fn a_stray_cell_among_numbers_is_refused() {
    let fixture = Fixture::new();
    for (stray, at, fraction) in [("#DIV/0!", 0, ".5"), ("1,234", 150, ".5"), ("1 234", 299, "")] {
        let rows = column(300, |row| if row == at { stray.to_owned() } else { format!("{row}{fraction}") });
        let file = fixture.file("rows.csv", &rows);
        assert_refused(fixture.fit(file.clone(), "observe=x"), &[stray, &format!("rows.csv:{}:", at + 2)]);
        let from_stream = fixture.fit(fixture.ingest("log", &rows), "observe=x");
        assert_refused(from_stream, &[stray, &format!("at time {at}:"), "x:categorical"]);
        assert_eq!(fixture.fit(file, "observe=x:categorical").unwrap()["emissions"][0]["type"], "categorical");
    }
}

#[test]
fn only_chosen_rows_count_wherever_the_numbers_begin() {
    let fixture = Fixture::new();
    let file = |first: &'static str| {
        let cell = |row| match row {
            0 => first.to_owned(),
            1..100_000 => String::new(),
            _ => row.to_string(),
        };
        fixture.file("rows.csv", &column(100_010, cell))
    };
    assert_refused(fixture.fit(file("oops"), "observe=x"), &["rows.csv:2:", "`oops`"]);
    for (first, flags) in [("oops", "observe=x since=1"), ("null", "observe=x")] {
        let mean = fixture.fit(file(first), flags).unwrap()["emissions"][0]["mean"][0][0].as_f64().unwrap();
        assert!((100_000.0..100_010.0).contains(&mean), "{mean}");
    }
}

#[test]
fn any_number_of_integers_are_numbers_but_names_stay_symbols() {
    let fixture = Fixture::new();
    let model = fixture.fit(fixture.file("rows.csv", &column(70_000, |row| row.to_string())), "observe=x").unwrap();
    assert_eq!(model["emissions"][0]["type"], "gaussian");
    for symbols in [&["007", "12", "13"][..], &["1", "a", "b"], &["false", "true"], &["0", "1"]] {
        let rows = column(12, |row| symbols[row % symbols.len()].to_owned());
        for from in [fixture.file("rows.csv", &rows), fixture.ingest("log", &rows)] {
            assert_eq!(fixture.fit(from, "observe=x").unwrap()["emissions"][0]["symbols"], json!(symbols));
        }
    }
}

#[derive(Default)]
struct Notices(Mutex<String>);

impl Observer for Notices {
    fn notice(&self, message: &str) {
        *self.0.lock().unwrap() += message;
    }
}

#[test]
fn symbols_and_labels_that_look_alike_are_named() {
    let notices = Arc::new(Notices::default());
    let fixture = Fixture { context: Context::default().with_observer(notices.clone()), ..Fixture::new() };
    let rows = fixture.file("rows.csv", "time,door,room\n1,open,caf\u{e9}\n2,OPEN,cafe\u{301}\n3,shut,den\n");
    fixture.fit(rows, "observe=door label=room").unwrap();
    let notices = notices.0.lock().unwrap();
    assert!(notices.contains("`OPEN` and `open` look alike, but are kept as two values of `door`"), "{notices}");
    assert!(notices.contains("`cafe\u{301}` and `caf\u{e9}` look alike, but are kept as two states"), "{notices}");
}

//! Single facts about standing queries, each on a few rows.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, TimestampNanosecondArray};
use arrow::datatypes::FieldRef;
use markhive_engine::Value;
use markhive_live::{Action, BEFORE_ROWS, Events, Feed, Shape, Statement};
use markhive_sql::Script;
use markhive_types::Context;
use markhive_types::time::{Clock, SECOND, Tz};

use crate::harness::{Row, bind, bind_to, events, lines, random_rows, run, shape};

fn rows(readings: impl IntoIterator<Item = (i64, f64)>) -> Vec<Row> {
    let row = |(turn, (time, v))| Row { stream: 0, turn, time, k: Some("a"), g: None, v: Some(v) };
    (1..).zip(readings).map(row).collect()
}

fn values(text: &str, rows: &[Row]) -> Vec<String> {
    run(text, rows, usize::MAX, 0.0).into_iter().map(|line| line.2.join(" ")).collect()
}

fn advance(statement: &mut Statement, events: Events, now: i64) -> Vec<String> {
    let mut results = Vec::new();
    let mut emit = |events: Events| {
        results.extend(lines(&events).into_iter().map(|line| line.2.join(" ")));
        Ok(())
    };
    statement.operator.advance(&[events], now, &mut emit).unwrap();
    results
}

fn columns(text: &str) -> String {
    let shape = bind(text).shape;
    let name =
        |(place, field): (usize, &FieldRef)| format!("{}{}", field.name(), if place == shape.time { "@" } else { "" });
    shape.schema.fields().iter().enumerate().map(name).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_large_value_leaves_no_trace() {
    let rows = rows((0..).zip([1e9, 1.0, 2.0, 3.0, 3.0, 3.0]));
    for from in ["s [ROWS 3]", "s [RANGE 3 SLIDE 1]", "s [PARTITION BY k ROWS 3]"] {
        let results = run(&format!("SELECT RSTREAM(stddev(v)) FROM {from}"), &rows, 2, 0.5);
        let deviations: Vec<f64> = results[2..6].iter().map(|line| line.2.last().unwrap().parse().unwrap()).collect();
        assert!((deviations[0] / 5.7735e8 - 1.0).abs() < 1e-5 && (deviations[2] - 0.577350).abs() < 1e-6, "{from}");
        assert_eq!([deviations[1], deviations[3]], [1.0, 0.0], "{from}");
    }
    let rows = self::rows((0..).zip([f64::INFINITY, f64::NAN, 1e300, 0.1, 0.2]));
    assert_eq!(values("SELECT sum(v), max(v) FROM s [ROWS 2]", &rows)[3], "4 0.30000000000000004 0.2");
}

#[test]
fn a_long_gap_costs_nothing() {
    let rows = rows([(0, 1.0), (1 << 60, 2.0)]);
    for (operator, list, count) in [("RSTREAM", "sum(v)", 6), ("RSTREAM", "v", 6), ("ISTREAM", "median(v)", 2)] {
        assert_eq!(values(&format!("SELECT {operator}({list}) FROM s [RANGE 3 SLIDE 1]"), &rows).len(), count);
    }
    assert_eq!(values("SELECT ISTREAM(count(*)) FROM s [RANGE 1000000000000 SLIDE 1]", &rows).len(), 2);
}

#[test]
fn times_at_the_ends_of_the_line_are_counted() {
    let rows = rows([(i64::MIN + 1, 1.0), (i64::MAX - 1, 2.0)]);
    for window in ["RANGE 5 SLIDE 5", "SESSION 5", "NOW"] {
        let sums = values(&format!("SELECT sum(v) FROM s [{window}]"), &rows);
        assert_eq!(sums.iter().filter_map(|line| line.split(' ').next_back()).collect::<Vec<_>>(), ["1.0", "2.0"]);
    }
}

#[test]
fn the_results_of_windows_roll_up_into_longer_ones() {
    for list in ["sum(v)", "median(v) * 2"] {
        let mut statement = bind(&format!("SELECT {list} FROM s [RANGE 10 SLIDE 10]"));
        let halves: Vec<_> =
            rows([(5, 1.0), (10, 2.0)]).into_iter().map(|row| Row { turn: BEFORE_ROWS, ..row }).collect();
        assert_eq!(advance(&mut statement, events(&halves), 10), ["0 10 3.0"]);
    }
}

#[test]
fn each_window_counts_its_own_rows_as_the_clocks_change() {
    let clock = Clock::Timestamp(Tz::Europe__Berlin);
    for first in ["2025-03-29 20:00", "2025-10-25 20:00"].map(|text| clock.parse(text, "").unwrap()) {
        let times: Vec<_> = (0..200).map(|row| first + row * 7 * 60 * SECOND).collect();
        let column = Arc::new(TimestampNanosecondArray::from(times.clone()).with_timezone("Europe/Berlin"));
        let rows = RecordBatch::try_from_iter([("time", column as ArrayRef)]).unwrap();
        let input = Events::points(rows, times.clone(), (1..=200).collect::<Vec<_>>());
        for window in ["1h SLIDE 1h", "1h SLIDE 25m", "5h SLIDE 90m", "2h SLIDE 2h", "1d SLIDE 1d", "1d SLIDE 1h"] {
            let windows = ["count(*)", "count(DISTINCT time)"].map(|count| {
                let text = format!("SELECT {count} FROM s [RANGE {window}]");
                let mut statement = bind_to(&text, &[Shape { clock, entity: None, ..shape("s", &input) }]).unwrap();
                let mut windows = Vec::new();
                let mut emit = |events: Events| {
                    for (row, (end, _, values)) in lines(&events).into_iter().enumerate() {
                        let window = events.starts[row]..end;
                        let inside = times.iter().filter(|time| window.contains(time)).count();
                        assert_eq!(values[2], inside.to_string(), "{text}: {values:?}");
                        windows.push(window);
                    }
                    Ok(())
                };
                statement.operator.advance(std::slice::from_ref(&input), times[199], &mut emit).unwrap();
                statement.operator.finish(&mut emit).unwrap();
                windows
            });
            assert_eq!(windows[0], windows[1], "{window}");
            assert!(times.iter().all(|time| windows[0].iter().any(|window| window.contains(time))), "{window}");
        }
    }
}

#[test]
fn rows_of_which_no_column_is_used_are_saved_too() {
    let rows = random_rows(3, 60);
    for from in ["s [RANGE 9] a, u [RANGE 9 SLIDE 3] b", "s [SESSION 4]", "s [ROWS 2], 'kinds.csv'"] {
        for list in ["count(*)", "1"] {
            let text = format!("SELECT RSTREAM({list}) FROM {from} ALLOW UNBOUNDED");
            let whole = run(&text, &rows, usize::MAX, 0.0);
            assert!(!whole.is_empty() && run(&text, &rows, 5, 1.0) == whole, "{text}");
        }
    }
}

#[test]
fn results_say_when_they_are_of() {
    assert_eq!(
        columns("SELECT RSTREAM(K, count(*) AS n) FROM s [RANGE 9 SLIDE 9] GROUP BY k"),
        "window_start window_end@ k n"
    );
    assert_eq!(columns("SELECT k, window_end AS t FROM s [SESSION 9] GROUP BY k, window_end"), "window_start k t@");
    assert_eq!(columns("SELECT * FROM s WHERE v > 1"), "time@ k g v");
    assert_eq!(columns("SELECT v + 1, k FROM s"), "time@ v + 1 k");
    assert_eq!(columns("SELECT DSTREAM(*) FROM s [RANGE 3]"), "step_time@ time k g v");
    assert_eq!(columns("SELECT * FROM s [NOW] JOIN u [ROWS 1] USING (k, g)"), "s_time@ k g s_v u_time u_v");
    let rate = "SELECT count(*) / CAST(window_end - window_start AS DOUBLE) AS rate FROM s [SESSION 3]";
    assert_eq!(values(rate, &rows([(0, 1.0), (1, 1.0), (9, 1.0)]))[0], "0 4 0.5");
}

#[test]
fn other_aggregates_see_rows_in_order_of_time() {
    let rows = rows([(0, 3.0), (1, 1.0), (2, 2.0)]);
    let ends = values("SELECT first_value(v), last_value(v), max(time) FROM s [ROWS 2]", &rows);
    assert_eq!(ends, ["0 3.0 3.0 0", "1 3.0 1.0 1", "2 1.0 2.0 2"]);
}

#[test]
fn a_filter_on_a_key_narrows_the_input_where_that_is_safe() {
    let only = |from: &str| bind(&format!("SELECT count(*) FROM {from}")).inputs.remove(0).only;
    let texts = |texts: &[&str]| Some((1, texts.iter().map(|&text| Value::Text(text.to_owned())).collect()));
    assert_eq!(only("s [RANGE 5] WHERE v > 0 AND k = 'x'"), texts(&["x"]));
    assert_eq!(only("s [PARTITION BY k ROWS 5] WHERE g = 1 AND K IN ('x', 'y')"), texts(&["x", "y"]));
    assert_eq!(only("s [ROWS 5] WHERE k = 'x'"), None);
    assert_eq!(only("s [RANGE 5] a, s [RANGE 5] b WHERE a.k = 'x'"), None);
}

#[test]
fn a_file_says_what_it_reads_and_prints() {
    let text = "CREATE STREAM hot AS SELECT * FROM S WHERE v > 1; -- a comment\n\
        SELECT h.k   FROM HOT [NOW] h JOIN u [RANGE 2] ON h.k = 'it''s' JOIN 'kinds.csv' ON true JOIN s [ROWS 1] ON true;";
    let script = Script::parse(text, "rules.sql").unwrap();
    assert_eq!(script.sources(), ["S", "u"]);
    let context = Context::default().with_file("kinds.csv", "weight\n1\n");
    let shapes = ["u", "s"].map(|name| shape(name, &events(&[])));
    let [hot, query] = &script.bind(&shapes, Path::new(""), None, &context).unwrap().statements[..] else { panic!() };
    assert_eq!((&*hot.shape.name, hot.shape.entity, &hot.actions[..]), ("hot", Some(1), &[][..]));
    assert_eq!((&*query.shape.name, &query.actions[..]), ("query_2", &[Action::Print][..]));
    let feeds: Vec<_> = query.inputs.iter().map(|input| input.feed).collect();
    assert_eq!(feeds, [Feed::Statement(0), Feed::Source(0), Feed::Source(1)]);
    assert!(query.text.starts_with("SELECT h.k FROM HOT [NOW] h JOIN u [RANGE 2] ON h.k = 'it''s' JOIN"));
}

#[test]
fn state_stays_flat_as_keys_come_and_go() {
    let froms = [
        "s [RANGE 50]",
        "s [RANGE 50 SLIDE 50]",
        "s [RANGE 50 SLIDE 10]",
        "s [RANGE 10 SLIDE 50]",
        "s [SESSION 5 MAX 20]",
        "s [ROWS 50]",
        "s [PARTITION BY g ROWS 2 RANGE 50]",
        "s [RANGE 50] LEFT JOIN s [RANGE 20] b USING (g, v)",
    ];
    for (from, aggregate) in froms.into_iter().flat_map(|from| [(from, "sum(v)"), (from, "count(DISTINCT v)")]) {
        let mut statement = bind(&format!("SELECT ISTREAM(g, {aggregate}) FROM {from} GROUP BY g"));
        let mut rows = random_rows(1, 60_000);
        rows.iter_mut().for_each(|row| row.g = Some(row.turn as i64 / 2));
        let mut size = |batch: &[Row]| {
            statement.operator.advance(&[events(batch)], batch[batch.len() - 1].time, &mut |_| Ok(())).unwrap();
            statement.operator.bytes() + statement.operator.save().unwrap().len()
        };
        let sizes: Vec<_> = rows.chunks(500).map(&mut size).collect();
        let [early, late] = [&sizes[..30], &sizes[90..]].map(|sizes| *sizes.iter().max().unwrap());
        assert!(late < early * 3 / 2, "{from}, {aggregate}: {early} bytes, and then {late}");
    }
}

#[test]
fn state_outlives_a_column_being_widened() {
    let one = |time: i64, k: ArrayRef, v: ArrayRef| {
        let columns = [("time", Arc::new(Int64Array::from(vec![time])) as ArrayRef), ("k", k), ("v", v)];
        Events::points(RecordBatch::try_from_iter(columns).unwrap(), vec![time], vec![time as u64])
    };
    let narrow = one(1, Arc::new(Int64Array::from(vec![7])), Arc::new(Int64Array::from(vec![-3])));
    let wide = one(2, Arc::new(StringArray::from(vec!["7"])), Arc::new(Float64Array::from(vec![0.5])));
    for window in ["RANGE 9 SLIDE 9", "RANGE 9", "PARTITION BY k ROWS 2", "SESSION 5 MAX 9"] {
        for other in ["avg(v)", "median(CAST(v AS DOUBLE))"] {
            let text = format!("SELECT RSTREAM(k, sum(v), min(v), {other}) FROM s [{window}] GROUP BY k");
            let [mut before, mut after] = [&narrow, &wide].map(|events| bind_to(&text, &[shape("s", events)]).unwrap());
            advance(&mut before, narrow.clone(), 1);
            after.operator.restore(&before.operator.save().unwrap()).unwrap();
            let results = advance(&mut after, wide.clone(), 9);
            assert!(results[0].ends_with(" 7 -2.5 -3.0 -1.25"), "{text}: {results:?}");
        }
    }
}

#[test]
fn a_wide_join_comes_in_bounded_batches_that_end_between_turns() {
    let mut statement = bind("SELECT a.v FROM s [RANGE 9] a, s [RANGE 9] b");
    let (mut count, mut last) = (0, (0, 0));
    let mut emit = |events: Events| {
        assert!(events.len() < 300_000 && events.place(0) > last);
        (count, last) = (count + events.len(), events.place(events.len() - 1));
        Ok(())
    };
    statement.operator.advance(&[events(&rows([(0, 1.0); 1500]))], 0, &mut emit).unwrap();
    assert_eq!(count, 1500 * 1500);
}

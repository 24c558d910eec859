//! Event series and their features, beside the same in plain SQL.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch, StringArray, TimestampSecondArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use markhive_engine::{ExploreOptions, Rows};
use markhive_types::Context;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::Database;

const PLACES: [(&str, Option<&str>); 5] = [
    ("bath", Some("tap")),
    ("bath", Some("shower")),
    ("kitchen", Some("tap")),
    ("kitchen", None),
    ("yard", Some("hose")),
];

/// Each with its plain form, in which `#` stands for the test of a row.
const MEASURES: [(&str, &str); 14] = [
    ("count(*)", "count(CASE WHEN # THEN n END)"),
    ("count(x)", "count(CASE WHEN # THEN x END)"),
    ("sum(x)", "coalesce(sum(CASE WHEN # THEN x END), 0)"),
    ("SUM(K * 2) FILTER (WHERE x > 3)", "coalesce(sum(CASE WHEN # AND x > 3 THEN k * 2 END), 0)"),
    ("avg(k)", "avg(CASE WHEN # THEN k END)"),
    ("min(x)", "min(CASE WHEN # THEN x END)"),
    ("max(k)", "max(CASE WHEN # THEN k END)"),
    ("stddev(x)", "stddev(CASE WHEN # THEN x END)"),
    ("var_pop(x)", "var_pop(CASE WHEN # THEN x END)"),
    ("median(x)", "median(CASE WHEN # THEN x END)"),
    ("count(DISTINCT fixture)", "count(DISTINCT CASE WHEN # THEN fixture END)"),
    ("median(x) FILTER (WHERE k > 2)", "median(CASE WHEN # AND k > 2 THEN x END)"),
    ("percentile_cont(0.8) WITHIN GROUP (ORDER BY x)", "percentile_cont(CASE WHEN # THEN x END, 0.8)"),
    ("last_value(k ORDER BY n)", "last_value(k ORDER BY n) FILTER (WHERE #)"),
];

/// A hierarchy as it is asked for, and what that should come to.
struct By {
    by: &'static str,
    /// An option, and what it names.
    refinements: &'static [(&'static str, &'static str)],
    /// Names and tests. The root's name is empty.
    leaves: &'static [(&'static str, &'static str)],
    inner: &'static [(&'static str, &'static str)],
    /// The test of the rows that stay in their events.
    kept: &'static str,
}

const OF_PLACES: [By; 4] = [
    By {
        by: "room/fixture",
        refinements: &[],
        leaves: &[
            ("fixture=bath/shower", "fixture = 'shower'"),
            ("fixture=bath/tap", "room = 'bath' AND fixture = 'tap'"),
            ("fixture=kitchen/(null)", "fixture IS NULL"),
            ("fixture=kitchen/tap", "room = 'kitchen' AND fixture = 'tap'"),
            ("fixture=yard/hose", "fixture = 'hose'"),
        ],
        inner: &[
            ("room=bath", "room = 'bath'"),
            ("room=kitchen", "room = 'kitchen'"),
            ("room=yard", "room = 'yard'"),
            ("", "true"),
        ],
        kept: "true",
    },
    By {
        by: "Room/FIXTURE",
        refinements: &[("roll-up", "fixture"), ("drill-down", "bath"), ("slice", "room=yard")],
        leaves: &[
            ("fixture=bath/shower", "fixture = 'shower'"),
            ("fixture=bath/tap", "room = 'bath' AND fixture = 'tap'"),
            ("room=kitchen", "room = 'kitchen'"),
        ],
        inner: &[("room=bath", "room = 'bath'"), ("", "true")],
        kept: "room <> 'yard'",
    },
    By {
        by: "room/fixture",
        refinements: &[("dice", "tap,yard"), ("roll-up", "bath")],
        leaves: &[
            ("room=bath", "room = 'bath'"),
            ("fixture=kitchen/tap", "room = 'kitchen'"),
            ("fixture=yard/hose", "room = 'yard'"),
        ],
        inner: &[("room=kitchen", "room = 'kitchen'"), ("room=yard", "room = 'yard'"), ("", "true")],
        kept: "fixture IN ('tap', 'hose')",
    },
    By {
        by: "x={:2, big=5:{5:7.5,7.5:}}",
        refinements: &[],
        leaves: &[("x=:2", "x < 2"), ("x=5:7.5", "x >= 5 AND x < 7.5"), ("x=7.5:", "x >= 7.5")],
        inner: &[("x=big", "x >= 5"), ("", "(x < 2 OR x >= 5)")],
        kept: "true",
    },
];

const OF_TIMES: [By; 4] = [
    By {
        by: "hour=0:24{night=22:6/4,6:22}",
        refinements: &[],
        leaves: &[
            ("hour=22:2", "(h >= 22 OR h < 2)"),
            ("hour=2:6", "h >= 2 AND h < 6"),
            ("hour=6:22", "h >= 6 AND h < 22"),
        ],
        inner: &[("hour=night", "(h >= 22 OR h < 6)"), ("", "true")],
        kept: "true",
    },
    By {
        by: "hour={3:5,5:20}",
        refinements: &[("drill-down", "3:5"), ("slice", "hour=7:8")],
        leaves: &[("hour=3:4", "h = 3"), ("hour=4:5", "h = 4"), ("hour=5:20", "h >= 5 AND h < 20")],
        inner: &[("hour=3:5", "h IN (3, 4)"), ("", "h >= 3 AND h < 20")],
        kept: "h <> 7",
    },
    By {
        by: "weekday={work=mon:sat,sat,sun}",
        refinements: &[("dice", "work,sun")],
        leaves: &[("weekday=work", "d BETWEEN 1 AND 5"), ("weekday=sun", "d = 0")],
        inner: &[("", "true")],
        kept: "d <> 6",
    },
    By {
        by: "elapsed=0:4h/2h",
        refinements: &[],
        leaves: &[("elapsed=0:2h", "t - began < 7200"), ("elapsed=2h:4h", "t - began >= 7200 AND t - began < 14400")],
        inner: &[("", "t - began < 14400")],
        kept: "true",
    },
];

/// Rows in order, numbered by `n`. `t` is the time in seconds, on whole half hours around the start of 1970.
fn store_rows(database: &Database, random: &mut Xoshiro256PlusPlus, rows: usize, houses: i64, half_hours: i64) {
    let mut keys: Vec<_> = (0..rows)
        .map(|_| (random.random_range(0..houses), random.random_range(-half_hours..half_hours) * 1800))
        .collect();
    keys.sort_unstable();
    let places: Vec<_> = (0..rows).map(|_| *PLACES.choose(random).unwrap()).collect();
    let x: Float64Array =
        (0..rows).map(|_| random.random_bool(0.9).then(|| f64::from(random.random_range(0..20)) / 2.0)).collect();
    let columns: Vec<(_, ArrayRef)> = vec![
        ("entity", Arc::new(Int64Array::from_iter_values(keys.iter().map(|key| key.0)))),
        ("time", Arc::new(TimestampSecondArray::from_iter_values(keys.iter().map(|key| key.1)))),
        ("t", Arc::new(Int64Array::from_iter_values(keys.iter().map(|key| key.1)))),
        ("n", Arc::new(Int64Array::from_iter_values(0..rows as i64))),
        ("room", Arc::new(StringArray::from_iter_values(places.iter().map(|place| place.0)))),
        ("fixture", Arc::new(places.iter().map(|place| place.1).collect::<StringArray>())),
        ("x", Arc::new(x)),
        ("k", Arc::new(Int64Array::from_iter_values((0..rows).map(|_| random.random_range(0..6))))),
    ];
    database.store("s", columns);
}

/// A series, and the SQL for its rows, `kept`, and its `windows`. A window's rows are from `low` to `high` in `axis`.
fn random_series(random: &mut Xoshiro256PlusPlus) -> (String, String, &'static str) {
    let filters =
        ["true", "k <> 1", "entity >= 1", "room <> 'yard' OR k > 1", "fixture IS NULL OR fixture LIKE '%o%' OR x > 3"];
    let filter = filters.choose(random).unwrap();
    let start = random.random_bool(0.5).then(|| random.random_range(-260..-150) * 1800);
    let end = random.random_bool(0.5).then(|| random.random_range(150..260) * 1800);
    let edge =
        |name, time: Option<i64>| time.map_or(String::new(), |time| format!(" STREAM {name} to_timestamp({time})"));
    let kept = format!(
        "WITH kept AS (SELECT *, extract(hour FROM time) AS h, extract(dow FROM time) AS d FROM s
            WHERE ({filter}) AND t >= {} AND t < {})",
        start.unwrap_or(-1 << 40),
        end.unwrap_or(1 << 40)
    );
    let (hours, slide) = (random.random_range(1..30), random.random_range(2..30));
    let (text, windows, axis) = if random.random_bool(0.5) {
        let first = start.map_or("min(t)".to_owned(), |start| start.to_string());
        let last = end.map_or("max(t)".to_owned(), |end| (end - 1).to_string());
        let windows = format!(
            "SELECT house, began, began + {hours} * 3600 AS ended, began AS low, began + {hours} * 3600 - 1 AS high
            FROM (SELECT house, final, opening + step * {slide} * 3600 AS began FROM generate_series(0, 140) AS steps (step),
                (SELECT entity AS house, {first} AS opening, {last} AS final FROM kept GROUP BY entity)) WHERE began <= final"
        );
        (format!("SIZE {hours}h SLIDE {slide}h"), windows, "t")
    } else {
        let (end, more) = *[("", "?"), ("FIRST", "?"), ("LAST", "")].choose(random).unwrap();
        let (overlap, skip) = *[("", "PAST LAST ROW"), ("ALLOW OVERLAP", "TO NEXT ROW")].choose(random).unwrap();
        let windows = format!(
            "SELECT entity AS house, began, ended, low, high FROM kept MATCH_RECOGNIZE (PARTITION BY entity ORDER BY n
            MEASURES A.t AS began, Z.t AS ended, A.n AS low, Z.n AS high AFTER MATCH SKIP {skip} PATTERN (A M*{more} Z)
            DEFINE A AS room = 'bath', Z AS fixture = 'tap' AND t < A.t + {hours} * 3600)"
        );
        (format!("W-START room = 'bath' W-END fixture = 'tap' {end} WITHIN {hours}h {overlap}"), windows, "n")
    };
    (
        format!("FILTER {filter} {text}{}{}", edge("START", start), edge("END", end)),
        format!("{kept}, windows AS ({windows})"),
        axis,
    )
}

/// Each feature's name and test: leaves with leaves, inner nodes with inner ones and, if `hybrid`, the rest.
fn features(hierarchies: &[&By], hybrid: bool) -> Vec<(String, String)> {
    let mut features = vec![(Vec::new(), "true".to_owned(), 0)];
    for by in hierarchies {
        let nodes = || by.leaves.iter().map(|node| (node, 1)).chain(by.inner.iter().map(|node| (node, 0)));
        let extend = |(names, tests, leaves): &(Vec<&'static str>, String, usize)| {
            let with = |(&(name, test), leaf): (&(&'static str, &str), usize)| {
                (
                    names.iter().copied().chain([name]).filter(|name| !name.is_empty()).collect(),
                    format!("{tests} AND {test}"),
                    leaves + leaf,
                )
            };
            nodes().map(with).collect::<Vec<_>>()
        };
        features = features.iter().flat_map(extend).collect();
    }
    features.retain(|&(_, _, leaves)| !hierarchies.is_empty() && (hybrid || leaves % hierarchies.len() == 0));
    features
        .into_iter()
        .map(|(names, test, _)| (if names.is_empty() { "all".to_owned() } else { names.join(" & ") }, test))
        .collect()
}

fn numbers(column: &ArrayRef) -> Vec<Option<f64>> {
    let is_time = matches!(column.data_type(), DataType::Timestamp(..));
    let column = if is_time { cast(column, &DataType::Int64).unwrap() } else { column.clone() };
    let numbers = cast(&column, &DataType::Float64).unwrap();
    numbers
        .as_primitive::<Float64Type>()
        .iter()
        .map(|number| number.map(|number| if is_time { number / 1e9 } else { number }))
        .collect()
}

#[track_caller]
fn assert_same(found: &RecordBatch, expected: &RecordBatch, case: &str) {
    assert_eq!((found.num_rows(), found.num_columns()), (expected.num_rows(), expected.num_columns()), "{case}");
    for (field, column) in expected.schema().fields().iter().zip(expected.columns()) {
        let own =
            found.column_by_name(field.name()).unwrap_or_else(|| panic!("{case}: no {field} in {}", found.schema()));
        for (row, (own, plain)) in numbers(own).into_iter().zip(numbers(column)).enumerate() {
            let is_near =
                own.zip(plain).map_or(own == plain, |(own, plain)| (own - plain).abs() <= 1e-9 * plain.abs().max(1.0));
            assert!(is_near, "{case}: row {row} of `{}` is {own:?}, and not {plain:?}", field.name());
        }
    }
}

impl Database {
    fn explore(&self, series: &str, options: &ExploreOptions) -> RecordBatch {
        let rows = self.session.explore("s", series, options, &Context::default()).and_then(Rows::into_batch);
        rows.unwrap_or_else(|error| panic!("{series} {options:?}: {error}"))
    }
}

#[test]
fn windows_and_features_equal_those_of_plain_sql() {
    for seed in 0..84 {
        let (mut random, database) = (Xoshiro256PlusPlus::seed_from_u64(seed), Database::new());
        store_rows(&database, &mut random, 300, 3, 220);
        let ((series, windows, axis), (measure, plain)) =
            (random_series(&mut random), MEASURES[seed as usize % MEASURES.len()]);
        let hierarchies: Vec<_> =
            [&OF_PLACES, &OF_TIMES].into_iter().filter_map(|all| all.get(random.random_range(0..5))).collect();
        let named = |option| {
            let all = hierarchies.iter().flat_map(|by| by.refinements);
            all.filter(|(own, _)| *own == option).map(|(_, name)| (*name).to_owned()).collect()
        };
        let options = ExploreOptions {
            by: hierarchies.iter().map(|by| by.by.to_owned()).collect(),
            measure: Some(measure.to_owned()),
            hybrid: random.random_bool(0.5),
            roll_up: named("roll-up"),
            drill_down: named("drill-down"),
            slice: named("slice"),
            dice: named("dice"),
            ..ExploreOptions::default()
        };
        let kept: String = hierarchies.iter().map(|by| format!(" AND {}", by.kept)).collect();
        let columns =
            [("total".to_owned(), "true".to_owned())].into_iter().chain(features(&hierarchies, options.hybrid));
        let columns: Vec<_> =
            columns.map(|(name, test)| format!("{} AS \"{name}\"", plain.replace('#', &format!("({test})")))).collect();
        let query = format!(
            "{windows} SELECT house AS entity, began AS start, ended AS \"end\", count(n) AS \"rows\", {}
            FROM windows LEFT JOIN kept ON house = kept.entity AND {axis} BETWEEN low AND high{kept}
            GROUP BY house, began, ended, low ORDER BY house, low - 1",
            columns.join(", ")
        );
        let expected = database.batch(&query);
        assert!(expected.num_rows() > 0, "seed {seed}");
        assert_same(&database.explore(&series, &options), &expected, &format!("seed {seed}: {series} {options:?}"));
    }
}

#[test]
fn events_span_blocks_parts_and_appends() {
    let (mut random, database) = (Xoshiro256PlusPlus::seed_from_u64(1), Database::new());
    store_rows(&database, &mut random, 200_000, 5, 24_000);
    for append in ["", "INSERT INTO s SELECT * FROM s WHERE n % 50 = 0"] {
        database.batch(append);
        for (measure, days) in [("sum(x)", 1), ("median(x)", 1), ("avg(x)", 400), ("count(DISTINCT n)", 400)] {
            let options =
                ExploreOptions { by: vec!["room".to_owned()], measure: Some(measure.to_owned()), ..Default::default() };
            let found = database.explore(&format!("SIZE {days}d STREAM START to_timestamp(-800 * 86400)"), &options);
            let has_rows = arrow::compute::kernels::cmp::gt(&found["rows"], &Int64Array::new_scalar(0)).unwrap();
            let zero = if measure == "sum(x)" { "0" } else { "NULL" };
            let rooms = ["bath", "kitchen", "yard"]
                .map(|room| format!("coalesce({measure} FILTER (WHERE room = '{room}'), {zero}) AS \"room={room}\""));
            let expected = database.batch(&format!(
                "SELECT entity, start, start + {days} * 86400 AS \"end\", count(*) AS \"rows\", {measure} AS total, {}, {measure} AS \"all\"
                FROM (SELECT *, (t + 800 * 86400) / ({days} * 86400) * {days} * 86400 - 800 * 86400 AS start FROM s)
                GROUP BY entity, start ORDER BY entity, start",
                rooms.join(", ")
            ));
            assert_same(&arrow::compute::filter_record_batch(&found, &has_rows).unwrap(), &expected, measure);
        }
    }
}

#[test]
fn memory_that_is_used_again_starts_empty() {
    let (mut random, database) = (Xoshiro256PlusPlus::seed_from_u64(1), Database::new());
    store_rows(&database, &mut random, 20_000, 2, 2000);
    let options = ExploreOptions { by: vec!["room".to_owned(), "hour".to_owned()], ..Default::default() };
    let first = database.explore("SIZE 1h", &options);
    assert_eq!(numbers(&first["all"]), numbers(&first["rows"]));
    assert_eq!(database.explore("SIZE 1h", &options), first);
}

#[test]
fn a_large_value_does_not_haunt_later_windows() {
    let database = Database::new();
    let (times, values) = (Int64Array::from_iter_values(0..6), Float64Array::from(vec![1e9, 1.0, 2.0, 3.0, 3.0, 3.0]));
    database.store("s", vec![("time", Arc::new(times)), ("v", Arc::new(values))]);
    let options = ExploreOptions {
        by: vec!["elapsed=0:3/1".to_owned()],
        measure: Some("stddev(v)".to_owned()),
        ..Default::default()
    };
    let events = database.explore("SIZE 3 SLIDE 1", &options);
    // `all` is rolled up from leaves of one row each.
    for column in ["total", "all"] {
        let [first, second, third, fourth] =
            numbers(&events[column])[..4].try_into().map(|all: [_; 4]| all.map(Option::unwrap)).unwrap();
        assert!((first / 577_350_268.3 - 1.0).abs() < 1e-8 && (third - 0.577_350_269).abs() < 1e-9, "{first} {third}");
        assert_eq!((second, fourth), (1.0, 0.0));
    }
}

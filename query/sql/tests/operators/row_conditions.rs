//! The conditions of row patterns, beside the same expressions over window functions.

use std::sync::Arc;

use arrow::array::{Float64Array, Int64Array, StringArray, TimestampNanosecondArray};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{Database, known};

const ROWS: i64 = 600;
const HOUR: i64 = 3_600_000_000_000;

fn readings() -> Database {
    let (database, mut rng) = (Database::new(), Xoshiro256PlusPlus::seed_from_u64(3));
    let floats = [None, Some(0.0), Some(-0.0), Some(1.5), Some(-2.0), Some(4.0), Some(f64::NAN)];
    let texts = [None, Some("a"), Some("ab"), Some("b")];
    let i: Int64Array = (0..ROWS).map(|_| rng.random_bool(0.9).then(|| rng.random_range(-3..4))).collect();
    let f: Float64Array = (0..ROWS).map(|_| *floats.choose(&mut rng).unwrap()).collect();
    let s: StringArray = (0..ROWS).map(|_| *texts.choose(&mut rng).unwrap()).collect();
    let t =
        TimestampNanosecondArray::from_iter_values((0..ROWS).map(|row| (row * 20 + rng.random_range(0..20)) * HOUR));
    let (id, key) = (Int64Array::from_iter_values(0..ROWS), Int64Array::from_iter_values((0..ROWS).map(|id| id / 70)));
    database.store(
        "r",
        vec![
            ("id", Arc::new(id)),
            ("k", Arc::new(key)),
            ("i", Arc::new(i)),
            ("f", Arc::new(f)),
            ("s", Arc::new(s)),
            ("t", Arc::new(t)),
        ],
    );
    database
}

/// The last row of every match.
fn ends(pattern: &str, conditions: &str) -> String {
    format!(
        "SELECT e FROM r MATCH_RECOGNIZE (PARTITION BY k ORDER BY id MEASURES id AS e AFTER MATCH SKIP TO NEXT ROW
         PATTERN ({pattern}) DEFINE {conditions})"
    )
}

/// `columns` are over the window `w`.
#[track_caller]
fn check(database: &Database, query: &str, columns: &str, frame: &str, test: &str) {
    let twin = format!(
        "SELECT id FROM (SELECT *, {columns} FROM r WINDOW w AS (PARTITION BY k ORDER BY id {frame})) WHERE {test}"
    );
    let expected = database.rows(&twin);
    assert!(!expected.is_empty(), "{twin}");
    database.check(query, "", expected);
}

#[test]
fn bitmaps_and_the_interpreter_agree_with_datafusion() {
    let database = readings();
    // `@x` is `x` in the row before.
    let tests = [
        "i > @i",
        "f = @f",
        "f >= @f * 2 - i",
        "f / @f < 1",
        "s < @s OR i % 2 = @i",
        "NOT (i + @i > 0 AND f < @f)",
        "(i < @i OR s = @s) IS NULL",
        "abs(i - @i) > 2 AND -(f + @f) < 1",
        "coalesce(@i, 9) > i + 3",
        "i <> 0 AND 6 / i > @i",
        "@i <> 0 AND i < 6 / @i",
        "i = @i OR 6 / (i - @i) > 2",
        "CASE WHEN i = 0 THEN @i ELSE @i / i END > 0",
        "s || @s LIKE 'ab%'",
        "t < @t + INTERVAL '15' HOUR",
        "t - INTERVAL '1' DAY > @t",
        "t - @t < INTERVAL '15' HOUR",
    ];
    let lags = "lag(i) OVER w AS pi, lag(f) OVER w AS pf, lag(s) OVER w AS ps, lag(t) OVER w AS pt";
    for test in tests {
        let by_prev = ["i", "f", "s", "t"]
            .iter()
            .fold(test.to_owned(), |test, name| test.replace(&format!("@{name}"), &format!("PREV({name})")));
        let twin = format!("CASE WHEN id % 70 > 0 THEN {} END", test.replace('@', "p"));
        for condition in [by_prev, test.replace('@', "A.")] {
            check(&database, &ends("A B", &format!("B AS {condition}")), lags, "", &twin);
        }
    }
    let far = "lag(i, 3) OVER w AS p, lead(i, 2) OVER w AS n";
    check(&database, &ends("B", "B AS PREV(i, 3) IS NULL OR NEXT(i, 2) > i"), far, "", "p IS NULL OR n > i");
    check(&database, &ends("A? B", "A AS false, B AS coalesce(A.i, 2) = i"), far, "", "i = 2");
    let day = ends("A B", "B AS t - A.t > INTERVAL '1' DAY");
    check(&database, &day, lags, "", "t > pt + INTERVAL '1' DAY");
}

#[test]
fn aggregates_agree_with_window_functions() {
    let database = readings();
    let tests = [
        ("count(@i)", "= 2"),
        ("sum(@i)", "> i"),
        ("sum(@i * 0.5)", "< f"),
        ("avg(@i)", "> 0.5"),
        ("min(@i)", "IN (-1, 0, 1, 2, 7)"),
        ("max(@i * 0.5)", "= 1"),
        ("max(@t)", "> t - INTERVAL '9' HOUR"),
        ("min(@s)", "= s"),
        ("count(DISTINCT @s)", "= 2"),
        ("median(@i * 1.0)", "> 1"),
    ];
    for (call, test) in tests {
        let query = ends("A{3} B", &format!("B AS {} {test}", call.replace('@', "A.")));
        let column = format!("{} OVER w AS a", call.replace('@', ""));
        let frame = "ROWS BETWEEN 3 PRECEDING AND 1 PRECEDING";
        check(&database, &query, &column, frame, &format!("id % 70 > 2 AND a {test}"));
    }
}

#[test]
fn related_conditions_keep_their_meanings() {
    let database = readings();
    let tests = ["i < 1", "i >= 1", "1 >= i", "i = 2", "i <> 2", "i > -1", "f > 0", "f <= -0.0"];
    for (a, b) in tests.iter().flat_map(|a| tests.map(|b| (a, b))) {
        check(&database, &ends("A | B", &format!("A AS {a}, B AS {b}")), "lag(i) OVER w", "", &format!("{a} OR {b}"));
    }
}

#[test]
fn a_time_limit_in_a_condition_means_what_it_says() {
    let database = readings();
    let limits =
        ["@t < A.t + INTERVAL '60' HOUR", "@t - FIRST(t) <= INTERVAL '60' HOUR", "@id < A.id + 3", "@id - A.id <= 3"];
    let searches = [
        "(A B* C) DEFINE B AS #, C AS i > 0 AND #",
        "(A B* (C | D)) DEFINE C AS i > 0 AND #, D AS i = 0",
        "(A B* C?) DEFINE C AS i > 0 AND #",
        "(A B A C+) DEFINE C AS #",
        "(B A{1,2} C) DEFINE A AS i > 0, C AS #",
    ];
    for (limit, search) in limits.iter().flat_map(|limit| searches.map(|search| (limit, search))) {
        let key = if limit.contains("@t") { "t" } else { "id" };
        // `greatest` hides the key.
        let [query, twin] = [key.to_owned(), format!("greatest({key}, {key})")].map(|own| {
            let search = search.replace('#', &limit.replace(&format!("@{key}"), &own));
            format!(
                "SELECT * FROM r MATCH_RECOGNIZE (PARTITION BY k ORDER BY {key} MEASURES id AS e, count(*) AS n
                 PATTERN {search})"
            )
        });
        database.check(&query, "", database.rows(&twin));
    }
}

#[test]
fn an_error_counts_only_where_a_match_depends_on_it() {
    let database = Database::new();
    database.store_integers("r", &["id", "k", "v"], &[[0, 0, 0], [1, 0, 5], [2, 0, 2], [3, 0, 0]].map(known));
    assert_eq!(database.rows(&ends("A B", "A AS v = 5, B AS 10 / v > 1")), [known([2])]);
    assert_eq!(database.rows(&ends("A B", "A AS v = 5, B AS sum(10 / v) = 7")), [known([2])]);
    for condition in ["10 / v > 1", "A.v / v > 1", "sum(10 / v) > 1"] {
        let error = database.error(&ends("A B", &format!("A AS v = 2, B AS {condition}")));
        assert!(error.contains("division by zero"), "{error}");
    }
}

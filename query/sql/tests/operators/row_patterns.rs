use std::sync::Arc;

use arrow::array::{Int64Array, StringArray};
use markhive_types::Context;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{Database, Row, known};

const OPERATOR: &str = "RowPatternExec";

#[derive(Clone, Copy)]
struct Quote {
    entity: i64,
    time: i64,
    v: i64,
}

/// Stores the stream `s`, whose entities are text, and the table `t`. Rows are loaded by time, and many times are tied.
fn quotes(database: &Database, entities: i64, rows: i64) -> Vec<Quote> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(7);
    let quote = |row| Quote { entity: random.random_range(0..entities), time: row / 50, v: random.random_range(0..9) };
    let mut quotes: Vec<_> = (0..rows).map(quote).collect();
    let column = |of: fn(&Quote) -> i64| Arc::new(Int64Array::from_iter_values(quotes.iter().map(of)));
    let names = Arc::new(StringArray::from_iter_values(quotes.iter().map(|row| format!("{:06}", row.entity))));
    let (times, values) = (column(|row| row.time), column(|row| row.v));
    database.store("s", vec![("entity", names), ("time", times.clone()), ("v", values.clone())]);
    database.store("t", vec![("entity", column(|row| row.entity)), ("at", times), ("v", values)]);
    quotes.sort_by_key(|row| row.entity);
    quotes
}

const V_SHAPE: &str = "MEASURES MATCH_NUMBER() AS m, A.v AS top, PREV(A.v, 3) AS earlier, NEXT(U.v, 2) AS later, \
    count(*) AS n, sum(D.v) AS fall, count(DISTINCT v) AS kinds PATTERN (A D+ U+) \
    DEFINE D AS v < PREV(v), U AS v > PREV(v)";

/// The entity and the measures of `V_SHAPE`, in order.
fn v_shapes(quotes: &[Quote]) -> Vec<Row> {
    let mut found = Vec::new();
    for rows in quotes.chunk_by(|a, b| a.entity == b.entity) {
        let v: Vec<_> = rows.iter().map(|row| row.v).collect();
        let (mut start, mut number) = (0, 0);
        while start < v.len() {
            let bottom = start + v[start..].windows(2).take_while(|pair| pair[1] < pair[0]).count();
            let last = bottom + v[bottom..].windows(2).take_while(|pair| pair[1] > pair[0]).count();
            if bottom == start || last == bottom {
                start += 1;
                continue;
            }
            number += 1;
            let kinds = (0..9).filter(|kind| v[start..=last].contains(kind)).count() as i64;
            let mut row = known([rows[0].entity, number, v[start]]);
            row.extend([start.checked_sub(3).map(|row| v[row]), v.get(last + 2).copied()]);
            row.extend(known([(last - start + 1) as i64, v[start + 1..=bottom].iter().sum(), kinds]));
            found.push(row);
            start = last + 1;
        }
    }
    found
}

fn small() -> Database {
    Database::within(&Context::default().with_memory(64 << 20).unwrap())
}

#[test]
fn a_stream_is_searched_in_place_and_in_order() {
    for (database, entities) in [(Database::new(), 7), (Database::new(), 1), (small(), 9), (small(), 20_000)] {
        let expected = v_shapes(&quotes(&database, entities, 150_000));
        let query = format!("SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY entity ORDER BY time {V_SHAPE})");
        let plan = database.plan(&format!("{query} ORDER BY entity"));
        assert!(plan.contains("pattern=(A D+ U+), matcher=automaton"), "{plan}");
        assert!(!plan.contains("Sort") && !plan.contains("Repartition"), "{plan}");
        assert!(database.rows(&query) == expected, "{plan}");
        assert_eq!(database.rows(&format!("{query} LIMIT 3 OFFSET 2")), expected[2..5]);
        let analysis = database.text(&format!("EXPLAIN ANALYZE {query}"));
        assert!(analysis.contains("rows_tested=") && analysis.contains("matches="), "{analysis}");
    }
}

#[test]
fn a_sort_keeps_ties_in_the_order_of_the_input() {
    for (database, rows) in [(Database::new(), 150_000), (Database::new(), 3_000), (small(), 400_000)] {
        let mut quotes = quotes(&database, 5, rows);
        for order in ["ORDER BY at", ""] {
            let query = format!("SELECT * FROM t MATCH_RECOGNIZE (PARTITION BY entity {order} {V_SHAPE})");
            database.check(&query, OPERATOR, v_shapes(&quotes));
        }
        quotes.sort_by_key(|row| (row.entity, -row.time));
        let query = format!("SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY entity ORDER BY time DESC {V_SHAPE})");
        database.check(&query, OPERATOR, v_shapes(&quotes));
    }
}

#[test]
fn all_rows_have_running_and_final_measures() {
    let database = small();
    let quotes = quotes(&database, 3, 30_000);
    let query = "SELECT entity, time, v, total, highest, n, label = 'A', counted FROM s MATCH_RECOGNIZE ( \
        PARTITION BY entity ORDER BY time MEASURES sum(v) AS total, FINAL max(B.v) AS highest, count(B.*) AS n, \
        CLASSIFIER() AS label, FINAL sum(CASE CLASSIFIER() WHEN 'A' THEN MATCH_NUMBER() END) AS counted \
        ALL ROWS PER MATCH WITH UNMATCHED ROWS PATTERN (A B*) DEFINE A AS v = 0, B AS v > 2)";
    let mut expected = Vec::new();
    for rows in quotes.chunk_by(|a, b| a.entity == b.entity) {
        let (mut start, mut number) = (0, 0);
        while let Some(first) = rows.get(start) {
            let is_match = first.v == 0;
            let others = rows[start + 1..].iter().take_while(|row| is_match && row.v > 2).count();
            let highest = rows[start + 1..][..others].iter().map(|row| row.v).max();
            number += i64::from(is_match);
            let mut total = 0;
            for (n, row) in (0..).zip(&rows[start..=start + others]) {
                total += row.v;
                let measures = [Some(total), highest, Some(n), Some(i64::from(n == 0)), Some(number)];
                let measures = measures.map(|measure| measure.filter(|_| is_match));
                expected.push([known([row.entity, row.time, row.v]), measures.to_vec()].concat());
            }
            start += others + 1;
        }
    }
    assert!(database.rows(query) == expected);
}

#[test]
fn overlapping_matches_come_in_bounded_batches() {
    let database = small();
    let query = |rows: i64| {
        format!(
            "SELECT value FROM generate_series(1, {rows}) MATCH_RECOGNIZE (ORDER BY value ALL ROWS PER MATCH \
            AFTER MATCH SKIP TO NEXT ROW PATTERN (A+) DEFINE A AS value > 0)"
        )
    };
    let lengths: Vec<_> = database.session.query(&query(2000)).unwrap().map(|rows| rows.unwrap().num_rows()).collect();
    assert_eq!(lengths.iter().sum::<usize>(), 2000 * 2001 / 2);
    assert!(lengths.iter().all(|&length| length <= 8192));
    assert_eq!(database.rows(&format!("{} LIMIT 2", query(50_000))), [known([1]), known([2])]);
}

#[test]
fn only_an_undecided_attempt_takes_memory() {
    let database = small();
    let query = |pattern: &str| {
        format!(
            "SELECT count(*) FROM generate_series(1, 3000000) MATCH_RECOGNIZE (MEASURES A.value AS a \
            PATTERN ({pattern}) DEFINE B AS value % 3000000 = 0)"
        )
    };
    assert_eq!(database.rows(&query("A{1,9} B")), [known([1])]);
    let error = database.error(&query("A+ B"));
    assert!(error.contains("memory budget"), "{error}");
}

#[test]
fn keys_may_be_null_or_either_zero_and_there_may_be_no_rows() {
    let database = Database::new();
    let query = |filter: &str| {
        format!(
            "SELECT n FROM (SELECT CAST(k AS DOUBLE) AS k, j FROM (VALUES ('0', 1), (NULL, 1), ('-0', 1), ('0', NULL), \
            (NULL, 1), (NULL, 1)) AS t (k, j) WHERE {filter}) MATCH_RECOGNIZE (PARTITION BY k, j \
            MEASURES count(*) AS n PATTERN (A+) DEFINE A AS true)"
        )
    };
    assert_eq!(database.rows(&query("true")), [known([2]), known([1]), known([3])]);
    assert_eq!(database.rows(&query("j = 2")), Vec::<Row>::new());
}

#[test]
fn floats_compare_as_they_do_elsewhere() {
    let database = Database::new();
    for odd in ["-0.0", "CAST('NaN' AS DOUBLE)"] {
        let table = format!(
            "(SELECT value AS n, CASE value * value % 11 WHEN 0 THEN {odd} WHEN 1 THEN NULL \
            ELSE CAST(value % 7 % 3 AS DOUBLE) END AS x FROM range(300))"
        );
        for operator in ["<", "<=", ">", ">="] {
            let found = database.rows(&format!(
                "SELECT * FROM {table} MATCH_RECOGNIZE (ORDER BY n MEASURES A.n AS found PATTERN (A) \
                DEFINE A AS x {operator} PREV(x))"
            ));
            let plain =
                format!("SELECT n FROM (SELECT *, lag(x) OVER (ORDER BY n) AS y FROM {table}) WHERE x {operator} y");
            assert!(found.len() > 20 && found == database.rows(&format!("{plain} ORDER BY n")), "{odd} {operator}");
        }
    }
}

use std::time::{Duration, Instant};

use markhive_types::Context;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::{Database, Row, known};

const JOIN: &str = "IntervalJoinExec";
const COLUMNS: [&str; 4] = ["id", "k", "lo", "hi"];
const K: usize = 1;
const LO: usize = 2;
const HI: usize = 3;

/// Has nulls, ties, inverted spans and a few long ones.
fn spans(seed: u64, count: i64) -> Vec<Row> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let span = |id| {
        let low = random.random_range(-1000..1000);
        let length = random.random_range(-3..if id % 97 == 0 { 900 } else { 9 });
        let values =
            [random.random_range(0..4), low, low + length].map(|value| random.random_bool(0.95).then_some(value));
        [&[Some(id)], &values[..]].concat()
    };
    (0..count).map(span).collect()
}

type Twin = fn(&Row, &Row) -> Option<bool>;

const CONDITIONS: [(&str, Twin); 8] = [
    ("a.lo BETWEEN b.lo - 2 AND b.hi", |a, b| Some(a[LO]? >= b[LO]? - 2 && a[LO]? <= b[HI]?)),
    ("b.lo > a.lo AND a.hi > b.lo", |a, b| Some(b[LO]? > a[LO]? && a[HI]? > b[LO]?)),
    ("a.lo <= b.hi AND a.hi >= b.lo", |a, b| Some(a[LO]? <= b[HI]? && a[HI]? >= b[LO]?)),
    ("a.lo >= b.lo AND a.hi < b.hi", |a, b| Some(a[LO]? >= b[LO]? && a[HI]? < b[HI]?)),
    ("a.k = b.k AND a.lo >= b.lo AND a.lo < b.hi", |a, b| Some(a[K]? == b[K]? && a[LO]? >= b[LO]? && a[LO]? < b[HI]?)),
    ("a.k < b.k AND a.lo BETWEEN b.lo AND b.hi", |a, b| Some(a[K]? < b[K]? && a[LO]? >= b[LO]? && a[LO]? <= b[HI]?)),
    ("(a.k IS NOT DISTINCT FROM b.k) AND a.lo BETWEEN b.lo AND b.hi", |a, b| {
        Some(a[K] == b[K] && a[LO]? >= b[LO]? && a[LO]? <= b[HI]?)
    }),
    (
        "CAST(a.k AS VARCHAR) = CAST(b.k AS VARCHAR) AND a.lo / 4.0 > b.lo / 4.0 AND a.lo / 4.0 <= b.hi / 4.0 AND a.id + b.id > 200",
        |a, b| Some(a[K]? == b[K]? && a[LO]? > b[LO]? && a[LO]? <= b[HI]? && a[0]? + b[0]? > 200),
    ),
];

/// Checks every kind of join, given the ids that match and the number of rows on each side.
fn check_kinds(database: &Database, condition: &str, pairs: &[Row], counts: [i64; 2]) {
    let matched = [0, 1].map(|side| {
        let mut matched = vec![false; counts[side] as usize];
        pairs.iter().for_each(|pair| matched[pair[side].unwrap() as usize] = true);
        matched
    });
    let ids = |side: usize, wanted| {
        let matched = &matched[side];
        (0..counts[side]).filter(move |&id| matched[id as usize] == wanted).map(Some)
    };
    let left: Vec<_> = ids(0, false).map(|id| vec![id, None]).collect();
    let right: Vec<_> = ids(1, false).map(|id| vec![None, id]).collect();
    let both = [left.clone(), right.clone()].concat();
    for (kind, extra) in [("INNER", Vec::new()), ("LEFT", left), ("RIGHT", right), ("FULL", both)] {
        database.check(
            &format!("SELECT a.id, b.id FROM a {kind} JOIN b ON {condition}"),
            JOIN,
            [pairs, &extra].concat(),
        );
    }
    let count = vec![known([pairs.len() as i64])];
    database.check(&format!("SELECT count(*) FROM b, a WHERE {condition}"), "columns=[]", count);
    for (side, outer, inner) in [(0, "a", "b"), (1, "b", "a")] {
        let exists = format!("EXISTS (SELECT 1 FROM {inner} WHERE {condition})");
        for (test, expected) in [
            (exists.clone(), ids(side, true).collect::<Vec<_>>()),
            (format!("NOT {exists}"), ids(side, false).collect()),
            (
                format!("id < 9 OR {exists}"),
                ids(side, true).chain(ids(side, false).filter(|&id| id < Some(9))).collect(),
            ),
        ] {
            let expected = expected.into_iter().map(|id| vec![id]).collect();
            database.check(&format!("SELECT id FROM {outer} WHERE {test}"), JOIN, expected);
        }
    }
}

#[test]
fn every_kind_of_join_agrees_with_nested_loops() {
    for (seed, counts) in [(1, [2500, 700]), (2, [40, 900])] {
        let database = Database::new();
        let (a, b) = (spans(seed, counts[0]), spans(seed + 10, counts[1]));
        database.store_integers("a", &COLUMNS, &a);
        database.store_integers("b", &COLUMNS, &b);
        for (condition, twin) in CONDITIONS {
            let pairs =
                a.iter().flat_map(|a| b.iter().filter(move |b| twin(a, b) == Some(true)).map(|b| vec![a[0], b[0]]));
            check_kinds(&database, condition, &pairs.collect::<Vec<_>>(), counts);
        }
    }
}

#[test]
fn a_held_side_larger_than_memory_is_joined_in_chunks() {
    let database = Database::within(&Context::default().with_memory(64 << 20).unwrap());
    let counts = [230_000, 250_000];
    let a: Vec<_> = (0..counts[0]).map(|id| known([id, id * 7919 % counts[0] * 3])).collect();
    let b: Vec<_> = (0..counts[1]).map(|id| known([id, id * 2, id * 2 + id % 3])).collect();
    database.store_integers("a", &["id", "t"], &a);
    database.store_integers("b", &["id", "lo", "hi"], &b);
    let mut pairs = Vec::new();
    for point in &a {
        let near = b.iter().skip((point[1].unwrap() as usize / 2).saturating_sub(2)).take(4);
        pairs
            .extend(near.filter(|span| span[1] <= point[1] && point[1] <= span[2]).map(|span| vec![point[0], span[0]]));
    }
    let condition = "a.t BETWEEN b.lo AND b.hi";
    let report = database.text(&format!("EXPLAIN ANALYZE SELECT a.id, b.id FROM a JOIN b ON {condition}"));
    assert!(report.contains("spill_count=") && !report.contains("spill_count=0"), "{report}");
    check_kinds(&database, condition, &pairs, counts);
}

#[test]
fn timestamps_dates_and_odd_numbers_compare_as_in_sql() {
    let database = Database::new();
    let check = |values: &str, bounds: &str, condition: &str, expected: &[i64]| {
        let query = format!(
            "SELECT id FROM (VALUES {values}) AS a(id, t) JOIN (VALUES {bounds}, (NULL, NULL)) AS b(lo, hi) ON {condition}"
        );
        database.check(&query, JOIN, expected.iter().map(|&id| known([id])).collect());
    };
    check(
        "(1, TIMESTAMP '1969-12-31 21:59:59'), (2, TIMESTAMP '1969-12-31 22:00:00'), (3, TIMESTAMP '1970-01-01 01:00:01')",
        "(TIMESTAMP '1970-01-01 00:00:00', TIMESTAMP '1970-01-01 01:00:00')",
        "t BETWEEN lo - INTERVAL '2' HOUR AND hi",
        &[2],
    );
    let days = "(1, DATE '2025-01-01'), (2, DATE '2025-01-02'), (3, DATE '2025-01-03')";
    check(days, "(DATE '2025-01-01', DATE '2025-01-03')", "t > lo AND t < hi", &[2]);
    let floats = "(1, -0.0), (2, CAST('NaN' AS DOUBLE)), (3, CAST('inf' AS DOUBLE)), (4, -1.5), (5, -2.5)";
    check(floats, "(0.0, CAST('inf' AS DOUBLE)), (-2.0, -1.0)", "t BETWEEN lo AND hi", &[1, 3, 4]);
    let ends = "(1, -9223372036854775808), (2, 0), (3, 9223372036854775807)";
    check(ends, "(-9223372036854775808, 9223372036854775807)", "t > lo AND t < hi", &[2]);
    check(ends, "(-9223372036854775808, 9223372036854775807)", "t BETWEEN lo AND hi", &[1, 2, 3]);
}

/// Each of these would take minutes if it compared every pair.
#[test]
fn long_intervals_and_needless_pairs_cost_nothing() {
    let database = Database::new();
    let points = |count: i64| format!("(SELECT value AS t FROM range({count})) AS a");
    let spans = |high: &str| format!("(SELECT value AS lo, {high} AS hi FROM range(300000)) AS b");
    let one_long = spans("CASE WHEN value = 0 THEN 999999 ELSE value END");
    let query = format!("SELECT count(*) FROM {} JOIN {one_long} ON t BETWEEN lo AND hi", points(900_000));
    database.check(&query, JOIN, vec![known([900_000 + 299_999])]);
    for count in [200_000, 900_000] {
        let exists = format!("SELECT 1 FROM {} WHERE t BETWEEN lo AND hi", spans("value + 999999"));
        database.check(
            &format!("SELECT count(*) FROM {} WHERE EXISTS ({exists})", points(count)),
            JOIN,
            vec![known([count])],
        );
    }
}

const HUGE: &str = "SELECT a.value AS x FROM range(300000) AS a JOIN range(300000) AS b \
    ON a.value BETWEEN b.value - 999999 AND b.value + 999999";

#[test]
fn batches_stay_small_however_many_rows_match() {
    let database = Database::new();
    assert!(database.plan(HUGE).contains(JOIN));
    assert!(database.session.query(HUGE).unwrap().take(50).all(|batch| batch.unwrap().num_rows() <= 8192));
}

#[test]
fn a_join_that_gives_nothing_can_be_cancelled() {
    let context = Context::default();
    let database = Database::within(&context);
    let mut rows = database.session.query(&format!("{HUGE} AND a.value + b.value < 0")).unwrap();
    let started = Instant::now();
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(100));
        context.cancel();
    });
    assert!(rows.next().unwrap().is_err());
    assert!(started.elapsed() < Duration::from_secs(10));
}

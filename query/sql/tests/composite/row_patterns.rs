//! Live row patterns, against the same queries on the stored rows.

use markhive_engine::{Archive, Rows, StoreOptions, store_rows};
use markhive_live::AFTER_ROWS;
use markhive_sql::Session;
use markhive_types::Context;
use rand::{RngExt, SeedableRng};

use crate::{
    Given, Random, Row, advance, assert_same, bind, columns, finish, random_rows, run_in_pieces, run_whole, values,
};

fn pick<'a>(random: &mut Random, options: &[&'a str]) -> &'a str {
    options[random.random_range(0..options.len())]
}

fn random_query(random: &mut Random) -> String {
    let patterns = [
        "A B C",
        "A B+ C",
        "A B* C?",
        "A+? B C",
        "(A | B C) C",
        "A{2,3} (B | C)",
        "A* B* C*",
        "PERMUTE(A, B, C)",
        "^ A* B C?",
        "A B? C* $",
        "(A B)+ C",
        "A (B | C)*? C",
    ];
    let conditions = [
        "v < 3",
        "v > 1",
        "v % 2 = 0",
        "true",
        "v <> 4",
        "v < PREV(v)",
        "v >= PREV(v, 2)",
        "v >= FIRST(v)",
        "sum(v) < 9",
        "v <> A.v",
        "v <= NEXT(v)",
        "v + MATCH_NUMBER() % 2 > 1",
    ];
    let shape = pick(random, &["", "", "", "ALL ROWS PER MATCH", "ALL ROWS PER MATCH WITH UNMATCHED ROWS"]);
    let skip = pick(random, &["", "", "AFTER MATCH SKIP TO NEXT ROW"]);
    let more = pick(random, &["", "", ", sum(B.v) AS total", ", PREV(B.id, 2) AS earlier", ", MATCH_NUMBER() AS m"]);
    let (pattern, within) = (pick(random, &patterns), pick(random, &["", "WITHIN 0", "WITHIN 4", "WITHIN 12"]));
    let [a, b, c] = [(); 3].map(|()| pick(random, &conditions));
    let table = pick(random, &["s", "s", "(SELECT * FROM s WHERE v <> 5)"]);
    let (keys, filter) = (
        pick(random, &["PARTITION BY k", "PARTITION BY k", "PARTITION BY k, id % 2"]),
        pick(random, &["", "", "WHERE k <> 1", "WHERE n > 2"]),
    );
    format!(
        "SELECT * FROM {table} MATCH_RECOGNIZE ({keys} ORDER BY time MEASURES FIRST(id) AS first, C.id AS c, count(*) AS n{more} \
        {shape} {skip} PATTERN ({pattern}) {within} DEFINE A AS {a}, B AS {b}, C AS {c}) {filter}"
    )
}

#[test]
fn matches_are_those_of_the_stored_rows_whatever_the_batches() {
    let (folder, context, mut random) = (tempfile::tempdir().unwrap(), Context::default(), Random::seed_from_u64(1));
    let (archive, rows) = (Archive::at(folder.path()), random_rows(&mut random, 150, 3));
    let batch = columns(&rows);
    store_rows(&archive, "s", Rows::new(batch.schema(), [Ok(batch)].into_iter()), &StoreOptions::default(), &context)
        .unwrap();
    let (session, mut results) = (Session::new(Some(archive), &context).unwrap(), 0);
    for case in 0..300 {
        let query = random_query(&mut random);
        let stored =
            session.query(&query).and_then(Rows::into_batch).unwrap_or_else(|error| panic!("{query}: {error}"));
        let names = stored.schema_ref().fields().iter().map(|field| field.name().clone());
        let row = |row| names.clone().zip(stored.columns().iter().map(|column| values(column, row))).collect();
        let mut expected: Vec<Vec<_>> = (0..stored.num_rows()).map(row).collect();

        let text = format!("{query} ALLOW UNBOUNDED");
        let whole = run_whole(&text, &rows);
        let mut live: Vec<_> = whole.iter().map(|given| given.columns[..stored.num_columns()].to_vec()).collect();
        for side in [&mut expected, &mut live] {
            side.iter_mut().for_each(|row| row.sort());
            side.sort();
        }
        assert_same(&live, &expected, &query);
        assert_same(&run_in_pieces(&text, &rows, [1, 3, 20][case % 3], &mut random), &whole, &query);
        results += whole.len();
    }
    assert!(results > 5000, "{results}");
}

fn rows_of(times_and_values: &[(i64, i64)]) -> Vec<Row> {
    (1..).zip(times_and_values).map(|(id, &(time, v))| Row { k: 0, time, id, v }).collect()
}

fn places(given: &[Given]) -> Vec<(i64, i64, u64)> {
    given.iter().map(|given| (given.start, given.time, given.turn)).collect()
}

fn query(pattern: &str) -> String {
    format!(
        "SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k MEASURES count(*) AS n PATTERN {pattern} DEFINE A AS v = 0, B AS v = 1)"
    )
}

#[test]
fn a_match_comes_with_the_row_that_makes_it_certain() {
    let rows = rows_of(&[(10, 0), (11, 1), (12, 1), (13, 2), (40, 2)]);
    assert_eq!(places(&run_whole(&query("(A B)"), &rows)), [(10, 11, 2)]);
    assert_eq!(run_whole(&query("(A B)").replacen('*', "ISTREAM(*)", 1), &rows), run_whole(&query("(A B)"), &rows));
    assert_eq!(places(&run_whole(&query("(A B+?) WITHIN 9"), &rows)), [(10, 11, 2)]);
    assert_eq!(places(&run_whole(&query("(A B+) WITHIN 9"), &rows)), [(10, 13, 4)]);
    assert_eq!(places(&run_whole(&query("(A B+) WITHIN 2"), &rows)), [(10, 12, AFTER_ROWS)]);
    assert_eq!(places(&run_whole(&query("(A B{1,5})"), &rows[..3])), [(10, 12, AFTER_ROWS)]);
}

#[test]
fn within_decides_a_match_on_a_quiet_stream() {
    let mut statement = bind(&query("(A B+) WITHIN 5"));
    assert_eq!(advance(&mut statement, &rows_of(&[(10, 0), (11, 1)]), 11), []);
    assert_eq!(statement.operator.next_timer(), Some(16));
    assert_eq!(advance(&mut statement, &[], 15), []);
    assert_eq!(places(&advance(&mut statement, &[], 16)), [(10, 15, AFTER_ROWS)]);
    assert_eq!(finish(&mut statement), []);
}

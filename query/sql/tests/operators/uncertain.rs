//! The functions on uncertain tables. The kernels' own tests compare them with a listing of all worlds.

use super::Database;

const READINGS: &str =
    "Sensor,Hour,Temp,Prob\n1,0,28,0.25\n1,0,27,0.5\n1,0,25,0.25\n1,1,29,0.15\n1,1,26,0.7\n1,1,23,0.15\n";
const COLUMNS: &str = "key => (sensor, hour), value => temp, p => prob";
const HIGHEST: &str = "25 26 27 28 29 0.0375 0.175 0.425 0.2125 0.15";

/// The result's text, column after column.
fn words(database: &Database, query: &str) -> String {
    database.text(query).replace('\n', " ")
}

fn with(rows: &str, query: &str) -> String {
    format!("WITH t(key, value, p) AS (VALUES {rows}) {query}")
}

#[test]
fn any_table_can_be_the_first_argument() {
    let database = Database::new();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("readings.csv");
    std::fs::write(&file, READINGS).unwrap();
    let file = format!("'{}'", file.display());
    database.session.query(&format!("CREATE TABLE stored AS SELECT * FROM {file}")).unwrap();
    for table in [&file, "stored", "'stored'", "STORED", "named", "(SELECT * FROM stored WHERE sensor = 1)"] {
        let query = format!("WITH named AS (SELECT * FROM stored) SELECT * FROM Uncertain_Max({table}, {COLUMNS})");
        assert_eq!(words(&database, &query), HIGHEST, "{table}");
    }
    let hot = format!("uncertain_above(stored, 26, {COLUMNS})");
    let nested = format!("SELECT u.value, u.p FROM uncertain_count({hot}, key => hour) u WHERE value > 0");
    assert_eq!(words(&database, &nested), "1 2 0.675 0.1125");
    let series = "SELECT * FROM uncertain_count(generate_series(1, 2), key => value, p => 0.5)";
    assert_eq!(words(&database, series), "0 1 2 0.25 0.5 0.25");
    for (rows, expected) in [("(1, 5)", "5 1.0"), ("(1, 5), (2, 7)", "7 1.0")] {
        let query = format!("SELECT * FROM uncertain_max((VALUES {rows}), key => column1, value => column2, p => 1)");
        assert_eq!(words(&database, &query), expected);
    }
    let two = format!("uncertain_max(stored, {COLUMNS}) a JOIN uncertain_min(stored, {COLUMNS}) b USING (value)");
    assert_eq!(words(&database, &format!("SELECT value FROM {two} ORDER BY 1")), "25 26 27 28");
}

#[test]
fn each_function_gives_its_columns() {
    let database = Database::new();
    let rows = "('a', 0.1, 0.5), ('b', 0.2, 0.25), ('a', 0.4, 0.25), ('b', NULL, 0.25), ('c', 9.0, 0.0)";
    for (call, expected) in [
        ("uncertain_max(t)", "0.1 0.2 0.4 NULL 0.375 0.1875 0.25 0.1875"),
        ("uncertain_min(t)", "0.1 0.2 0.4 NULL 0.5 0.125 0.1875 0.1875"),
        ("uncertain_max(t, value => key, min_p => 0.2)", "a b 0.375 0.5"),
        ("uncertain_sum(t)", "0.0 0.1 0.2 0.3 0.4 0.6 0.1875 0.375 0.0625 0.125 0.1875 0.0625"),
        ("uncertain_count(t)", "0 1 2 0.1875 0.625 0.1875"),
        ("uncertain_above(t, 0.1)", "a b c 0.25 0.25 0.0"),
        ("uncertain_below(t, 0.3, min_p => 0.5)", "a 0.5"),
        ("uncertain_top_k(t, 1)", "a b c 0.625 0.1875 0.0"),
        ("typical_top_k(t, 2, 1)", "1 1 0.3 0.3 0.125 0.125 0.125 0.125 1 2 b a 0.2 0.1"),
        ("uncertain_count(t, by => key)", "a a b b c 0 1 0 1 0 0.25 0.75 0.75 0.25 1.0"),
        ("uncertain_max((SELECT * FROM t WHERE p > 1))", "NULL 1.0"),
        ("uncertain_sum((SELECT * FROM t WHERE false))", "0.0 1.0"),
        ("uncertain_sum((SELECT * FROM t WHERE p > 1), by => key)", ""),
        ("typical_top_k(t, 4, 1)", ""),
    ] {
        assert_eq!(words(&database, &with(rows, &format!("SELECT * FROM {call}"))), expected, "{call}");
    }
    let schema = database.batch(&with(rows, "SELECT * FROM typical_top_k(t, 1, 1)")).schema();
    let names: Vec<_> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    assert_eq!(names, ["vector", "score", "p_score", "p", "rank", "key", "value"]);
    let mixed = "(SELECT 1 AS key, 1 AS value, 1 AS p UNION ALL SELECT 2, 2.5, 1)";
    assert_eq!(words(&database, &format!("SELECT * FROM uncertain_sum({mixed})")), "3.5 1.0");
}

#[test]
fn sums_are_exact_on_numbers_of_any_size() {
    let database = Database::new();
    for (values, sum) in [
        (["9007199254740993", "2"], "9007199254740995"),
        (["0.1 + 0.2", "-1.25"], "-0.95"),
        (["1e-12", "2e-12"], "3e-12"),
        (["1e20", "2e20"], "3e20"),
        (["1.0 / 3", "2.0 / 3"], "1.0"),
    ] {
        let rows = format!("(1, {}, 1), (2, {}, 1)", values[0], values[1]);
        assert_eq!(words(&database, &with(&rows, "SELECT value FROM uncertain_sum(t)")), sum);
    }
}

#[test]
fn rounding_does_not_split_a_total() {
    let database = Database::new();
    let rows = "('a', 1, 0.5), ('b', 1, 0.5), ('c', 2, 0.5)";
    for divisor in [3, 7, 11, 13, 3000] {
        let query = format!("SELECT round(value * {divisor}), p FROM uncertain_sum(t, value => value / {divisor}.0)");
        assert_eq!(words(&database, &with(rows, &query)), "0.0 1.0 2.0 3.0 4.0 0.125 0.25 0.25 0.25 0.125");
    }
    let close = with("('a', 0.999999999999998, 0.5), ('a', 0.999999999999999, 0.5)", "SELECT p FROM uncertain_sum(t)");
    assert_eq!(words(&database, &close), "0.5 0.5");
}

#[test]
fn a_filter_that_names_no_column_chooses_among_the_results() {
    let database = Database::new();
    let rows = "('a', 1, 1), ('b', 2, 1), ('c', 4, 1)";
    let rising = "t MATCH_RECOGNIZE (ORDER BY key MEASURES sum(value) AS total PATTERN (A+) DEFINE A AS value > 0)";
    for (query, expected) in [
        ("SELECT * FROM uncertain_max(t) WHERE (SELECT count(*) FROM t) > 100", ""),
        ("SELECT * FROM uncertain_max(t) WHERE (SELECT count(*) FROM t) > 1", "4 1.0"),
        ("SELECT * FROM (SELECT *, 1 AS one FROM uncertain_sum(t)) WHERE one = 2", ""),
        ("SELECT value FROM uncertain_sum(t) ORDER BY p LIMIT 1 OFFSET 1", ""),
        (&format!("SELECT * FROM {rising} WHERE (SELECT count(*) FROM t) > 100"), ""),
    ] {
        assert_eq!(words(&database, &with(rows, query)), expected, "{query}");
    }
    for sums in ["value FROM uncertain_sum(t)", &format!("total FROM {rising}")].repeat(10) {
        let found = words(&database, &with(rows, &format!("SELECT {sums} WHERE random() < 0.5")));
        assert!(["", "7"].contains(&found.as_str()), "{sums}: {found}");
    }
}

#[test]
fn groups_and_keys_may_span_batches() {
    let database = Database::new();
    for groups in [3, 4000] {
        let table =
            format!("(SELECT value % 20000 % {groups} AS g, value % 20000 AS key, 0.25 AS p FROM range(60000))");
        let means = format!("SELECT g, round(sum(value * p), 2) FROM uncertain_count({table}, by => g) GROUP BY g");
        let expected = format!("SELECT g, sum(p) FROM {table} GROUP BY g");
        let [found, expected] = [means, expected].map(|query| words(&database, &format!("{query} ORDER BY g")));
        assert_eq!(found, expected);
    }
}

#[test]
fn bad_calls_and_tables_are_refused() {
    let database = Database::new();
    database.store_integers("other", &["n"], &[vec![Some(1)]]);
    let good = "('a', 1, 0.5)";
    for (rows, call, expected) in [
        ("('a', 1, 0.7), ('a', 2, 0.6)", "uncertain_max(t)", "key `a` sum to 1.3"),
        ("('a', 1, -0.1)", "uncertain_sum(t)", "key `a` has a probability of -0.1"),
        ("('a', 1, 0.5), ('b', 1, NULL)", "uncertain_count(t)", "key `b` has a probability of null"),
        ("('a', 'inf'::DOUBLE, 0.5)", "uncertain_sum(t)", "infinite"),
        (good, "uncertain_sum(t, value => key)", "cannot add"),
        (good, "uncertain_max(t, p => key)", "not numbers: `key` is of type text; name a column"),
        ("(NULL, 1, 0.5), (NULL, 2, 0.5)", "uncertain_count(t)", "a key of uncertain_count is null"),
        ("('a', 1, 0.5), ('a', NULL, 0.5)", "uncertain_max(t, key => (key, value))", "is null"),
        ("('a', '1,027', 0.5), ('b', '28', 1)", "uncertain_max(t)", "`1,027` would be ranked alphabetically"),
        ("('a', 'none', 0.5), ('b', '28', 1)", "uncertain_top_k(t, 1)", "value => replace(value, ',', '')::DOUBLE"),
        (good, "uncertain_max((1, 2))", "must be a table"),
        (good, "uncertain_max(t, key => 'key')", "leave out the quotes"),
        (good, "uncertain_max(t, vale => 1)", "no option `vale`"),
        (good, "uncertain_max(t, p => 1, p => 1)", "given twice"),
        (good, "uncertain_max(t, value => valu)", "no column `valu`"),
        (good, "uncertain_max((SELECT value, p FROM t))", "no column `key`"),
        (good, "uncertain_max(t, by => p)", "two columns `p`"),
        (good, "uncertain_max(t, min_p => 2)", "min_p cannot be `2`"),
        (good, "uncertain_max()", "must be a table"),
        (good, "uncertain_max(nothing)", "`nothing`"),
        (good, "uncertain_above(t)", "uncertain_above(table, threshold)"),
        (good, "typical_top_k(t, 0, 1)", "k cannot be `0`"),
        (good, "uncertain_mx(t)", "uncertain_m"),
    ] {
        let error = database.error(&with(rows, &format!("SELECT * FROM {call}")));
        assert!(error.contains(expected), "{call}: {error}");
    }
}

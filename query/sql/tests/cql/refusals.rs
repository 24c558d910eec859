//! What a standing query cannot be, and what it is told.

use crate::harness::{bind, try_bind};

fn error(text: &str) -> String {
    try_bind(text).err().unwrap_or_else(|| panic!("{text} was taken")).to_string()
}

#[test]
fn unbounded_state_must_be_asked_for() {
    for (text, cause) in [
        ("SELECT k, count(*) FROM s GROUP BY k", "GROUP BY keeps every key"),
        ("SELECT DISTINCT k FROM s [UNBOUNDED]", "DISTINCT keeps every value"),
        ("SELECT median(v) FROM s [RANGE UNBOUNDED]", "`median(s.v)` needs every row"),
        ("SELECT RSTREAM(*) FROM s", "the query keeps every row"),
        ("SELECT s.v FROM s [NOW] JOIN u USING (k)", "the join keeps every row"),
        ("SELECT * FROM s [SESSION 5]", "every row of a session"),
        ("SELECT g, count(*) FROM s [PARTITION BY k SESSION 5] GROUP BY g", "every key of a session"),
    ] {
        let error = error(text);
        assert!(
            error.starts_with("rules.sql:1: ") && error.contains(cause) && error.ends_with("ALLOW UNBOUNDED"),
            "{error}"
        );
        bind(&format!("{text} allow unbounded"));
    }
    bind("SELECT count(*), avg(v) FROM s [UNBOUNDED]");
    bind("SELECT k, count(*) FROM s [SESSION 5] GROUP BY k");
}

#[test]
fn each_mistake_is_named_with_its_line() {
    for (text, expected) in [
        ("SELECT kk FROM s", "no column `kk`; did you mean `k`?"),
        ("SELECT * FROM t", "no stream `t`"),
        ("SELECT * FROM later; CREATE STREAM later AS SELECT * FROM s", "`later` is not defined yet"),
        ("CREATE STREAM S AS SELECT * FROM u", "already a stream `S`"),
        ("SELECT k FROM s [NOW], u [ROWS 1]", "write one of `s.k`, `u.k`"),
        ("SELECT 1 FROM s [NOW], s [NOW]", "two tables are called `s`"),
        ("SELECT k, k FROM s", "two columns called `k`"),
        ("SELECT v, count(*) FROM s [ROWS 2] GROUP BY k", "`v` is neither grouped nor aggregated"),
        ("SELECT k FROM s [ROWS 2] GROUP BY 2", "no item 2"),
        ("SELECT k FROM s [ROWS 2] WHERE count(*) > 1", "has an aggregate"),
        ("SELECT k FROM s WHERE k", "not true or false"),
        ("SELECT k FROM s [RANGE 1m]", "the times are integers"),
        ("SELECT k FROM s [RANGE 0]", "longer than zero"),
        ("SELECT k FROM s [RANGE 5x]", "`5x` is not a duration"),
        ("SELECT k FROM s [ROWS 0]", "a number of rows"),
        ("SELECT k FROM s [ROWS 4 SLIDE 2]", "only a window of time can slide"),
        ("SELECT k FROM s [LAST 4]", "expected RANGE, ROWS"),
        ("SELECT k FROM s [NOW] ORDER BY k", "cannot have ORDER"),
        ("SELECT k FROM s LIMIT 3", "cannot have LIMIT"),
        ("SELECT k FROM s UNION SELECT k FROM u", "cannot have UNION"),
        ("SELECT 1 FROM s [NOW] FULL JOIN u [ROWS 1] USING (k)", "cannot have FULL"),
        ("SELECT k FROM (SELECT * FROM s)", "cannot have a subquery"),
        ("SELECT k FROM s WHERE k IN (SELECT k FROM u)", "cannot have a subquery"),
        ("SELECT sum(v) OVER () FROM s", "cannot have OVER"),
        ("SELECT count(*) * random() FROM s [NOW]", "`random` would not give the same"),
        ("SELECT count(*) FROM s [SESSION 2] HAVING window_end > 3", "only the select list"),
        ("SELECT DSTREAM(k) FROM s", "would give nothing"),
        ("SELECT 1 FROM s [NOW], u [NOW]", "would never meet"),
        ("SELECT 1 FROM s [SESSION 2], u [NOW]", "sessions cannot be joined"),
        ("SELECT 1 FROM 'kinds.csv' LEFT JOIN s [NOW] USING (k)", "needs a stream on its left"),
        ("SELECT 1 FROM s [NOW], u [ROWS 1] LEFT JOIN 'kinds.csv' ON weight = s.g + u.g", "only one stream"),
        ("SELECT 1 FROM s [NOW] JOIN prices USING (k)", "no stored table `prices`"),
        ("SELECT * FROM 'kinds.csv'", "reads no stream"),
        ("SELECT FROM s", "expected an expression"),
        ("CREATE TABLE t AS SELECT * FROM s", "expected STREAM"),
        ("CREATE STREAM t", "expected AS"),
        ("DROP STREAM s", "expected SELECT or CREATE"),
    ] {
        let error = error(&format!("SELECT * FROM s;\n{text}"));
        assert!(error.starts_with("rules.sql:2: ") && error.contains(expected), "{text}: {error}");
    }
    assert!(error("-- nothing").contains("no statements"));
}

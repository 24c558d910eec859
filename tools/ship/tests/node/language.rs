//! The clauses of a portal's query.

use markhive::Rules;
use markhive_sql::ShippingQuery;

#[test]
fn every_clause_is_read_in_any_order() {
    let summary = "SELECT road, floor(v / 10) AS band, count(*) AS n FROM b GROUP BY road, band";
    let ranking = "SELECT part FROM summary ORDER BY n DESC";
    for (open, close) in [("(", ")"), ("", "")] {
        let text = format!(
            "select road, v from s where buffer in (1, 2) every 5 seconds buffer in b weight 0.5 delivery order by v \
             priority -3 summarize as {open}{summary}{close} rank by {open}{ranking}{close}"
        );
        let query = ShippingQuery::parse(&format!("-- roads\n{text};"), "query").unwrap();
        assert_eq!((query.buffer.as_str(), query.priority, query.weight, query.is_continuous), ("b", -3, 0.5, true));
        assert_eq!((query.summary.as_deref(), query.ranking.as_deref()), (Some(summary), Some(ranking)));
        assert_eq!((query.summary_keys(), query.text), (vec!["road".to_owned(), "band".to_owned()], text));
    }
}

#[test]
fn only_every_or_a_window_makes_a_query_continuous() {
    let is_continuous =
        |select: &str| ShippingQuery::parse(&format!("{select} BUFFER IN b"), "").unwrap().is_continuous;
    assert!(is_continuous("SELECT max(v) AS top FROM s [ROWS 5]"));
    assert!(!is_continuous("WITH t AS (SELECT [1, 2] AS every FROM s) SELECT every[1] FROM t LIMIT 3"));
}

#[test]
fn mistakes_are_named() {
    let cases = [
        ("SELECT v FROM s EVERY 5s", "no buffer"),
        ("SELECT v FROM s BUFFER IN", "expected identifier"),
        ("SELECT v FROM s EVERY BUFFER IN b", "a duration"),
        ("SELECT v FROM s EVERY 0s BUFFER IN b", "longer than zero"),
        ("SELECT v FROM s BUFFER IN b EVERY 5s", "before BUFFER IN"),
        ("SELECT v FROM s [ROWS 3] EVERY 5s BUFFER IN b", "remove EVERY"),
        ("SELECT v FROM s LIMIT 3 EVERY 5s BUFFER IN b", "LIMIT"),
        ("SELECT v FROM s BUFFER IN b PRIORITY 1.5", "a whole number"),
        ("SELECT v FROM s BUFFER IN b PRIORITY 1 PRIORITY 2", "PRIORITY twice"),
        ("SELECT v FROM s BUFFER IN b WEIGHT 0", "a weight from"),
        ("SELECT v FROM s BUFFER IN b DELIVERY ORDER BY 1", "name the column"),
        ("SELECT v FROM s BUFFER IN b DELIVERY ORDER BY", "expected an expression"),
        ("SELECT v FROM s BUFFER IN b URGENT", "expected PRIORITY"),
        ("SELECT v FROM s BUFFER IN b SUMMARIZE AS", "expected SELECT"),
        ("SELECT v FROM s BUFFER IN b SUMMARIZE AS (SELECT v FROM b", "expected )"),
        ("SELECT v FROM s BUFFER IN b SUMMARIZE AS (SELECT v FROM s GROUP BY v)", "its buffer alone"),
        ("SELECT v FROM s BUFFER IN b SUMMARIZE AS (SELECT count(*) FROM b GROUP BY v)", "select its keys"),
        ("SELECT v FROM s BUFFER IN b RANK BY (SELECT part FROM summary)", "no summary"),
        ("SELECT v AS node FROM s BUFFER IN b", "`node`"),
        ("SELECT v FROM 'a.csv' BUFFER IN b", "a node's files"),
        ("DROP STREAM s BUFFER IN b", "only queries"),
    ];
    for (text, part) in cases {
        let message = ShippingQuery::parse(text, "query").err().map(|error| error.to_string()).unwrap_or_default();
        assert!(message.starts_with("query:1:") && message.contains(part), "{text}\n{message}");
    }
    let error = Rules::parse("SELECT v FROM s EVERY 5s BUFFER IN b").err().unwrap();
    assert!(error.to_string().contains("portal add-query"), "{error}");
}

#[test]
fn no_query_with_words_missing_causes_a_panic() {
    let text = "SELECT RSTREAM ( DISTINCT k , max ( v ) AS m ) FROM s [ RANGE 1m ] GROUP BY k EVERY 5s BUFFER IN b WEIGHT 2 \
        DELIVERY ORDER BY m DESC NULLS FIRST , COARSE TO FINE PER k SUMMARIZE AS ( SELECT k FROM b GROUP BY k ) RANK BY ( SELECT 1 )";
    ShippingQuery::parse(text, "query").unwrap();
    let words: Vec<_> = text.split_whitespace().collect();
    for start in 0..words.len() {
        for end in start + 1..=words.len() {
            let _ = ShippingQuery::parse(&[&words[..start], &words[end..]].concat().join(" "), "query")
                .map(|it| it.columns());
        }
    }
}

//! What is refused, what is routed, and what state is kept.

use std::time::Duration;

use markhive_engine::Value;
use markhive_live::Action;
use rand::{RngExt, SeedableRng};

use crate::{Random, Row, advance, assert_same, bind, run_in_pieces, run_whole, try_bind};

#[test]
fn mistakes_are_refused_with_their_line() {
    let search = |clause: &str| format!("SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k {clause} DEFINE A AS v > 0)");
    let event = |event: &str| format!("CREATE EVENT e AS {event}");
    for (text, message) in [
        (event("SEQ(s AS a, s AS b) PER k"), "without bound; add WITHIN"),
        (event("A*(s AS a, s AS b, s AS c) POLICY recent"), "without bound"),
        (event("SEQ(s, s) WITHIN 5"), "two parts are called `s`"),
        (event("SEQ(s AS a) WITHIN 5"), "two parts or more"),
        (event("s a OR s b"), "write OR(a, b)"),
        (event("SEK(s AS a, s AS b)"), "no operator `SEK`"),
        (event("ANY(3, s AS a, s AS b)"), "cannot take 3 of 2"),
        (event("NOT(s AS a, s AS b)"), "three parts"),
        (event("SEQ(s AS a, t) WITHIN 5"), "no stream `t`"),
        (event("SEQ(s AS a, s AS b) WITHIN 5 POLICY latest"), "no policy `latest`"),
        (event("SEQ(s AS a, s AS b) WITHIN 5m"), "the times are integers"),
        (event("SEQ(s AS a, s AS b) WITHIN 5 WITHIN 6"), "twice"),
        (event("SEQ(s AS a, s AS b) PER w WITHIN 5"), "no column `w`"),
        (event("SEQ(s AS a WHERE w > 1, s AS b) WITHIN 5"), "no column `w`"),
        (event("SEQ(s AS a, s AS b WHERE v > c.v) WITHIN 5"), "no column `c.v`"),
        (event("SEQ(AFTER 5, s)"), "no event to count from"),
        (event("SEQ(s, AFTER 0)"), "longer than zero"),
        (event("SEQ(s, AFTER 9) WITHIN 5"), "longer than WITHIN"),
        (event("SEQ(EVERY 5, s) PER k WITHIN 5"), "a timer has no key"),
        (event("OR(s AS a, s AS b WHERE v > a.v)"), "never occur together"),
        (event("NOT(s AS a, s AS b WHERE v > c.v, s AS c) WITHIN 5"), "`b` is dealt with before `c`"),
        (event("SEQ(NOT(s AS a, s AS b, AFTER 2), s AS c WHERE v > b.v) WITHIN 5"), "`b` gives no row"),
        (event(&format!("{}s", "OR(".repeat(300))), "more than 200 parts"),
        (search("PATTERN (A+)"), "without bound; add WITHIN"),
        (search("ORDER BY v PATTERN (A)"), "write ORDER BY time"),
        (search("PATTERN (A)") + " ORDER BY k", "do the rest in another statement"),
        (search("PATTERN (A)") + " JOIN s USING (k)", "reads one stream"),
        ("CREATE RULE r ON s IF v DO PRINT".into(), "not true or false"),
        ("CREATE RULE r ON s DO SHOUT".into(), "PRINT, APPEND TO, POST or RUN"),
        ("CREATE RULE r ON s DO POST 'ftp://host/'".into(), "not a URL"),
        ("CREATE RULE r ON s DO POST 'http://127.0.0.1/' TIMEOUT 5".into(), "write it as 500ms or 5s"),
        ("CREATE RULE r ON s DO RUN 'echo hi; date'".into(), "no shell reads it"),
    ] {
        let error = try_bind(&format!("\n{text}")).err().unwrap_or_else(|| panic!("{text} was accepted")).to_string();
        assert!(error.starts_with("rules:2: ") && error.contains(message), "{text}\n{error}");
    }
    for text in [
        event("SEQ(s AS a, s AS b) ALLOW UNBOUNDED"),
        event("NOT(s AS a, s AS b, AFTER 5) PER k"),
        search("PATTERN (A{9})"),
    ] {
        bind(&text);
    }
}

#[test]
fn a_filter_on_a_key_narrows_the_input() {
    let only = |text: &str| bind(text).inputs.into_iter().map(|input| input.only).collect::<Vec<_>>();
    let of = |column, values: &[i64]| Some((column, values.iter().copied().map(Value::Integer).collect::<Vec<_>>()));
    assert_eq!(only("CREATE RULE r ON s IF v = 2 AND k = 7 DO PRINT"), [of(0, &[7])]);
    assert_eq!(only("CREATE RULE r ON s WHERE k IN (7, 8) IF v > 2 DO PRINT"), [of(0, &[7, 8])]);
    assert_eq!(only("CREATE RULE r ON s IF v = 2 OR k = 7 DO PRINT"), [None]);
    assert_eq!(only("CREATE EVENT e AS SEQ(s AS a WHERE v = 1, s AS b) WITHIN 5"), [of(3, &[1]), None]);
    let sequence = "CREATE RULE r ON SEQ(s AS a WHERE v = 1, s AS b) PER k WITHIN 5";
    assert_eq!(only(&format!("{sequence} IF k = 7 DO PRINT")), [of(0, &[7]), of(0, &[7])]);
    assert_eq!(only(&format!("{sequence} IF b.v = 7 DO PRINT")), [of(3, &[1]), None]);
    let search = "SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k MEASURES v AS last PATTERN (A B) DEFINE A AS v = 1)";
    assert_eq!(only(&format!("{search} WHERE k = 7")), [of(0, &[7])]);
    assert_eq!(only(&format!("{search} WHERE last = 7")), [None]);
}

#[test]
fn a_rule_tests_what_its_event_has_paired() {
    let rows: Vec<_> = (1..).zip([1, 1, 3, 4]).map(|(id, v)| Row { k: 0, time: id, id, v }).collect();
    let starts = |text: &str| run_whole(text, &rows).iter().map(|given| given.start).collect::<Vec<_>>();
    assert_eq!(
        starts("CREATE RULE r ON SEQ(s AS a WHERE v = 1, s AS b WHERE v > 1) WITHIN 9 IF b.v = 4 DO PRINT"),
        [2]
    );
    assert_eq!(starts("CREATE RULE r ON SEQ(s AS a WHERE v = 1, s AS b) WHERE b.v = 4 WITHIN 9 DO PRINT"), [1]);
    assert_eq!(starts("CREATE RULE r ON s IF v > 1 DO PRINT"), [3, 4]);
}

#[test]
fn actions_have_their_options() {
    let rule = bind(
        "create rule r on s do print, append to log, post 'http://127.0.0.1:9/x' retries 1 timeout 2s, run 'cat' 'a b' ';'",
    );
    let post = Action::Post { url: "http://127.0.0.1:9/x".into(), timeout: Duration::from_secs(2), retries: 1 };
    let run = Action::Run {
        program: "cat".into(),
        arguments: vec!["a b".into(), ";".into()],
        timeout: Duration::from_secs(60),
    };
    assert_eq!(rule.actions, [Action::Print, Action::Append { stream: "log".into() }, post, run]);
}

const KEYED: [&str; 4] = [
    "CREATE EVENT e AS SEQ(s AS a WHERE v < 3, s AS b WHERE v > a.v, s AS c WHERE v = 0) PER k WITHIN 40",
    "CREATE EVENT e AS A*(s AS a WHERE v = 0, s AS b, AFTER 30) PER k POLICY continuous",
    "SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k MEASURES sum(id) AS total PATTERN (A B+ C) WITHIN 40 \
    DEFINE B AS v > PREV(v), C AS v = 0)",
    "CREATE EVENT e AS NOT(BEFORE 30, s AS a, s AS b WHERE v = 0) PER k",
];

/// Each key lives for a short while, and is never seen again.
fn passing_keys(count: i64) -> Vec<Row> {
    let mut random = Random::seed_from_u64(3);
    let row = |id| Row { k: id / 8 + random.random_range(0..20), time: id / 4, id, v: random.random_range(0..6) };
    (1..=count).map(row).collect()
}

#[test]
fn state_stays_small_while_keys_come_and_go() {
    let rows = passing_keys(200_000);
    for text in KEYED {
        let (mut statement, mut results) = (bind(text), 0);
        for batch in rows.chunks(500) {
            results += advance(&mut statement, batch, batch[batch.len() - 1].time).len();
            assert!(statement.operator.bytes() < 400_000, "{text}: {}", statement.operator.bytes());
        }
        assert!(results > 500 && statement.operator.save().unwrap().len() < 400_000, "{text}");
    }
}

#[test]
fn dropping_old_rows_and_keys_changes_no_result() {
    let rows = passing_keys(20_000);
    for text in KEYED {
        let mut statement = bind(text);
        let pieces = rows.chunks(37).flat_map(|batch| advance(&mut statement, batch, batch[batch.len() - 1].time));
        let (pieces, whole) = ([pieces.collect(), crate::finish(&mut statement)].concat(), run_whole(text, &rows));
        assert_same(&pieces, &whole, text);
        assert_same(&run_in_pieces(text, &rows, 3000, &mut Random::seed_from_u64(4)), &whole, text);
    }
}

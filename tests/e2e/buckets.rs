//! Buckets follow the stream's time zone. Berlin's clocks went back at 03:00 on 26 October 2025.

use crate::support::{Sandbox, assert_near, lines};

/// 72 hourly steps from local midnight on the 25th, each `a` with probability 0.1.
fn weekend() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("e.csv", lines("a,b", (0..72).map(|_| "0.1,0.9".to_owned())));
    sandbox.run("import hive s --marginals e.csv --independent --step 1h --start 2025-10-25 --tz Europe/Berlin");
    sandbox
}

/// Each bucket is its start and its number of steps. Each must end where the next starts.
#[track_caller]
fn assert_buckets(options: &str, buckets: &[(&str, i32)], end: &str) {
    let rows = weekend().rows(&format!("match hive s a {options}"));
    assert_eq!(rows.len(), buckets.len(), "{rows:?}");
    let ends = buckets[1..].iter().map(|&(start, _)| start).chain([end]);
    for ((row, &(start, steps)), end) in rows.iter().zip(buckets).zip(ends) {
        assert_eq!([&row["start"], &row["end"]], [start, end]);
        assert_near(
            &[row.number("p_any"), row.number("expected")],
            &[1.0 - 0.9f64.powi(steps), 0.1 * f64::from(steps)],
        );
    }
}

#[test]
fn a_day_may_last_25_hours() {
    let days =
        [("2025-10-25T00:00:00+02:00", 24), ("2025-10-26T00:00:00+02:00", 25), ("2025-10-27T00:00:00+01:00", 23)];
    assert_buckets("--per 1d", &days, "2025-10-28T00:00:00+01:00");
}

#[test]
fn an_origin_keeps_a_night_whole() {
    let nights = [
        ("2025-10-24T12:00:00+02:00", 12),
        ("2025-10-25T12:00:00+02:00", 25),
        ("2025-10-26T12:00:00+01:00", 24),
        ("2025-10-27T12:00:00+01:00", 11),
    ];
    assert_buckets("--per 1d --origin 12:00", &nights, "2025-10-28T12:00:00+01:00");
}

#[test]
fn the_repeated_hour_is_two_buckets_and_limits_are_local() {
    let hours = [("2025-10-26T01:00:00+02:00", 1), ("2025-10-26T02:00:00+02:00", 1), ("2025-10-26T02:00:00+01:00", 1)];
    let options = "--per 1h --since '2025-10-26 01:00' --until '2025-10-26 03:00'";
    assert_buckets(options, &hours, "2025-10-26T03:00:00+01:00");
}

#[test]
fn a_match_may_begin_before_its_bucket() {
    weekend().assert_matches("hive s 'a a' --per 1d --since 2025-10-26 --until '2025-10-26 01:00'", "p_any", &[0.01]);
}

#[test]
fn a_text_export_keeps_the_zone() {
    let sandbox = weekend();
    sandbox.run("export hive s --marginals m.csv --transitions t.csv");
    sandbox.run("import hive copy --marginals m.csv --transitions t.csv");
    assert_eq!(sandbox.csv("match hive copy a --per 1d"), sandbox.csv("match hive s a --per 1d"));
    sandbox.write("two.csv", "time,state,p,tz\n2025-01-01,a,1,Europe/Berlin\n2025-01-02,a,1,Asia/Tokyo\n");
    sandbox.refuses("import hive two --marginals two.csv --independent", &["two.csv:2", "several zones", "--tz"]);
}

//! Late rows, several sources, and quiet ones.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use markhive_datasets::random::Random;
use rand::{RngExt, SeedableRng};

use super::{Running, TENS, unix_milliseconds, values, wait_until, with_rules};
use crate::support::{assert_mentions, lines};

/// Rows at 0 and 20 arrive, and then one at 3. It must never get a session of its own beside that of 0.
#[test]
fn a_late_row_makes_no_overlapping_window() {
    let sandbox = with_rules("SELECT RSTREAM(count(*) AS n) FROM s [SESSION 5]");
    let rows = "time\n0\n20\n3\n";
    let refused = sandbox.pipe(rows.as_bytes(), "watch rules.sql --source s=- --late late.jsonl");
    assert_eq!((values(&refused.stdout, "n").as_str(), refused.figure("late rows")), ("1 1", 1.0));
    assert_eq!(fs::read_to_string(sandbox.path("late.jsonl")).unwrap(), "{\"time\":3}\n");
    let awaited = sandbox.pipe(rows.as_bytes(), "watch rules.sql --source s=- --lateness 17");
    assert_eq!(values(&awaited.stdout, "n"), "2 1");
    sandbox.write("s.csv", rows);
    assert_eq!(sandbox.run("watch rules.sql --source s=s.csv").stdout, awaited.stdout);
}

#[test]
fn the_wall_clock_closes_a_window_on_a_quiet_stream_and_a_replay_repeats_it() {
    let sandbox = with_rules("SELECT RSTREAM(count(*) AS n) FROM s [RANGE 1s SLIDE 1s]");
    let mut watch = Running::start(&sandbox, "--source s=- --archive hive");
    let row = format!("{{\"time\":{}}}\n", unix_milliseconds());
    watch.send(&row);
    let closed = watch.next();
    assert_eq!(closed["n"], 1);
    // The same time again is late only because of the tick.
    watch.send(&row);
    let (rest, notices) = watch.finish();
    assert_mentions(&notices, &["late rows: 1"]);
    let replayed = sandbox.run("watch rules.sql --archive hive --replay");
    assert_eq!((replayed.figure("late rows"), replayed.stdout), (1.0, format!("{closed}\n{rest}")));
}

#[test]
fn a_pause_in_old_data_makes_no_row_late() {
    let sandbox = with_rules("SELECT RSTREAM(count(*) AS n) FROM s [RANGE 1s SLIDE 1s]");
    let mut watch = Running::start(&sandbox, "--source s=- --idle 100ms");
    watch.send("time\n2020-01-01 00:00:00.5\n2020-01-01 00:00:01.9\n");
    assert_eq!(watch.next()["n"], 1);
    sleep(Duration::from_millis(2000));
    watch.send("2020-01-01 00:00:01.95\n");
    assert_eq!(values(&watch.finish().0, "n"), "2");

    let mut watch = Running::start(&sandbox, "--source s=- --clock wall");
    watch.send("time\n2020-01-01 00:00:01.9\n");
    assert_eq!(watch.next()["n"], 1);
}

#[test]
fn sources_are_merged_by_time_and_then_by_name() {
    let sandbox = with_rules("SELECT time FROM b; SELECT time FROM a");
    let times = |step| (0..100_000).step_by(step);
    sandbox.write("a.csv", lines("time", times(2).map(|time| time.to_string())));
    let piped = lines("time", times(3).map(|time| time.to_string()));
    sandbox.write("b.csv", &piped);
    let mut expected: Vec<_> = times(2).map(|time| (time, 0)).chain(times(3).map(|time| (time, 1))).collect();
    expected.sort();
    let line = |(time, source)| format!("{{\"rule\":\"query_{}\",\"time\":{time}}}\n", 2 - source);
    let expected: String = expected.into_iter().map(line).collect();
    assert!(sandbox.run("watch rules.sql --source b=b.csv --source a=a.csv").stdout == expected);
    let mut watch = Running::start(&sandbox, "--source b=- --source a=a.csv --idle 1h");
    watch.send(&piped);
    assert!(watch.finish().0 == expected);
}

#[test]
fn a_quiet_source_holds_up_the_others_only_for_a_while() {
    let sandbox = with_rules(&format!("{TENS}; SELECT * FROM quiet"));
    sandbox.write("s.csv", "time\n1\n15\n");
    let mut watch = Running::start(&sandbox, "--source s=s.csv --source quiet=- --idle 200ms --late late.jsonl");
    assert_eq!(watch.next()["n"], 1);
    watch.send("ts,v\n3,1\n16,2\n");
    assert_eq!(watch.next()["v"], 2);
    wait_until(|| {
        fs::read_to_string(sandbox.path("late.jsonl")).unwrap() == "{\"source\":\"quiet\",\"ts\":3,\"v\":1}\n"
    });
}

#[test]
fn a_rule_among_a_thousand_gets_just_its_rows() {
    let rules: String = (0..1000).map(|key| format!("SELECT time, k FROM s WHERE k = 'k{key}' AND v > 4;\n")).collect();
    let sandbox = with_rules(&rules);
    let key = |time: u32| time * 7919 % 1500;
    sandbox.write("s.csv", lines("time,k,v", (0..20_000).map(|time| format!("{time},k{},{}", key(time), time % 7))));
    let line = |time| format!("{{\"rule\":\"query_{}\",\"time\":{time},\"k\":\"k{}\"}}\n", key(time) + 1, key(time));
    let expected: String = (0..20_000).filter(|&time| key(time) < 1000 && time % 7 > 4).map(line).collect();
    assert!(sandbox.run("watch rules.sql --source s=s.csv").stdout == expected);
}

#[test]
fn the_rows_that_are_not_late_come_in_order_of_time_and_then_of_arrival() {
    let sandbox = with_rules("SELECT time, number FROM s");
    for (seed, lateness) in [(1, 0), (2, 3), (3, 500), (4, 30_000)] {
        let mut random = Random::seed_from_u64(seed);
        let times: Vec<i64> = (0..150_000).map(|row| row / 2 - random.random_range(0..lateness * 3 / 2 + 2)).collect();
        let mut newest = -1_000_000;
        let is_timely = |&row: &usize| {
            newest = times[row].max(newest);
            times[row] >= newest - lateness
        };
        let mut timely: Vec<_> = (0..times.len()).filter(is_timely).collect();
        timely.sort_by_key(|&row| times[row]);
        let mut watch = Running::start(&sandbox, &format!("--source s=- --lateness {lateness}"));
        watch.send(&lines("time,number", times.iter().enumerate().map(|(row, time)| format!("{time},{row}"))));
        let (printed, notices) = watch.finish();
        assert!(
            printed
                == timely
                    .iter()
                    .map(|&row| format!("{{\"time\":{},\"number\":{row}}}\n", times[row]))
                    .collect::<String>(),
            "seed {seed}"
        );
        assert_mentions(&notices, &[&format!("late rows: {}\n", times.len() - timely.len())]);
    }
}

#[test]
fn a_row_from_a_clock_gone_wrong_makes_no_other_late() {
    let sandbox = with_rules("SELECT v FROM s");
    let (mut watch, now) = (Running::start(&sandbox, "--source s=-"), unix_milliseconds());
    watch.send(&format!("time,v\n{now},1\n"));
    assert_eq!(watch.next()["v"], 1);
    watch.send(&format!("{},2\n{},3\n", now + 100_000_000_000, now + 1));
    let (printed, notices) = watch.finish();
    assert_eq!(values(&printed, "v"), "3");
    assert_mentions(&notices, &["a year ahead", "bad rows: 1"]);
}

#[test]
fn a_clock_gone_wrong_is_caught_among_the_first_rows_too() {
    let (sandbox, now) = (with_rules("SELECT v FROM s"), unix_milliseconds());
    let rows = format!("time,v\n{now},1\n{},2\n{},3\n", now + 100_000_000_000, now + 1);
    assert_eq!(values(&sandbox.pipe(rows.as_bytes(), "watch rules.sql --source s=-").stdout, "v"), "1 3");
}

/// A statement that wants every row keeps the others' rows from being sifted.
#[test]
fn leaving_out_unwanted_rows_changes_no_result() {
    let rules = "CREATE RULE gone ON NOT(s AS a WHERE k = 7, s AS b WHERE k = 8, AFTER 300) DO PRINT;
        CREATE RULE tick ON EVERY 9000 DO PRINT;
        SELECT RSTREAM(count(*) AS n) FROM s [RANGE 5000 SLIDE 5000] WHERE v = 3;
        SELECT ISTREAM(max(v) AS most) FROM s [RANGE 700] WHERE k IN (7, 9);";
    let mut rng = Random::seed_from_u64(1);
    let row = |time| format!("{time},{},{}", rng.random_range(0..500), rng.random_range(0..90));
    let rows = lines("time,k,v", (0..300_000).map(row));
    let [sifted, plain] = ["", "CREATE STREAM everything AS SELECT * FROM s"].map(|more| {
        let sandbox = with_rules(&format!("{rules}{more}"));
        sandbox.write("s.csv", &rows);
        sandbox.run("watch rules.sql --source s=s.csv").stdout
    });
    assert_mentions(&plain, &["gone", "tick", "query_3", "query_4"]);
    assert!(sifted == plain);
}

//! Live, replayed, and killed and resumed runs of rules of every kind give the same results, however the rows are cut.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::thread::sleep;
use std::time::Duration;

use markhive_datasets::random::Random;
use rand::{RngExt, SeedableRng};

use super::{Running, parse, stored_rows, wait_until, with_rules};
use crate::support::{Sandbox, lines, model};

const RULES: &str = "
CREATE STREAM high AS SELECT * FROM s WHERE v > 6;
CREATE STREAM tens AS SELECT RSTREAM(entity, count(*) AS n, avg(v) AS mean) FROM s [RANGE 30 SLIDE 10] GROUP BY entity;
SELECT RSTREAM(sum(n) AS n) FROM tens [RANGE 100 SLIDE 100];
SELECT ISTREAM(entity, max(v) AS most) FROM s [RANGE 12] GROUP BY entity;
SELECT DSTREAM(entity, v) FROM high [PARTITION BY entity ROWS 2] ALLOW UNBOUNDED;
SELECT RSTREAM(entity, count(*) AS n) FROM s [SESSION 6] GROUP BY entity;
SELECT ISTREAM(a.v AS high, b.v AS other) FROM high [NOW] AS a JOIN s [RANGE 3] AS b ON a.entity = b.entity;
SELECT v FROM s WHERE entity = 'e1' AND v < 2;
SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY entity ORDER BY time MEASURES a.v AS low, LAST(b.v) AS top
    PATTERN (a b+ c) WITHIN 40 DEFINE b AS v > PREV(v), c AS v < PREV(v));
CREATE EVENT fall AS SEQ(high AS a, s AS b WHERE b.v < 3) PER entity WITHIN 15 POLICY chronicle;
CREATE ALERT turn AS MATCH 'a b' ON s USING MODEL 'model.json' WITHIN 5 THRESHOLD 0.5 STEP 1 MAX GAP 50;
CREATE RULE falls ON fall DO PRINT, APPEND TO falls_kept;
CREATE RULE crowds ON tens IF n > 3 DO PRINT, APPEND TO crowds_kept;
";
const HEADER: &str = "time,entity,v,seen";
const FLAGS: &str = "--lateness 4 --archive hive";

/// Rows with ties and gaps, some of which are out of order, and some of those late.
fn rows(seed: u64) -> Vec<String> {
    let (mut random, mut time) = (Random::seed_from_u64(seed), 100);
    let row = |_| {
        time += if random.random_ratio(1, 100) { 70 } else { random.random_range(0..3) };
        let behind = if random.random_ratio(1, 5) { random.random_range(0..7) } else { 0 };
        let (entity, v) = (random.random_range(0..5), random.random_range(0..10));
        format!("{},e{entity},{v},{}", time - behind, ["x", "y"][v % 2])
    };
    (0..1500).map(row).collect()
}

fn sandbox() -> Sandbox {
    let sandbox = with_rules(RULES);
    sandbox.write("model.json", model([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.9, 0.1], [0.2, 0.8]]));
    sandbox
}

/// All that the archive holds.
fn stored(sandbox: &Sandbox) -> [String; 3] {
    ["s ORDER BY _arrival", "falls_kept", "crowds_kept"].map(|from| sandbox.sql(&format!("SELECT * FROM {from}")))
}

/// One run, with the rows sent all at once.
fn reference(rows: &[String]) -> (Sandbox, String) {
    let sandbox = sandbox();
    let mut watch = Running::start(&sandbox, &format!("--source s=- {FLAGS}"));
    watch.send(&lines(HEADER, rows.to_vec()));
    let (printed, notices) = watch.finish();
    let printing: BTreeSet<_> = printed.lines().map(|line| parse(line)["rule"].to_string()).collect();
    assert!(printing.len() == 10 && notices.contains("late rows: "), "{printing:?}\n{notices}");
    (sandbox, printed)
}

#[track_caller]
fn assert_same(found: &str, expected: &str) {
    let difference = found.lines().zip(expected.lines()).enumerate().find(|(_, (found, expected))| found != expected);
    assert_eq!((difference, found.lines().count()), (None, expected.lines().count()));
}

#[test]
fn batches_and_replays_change_nothing() {
    for (seed, batch) in [(1, 1), (2, 7), (3, 200)] {
        let rows = rows(seed);
        let ((whole, expected), sandbox) = (reference(&rows), sandbox());
        let mut watch = Running::start(&sandbox, &format!("--source s=- {FLAGS}"));
        watch.send(&format!("{HEADER}\n"));
        for rows in rows.chunks(batch) {
            watch.send(&(rows.join("\n") + "\n"));
            sleep(Duration::from_micros(500 * batch as u64));
        }
        assert_same(&watch.finish().0, &expected);
        assert_eq!(stored(&sandbox), stored(&whole));
        sandbox.run("compact hive");
        assert_same(&sandbox.run("watch rules.sql --archive hive --replay").stdout, &expected);
    }
}

#[test]
fn a_pipe_that_goes_on_from_the_stored_rows_loses_and_doubles_nothing() {
    let rows = rows(4);
    let ((whole, expected), sandbox) = (reference(&rows), sandbox());
    let mut printed = String::new();
    for end in [1, 300, 301, 777, 1200] {
        let mut watch = Running::start(&sandbox, &format!("--source s=- {FLAGS}"));
        let first = stored_rows(&sandbox, "s") as usize;
        watch.send(&lines(HEADER, rows[first.min(end)..end].to_vec()));
        wait_until(|| stored_rows(&sandbox, "s") >= end as u64);
        printed += &watch.kill().0;
    }
    let mut watch = Running::start(&sandbox, &format!("--source s=- {FLAGS}"));
    watch.send(&lines(HEADER, rows[1200..].to_vec()));
    assert_same(&(printed + &watch.finish().0), &expected);
    assert_eq!(stored(&sandbox), stored(&whole));
}

#[test]
fn a_followed_file_survives_kills_at_any_moment() {
    let rows = rows(5);
    let ((whole, expected), sandbox) = (reference(&rows), sandbox());
    let mut file = fs::File::options().append(true).open(sandbox.write("s.csv", format!("{HEADER}\n"))).unwrap();
    let (mut random, mut printed) = (Random::seed_from_u64(5), String::new());
    for (round, rows) in rows.chunks(150).enumerate() {
        let mut watch = Running::start(&sandbox, &format!("--source s=s.csv --follow {FLAGS}"));
        for rows in rows.chunks(10) {
            file.write_all((rows.join("\n") + "\n").as_bytes()).unwrap();
            sleep(Duration::from_millis(random.random_range(0..90)));
        }
        if round == 9 {
            wait_until(|| stored_rows(&sandbox, "s") == 1500);
        }
        // A kill may cut the last line short.
        printed.extend(watch.kill().0.split_inclusive('\n').filter(|line| line.ends_with("}\n")));
    }
    printed += &sandbox.run(&format!("watch rules.sql --source s=s.csv {FLAGS}")).stdout;
    assert_eq!(printed.lines().collect::<BTreeSet<_>>(), expected.lines().collect());
    assert_eq!(stored(&sandbox), stored(&whole));
    assert_same(&sandbox.run("watch rules.sql --archive hive --replay").stdout, &expected);
    sandbox.run("verify hive");
}

#[test]
fn a_large_file_that_needs_sorting_is_resumed_part_of_the_way_through() {
    let sandbox = with_rules(
        "CREATE STREAM counts AS SELECT RSTREAM(count(*) AS n) FROM s [RANGE 1000 SLIDE 1000];
         CREATE RULE keep ON counts DO APPEND TO kept;
         SELECT * FROM s",
    );
    sandbox
        .write("s.csv", lines("entity,time", (0..600_000).map(|row| format!("{},{}", row / 200_000, row % 200_000))));
    let line = "watch rules.sql --source s=s.csv --archive hive --memory 64MiB";
    let mut child = sandbox.command(line).spawn().unwrap();
    // It can go no further than its output is read.
    let mut output = child.stdout.take().unwrap();
    while stored_rows(&sandbox, "s") == 0 {
        std::io::Read::read_exact(&mut output, &mut vec![0; 1 << 16]).unwrap();
        sleep(Duration::from_millis(20));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(stored_rows(&sandbox, "s") < 600_000);
    sandbox.run(line);
    assert_eq!(sandbox.sql("SELECT count(*), count(DISTINCT time * 3 + entity) FROM s"), "600000,600000");
    assert_eq!(sandbox.sql("SELECT count(*), min(n), max(n) FROM kept"), "200,3000,3000");
}

//! Files, pipes and growing files; their types; and what is refused.

use std::fs;
use std::io::Write;

use serde_json::json;

use super::{Running, TENS, values, with_rules};
use crate::support::{assert_mentions, lines};

const SUMS: &str = "SELECT RSTREAM(sum(v) AS total) FROM s [RANGE 10 SLIDE 10]";

#[test]
fn a_finished_file_is_taken_in_order_of_time() {
    let sandbox = with_rules("SELECT time, entity FROM s");
    sandbox.write("s.csv", "entity,time\na,1\na,4\nb,1\nb,2\n");
    let printed = sandbox.run("watch rules.sql --source s=s.csv");
    assert_eq!(values(&printed.stdout, "time"), "1 1 2 4");
    assert_eq!(values(&printed.stdout, "entity"), r#""a" "b" "b" "a""#);
}

#[test]
fn a_finished_file_settles_its_types_and_faults_before_any_result() {
    let sandbox = with_rules("SELECT v FROM s WHERE time = 1");
    let rows = lines("time,v", (1..20_000).map(|time| format!("{time},1")));
    sandbox.write("s.csv", rows.clone() + "20000,1.5\n");
    assert_eq!(values(&sandbox.run("watch rules.sql --source s=s.csv").stdout, "v"), "1.0");
    sandbox.write("s.csv", rows + "soon,1\n");
    sandbox.refuses("watch rules.sql --source s=s.csv", &["s.csv:20001", "--rejects"]);
    assert_eq!(sandbox.run("watch rules.sql --source s=s.csv --rejects bad.csv").figure("bad rows"), 1.0);
    assert_mentions(&fs::read_to_string(sandbox.path("bad.csv")).unwrap(), &["s.csv,20001", "soon,1"]);
}

#[test]
fn each_row_on_a_pipe_is_answered_before_the_next() {
    let sandbox = with_rules("SELECT v FROM s");
    for (first, second) in [("time,v\r\n1,7\r\n", "2,8\r\n"), ("{\"time\":1,\"v\":7}\n", "{\"v\":8,\"time\":2}\n")] {
        let mut watch = Running::start(&sandbox, "--source s=-");
        watch.send(first);
        assert_eq!(watch.next()["v"], 7);
        watch.send(&second[..3]);
        watch.send(&second[3..]);
        assert_eq!(watch.next()["v"], 8);
        assert_eq!(watch.finish().0, "");
    }
}

#[test]
fn integers_become_floats_with_the_state_that_they_had() {
    let sandbox = with_rules(SUMS);
    for storing in ["", "--archive hive"] {
        let mut watch = Running::start(&sandbox, &format!("--source s=- {storing}"));
        watch.send("time,v\n1,1\n11,2\n");
        assert_eq!(watch.next()["total"], 1);
        watch.send("12,1.5\n");
        assert_eq!(values(&watch.finish().0, "total"), "3.5");
    }
    assert_eq!(sandbox.sql("SELECT sum(v) FROM s"), "4.5");
}

#[test]
fn a_float_that_comes_too_late_for_the_state_is_counted() {
    let sandbox = with_rules("SELECT RSTREAM(sum(v) AS total) FROM s [RANGE 1000000 SLIDE 1000000]");
    let rows =
        lines("time,v,unread", (0..400_000).map(|time| format!("{time},1,1"))) + "400000,1.5,1\n400001,2.0,0.5\n";
    let printed = sandbox.pipe(rows.as_bytes(), "watch rules.sql --source s=- --memory 64MiB");
    assert_eq!((values(&printed.stdout, "total").as_str(), printed.figure("bad rows")), ("400002", 1.0));
    assert_mentions(&printed.stderr, &["--type v=float"]);
}

#[test]
fn empty_columns_and_new_keys_get_their_types_later() {
    let sandbox = with_rules("SELECT * FROM s");
    let mut watch = Running::start(&sandbox, "--source s=-");
    for row in [json!({"time": 1, "v": null}), json!({"time": 2, "v": 5}), json!({"time": 3, "v": 6, "note": "hot"})] {
        watch.send(&format!("{row}\n"));
        assert_eq!(watch.next(), row);
    }
}

#[test]
fn rules_wait_for_a_key_that_the_first_lines_lack() {
    let sandbox = with_rules("SELECT time FROM s WHERE heat > 30");
    let mut watch = Running::start(&sandbox, "--source s=-");
    watch.send("{\"time\":1,\"door\":\"open\"}\n");
    std::thread::sleep(std::time::Duration::from_millis(300));
    watch.send("{\"time\":2,\"heat\":40}\n");
    assert_eq!(watch.next()["time"], 2);
    sandbox.write("s.jsonl", "{\"time\":1,\"door\":\"open\"}\n");
    sandbox.refuses("watch rules.sql --source s=s.jsonl", &["rules.sql:1", "heat"]);
}

#[test]
fn bad_lines_on_a_pipe_are_counted_and_kept() {
    let sandbox = with_rules("SELECT v FROM s");
    let mut watch = Running::start(&sandbox, "--source s=- --rejects bad.csv");
    watch.send("time,v\n1,1\n");
    assert_eq!(watch.next()["v"], 1);
    watch.send("2,many\ntime,v\n3\n4,\"4\n5,5\n");
    assert_eq!(watch.next()["v"], 5);
    assert_mentions(&watch.finish().1, &["standard input:3", "bad rows: 4"]);
    assert_eq!(fs::read_to_string(sandbox.path("bad.csv")).unwrap().lines().count(), 5);
}

#[test]
fn a_followed_file_may_grow_and_be_rotated() {
    let sandbox = with_rules("SELECT v FROM s");
    let path = sandbox.write("s.csv", "time,v\n1,1\n2,");
    let mut watch = Running::start(&sandbox, "--source s=s.csv --follow");
    assert_eq!(watch.next()["v"], 1);
    fs::File::options().append(true).open(&path).unwrap().write_all(b"22\n").unwrap();
    assert_eq!(watch.next()["v"], 22);
    fs::rename(sandbox.write("next.csv", "v,time\n3,3\n"), &path).unwrap();
    assert_eq!(watch.next()["v"], 3);
}

#[test]
fn a_followed_file_may_be_written_over_without_ever_being_shorter() {
    let sandbox = with_rules("SELECT v FROM s");
    let path = sandbox.write("s.csv", "time,v\n1,1\n");
    let mut watch = Running::start(&sandbox, "--source s=s.csv --follow");
    assert_eq!(watch.next()["v"], 1);
    fs::File::options().write(true).open(&path).unwrap().write_all(b"time,v\n2,2\n3,3\n").unwrap();
    assert_eq!([watch.next(), watch.next()].map(|line| line["v"].clone()), [2, 3]);
}

#[test]
fn a_log_that_is_emptied_keeps_its_header() {
    let sandbox = with_rules("SELECT v FROM s");
    sandbox.write("s.csv", "time,v\n2026-01-01 00:00:01,1\n");
    let mut watch = Running::start(&sandbox, "--source s=s.csv --follow");
    assert_eq!(watch.next()["v"], 1);
    for v in [2, 3] {
        sandbox.write("s.csv", format!("2026-01-01 00:00:0{v},{v}\n"));
        assert_eq!(watch.next()["v"], v);
    }
}

#[test]
fn a_file_too_large_to_keep_gives_the_same_results() {
    let sandbox = with_rules("SELECT RSTREAM(count(*) AS n) FROM s [RANGE 100000 SLIDE 100000]");
    sandbox.write("s.csv", lines("time,note", (0..250_000).map(|time| format!("{time},n{time:040}"))));
    for memory in ["64MiB", "1GiB"] {
        let printed = sandbox.run(&format!("watch rules.sql --source s=s.csv --memory {memory}"));
        assert_eq!(values(&printed.stdout, "n"), "100000 100000 50000");
    }
}

#[test]
fn a_table_that_the_rules_name_is_not_written_over() {
    let sandbox = with_rules("SELECT * FROM s JOIN 'names.csv' USING (v)");
    sandbox.write("s.csv", "time,v\n1,1\n");
    let table = sandbox.write("names.csv", "v,name\n1,one\n");
    sandbox.refuses("watch rules.sql --source s=s.csv --late names.csv", &["overwrite"]);
    assert_eq!(fs::read_to_string(table).unwrap(), "v,name\n1,one\n");
}

#[test]
fn a_flag_can_be_for_one_source() {
    let sandbox = with_rules("SELECT v FROM a; SELECT v FROM b");
    sandbox.write("a.csv", "at,v\n2,1\n");
    sandbox.write("b.csv", "1,2\n2,3\n");
    let flags = "--source b=b.csv --source a=a.csv --time-column a:at --columns b:time,v --type b:v=float";
    assert_eq!(values(&sandbox.run(&format!("watch rules.sql {flags}")).stdout, "v"), "2.0 1 3.0");
}

#[test]
fn a_pipe_may_have_other_line_ends_and_a_byte_order_mark() {
    let sandbox = with_rules("SELECT v FROM s");
    for input in ["time,v\r1,7\r2,8\r", "\u{feff}time;v\r\n1;7\r\n2;8"] {
        assert_eq!(values(&sandbox.pipe(input.as_bytes(), "watch rules.sql --source s=-").stdout, "v"), "7 8");
    }
}

#[test]
fn no_input_gives_no_results() {
    let sandbox = with_rules(SUMS);
    for input in ["", "time,v\n"] {
        assert_eq!(sandbox.pipe(input.as_bytes(), "watch rules.sql --source s=-").stdout, "");
    }
}

#[test]
fn mistakes_are_refused_and_leave_no_archive() {
    let sandbox = with_rules(TENS);
    sandbox.write("s.csv", "time,v\n1,1\n");
    sandbox.write("dated.csv", "time,v\n2026-01-01,1\n");
    for (flags, parts) in [
        ("--source t=s.csv", &["--source s=FILE"][..]),
        ("--source s=s.csv --source S=s.csv", &["two sources"]),
        ("--source s=missing.csv", &["missing.csv"]),
        ("--source s=s.csv --lateness 5s", &["--lateness", "integers"]),
        ("--source s=s.csv --source t=dated.csv", &["`s` are integers"]),
        ("--source s=s.csv --late s.csv", &["overwrite"]),
        ("--source s=s.csv --late rules.sql", &["--late would overwrite"]),
        ("--source s=s.csv --rejects ./rules.sql", &["--rejects would overwrite"]),
        ("--source s=s.csv --late aside --rejects aside", &["overwrite each other"]),
        ("--source s=s.csv --print nothing", &["--print"]),
        ("--replay", &["no archive"]),
    ] {
        sandbox.refuses(&format!("watch rules.sql --archive hive {flags}"), parts);
        assert!(!sandbox.path("hive").exists(), "{flags}");
    }
}

#[test]
fn state_that_outgrows_the_budget_names_its_statement() {
    let sandbox = with_rules(
        "CREATE STREAM each AS SELECT RSTREAM(k, count(*) AS n) FROM s [RANGE 9000000 SLIDE 9000000] GROUP BY k",
    );
    sandbox.write("s.csv", lines("time,k", (0..1_200_000).map(|time| format!("{time},{time}"))));
    sandbox.refuses("watch rules.sql --source s=s.csv --memory 64MiB", &["`each`", "--memory"]);
}

#[test]
fn rules_that_would_say_nothing_are_pointed_out() {
    let sandbox = with_rules("CREATE STREAM high AS SELECT * FROM s WHERE v > 1");
    sandbox.write("s.csv", "time,v\n1,2\n");
    assert_mentions(&sandbox.run("watch rules.sql --source s=s.csv").stderr, &["--print high"]);
    assert!(!sandbox.run("watch rules.sql --source s=s.csv --print high").stderr.contains("--print"));
}

//! What `--archive` keeps, and how a later run goes on from it.

use std::fs;

use super::{Running, TENS, parse, stored_rows, values, wait_until, with_rules};
use crate::support::assert_mentions;

const STORING: &str = "watch rules.sql --source s=s.csv --archive hive";

#[test]
fn a_file_is_read_on_from_where_it_was_left() {
    let sandbox = with_rules(TENS);
    let run = |rows: &str, flags: &str| {
        sandbox.write("s.csv", rows);
        values(&sandbox.run(&format!("{STORING} {flags}")).stdout, "n")
    };
    assert_eq!(run("time\n12\n1\n", "--keep-open"), "1");
    assert_eq!(run("time\n12\n1\n", "--keep-open"), "");
    assert_eq!(run("time\n12\n1\n21\n13\n", "--keep-open"), "2");
    assert_eq!(run("time\n22\n", ""), "2");
    assert_eq!(run("time\n22\n", ""), "");
    assert_eq!(sandbox.sql("SELECT time FROM s ORDER BY _arrival"), "1\n12\n13\n21\n22");
    assert_eq!(values(&sandbox.run("watch rules.sql --archive hive --replay").stdout, "n"), "1 2 2");
}

#[test]
fn changed_rules_keep_the_state_of_the_statements_that_are_the_same() {
    let sandbox = with_rules(TENS);
    sandbox.write("s.csv", "time,v\n1,1\n");
    sandbox.run(&format!("{STORING} --keep-open"));
    sandbox.write("rules.sql", format!("{};\n-- as before\n{TENS}", TENS.replace("count(*)", "sum(v)")));
    sandbox.write("s.csv", "time,v\n1,1\n2,5\n");
    let printed = sandbox.run(STORING);
    assert_eq!(values(&printed.stdout, "n"), "5 2");
    assert_mentions(&printed.stderr, &["no state: `query_1`"]);
}

#[test]
fn two_watches_share_an_archive_but_not_a_stream() {
    let sandbox = with_rules(TENS);
    let mut first = Running::start(&sandbox, "--source s=- --archive hive");
    first.send("time\n1\n");
    wait_until(|| stored_rows(&sandbox, "s") == 1);
    sandbox.write("s.csv", "time\n2\n");
    sandbox.refuses(STORING, &["another watch", "`s`"]);
    sandbox.write("other.sql", "SELECT * FROM t");
    sandbox.run("watch other.sql --source t=s.csv --archive hive");
    sandbox.run("compact hive");
    first.send("3\n");
    assert_eq!(values(&first.finish().0, "n"), "2");
    assert_eq!([stored_rows(&sandbox, "s"), stored_rows(&sandbox, "t")], [2, 1]);
}

#[test]
fn small_commits_are_merged() {
    let sandbox = with_rules(TENS);
    for time in 0..20 {
        sandbox.pipe(format!("time\n{time}\n").as_bytes(), "watch rules.sql --source s=- --archive hive --keep-open");
    }
    let names: Vec<_> = sandbox.files("hive").into_keys().collect();
    assert!(names.iter().filter(|name| name.ends_with(".parquet")).count() < 10, "{names:?}");
    assert_eq!(names.iter().filter(|name| name.ends_with(".state") || name.ends_with(".journal")).count(), 2);
    assert_eq!(values(&sandbox.run("watch rules.sql --archive hive --replay").stdout, "n"), "10 10");
}

#[test]
fn dropping_a_source_forgets_the_watch_and_damage_is_found() {
    let sandbox = with_rules(TENS);
    sandbox.write("s.csv", "time\n1\n");
    sandbox.run(STORING);
    let (name, mut bytes) = sandbox.files("hive").into_iter().find(|(name, _)| name.ends_with(".state")).unwrap();
    bytes[0] ^= 1;
    sandbox.write(&format!("hive/{name}"), bytes);
    sandbox.refuses("verify hive", &[&name, "damaged"]);
    sandbox.refuses(STORING, &[&name, "damaged"]);
    sandbox.run("drop hive s");
    assert_eq!(sandbox.files("hive").into_keys().collect::<Vec<_>>(), ["commit.lock", "manifest"]);
    assert_eq!(values(&sandbox.run(STORING).stdout, "n"), "1");
}

#[test]
fn a_replay_of_an_ingested_stream_acts_only_when_asked() {
    let sandbox = with_rules("CREATE RULE high ON s IF v > 1 DO PRINT, APPEND TO highs");
    sandbox.write("s.csv", "entity,time,v\na,3,2\na,1,0\nb,2,3\n");
    sandbox.run("ingest hive s s.csv");
    let before = sandbox.files("hive");
    assert_eq!(values(&sandbox.run("watch rules.sql --archive hive --replay").stdout, "time"), "2 3");
    assert_eq!(sandbox.files("hive"), before);
    sandbox.run("watch rules.sql --archive hive --replay --actions");
    assert_eq!(sandbox.sql("SELECT entity, v FROM highs ORDER BY time"), "b,3\na,2");
}

#[cfg(unix)]
#[test]
fn an_action_that_a_kill_cut_short_runs_again_with_the_same_id() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = with_rules("CREATE RULE page ON s DO RUN './page' TIMEOUT 1m");
    // It ends once the gate is there, or the sandbox is not.
    let script = "#!/bin/sh\ncat >> pages\nwhile [ -e page ] && [ ! -e gate ]; do sleep 0.05; done\n";
    fs::set_permissions(sandbox.write("page", script), fs::Permissions::from_mode(0o755)).unwrap();
    let pages = || fs::read_to_string(sandbox.path("pages")).unwrap_or_default();
    let mut watch = Running::start(&sandbox, "--source s=- --archive hive");
    watch.send("time\n1\n1\n");
    wait_until(|| stored_rows(&sandbox, "s") == 2 && pages().ends_with('\n'));
    watch.child.kill().unwrap();
    sandbox.write("gate", "");
    for _ in 0..2 {
        sandbox.pipe(b"", "watch rules.sql --source s=- --archive hive");
    }
    let ids: Vec<_> = pages().lines().map(|line| parse(line)["id"].as_str().unwrap().to_owned()).collect();
    assert!(ids.len() == 3 && ids[0] == ids[1] && ids[1] != ids[2], "{ids:?}");
}

#[cfg(unix)]
#[test]
fn ctrl_c_commits_and_leaves_windows_open() {
    let sandbox = with_rules(TENS);
    let mut watch = Running::start(&sandbox, "--source s=- --archive hive");
    watch.send("time\n1\n11\n");
    assert_eq!(watch.next()["n"], 1);
    watch.send("21\n22\n");
    assert_eq!(watch.next()["n"], 1);
    let interrupt = format!("kill -INT {}", watch.child.id());
    assert!(std::process::Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
    assert_eq!(watch.child.wait().unwrap().code(), Some(130));
    assert_eq!(watch.rest().0, "");
    let resumed = sandbox.pipe(b"time\n23\n", "watch rules.sql --source s=- --archive hive");
    assert_eq!(values(&resumed.stdout, "n"), "3");
    assert_mentions(&resumed.stderr, &["after 4 rows"]);
}

#[test]
fn a_line_that_was_taken_half_written_is_reported() {
    let sandbox = with_rules(TENS);
    let is_reported = |rows: &str| {
        sandbox.write("s.csv", rows);
        sandbox.run(&format!("{STORING} --keep-open")).stderr.contains("half written")
    };
    assert!(!is_reported("time,v\n1,1"));
    assert!(!is_reported("time,v\n1,1\n2,2"));
    assert!(is_reported("time,v\n1,1\n2,25\n3,3\n"));
    assert!(!is_reported("time,v\n1,1\n2,25\n3,3\n4,4\n"));
}

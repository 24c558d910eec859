//! Ctrl-C stops a query at once, and leaves nothing behind.

use std::io::{BufRead, BufReader};
use std::process::Command;
use std::time::{Duration, Instant};

use super::ingested;

/// Well short of the time after which the command stops waiting for its query.
const PROMPTLY: Duration = Duration::from_millis(1800);

#[test]
fn an_endless_query_stops_and_leaves_no_files() {
    let sandbox = ingested("time,v\n1,1\n", "");
    std::fs::create_dir(sandbox.path("out")).unwrap();
    let (before, numbers) = (sandbox.files("hive"), "generate_series(1, 1000000000000)");
    for (statement, output) in [
        (format!("SELECT sum(value % 7) FROM {numbers}"), ""),
        (format!("SELECT * FROM {numbers}"), "--output out/a.parquet"),
        (format!("SELECT * FROM {numbers} ORDER BY value % 1000003"), "--output out/a.csv"),
        (format!("COPY (SELECT * FROM {numbers}) TO 'out/a.parquet'"), ""),
        (format!("CREATE STREAM t AS SELECT value AS time FROM {numbers}"), ""),
    ] {
        // The first statement's notice shows that the command is listening for Ctrl-C.
        let line = format!("sql hive --memory 64MiB -c \"COPY s TO 'ready.csv'; {statement}\" {output}");
        let mut child = sandbox.command(&line).env("TMPDIR", sandbox.path("out")).spawn().unwrap();
        let mut notices = BufReader::new(child.stderr.take().unwrap());
        notices.read_line(&mut String::new()).unwrap();
        std::thread::sleep(Duration::from_millis(400));
        assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
        let sent = Instant::now();
        assert_eq!(child.wait().unwrap().code(), Some(130), "{statement}: {:?}", std::io::read_to_string(notices));
        assert!(sent.elapsed() < PROMPTLY, "{statement} took {:?}", sent.elapsed());
        assert!(sandbox.files("out").is_empty() && sandbox.files("hive") == before, "{statement}");
    }
}

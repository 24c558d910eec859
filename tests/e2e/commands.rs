//! The smaller commands, and the manners that all share.

use std::io::Read;

use serde_json::{Value, json};

use crate::support::{PLANS, Sandbox, assert_mentions, lines};

/// `a` is possible at two of 50,000 steps.
fn sparse() -> Sandbox {
    let sandbox = Sandbox::new();
    let rows = (0..50_000).map(|time| if time % 25_000 == 100 { "0.25,0.75" } else { "0,1" }.to_owned());
    sandbox.write("bob.csv", lines("a,b", rows));
    sandbox.run("import hive s --marginals bob.csv --independent --layout interleaved --group all=a,b");
    sandbox
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn info_gives_a_json_line_for_each_stream() {
    let sandbox = sparse();
    sandbox.run("import hive timed --marginals bob.csv --independent --step 1s --tz Asia/Tokyo");
    let streams = json_lines(&sandbox.run("info hive --format jsonl").stdout);
    let expected = [
        json!({ "name": "s", "kind": "markov", "states": ["a", "b"], "groups": { "all": ["a", "b"] }, "entities": 1,
            "runs": 1, "steps": 50_000, "first_time": 0, "last_time": 49_999, "layout": "interleaved" }),
        json!({ "name": "timed", "first_time": "1970-01-01T09:00:00+09:00", "zone": "Asia/Tokyo", "step": "1s" }),
    ];
    assert_eq!(streams.len(), expected.len());
    for (stream, expected) in streams.iter().zip(&expected) {
        expected.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&stream[key], value, "{key}"));
    }
}

#[test]
fn drop_removes_one_stream_and_its_files() {
    let sandbox = sparse();
    let names = || sandbox.files("hive").into_keys().collect::<Vec<_>>();
    let before = names();
    sandbox.run("import hive other --marginals bob.csv --independent");
    sandbox.run("drop hive other");
    assert_eq!(names(), before);
    sandbox.refuses("drop hive other", &["no stream `other`"]);
    sandbox.assert_matches("hive s a", "p", &[0.25; 2]);
}

#[test]
fn rows_come_in_every_format() {
    let sandbox = sparse();
    let csv = "entity,time,p\nbob,101,0.25\nbob,25101,0.25\n";
    assert_eq!(sandbox.csv("match hive s 'a b'"), csv);
    let table = sandbox.run("match hive s 'a b' --top 1").stdout;
    assert_eq!(table.split_whitespace().collect::<Vec<_>>(), ["entity", "time", "p", "bob", "101", "0.250000"]);
    let jsonl = sandbox.run("match hive s 'a b' --until 102 --format jsonl").stdout;
    assert_eq!(json_lines(&jsonl), [json!({ "entity": "bob", "time": 101, "p": 0.25 })]);
    for file in ["out/rows.csv", "out/rows.parquet"] {
        sandbox.write(file, "stale");
        assert_eq!(sandbox.run(&format!("match hive s 'a b' --output {file}")).stdout, "");
    }
    let files = sandbox.files("out");
    assert!(files["rows.csv"] == csv.as_bytes() && files["rows.parquet"].starts_with(b"PAR1"));
}

#[test]
fn explain_shows_that_the_indexes_skip_blocks() {
    let sandbox = sparse();
    for plan in ["btree", "bitmap"] {
        let printed = sandbox.run(&format!("match hive s 'a b' --plan {plan} --explain --format csv"));
        assert_mentions(&printed.stderr, &[plan, "of 50000 steps", " 2 of 49 blocks"]);
        assert_eq!(printed.stdout.lines().count(), 3);
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = sparse();
    for line in ["match hive s b", "match hive s b --format csv", "match hive s b --format jsonl", "export hive s"] {
        let mut child = sandbox.command(line).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
    }
}

#[test]
fn bench_prints_a_line_for_each_plan() {
    let sandbox = sparse();
    for (option, plans) in [("", &PLANS[..]), ("--plan scan", &["scan"])] {
        let timings = json_lines(&sandbox.run(&format!("bench match hive s 'a b' {option}")).stdout);
        assert_eq!(timings.iter().map(|timing| timing["plan"].as_str().unwrap()).collect::<Vec<_>>(), plans);
        assert!(timings.iter().all(|timing| timing["rows"] == 2 && timing["seconds"].as_f64().unwrap() > 0.0));
    }
}

#[test]
fn output_never_replaces_a_file_of_the_archive() {
    let sandbox = Sandbox::new();
    sandbox.write("e.csv", "a,b\n0.5,0.5\n");
    sandbox.run("import hive s --marginals e.csv --independent");
    for command in ["match hive s a --output", "info hive --output", "export hive s --transitions"] {
        sandbox.refuses(&format!("{command} hive/../hive/manifest"), &["in the archive"]);
    }
    sandbox.run("verify hive");
}

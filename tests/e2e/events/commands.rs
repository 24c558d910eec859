//! `sql` as a command, and the other commands on an event stream.

use serde_json::Value;

use super::ingested;
use crate::support::{Sandbox, assert_mentions, model};

const ROOMS: &str = "entity,time,Room\nada,1,hall\nada,2,office\nada,3,hall\nbob,1,office\n";

#[test]
fn statements_come_from_a_flag_a_file_or_standard_input() {
    let (sandbox, script) = (Sandbox::new(), "-- two results\nSELECT 1 AS a;\nSELECT ';' AS b");
    sandbox.write("q.sql", script);
    assert_eq!(sandbox.csv("sql -f q.sql"), "a\n1\n\nb\n;\n");
    assert_eq!(sandbox.csv(&format!("sql -c \"{script}\"")), "a\n1\n\nb\n;\n");
    assert_eq!(sandbox.pipe(script.as_bytes(), "sql --format jsonl").stdout, "{\"a\":1}\n{\"b\":\";\"}\n");
    sandbox.refuses("sql 'SELECT 1'", &["-c"]);
    sandbox.refuses("sql -f absent.sql", &["absent.sql"]);
}

#[test]
fn a_file_takes_one_result_and_nothing_runs_otherwise() {
    let sandbox = ingested(ROOMS, "");
    for output in ["--output out.csv", "--format parquet"] {
        sandbox.refuses(&format!("sql hive -c 'DROP STREAM s; SELECT 1; SELECT 2' {output}"), &["one result", "COPY"]);
    }
    sandbox.refuses("sql hive -c 'SELECT 1' --output hive/manifest", &["in the archive"]);
    sandbox.run("sql hive -c 'SET indexes = off; SELECT room FROM s' --output out.csv.gz");
    assert_eq!(sandbox.sql("SELECT count(*) FROM 'out.csv.gz'"), "4");
}

#[test]
fn a_table_shows_values_in_full() {
    let printed = Sandbox::new().run("sql -c \"SELECT 1e0 / 3 AS third, NULL AS nothing, '' AS empty\"").stdout;
    assert_eq!(printed, "             third  nothing  empty\n0.3333333333333333  NULL\n");
}

#[test]
fn patterns_run_over_known_states() {
    let sandbox = ingested(ROOMS, "");
    assert_eq!(sandbox.csv("match hive s 'hall office' --state room"), "entity,time,p\nada,2,1.0\n");
    sandbox.refuses("match hive s 'hall office'", &["--state"]);
    sandbox.refuses("match hive s 'hall ofice' --state room", &["office"]);
    sandbox.write("m.csv", "entity,time,a,b\nada,1,0.5,0.5\n");
    sandbox.run("import hive m --marginals m.csv --independent");
    sandbox.refuses("match hive m a --state room", &["--state"]);
    assert_mentions(&sandbox.run("info hive").stdout, &["markov", "events"]);
}

#[test]
fn infer_reads_an_event_stream_as_it_reads_its_file() {
    let sandbox = ingested("entity,time,seen\nada,1,x\nada,2,y\nada,3,\nada,4,x\n", "");
    sandbox.write("model.json", model([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.9, 0.1], [0.2, 0.8]]));
    sandbox.run("infer hive stored --from s --model model.json");
    sandbox.run("infer hive read --from in.csv --model model.json");
    assert_eq!(sandbox.csv("export hive stored"), sandbox.csv("export hive read"));
}

#[test]
fn upkeep_works_on_events() {
    let sandbox = ingested(ROOMS, "");
    assert_eq!(sandbox.info("hive s")["rows"], 4);
    let files = sandbox.run("info hive s --files").stdout;
    assert_eq!(sandbox.sql(&format!("SELECT count(*) FROM '{}'", files.trim_end())), "4");
    sandbox.run("info hive --output info.jsonl.gz");
    assert!(std::fs::read(sandbox.path("info.jsonl.gz")).unwrap().starts_with(b"\x1f\x8b"));
    sandbox.refuses("export hive s --transitions t.csv", &["event stream", "--output"]);
    sandbox.run("export hive s --output s.parquet");
    sandbox.run("ingest hive copy s.parquet");
    assert_eq!(sandbox.csv("export hive copy"), ROOMS);
    sandbox.run("verify hive");
    sandbox.run("drop hive s");
    sandbox.refuses("sql hive -c 'SELECT * FROM s'", &["`s`"]);
}

#[test]
fn bench_prints_seconds_and_rows() {
    let printed = ingested(ROOMS, "").run("bench sql hive -c 'SELECT * FROM s WHERE time = 1'").stdout;
    let line: Value = serde_json::from_str(&printed).unwrap();
    assert!(line["rows"] == 2 && line["seconds"].as_f64().unwrap() > 0.0, "{line}");
}

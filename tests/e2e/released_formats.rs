//! An archive from each released format version keeps opening, with the same answers.
//!
//! `tests/archives/make` wrote each one. Never write an old version's again.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;

use crate::support::Sandbox;

/// Checks the Markov streams, which every version's archive holds.
fn open_whole_and_append(version: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/archives").join(version);
    for file in fs::read_dir(stored).unwrap().map(Result::unwrap) {
        sandbox.write(&format!("hive/{}", file.file_name().display()), fs::read(file.path()).unwrap());
    }
    sandbox.run("verify hive");
    sandbox.assert_matches("hive explicit 'a @end'", "p", &[0.2, 0.15]);
    sandbox.assert_matches("hive factored 'A A A'", "p", &[0.218617]);
    sandbox.assert_matches("hive independent 'a b'", "p", &[0.375, 0.25]);
    assert_eq!(sandbox.rows("match hive independent 'a b'")[1]["time"], *"2026-01-01T00:00:07+01:00");

    sandbox.write("m.csv", "entity,time,a,b\nx,4,0,1\n");
    sandbox.write("t.csv", "entity,time,from,to,p\nx,4,a,b,1\nx,4,b,b,1\n");
    sandbox.run("import hive explicit --append --marginals m.csv --transitions t.csv");
    sandbox.run("compact hive explicit");
    sandbox.assert_matches("hive explicit 'a b'", "p", &[0.2, 0.15, 0.15]);
    sandbox
}

/// Writes the model of the inferred streams, and gives the command that adds a third step to one of them.
fn third_step(sandbox: &Sandbox, stream: &str) -> String {
    let model = r#"{"states": ["A", "B"], "initial": [0.6, 0.4], "transition": [[0.7, 0.3], [0.4, 0.6]],
      "emissions": [{"type": "categorical", "column": "seen", "symbols": ["x", "y"], "p": [[0.9, 0.1], [0.2, 0.8]]}]}"#;
    sandbox.write("model.json", model);
    sandbox.write("third.csv", "entity,time,seen\nx,3,x\n");
    format!("infer hive {stream} --append --from third.csv --model model.json")
}

#[test]
fn version_2_continues_its_inferred_runs() {
    let sandbox = open_whole_and_append("v2");
    sandbox.assert_matches("hive continued A", "p", &[0.800957, 0.196172]);
    sandbox.run(&third_step(&sandbox, "continued"));
    sandbox.assert_matches("hive continued 'A A A'", "p", &[0.218617]);
    sandbox.run(&third_step(&sandbox, "filtered"));
    sandbox.assert_matches("hive filtered A", "p", &[0.870968, 0.196172, 0.792344]);
    assert_eq!(sandbox.info("hive filtered")["lag"], 0);
}

#[test]
fn version_1_opens_whole_and_takes_appends() {
    let sandbox = open_whole_and_append("v1");
    assert_eq!(sandbox.info("hive factored")["inference"], "smoothed");
    sandbox.write("log.csv", "time,n\n1,5\n");
    sandbox.run("ingest hive log log.csv");
    assert_eq!(sandbox.info("hive log")["rows"], 1);
}

#[test]
fn version_4_opens_its_zoom_summary_its_portal_and_its_buffer() {
    let sandbox = open_whole_and_append("v4");
    assert_eq!(sandbox.column("timeline hive zoomed --points 1", "p"), [0.5, 0.5]);
    assert_eq!(sandbox.sql("SELECT node, speed FROM fast"), "car,40\ncar,60");
    assert_eq!(sandbox.column("portal nodes hive", "received"), [2.0]);
    assert_eq!(sandbox.column("ship hive --status", "rows"), [1.0]);

    sandbox.write("token", sandbox.run("portal add-node hive van").stdout);
    let mut portal = sandbox.command("serve hive --receive").spawn().unwrap();
    let url = BufReader::new(portal.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let shipped = sandbox.command(&format!("ship hive {url} --token-file token")).output().unwrap();
    portal.kill().and_then(|()| portal.wait()).unwrap();
    assert_eq!(sandbox.sql("SELECT speed FROM fast WHERE node = 'van'"), "70", "{shipped:?}");
}

#[test]
fn compressed_streams_and_views_open_and_a_watch_resumes() {
    ["v3", "v4"].map(open_whole_and_append).iter().for_each(check_streams_views_and_watch);
}

fn check_streams_views_and_watch(sandbox: &Sandbox) {
    sandbox.assert_matches("hive packed 'A A A'", "p", &[0.218617]);
    let [bounded] = &sandbox.rows("match hive rounded 'A A A'")[..] else { panic!("one step can match") };
    assert!((0.21..0.218618).contains(&bounded.number("lower")));
    assert!((0.218617..0.23).contains(&bounded.number("upper")));
    sandbox.assert_matches("hive long 'a b* c'", "p", &[0.25]);

    for view in ["line", "smooth", "facet", "plane"] {
        let mean = sandbox.column(&format!("sql hive -c 'SELECT avg(v) AS mean FROM {view}'"), "mean");
        assert!((mean[0] - 7.0).abs() < 1e-9, "{view}: {mean:?}");
    }

    sandbox.write("rules.sql", "SELECT RSTREAM(k, count(*) AS n) FROM s [RANGE 10 SLIDE 10] GROUP BY k;");
    let resumed = sandbox.pipe(b"time,k\n4,a\n", "watch rules.sql --archive hive --source s=-").stdout;
    assert!(resumed.contains(r#""k":"a","n":3"#) && resumed.contains(r#""k":"b","n":1"#), "{resumed}");
}

#[test]
fn event_streams_open_whole_and_take_appends() {
    ["v2", "v3", "v4"].map(open_whole_and_append).iter().for_each(check_event_streams);
}

fn check_event_streams(sandbox: &Sandbox) {
    assert_eq!(sandbox.csv("export hive people"), "name,age\nzoe,31\nada,36\n");
    let rows = "entity,time,n,x,ok,day,note,tag\n\
        a,2026-01-01T00:00:05+01:00,2,,false,2026-01-02,a window opens,\n\
        a,2026-01-01T00:00:05+01:00,3,,,,the door shuts,007\n\
        b,2026-01-01T00:00:02+01:00,1,0.5,true,2026-01-01,the door opens,\n";
    assert_eq!(sandbox.csv("export hive log"), rows);

    sandbox.write("more.csv", "entity,time,n,note\nc,2026-01-01T00:00:09,4,a door\n");
    sandbox.run("ingest hive log more.csv --append");
    assert_eq!(
        sandbox.column("sql hive -c \"SELECT n FROM log WHERE text_match(note, 'door')\"", "n"),
        [3.0, 1.0, 4.0]
    );
}

//! The options of `ingest`, and what it refuses.

use super::ingested;
use crate::support::{Sandbox, assert_mentions};

#[test]
fn rows_are_sorted_and_ties_keep_their_load_order() {
    let sandbox = ingested("entity,time,v\nb,2,1\na,2,z\na,1,3\na,2,y\n", "");
    sandbox.write("late.csv", "entity,time,v,added\na,2,x,1.5\na,0,4,\n");
    sandbox.refuses("ingest hive s late.csv", &["--append"]);
    sandbox.run("ingest hive s late.csv --append");
    let expected = "entity,time,v,added\na,0,4,\na,1,3,\na,2,z,\na,2,y,\na,2,x,1.5\nb,2,1,\n";
    assert_eq!(sandbox.csv("export hive s"), expected);
    sandbox.run("compact hive");
    assert_eq!(sandbox.csv("sql hive -c 'SELECT * FROM s ORDER BY entity, time'"), expected);
    sandbox.run("ingest hive s late.csv --replace");
    assert_eq!(sandbox.sql("SELECT count(*) FROM s"), "2");
}

#[test]
fn the_same_file_twice_is_noticed() {
    let sandbox = ingested("time,v\n1,1\n", "");
    sandbox.write("copy.csv", "time,v\n1,1\n");
    let printed = sandbox.command("ingest hive s copy.csv --append").output().unwrap();
    assert_mentions(&String::from_utf8_lossy(&printed.stderr), &["copy.csv", "--again"]);
    assert_eq!(sandbox.sql("SELECT count(*) FROM s"), "1");
    sandbox.run("ingest hive s copy.csv --append --again");
    assert_eq!(sandbox.sql("SELECT count(*) FROM s"), "2");
}

#[test]
fn globs_file_names_and_standard_input() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/ada.csv", "time,v\n1,10\n");
    sandbox.write("logs/bob.csv", "V,Time\n20,1\n");
    sandbox.run(r"ingest hive s 'logs/*.csv' --entity-from '(\w+)\.csv' --filename source");
    assert_eq!(sandbox.sql("SELECT entity, v, source FROM s"), "ada,10,logs/ada.csv\nbob,20,logs/bob.csv");
    sandbox.pipe(b"{\"time\":1,\"v\":2}\n", "ingest hive piped -");
    assert_eq!(sandbox.sql("SELECT v FROM piped"), "2");
    sandbox.refuses("ingest hive none 'logs/*.tsv'", &["logs/*.tsv"]);
}

#[test]
fn flags_settle_what_a_file_does_not_say() {
    let flags = "--columns who,at,code --entity-column who --time-column at --type code=text --tz Europe/Paris";
    let sandbox = ingested("ada,01/02/2025 10:00,12\n", &format!("{flags} --time-format '%d/%m/%Y %H:%M'"));
    assert_eq!(
        sandbox.run("export hive s --format jsonl").stdout,
        "{\"who\":\"ada\",\"at\":\"2025-02-01T10:00:00+01:00\",\"code\":\"12\"}\n"
    );
    sandbox.refuses(&format!("ingest hive t in.csv {flags}"), &["01/02/2025", "--time-format"]);
    sandbox.refuses("ingest hive t in.csv --type code", &["price=float"]);
    sandbox.refuses("ingest hive t in.csv --type code=txet", &["txet"]);
}

#[test]
fn unix_times_are_read_in_any_unit() {
    for (zeros, format) in [("", "unix"), ("000", "unix_ms"), ("000000", "unix_us"), ("000000000", "unix_ns")] {
        for flags in [String::new(), format!("--time-format {format}")] {
            let sandbox = ingested(&format!("time,v\n1700000000{zeros},1\n"), &flags);
            assert_eq!(sandbox.sql("SELECT time FROM s"), "2023-11-14T22:13:20Z", "{zeros} {flags}");
        }
    }
    assert_eq!(ingested("time,v\n1700000000,1\n", "--time-format integer").sql("SELECT time FROM s"), "1700000000");
}

#[test]
fn nested_records_and_tables_without_time() {
    let sandbox = Sandbox::new();
    sandbox.write("a.json", r#"{"data": {"sensors": [{"id": 2, "name": "door"}, {"id": 1, "name": "tap"}]}}"#);
    sandbox.refuses("ingest hive s a.json --records data.sensors", &["--table"]);
    sandbox.refuses("ingest hive s a.json --records data.censors --table", &["censors"]);
    sandbox.run("ingest hive s a.json --records data.sensors --table");
    assert_eq!(sandbox.sql("SELECT id, name FROM s"), "2,door\n1,tap");
}

#[test]
fn a_bad_row_stops_the_load_unless_it_is_collected() {
    let sandbox = ingested("time,v\n2025-01-01,1\n", "");
    let before = sandbox.files("hive");
    sandbox.write("more.csv", "time,v\n2025-01-02,2\nsoon,3\n2025-01-04,4,4,4\n2025-01-05,5\n");
    sandbox.refuses("ingest hive s more.csv --append", &["more.csv:3", "soon"]);
    sandbox.refuses("ingest hive s more.csv --append --rejects hive/manifest", &["in the archive"]);
    sandbox.refuses("ingest hive s more.csv --append --rejects more.csv", &["more.csv"]);
    assert_eq!(sandbox.files("hive"), before);
    assert_mentions(&sandbox.run("ingest hive s more.csv --append --rejects bad.csv").stderr, &["bad.csv"]);
    assert_eq!(sandbox.sql("SELECT v FROM s"), "1\n2\n5");
    assert_mentions(&std::fs::read_to_string(sandbox.path("bad.csv")).unwrap(), &["soon", "2025-01-04"]);
}

#[test]
fn a_column_that_is_not_there_is_named() {
    let sandbox = ingested("time,body\n1,hello\n", "");
    for flag in ["--text bodi", "--entity-column bodi", "--time-column bodi", "--type bodi=text"] {
        sandbox.refuses(&format!("ingest hive t in.csv {flag}"), &["bodi", "body"]);
    }
}

//! Queries over a node's stored streams: each row is taken once, however it got there.

use std::io::Write;
use std::time::{Duration, Instant, SystemTime};

use markhive::{Context, Rules, Source, SourceOptions, WatchOptions};

use crate::{Node, noise, readings};

#[test]
fn appends_are_taken_once_across_ties_entities_and_compaction() {
    let node = Node::new();
    node.ingest("s", "entity,time,id\na,1,1\na,5,2");
    node.set_query("SELECT id FROM s EVERY 1 BUFFER IN b");
    for rows in ["a,5,3\na,6,4", "b,2,5", "b,3,6\na,6,7", "a,9,8"] {
        node.fill();
        node.ingest("s", &format!("entity,time,id\n{rows}"));
        node.archive.compact(None).unwrap();
    }
    node.fill();
    assert_eq!((node.waiting("b", "id"), node.buffer("b").late), ((1..=8).collect(), 0));

    node.ingest("s", "entity,time,id\na,0,9\na,10,10");
    node.archive.compact(None).unwrap();
    node.fill();
    assert_eq!((&node.waiting("b", "id")[8..], node.buffer("b").late), (&[10][..], 1));
}

#[test]
fn appends_in_any_order_are_taken_once_and_still_merged() {
    let node = Node::new();
    node.set_query("SELECT id FROM s EVERY 1 BUFFER IN b");
    let row = |id: i64| format!("\n{},{},{id}", noise(id) % 2, noise(-id) % 9);
    for id in (0..120).step_by(2) {
        node.ingest("s", &format!("entity,time,id{}{}", row(id), row(id + 1)));
        if id < 40 || id % 38 == 4 {
            node.fill();
        }
    }
    assert!(node.archive.storage().manifest().unwrap().streams["s"].segments.len() < 16);
    // After a compaction only the times tell, so the ties must have been counted all along.
    node.ingest("s", "entity,time,id\n0,8,120\n1,8,121");
    node.archive.compact(None).unwrap();
    node.fill();
    let mut ids = node.waiting("b", "id");
    ids.sort_unstable();
    assert_eq!((ids, node.buffer("b").late), ((0..122).collect(), 0));
}

#[test]
fn a_watch_runs_the_queries_and_a_filter_misses_none_of_its_late_rows() {
    let node = Node::new();
    node.set_query("SELECT time FROM s EVERY 1 BUFFER IN b");
    node.watch("s", &readings(10..12), true);
    node.watch("s", &readings(3..5), true);
    assert_eq!((node.waiting("b", "time"), node.buffer("b").late), (vec![10, 11, 3, 4], 0));
}

#[test]
fn windows_stay_open_between_runs_and_close_with_the_watch() {
    let node = Node::new();
    node.set_query("SELECT count(*) AS n FROM s EVERY 10 BUFFER IN tens");
    node.set_query("SELECT count(*) AS n FROM s [RANGE 20] EVERY 10 BUFFER IN twenties");
    node.watch("s", &readings(0..14), true);
    node.watch("s", &readings(14..23), true);
    assert_eq!(node.waiting("tens", "n"), [10, 10]);
    node.watch("s", "time,v\n2,0\n23,0\n", false);
    assert_eq!((node.waiting("tens", "n"), node.buffer("tens").late), (vec![10, 10, 4], 1));
    assert_eq!(node.waiting("twenties", "n"), [10, 20, 14, 4]);
}

#[test]
fn an_open_window_keeps_its_rows_when_a_column_widens() {
    let node = Node::new();
    node.set_query("SELECT count(v) AS n FROM s EVERY 10 BUFFER IN b");
    for rows in ["1,1\n11,1\n12,1", "13,1.5\n21,1"] {
        node.ingest("s", &format!("time,v\n{rows}"));
        node.fill();
    }
    assert_eq!(node.waiting("b", "n"), [1, 3]);
}

#[test]
fn the_wall_clock_closes_the_window_of_a_quiet_source() {
    let (node, context) = (Node::new(), Context::default());
    node.set_query("SELECT count(*) AS n FROM s EVERY 1s BUFFER IN b");
    let file = node.file("time\n");
    let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs();
    write!(std::fs::File::options().append(true).open(&file).unwrap(), "{now}\n{now}\n").unwrap();
    let read = SourceOptions { time_format: vec!["unix".into()], ..Default::default() };
    let options =
        WatchOptions { sources: vec![Source { name: "s".into(), file }], read, follow: true, ..Default::default() };
    let archive = node.archive.clone().with_context(context.clone());
    let watch = std::thread::spawn(move || archive.watch(&Rules::none(), &options, |_| Ok(())));
    let began = Instant::now();
    while node.buffer("b").produced == 0 && began.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(50));
    }
    context.cancel();
    watch.join().unwrap().unwrap_err();
    assert_eq!(node.waiting("b", "n"), [2]);
}

#[test]
fn keys_may_be_aliases_aggregates_or_columns_of_a_joined_table() {
    let node = Node::new();
    node.ingest("gps", "time,road,speed\n1,a,50\n2,b,60\n3,a,70\n4,c,90\n20,a,0");
    let limits = "SELECT * FROM (VALUES ('a', 30), ('b', 70), ('c', 60)) AS t(road, most)";
    node.archive.sql().unwrap().query(&format!("CREATE TABLE limits AS {limits}")).unwrap();
    let joined = "FROM gps JOIN limits USING (road) WHERE speed > 0";
    node.set_query(&format!(
        "SELECT speed {joined} EVERY 5 BUFFER IN a DELIVERY ORDER BY gps.speed - limits.most DESC"
    ));
    node.set_query(&format!("SELECT speed {joined} BUFFER IN b DELIVERY ORDER BY speed - most DESC"));
    node.set_query(
        "SELECT max(speed) AS top FROM gps GROUP BY road EVERY 10 BUFFER IN c DELIVERY ORDER BY count(*), -top",
    );
    node.set_query("SELECT speed FROM gps EVERY 10 BUFFER IN d DELIVERY ORDER BY gps.time DESC");
    node.fill();
    assert_eq!(node.delivered("a", "speed"), [70, 90, 50, 60]);
    assert_eq!(node.delivered("b", "speed"), [70, 90, 50, 60]);
    assert_eq!(node.delivered("c", "top"), [90, 60, 70]);
    assert_eq!(node.delivered("d", "time"), [20, 4, 3, 2, 1]);
}

#[test]
fn a_one_off_query_runs_once_for_each_text() {
    let node = Node::new();
    node.set_query("SELECT count(*) AS n FROM s BUFFER IN b");
    node.fill();
    assert!(node.buffer("b").error.unwrap().contains("`s`"));
    node.ingest("s", &readings(0..3));
    node.fill();
    node.ingest("s", &readings(3..5));
    node.set_query("SELECT count(*) AS n FROM s BUFFER IN b PRIORITY 9");
    node.fill();
    node.set_query("SELECT count(v) AS n FROM s BUFFER IN b");
    node.fill();
    assert_eq!(node.waiting("b", "n"), [3, 5]);
}

#[test]
fn a_query_touches_no_file_and_its_fault_stops_no_other() {
    let node = Node::new();
    node.ingest("s", &readings(0..3));
    let (secret, copy) = (node.file("time,v\n1,42"), node.folder.path().join("copy.csv"));
    let (path, to) = (secret.display(), copy.display());
    let texts = [
        format!("SELECT * FROM '{path}' BUFFER IN b"),
        format!("SELECT * FROM (SELECT * FROM '{path}') BUFFER IN b"),
        format!("SELECT * FROM s, \"{path}\" BUFFER IN b"),
        format!("SELECT f.v FROM s, '{path}' AS f EVERY 1 BUFFER IN b"),
        format!("COPY (SELECT * FROM s) TO '{to}' BUFFER IN b"),
        format!("CREATE RULE r ON s DO RUN 'touch' '{to}' BUFFER IN b"),
        "SELECT 1 BUFFER IN b; DROP STREAM s".to_owned(),
        "SELECT v / (time - time) AS x FROM s EVERY 1 BUFFER IN b".to_owned(),
    ];
    node.set_query("SELECT time FROM s EVERY 1 BUFFER IN sound");
    for text in texts {
        node.change(|change| change.ledger.buffers.entry("b".into()).or_default().query = Some(text.clone()));
        node.fill();
        assert!(node.buffer("b").error.is_some() && node.buffer("b").produced == 0, "{text}");
    }
    assert!(!copy.exists());
    assert_eq!(node.waiting("sound", "time"), [0, 1, 2]);
}

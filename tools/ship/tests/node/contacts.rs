//! What a node sends, and in what order.

use markhive::Result;
use markhive_ship::{ShipOptions, Shipped};

use crate::mock::{Fate, Mock};
use crate::{Node, integers, noise, readings};

fn options() -> ShipOptions {
    ShipOptions { token: Some("token".into()), ..Default::default() }
}

fn ship(node: &Node, portal: &Mock) -> Result<Shipped> {
    markhive_ship::ship(&node.archive, &portal.url, &options())
}

fn sorted(batches: &[Vec<i64>]) -> Vec<i64> {
    let mut all = batches.concat();
    all.sort_unstable();
    all
}

#[track_caller]
fn assert_in_order<K: Ord>(batches: &[Vec<i64>], key: impl Fn(&i64) -> K) {
    assert!(batches.len() > 1);
    assert!(batches.array_windows().all(|[one, next]| one.iter().map(&key).max() <= next.iter().map(&key).min()));
}

#[test]
fn the_worst_speeding_goes_first_without_the_column_that_says_so() {
    let query =
        "SELECT time, speed FROM gps EVERY 5s BUFFER IN fast PRIORITY 2 DELIVERY ORDER BY speed - speed_limit DESC";
    let (node, portal) = (Node::new(), Mock::new(&["SELECT speed FROM gps EVERY 5s BUFFER IN all PRIORITY 1", query]));
    let limit = |speed: &i64| speed % 7 * (1 << 38);
    let row = |n: i64| format!("2026-03-02 07:{:02}:{:02},{},{}\n", n / 6000, n / 100 % 60, noise(n), limit(&noise(n)));
    node.watch("gps", &("time,speed,speed_limit\n".to_owned() + &(0..9000).map(row).collect::<String>()), false);
    assert_eq!(ship(&node, &portal).unwrap().rows, 18_000);
    assert_in_order(&portal.column("fast", "speed"), |speed| limit(speed) - speed);
    assert_eq!(sorted(&portal.column("fast", "speed")), sorted(&portal.column("all", "speed")));
    let state = portal.state();
    assert!(state.batches.is_sorted_by_key(|batch| batch.0 != "fast"));
    let schema = state.batches[0].1.schema();
    assert_eq!(schema.fields().iter().map(|field| field.name()).collect::<Vec<_>>(), ["time", "speed"]);
    assert_eq!(schema.metadata()["time"], "time");
    assert!(state.hellos.last().unwrap().buffers.iter().all(|backlog| backlog.rows == 0));
}

#[test]
fn equal_priorities_share_even_the_shortest_contacts_by_weight() {
    let queries = ["SELECT * FROM s EVERY 1 BUFFER IN a WEIGHT 3", "SELECT * FROM s EVERY 1 BUFFER IN b"];
    let (node, portal) = (Node::new(), Mock::new(&queries));
    node.ingest("s", &readings(0..50_000));
    for _ in 0..32 {
        portal.state().fates.push_back(Fate::AnswerLost);
        ship(&node, &portal).unwrap_err();
    }
    let bytes = |name| portal.state().batches.iter().filter(|it| it.0 == name).map(|it| it.2 as f64).sum::<f64>();
    assert!((2.5..3.6).contains(&(bytes("a") / bytes("b"))), "{} and {}", bytes("a"), bytes("b"));
}

#[test]
fn every_row_arrives_once_whatever_becomes_of_the_uploads() {
    let (node, portal) = (Node::new(), Mock::new(&["SELECT * FROM s EVERY 1 BUFFER IN b DELIVERY ORDER BY v"]));
    let fates = [Fate::Stored, Fate::AnswerLost, Fate::CutHalfWay, Fate::Refused, Fate::Intercepted];
    for round in 0..20 {
        node.ingest("s", &readings(round * 900..(round + 1) * 900));
        portal.state().fates = (0..3).map(|place| fates[noise(round * 3 + place) as usize % fates.len()]).collect();
        let _ = ship(&node, &portal);
    }
    portal.state().fates.clear();
    ship(&node, &portal).unwrap();
    assert_eq!(sorted(&portal.column("b", "time")), (0..18_000).collect::<Vec<_>>());
    assert_eq!((node.buffer("b").sent, node.buffer("b").rows()), (18_000, 0));
}

#[test]
fn a_cut_batch_is_resumed_unless_a_higher_priority_has_rows() {
    let queries = ["SELECT * FROM s EVERY 1 BUFFER IN low", "SELECT * FROM alarms EVERY 1 BUFFER IN high PRIORITY 1"];
    let (node, portal) = (Node::new(), Mock::new(&queries));
    node.ingest("s", &readings(0..100));
    portal.state().fates.extend([Fate::CutHalfWay; 2]);
    (0..2).for_each(|_| _ = ship(&node, &portal).unwrap_err());
    node.ingest("alarms", &readings(0..1));
    ship(&node, &portal).unwrap();
    assert_eq!(
        portal.state().offsets.iter().map(|&offset| offset > 0).collect::<Vec<_>>(),
        [false, true, false, false]
    );
    assert_eq!(portal.state().batches[0].0, "high");
    assert_eq!(portal.column("low", "time"), [(0..100).collect::<Vec<_>>()]);
}

#[test]
fn the_ranking_comes_before_the_delivery_order() {
    let summary = "SUMMARIZE AS (SELECT time % 4 AS road, count(*) AS n FROM b GROUP BY road)";
    let query = format!("SELECT * FROM s EVERY 1 BUFFER IN b DELIVERY ORDER BY time DESC {summary}");
    let (node, portal) = (Node::new(), Mock::new(&[&query]));
    portal.state().ranking = vec![2, 0, 3];
    node.ingest("s", &readings(0..20_000));
    ship(&node, &portal).unwrap();
    assert_eq!(integers(&portal.state().summaries[0], "n"), [5000; 4]);
    assert_in_order(&portal.column("b", "time"), |time| ([1, 3, 0, 2][*time as usize % 4], -time));
    assert_eq!(portal.column("b", "time").concat().len(), 20_000);
}

#[test]
fn refused_rows_stay_and_hold_up_no_others() {
    let queries = ["SELECT * FROM s EVERY 1 BUFFER IN a PRIORITY 1", "SELECT * FROM s EVERY 1 BUFFER IN b"];
    let (node, portal) = (Node::new(), Mock::new(&queries));
    node.ingest("s", &readings(0..5));
    portal.state().fates.push_back(Fate::Refused);
    assert!(ship(&node, &portal).unwrap_err().to_string().contains("`a`: these rows do not fit"));
    assert_eq!((node.buffer("a").rows(), node.buffer("b").sent), (5, 5));
    assert!(portal.state().hellos.last().unwrap().buffers[0].error.is_some());

    portal.set("a", None);
    node.ingest("s", &readings(5..6));
    ship(&node, &portal).unwrap();
    node.ingest("s", &readings(6..7));
    ship(&node, &portal).unwrap();
    assert_eq!((node.buffer("a").sent, node.buffer("a").refusal, node.buffer("b").sent), (6, None, 7));
}

#[test]
fn plain_http_beyond_loopback_is_refused_before_any_connection() {
    let (node, portal) = (Node::new(), Mock::new(&[]));
    // The mock under a name that is not taken for loopback. The bad token stops whatever the first check lets by.
    let url = portal.url.replace("127.0.0.1", "[::ffff:127.0.0.1]");
    for (allow_http, part) in [(false, "--allow-http"), (true, "not one word")] {
        let options = ShipOptions { token: Some("two words".into()), allow_http, ..options() };
        assert!(markhive_ship::ship(&node.archive, &url, &options).unwrap_err().to_string().contains(part), "{part}");
    }
    assert!(portal.state().hellos.is_empty());
}

#[test]
fn bad_options_leave_no_archive() {
    let (node, portal) = (Node::new(), Mock::new(&[]));
    let cases = [
        ("portal:80", options(), "not a URL"),
        (&portal.url, ShipOptions { token: Some("two words".into()), ..options() }, "not one word"),
        (&portal.url, ShipOptions { buffer_size: Some(10), ..options() }, "at least"),
        (&portal.url, ShipOptions { ca: Some(node.file("text")), ..options() }, "no certificate"),
    ];
    for (url, options, part) in cases {
        assert!(markhive_ship::ship(&node.archive, url, &options).unwrap_err().to_string().contains(part), "{part}");
    }
    assert!(!node.folder.path().join("node.hive").exists());
}

//! A watch that keeps its streams to a size.

use std::ops::Range;

use markhive::{Rules, Source, WatchOptions};

use crate::{Node, integers, readings};

const SIZE: u64 = 40_000;

impl Node {
    fn retain(&self, rules: &Rules, text: &str) {
        let sources = vec![Source { name: "s".to_owned(), file: self.file(text) }];
        let options = WatchOptions { sources, keep_open: true, retain: Some(SIZE), ..Default::default() };
        self.archive.watch(rules, &options, |_| Ok(())).unwrap();
    }

    fn record(&self, thousands: Range<i64>) {
        thousands.for_each(|first| self.retain(&Rules::none(), &readings(1000 * first..1000 * (first + 1))));
    }

    fn number(&self, query: &str) -> i64 {
        let mut rows = self.archive.sql().unwrap().query(query).unwrap();
        integers(&rows.next().unwrap().unwrap(), "n")[0]
    }
}

#[test]
fn the_stream_stays_small_and_the_queries_miss_nothing() {
    let node = Node::new();
    node.set_query("SELECT time FROM s EVERY 1 BUFFER IN each");
    node.set_query("SELECT count(*) AS n FROM s EVERY 7500 BUFFER IN counts");
    for first in 0..16 {
        node.record(first..first + 1);
        assert!(node.archive.storage().manifest().unwrap().streams["s"].bytes() <= SIZE);
    }
    assert_eq!((node.waiting("each", "time"), node.buffer("each").late), ((0..16_000).collect(), 0));
    assert_eq!(node.waiting("counts", "n"), [7500, 7500]);

    let oldest = node.number("SELECT min(time) AS n FROM s");
    node.set_query("SELECT time FROM s EVERY 1 BUFFER IN later");
    node.fill();
    assert!(oldest > 0);
    assert_eq!((node.waiting("later", "time"), node.buffer("later").late), ((oldest..16_000).collect(), 0));
    node.archive.verify(None).unwrap();
}

#[test]
fn rows_that_a_failing_query_misses_are_counted() {
    let node = Node::new();
    node.set_query("SELECT time FROM s EVERY 1 BUFFER IN b");
    node.record(0..1);
    node.set_query("SELECT nothing FROM s EVERY 1 BUFFER IN b");
    node.record(1..12);
    node.set_query("SELECT time FROM s EVERY 1 BUFFER IN b");
    node.fill();
    let buffer = node.buffer("b");
    assert!(buffer.late > 0 && buffer.late + buffer.produced == 12_000);
}

#[test]
fn rows_from_elsewhere_are_never_dropped() {
    let node = Node::new();
    node.ingest("s", &readings(-5..0));
    node.record(0..10);
    assert_eq!(node.number("SELECT count(*) AS n FROM s"), 10_005);
}

#[test]
fn rules_replays_and_views_go_on_with_what_is_left() {
    let (node, rules) = (Node::new(), Rules::parse("SELECT RSTREAM(max(v)) FROM s [RANGE 10 SLIDE 10]").unwrap());
    node.record(0..8);
    node.archive.sql().unwrap().query("CREATE MODEL VIEW m AS INTERPOLATE v USING time FROM s").unwrap();
    (8..16).for_each(|first| node.retain(&rules, &readings(1000 * first..1000 * (first + 1))));
    node.retain(&rules, "time,v\n16000,0.5\n");
    assert_eq!(
        node.number("SELECT CAST(min(time) AS BIGINT) AS n FROM m"),
        node.number("SELECT min(time) AS n FROM s")
    );
    let options = WatchOptions { replay: true, ..Default::default() };
    let replayed = node.archive.watch(&rules, &options, |_| Ok(())).unwrap();
    assert_eq!(replayed.rows as i64, node.number("SELECT count(*) AS n FROM s"));
}

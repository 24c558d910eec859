//! The order of delivery and of eviction.

use markhive_live::buffers::{Buffers, Queue};

use crate::{Node, integers, noise, readings};

#[test]
fn a_small_queue_gives_what_a_whole_sort_would_while_rows_come() {
    for (seed, order) in [(1, "DELIVERY ORDER BY v % 50 DESC"), (2, "")] {
        let node = Node::new();
        node.set_query(&format!("SELECT time FROM s EVERY 1 BUFFER IN b {order}"));
        let (mut queue, mut plain, mut made) = (Queue::new(None), Vec::new(), 0);
        for step in 0..60 {
            let draw = noise(seed * 1000 + step);
            if step < 40 && step % 4 == 0 {
                let end = made + 1 + draw % 300;
                node.ingest("s", &readings(made..end));
                node.fill();
                plain.extend(std::mem::replace(&mut made, end)..end);
                plain.sort_by_key(|&time| (if order.is_empty() { 0 } else { -(noise(time) % 50) }, time));
            }
            let Some(rows) = node.seal("b", &mut queue, 1 + draw as usize % 60, 2000) else {
                assert_eq!(plain, [0; 0]);
                continue;
            };
            let mut best = plain[..rows.num_rows()].to_vec();
            best.sort_unstable();
            assert_eq!(integers(&rows, "time"), best, "seed {seed}, step {step}");
            plain.drain(..node.change(|change| change.ledger.settle(draw % 5 > 0)) as usize);
        }
        assert_eq!(node.buffer("b").rows(), plain.len() as u64);
    }
}

#[test]
fn each_trace_goes_coarse_to_fine_across_appends() {
    let node = Node::new();
    node.set_query("SELECT time FROM s WHERE entity = 'a' EVERY 1 BUFFER IN one DELIVERY ORDER BY COARSE TO FINE");
    node.set_query("SELECT entity, time FROM s EVERY 1 BUFFER IN each DELIVERY ORDER BY COARSE TO FINE");
    node.set_query("SELECT time FROM s EVERY 1 BUFFER IN per DELIVERY ORDER BY COARSE TO FINE PER entity");
    for times in [0..3, 3..8] {
        node.ingest("s", &times.fold("entity,time\n".to_owned(), |text, time| text + &format!("a,{time}\nb,{time}\n")));
        node.fill();
    }
    let order = [0, 4, 2, 6, 1, 5, 3, 7];
    assert_eq!(node.delivered("one", "time"), order);
    assert_eq!(node.delivered("each", "time"), order.map(|time| [time; 2]).concat());
    assert_eq!(node.delivered("per", "time"), order.map(|time| [time; 2]).concat());
}

#[test]
fn nulls_go_last_and_a_widened_key_still_compares() {
    let node = Node::new();
    node.set_query("SELECT * FROM s EVERY 1 BUFFER IN b DELIVERY ORDER BY v DESC");
    node.ingest("s", "time,v\n1,5\n2,\n3,7");
    node.fill();
    node.ingest("s", "time,v,extra\n4,6.5,x\n5,9.5,y");
    node.fill();
    assert_eq!(node.delivered("b", "time"), [5, 3, 4, 1, 2]);
}

#[test]
fn a_replaced_query_keeps_its_rows_and_takes_none_twice() {
    let node = Node::new();
    node.set_query("SELECT time, v FROM s EVERY 1 BUFFER IN b");
    node.ingest("s", &readings(0..2));
    node.fill();
    node.set_query("SELECT time FROM s EVERY 1 BUFFER IN b DELIVERY ORDER BY time DESC");
    node.ingest("s", &readings(2..4));
    node.fill();
    assert_eq!(node.delivered("b", "time"), [0, 1, 3, 2]);
}

fn file_bytes(node: &Node) -> u64 {
    let entries = node.archive.storage().manifest().unwrap().entries;
    entries["buffers"].files.values().filter(|file| file.name.ends_with(".rows")).map(|file| file.bytes).sum()
}

#[test]
fn the_oldest_rows_of_the_lowest_priority_are_evicted_and_counted() {
    let node = Node::new();
    node.set_query("SELECT * FROM s WHERE time % 10 = 0 EVERY 1 BUFFER IN high PRIORITY 1");
    node.set_query("SELECT * FROM s WHERE time % 10 = 1 EVERY 1 BUFFER IN rare");
    node.set_query("SELECT * FROM s WHERE time % 10 > 1 EVERY 1 BUFFER IN common DELIVERY ORDER BY v");
    node.change(|change| change.ledger.capacity = 40_000);
    for round in 0..10 {
        node.ingest("s", &readings(round * 1000..(round + 1) * 1000));
        node.fill();
        assert!(file_bytes(&node) <= 40_000);
    }
    assert!(file_bytes(&node) > 30_000);
    assert_eq!(node.waiting("high", "time"), (0..10_000).step_by(10).collect::<Vec<_>>());
    let mut low = [node.waiting("rare", "time"), node.waiting("common", "time")].concat();
    low.sort_unstable();
    assert_eq!(low, (low[0]..10_000).filter(|time| time % 10 > 0).collect::<Vec<_>>());
    assert_eq!(node.buffer("rare").evicted + node.buffer("common").evicted, 9000 - low.len() as u64);

    node.change(|change| change.ledger.capacity = 4096);
    Buffers::make_room(node.archive.storage()).unwrap();
    assert_eq!((node.buffer("common").evicted, node.buffer("rare").evicted), (8000, 1000));
    assert_eq!(node.waiting("high", "time").last(), Some(&9990));
}

#[test]
fn the_space_of_sent_rows_is_used_before_any_row_is_evicted() {
    let node = Node::new();
    node.set_query("SELECT * FROM s EVERY 1 BUFFER IN b DELIVERY ORDER BY v");
    node.ingest("s", &readings(0..5000));
    node.fill();
    let size = file_bytes(&node);
    node.change(|change| change.ledger.capacity = size);
    node.seal("b", &mut Queue::new(None), 3000, 1 << 20);
    node.change(|change| change.ledger.settle(true));
    node.ingest("s", &readings(5000..7000));
    node.fill();
    assert_eq!((node.buffer("b").evicted, node.waiting("b", "time").len()), (0, 4000));
    assert!(file_bytes(&node) <= size);
}

#[test]
fn rows_evicted_while_in_doubt_are_counted_once_either_way() {
    for was_stored in [true, false] {
        let node = Node::new();
        node.set_query("SELECT * FROM s EVERY 1 BUFFER IN b");
        node.change(|change| change.ledger.capacity = 8192);
        node.ingest("s", &readings(0..100));
        node.fill();
        node.seal("b", &mut Queue::new(None), 60, 1 << 20);
        node.ingest("s", &readings(100..5000));
        node.fill();
        let waiting = node.waiting("b", "time");
        assert!(waiting[0] > 100);
        assert_eq!(node.buffer("b").rows(), waiting.len() as u64 + 60);
        node.change(|change| change.ledger.settle(was_stored));
        let (buffer, sent) = (node.buffer("b"), if was_stored { 60 } else { 0 });
        assert_eq!((buffer.sent, buffer.evicted), (sent, 5000 - sent - waiting.len() as u64));
    }
}

#[test]
fn many_small_appends_leave_few_files() {
    let node = Node::new();
    node.set_query("SELECT * FROM s EVERY 1 BUFFER IN b");
    for time in 0..40 {
        node.ingest("s", &readings(time..time + 1));
        node.fill();
    }
    assert!(node.archive.storage().manifest().unwrap().entries["buffers"].files.len() <= 8);
    assert_eq!(node.waiting("b", "time"), (0..40).collect::<Vec<_>>());
    node.archive.verify(None).unwrap();
}

use std::fs::File;
use std::thread;
use std::time::Duration;

use arrow::array::StringArray;
use markhive_ship::protocol::{OUT_OF_STEP, REFUSED};

use super::*;

#[test]
fn a_batch_is_stored_once_even_across_a_restart() {
    let site = Site::new(SPEEDS);
    let mut car = site.node("car");
    car.send(&site, 1, &speeds(1..3)).unwrap();
    assert_refused(car.send(&site, 1, &speeds(1..3)), OUT_OF_STEP, "batch");
    assert_refused(car.send(&site, 3, &speeds(5..6)), OUT_OF_STEP, "batch");

    let site = site.restarted();
    assert_refused(car.send(&site, 2, &speeds(3..4)), OUT_OF_STEP, "session");
    car.hello(&site, Vec::new());
    assert_eq!(car.welcome.committed, 1);
    car.send(&site, 2, &speeds(3..4)).unwrap();
    assert_eq!(site.sql("SELECT * FROM speeds"), "car,1,10 car,2,20 car,3,30");
}

#[test]
fn a_hello_fences_an_upload_that_is_still_on_its_way() {
    let site = Site::new(SPEEDS);
    let (mut car, rows) = (site.node("car"), speeds(1..2));
    let late = car.upload(1, &rows);
    car.hello(&site, Vec::new());
    assert_refused(car.send_as(&site, late, &rows), OUT_OF_STEP, "session");
    car.send(&site, 1, &speeds(7..8)).unwrap();
    assert_eq!(site.sql("SELECT time FROM speeds"), "7");
}

#[test]
fn a_new_archive_counts_from_one_and_the_old_one_s_losses_stay() {
    let site = Site::new(SPEEDS);
    let mut car = site.node("car");
    let backlog = |rows, evicted| vec![Backlog { name: "speeds".into(), rows, evicted, ..Backlog::default() }];
    car.hello(&site, backlog(5, 3));
    car.send(&site, 1, &speeds(1..3)).unwrap();
    assert_eq!(site.counts(), Counts { received: 2, backlog_rows: 3, evicted: 3, ..Counts::default() });

    car.instance = "second".to_owned();
    car.hello(&site, backlog(1, 4));
    assert_eq!(car.welcome.committed, 0);
    car.send(&site, 1, &speeds(3..4)).unwrap();
    assert_eq!(site.counts(), Counts { received: 3, evicted: 7, ..Counts::default() });
}

#[test]
fn a_cut_upload_goes_on_where_it_stopped() {
    let site = Site::new(SPEEDS);
    let (mut car, rows) = (site.node("car"), speeds(0..1000));
    let cut = site.receiver.begin(&car.caller, car.upload(1, &rows)).unwrap();
    cut.add(&rows[..500]).unwrap();
    car.hello(&site, Vec::new());
    assert_refused(cut.add(&rows[500..600]), OUT_OF_STEP, "offset");

    let partial = car.welcome.partial.clone().unwrap();
    assert!(partial.digest == protocol::digest(&rows) && (499..=500).contains(&partial.bytes));
    let rest = Upload { offset: partial.bytes, ..car.upload(1, &rows) };
    car.send_as(&site, rest.clone(), &rows[partial.bytes as usize..]).unwrap();
    assert_eq!(site.sql("SELECT count(*), sum(speed) FROM speeds"), "1000,4995000");

    assert_refused(car.send_as(&site, Upload { batch: 2, ..rest }, &rows[499..]), OUT_OF_STEP, "offset");
    assert_refused(car.send_as(&site, car.upload(2, &rows), &speeds(1..2)), OUT_OF_STEP, "digest");
    car.send(&site, 2, &speeds(1000..1001)).unwrap();
}

/// Sends a batch from each node while the first commit is held up.
fn at_once(site: &Site, batches: &[Vec<u8>]) -> Vec<Result<(), Refusal>> {
    let nodes: Vec<_> = (0..batches.len()).map(|number| site.node(&format!("car{number}"))).collect();
    let lock = File::open(site.folder.path().join("commit.lock")).unwrap();
    lock.lock().unwrap();
    thread::scope(|scope| {
        let sending: Vec<_> =
            nodes.iter().zip(batches).map(|(node, rows)| scope.spawn(move || node.send(site, 1, rows))).collect();
        thread::sleep(Duration::from_secs(1));
        drop(lock);
        sending.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn nodes_that_come_at_once_share_a_commit() {
    // Too few to be merged, so each commit leaves a segment.
    let site = Site::new(SPEEDS);
    assert!(at_once(&site, &vec![speeds(0..10); 7]).iter().all(Result::is_ok));
    assert!(site.archive.segment_files("speeds").unwrap().len() <= 2);
}

#[test]
fn among_a_hundred_one_bad_batch_fails_alone() {
    let site = Site::new(SPEEDS);
    site.node("first").send(&site, 1, &speeds(0..10)).unwrap();
    let mut batches = vec![speeds(0..10); 100];
    batches[40] = packed([("time", integers([1])), ("speed", Arc::new(StringArray::from(vec!["fast"])))]);
    let mut outcomes = at_once(&site, &batches);
    assert_refused(outcomes.remove(40), REFUSED, "`speed`");
    assert!(outcomes.iter().all(Result::is_ok));
    assert_eq!(site.sql("SELECT count(*), count(DISTINCT node), sum(speed) FROM speeds"), "1000,100,45000");
}

#[test]
fn one_server_receives_at_a_time() {
    let site = Site::new(SPEEDS);
    assert!(Receiver::open(&site.archive).err().unwrap().to_string().contains("another server is receiving"));
}

use markhive_ship::protocol::UNAUTHORIZED;

use super::*;

#[test]
fn a_node_gets_the_changes_since_it_last_came() {
    let site = Site::new(SPEEDS);
    let mut car = site.node("car");
    let changes = |car: &Node| -> Vec<_> {
        car.welcome.queries.iter().map(|change| (change.name.clone(), change.text.is_some())).collect()
    };
    assert_eq!(changes(&car), [("speeds".to_owned(), true)]);

    site.portal.add_query(SPEEDS, "query").unwrap();
    car.hello(&site, Vec::new());
    assert_eq!(changes(&car), []);
    assert!(site.portal.status().unwrap().nodes[0].up_to_date);

    site.portal.add_query("SELECT max(speed) AS peak FROM gps BUFFER IN record", "query").unwrap();
    site.portal.drop_query("speeds").unwrap();
    assert!(!site.portal.status().unwrap().nodes[0].up_to_date);
    car.hello(&site, Vec::new());
    assert_eq!(changes(&car), [("record".to_owned(), true), ("speeds".to_owned(), false)]);

    // It had buffered these, and the one-off query's rows have no time.
    car.send(&site, 1, &speeds(1..2)).unwrap();
    let (rows, buffer) = (packed([("peak", integers([90]))]), "record".to_owned());
    car.send_as(&site, Upload { buffer, ..car.upload(2, &rows) }, &rows).unwrap();
    assert_eq!(site.sql("SELECT node, time, speed, peak FROM speeds JOIN record USING (node)"), "car,1,10,90");
}

#[test]
fn a_replaced_query_s_stream_takes_rows_of_both_texts() {
    let site = Site::new(SPEEDS);
    let car = site.node("car");
    site.portal.add_query("SELECT time, heading FROM gps EVERY 5s BUFFER IN speeds", "query").unwrap();
    car.send(&site, 1, &speeds(1..2)).unwrap();
    car.send(&site, 2, &packed([("time", integers([2])), ("heading", integers([90]))])).unwrap();
    assert_eq!(site.sql("SELECT * FROM speeds"), "car,1,10, car,2,,90");
}

#[test]
fn a_revoked_token_stores_nothing_more() {
    let site = Site::new(SPEEDS);
    let (mut car, rows) = (site.node("car"), speeds(2..3));
    car.send(&site, 1, &speeds(1..2)).unwrap();
    let under_way = site.receiver.begin(&car.caller, car.upload(2, &rows)).unwrap();
    under_way.add(&rows).unwrap();
    site.portal.revoke("car").unwrap();
    assert_refused(site.receiver.store(under_way), UNAUTHORIZED, "revoked");

    car.caller = site.receiver.authenticate(&site.portal.add_node("car", false).unwrap()).unwrap();
    car.hello(&site, Vec::new());
    assert_eq!(car.welcome.committed, 1);
    site.portal.add_node("car", true).unwrap();
    assert_refused(car.send(&site, 2, &rows), UNAUTHORIZED, "revoked");
}

#[test]
fn another_node_s_session_is_of_no_use() {
    let site = Site::new(SPEEDS);
    let (car, boat, rows) = (site.node("car"), site.node("boat"), speeds(1..2));
    assert_refused(boat.send_as(&site, car.upload(1, &rows), &rows), protocol::OUT_OF_STEP, "session");
    boat.send(&site, 1, &rows).unwrap();
    assert_eq!(site.sql("SELECT node FROM speeds"), "boat");
}

#[test]
fn no_file_holds_a_token_and_its_hash_is_none() {
    let site = Site::new(SPEEDS);
    let token = site.portal.add_node("car", false).unwrap();
    for file in std::fs::read_dir(site.folder.path()).unwrap() {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap()).contains(&token[4..20]));
    }
    let manifest = std::fs::read_to_string(site.folder.path().join("manifest")).unwrap();
    let hash = &manifest.split_once(r#""sha256":""#).unwrap().1[..64];
    assert_refused(site.receiver.authenticate(hash), UNAUTHORIZED, "unknown");
    assert!(site.receiver.authenticate(&token).is_ok());
}

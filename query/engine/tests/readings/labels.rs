//! Labels from a column and from a stream.

use serde_json::{Value, json};

use super::{Fixture, assert_refused, csv};

/// Each step has a symbol of its own, so the model's emissions show which state had it.
fn labels_of(model: &Value) -> Vec<&str> {
    let (states, p) = (model["states"].as_array().unwrap(), &model["emissions"][0]["p"]);
    let state = |step: usize| (0..states.len()).find(|&state| p[state][step].as_f64().unwrap() > 0.0);
    (0..p[0].as_array().unwrap().len())
        .map(|step| state(step).map_or("", |state| states[state].as_str().unwrap()))
        .collect()
}

const FLAGS: &str = "observe=n:categorical step=1m pseudo-count=0 labels=diary label=activity";

fn diary() -> (Fixture, std::path::PathBuf) {
    let fixture = Fixture::new();
    let rows = csv("time,n", (0..8).map(|minute| format!("2025-03-01 10:0{minute}:30,{minute}")));
    let spells = [
        ("00:10", "05:00", "bed"),
        ("01:20", "01:25", "drink"),
        ("02:50", "03:10", "toilet"),
        ("07:59", "09:00", "10"),
    ];
    let spells = spells.map(|(from, to, what)| format!("2025-03-01 10:{from},2025-03-01 10:{to},{what}"));
    fixture.ingest("diary", &csv("start,stop,activity", spells));
    let log = fixture.ingest("log", &rows);
    (fixture, log)
}

#[test]
fn the_latest_to_start_wins_until_it_ends() {
    let (fixture, log) = diary();
    let model = fixture.fit(log, &format!("{FLAGS} unlabelled=idle")).unwrap();
    assert_eq!(model["states"], json!(["10", "bed", "drink", "idle", "toilet"]));
    assert_eq!(labels_of(&model), ["bed", "drink", "toilet", "toilet", "bed", "idle", "idle", "10"]);
}

#[test]
fn gaps_need_a_decision() {
    let (fixture, log) = diary();
    let parts = ["10:05:00Z", "2 of 8 (25.0%) have none", "--unlabelled NAME", "--unlabelled hidden"];
    assert_refused(fixture.fit(log.clone(), FLAGS), &parts);
    let model =
        fixture.fit(log, "observe=n:categorical step=1m labels=diary label=activity unlabelled=hidden").unwrap();
    assert_eq!(model["states"], json!(["10", "bed", "drink", "toilet"]));
}

#[test]
fn labels_without_ends_hold_until_the_entitys_next() {
    let fixture = Fixture::new();
    fixture.ingest("diary", "entity,time,label,note\nb,0,up,x\na,1,down,x\na,3,up,x\nc,0,unused,x\n");
    let rows = fixture.file("rows.csv", "entity,time,n\na,1,0\na,2,1\na,3,2\nb,1,3\nb,2,4\n");
    let model = fixture.fit(rows, "observe=n:categorical pseudo-count=0 labels=diary label=label").unwrap();
    assert_eq!(labels_of(&model), ["down", "down", "up", "up", "up"]);
    assert_eq!(model["states"], json!(["down", "up"]));
}

#[test]
fn an_empty_cell_is_a_gap_and_numbers_sort_by_value() {
    let fixture = Fixture::new();
    let rows = fixture.file("rows.csv", "time,n,state\n1,0,10\n2,1,\n3,2,9\n");
    let flags = "observe=n:categorical pseudo-count=0 label=state";
    assert_refused(fixture.fit(rows.clone(), flags), &["rows.csv:3:", "33.3%"]);
    let model = fixture.fit(rows, &format!("{flags} unlabelled=idle")).unwrap();
    assert_eq!(model["states"], json!(["9", "10", "idle"]));
    assert_eq!(labels_of(&model), ["10", "idle", "9"]);
}

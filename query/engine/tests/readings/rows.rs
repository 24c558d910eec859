//! Readings where each row is a step.

use markhive_types::{Context, limits};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::json;

use super::{Fixture, assert_same, csv};

#[test]
fn spilling_and_sorting_change_nothing() {
    let (mut fixture, mut rng) = (Fixture::new(), Xoshiro256PlusPlus::seed_from_u64(2));
    let mut time = 0;
    let row = |row: i32| {
        // Even stretches of many lengths, between uneven ones.
        time += if row % 1700 < row / 200 { 3 } else { rng.random_range(1..9) };
        let [state, symbol] = [rng.random_range(0..2), rng.random_range(0..12)];
        format!("{},{time},{state},{},{}.5,{}", 12 - row / 70_000, symbol + state, row % 7, row % 3)
    };
    let mut rows: Vec<_> = (0..280_000).map(row).collect();
    let (header, flags) =
        ("entity,time,state,a,b,c", "observe=a:categorical observe=b observe=c:categorical label=state");
    let expected = fixture.fit(fixture.file("rows.csv", &csv(header, rows.clone())), flags).unwrap();
    assert_eq!(
        expected["emissions"][0]["symbols"].to_string().replace('"', ""),
        json!(Vec::from_iter(0..13)).to_string()
    );

    fixture.context = Context::default().with_memory(limits::LEAST_MEMORY).unwrap();
    rows.shuffle(&mut rng);
    let found = fixture.fit(fixture.file("rows.csv", &csv(header, rows)), flags).unwrap();
    assert_eq!([&found["transition"], &found["emissions"][0]], [&expected["transition"], &expected["emissions"][0]]);
    assert_eq!(found["fitted"]["until"], expected["fitted"]["until"]);
}

#[test]
fn a_selection_equals_a_file_of_just_its_rows() {
    let fixture = Fixture::new();
    let all = (0..3000).map(|row| (row / 1000 + 9, row % 1000));
    let line = |(entity, time): (i32, i32)| {
        format!(
            "{entity},{time},{}",
            if entity == 9 || time < 100 { "unknown" } else { ["x", "y", "x"][time as usize % 3] }
        )
    };
    let wanted = all.clone().filter(|(entity, time)| *entity > 9 && (100..200).contains(time));
    let wanted = fixture.file("wanted.csv", &csv("entity,time,seen", wanted.map(line)));
    fixture.fit(wanted.clone(), "observe=seen").unwrap();
    let (expected, rows) = (fixture.infer(wanted, |_| ()).unwrap(), csv("entity,time,seen", all.map(line)));
    for from in [fixture.ingest("log", &rows), fixture.file("all.csv", &rows)] {
        let found = fixture.infer(from, |options| {
            options.entities = vec!["11".to_owned(), "10".to_owned()];
            (options.since, options.until) = (Some("100".to_owned()), Some("200".to_owned()));
        });
        assert_same(&found.unwrap(), &expected, "");
        assert_eq!(fixture.inferred().steps(), 200);
    }
}

#[test]
fn a_step_with_a_unit_still_turns_numbers_into_times() {
    let fixture = Fixture::new();
    let rows = fixture.file("ada.csv", "epoch,seen\n0,x\n1,y\n4,x\n");
    fixture.fit(rows.clone(), "observe=seen step=30s").unwrap();
    let found = fixture.infer(rows, |options| options.input.start = Some("2025-03-01 22:00".to_owned())).unwrap();
    assert!(found.last().unwrap().0.starts_with("ada,2025-03-01T22:02:00Z"));
    assert_eq!(fixture.inferred().steps(), 3);
}

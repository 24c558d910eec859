//! Alerts, against `infer --lag` and `match` on the same rows.

use markhive_datasets::Building;
use serde_json::Value;

use crate::support::Sandbox;

fn alerts(sandbox: &Sandbox, statement: &str) -> Vec<Value> {
    sandbox.write("rules.sql", format!("CREATE ALERT a AS MATCH {statement};"));
    let lines = sandbox.run("watch rules.sql --source s=readings.csv").stdout;
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// A sandbox with the demo's model, and these rows of entity, time and antenna.
fn with_rows(rows: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("model.json", Building::default().model_json());
    sandbox.write("readings.csv", format!("entity,time,antenna\n{rows}"));
    sandbox
}

#[test]
fn within_one_step_an_alert_is_where_p_rises_past_the_threshold() {
    let building = Building::default();
    let badges = building.simulate(1, 3, 3000);
    let row = |(second, badge): (usize, &markhive_datasets::Badge)| {
        let antenna = badge.readings[second].map_or("", |symbol| &building.symbols()[symbol]);
        format!("{},{second},{antenna}\n", badge.name)
    };
    let seconds = (0..3000).flat_map(|second| badges.iter().map(move |badge| (second, badge)));
    let sandbox = with_rows(&seconds.map(row).collect::<String>());
    for (step, lag, pattern) in [(1, 0, "hall2 hall2"), (1, 7, "hall1 [^hall3]* hall2"), (2, 3, "hall2{2}")] {
        let rule = format!("'{pattern}' ON s USING MODEL 'model.json' WITHIN {step} THRESHOLD 0.3 LAG {lag}");
        let (clause, flag) = if step > 1 { ("STEP 2", "--step 2") } else { ("", "") };
        let mut found = alerts(&sandbox, &format!("{rule} {clause}"));
        found.sort_by_key(|alert| alert["entity"].to_string());
        sandbox.run(&format!("infer hive s --from readings.csv --model model.json --lag {lag} {flag} --replace"));
        let above = sandbox.run(&format!("match hive s '{pattern}' --min-p 0.3 --format jsonl")).stdout;
        let above: Vec<Value> = above.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let time = |row: &Value| row["time"].as_i64().unwrap();
        let follows = |a: &Value, b: &Value| a["entity"] == b["entity"] && time(a) + step == time(b);
        let rises: Vec<_> = above.chunk_by(follows).map(|episode| &episode[0]).collect();
        assert!(rises.len() > 5 && rises.len() == found.len(), "{pattern}: {} and {}", rises.len(), found.len());
        for (alert, rise) in found.iter().zip(rises) {
            assert_eq!((&alert["entity"], &alert["step"]), (&rise["entity"], &rise["time"]));
            assert!((alert["p"].as_f64().unwrap() - rise["p"].as_f64().unwrap()).abs() < 1e-5);
        }
    }
}

#[test]
fn a_gap_ends_a_run_and_its_lag() {
    let sandbox = with_rows("ada,1,antenna1\nben,5,silent\nben,14,silent\nada,50,antenna1\n");
    let rule = "'^ hall1' ON s USING MODEL 'model.json' WITHIN 1 THRESHOLD 1 LAG 5 MAX GAP 10";
    let found: Vec<_> =
        alerts(&sandbox, rule).iter().map(|row| format!("{} {} {}", row["entity"], row["step"], row["time"])).collect();
    assert_eq!(found, [r#""ada" 1 11"#, r#""ben" 5 24"#, r#""ada" 50 50"#]);
}

#[test]
fn odd_readings_are_reported() {
    let rule = "CREATE ALERT a AS MATCH 'hall2' ON s USING MODEL 'model.json' WITHIN 5 THRESHOLD 0.5;";
    for (rows, cause) in [
        ("ada,1,silent\nada,2,aerial\n", "entity `ada` at time 2: `aerial` is not one of the model's symbols"),
        ("ada,1,silent\nada,1,silent\n", "two readings at this time"),
        ("ada,1,antenna8\n", "no chance, even at the start of a run"),
    ] {
        let sandbox = with_rows(rows);
        sandbox.write("rules.sql", rule);
        sandbox.refuses("watch rules.sql --source s=readings.csv", &[cause]);
    }
}

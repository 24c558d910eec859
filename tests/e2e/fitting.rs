//! `fit`, from readings to a model that `infer` takes.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_mentions, assert_near, model, readings};

const EMISSIONS: [[f64; 2]; 2] = [[0.9, 0.1], [0.2, 0.8]];
const IMPROVE: &str = "fit hive e.csv --start start.json --out model.json";
const INFER: &str = "infer hive s --from e.csv --model model.json";

fn prepared(start: &str, readings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("start.json", start);
    sandbox.write("e.csv", readings);
    sandbox
}

fn fitted(sandbox: &Sandbox) -> Value {
    serde_json::from_slice(&std::fs::read(sandbox.path("model.json")).unwrap()).unwrap()
}

fn numbers(value: &Value) -> Vec<f64> {
    value.as_array().map_or_else(|| vec![value.as_f64().unwrap()], |items| items.iter().flat_map(numbers).collect())
}

#[test]
fn labels_are_counted_and_the_fit_is_scored() {
    let sandbox = Sandbox::new();
    sandbox.write("e.csv", "time,seen,truth\n1,x,a\n2,x,a\n3,y,a\n4,y,b\n5,y,b\n");
    sandbox.run("ingest hive log e.csv");
    let printed = sandbox.run("fit hive log --observe seen --label truth --out model.json");
    assert_near(&numbers(&fitted(&sandbox)["transition"]), &[0.6, 0.4, 1.0 / 3.0, 2.0 / 3.0]);
    assert_near(&numbers(&fitted(&sandbox)["emissions"][0]["p"]), &[0.6, 0.4, 0.25, 0.75]);
    let figure = |name| printed.figure(name);
    let deviance = -2.0 * figure("log-likelihood");
    assert_near(&[figure("AIC"), figure("BIC")], &[deviance + 2.0 * 5.0, deviance + 5.0 * 5f64.ln()]);
    sandbox.run("infer hive s --from log --model model.json");
}

#[test]
fn a_state_that_is_never_left_keeps_a_valid_row() {
    let sandbox = prepared(&model([0.5; 2], [[0.5; 2]; 2], [[1.0, 0.0], [0.0, 1.0]]), &readings("xxy"));
    assert_mentions(&sandbox.run(&format!("{IMPROVE} --iterations 1")).stderr, &["`b`"]);
    assert_near(&numbers(&fitted(&sandbox)["transition"]), &[0.5; 4]);
    sandbox.run(INFER);
    sandbox.assert_matches("hive s 'a a b'", "p", &[1.0]);
}

#[test]
fn forbidden_moves_stay_forbidden_whatever_the_pseudo_count() {
    let sandbox = prepared(&model([1.0, 0.0], [[0.5, 0.5], [0.0, 1.0]], EMISSIONS), &readings("xxyxyy"));
    sandbox.run(&format!("{IMPROVE} --pseudo-count 1"));
    assert_eq!(numbers(&fitted(&sandbox)["transition"][1]), [0.0, 1.0]);
    assert_eq!(numbers(&fitted(&sandbox)["initial"]), [1.0, 0.0]);
}

#[test]
fn rounds_over_unequal_sequences_never_lower_the_likelihood() {
    let start = model([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], EMISSIONS);
    let sandbox = prepared(&start, "entity,time,seen\np,1,x\np,2,y\nq,1,x\nq,2,y\nq,3,x\n");
    let mut before = -3.782471;
    for rounds in 1..5 {
        let claimed = sandbox.run(&format!("{IMPROVE} --iterations {rounds}")).figure("log-likelihood");
        assert_near(&[sandbox.run(&format!("{INFER} --replace")).figure("log-likelihood")], &[claimed]);
        assert!(claimed > before, "{claimed} after {before}");
        before = claimed;
    }
}

#[test]
fn a_symbol_that_fitting_never_saw_is_named() {
    let sandbox = prepared("", &readings("xyxyz"));
    sandbox.run("fit hive e.csv --observe seen --states 2 --until 5 --out model.json");
    assert_eq!(fitted(&sandbox)["emissions"][0]["symbols"], json!(["x", "y"]));
    sandbox.refuses(INFER, &["e.csv:6:", "`z`", "time 5"]);
}

#[test]
fn a_seed_gives_the_same_model_again() {
    let sandbox = prepared("", &readings(&"xxxxyxyyyyy".repeat(20)));
    let fit = || {
        sandbox.run("fit hive e.csv --observe seen --states 3 --seed 7 --restarts 3 --out model.json");
        fitted(&sandbox)
    };
    assert_eq!(fit(), fit());
    assert!(!sandbox.path("hive").exists());
}

#[test]
fn the_model_is_written_over_neither_the_archive_nor_the_readings() {
    let sandbox = prepared("", &readings("xyx"));
    sandbox.run("ingest hive log e.csv");
    let before = sandbox.files("hive");
    for name in before.keys() {
        sandbox.refuses(&format!("fit hive log --observe seen --states 2 --out hive/{name}"), &["in the archive"]);
    }
    assert_eq!(sandbox.files("hive"), before);
    sandbox.refuses("fit hive e.csv --observe seen --states 2 --out ./e.csv", &["holds the readings"]);
}

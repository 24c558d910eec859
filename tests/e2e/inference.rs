//! Faults that other systems have had in smoothing and storing, each with figures from an outside calculation.

use markhive_datasets::random::{Random, RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::support::{PROMISE, Sandbox, assert_mentions, assert_near, lines, model, readings};

const EMISSIONS: [[f64; 2]; 2] = [[0.9, 0.1], [0.2, 0.8]];
const INFER: &str = "infer hive s --from e.csv --model model.json";

fn usual_model() -> String {
    model([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], EMISSIONS)
}

fn prepared(model: &str, readings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("model.json", model);
    sandbox.write("e.csv", readings);
    sandbox
}

#[track_caller]
fn inferred(model: &str, readings: &str, log_likelihood: f64) -> Sandbox {
    let sandbox = prepared(model, readings);
    assert_near(&[sandbox.run(INFER).figure("log-likelihood")], &[log_likelihood]);
    sandbox
}

fn three_steps() -> Sandbox {
    inferred(&usual_model(), &readings("xyx"), -2.217050)
}

#[test]
fn marginals_are_not_multiplied_as_if_independent() {
    let sandbox = three_steps();
    sandbox.assert_matches("hive s a", "p", &[0.810521, 0.259708, 0.792344]);
    sandbox.assert_matches("hive s 'a a a'", "p", &[0.218617]);
    sandbox.assert_matches("hive s 'a b | b a' --per all", "expected", &[1.169155]);

    sandbox.run("export hive s --marginals m.csv");
    sandbox.refuses("import hive plain --marginals m.csv", &["--transitions", "--matrix", "--independent"]);
    sandbox.run("import hive plain --marginals m.csv --independent");
    sandbox.assert_matches("hive plain 'a a a'", "p", &[0.166787]);

    sandbox.write("matrix.csv", "a,b\n0.7,0.3\n0.4,0.6\n");
    sandbox.run("import hive recovered --marginals m.csv --matrix matrix.csv");
    sandbox.assert_matches("hive recovered 'a a a'", "p", &[0.218617]);
}

#[test]
fn stored_moves_are_the_posteriors_and_not_the_models() {
    let rows = three_steps().rows("export hive s --transitions -");
    assert_eq!([&rows[0]["time"], &rows[0]["from"], &rows[0]["to"]], ["2", "a", "a"]);
    assert_near(&[rows[0].number("p")], &[0.295413]);
}

#[test]
fn three_steps_have_two_joint_tables() {
    let sandbox = three_steps();
    assert_eq!(sandbox.column("export hive s --transitions -", "time"), [[2.0; 4], [3.0; 4]].concat());
    for (pair, joints) in [
        ("a a", [0.239438, 0.237125]),
        ("a b", [0.571082, 0.022583]),
        ("b a", [0.020270, 0.555219]),
        ("b b", [0.169210, 0.185073]),
    ] {
        sandbox.assert_matches(&format!("hive s '{pair}'"), "p", &joints);
        assert_eq!(sandbox.column(&format!("match hive s '{pair}'"), "time"), [2.0, 3.0]);
    }
}

#[test]
fn a_long_run_does_not_underflow() {
    let sandbox = inferred(&usual_model(), &readings(&"xy".repeat(1000)), -1695.760515);
    sandbox.assert_matches("hive s '^ .+ $'", "p", &[1.0]);
}

#[test]
fn a_far_outlier_does_not_underflow() {
    let mut model: Value = serde_json::from_str(&usual_model()).unwrap();
    model["emissions"] =
        json!([{ "type": "gaussian", "columns": ["v"], "mean": [[0], [1]], "covariance": [[[1]], [[1]]] }]);
    let sandbox = inferred(&model.to_string(), "time,v\n1,0\n2,50\n3,0\n", -1204.648296);
    sandbox.assert_matches("hive s a", "p", &[0.552881, 0.523616]);
    for (method, tolerance) in [("--lag 0", PROMISE), ("--particles 5000", 0.1)] {
        let found = sandbox.run(&format!("{INFER} --replace {method}")).figure("log-likelihood");
        assert!((found + 1204.648296).abs() < tolerance, "{method}: {found}");
    }
}

#[test]
fn forbidden_moves_stay_exactly_impossible() {
    let model = model([1.0, 0.0], [[0.5, 0.5], [0.0, 1.0]], EMISSIONS);
    let sandbox = inferred(&model, &readings("xyx"), 0.09675f64.ln());
    sandbox.assert_matches("hive s a", "p", &[1.0, 0.255814, 0.209302]);
    sandbox.assert_matches("hive s 'a b a' --min-p 0", "p", &[]);
}

#[test]
fn time_advances_over_a_missing_reading() {
    let sandbox = inferred(&usual_model(), &readings("x y"), 0.2363f64.ln());
    sandbox.assert_matches("hive s a", "p", &[0.852391, 0.537876, 0.157004]);
}

#[test]
fn an_unknown_symbol_is_named_with_its_step() {
    prepared(&usual_model(), &readings("xz")).refuses(INFER, &["e.csv:3:", "`z`", "time 2"]);
}

#[test]
fn an_impossible_reading_is_named_with_its_step() {
    let model = model([1.0, 0.0], [[1.0, 0.0], [0.0, 1.0]], [[1.0, 0.0], [0.0, 1.0]]);
    prepared(&model, &readings("xxyx")).refuses(INFER, &["e.csv:4:", "time 3", "no chance"]);
}

#[test]
fn filtered_values_have_not_seen_the_future() {
    let sandbox = prepared(&usual_model(), &readings("xy"));
    sandbox.run(&format!("{INFER} --lag 0"));
    sandbox.assert_matches("hive s a", "p", &[0.870968, 0.196172]);
    sandbox.write("e.csv", "time,seen\n3,x\n");
    sandbox.run(&format!("{INFER} --append"));
    sandbox.assert_matches("hive s a", "p", &[0.870968, 0.196172, 0.792344]);
    sandbox.assert_matches("hive s 'a a a'", "p", &[0.218617]);
    assert_mentions(&sandbox.run("info hive s").stdout, &["filtered"]);
    sandbox.refuses("match hive s 'a $'", &["filtered"]);
    sandbox.refuses("match hive s a --per all", &["filtered"]);
}

#[test]
fn particles_that_lose_track_say_where_and_store_nothing() {
    let model = model([1.0, 1e-12], [[1.0, 0.0], [0.0, 1.0]], [[1.0, 0.0], [0.5, 0.5]]);
    let sandbox = prepared(&model, &readings("xxy"));
    sandbox.refuses(&format!("{INFER} --particles 2"), &["entity `e`", "time 3", "lost track"]);
    sandbox.run(INFER);
    sandbox.assert_matches("hive s 'b b b'", "p", &[1.0]);
}

#[test]
fn bench_digests_the_marginals_and_creates_no_archive() {
    let sandbox = prepared(&usual_model(), &readings("xyx"));
    let line: Value = serde_json::from_str(&sandbox.run(&format!("bench {INFER}")).stdout).unwrap();
    assert_near(&["steps", "rows", "total"].map(|key| line[key].as_f64().unwrap()), &[3.0, 6.0, 3.0]);
    assert!(line["seconds"].as_f64().unwrap() > 0.0 && line["steps_per_s"].as_u64().unwrap() > 0);
    assert!(!sandbox.path("hive").exists());
}

#[test]
fn each_sequence_restarts_the_chain() {
    for key in ["entity", "run"] {
        let readings = format!("{key},time,seen\nq,5,x\np,1,x\nq,3,x\np,2,y\nq,4,y\n");
        inferred(&usual_model(), &readings, -3.782471).assert_matches("hive s 'a a a'", "p", &[0.218617]);
    }
    inferred(&usual_model(), &readings("xyxyx"), -3.914644);
}

#[test]
fn an_append_revises_a_run_or_starts_one_after_a_gap() {
    let sandbox = inferred(&usual_model(), &readings("xy"), 0.209f64.ln());
    sandbox.write("e.csv", "time,seen\n3,x\n");
    sandbox.run(&format!("{INFER} --append"));
    sandbox.assert_matches("hive s a", "p", &[0.810521, 0.259708, 0.792344]);
    sandbox.write("e.csv", "time,seen\n6,x\n7,y\n8,x\n");
    sandbox.run(&format!("{INFER} --append --max-gap 2"));
    sandbox.assert_matches("hive s 'a a a'", "p", &[0.218617; 2]);
}

#[test]
fn five_states_take_at_most_48_bytes_a_step() {
    let rng = &mut Random::seed_from_u64(5);
    let moves = std::array::from_fn(|from| std::array::from_fn(|to| if from == to { 0.8 } else { 0.05 }));
    let model = model([0.2; 5], moves, [0.02, 0.2, 0.5, 0.8, 0.98].map(|x| [x, 1.0 - x]));
    let mut symbol = "x";
    let rows = (0..20_000).map(|step| {
        if rng.random_bool(0.2) {
            symbol = if symbol == "x" { "y" } else { "x" };
        }
        format!("night{},{},{symbol}", step / 1000, step % 1000)
    });
    let sandbox = prepared(&model, &lines("entity,time,seen", rows));
    for layout in ["separated", "interleaved"] {
        sandbox.run(&format!("{INFER} --replace --layout {layout}"));
        let bytes: usize = sandbox.files("hive").values().map(Vec::len).sum();
        assert!(bytes <= 48 * 20_000, "{layout}: {bytes} bytes");
    }
}

//! Rounded probabilities, other weights, and log scores.

use crate::support::{Sandbox, lines};

const IMPORT: &str = "import hive s --independent --marginals m.csv";

#[test]
fn rounded_probabilities_load_and_do_not_leak() {
    let sandbox = Sandbox::new();
    sandbox.write("m.csv", lines("a,b,c", (0..10_000).map(|_| "0.3333,0.3333,0.3333".to_owned())));
    sandbox.run(IMPORT);
    sandbox.assert_matches("hive s '^ [a b c]+ $'", "p", &[1.0]);
}

#[test]
fn other_weights_need_normalize() {
    let sandbox = Sandbox::new();
    sandbox.write("m.csv", "entity,time,a,b\nbob,6,0.5,0.5\nbob,7,0.5,0.3\nbob,8,30,10\n");
    sandbox.refuses(IMPORT, &["m.csv:3:", "`bob`", "time 7", "sum to 0.8", "--normalize"]);
    sandbox.run(&format!("{IMPORT} --normalize"));
    sandbox.assert_matches("hive s a", "p", &[0.5, 0.625, 0.75]);
}

#[test]
fn log_scores_need_logits() {
    let sandbox = Sandbox::new();
    sandbox.write("m.csv", "a,b\n-1000,-1001\n0,0\n0,-inf\n800,802\n");
    sandbox.refuses(IMPORT, &["m.csv:2:", "--logits"]);
    sandbox.run(&format!("{IMPORT} --logits"));
    sandbox.assert_matches("hive s a", "p", &[0.731059, 0.5, 1.0, 0.119203]);
}

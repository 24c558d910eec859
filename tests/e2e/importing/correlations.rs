//! Correlations from a matrix, given or estimated.

use markhive_datasets::random::{Random, RngExt, SeedableRng};
use serde_json::json;

use crate::support::{Sandbox, assert_mentions, lines, model, readings};

#[test]
fn a_matrix_matches_by_name_in_any_dress() {
    let sandbox = Sandbox::new();
    sandbox.write("m.csv", "a,b\n0.5,0.5\n0.55,0.45\n");
    for matrix in [
        "a,b\n0.7,0.3\n0.4,0.6\n",
        "b,a\n0.6,0.4\n0.3,0.7\n",
        ",a,b\nb,0.4,0.6\na,0.7,0.3\n",
        ",a,b\n0,0.7,0.3\n1,0.4,0.6\n",
        "0.7 0.3\n0.4 0.6\n",
        "FROM,A,B\na,0.7,0.3\nb,0.4,0.6\n",
    ] {
        sandbox.write("matrix.csv", matrix);
        sandbox.run("import hive s --replace --marginals m.csv --matrix matrix.csv");
        sandbox.assert_matches("hive s 'a a'", "p", &[0.35]);
    }
}

#[test]
fn a_marginal_that_the_matrix_cannot_reach_is_moved_a_little_or_refused() {
    let sandbox = Sandbox::new();
    let import = "import hive s --replace --marginals m.csv --matrix matrix.csv";
    sandbox.write("matrix.csv", "a,b\n0.5,0.5\n0,1\n");
    sandbox.write("m.csv", "a,b\n0.5,0.5\n0.51,0.49\n");
    assert_mentions(&sandbox.run(import).stderr, &["moved by at most 1.0e-2"]);
    sandbox.assert_matches("hive s a", "p", &[0.5, 0.5]);
    sandbox.assert_matches("hive s 'b a' --min-p 0", "p", &[]);
    sandbox.write("m.csv", "a,b\n0.5,0.5\n0.6,0.4\n");
    sandbox.refuses(import, &["m.csv:3:", "the matrix allows"]);
}

#[test]
fn an_estimated_matrix_counts_bouts_far_better_than_independence() {
    let (sandbox, rng) = (Sandbox::new(), &mut Random::seed_from_u64(3));
    let mut is_a = true;
    let symbols = (0..20_000).map(|_| {
        is_a ^= rng.random_bool(0.02);
        if is_a == rng.random_bool(0.8) { 'x' } else { 'y' }
    });
    sandbox.write("e.csv", readings(&symbols.collect::<String>()));
    sandbox.write("model.json", model([0.5; 2], [[0.98, 0.02], [0.02, 0.98]], [[0.8, 0.2], [0.2, 0.8]]));
    sandbox.run("infer hive exact --from e.csv --model model.json");
    sandbox.run("export hive exact --marginals m.parquet");
    sandbox.run("import hive estimated --marginals m.parquet --matrix estimate");
    sandbox.run("import hive independent --marginals m.parquet --independent");
    let [exact, estimated, independent] = ["exact", "estimated", "independent"]
        .map(|stream| sandbox.column(&format!("match hive {stream} 'a b' --per all"), "expected")[0]);
    assert!((estimated / exact - 1.0).abs() < 0.02 && independent > 2.0 * exact, "{exact} {estimated} {independent}");
    assert_eq!(sandbox.info("hive estimated")["correlations"], json!(["estimated"]));
}

#[test]
fn transitions_may_come_in_several_files() {
    let sandbox = Sandbox::new();
    for (entity, stay) in [("ann", 0.75), ("bob", 0.25)] {
        sandbox.write(&format!("m/{entity}.csv"), format!("a,b\n1,0\n{stay},{}\n", 1.0 - stay));
        let rows = [format!("1,a,a,{stay}"), format!("1,a,b,{}", 1.0 - stay)];
        sandbox.write(&format!("t/{entity}.csv"), lines("time,from,to,p", rows));
    }
    sandbox.run("import hive s --marginals m/ann.csv m/bob.csv --transitions t/ann.csv t/bob.csv");
    assert_eq!(sandbox.csv("match hive s 'a a'"), "entity,time,p\nann,1,0.75\nbob,1,0.25\n");
}

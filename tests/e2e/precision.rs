//! The ways in which stored probabilities could drift from the exact ones.

use markhive_datasets::random::Run;

use crate::support::{Sandbox, lines, model, readings};

const UNINFORMATIVE: [[f64; 2]; 2] = [[0.5, 0.5]; 2];

fn infer(sandbox: &Sandbox, model: &str, symbols: &str) {
    sandbox.write("model.json", model);
    sandbox.write("e.csv", readings(symbols));
    sandbox.run("infer hive inferred --from e.csv --model model.json --replace");
}

/// Stores one two-state chain in each way that keeps correlations, and gives the streams' names.
fn store(sandbox: &Sandbox, first: [f64; 2], moves: [[f64; 2]; 2], steps: usize) -> [&'static str; 3] {
    let run = Run::steady(&first, &moves.map(Vec::from), steps);
    let pair = |p: &[f64]| format!("{},{}", p[0], p[1]);
    let names = ["a", "b"];
    let transitions = (1..steps)
        .flat_map(|step| run.moves(step).map(move |(from, to, p)| format!("{step},{},{},{p}", names[from], names[to])));
    sandbox.write("m.csv", lines("a,b", run.marginals.iter().map(|p| pair(p))));
    sandbox.write("t.csv", lines("time,from,to,p", transitions));
    sandbox.write("matrix.csv", lines("a,b", moves.map(|p| pair(&p))));
    sandbox.run("import hive given --marginals m.csv --transitions t.csv");
    sandbox.run("import hive recovered --marginals m.csv --matrix matrix.csv");
    infer(sandbox, &model(first, moves, UNINFORMATIVE), &"x".repeat(steps));
    ["given", "recovered", "inferred"]
}

#[test]
fn correlations_in_f32_do_not_drift() {
    // As f32, each row sums to 1 - 2.2e-8, which would lose 4e-4 in all.
    let sandbox = Sandbox::new();
    for stream in store(&sandbox, [0.7, 0.3], [[0.9, 0.1], [0.1, 0.9]], 20_000) {
        sandbox.assert_matches(&format!("hive {stream} '^ a .* $'"), "p", &[0.7]);
        sandbox.assert_matches(&format!("hive {stream} '^ a (. .)* b $' --per all"), "p_any", &[0.35]);
    }
}

#[test]
fn a_stay_that_rounds_to_one_in_f32_still_leaks() {
    let (sandbox, stay) = (Sandbox::new(), 1.0 - 2.9e-8);
    // The way back keeps the marginal steady, so that it does not give the leak away.
    for stream in store(&sandbox, [0.9, 0.1], [[stay, 1.0 - stay], [9.0 * 2.9e-8, 1.0 - 9.0 * 2.9e-8]], 3000) {
        let p = 0.9 * stay.powi(2999);
        sandbox.assert_matches(&format!("hive {stream} 'a{{3000}}'"), "p", &[p]);
        sandbox.assert_matches(&format!("hive {stream} 'a{{3000}}' --per all"), "p_any", &[p]);
    }
}

#[test]
fn a_certain_state_keeps_its_tiny_weight() {
    let sandbox = Sandbox::new();
    // The readings favour `c` by 1e71 a step, but it is two moves away.
    let moves = [[0.5, 0.5, 0.0], [0.0, 0.5, 0.5], [0.0, 0.0, 1.0]];
    infer(&sandbox, &model([1.0, 0.0, 0.0], moves, [[1.0, 1e-71], [1.0, 1e-71], [0.0, 1.0]]), "xyyy");
    sandbox.assert_matches("hive inferred '^ a b c+ $'", "p", &[1.0]);

    // The states are even: `a` by its prior, and `b` by the last reading.
    infer(&sandbox, &model([1.0, 1e-71], [[1.0, 0.0], [0.0, 1.0]], [[1.0, 1e-71], [0.0, 1.0]]), "  y");
    sandbox.assert_matches("hive inferred 'a a a'", "p", &[0.5]);
    sandbox.assert_matches("hive inferred 'b b b'", "p", &[0.5]);
}

#[test]
fn negligible_leaks_add_up() {
    let (sandbox, stay) = (Sandbox::new(), 1.0 - 5e-9);
    for stream in store(&sandbox, [1.0, 0.0], [[stay, 1.0 - stay], [0.0, 1.0]], 100_000) {
        let leaked = 1.0 - stay.powi(99_999);
        sandbox.assert_matches(&format!("hive {stream} 'b $' --min-p 0"), "p", &[leaked]);
        sandbox.assert_matches(&format!("hive {stream} 'a b' --per all"), "p_any", &[leaked]);
    }
}

#[test]
fn a_state_at_4e_14_can_become_certain() {
    let sandbox = Sandbox::new();
    // Each `x` costs `b` a factor of ten, and only `b` can emit the `y` that comes blocks later.
    let symbols = "x".repeat(14) + &" ".repeat(3000) + "y";
    infer(&sandbox, &model([0.2, 0.8], [[1.0, 0.0], [0.0, 1.0]], [[1.0, 0.0], [0.1, 0.9]]), &symbols);
    sandbox.assert_matches("hive inferred '^ b+ $'", "p", &[1.0]);
}

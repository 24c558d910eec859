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

/// Many runs in which `a` is rare, and leads to `b` a little more often than the other states do.
#[test]
fn small_errors_do_not_add_up_over_many_runs() {
    let (runs, rare, share) = (3000, 1e-4, 0.50045);
    let y = rare * share + (1.0 - rare) * 0.5;
    let (mut marginals, mut transitions) = (Vec::new(), Vec::new());
    for (time, step) in (0..runs).flat_map(|run| (0..66).map(move |step| (run * 1000 + step, step))) {
        let (marginal, moves): (_, &[&str]) = match step {
            0 => ([rare, 0.0, 1.0 - rare, 0.0], &[]),
            1 => ([0.0, 0.0, 1.0 - y, y], &["a,y,0.50045", "a,x,0.49955", "x,x,0.5", "x,y,0.5"]),
            64 => ([0.0, y, 1.0 - y, 0.0], &["x,x,1", "y,b,1"]),
            65 => ([0.0, 0.0, 1.0, 0.0], &["x,x,1", "b,x,1"]),
            _ => ([0.0, 0.0, 1.0 - y, y], &["x,x,1", "y,y,1"]),
        };
        marginals.push(format!("{time},{}", marginal.map(|p| p.to_string()).join(",")));
        transitions.extend(moves.iter().map(|row| format!("{time},{row}")));
    }
    let sandbox = Sandbox::new();
    sandbox.write("m.csv", lines("time,a,b,x,y", marginals));
    sandbox.write("t.csv", lines("time,from,to,p", transitions));
    sandbox.run("import hive s --marginals m.csv --transitions t.csv");
    sandbox.assert_matches("hive s 'a .* b' --per all", "p_any", &[1.0 - f64::powi(1.0 - rare * share, runs)]);
}

#[test]
fn a_marginal_that_rounds_to_one_does_not_reset_a_loop() {
    let (runs, leak) = (2000, 2e-8);
    let row = |run: i32, step| match step {
        0 => format!("{run},1,0,0,0"),
        20 => format!("{run},0,0,{},{leak}", 1.0 - leak),
        63 => format!("{run},0,1,0,0"),
        _ => format!("{run},0,0,0,1"),
    };
    let sandbox = Sandbox::new();
    sandbox.write("e.csv", lines("run,a,b,c,x", (2..runs + 2).flat_map(|run| (0..64).map(move |step| row(run, step)))));
    sandbox.run("import hive s --marginals e.csv --independent");
    sandbox.assert_matches("hive s 'a [^c]* b' --per all", "p_any", &[1.0 - f64::powi(1.0 - leak, runs)]);
}

#[test]
fn thousands_of_independent_states_still_sum_to_one_at_the_edge_of_a_block() {
    let sandbox = Sandbox::new();
    let states = |time| if time == 1023 { 9000 } else { 1 };
    let rows = (0..1026).flat_map(|time| (0..states(time)).map(move |state| format!("{time},s{state},1")));
    sandbox.write("e.csv", lines("time,state,p", rows));
    sandbox.run("import hive s --marginals e.csv --independent --normalize");
    sandbox.assert_matches("hive s '. .' --since 1024", "p", &[1.0, 1.0]);
}

#[test]
fn pruning_does_not_add_up_over_many_short_runs() {
    let (sandbox, runs, rare) = (Sandbox::new(), 20_000, 4e-7);
    sandbox.write("model.json", model([1.0 - rare, rare], [[1.0, 0.0], [0.0, 1.0]], UNINFORMATIVE));
    sandbox.write("e.csv", lines("run,seen", (0..runs).map(|run| format!("{run},x"))));
    sandbox.run("infer hive s --from e.csv --model model.json");
    sandbox.assert_matches("hive s b --per all", "p_any", &[1.0 - f64::powi(1.0 - rare, runs)]);
}

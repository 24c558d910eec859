//! Counted repeats answer without an exponential automaton.

use crate::support::{Sandbox, lines};

const STEPS: usize = 3200;

/// Independent steps, whose answers have closed forms.
fn steady(a: f64, b: f64) -> Sandbox {
    let sandbox = Sandbox::new();
    let row = format!("{a},{b},{:.6}", (1.0 - a - b).abs());
    sandbox.write("e.csv", lines("a,b,c", std::iter::repeat_n(row, STEPS)));
    sandbox.run("import hive s --marginals e.csv --independent");
    sandbox
}

#[test]
fn a_fixed_gap_gives_p_and_refuses_p_any() {
    let sandbox = steady(0.5, 0.25);
    sandbox.assert_matches("hive s 'a .{20} b'", "p", &[0.125; STEPS - 21]);
    sandbox.refuses("match hive s 'a .{20} b' --per all", &["limit of 100000", "leave out --per"]);
}

#[test]
fn a_gap_of_up_to_600_gives_both() {
    let (a, b) = (0.001f64, 0.0005);
    let sandbox = steady(a, b);
    let p: Vec<_> = (1..STEPS as i32).map(|before| b * (1.0 - (1.0 - a).powi(before.min(601)))).collect();
    sandbox.assert_matches("hive s 'a .{0,600} b' --min-p 0", "p", &p);

    // The paths with no match yet, by how long ago their last `a` was. The rest have none that can still count.
    let (mut waiting, mut p_any) = (vec![0.0; 601], 0.0);
    for _ in 0..STEPS {
        let unmatched = 1.0 - p_any;
        p_any += b * waiting.iter().sum::<f64>();
        waiting.iter_mut().for_each(|mass| *mass *= 1.0 - a - b);
        waiting.rotate_right(1);
        waiting[0] = a * unmatched;
    }
    sandbox.assert_matches("hive s 'a .{0,600} b' --per all", "p_any", &[p_any]);
}

#[test]
fn a_stay_of_3000_gives_both() {
    let sandbox = steady(0.9995, 0.0005);
    let p = 0.9995f64.powi(3000);
    sandbox.assert_matches("hive s 'a{3000}'", "p", &[p; STEPS - 2999]);
    // The first match starts the run, or follows a `b`.
    sandbox.assert_matches("hive s 'a{3000}' --per all", "p_any", &[p * (1.0 + 0.0005 * (STEPS - 3000) as f64)]);
}

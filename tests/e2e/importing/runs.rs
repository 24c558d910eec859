//! Where runs start. No match spans two.

use crate::support::{Sandbox, lines};

const IMPORT: &str = "import hive s --replace --marginals m.csv";

fn with_times(times: &[i64]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("m.csv", lines("entity,time,a", times.iter().map(|time| format!("bob,{time},1"))));
    sandbox
}

fn times_of(sandbox: &Sandbox, pattern: &str) -> Vec<f64> {
    sandbox.column(&format!("match hive s '{pattern}'"), "time")
}

#[test]
fn a_long_gap_needs_a_decision() {
    let sandbox = with_times(&[1, 2, 3, 50, 51]);
    let import = format!("{IMPORT} --independent");
    sandbox.refuses(&import, &["m.csv:5:", "a gap of 47", "--max-gap 10", "--max-gap none"]);
    sandbox.run(&format!("{import} --max-gap 46"));
    assert_eq!(times_of(&sandbox, "a a"), [2.0, 3.0, 51.0]);
    assert_eq!(times_of(&sandbox, "^ a | a $"), [1.0, 3.0, 50.0, 51.0]);
    for joining in ["47", "none"] {
        sandbox.run(&format!("{import} --max-gap {joining}"));
        assert_eq!(times_of(&sandbox, "a a"), [2.0, 3.0, 50.0, 51.0]);
    }
}

#[test]
fn a_run_column_overrules_the_gaps() {
    let sandbox = Sandbox::new();
    sandbox.write("m.csv", "time,run,a\n1,mon,1\n2,mon,1\n3,tue,1\n4,tue,1\n99,tue,1\n");
    sandbox.run(&format!("{IMPORT} --independent"));
    assert_eq!(times_of(&sandbox, "a a"), [2.0, 4.0, 99.0]);
}

#[test]
fn a_state_may_be_called_run() {
    let sandbox = Sandbox::new();
    sandbox.write("m.csv", "time,walk,run\n1,0.5,0.5\n2,0.2,0.8\n");
    sandbox.run(&format!("{IMPORT} --independent"));
    sandbox.assert_matches("hive s 'walk run'", "p", &[0.4]);
}

#[test]
fn a_step_without_transitions_starts_a_run_only_after_a_gap() {
    let sandbox = with_times(&[1, 2, 3, 5, 6]);
    let transitions =
        |times: &[i64]| lines("entity,time,from,to,p", times.iter().map(|time| format!("bob,{time},a,a,1")));
    sandbox.write("t.csv", transitions(&[2, 3, 6]));
    sandbox.run(&format!("{IMPORT} --transitions t.csv"));
    assert_eq!(times_of(&sandbox, "^ a"), [1.0, 5.0]);
    sandbox.write("t.csv", transitions(&[2, 5, 6]));
    sandbox.refuses(&format!("{IMPORT} --transitions t.csv"), &["m.csv:4:", "no transitions"]);
}

#[test]
fn an_append_moves_the_end_of_a_run_and_remembers_the_max_gap() {
    let sandbox = with_times(&[1, 2]);
    sandbox.run(&format!("{IMPORT} --independent --max-gap 2"));
    assert_eq!(times_of(&sandbox, "a $"), [2.0]);
    sandbox.write("more.csv", "entity,time,a\nbob,3,1\nbob,6,1\n");
    sandbox.run("import hive s --append --marginals more.csv --independent");
    assert_eq!(times_of(&sandbox, "a $"), [3.0, 6.0]);
}

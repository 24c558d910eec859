//! Faults in a query: those in its pattern are pointed at.

use crate::support::Sandbox;

fn rooms() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("bob.csv", "hall,office,café\n0.5,0.5,0\n0.2,0.3,0.5\n");
    sandbox.run("import hive rooms --marginals bob.csv --independent --group work=office");
    sandbox
}

#[test]
fn carets_point_at_the_fault() {
    let sandbox = rooms();
    for (pattern, carets, cause) in [
        ("hall ofice", "     ^^^^^", "did you mean `office`?"),
        ("café hal", "     ^^^", "did you mean `hall`?"),
        ("hall @wrk", "     ^^^^", "no group `wrk`"),
        ("hall (office", "     ^", "never closed"),
        ("hall )", "     ^", "closes nothing"),
        ("[hall office", "^", "never closed"),
        ("hall \"office", "     ^", "never closed"),
        ("hall{3,1}", "    ^^^^^", "above its second"),
        ("hall{5m}", "    ^^^^", "--step"),
        ("* hall", "^", "expected a state"),
        ("hall |", "      ^", "the pattern ends"),
        ("hall* office?", "^^^^^^^^^^^^^", "empty sequence"),
    ] {
        sandbox.refuses(&format!("match hive rooms '{pattern}'"), &[cause, &format!("\n  {pattern}\n  {carets}\n")]);
    }
}

#[test]
fn a_pattern_that_can_never_match_gives_no_rows() {
    let sandbox = rooms();
    for pattern in ["[^hall office café]", "hall ^ hall", "hall $ hall", "hall{3}"] {
        sandbox.assert_matches(&format!("hive rooms '{pattern}' --min-p 0"), "p", &[]);
    }
}

#[test]
fn faulty_options_name_their_cause() {
    let sandbox = rooms();
    for (arguments, cause) in [
        ("hive room hall", "did you mean `rooms`?"),
        ("nowhere rooms hall", "no archive at `nowhere`"),
        ("hive rooms hall --entity bobb", "did you mean `bob`?"),
        ("hive rooms hall --min-p 1.5", "from 0 to 1"),
        ("hive rooms hall --since noon", "--since"),
        ("hive rooms hall --since 2 --until 1", "later than --until"),
        ("hive rooms hall --per 1d", "the times are integers"),
        ("hive rooms hall --per 0", "longer than zero"),
        ("hive rooms hall --origin 3", "--per"),
        ("hive rooms hall --plan bitmaps", "did you mean `bitmap`?"),
    ] {
        sandbox.refuses(&format!("match {arguments}"), &[cause]);
    }
    assert!(!sandbox.path("nowhere").exists());
}

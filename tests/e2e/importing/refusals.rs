//! A refused write names its file, line and cause, and leaves the archive as it was.

use crate::support::{Sandbox, lines};

const MARGINALS: &str = "entity,time,a,b\nbob,1,0.5,0.5\nbob,2,0.3,0.7\n";

fn with_a_stream() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("good.csv", MARGINALS);
    sandbox.run("import hive s --marginals good.csv --independent");
    sandbox
}

/// Each case is the text of `bad.csv`, its place in the error, and the cause.
#[track_caller]
fn assert_refused(options: &str, cases: &[(String, &str, &str)]) {
    let sandbox = with_a_stream();
    let before = sandbox.files("hive");
    for (text, place, cause) in cases {
        sandbox.write("bad.csv", text);
        sandbox.refuses(&format!("import hive s {options}"), &[&format!("error: {place}: "), cause]);
        assert!(sandbox.files("hive") == before, "the archive changed after refusing {text:.200}");
    }
}

#[test]
fn bad_marginals() {
    let wide = |row: &str| format!("{MARGINALS}{row}\n");
    let long = |row: &str| format!("entity,time,state,p\nbob,1,a,0.5\n{row}\n");
    let cases = [
        (wide("bob,3,0.5,0.54"), "bad.csv:4", "sum to 1.04"),
        (wide("bob,3,0,0"), "bad.csv:4", "sum to 0"),
        (wide("bob,3,1.5,-0.5"), "bad.csv:4", "`b` is negative"),
        (wide("bob,3,,1"), "bad.csv:4", "`a` is empty"),
        (wide("bob,3,inf,1"), "bad.csv:4", "`a` is infinite"),
        (wide("bob,3,half,0.5"), "bad.csv:4", "`half` is not a number"),
        (wide("bob,1,1,0"), "bad.csv:4", "twice, here and at bad.csv:2"),
        (wide("bob,3,1"), "bad.csv:4", "has 3 cells"),
        (wide("bob,soon,1,0"), "bad.csv:4", "`soon`"),
        (wide("bob,2024-01-01,1,0"), "bad.csv:4", "not an integer"),
        (wide("bob,2.5,1,0"), "bad.csv:4", "not a whole number"),
        (wide("bob,,1,0"), "bad.csv:4", "the time is missing"),
        (wide(",3,1,0"), "bad.csv:4", "the entity is empty"),
        (wide("\"bob,3,1,0"), "bad.csv:4", "never closes"),
        (long("bob,1,a,0.5"), "bad.csv:3", "`a` is given twice"),
        (long("bob,1,,0.5"), "bad.csv:3", "a state has no name"),
        ("entity,state,p\nbob,a,1\n".into(), "bad.csv", "--time-column"),
        ("time,a,a\n1,0.5,0.5\n".into(), "bad.csv", "`a` is named twice"),
        ("entity,time,a,b\n".into(), "bad.csv", "no rows"),
        (String::new(), "bad.csv", "empty"),
    ];
    assert_refused("--replace --independent --marginals bad.csv", &cases);
}

#[test]
fn bad_transitions() {
    let with = |rows: &str| format!("entity,time,from,to,p\nbob,2,a,a,0.6\n{rows}\n");
    let cases = [
        (with("bob,2,a,b,0.3\nbob,2,b,b,1"), "bad.csv:2", "from `a` sum to 0.9"),
        (with("bob,2,a,b,0.4"), "bad.csv:2", "no transitions leave `b`"),
        (with("bob,2,a,b,0.4\nbob,2,b,b,1\nbob,2,b,b,1"), "bad.csv:5", "twice"),
        (with("bob,2,a,b,0.4\nbob,2,b,b,-1"), "bad.csv:4", "negative"),
        (with("bob,2,a,b,0.4\nbob,2,b,a,1"), "good.csv:3", "the transitions give"),
        (with("bob,2,a,b,0.4\nbob,2,b,b,1\nbob,3,b,b,1"), "bad.csv:5", "no such step"),
        (with("bob,2,a,b,0.4\nbob,2,b,b,1\nbob,1,b,b,1"), "bad.csv:5", "first step of a run"),
        ("entity,time,from,too,p\nbob,2,a,a,1\n".into(), "bad.csv", "no column `to`"),
    ];
    assert_refused("--replace --marginals good.csv --transitions bad.csv", &cases);
}

#[test]
fn bad_matrices() {
    let cases = [
        ("a,b\n0.7,0.3\n0.3,0.6\n".into(), "bad.csv:3", "sums to 0.9"),
        ("a,b\n0.7,0.3\n1.1,-0.1\n".into(), "bad.csv:3", "negative"),
        ("a,b,c\n0.7,0.3,0\n".into(), "bad.csv", "not square"),
        ("a,c\n0.7,0.3\n0.4,0.6\n".into(), "bad.csv", "no state `b`"),
        (",a,b\na,0.7,0.3\na,0.4,0.6\n".into(), "bad.csv:3", "two rows for `a`"),
    ];
    assert_refused("--replace --marginals good.csv --matrix bad.csv", &cases);
}

#[test]
fn bad_appends() {
    // The last fault comes after many blocks have been staged.
    let many = lines("entity,time,a,b", (3..20_000).map(|time| format!("bob,{time},0.5,0.5")));
    let cases = [
        ("entity,time,a,b\nann,1,1,0\nbob,2,1,0\n".into(), "bad.csv:3", "already has this entity up to 2"),
        ("entity,time,a,b\nbob,2024-01-01,1,0\n".into(), "bad.csv:2", "the stream's are integers"),
        (many + "bob,20000,0.5,0.3\n", "bad.csv:19999", "sum to 0.8"),
    ];
    assert_refused("--append --independent --marginals bad.csv", &cases);
}

#[test]
fn bad_options() {
    let sandbox = with_a_stream();
    let before = sandbox.files("hive");
    for (options, cause) in [
        ("", "add --append or --replace"),
        ("--append --replace", "cannot be used with"),
        ("--replace --matrix estimate", "cannot be used with"),
        ("--replace --entity-column entty", "did you mean `entity`?"),
        ("--replace --group g=a,c", "`c`, which is not a state"),
        ("--replace --tz Europe/Berlim", "Europe/Berlin"),
        ("--replace --max-gap 5m", "the times are integers"),
        ("--replace --marginals absent.csv", "absent.csv: "),
    ] {
        sandbox.refuses(&format!("import hive s --marginals good.csv --independent {options}"), &[cause]);
        assert!(sandbox.files("hive") == before, "{options}");
    }
}

#[test]
fn a_refused_first_write_leaves_no_directory() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.csv", "a,b\n0.5,0.3\n");
    sandbox.refuses("import hive s --marginals bad.csv --independent", &["bad.csv:2:"]);
    assert!(!sandbox.path("hive").exists());
}

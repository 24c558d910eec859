//! Input at a limit works, and input past it is refused by name.

use crate::support::{Sandbox, lines};

const IMPORT: &str = "import hive s --replace --independent --marginals m.csv";

#[test]
fn states() {
    let sandbox = Sandbox::new();
    let file = |states| lines("time,state,p", (0..states).map(|state| format!("{state},s{state},1")));
    sandbox.write("m.csv", file(65_535));
    sandbox.run(IMPORT);
    sandbox.assert_matches("hive s '[^s0] s65534'", "time", &[65_534.0]);
    sandbox.write("m.csv", file(65_536));
    sandbox.refuses(IMPORT, &["m.csv:65537:", "limit of 65535"]);
}

#[test]
fn columns() {
    let sandbox = Sandbox::new();
    let file = |columns: usize| {
        let header: Vec<_> = (0..columns).map(|state| format!("s{state}")).collect();
        lines(&header.join(","), ["0,".repeat(columns - 1) + "1"])
    };
    sandbox.write("m.csv", file(10_000));
    sandbox.run(IMPORT);
    sandbox.assert_matches("hive s s9999", "p", &[1.0]);
    sandbox.write("m.csv", file(10_001));
    sandbox.refuses(IMPORT, &["m.csv:1:", "limit of 10000"]);
}

#[test]
fn lines_and_memory() {
    let sandbox = Sandbox::new();
    sandbox.write("m.csv", format!("entity,time,a\n{},1,1\n", "x".repeat(17 << 20)));
    sandbox.refuses(IMPORT, &["m.csv:2:", "limit of 16 MiB"]);
    sandbox.refuses(&format!("{IMPORT} --memory 1MiB"), &["at least 64 MiB"]);
}

#[test]
fn patterns() {
    let sandbox = Sandbox::new();
    sandbox.write("m.csv", "a,b\n1,0\n");
    sandbox.run(IMPORT);
    let nested = |levels| format!("{}a{}", "(".repeat(levels), ")".repeat(levels));
    sandbox.assert_matches(&format!("hive s '{}'", nested(200)), "p", &[1.0]);
    sandbox.assert_matches("hive s 'a{1,90000}'", "p", &[1.0]);
    for (pattern, limit) in [
        (nested(201), "limit of 200 levels"),
        (nested(30_000), "limit of 200 levels"),
        ("a ".repeat(33_000), "limit of 64 KiB"),
        ("a{100001}".into(), "limit of 100000"),
        ("a{99999999999999999999}".into(), "limit of 100000"),
        ("((a{1000}){1000}){1000}".into(), "limit of 100000"),
    ] {
        sandbox.refuses(&format!("match hive s '{pattern}'"), &[limit]);
    }
}

#[test]
fn a_pass_that_outgrows_the_memory_budget_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("e.csv", lines("a,b,c", (0..40).map(|_| "0.3,0.3,0.4".to_owned())));
    sandbox.run("import hive s --marginals e.csv --independent");
    sandbox.refuses("match hive s 'a .{14} b' --per all --memory 64MiB", &["64 MiB", "raise --memory"]);
    assert_eq!(sandbox.rows("match hive s 'a .{14} b' --per all").len(), 1);
}

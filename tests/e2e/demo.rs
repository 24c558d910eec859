//! `markhive demo`, and the commands that it suggests.

use crate::support::{Sandbox, assert_mentions};

#[test]
fn the_commands_that_it_prints_run() {
    let sandbox = Sandbox::new();
    let report = sandbox.run("demo 'my demo'").stdout;
    assert_mentions(&report, &["truth", "markhive", "best path"]);
    let (_, suggestions) = report.split_once("Try these next:\n").expect(&report);
    assert!(suggestions.lines().count() >= 3, "{report}");
    for suggestion in suggestions.lines() {
        let words = shlex::split(suggestion).unwrap();
        assert_eq!(words[0], env!("CARGO_BIN_EXE_markhive"));
        let rows = sandbox.run(&shlex::try_join(words[1..].iter().map(String::as_str)).unwrap()).stdout;
        assert!(rows.lines().count() > 1, "{suggestion} gives no rows");
    }
    sandbox.run("verify 'my demo/building.hive'");
}

#[test]
fn it_does_not_land_among_other_files() {
    let sandbox = Sandbox::new();
    sandbox.write("mine/readings.csv", "precious");
    sandbox.refuses("demo mine", &["not empty"]);
    assert_eq!(sandbox.files("mine").into_values().collect::<Vec<_>>(), [b"precious"]);
}

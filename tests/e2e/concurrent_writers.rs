//! Several processes at one archive.

use std::process::Output;

use crate::support::{Sandbox, assert_mentions, lines};

const WRITERS: usize = 6;
const STEPS: u64 = 3000;

fn with_files() -> Sandbox {
    let sandbox = Sandbox::new();
    for writer in 0..WRITERS {
        sandbox.write(&format!("e{writer}.csv"), lines("a,b", (0..STEPS).map(|_| "0.25,0.75".to_owned())));
    }
    sandbox
}

fn race(sandbox: &Sandbox, line: impl Fn(usize) -> String) -> Vec<Output> {
    let children: Vec<_> = (0..WRITERS).map(|writer| sandbox.command(&line(writer)).spawn().unwrap()).collect();
    children.into_iter().map(|child| child.wait_with_output().unwrap()).collect()
}

#[track_caller]
fn assert_all_succeed(outputs: &[Output]) {
    for output in outputs {
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn writers_of_different_streams_create_one_archive() {
    let sandbox = with_files();
    assert_all_succeed(&race(&sandbox, |n| format!("import hive s{n} --independent --marginals e{n}.csv")));
    assert_eq!(sandbox.column("info hive", "steps"), [STEPS as f64; WRITERS]);
    sandbox.run("verify hive");
}

#[test]
fn appends_to_a_stream_that_none_has_yet_created_lose_nothing() {
    let sandbox = with_files();
    assert_all_succeed(&race(&sandbox, |n| format!("import hive s --append --independent --marginals e{n}.csv")));
    sandbox.assert_matches("hive s a --per all", "expected", &[750.0; WRITERS]);
}

#[test]
fn readers_see_whole_commits_during_appends_and_compactions() {
    let sandbox = with_files();
    sandbox.run("import hive s --independent --marginals e0.csv");
    std::thread::scope(|scope| {
        let append = |n| format!("import hive s --append --independent --marginals e{n}.csv");
        let sandbox = &sandbox;
        let writers: Vec<_> = (1..WRITERS).map(|n| scope.spawn(move || sandbox.run(&append(n)))).collect();
        let compactor = scope.spawn(move || {
            while !writers.iter().all(|writer| writer.is_finished()) {
                sandbox.run("compact hive");
            }
        });
        while !compactor.is_finished() {
            assert!(sandbox.column("match hive s a --per all", "expected").iter().all(|&expected| expected == 750.0));
        }
    });
    sandbox.assert_matches("hive s a --per all", "expected", &[750.0; WRITERS]);
    sandbox.run("verify hive");
}

#[test]
fn of_rivals_for_the_same_steps_exactly_one_wins() {
    let sandbox = with_files();
    for (mode, file, steps) in [("", "e0.csv", STEPS), ("--append", "e1.csv", 2 * STEPS)] {
        let outputs = race(&sandbox, |_| format!("import hive s {mode} --independent --marginals {file}"));
        let losers: Vec<_> = outputs.iter().filter(|output| !output.status.success()).collect();
        assert_eq!(losers.len(), WRITERS - 1);
        losers.iter().for_each(|loser| assert_mentions(&String::from_utf8_lossy(&loser.stderr), &["error: "]));
        assert_eq!(sandbox.info("hive s")["steps"], steps);
    }
    sandbox.run("verify hive");
}

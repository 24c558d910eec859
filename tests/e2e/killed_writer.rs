//! Killed at any moment, a writer leaves the archive as it was, or with its whole commit.

use std::time::Instant;

use markhive_datasets::random::{Random, RngExt, SeedableRng};

use crate::support::{Sandbox, lines};

const KILLS: usize = 12;

fn assert_atomic(seed: u64, writer: &str) {
    let (sandbox, rng) = (Sandbox::new(), &mut Random::seed_from_u64(seed));
    for part in 0..3 {
        let rows = (part * 10_000..(part + 1) * 10_000).map(|step| {
            let a = rng.random_range(1..100);
            format!("e{},{},0.{a:02},0.{:02}", step % 3, step / 3, 100 - a)
        });
        sandbox.write(&format!("{part}.csv"), lines("entity,time,a,b", rows));
    }
    for part in 0..2 {
        sandbox.run(&format!("import original s --append --independent --marginals {part}.csv"));
    }
    let original = sandbox.files("original");
    let copy = |archive: &str| {
        original.iter().for_each(|(name, bytes)| drop(sandbox.write(&format!("{archive}/{name}"), bytes)));
        writer.replace("ARCHIVE", archive)
    };
    let contents = |archive: &str| {
        let info = sandbox.info(&format!("{archive} s"));
        (info["segments"].clone(), sandbox.csv(&format!("match {archive} s 'a b a' --per 500")))
    };
    let (line, began) = (copy("finished"), Instant::now());
    sandbox.run(&line);
    let duration = began.elapsed();
    let (before, after) = (contents("original"), contents("finished"));
    assert_ne!(before, after);

    for kill in 0..KILLS {
        let archive = format!("killed{kill}");
        let line = copy(&archive);
        let mut child = sandbox.command(&line).spawn().unwrap();
        // The moments crowd towards the end, where the commit is.
        std::thread::sleep(duration.mul_f64(1.1 * rng.random::<f64>().sqrt()));
        child.kill().unwrap();
        let reported_success = child.wait().unwrap().success();
        sandbox.run(&format!("verify {archive}"));
        if contents(&archive) == before && !reported_success {
            sandbox.run(&line);
        }
        assert_eq!(contents(&archive), after, "kill {kill}");
        sandbox.run(&format!("compact {archive}"));
        let files: Vec<_> = sandbox.files(&archive).into_keys().collect();
        assert_eq!(
            files.len(),
            6,
            "only the manifest, the lock, a segment and its three indexes should be left: {files:?}"
        );
    }
}

#[test]
fn an_append() {
    assert_atomic(1, "import ARCHIVE s --append --independent --marginals 2.csv");
}

#[test]
fn a_replacement() {
    assert_atomic(2, "import ARCHIVE s --replace --independent --marginals 2.csv");
}

#[test]
fn a_compaction() {
    assert_atomic(3, "compact ARCHIVE");
}

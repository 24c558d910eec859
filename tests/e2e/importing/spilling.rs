//! Input larger than `--memory` spills to disk, and gives the same stream.

use crate::support::{Sandbox, lines};

const ENTITIES: u64 = 8;
const STEPS: u64 = 800_000;

#[test]
fn scattered_rows_import_in_64_mib() {
    let sandbox = Sandbox::new();
    // A stride that shares no factor with the count visits every step once.
    let rows = (0..STEPS).map(|row| row * 300_007 % STEPS).map(|step| {
        let share = step * step % 29 + 1;
        format!("e{},{},0.{share:02},0.{:02},0.2,0.3,0.1", step % ENTITIES, step / ENTITIES, 40 - share)
    });
    sandbox.write("m.csv", lines("entity,time,a,b,c,d,e", rows));
    let (_, peak) = sandbox.run_measured("import small s --marginals m.csv --independent --memory 64MiB");
    assert!(peak.is_none_or(|bytes| bytes <= 64 << 20), "it held {peak:?} bytes");

    sandbox.run("import large s --marginals m.csv --independent");
    assert_eq!(sandbox.info("small s")["steps"], STEPS);
    for question in ["'a b a' --top 100", "'a a | b b b' --per 1000"] {
        let answer = sandbox.csv(&format!("match small s {question} --memory 64MiB"));
        assert!(answer.lines().count() > 100 && answer == sandbox.csv(&format!("match large s {question}")));
    }
    sandbox.run("verify small --memory 64MiB");
}

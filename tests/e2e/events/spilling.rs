//! Loads, sorts and joins that are larger than `--memory`.

use crate::support::{Sandbox, lines};

const ROWS: u64 = 1_000_000;
/// The budget, and room for what the allocator keeps of memory that was freed.
const MOST_BYTES: u64 = 96 << 20;

#[test]
fn a_load_a_sort_and_a_join_fit_in_64_mib() {
    let sandbox = Sandbox::new();
    let label = |number: u64| format!("{:0>7}{}", number * 700_001 % ROWS, "-padding".repeat(12));
    // A stride that shares no factor with the count visits every number once.
    let rows = (0..ROWS).map(|row| row * 300_007 % ROWS).map(|n| format!("{},{},{n},{}", n % 8, n / 8, label(n)));
    sandbox.write("in.csv", lines("entity,time,n,label", rows));
    let within_budget = |line: &str| {
        let (printed, peak) = sandbox.run_measured(&format!("{line} --memory 64MiB"));
        assert!(peak.is_none_or(|bytes| bytes <= MOST_BYTES), "`{line}` held {peak:?} bytes");
        printed.stdout
    };
    within_budget("ingest hive s in.csv");

    within_budget("sql hive -c 'SELECT label FROM s ORDER BY label' --output sorted.csv");
    let sorted = std::fs::read_to_string(sandbox.path("sorted.csv")).unwrap();
    assert!(sorted.lines().skip(1).map(|line| line[..7].parse::<u64>().unwrap()).eq(0..ROWS));

    let join = "SELECT count(*) AS pairs, sum(a.n + b.n) AS total FROM s a JOIN s b ON a.label = b.label";
    let printed = within_budget(&format!("sql hive -c '{join}' --format csv"));
    assert_eq!(printed, format!("pairs,total\n{ROWS},{}\n", ROWS * (ROWS - 1)));
}

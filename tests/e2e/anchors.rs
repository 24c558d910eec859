//! An alternative that ends in `$` must not hide the others, which can end anywhere.

use crate::support::Sandbox;

#[test]
fn an_anchor_binds_only_its_own_alternative() {
    let sandbox = Sandbox::new();
    sandbox.write("e.csv", "time,a\n1,1\n2,1\n3,1\n");
    sandbox.run("import hive s --marginals e.csv --independent");
    for (pattern, times) in [("^ a | a $", [1.0, 3.0]), ("a a | a $", [2.0, 3.0]), ("a (a | $)", [2.0, 3.0])] {
        sandbox.assert_matches(&format!("hive s '{pattern}'"), "time", &times);
    }
}

//! Example 1 of the paper on Markovian streams: did Bob enter office O2 from hallway H2?

use crate::support::Sandbox;

#[test]
fn bob_enters_his_office_with_probability_one_in_twenty() {
    let sandbox = Sandbox::new();
    sandbox.write("m.csv", "entity,time,H1,H2,O1,O2\nbob,7,0.8,0.15,0.05,0\nbob,8,0.6,0.3,0.05,0.05\n");
    sandbox.write(
        "t.csv",
        "entity,time,from,to,p\n\
         bob,8,H1,H1,0.75\nbob,8,H1,H2,0.25\nbob,8,H2,H2,0.666\nbob,8,H2,O2,0.333\nbob,8,O1,O1,1\n",
    );
    sandbox.run("import hive rooms --marginals m.csv --transitions t.csv");
    assert_eq!(sandbox.csv("match hive rooms 'H2 O2'"), "entity,time,p\nbob,8,0.05\n");
    sandbox.assert_matches("hive rooms 'H2 O2'", "p", &[0.05]);
    sandbox.assert_matches("hive rooms H2", "p", &[0.15, 0.3]);
}

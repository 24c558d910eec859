//! Where entities, times and states come from.

use serde_json::json;

use crate::support::{Sandbox, assert_mentions};

const IMPORT: &str = "import hive s --replace --independent --marginals";

#[test]
fn named_columns_are_taken_and_reported() {
    let sandbox = Sandbox::new();
    sandbox.write("m.csv", "Night,frame,note,wake,living room\nn1,4,fine,0.25,0.75\n");
    let options = "--entity-column night --time-column frame --states 'living room,wake'";
    let printed = sandbox.run(&format!("{IMPORT} m.csv {options}"));
    assert_mentions(&printed.stderr, &["entity from `Night`", "time from `frame`", "`living room`, `wake`"]);
    assert_eq!(printed.stdout, "");
    assert_eq!(sandbox.csv("match hive s '\"living room\"'"), "entity,time,p\nn1,4,0.75\n");
}

#[test]
fn paths_name_entities_unless_they_collide() {
    let sandbox = Sandbox::new();
    sandbox.write("p07/scores.csv", "a,b\n1,0\n");
    sandbox.write("p12/scores.csv", "a,b\n0,1\n0.5,0.5\n");
    let import = format!("{IMPORT} p12/scores.csv p07/scores.csv");
    sandbox.refuses(&import, &["p07/scores.csv", "p12/scores.csv", "--entity-from"]);
    sandbox.run(&format!(r"{import} --entity-from 'p(\d+)'"));
    assert_eq!(sandbox.csv("match hive s a"), "entity,time,p\n07,0,1.0\n12,1,0.5\n");
}

#[test]
fn names_that_look_like_numbers_stay_apart() {
    let sandbox = Sandbox::new();
    let stored = "entity,time,state,p\n007,1,01,0.5\n007,1,1,0.25\n007,1,1.0,0.25\n07,1,1,1.0\n7,1,1.0,1.0\n";
    sandbox.write("m.csv", stored);
    sandbox.run(&format!("{IMPORT} m.csv"));
    assert_eq!(sandbox.csv("export hive s"), stored);
    assert_eq!(sandbox.csv("match hive s . --entity 07"), "entity,time,p\n07,1,1.0\n");
    assert_eq!(sandbox.csv("match hive s 01"), "entity,time,p\n007,1,0.5\n");
    for file in ["copy.csv", "copy.jsonl", "copy.parquet"] {
        sandbox.run(&format!("export hive s --marginals {file}"));
        sandbox.run(&format!("{IMPORT} {file}"));
        assert_eq!(sandbox.csv("export hive s"), stored, "{file}");
    }
}

#[test]
fn a_header_may_number_its_states() {
    let sandbox = Sandbox::new();
    sandbox.write("m.csv", "0,1,2\n0.2,0.3,0.5\n");
    sandbox.run(&format!("{IMPORT} m.csv"));
    assert_eq!(sandbox.info("hive s")["states"], json!(["0", "1", "2"]));
    sandbox.assert_matches("hive s '[1 2]'", "p", &[0.8]);
}

#[test]
fn times_are_read_in_their_zone_and_printed_as_iso_8601() {
    let sandbox = Sandbox::new();
    for (time, options, printed) in [
        ("-5", "", "-5"),
        ("3", "--step 10 --start 100", "130"),
        ("3", "--step 30s", "1970-01-01T00:01:30Z"),
        ("3", "--step 30s --start '2024-03-01 22:00' --tz Europe/Berlin", "2024-03-01T22:01:30+01:00"),
        ("2024-03-01 22:00:00", "", "2024-03-01T22:00:00Z"),
        ("2024-03-01 22:00:00", "--tz America/New_York", "2024-03-01T22:00:00-05:00"),
        ("2024-03-01T22:00:00.250+01:00", "--tz UTC", "2024-03-01T21:00:00.250Z"),
        ("01/03/2024 22:00", "--time-format '%d/%m/%Y %H:%M'", "2024-03-01T22:00:00Z"),
    ] {
        sandbox.write("e.csv", format!("time,a\n{time},1\n"));
        sandbox.run(&format!("{IMPORT} e.csv {options}"));
        assert_eq!(&sandbox.rows("match hive s a")[0]["time"], printed, "{time} {options}");
    }
}

#[test]
fn an_append_may_bring_new_states_and_entities() {
    let sandbox = Sandbox::new();
    sandbox.write("first.csv", "entity,time,a,b\nbob,1,0.25,0.75\n");
    sandbox.write("second.csv", "entity,time,c,a\nbob,2,0.5,0.5\nann,1,1,0\n");
    sandbox.run("import hive s --independent --marginals first.csv");
    sandbox.run("import hive s --independent --marginals second.csv --append");
    sandbox.assert_matches("hive s c", "p", &[1.0, 0.5]);
    sandbox.assert_matches("hive s '[^a] [^a]'", "p", &[0.375]);
}

#[test]
fn headings_match_in_any_letter_case_but_cells_are_kept_apart() {
    let sandbox = Sandbox::new();
    sandbox.write("one.csv", "wake,a,A\n0.5,0.2,0.3\n");
    sandbox.write("two.csv", "A,WAKE,a\n0.1,0.6,0.3\n");
    sandbox.run("import hive s --marginals one.csv two.csv --independent");
    sandbox.assert_matches("hive s wake", "p", &[0.5, 0.6]);
    sandbox.assert_matches("hive s A", "p", &[0.3, 0.1]);
    sandbox.write("m.csv", "entity,time,a\nann,1,1\nANN,2,1\n");
    let notices = sandbox.run("import hive t --marginals m.csv --independent").stderr;
    assert!(notices.contains("`ann` and `ANN` look alike"), "{notices}");
}

#[test]
fn rows_and_columns_that_could_be_read_two_ways_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("pandas.csv", "0,1,2\n0.2,0.3,0.5\n");
    let import = "import hive s --marginals pandas.csv --independent --states a,b,c";
    sandbox.refuses(&format!("{import} --logits"), &["pandas.csv", "`0,1,2`", "remove it"]);
    sandbox.run(import);
    sandbox.assert_matches("hive s c", "p", &[0.5]);

    sandbox.write("votes.csv", "sit,walk,run\n3,2,0\n0,1,4\n");
    let import = "import hive t --marginals votes.csv --independent --normalize";
    sandbox.refuses(import, &["votes.csv", "`run` could be a state", "--states"]);
    sandbox.run(&format!("{import} --states sit,walk,run"));
    sandbox.assert_matches("hive t walk", "p", &[0.4, 0.2]);
}

//! Writers that begin before another commits, and finish after it.

use std::sync::Arc;

use markhive_engine::{IngestOptions, Ingested, compact, ingest};
use markhive_types::{ErrorKind, Result};

use crate::observers::interrupted_by;
use crate::{Fixture, assert_mentions};

fn race(fixture: &Arc<Fixture>, winner: &'static str, loser: &IngestOptions) -> Result<Ingested> {
    let rival = fixture.clone();
    ingest(&fixture.archive, "s", loser, &interrupted_by(move || assert!(rival.append(winner).rows > 0)))
}

#[test]
fn both_appends_land_with_their_columns_united() {
    let fixture = Arc::new(Fixture::new());
    race(&fixture, "time,a\n1,x\n", &fixture.appending("b,time\n5,1\n")).unwrap();
    race(&fixture, "time,c,e\n1,y,\n", &fixture.appending("time,d,e,c\n1,true,7,z\n")).unwrap();
    assert_eq!(fixture.csv(), "time,a,b,c,e,d\n1,x,,,,\n1,,5,,,\n1,,,y,,\n1,,,z,7,true\n");
}

#[test]
fn appends_that_disagree_conflict() {
    for (winner, loser, cause) in [
        ("time,w\n2,5\n", "time,w\n3,high\n", "gave column `w` another type"),
        ("time,v\n2,0.5\n", "time,v\n3,4\n", "gave column `v` another type"),
        ("time,v\n2,4\n", "time,v\n3,0.5\n", "old column types"),
    ] {
        let fixture = Arc::new(Fixture::new());
        fixture.append("time,v\n1,1\n");
        let error = race(&fixture, winner, &fixture.appending(loser)).unwrap_err();
        assert_eq!((error.kind(), fixture.info().rows), (ErrorKind::Conflict, 2));
        assert_mentions(&error.to_string(), cause);
    }
    let fixture = Arc::new(Fixture::new());
    let error = race(&fixture, "entity,time\na,1\n", &fixture.appending("time\n1\n")).unwrap_err();
    assert_mentions(&error.to_string(), "another entity or time column");
}

#[test]
fn two_loads_of_one_file_do_not_double_it() {
    let (fixture, first, second) = (Arc::new(Fixture::new()), "time\n1\n", "time\n2\n");
    assert_eq!(race(&fixture, first, &fixture.appending(first)).unwrap().rows, 0);
    let mut both = fixture.appending(second);
    both.files.push(fixture.file("time\n3\n"));
    assert_mentions(&race(&fixture, second, &both).unwrap_err().to_string(), "some of the same files");
    assert_eq!(fixture.csv(), "time\n1\n2\n");
}

#[test]
fn many_threads_append_and_merge_at_once() {
    let fixture = Fixture::new();
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let fixture = &fixture;
            scope.spawn(move || (0..30).map(|n| fixture.append(&format!("entity,time,n\n{thread},1,{n}\n"))).count());
        }
    });
    let rows: String = (0..120).map(|row| format!("{},1,{}\n", row / 30, row % 30)).collect();
    assert_eq!(fixture.csv(), format!("entity,time,n\n{rows}"));
    assert!(!fixture.take_notices().contains("failed"));
}

#[test]
fn merges_give_way_to_a_compaction() {
    let fixture = Arc::new(Fixture::new());
    let rival = fixture.clone();
    let append = move |times: std::ops::Range<i32>| times.for_each(|time| _ = rival.append(&format!("time\n{time}\n")));
    append(0..3);
    let done = compact(&fixture.archive, None, &interrupted_by(move || append(3..23))).unwrap();
    assert_eq!(done[0].segments_after, 21);
    fixture.append("time\n23\n");
    assert_eq!((fixture.info().segments, fixture.info().rows), (1, 24));
}

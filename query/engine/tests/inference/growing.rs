//! Appends from an event stream that has grown.

use markhive_engine::InferOptions;

use crate::{Fixture, GAUSSIAN, MODEL, assert_mentions, rows};

fn from_log(fixture: &Fixture, model: &str) -> InferOptions {
    let mut options = InferOptions { from: vec!["log".into()], ..fixture.options(model) };
    options.input.max_gap = Some("5".parse().unwrap());
    options
}

#[test]
fn new_and_late_rows_are_found() {
    for (lag, particles) in [(None, None), (Some(0), None), (Some(3), None), (None, Some(20))] {
        let fixture = Fixture::new();
        let options = InferOptions { lag, particles, ..from_log(&fixture, MODEL) };
        let first = [10..200, 202..300, 310..400, 420..430].map(|times| rows("b", times)).concat();
        for (more, most_written) in [
            (first, 388),
            (rows("b", 430..432) + &rows("a", 0..5), 17),
            (rows("b", 450..455), 5),
            // Inside an earlier run, between two runs, as a run of its own, and before everything.
            (rows("b", 200..201), 400),
            (rows("b", 304..305) + &rows("b", 308..309), 400),
            (rows("b", 410..411), 18),
            (rows("b", 8..9), 400),
            (rows("b", 455..456), 6),
        ] {
            fixture.ingest(&more);
            assert!((1..=most_written).contains(&fixture.run(&options).unwrap().written.steps), "{more}");
            fixture.assert_equals_whole(&options);
        }
    }
}

#[test]
fn a_late_row_changes_a_step_of_a_grid() {
    for lag in [None, Some(1)] {
        let fixture = Fixture::new();
        let mut options = InferOptions { lag, ..from_log(&fixture, GAUSSIAN) };
        options.input.step = Some("4".parse().unwrap());
        for more in [rows("a", 0..198), rows("a", 198..203), "a,100,x,3.5\n".to_owned()] {
            fixture.ingest(&more);
            fixture.run(&options).unwrap();
            fixture.assert_equals_whole(&options);
        }
    }
}

#[test]
fn nothing_new_means_no_commit() {
    let fixture = Fixture::new();
    let options = from_log(&fixture, MODEL);
    fixture.ingest(&rows("a", 0..50));
    fixture.run(&options).unwrap();
    let before = fixture.archive.manifest().unwrap();
    for until in [None, Some("20".to_owned())] {
        assert_eq!(fixture.run(&InferOptions { until, ..options.clone() }).unwrap().written.steps, 0);
        assert_mentions(&fixture.take_notices(), "already has all these readings");
    }
    assert_eq!(fixture.archive.manifest().unwrap(), before);
}

#[test]
fn a_stream_of_later_rows_continues_what_files_began() {
    let fixture = Fixture::new();
    fixture.append(&fixture.options(MODEL), &rows("a", 0..50));
    for times in [50..55, 55..60] {
        fixture.ingest(&rows("a", times));
        fixture.run(&from_log(&fixture, MODEL)).unwrap();
    }
    fixture.assert_equals_whole(&fixture.reading(&fixture.options(MODEL), &rows("a", 0..60)));
}

#[test]
fn stored_steps_are_not_lost_to_a_shorter_source() {
    let fixture = Fixture::new();
    fixture.append(&fixture.options(MODEL), &rows("a", 0..50));
    fixture.ingest(&(rows("a", 0..10) + &rows("a", 11..20)));
    assert_mentions(&fixture.refusal(&from_log(&fixture, MODEL)), "lack some stored steps");
}

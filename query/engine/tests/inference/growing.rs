//! Appends from an event stream that has grown.

use std::ops::Range;

use markhive_engine::{InferOptions, WriteMode, infer};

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

#[test]
fn the_source_is_never_the_target() {
    let fixture = Fixture::new();
    fixture.ingest(&rows("a", 0..5));
    let (before, mut options) = (fixture.archive.manifest().unwrap(), from_log(&fixture, MODEL));
    for mode in [WriteMode::Create, WriteMode::Append, WriteMode::Replace] {
        options.write.mode = mode;
        let error = infer(&fixture.archive, "log", &options, &fixture.context).unwrap_err();
        assert_mentions(&error.to_string(), "`log` holds the readings");
    }
    assert_eq!(fixture.archive.manifest().unwrap(), before);
}

#[test]
fn a_late_row_leaves_the_filtered_steps_before_it() {
    for lag in [0, 2] {
        let fixture = Fixture::new();
        let options = InferOptions { lag: Some(lag), ..from_log(&fixture, MODEL) };
        let other = from_log(&fixture, &MODEL.replace("[0.7, 0.3]", "[0.5, 0.5]"));
        fixture.ingest(&(rows("a", 0..5) + &rows("a", 6..11) + &rows("a", 12..14)));
        fixture.run(&options).unwrap();
        fixture.ingest(&rows("a", 11..12));
        assert_mentions(&fixture.refusal(&other), "entity `a` at time 11: this row is late");
        assert_eq!(fixture.run(&options).unwrap().replaced, 2 + lag as u64);
        fixture.assert_equals_whole(&options);

        for (time, options) in [(14, &other), (15, &options)] {
            fixture.ingest(&rows("a", time..time + 1));
            assert_eq!(fixture.run(options).unwrap().replaced, lag as u64);
        }
        fixture.ingest(&(rows("a", 5..6) + &rows("a", 16..17)));
        assert_mentions(&fixture.refusal(&options), "at time 5: this row is late");
        assert_eq!(fixture.run(&InferOptions { since: Some("16".into()), ..options }).unwrap().replaced, lag as u64);
    }
}

#[test]
fn a_later_model_leaves_a_full_step_of_a_grid() {
    let fixture = Fixture::new();
    for (times, model) in [(0..20, GAUSSIAN), (20..24, &GAUSSIAN.replace("[0.95, 0.05]", "[0.5, 0.5]"))] {
        let mut options = InferOptions { lag: Some(0), ..from_log(&fixture, model) };
        options.input.step = Some("4".parse().unwrap());
        fixture.ingest(&rows("a", times));
        assert_eq!(fixture.run(&options).unwrap().replaced, 0);
    }
}

#[test]
fn appends_keep_to_the_first_selection() {
    for (lag, step) in [(None, None), (Some(1), None), (None, Some("4")), (Some(1), Some("4"))] {
        let fixture = Fixture::new();
        let mut plain = InferOptions { lag, ..from_log(&fixture, GAUSSIAN) };
        plain.input.step = step.map(|step| step.parse().unwrap());
        let select = |since: &str, entities: &[&str]| InferOptions {
            since: Some(since.into()),
            entities: entities.iter().map(|&name| name.into()).collect(),
            ..plain.clone()
        };
        let grow = |times: Range<i64>| fixture.ingest(&["a", "b", "c"].map(|name| rows(name, times.clone())).concat());
        let first = select("22", &["a"]);
        grow(0..50);
        fixture.run(&InferOptions { until: Some("40".into()), ..first.clone() }).unwrap();
        for (start, options) in [(50, &plain), (55, &first), (60, &select("60", &[])), (65, &plain)] {
            grow(start..start + 5);
            fixture.run(options).unwrap();
            fixture.assert_equals_whole(&first);
            assert_eq!([&plain, &first].map(|again| fixture.run(again).unwrap().written.steps), [0, 0]);
        }
        assert!(!fixture.take_notices().contains("steps were added before"));
        fixture.run(&select("8", &["a", "b"])).unwrap();
        assert_mentions(&fixture.take_notices(), "entity `a` now begins at 8");
        grow(70..75);
        fixture.run(&plain).unwrap();
        fixture.assert_equals_whole(&select("8", &["a", "b"]));
    }
}

#[test]
fn the_fingerprint_is_the_same_in_every_release() {
    let fixture = Fixture::new();
    fixture.append(&fixture.options(MODEL), "a,1,x,0\n");
    assert_eq!(fixture.archive.manifest().unwrap().streams["s"].details["inference"]["model"], "bfb5bec26d2731eb");
}

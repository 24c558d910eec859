//! What `infer` refuses, leaving the archive as it was.

use std::sync::Arc;

use markhive_engine::{CorrelationSource, ImportOptions, InferOptions, WriteMode, compact, import, infer};
use markhive_types::{ErrorKind, Result};

use crate::observers::interrupted_by;
use crate::{Fixture, GAUSSIAN, MODEL, assert_mentions, rows};

fn import_step(fixture: &Fixture, row: &str) -> Result<()> {
    let marginals = vec![fixture.file(&format!("entity,time,A,B\n{row}\n"))];
    let correlations = Some(CorrelationSource::Independent);
    let mut options = ImportOptions { marginals, correlations, ..ImportOptions::default() };
    options.write.mode = WriteMode::Append;
    import(&fixture.archive, "s", &options, &fixture.context).map(drop)
}

#[test]
fn readings_without_a_chance_name_their_step() {
    let model = MODEL.replace("[[0.9, 0.1], [0.2, 0.8]]", "[[1, 0], [1, 0]]");
    for (lag, particles, fix) in
        [(None, None, "small probability"), (Some(2), None, "small probability"), (None, Some(9), "more --particles")]
    {
        let fixture = Fixture::new();
        let options = InferOptions { lag, particles, ..fixture.options(&model) };
        fixture.append(&options, "b,1,x,0\nb,2,x,0\n");
        for entity in ["b", "c"] {
            let rows = format!("a,1,x,0\n{entity},3,x,0\n{entity},4,y,0\n{entity},5,x,0\n");
            let message = fixture.refusal(&fixture.reading(&options, &rows));
            assert_mentions(&message, &format!("entity `{entity}` at time 4"));
            assert_mentions(&message, fix);
        }
    }
}

#[test]
fn options_must_fit_each_other_and_the_stream() {
    let fixture = Fixture::new();
    fixture.append(&InferOptions { lag: Some(1), ..fixture.options(MODEL) }, &rows("a", 0..5));
    let (options, weekly) = (fixture.reading(&fixture.options(MODEL), &rows("a", 5..6)), "7".parse().ok());
    for (lag, particles, refit_every, cause) in [
        (Some(1), Some(5), None, "cannot be combined"),
        (None, Some(0), None, "at least 1"),
        (None, None, weekly, "needs --lag"),
        (Some(1), None, weekly, "--append"),
        (Some(2), None, None, "is filtered with lag 1, but these steps would be filtered with lag 2"),
        (None, Some(5), None, "would be approximate with 5 particles"),
    ] {
        assert_mentions(&fixture.refusal(&InferOptions { lag, particles, refit_every, ..options.clone() }), cause);
    }
    assert_mentions(&import_step(&fixture, "z,1,1,0").unwrap_err().to_string(), "only infer can add");
    assert_mentions(&fixture.refusal(&fixture.reading(&fixture.options(GAUSSIAN), &rows("a", 5..6))), "other columns");
    assert_mentions(&fixture.refusal(&fixture.reading(&options, &rows("a", 4..6))), "already has this entity up to 4");
}

#[test]
fn a_run_is_continued_only_by_its_own_model() {
    let fixture = Fixture::new();
    let (first, other) = (fixture.options(MODEL), fixture.options(GAUSSIAN));
    fixture.append(&first, &rows("a", 0..5));
    assert_mentions(&fixture.refusal(&fixture.reading(&other, &rows("a", 5..6))), "another model; infer from all");
    fixture.append(&other, &rows("b", 0..5));
    import_step(&fixture, "c,1,1,0").unwrap();
    compact(&fixture.archive, Some("s"), &fixture.context).unwrap();
    assert_eq!(fixture.append(&first, "a,5,x,0\n").replaced, 5);
    assert_eq!(fixture.append(&other, "b,5,x,0\n").replaced, 5);
    assert_mentions(&fixture.refusal(&fixture.reading(&first, &rows("c", 2..3))), "does not keep");
}

#[test]
fn a_late_row_conflicts_with_an_append_though_it_leaves_the_tail() {
    let fixture = Arc::new(Fixture::new());
    let options = InferOptions { lag: Some(0), ..fixture.options(MODEL) };
    let from_log = InferOptions { from: vec!["log".into()], ..options.clone() };
    fixture.ingest(&(rows("a", 0..5) + &rows("a", 6..200)));
    fixture.run(&from_log).unwrap();
    fixture.ingest(&rows("a", 5..6));
    let rival = fixture.clone();
    let context = interrupted_by(move || assert!(rival.run(&from_log).unwrap().replaced > 0));
    let error = infer(&fixture.archive, "s", &fixture.reading(&options, &rows("a", 200..201)), &context).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conflict);
}

#[test]
fn an_append_and_a_compaction_both_land() {
    let fixture = Arc::new(Fixture::new());
    let options = fixture.options(MODEL);
    fixture.append(&options, &rows("a", 0..50));
    fixture.append(&options, &rows("a", 50..52));
    let rival = fixture.clone();
    let context = interrupted_by(move || drop(compact(&rival.archive, None, &rival.context).unwrap()));
    infer(&fixture.archive, "s", &fixture.reading(&options, &rows("a", 52..54)), &context).unwrap();
    let (rival, more) = (fixture.clone(), fixture.reading(&options, &rows("a", 54..56)));
    compact(&fixture.archive, None, &interrupted_by(move || assert!(rival.run(&more).unwrap().replaced > 0))).unwrap();
    fixture.assert_equals_whole(&fixture.reading(&options, &rows("a", 0..56)));
}

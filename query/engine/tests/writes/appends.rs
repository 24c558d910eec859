//! What an append may change, what it must keep, and which files it skips.

use markhive_engine::{
    CorrelationSource, ImportOptions, IngestOptions, MarkovStream, WriteMode, compact, import, segment_files, verify,
};
use markhive_files::TimeColumn;
use markhive_types::Context;
use serde_json::json;

use crate::{Fixture, assert_mentions};

#[test]
fn columns_match_in_any_case_and_may_be_missing_or_new() {
    let fixture = Fixture::new();
    fixture.append("Entity,Time,Load,later\nb,1,5,\n");
    fixture.append("TIME,note,ENTITY,LATER\n2,hello,a,true\n");
    let expected = "Entity,Time,Load,later,note\na,2,,true,hello\nb,1,5,,\n";
    assert_eq!((fixture.csv().as_str(), fixture.info().segments), (expected, 2));
    assert_eq!(fixture.types(), ["text", "integer", "integer", "boolean", "text"]);
    compact(&fixture.archive, None, &Context::default()).unwrap();
    assert_eq!((fixture.csv().as_str(), fixture.info().segments), (expected, 1));
}

#[test]
fn widening_rewrites_the_stored_rows() {
    let fixture = Fixture::new();
    let first = "entity,time,v\n9,1,1\n10,1,3\n10,1,2\n";
    fixture.append(first);
    fixture.append("entity,time,v\n10,1,0.5\n");
    assert_mentions(&fixture.take_notices(), "column `v` now has type float");
    fixture.append("entity,time,v\n1x,1,7\n10,1,8\n");
    assert_eq!(fixture.types(), ["text", "integer", "float"]);
    assert_eq!(fixture.csv().replace(".0", ""), "entity,time,v\n10,1,3\n10,1,2\n10,1,0.5\n10,1,8\n1x,1,7\n9,1,1\n");
    assert_eq!(fixture.append(first).rows, 0);
    verify(&fixture.archive, None, &Context::default()).unwrap();
}

#[test]
fn a_value_that_does_not_fit_changes_nothing() {
    let fixture = Fixture::new();
    fixture.append("time,v\n1,9007199254740993\n");
    let refusal = |text| fixture.refusal(|| fixture.try_append(text, |_| {}));
    assert_mentions(&refusal("time,v\n2,0.5\n"), "cannot hold `9007199254740993` exactly");
    assert_mentions(&refusal("time,v\n2,4\n3,high\n"), ".csv:3");
    assert_mentions(&refusal("v\n4\n"), "`time`");
}

#[test]
fn a_new_text_column_is_indexed_in_the_stored_rows_too() {
    let fixture = Fixture::new();
    fixture.append("time,note,n\n1,the door,4\n");
    let index = |text, column: &str| fixture.try_append(text, |options| options.text = vec![column.to_owned()]);
    assert_mentions(&fixture.refusal(|| index("time,n\n2,5\n", "n")), "has type integer");
    index("time,note\n2,a window\n", "NOTE").unwrap();
    index("time,code\n3,404\n", "code").unwrap();
    fixture.append("time,note\n4,a wall\n");
    assert_eq!(fixture.info().text_columns, ["note", "code"]);
    assert_eq!(fixture.open().text_indexes(1).unwrap().len(), 4);
    verify(&fixture.archive, None, &Context::default()).unwrap();
}

#[test]
fn the_stored_choices_are_the_defaults_and_cannot_be_changed() {
    let fixture = Fixture::new();
    let first = fixture.try_append("who,seen,at\nb,2020-01-01 00:00:00,2026-01-01 12:00:00\n", |options| {
        options.read.entity_column = Some("who".to_owned());
        options.read.time = TimeColumn::Named("at".to_owned());
        options.read.tz = "Europe/Berlin".parse().ok();
    });
    let text = "entity,time,WHO,At\nx,1,a,2026-07-01 12:00:00\n";
    assert_mentions(&fixture.refusal(|| fixture.try_append(text, |options| options.table = true)), "not a table");
    let time =
        fixture.refusal(|| fixture.try_append(text, |options| options.read.time = TimeColumn::Named("time".into())));
    assert_mentions(&time, "has the time column `at`");
    let entity =
        fixture.refusal(|| fixture.try_append(text, |options| options.read.entity_column = Some("entity".into())));
    assert_mentions(&entity, "has the entity column `who`");
    let zone = fixture.refusal(|| fixture.try_append(text, |options| options.read.tz = "UTC".parse().ok()));
    assert_mentions(&zone, "is in zone Europe/Berlin");

    let bytes = first.unwrap().bytes + fixture.append(text).bytes;
    let columns =
        [("who", "text"), ("seen", "timestamp"), ("at", "timestamp"), ("entity", "text"), ("time", "integer")];
    let expected = json!({
        "name": "s", "kind": "events", "columns": columns.map(|(name, kind)| json!({ "name": name, "type": kind })),
        "entity_column": "who", "time_column": "at", "text_columns": [], "entities": 2, "rows": 2,
        "first_time": "2026-01-01T12:00:00+01:00", "last_time": "2026-07-01T12:00:00+02:00", "zone": "Europe/Berlin",
        "segments": 2, "bytes": bytes, "index_bytes": fixture.info().index_bytes,
        "files": segment_files(&fixture.archive, "s").unwrap(),
    });
    assert_eq!(json!(fixture.info()), expected);
}

#[test]
fn a_table_stays_a_table() {
    let fixture = Fixture::new();
    fixture.try_append("name,time\nzoe,2\n", |options| options.table = true).unwrap();
    fixture.append("name,time\nada,1\n");
    assert_eq!(fixture.csv(), "name,time\nzoe,2\nada,1\n");
}

#[test]
fn an_empty_input_creates_an_empty_stream_or_appends_nothing() {
    for row in ["a,2026-01-01T00:00:00Z,1.5", "7,3,x"] {
        let fixture = Fixture::new();
        assert_eq!((fixture.append("entity,time,v\n").rows, fixture.info().rows), (0, 0));
        assert!(!compact(&fixture.archive, None, &Context::default()).unwrap()[0].rewritten);
        let text = format!("entity,time,v\n{row}\n");
        fixture.append(&text);
        let before = fixture.archive.manifest().unwrap();
        assert_eq!(fixture.append("entity,time,other\n").rows, 0);
        assert_eq!((fixture.csv(), fixture.archive.manifest().unwrap()), (text, before));
    }
}

#[test]
fn a_file_is_loaded_once_unless_asked_again() {
    let fixture = Fixture::new();
    let (first, second) = ("time,v\n1,a\n", "time,v\n2,b\n");
    assert_eq!(fixture.try_append(first, |options| options.files.push(fixture.file(first))).unwrap().rows, 1);
    assert_mentions(&fixture.take_notices(), "repeats an earlier file; add --again");
    assert_eq!(fixture.try_append(first, |options| options.files.push(fixture.file(second))).unwrap().rows, 1);
    assert_mentions(&fixture.take_notices(), "the stream holds it; add --again");
    compact(&fixture.archive, None, &Context::default()).unwrap();
    assert_eq!((fixture.append(first).rows, fixture.append(second).rows), (0, 0));
    fixture.try_append(first, |options| options.again = true).unwrap();
    assert_eq!(fixture.csv(), "time,v\n1,a\n1,a\n2,b\n");
    fixture.try_append(second, |options| options.mode = WriteMode::Replace).unwrap();
    fixture.append(first);
    assert_eq!(fixture.csv(), "time,v\n1,a\n2,b\n");
}

#[test]
fn the_kinds_of_stream_do_not_mix() {
    let fixture = Fixture::new();
    let text = "entity,time,a,b\nx,1,0.5,0.5\n";
    fixture.append(text);
    let imported = |mode| {
        let (marginals, correlations) = (vec![fixture.file(text)], Some(CorrelationSource::Independent));
        let mut options = ImportOptions { marginals, correlations, ..ImportOptions::default() };
        options.write.mode = mode;
        import(&fixture.archive, "s", &options, &Context::default())
    };
    assert_mentions(&imported(WriteMode::Append).unwrap_err().to_string(), "`s` is an event stream");
    assert_mentions(&MarkovStream::open(&fixture.archive, "s").unwrap_err().to_string(), "`s` is an event stream");
    imported(WriteMode::Replace).unwrap();
    assert_mentions(&fixture.refusal(|| fixture.try_append(text, |_| {})), "Markov stream");
    assert_mentions(&segment_files(&fixture.archive, "s").unwrap_err().to_string(), "Markov stream");
}

#[test]
fn a_load_with_no_good_row_changes_nothing() {
    let fixture = Fixture::new();
    fixture.append("time,v\n1,2\n");
    for mode in [WriteMode::Replace, WriteMode::Append] {
        let rejects = fixture.file("");
        let choose = |options: &mut IngestOptions| (options.mode, options.read.rejects) = (mode, Some(rejects.clone()));
        let message = fixture.refusal(|| fixture.try_append("time,v\n5,2,3\n9,2,4\n", choose));
        assert!(message.contains("every row is bad"), "{message}");
        assert_eq!(std::fs::read_to_string(rejects).unwrap().lines().count(), 3);
    }
}

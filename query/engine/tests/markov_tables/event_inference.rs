//! `infer` from an event stream.

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::Arc;

use markhive_engine::{InferOptions, MarkovStream, WriteMode};
use markhive_types::{Context, Result};

use super::{Fixture, lines};

const MODEL: &str = r#"{"states": ["in", "out"], "initial": [0.6, 0.4], "transition": [[0.7, 0.3], [0.4, 0.6]],
  "emissions": [{"type": "categorical", "column": "door", "symbols": [true, false], "p": [[0.9, 0.1], [0.2, 0.8]]},
                {"type": "categorical", "column": "level", "symbols": [1, 2], "p": [[0.5, 0.5], [0.3, 0.7]]}]}"#;

fn infer(fixture: &Fixture, from: impl Into<PathBuf>, entity_column: Option<&str>) -> Result<(f64, Vec<String>)> {
    let mut options =
        InferOptions { from: vec![from.into()], model: fixture.file("model.json", MODEL), ..InferOptions::default() };
    options.input.entity_column = entity_column.map(str::to_owned);
    options.write.mode = WriteMode::Replace;
    let inferred = markhive_engine::infer(&fixture.archive, "inferred", &options, &Context::default())?;
    let stream = Arc::new(MarkovStream::open(&fixture.archive, "inferred")?);
    Ok((inferred.log_likelihood, lines(markhive_engine::marginals(&stream, &Context::default()))))
}

#[test]
fn a_stream_gives_the_answers_of_its_file() {
    let (fixture, mut rows) = (Fixture::new(), "who,time,note,door,level\n".to_owned());
    for (who, step) in (0..50).flat_map(|step| [(10, step), (9, step)]) {
        let (door, level) = (["true", "false", "true", ""][(who + step) % 4], ["1", "2", ""][step % 3]);
        writeln!(rows, "{who},2025-03-01 10:{step:02}:00,x,{door},{level}").unwrap();
    }
    fixture.ingest("readings", &rows);
    let expected = infer(&fixture, fixture.file("readings.csv", &rows), Some("who")).unwrap();
    assert_eq!(expected.1.len(), 200);
    assert_eq!(infer(&fixture, "readings", None).unwrap(), expected);

    fixture.ingest("hall.v2", "time,door,level\n1,true,1\n");
    assert!(infer(&fixture, "hall.v2", None).unwrap().1[0].starts_with("hall.v2,1,in,"));
}

#[test]
fn errors_name_the_stream_the_entity_and_the_time() {
    let fixture = Fixture::new();
    fixture.ingest("odd", "who,time,door,level\nada,1,true,1\nada,2,true,3\n");
    fixture.ingest("tied", "who,time,door,level\nada,1,true,1\nada,1,true,2\n");
    fixture.ingest("narrow", "time,door\n1,true\n");
    fixture.import("certain", "a,b\n1,0\n");
    for (from, expected) in [
        ("odd", "stream `odd`: entity `ada` at time 2: `3` is not one of the model's symbols for `level`"),
        ("tied", "stream `tied`: entity `ada` at time 1: the step is given twice"),
        ("narrow", "stream `narrow`: there is no column `level`"),
        ("certain", "`certain` is a Markov stream"),
        ("absent.csv", "absent.csv: "),
    ] {
        let error = infer(&fixture, from, None).unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
    let error = infer(&fixture, "tyed", None).unwrap_err().to_string();
    assert!(error.ends_with("has no stream `tyed`; did you mean `tied`?"), "{error}");
}

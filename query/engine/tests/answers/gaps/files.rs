//! The spans of inferred streams, and segments whose spans are missing or damaged.

use std::fmt::Write;
use std::fs;
use std::ops::Range;
use std::sync::Arc;

use markhive_datasets::random::{Random, RngExt, SeedableRng, state_name};
use markhive_engine::{InferOptions, MarkovStream, MatchOptions, Plan, WriteMode, infer, matches, verify};
use markhive_types::{Context, ErrorKind};
use serde_json::json;

use super::chains::{Background, RARE, STATES};
use super::{assert_agrees_with_scan, figure, loops, steps, world};
use crate::worlds::{Fixture, Form, assert_close};

fn open(fixture: &Fixture) -> Arc<MarkovStream> {
    Arc::new(MarkovStream::open(&fixture.archive, "s").unwrap())
}

/// Appends readings that rule out the rare states, except for a few steps in every 4,000.
fn infer_more(fixture: &Fixture, background: Background, times: Range<u64>, lag: Option<usize>) {
    let rng = &mut Random::seed_from_u64(times.start);
    let shows = |state| if state < RARE { [0.0, 0.0, 1.0] } else { [[0.5, 0.49, 0.01], [0.49, 0.5, 0.01]][state % 2] };
    let emission = json!({"type": "categorical", "column": "seen", "symbols": [0, 1, 2],
        "p": (0..STATES).map(shows).collect::<Vec<_>>()});
    let model = json!({"states": (0..STATES).map(state_name).collect::<Vec<_>>(), "emissions": [emission],
        "initial": vec![1.0 / STATES as f64; STATES], "transition": background.matrix()});
    let mut readings = "entity,time,seen\n".to_owned();
    for (entity, time) in ["a", "b"].into_iter().flat_map(|entity| times.clone().map(move |time| (entity, time))) {
        writeln!(readings, "{entity},{time},{}", if time % 4000 < 5 { 2 } else { rng.random_range(0..2) }).unwrap();
    }
    let [model, readings] = [("model.json", model.to_string()), ("readings.csv", readings)].map(|(name, text)| {
        fs::write(fixture.directory.path().join(name), text).unwrap();
        fixture.directory.path().join(name)
    });
    let mut options = InferOptions { model, from: vec![readings], lag, ..InferOptions::default() };
    options.write.mode = WriteMode::Append;
    infer(&fixture.archive, "s", &options, &Context::default()).unwrap();
}

#[test]
fn inferred_streams_jump_across_the_cuts_of_appends() {
    for background in [Background::Forgetful, Background::Slow, Background::BlockDiagonal, Background::LeftToRight] {
        let fixture = Fixture::default();
        for times in [0..7000, 7000..7100, 7100..16_100] {
            infer_more(&fixture, background, times, None);
        }
        let stream = open(&fixture);
        let jump = |expression: &_| assert_agrees_with_scan(&stream, &format!("{expression}"), background);
        assert!(loops().iter().map(jump).sum::<usize>() > 50, "{background:?}");
    }
}

#[test]
fn a_filtered_stream_has_no_spans_and_makes_no_jumps() {
    let fixture = Fixture::default();
    infer_more(&fixture, Background::Forgetful, 0..8100, Some(2));
    assert_eq!(assert_agrees_with_scan(&open(&fixture), "s0 [^s1]* s2", "filtered"), 0);
    assert!(!fixture.archive.manifest().unwrap().streams["s"].segments[0].derived.contains_key("spans"));
    assert!(!compact(&fixture));
}

fn compact(fixture: &Fixture) -> bool {
    markhive_engine::compact(&fixture.archive, Some("s"), &Context::default()).unwrap()[0].rewritten
}

fn stored(background: Background) -> Fixture {
    let (fixture, rng) = (Fixture::default(), &mut Random::seed_from_u64(4));
    fixture.store("s", &world(Form::Transitions, vec![("e", background.run(rng, 20_000, &[5..9, 19_900..19_909]))]));
    fixture
}

#[test]
fn a_segment_without_spans_is_walked_until_compact_gives_it_some() {
    let fixture = stored(Background::BlockDiagonal);
    let answer = || steps(&open(&fixture), "s0 [^s1]* s2", Plan::Auto).unwrap();
    let (with_spans, _) = answer();
    assert!(!with_spans.is_empty() && !compact(&fixture));
    let removed = fixture.archive.begin().unwrap().finish(Some("s"), |_, manifest| {
        manifest.streams.get_mut("s").unwrap().segments[0].derived.remove("spans").unwrap();
        Ok(())
    });
    removed.unwrap();
    for jumped in [0, 18] {
        let (found, explanation) = answer();
        assert_close(&found, &with_spans, jumped);
        assert_eq!(figure(&explanation, "jumped:"), jumped);
        assert_eq!(compact(&fixture), jumped == 0);
    }
}

#[test]
fn damage_to_the_spans_is_found() {
    for background in [Background::Forgetful, Background::LeftToRight] {
        let fixture = stored(background);
        let name = fixture.archive.manifest().unwrap().streams["s"].segments[0].derived["spans"].name.clone();
        let path = fixture.directory.path().join("archive").join(&name);
        let (whole, right) = (fs::read(&path).unwrap(), steps(&open(&fixture), "s0 .* s2", Plan::Auto).unwrap().0);
        let mut refusals = 0;
        for position in (0..whole.len()).step_by(whole.len() / 40) {
            let mut damaged = whole.clone();
            damaged[position] ^= 0x10;
            fs::remove_file(&path).and_then(|()| fs::write(&path, damaged)).unwrap();
            let error = verify(&fixture.archive, None, &Context::default()).unwrap_err();
            assert!(error.kind() == ErrorKind::Damaged && error.to_string().contains(&name), "{error}");
            let rows = matches(&open(&fixture), "s0 .* s2", &MatchOptions::default(), &Context::default());
            match rows.and_then(|(rows, _)| rows.into_batch()) {
                Ok(_) => assert_eq!(steps(&open(&fixture), "s0 .* s2", Plan::Auto).unwrap().0, right),
                Err(error) => refusals += usize::from(error.kind() == ErrorKind::Damaged),
            }
        }
        assert!(refusals > 0);
    }
}

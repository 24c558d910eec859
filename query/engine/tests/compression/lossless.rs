//! Compression and layouts change no answer.

use std::fmt::Write;
use std::fs;
use std::sync::Arc;

use arrow::array::RecordBatch;
use markhive_datasets::random::{Random, RngExt, SeedableRng};
use markhive_engine::{
    CompactOptions, InferOptions, Layout, MarkovStream, MatchOptions, Per, Question, Report, Scope, WriteMode,
    best_path, infer, marginals, transitions, verify,
};
use markhive_types::{Context, ErrorKind};

use crate::worlds::{Fixture, World, random_pattern};
use crate::{ask, at_least, compressing, steady};

/// An answer from each kind of reader.
fn answers(stream: &Arc<MarkovStream>, pattern: &str) -> Vec<RecordBatch> {
    let context = Context::default();
    let questions = [
        Question::Summary(Default::default()),
        Question::Entropy(Scope::default()),
        Question::SamplePaths { count: 2, seed: 1, scope: Scope::default() },
    ];
    let tables = [marginals, transitions, best_path].map(|table| table(stream, &context));
    let rows = tables.into_iter().chain(questions.map(|question| question.ask(stream, &context).unwrap()));
    let queries = [
        (pattern, at_least(0.0)),
        (pattern, MatchOptions { per: Some(Per::All), ..at_least(0.0) }),
        (pattern, MatchOptions { report: Report::First, ..at_least(0.0) }),
    ];
    let matched = queries.map(|(pattern, options)| ask(stream, pattern, &options).0);
    rows.map(|rows| rows.into_batch().unwrap()).chain(matched).collect()
}

#[test]
fn every_form_gives_the_same_bits() {
    for seed in 0..12 {
        let (rng, fixture) = (&mut Random::seed_from_u64(seed), Fixture::default());
        let (states, steps) = (rng.random_range(2..11), [7, 900][seed as usize % 2]);
        let plain = fixture.store("s", &World::random(rng, 3, states, steps, 3));
        let ((pattern, _), bytes) = (random_pattern(rng, &plain), fixture.info("s").bytes);
        let expected = answers(&plain, &pattern);
        for (layout, compress) in [
            (None, Some(true)),
            (Some(Layout::Interleaved), None),
            (None, Some(false)),
            (Some(Layout::Separated), None),
        ] {
            let before = fixture.info("s");
            assert!(
                fixture.compact("s", &CompactOptions { layout, compress, ..Default::default() }).unwrap().converted
            );
            let after = fixture.info("s");
            assert_eq!(after.layout, layout.unwrap_or(before.layout));
            assert_eq!(after.compressed, compress.unwrap_or(before.compressed));
            assert!(if after.compressed { steps < 100 || after.bytes < bytes } else { after.bytes == bytes });
            assert!(answers(&fixture.open("s"), &pattern) == expected, "seed {seed}: {pattern}");
            verify(&fixture.archive, None, &Context::default()).unwrap();
        }
    }
}

#[test]
fn repeated_moves_and_the_marginals_that_follow_from_them_cost_little() {
    let (rng, fixture, steps) = (&mut Random::seed_from_u64(1), Fixture::default(), 8192);
    let mut world = steady(&[0.5, 0.5], &[vec![0.5, 0.5], vec![0.5, 0.5]], steps);
    let run = &mut world.runs[0].run;
    for step in 1..steps {
        let [a, b] = [(); 2].map(|()| f64::from(rng.random_range(1..10)) / 10.0);
        let first = run.marginals[step - 1][0] * a + run.marginals[step - 1][1] * b;
        (run.tables[step - 1], run.marginals[step]) =
            (vec![vec![a, 1.0 - a], vec![b, 1.0 - b]], vec![first, 1.0 - first]);
    }
    let expected = answers(&fixture.store("s", &world), "s0 s1");
    fixture.compact("s", &compressing(true)).unwrap();
    assert!(answers(&fixture.open("s"), "s0 s1") == expected);
    // Four moves of nine values each are 13 bits. One marginal with all its digits would be as much again, and more.
    let info = fixture.info("s");
    assert!(info.bytes - info.index_bytes < 3 * steps as u64, "{info:?}");
}

#[test]
fn appends_and_merges_of_inferred_streams_stay_compressed() {
    for lag in [None, Some(2)] {
        let (rng, fixture) = (&mut Random::seed_from_u64(1), Fixture::default());
        let [model, readings] = ["model.json", "readings.csv"].map(|name| fixture.directory.path().join(name));
        let emission =
            r#"{"type": "categorical", "column": "seen", "symbols": ["x", "y"], "p": [[0.9, 0.1], [0.2, 0.8]]}"#;
        let chain = r#""states": ["a", "b"], "initial": [0.6, 0.4], "transition": [[0.7, 0.3], [0.4, 0.6]]"#;
        fs::write(&model, format!(r#"{{{chain}, "emissions": [{emission}]}}"#)).unwrap();
        let mut options = InferOptions { model, from: vec![readings.clone()], lag, ..InferOptions::default() };
        options.write.mode = WriteMode::Append;
        for part in 0..12 {
            let mut text = "entity,time,seen\n".to_owned();
            (0..300).for_each(|step| {
                writeln!(text, "e,{},{}", part * 300 + step, ["x", "y"][rng.random_range(0..2)]).unwrap()
            });
            fs::write(&readings, text).unwrap();
            for stream in ["plain", "s"] {
                infer(&fixture.archive, stream, &options, &Context::default()).unwrap();
            }
            if part == 0 {
                assert!(fixture.compact("s", &compressing(true)).unwrap().converted);
            }
        }
        assert!(fixture.info("s").segments < 12, "nothing was merged");
        let [plain, packed] = ["plain", "s"].map(|name| marginals(&fixture.open(name), &Context::default()));
        assert_eq!(plain.into_batch().unwrap(), packed.into_batch().unwrap());
        let [plain, packed] = ["plain", "s"].map(|name| ask(&fixture.open(name), "a b+ a", &at_least(0.0)));
        crate::worlds::assert_close(&packed.by(&["time"], "p"), &plain.by(&["time"], "p"), lag);
        assert!(!fixture.compact("s", &compressing(true)).unwrap().converted, "some segment was not compressed");
    }
}

#[test]
fn verify_finds_any_damaged_byte_and_no_query_panics() {
    let (rng, fixture) = (&mut Random::seed_from_u64(3), Fixture::default());
    fixture.store("s", &World::random(rng, 1, 3, 20, 1));
    fixture.compact("s", &compressing(true)).unwrap();
    fixture.lossy(0.01);
    for (name, stream) in fixture.archive.manifest().unwrap().streams {
        let path = fixture.directory.path().join("archive").join(&stream.segments[0].data.name);
        let (intact, expected) = (fs::read(&path).unwrap(), ask(&fixture.open(&name), ". .", &at_least(0.0)).0);
        for position in 0..intact.len() {
            let mut damaged = intact.clone();
            damaged[position] ^= 16;
            fs::write(&path, damaged).unwrap();
            let error = verify(&fixture.archive, Some(&name), &Context::default()).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Damaged);
            let found = MarkovStream::open(&fixture.archive, &name)
                .and_then(|stream| markhive_engine::matches(&stream.into(), ". .", &at_least(0.0), &Context::default()))
                .and_then(|(rows, _)| rows.into_batch());
            assert!(found.map_or_else(|error| error.kind() == ErrorKind::Damaged, |rows| rows == expected));
        }
    }
}

//! Random questions of random streams, against the plain reference, on every plan and through a stream's whole life.

mod question;

use std::collections::BTreeSet;

use markhive::{Archive, CorrelationSource, ImportOptions, Layout, Rows, Stream};
use markhive_datasets::random::{Random, RngExt, SeedableRng, state_name};

use crate::support::{Form, Sandbox, World};
use question::Question;

const WORLDS: u64 = 24;
const QUESTIONS: usize = 16;

#[test]
fn explicit_streams() {
    assert!(check_worlds(1000, &[Form::Transitions]).contains("explicit"));
}

#[test]
fn factored_streams() {
    assert!(check_worlds(2000, &[Form::Matrix]).contains("factored"));
}

#[test]
fn independent_streams() {
    assert!(check_worlds(3000, &[Form::Independent]).contains("independent"));
}

#[test]
fn streams_whose_appends_mix_the_encodings() {
    assert_eq!(check_worlds(4000, &[Form::Transitions, Form::Matrix, Form::Independent]).len(), 3);
}

/// Gives the encodings that were stored.
fn check_worlds(first_seed: u64, forms: &[Form]) -> BTreeSet<&'static str> {
    let (mut encodings, mut answered) = (BTreeSet::new(), 0);
    for seed in first_seed..first_seed + WORLDS {
        let rng = &mut Random::seed_from_u64(seed);
        let parts = if forms.len() == 1 && rng.random_bool(0.4) { 1 } else { rng.random_range(2..7) };
        let forms: Vec<_> = (0..parts).map(|_| forms[rng.random_range(0..forms.len())]).collect();
        let widest_gap = rng.random_range(1..=3);
        let world = World::random(rng, &forms, [6, 150, 2500][seed as usize % 3], widest_gap);
        let questions: Vec<_> =
            std::iter::repeat_with(|| Question::random(rng, &world)).flatten().take(QUESTIONS).collect();
        answered += questions.iter().filter(|question| question.has_answers()).count();

        let sandbox = Sandbox::new();
        let archive = Archive::at(sandbox.path("hive"));
        let ask = |name: &str, stage: &str| {
            let (stream, info) = (archive.stream(name).unwrap(), archive.info(Some(name)).unwrap().remove(0));
            let steps: usize = world.runs.iter().map(|run| run.times.len()).sum();
            assert_eq!((info.runs, info.steps), (world.runs.len() as u64, steps as u64), "seed {seed}, {stage}");
            questions.iter().for_each(|question| question.check(&stream, &format!("seed {seed}, {stage}")));
            info
        };
        let layouts = [Layout::Separated, Layout::Interleaved];
        for options in world.imports(rng, &sandbox, layouts[seed as usize % 2]) {
            archive.import("s", &options).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        }
        encodings.extend(ask("s", "as imported").encodings.into_keys());

        if parts > 1 {
            archive.compact(None).unwrap();
            assert_eq!(ask("s", "compacted").segments, 1);
        }

        let mut options = export(&archive.stream("s").unwrap(), &sandbox, if rng.random() { "csv" } else { "parquet" });
        // A long file does not name the states that are never possible.
        options.states = Some((0..world.states).map(state_name).collect());
        options.write.layout = Some(layouts[1 - seed as usize % 2]);
        archive.import("copy", &options).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        ask("copy", "exported and imported");
        archive.verify(None).unwrap();
    }
    assert!(answered > WORLDS as usize * QUESTIONS / 2, "only {answered} questions had answers");
    encodings
}

fn export(stream: &Stream, sandbox: &Sandbox, extension: &str) -> ImportOptions {
    let save = |name: &str, rows: Rows| {
        let (path, schema) = (sandbox.path(name).with_extension(extension), rows.schema());
        markhive::write_file(rows, schema, None, &path).unwrap();
        vec![path]
    };
    ImportOptions {
        marginals: save("marginals", stream.marginals()),
        correlations: Some(CorrelationSource::Transitions(save("transitions", stream.transitions()))),
        ..ImportOptions::default()
    }
}

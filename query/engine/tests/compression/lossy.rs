//! What a lossy stream records, says and refuses.

use std::sync::Arc;

use markhive_datasets::random::{Random, SeedableRng};
use markhive_engine::{
    CompactOptions, Layout, MatchOptions, Question, Report, Scope, WriteMode, WriteOptions, best_path, copy, marginals,
    matches, transitions, verify,
};
use markhive_types::Context;

use crate::observers::Notices;
use crate::worlds::{Answer, Fixture, World};
use crate::{ask, at_least, compressing};

fn stored(seed: u64) -> Fixture {
    let fixture = Fixture::default();
    fixture.store("s", &World::random(&mut Random::seed_from_u64(seed), 2, 5, 800, 1));
    fixture
}

#[test]
fn the_recorded_error_bounds_every_marginal() {
    for (seed, epsilon) in (0..8).zip([0.001, 0.05].into_iter().cycle()) {
        let fixture = stored(seed);
        let (before, lossy) = (fixture.archive.manifest().unwrap(), fixture.lossy(epsilon));
        assert_eq!(fixture.archive.manifest().unwrap().streams["s"], before.streams["s"]);
        verify(&fixture.archive, None, &Context::default()).unwrap();
        let loss = fixture.info("s_lossy").loss.unwrap();
        assert_eq!((loss.source.as_str(), loss.epsilon), ("s", epsilon));

        let [exact, rounded] = [&fixture.open("s"), &lossy]
            .map(|stream| Answer::of(marginals(stream, &Context::default())).by(&["entity", "time", "state"], "p"));
        let errors = exact.iter().map(|(key, p)| (p - rounded.get(key).unwrap_or(&0.0)).abs());
        let (largest, recorded) = (errors.fold(0.0, f64::max), loss.rounding.largest_error);
        assert!(largest <= recorded + 1e-6 && recorded < 5.0 * epsilon, "seed {seed}: {largest} and {recorded}");
        assert!(loss.rounding.pruned_mass <= loss.rounding.pruned as f64 * epsilon * epsilon / 4.0);
    }
}

#[test]
fn answers_without_bounds_say_so() {
    for (seed, epsilon) in (0..9).zip([0.001, 0.1, 0.5].into_iter().cycle()) {
        let (lossy, notices) = (stored(seed).lossy(epsilon), Arc::<Notices>::default());
        let context = Context::default().with_observer(notices.clone());
        let said = |rows| {
            Answer::of(rows);
            std::mem::take(&mut *notices.0.lock().unwrap()).contains("of the approximation")
        };
        let pattern = |options: MatchOptions| matches(&lossy, "s0 s1+ .", &options, &context).unwrap().0;
        assert!(!said(pattern(MatchOptions::default())));
        for report in [Report::Counts, Report::First, Report::Across] {
            assert!(said(pattern(MatchOptions { report, ..MatchOptions::default() })));
        }
        assert!(said(pattern(MatchOptions { samples: Some(10), ..MatchOptions::default() })));
        assert!([marginals, transitions, best_path].iter().all(|table| said(table(&lossy, &context))));
        for question in [
            Question::Summary(Default::default()),
            Question::Bouts(Default::default()),
            Question::Entropy(Scope::default()),
        ] {
            assert!(said(question.ask(&lossy, &context).unwrap()));
        }
    }
}

#[test]
fn nothing_rounds_twice_or_harms_the_original() {
    let fixture = stored(1);
    let lossy = fixture.lossy(0.001);
    let (before, answer) = (fixture.archive.manifest().unwrap(), ask(&lossy, "s0 .", &at_least(0.0)).0);
    let rounding = |epsilon| CompactOptions { epsilon: Some(epsilon), ..CompactOptions::default() };
    for (stream, options, message) in [
        ("s", rounding(0.001), "already exists"),
        ("s", rounding(0.0), "--epsilon is 0"),
        ("s", rounding(f64::NAN), "--epsilon is NaN"),
        ("s", CompactOptions { into: Some("s".to_owned()), replace: true, ..rounding(0.1) }, "never replaces"),
        ("s", CompactOptions { into: Some("t".to_owned()), ..CompactOptions::default() }, "add --epsilon"),
        ("s", CompactOptions { layout: Some(Layout::Interleaved), ..rounding(0.1) }, "only one layout"),
        ("s_lossy", rounding(0.1), "is lossy"),
        ("s_lossy", compressing(false), "is lossy"),
    ] {
        let error = fixture.compact(stream, &options).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    let append = WriteOptions { mode: WriteMode::Append, ..WriteOptions::default() };
    for (source, target) in [(&fixture.open("s"), "s_lossy"), (&lossy, "t")] {
        let error = copy(source, &fixture.archive, target, &append, &Context::default()).unwrap_err().to_string();
        assert!(error.contains("`s_lossy` is lossy"), "{error}");
    }
    assert!(!fixture.compact("s_lossy", &compressing(true)).unwrap().rewritten);
    assert_eq!(fixture.archive.manifest().unwrap().streams, before.streams);

    markhive_engine::drop_stream(&fixture.archive, "s").unwrap();
    assert_eq!(ask(&fixture.open("s_lossy"), "s0 .", &at_least(0.0)).0, answer);
}

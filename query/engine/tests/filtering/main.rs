//! Queries on filtered streams.

use std::fmt::Write;
use std::fs;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{Float64Type, Int64Type};
use markhive_engine::{Archive, InferOptions, MarkovStream, MatchOptions, Per, Plan, Question, Report, WriteMode};
use markhive_types::{Context, Result};
use tempfile::TempDir;

/// `c` is reached only through `b`, and only `c` says z.
const MODEL: &str = r#"{"states": ["a", "b", "c"], "initial": [0.9, 0.1, 0],
  "transition": [[0.9999, 0.0001, 0], [0.1, 0.5, 0.4], [0.5, 0, 0.5]],
  "emissions": [{"type": "categorical", "column": "seen", "symbols": ["x", "y", "z", "w"],
                 "p": [[0.9, 0.1, 0, 1e-3], [0.2, 0.8, 0, 1e-60], [0.1, 0.1, 0.8, 1e-60]]}]}"#;

struct Fixture(TempDir);

impl Fixture {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn archive(&self) -> Archive {
        Archive::at(self.0.path().join("archive"))
    }

    fn open(&self, stream: &str) -> Arc<MarkovStream> {
        Arc::new(MarkovStream::open(&self.archive(), stream).unwrap())
    }

    /// Appends one step for each letter, from time `first` on.
    fn infer(&self, stream: &str, first: usize, letters: &str, lag: Option<usize>) -> Arc<MarkovStream> {
        let mut rows = "entity,time,seen\n".to_owned();
        (first..).zip(letters.chars()).for_each(|(time, letter)| writeln!(rows, "e,{time},{letter}").unwrap());
        let [from, model] = [("readings.csv", rows.as_str()), ("model.json", MODEL)].map(|(name, text)| {
            fs::write(self.0.path().join(name), text).unwrap();
            self.0.path().join(name)
        });
        let mut options = InferOptions { from: vec![from], model, lag, ..InferOptions::default() };
        options.write.mode = WriteMode::Append;
        markhive_engine::infer(&self.archive(), stream, &options, &Context::default()).unwrap();
        self.open(stream)
    }
}

fn found(stream: &Arc<MarkovStream>, pattern: &str, options: &MatchOptions) -> Result<Vec<(i64, f64)>> {
    let batch = markhive_engine::matches(stream, pattern, options, &Context::default())?.0.into_batch()?;
    let (times, p) = (batch.column(1).as_primitive::<Int64Type>(), batch.column(2).as_primitive::<Float64Type>());
    Ok(times.values().iter().copied().zip(p.values().iter().copied()).collect())
}

#[track_caller]
fn assert_same(found: &[(i64, f64)], expected: &[(i64, f64)], what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.0 == expected.0 && (found.1 - expected.1).abs() < 3e-6, "{what}: {found:?}, not {expected:?}");
    }
}

/// Long quiet stretches, some of which end in a surprise. After a w, all but `a` are too unlikely to be stored.
fn letters() -> String {
    let stretch = |number: usize| "x".repeat(15 + number * 97 % 400) + ["z", "yyyzzy", "z", "xzz", "wz"][number % 5];
    (0..4).chain([1; 6]).chain(0..20).map(stretch).collect()
}

const PATTERNS: [&str; 8] =
    ["c", "b c", "b{3} c+", "a b+ c", "c .{0,130} b c", "c .* b c", "^ a+ b+ c", "(a b | b b) c [^b]*"];

#[test]
fn every_plan_gives_what_smoothing_would_have_at_the_time() {
    let (fixture, letters) = (Fixture::new(), letters());
    for lag in [0, 3] {
        let stream = fixture.infer(&format!("lag {lag}"), 0, &letters, Some(lag));
        for pattern in PATTERNS {
            let with = |plan, since: Option<&str>| {
                let options = MatchOptions { plan, since: since.map(str::to_owned), ..MatchOptions::default() };
                found(&stream, pattern, &options).unwrap()
            };
            let scanned = with(Plan::Scan, None);
            assert!(!scanned.is_empty(), "{pattern}");
            let late: Vec<_> = scanned.iter().copied().filter(|&(time, _)| time >= 2500).collect();
            for plan in Plan::ALL {
                assert_same(&with(plan, None), &scanned, pattern);
                assert_same(&with(plan, Some("2500")), &late, pattern);
            }
            let (time, p) = scanned[scanned.len() / 2];
            let seen = &letters[..letters.len().min(time as usize + lag + 1)];
            let mut smoothed =
                found(&fixture.infer(&format!("{pattern} {lag}"), 0, seen, None), pattern, &<_>::default());
            smoothed.iter_mut().for_each(|rows| rows.retain(|row| row.0 == time));
            assert_same(&smoothed.unwrap(), &[(time, p)], pattern);
        }
    }
}

#[test]
fn a_match_can_begin_in_a_state_that_was_ruled_out_at_the_time() {
    let stream = Fixture::new().infer("s", 0, &("x".repeat(40) + "wz"), Some(0));
    let all = MatchOptions { min_p: Some(0.0), since: Some("40".to_owned()), ..MatchOptions::default() };
    assert_eq!(found(&stream, "[b c]", &all).unwrap(), [(41, 1.0)]);
    for plan in Plan::ALL {
        assert_eq!(found(&stream, "[b c] c", &MatchOptions { plan, ..all.clone() }).unwrap(), [(41, 1.0)]);
    }
}

#[test]
fn appends_and_compaction_keep_every_answer() {
    let (fixture, letters) = (Fixture::new(), letters());
    for lag in [0, 3] {
        let (whole, name) = (fixture.infer(&format!("whole {lag}"), 0, &letters, Some(lag)), format!("parts {lag}"));
        for cuts in [0, 1, 2, 16, 700, 2000, letters.len()].windows(2) {
            fixture.infer(&name, cuts[0], &letters[cuts[0]..cuts[1]], Some(lag));
        }
        let appended = fixture.open(&name);
        markhive_engine::compact(&fixture.archive(), Some(&name), &Context::default()).unwrap();
        for pattern in PATTERNS {
            let answer = |stream| found(stream, pattern, &MatchOptions::default()).unwrap();
            assert_same(&answer(&appended), &answer(&whole), pattern);
            assert_same(&found(&fixture.open(&name), pattern, &<_>::default()).unwrap(), &answer(&whole), pattern);
        }
    }
}

#[test]
fn questions_about_whole_paths_are_refused() {
    let (stream, context) = (Fixture::new().infer("s", 0, "xyz", Some(1)), Context::default());
    let matching = |pattern, options| found(&stream, pattern, &options).unwrap_err();
    let reporting = |report| matching("c", MatchOptions { report, ..<_>::default() });
    let asking = |question: Question| question.ask(&stream, &context).err().unwrap();
    for (error, expected) in [
        (reporting(Report::Episodes), "--episodes"),
        (reporting(Report::Counts), "--counts"),
        (reporting(Report::First), "--first"),
        (reporting(Report::Across), "--across"),
        (reporting(Report::Pairs), "no paths to join"),
        (matching("c & x:c", MatchOptions { joins: vec!["x=s/e".into()], ..<_>::default() }), "no paths to join"),
        (matching("c", MatchOptions { samples: Some(10), ..<_>::default() }), "no paths to draw"),
        (asking(Question::SamplePaths { count: 1, seed: 0, scope: <_>::default() }), "no paths to draw"),
        (asking(Question::BestPath(<_>::default())), "best path"),
        (asking(Question::Summary(<_>::default())), "no bouts"),
        (asking(Question::Bouts(<_>::default())), "no bouts"),
        (asking(Question::LongestBout(<_>::default())), "no bouts"),
        (asking(Question::Moves(<_>::default())), "moves"),
        (asking(Question::Entropy(<_>::default())), "entropy"),
        (found(&stream, "c $", &MatchOptions::default()).unwrap_err(), "`$`"),
        (found(&stream, "c", &MatchOptions { per: Some(Per::All), ..<_>::default() }).unwrap_err(), "--per"),
        (markhive_engine::transitions(&stream, &context).into_batch().unwrap_err(), "transitions"),
        (markhive_engine::best_path(&stream, &context).into_batch().unwrap_err(), "best path"),
    ] {
        let error = error.to_string();
        assert!(error.contains("`s` is filtered (--lag 1)") && error.contains(expected), "{error}");
    }
    assert!(markhive_engine::marginals(&stream, &context).into_batch().unwrap().num_rows() >= 5);
}

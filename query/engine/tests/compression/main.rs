//! `compact --layout`, `--compress` and `--epsilon`.

mod bounds;
mod lossless;
mod lossy;
#[allow(dead_code)]
#[path = "../support/observers.rs"]
mod observers;
#[allow(dead_code)]
#[path = "../answers/worlds.rs"]
mod worlds;

use std::sync::Arc;

use markhive_datasets::random::Run;
use markhive_engine::{CompactOptions, Compacted, MarkovStream, MatchOptions, StreamInfo, compact_with, info, matches};
use markhive_types::{Context, Result};
use worlds::{Answer, Fixture, Form, TimedRun, World};

impl Fixture {
    fn compact(&self, stream: &str, options: &CompactOptions) -> Result<Compacted> {
        Ok(compact_with(&self.archive, Some(stream), options, &Context::default())?.remove(0))
    }

    fn open(&self, stream: &str) -> Arc<MarkovStream> {
        Arc::new(MarkovStream::open(&self.archive, stream).unwrap())
    }

    fn info(&self, stream: &str) -> StreamInfo {
        info(&self.archive, Some(stream)).unwrap().remove(0)
    }

    /// Makes `s_lossy` of `s`.
    fn lossy(&self, epsilon: f64) -> Arc<MarkovStream> {
        self.compact("s", &CompactOptions { epsilon: Some(epsilon), replace: true, ..CompactOptions::default() })
            .unwrap();
        self.open("s_lossy")
    }
}

/// One run with the same moves at every step.
fn steady(first: &[f64], table: &[Vec<f64>], steps: usize) -> World {
    let (times, run) = ((0..steps as i64).collect(), Run::steady(first, table, steps));
    World { states: first.len(), form: Form::Transitions, runs: vec![TimedRun { entity: "e".to_owned(), times, run }] }
}

fn compressing(compress: bool) -> CompactOptions {
    CompactOptions { compress: Some(compress), ..CompactOptions::default() }
}

fn ask(stream: &Arc<MarkovStream>, pattern: &str, options: &MatchOptions) -> Answer {
    Answer::of(matches(stream, pattern, options, &Context::default()).unwrap().0)
}

fn at_least(min_p: f64) -> MatchOptions {
    MatchOptions { min_p: Some(min_p), ..MatchOptions::default() }
}

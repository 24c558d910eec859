//! `--counts`, `--first` and `--episodes`, against a listing of all possible worlds and a plain dense pass.

mod listing;
mod long;
mod manners;

use std::sync::Arc;

use markhive_engine::{MarkovStream, MatchOptions, Report, matches};
use markhive_types::Context;

use crate::worlds::Answer;

fn asking(report: Report) -> MatchOptions {
    MatchOptions { report, ..MatchOptions::default() }
}

fn answer(stream: &Arc<MarkovStream>, pattern: &str, options: &MatchOptions) -> Answer {
    Answer::of(matches(stream, pattern, options, &Context::default()).unwrap().0)
}

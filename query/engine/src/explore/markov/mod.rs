//! Series over a Markov stream, whose features are expected times in states and expected counts of patterns.
//!
//! Invariant: which steps an event has depends only on entities, times and probabilities, and never on the path. So a
//! feature is a sum over fixed steps, and its expectation is the sum of theirs.

mod states;
mod steps;
mod tally;

use std::ops::Range;
use std::sync::Arc;

use markhive_explore::{Cell, Space, Tally};
use markhive_types::{Error, Result};

use super::ExploreOptions;
use crate::filtered::refuse_if_filtered;
use crate::summary::Unit;
use crate::{MarkovStream, MatchOptions, matching};
pub use states::{of_file, of_groups};
pub use steps::parts;

/// The place of the first state's probabilities, after the entity and the time.
const FIRST_STATE: usize = 2;

/// The measure of a Markov stream.
pub struct Expectation {
    stream: Arc<MarkovStream>,
    unit: Unit,
    /// Each state's part of a cell, and then each pattern's.
    cells: Vec<Cell>,
    patterns: Vec<String>,
    matching: MatchOptions,
}

impl Expectation {
    pub fn new(stream: &Arc<MarkovStream>, cells: &[Cell], options: &ExploreOptions) -> Result<Self> {
        let unit = match options.measure.as_deref().map(|text| text.trim().to_lowercase()).as_deref() {
            Some("count(*)") => Unit::Step,
            Some("time") | None => Unit::parse(None, stream.clock())?,
            Some(_) => Unit::parse(options.measure.as_deref(), stream.clock()).map_err(|_| {
                let cause = format!("`{}` is a Markov stream, whose features are expected times in states", stream.name());
                let fix = "give their unit, such as `steps` or, with timestamps, `minutes`, and count patterns with --pattern";
                Error::invalid(cause).fix(fix).in_file("--measure")
            })?,
        };
        let matching = MatchOptions { groups: options.groups.clone(), min_p: Some(0.0), ..MatchOptions::default() };
        let patterns: Vec<_> = options.patterns.iter().map(|text| named_pattern(text).1.to_owned()).collect();
        for pattern in &patterns {
            refuse_if_filtered(stream, "--pattern has no expected count to give")?;
            matching::parse(stream, pattern, &matching)?;
        }
        Ok(Self { stream: stream.clone(), unit, cells: cells.to_vec(), patterns, matching })
    }

    /// Where a block has its arguments: each step's position, its length, and each pattern's probability there.
    pub fn places(&self) -> Range<usize> {
        let first = FIRST_STATE + self.stream.states().list().len();
        first..first + 2 + self.patterns.len()
    }

    pub fn tally(self: &Arc<Self>, space: &Arc<Space>) -> Box<dyn Tally> {
        Box::new(tally::Expected::new(self.clone(), space.clone()))
    }
}

/// A pattern without a name is called by its own text.
fn named_pattern(text: &str) -> (&str, &str) {
    let is_name =
        |name: &str| !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter));
    let named = text.split_once('=').map(|(name, pattern)| (name.trim(), pattern));
    named.filter(|(name, _)| is_name(name)).unwrap_or((text.trim(), text))
}

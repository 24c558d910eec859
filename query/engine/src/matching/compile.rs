//! A pattern's automata. One that is too large is refused with the advice that suits the query.

use markhive_automata::{Automaton, StatePattern, Table};
use markhive_types::{Error, Result};

use super::{MatchOptions, Report};
use crate::MarkovStream;

/// The cheapest that gives `p`.
pub(crate) fn automaton(pattern: &StatePattern, stream: &MarkovStream, options: &MatchOptions) -> Result<Automaton> {
    let can_sample = can_sample(options) && stream.lag().is_none();
    pattern.automaton().map_err(|error| advised(error, Some("write `a | b` as `[a b]`"), can_sample))
}

/// The one that gives `p_any`.
pub(crate) fn forward_automaton(pattern: &StatePattern, options: &MatchOptions) -> Result<Automaton> {
    let simpler = match options.report {
        Report::Matches => Some("leave out --per to get p at each step, which sums to the expected number of matches"),
        Report::Episodes => Some("leave out --episodes to get p at each step"),
        _ => None,
    };
    pattern.forward_automaton().map_err(|error| advised(error, simpler, can_sample(options)))
}

/// The one that gives counts and first matches.
pub(crate) fn table(pattern: &StatePattern, options: &MatchOptions) -> Result<Table> {
    Table::of(pattern).map_err(|error| advised(error, None, can_sample(options)))
}

fn can_sample(options: &MatchOptions) -> bool {
    options.joins.is_empty() && matches!(options.report, Report::Matches | Report::Counts | Report::First)
}

fn advised(error: Error, first: Option<&str>, can_sample: bool) -> Error {
    let (vary, sample) = ("let its fixed gaps vary as in `.{0,20}`", "estimate with --samples N");
    error.fix(match (first, can_sample) {
        (Some(first), true) => format!("{first}, {vary}, or {sample}"),
        (Some(first), false) => format!("{first}, or {vary}"),
        (None, true) => format!("{vary}, or {sample}"),
        (None, false) => format!("shorten the pattern, or {vary}"),
    })
}

//! A pattern's automata. One that is too large is refused with the advice that suits the query.

use markhive_automata::{Automaton, Direction, StatePattern, Table};
use markhive_types::{Error, Result};

use super::candidates::{Candidates, effort_in};
use super::{MatchOptions, Report};
use crate::MarkovStream;

/// A reversed automaton with more states is not built before a forward one has been tried.
const MOST_UNRIVALLED: usize = 4096;
/// In nanoseconds. Less work does not repay building a second automaton.
const WORTH_A_RIVAL: f64 = 1e6;
/// A forward automaton is one big loop. It cannot win unless the reversed one is this many times larger, and it is taken
/// only if it should be this many times quicker.
const MARGIN: usize = 2;
/// With fewer nodes, a reversed automaton is too cheap to beat.
const FEWEST_RIVALLED: usize = 8;

/// The one to cost first: the reversed one, which works on whole columns, unless that is huge.
pub(super) fn favourite(pattern: &StatePattern, stream: &MarkovStream, options: &MatchOptions) -> Result<Automaton> {
    pattern.compile(Direction::Reversed, MOST_UNRIVALLED).map_or_else(|| automaton(pattern, stream, options), Ok)
}

/// One that gives `p`, chosen by its size alone.
pub(crate) fn automaton(pattern: &StatePattern, stream: &MarkovStream, options: &MatchOptions) -> Result<Automaton> {
    let can_sample = can_sample(options) && stream.lag().is_none();
    pattern.automaton().map_err(|error| advised(error, Some("write `a | b` as `[a b]`"), can_sample))
}

/// The forward automaton, if it should be the quicker in some segments, which are then marked. If `can_mix` is false it
/// is for all or none.
pub(super) fn rival(
    pattern: &StatePattern,
    automaton: &Automaton,
    stream: &MarkovStream,
    candidates: &mut [Candidates],
    can_mix: bool,
) -> Option<Automaton> {
    let work: f64 = candidates.iter().map(Candidates::work).sum();
    if automaton.direction == Direction::Forward || automaton.nodes.len() < FEWEST_RIVALLED || work < WORTH_A_RIVAL {
        return None;
    }
    let forward = pattern.compile(Direction::Forward, automaton.nodes.len() / MARGIN)?;
    let busy = candidates.iter_mut().enumerate().filter(|(_, found)| found.load.blocks > 0.0);
    let efforts: Vec<_> = busy.map(|(segment, found)| (found, effort_in(stream, segment, &forward))).collect();
    let wins = |forward_work: f64, work: f64| forward_work * (MARGIN as f64) < work;
    let wins_in_all = wins(efforts.iter().map(|(found, effort)| effort.work(&found.load)).sum(), work);
    for (found, effort) in efforts {
        found.takes_rival = if can_mix { wins(effort.work(&found.load), found.work()) } else { wins_in_all };
        if found.takes_rival {
            found.effort = effort;
        }
    }
    candidates.iter().any(|found| found.takes_rival).then_some(forward)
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

//! The `match` job: where a pattern's matches end, and how probably.

mod across;
mod any_match;
pub(crate) mod bounded;
mod buckets;
mod candidates;
mod ceiling;
mod clues;
pub(crate) mod compile;
mod cost;
mod counts;
mod digits;
mod episodes;
mod events;
mod explain;
mod first;
mod gaps;
mod jumps;
mod late_start;
mod layouts;
mod look_ups;
mod options;
mod ranking;
mod reports;
mod selection;
mod steps;
mod tallying;
mod top;
mod visits;
mod walker;
mod waves;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use arrow::datatypes::{Field, Schema, SchemaRef};
use markhive_automata::{Automaton, StatePattern, Vocabulary};
use markhive_markov::Budget;
use markhive_types::time::{Clock, Duration};
use markhive_types::{Context, Error, Result};

pub(crate) use across::across;
pub(crate) use any_match::CERTAIN;
pub(crate) use candidates::{Candidates, Search};
pub(crate) use digits::tidy;
pub(crate) use episodes::{Episode, Stretch, Stretches, episode_rows};
pub use events::match_events;
pub(crate) use events::{EventQuery, GapSurvey, RowGaps};
pub use explain::Explanation;
pub(crate) use layouts::{count_columns, first_columns};
pub use options::{MatchOptions, Plan, Report};
pub(crate) use ranking::{Bar, ranked};
pub use reports::matches;
pub(crate) use reports::{chances, narrowed_matches};
pub(crate) use selection::{Selection, no_entity};
pub(crate) use tallying::tallied;

use self::candidates::Purpose;
use crate::filtered::refuse_if_filtered;
use crate::narrowing::Narrowing;
use crate::stream::BlocksRead;
use crate::write::resolve_groups;
use crate::{MarkovStream, Per, Rows, columns};

/// Smaller probabilities are taken for zero.
pub(crate) const LEAST_P: f64 = 1e-15;
/// A threshold is lowered by this share before it skips anything, so that rounding never loses a row.
pub(crate) const SLACK: f64 = 2e-5;

/// A planned query.
struct Query {
    stream: Arc<MarkovStream>,
    automaton: Arc<Automaton>,
    /// A second one, for the segments in which it is the cheaper.
    rival: Option<Arc<Automaton>>,
    /// If the automaton must look far back, one that need not, and bounds its `p`.
    ending: Option<Arc<Automaton>>,
    /// And one that gives the mass that enters its loops.
    entries: Option<Arc<Automaton>>,
    selection: Selection,
    /// For each segment.
    candidates: Vec<Candidates>,
    gaps: gaps::Gaps,
    min_p: f64,
    keeps_digits: bool,
    context: Context,
    budget: Budget,
    blocks_read: BlocksRead,
    /// Read after the plan was made.
    later_index_bytes: AtomicUsize,
}

/// The columns of a pattern query's rows.
pub(crate) fn schema(entity: Field, clock: Clock, per: Option<Per>) -> SchemaRef {
    let (times, numbers): (&[_], &[_]) =
        if per.is_some() { (&["start", "end"], &["p_any", "expected"]) } else { (&["time"], &["p"]) };
    let times = times.iter().map(|name| columns::time_field(name, clock));
    let numbers = numbers.iter().map(|name| columns::number_field(name));
    Arc::new(Schema::new([entity].into_iter().chain(times).chain(numbers).collect::<Vec<_>>()))
}

pub(crate) fn refuse_state_column(stream: &MarkovStream, options: &MatchOptions) -> Result<()> {
    if options.state.is_some() {
        let cause = format!("`{}` is a Markov stream, whose states are its own and in no column", stream.name());
        return Err(Error::invalid(cause).fix("leave out --state"));
    }
    Ok(())
}

pub(crate) fn parse(stream: &MarkovStream, pattern: &str, options: &MatchOptions) -> Result<StatePattern> {
    refuse_state_column(stream, options)?;
    let groups = resolve_groups(stream.groups(), &options.groups, stream.states())?;
    let step = stream.even_step().filter(|_| stream.clock() != Clock::Integer).map(Duration::Nanoseconds);
    let pattern = StatePattern::parse(pattern, Vocabulary { states: stream.states(), groups: &groups, step })?;
    if options.report == Report::Across {
        refuse_if_filtered(stream, "--across has no p_any to count from")?;
    }
    if options.per.is_some() {
        refuse_if_filtered(stream, "--per has no p_any or expected count to give")?;
    }
    if options.report == Report::Episodes {
        refuse_if_filtered(stream, "--episodes has no p_any to give")?;
    }
    if pattern.has_end() {
        refuse_if_filtered(stream, "a step cannot know that it ends its run, as `$` asks")?;
    }
    Ok(pattern)
}

/// Plans a query of single entities, which the indexes can narrow.
fn indexed_matches(
    stream: &Arc<MarkovStream>,
    pattern: &str,
    options: &MatchOptions,
    narrowing: Narrowing,
    context: &Context,
) -> Result<(Rows, Explanation)> {
    let min_p = options.checked_min_p()?.max(narrowing.min_p);
    let pattern = parse(stream, pattern, options)?;
    let mut automaton = Arc::new(compile::favourite(&pattern, stream, options)?);
    let mut selection = Selection::new(stream, &options.entities, &narrowing)?;
    if automaton.never_matches() || options.top == Some(0) {
        selection = Selection::default();
    }
    // In a filtered stream a later reading can revive a state that an earlier step ruled out, so only the marginal
    // of a match's last step says anything of it.
    let is_filtered = stream.lag().is_some();
    let gives_steps = options.per.is_none() && options.report != Report::Episodes;
    let search = Search {
        stream,
        needs: pattern.needs().into_iter().filter(|need| !is_filtered || need.farthest == 0).collect(),
        least_p: if options.per.is_some() { 0.0 } else { min_p * (1.0 - SLACK) },
        plan: options.plan,
        automaton: Some(&automaton),
        purpose: if gives_steps && options.top.is_some() { Purpose::Ranking } else { Purpose::Matches },
    };
    let (mut candidates, needs) = (search.run(&selection)?, search.needs);
    let mut rival = compile::rival(&pattern, &automaton, stream, &mut candidates, gives_steps).map(Arc::new);
    if let Some(only) = rival.take_if(|_| candidates.iter().all(|found| found.takes_rival || found.load.blocks == 0.0))
    {
        automaton = only;
    }
    let ending = automaton.warm_up.is_none().then(|| pattern.ending_automaton()).flatten().map(Arc::new);
    let entries = ending.as_ref().and_then(|_| automaton.entries()).map(Arc::new);
    let query = Arc::new(Query {
        stream: stream.clone(),
        automaton,
        rival,
        ending,
        entries,
        selection,
        candidates,
        gaps: gaps::Gaps::new(stream, options.plan),
        min_p,
        keeps_digits: narrowing.keeps_digits,
        context: context.clone(),
        budget: Budget::new(context.clone()),
        blocks_read: BlocksRead::new(stream),
        later_index_bytes: AtomicUsize::new(0),
    });
    let rows = match (options.per, options.top) {
        (None, _) if options.report == Report::Episodes => episodes::rows(query.clone(), &pattern, options)?,
        (None, None) => steps::rows(query.clone()),
        (None, Some(count)) => top::rows(query.clone(), count, needs, options.plan)?,
        (Some(_), _) => buckets::rows(query.clone(), &pattern, options)?,
    };
    Ok((rows, Explanation::of_markov(query)))
}

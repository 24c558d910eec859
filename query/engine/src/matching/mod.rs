//! The `match` job: where a pattern's matches end, and how probably.

mod buckets;
mod candidates;
mod explain;
mod options;
mod ranking;
mod selection;
mod steps;
mod walker;
mod waves;

use std::sync::Arc;

use markhive_automata::{Automaton, StatePattern, Vocabulary};
use markhive_markov::Budget;
use markhive_types::time::{Clock, Duration};
use markhive_types::{Context, Error, Result};

pub use explain::Explanation;
pub use options::{MatchOptions, Per, Plan};

use crate::write::resolve_groups;
use crate::{MarkovStream, Rows};
use candidates::{Candidates, Search};
use selection::Selection;

/// Smaller probabilities are taken for zero.
const LEAST_P: f64 = 1e-15;
/// A threshold is lowered by this share before it skips anything, so that rounding never loses a row.
const SLACK: f64 = 2e-5;

/// A planned query.
struct Query {
    stream: Arc<MarkovStream>,
    automaton: Arc<Automaton>,
    /// If the automaton must look far back, one that need not, and bounds its `p`.
    ending: Option<Arc<Automaton>>,
    selection: Selection,
    /// For each segment.
    candidates: Vec<Candidates>,
    min_p: f64,
    context: Context,
    budget: Budget,
}

/// Plans a pattern query. Its rows are `entity,time,p`, or `entity,start,end,p_any,expected` with `per`.
pub fn matches(
    stream: &Arc<MarkovStream>,
    pattern: &str,
    options: &MatchOptions,
    context: &Context,
) -> Result<(Rows, Explanation)> {
    let min_p = options.checked_min_p()?;
    if options.origin.is_some() && !matches!(options.per, Some(Per::Every(_))) {
        return Err(Error::invalid("--origin moves the edges of buckets").fix("give their width too, as in --per 1d"));
    }
    let groups = resolve_groups(stream.groups(), &options.groups, stream.states())?;
    let step = stream.even_step().filter(|_| stream.clock() != Clock::Integer).map(Duration::Nanoseconds);
    let pattern = StatePattern::parse(pattern, Vocabulary { states: stream.states(), groups: &groups, step })?;
    let automaton = Arc::new(pattern.automaton()?);
    let mut selection = Selection::new(stream, options)?;
    if automaton.never_matches() || options.top == Some(0) {
        selection = Selection::default();
    }
    let search = Search {
        stream,
        needs: pattern.needs(),
        resets: if automaton.warm_up.is_none() { &automaton.resets } else { &[] },
        least_p: if options.per.is_some() { 0.0 } else { min_p * (1.0 - SLACK) },
        ranks_steps: options.top.is_some() && options.per.is_none(),
        plan: options.plan,
    };
    let candidates = search.run(&selection)?;
    let ending = automaton.warm_up.is_none().then(|| pattern.ending_automaton()).flatten().map(Arc::new);
    let query = Arc::new(Query {
        stream: stream.clone(),
        automaton,
        ending,
        selection,
        candidates,
        min_p,
        context: context.clone(),
        budget: Budget::new(context.clone()),
    });
    let rows = match options.per {
        None => steps::rows(query.clone(), options.top),
        Some(per) => buckets::rows(query.clone(), &pattern, per, options)?,
    };
    Ok((rows, Explanation::new(query)))
}

/// Rounds to six significant digits, which is all that is promised, so that plans agree and `f32` noise does not show.
#[inline]
fn tidy(p: f64) -> f64 {
    let mut scale = 1e6;
    while p * scale < 1e5 && scale < 1e22 {
        scale *= 10.0;
    }
    (p * scale + 0.5) as i64 as f64 / scale
}

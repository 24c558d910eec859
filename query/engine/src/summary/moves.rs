//! `moves`: the expected number of moves from each state to each.

use std::collections::BTreeMap;
use std::sync::Arc;

use markhive_markov::LEAST_SHOWN;
use markhive_types::chain::StateId;
use markhive_types::{Context, Error, Result};
use rustc_hash::FxHashMap;

use super::SummaryOptions;
use super::output::rounded;
use super::steps::read_moves;
use super::survey::{Survey, Task};
use crate::narrowing::Narrowing;
use crate::{MarkovStream, Rows, columns};

/// About what a pair takes in a map.
const PAIR_BYTES: usize = 32;
const WHAT: &str = "the moves between so many states";

/// `entity,start,end,from,to,expected`, stays included, for the moves that arrive in each bucket.
pub(crate) fn moves(
    stream: &Arc<MarkovStream>,
    options: &SummaryOptions,
    narrowing: Narrowing,
    context: &Context,
) -> Result<Rows> {
    options.refuse_clock("moves")?;
    let mut options = options.clone();
    if options.states.is_empty() {
        // Groups overlap their states, so by default they would count each move several times.
        if let Some(group) = options.groups.first() {
            return Err(Error::invalid("`moves` reports a group only if `states` lists it")
                .fix(format!("list `@{}` there, with the states to set beside it", group.name)));
        }
        options.states = stream.states().list().to_vec();
    }
    let survey = Survey::new(stream, &options, narrowing, context)?;
    let (sets, mut sets_of) = (survey.sets.clone(), FxHashMap::<StateId, Vec<u32>>::default());
    for (set, members) in (0..).zip(&sets.members) {
        members.iter().for_each(|&state| sets_of.entry(state).or_default().push(set));
    }
    let fields = [columns::name_field("from"), columns::name_field("to"), columns::number_field("expected")];
    let find = move |task: Task| between_sets(&task, &sets_of);
    Ok(survey.rows(fields, find, move |rows| {
        vec![
            columns::names(rows.iter().map(|row| row.0).collect(), &sets.names),
            columns::names(rows.iter().map(|row| row.1).collect(), &sets.names),
            columns::numbers(rows.iter().map(|row| row.2).collect()),
        ]
    }))
}

fn between_states(task: &Task) -> Result<FxHashMap<[StateId; 2], f64>> {
    let mut expected = FxHashMap::default();
    read_moves(task.stream, task.positions.clone(), task.context, |_, before, layer| {
        for edge in layer.edges {
            let states = [before.letters[edge.from as usize], layer.letters[edge.to as usize]];
            *expected.entry(states).or_default() += before.marginal[edge.from as usize] * edge.p;
        }
        task.afford(expected.len() * PAIR_BYTES, WHAT)
    })?;
    Ok(expected)
}

fn between_sets(task: &Task, sets_of: &FxHashMap<StateId, Vec<u32>>) -> Result<Vec<(u32, u32, f64)>> {
    let mut expected = BTreeMap::<_, f64>::new();
    for (states, moves) in between_states(task)? {
        let [Some(sources), Some(targets)] = states.map(|state| sets_of.get(&state)) else { continue };
        for &from in sources {
            targets.iter().for_each(|&to| *expected.entry((from, to)).or_default() += moves);
            task.afford(expected.len() * PAIR_BYTES, WHAT)?;
        }
    }
    let shown = expected.into_iter().filter(|&(_, moves)| moves >= LEAST_SHOWN);
    Ok(shown.map(|((from, to), moves)| (from, to, rounded(moves))).collect())
}

//! The likeliest path through each run of a stream.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use markhive_markov::BestPath;
use markhive_types::{Context, Result};

use crate::filtered::refuse_if_filtered;
use crate::matching::Selection;
use crate::narrowing::Narrowing;
use crate::parallel::in_order_or_alone;
use crate::path_rows::{Paths, path_rows};
use crate::{MarkovStream, Rows, Scope};

/// The steps between reports of progress.
const PIECE: u64 = 1 << 16;
const FILTERED: &str = "it has no best path";

/// `entity,time,state`: for each run, the one path that is likeliest as a whole.
///
/// That path is often unlikely, so counts that are read off it are not the stream's expected counts.
pub fn best_path(stream: &Arc<MarkovStream>, context: &Context) -> Rows {
    stream.begin_reading(context);
    let everything = Selection::all(stream);
    rows(stream, everything, context).provided(refuse_if_filtered(stream, FILTERED))
}

/// The paths are those of whole runs, and the scope chooses among their rows.
pub(crate) fn best_path_in(
    stream: &Arc<MarkovStream>,
    scope: &Scope,
    narrowing: Narrowing,
    context: &Context,
) -> Result<Rows> {
    refuse_if_filtered(stream, FILTERED)?;
    Ok(rows(stream, scope.select(stream, narrowing)?, context))
}

fn rows(stream: &Arc<MarkovStream>, selection: Selection, context: &Context) -> Rows {
    let (own, announced) = (stream.clone(), context.clone());
    let tasks = iter::once_with(move || {
        announced.stage("Finding the best path", Some(selection.steps()));
        selection.0.into_iter().flat_map(move |positions| own.clone().by_run(positions)).map(Ok)
    });
    let (own, shared) = (stream.clone(), context.clone());
    let decode = move |(): &mut (), positions: &Range<u64>, sharers| decode(&own, positions, sharers, &shared);
    let paths = in_order_or_alone(
        tasks.flatten(),
        |positions: &Range<u64>| positions.end - positions.start,
        decode,
        context.clone(),
    );
    path_rows(stream, paths, false, context)
}

/// The best path at some positions of one run.
fn decode(stream: &MarkovStream, positions: &Range<u64>, sharers: usize, context: &Context) -> Result<Paths> {
    let (run, mut search) = (stream.run_at(positions.start), BestPath::default());
    for first in run.clone().step_by(PIECE as usize) {
        let end = run.end.min(first + PIECE);
        stream.read_steps(first..end, |_, _, step| {
            search.push(step);
            context.afford(search.bytes() * sharers, "the best path through so long a run")
        })?;
        context.progress(end.min(positions.end).saturating_sub(first.max(positions.start)))?;
        if search.settled() as u64 >= positions.end - run.start {
            break;
        }
    }
    let path = search.finish();
    let states = path[(positions.start - run.start) as usize..(positions.end - run.start) as usize].to_vec();
    Ok(Paths { positions: positions.clone(), first_sample: 0, states })
}

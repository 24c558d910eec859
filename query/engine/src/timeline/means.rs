//! Each state's mean probability at each point.

use std::ops::Range;

use markhive_types::chain::{StateId, TILE, each_tile, tiles_of};
use markhive_types::{Context, Result};

use super::points::{Point, Points};
use crate::MarkovStream;
use crate::columns::{self, Column};
use crate::matching::tidy;
use crate::parallel::in_order;
use crate::stream::FINEST;

/// A row, with its columns.
const ROW_BYTES: usize = 64;
/// Fewer steps are read quickly enough without a summary.
const MANY_STEPS: u64 = 1 << 20;

pub fn means(points: &Points, top: Option<usize>, context: &Context) -> Result<Vec<Column>> {
    let (stream, states) = (points.stream, points.stream.states().list());
    stream.begin_reading(context);
    if stream.lacks_zoom() && points.list.iter().map(Point::steps).sum::<u64>() > MANY_STEPS {
        context.notice("an earlier release wrote this stream without zoom summaries; `markhive compact` adds them");
    }
    let means_at = |totals: &mut Vec<f64>, point: &Point| {
        totals.clear();
        totals.resize(states.len(), 0.0);
        add_sums(stream, point.positions.clone(), totals)?;
        let possible = totals.iter().enumerate().filter(|&(_, &sum)| sum > 0.0);
        Ok(possible.map(|(state, sum)| (state as StateId, sum / point.steps() as f64)).collect::<Vec<_>>())
    };
    let cost = |_: &&Point| states.len().max(FINEST) as u64;
    let each_point = || in_order(points.list.iter().map(Ok), cost, means_at, context.clone());

    let mut is_named = vec![true; states.len()];
    if let Some(top) = top.filter(|&top| top < states.len()) {
        let (mut totals, mut order) = (vec![0.0; states.len()], Vec::from_iter(0..states.len()));
        if let Some((first, last)) = points.list.first().zip(points.list.last()) {
            add_sums(stream, first.positions.start..last.positions.end, &mut totals)?;
        }
        order.sort_by(|&a, &b| totals[b].total_cmp(&totals[a]));
        order[top..].iter().for_each(|&state| is_named[state] = false);
    }
    let mut rows = Vec::new();
    for (point, means) in each_point().enumerate() {
        let (named, others): (Vec<_>, Vec<_>) =
            means?.into_iter().partition(|&(state, _)| is_named[usize::from(state)]);
        rows.extend(named.into_iter().map(|(state, p)| (point, Some(state), p)));
        rows.extend((!others.is_empty()).then(|| (point, None, others.iter().map(|&(_, p)| p).sum())));
        context.afford(rows.len() * ROW_BYTES, "a timeline of so many points and states")?;
    }
    let mut all = points.columns(rows.iter().map(|row| row.0));
    all.push(columns::few_names(
        "state",
        rows.iter().map(|row| row.1.map(|state| states[usize::from(state)].as_str())),
    ));
    all.push(columns::number_column("p", rows.iter().map(|row| tidy(row.2))));
    Ok(all)
}

/// Adds each state's marginals over `positions`, from the zoom summaries but for the ragged ends.
fn add_sums(stream: &MarkovStream, positions: Range<u64>, totals: &mut [f64]) -> Result<()> {
    let (spans, mut done) = (stream.spans(), positions.start);
    let first = spans.partition_point(|span| span.first + span.steps.len() as u64 <= positions.start);
    for span in spans[first..].iter().take_while(|span| span.first < positions.end) {
        let step = |position: u64| span.steps.end.min(span.steps.start + position.saturating_sub(span.first) as usize);
        let stored = step(positions.start).next_multiple_of(FINEST)..step(positions.end) / FINEST * FINEST;
        if let Some(file) = stream.zoom_file(span.segment).filter(|_| !stored.is_empty()) {
            let start = span.first + (stored.start - span.steps.start) as u64;
            add_steps(stream, done..start, totals)?;
            done = start + stored.len() as u64;
            file.add_sums(stored, totals)?;
        }
    }
    add_steps(stream, done..positions.end, totals)
}

fn add_steps(stream: &MarkovStream, positions: Range<u64>, totals: &mut [f64]) -> Result<()> {
    for window in stream.windows(positions) {
        let (held, steps) = (stream.chain(&window)?, &window.steps);
        let (marginals, tiles) = (held.view().marginals, tiles_of(steps));
        for (number, head) in marginals.heads().iter().enumerate().filter(|(_, head)| head.tiles & tiles != 0) {
            let column = marginals.column(number).map_err(|error| stream.segments()[window.segment].locate(error))?;
            for tile in each_tile(head.tiles & tiles) {
                let inside = steps.start.saturating_sub(tile * TILE)..TILE.min(steps.end - tile * TILE);
                totals[usize::from(head.state())] += f64::from(column.stored_tile(tile)[inside].iter().sum::<f32>());
            }
        }
    }
    Ok(())
}

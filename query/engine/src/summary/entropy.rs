//! `entropy`: how much is unknown at each step.

use std::ops::Range;
use std::sync::Arc;

use markhive_types::{Context, Result};

use super::output::batched;
use super::steps::read_moves;
use crate::filtered::refuse_if_filtered;
use crate::matching::tidy;
use crate::narrowing::Narrowing;
use crate::parallel::in_order;
use crate::{MarkovStream, Rows, Scope, columns};

const TASK_STEPS: u64 = 1 << 14;

struct Row {
    entity: u32,
    time: i64,
    entropy: f64,
    conditional: f64,
}

/// `entity,time,entropy,conditional_entropy`, in bits. The second is given the step before, if the run has one.
pub(crate) fn entropy(
    stream: &Arc<MarkovStream>,
    scope: &Scope,
    narrowing: Narrowing,
    context: &Context,
) -> Result<Rows> {
    refuse_if_filtered(stream, "it has no entropy given the step before")?;
    let selection = scope.select(stream, narrowing)?;
    let steps = selection.steps();
    let tasks = selection.by_entity(stream.clone()).flat_map(|Range { start, end }| {
        (start..end).step_by(TASK_STEPS as usize).map(move |first| Ok(first..end.min(first + TASK_STEPS)))
    });
    let run = {
        let (stream, context) = (stream.clone(), context.clone());
        move |(): &mut (), positions| measure(&stream, positions, &context)
    };
    let found = in_order(tasks, |positions: &Range<u64>| positions.end - positions.start, run, context.clone());
    let stream = stream.clone();
    let fields = vec![
        columns::name_field("entity"),
        columns::time_field("time", stream.clock()),
        columns::number_field("entropy"),
        columns::number_field("conditional_entropy"),
    ];
    let arrays = move |rows: &[Row]| {
        vec![
            columns::names(rows.iter().map(|row| row.entity).collect(), stream.entities()),
            columns::times(rows.iter().map(|row| row.time).collect(), stream.clock()),
            columns::numbers(rows.iter().map(|row| tidy(row.entropy)).collect()),
            columns::numbers(rows.iter().map(|row| tidy(row.conditional)).collect()),
        ]
    };
    Ok(batched(fields, found, arrays, steps, context))
}

fn measure(stream: &MarkovStream, positions: Range<u64>, context: &Context) -> Result<Vec<Row>> {
    let (entity, mut rows) = (stream.entity_at(positions.start) as u32, Vec::new());
    read_moves(stream, positions, context, |time, before, layer| {
        let entropy = layer.marginal.iter().map(|&p| bits(p)).sum();
        let moved = layer.edges.iter().map(|edge| before.marginal[edge.from as usize] * bits(edge.p));
        rows.push(Row { entity, time, entropy, conditional: if layer.starts_run { entropy } else { moved.sum() } });
        Ok(())
    })?;
    Ok(rows)
}

/// An outcome's share of the entropy.
fn bits(p: f64) -> f64 {
    if p > 0.0 && p < 1.0 { -p * p.log2() } else { 0.0 }
}

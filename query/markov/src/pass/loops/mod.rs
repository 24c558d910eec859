//! A stage whose nodes feed one another, which goes through a block tile by tile.

mod broad;
mod few;
mod graph;
mod many;
mod rest;
mod sheet;

use markhive_types::Result;
use markhive_types::chain::{TILE, tiles_of};

pub use graph::Graph;

use super::Carry;
use broad::Broad;
use few::Few;
use rest::Rest;

/// Memory that outlives a block.
#[derive(Default)]
pub struct Scratch {
    sheet: sheet::Sheet,
    many: many::Many,
    broad: broad::Spare,
}

/// Turns the flows of the graph's stage from their inflow into their mass, and updates its `carries`.
pub fn run(mut graph: Graph, scratch: &mut Scratch, carries: &mut [Carry], settled: &mut u32) -> Result<()> {
    let block = graph.block;
    let steps = &block.chain.steps;
    let mut levels = Vec::new();
    for (node, carry) in carries.iter_mut().enumerate() {
        for &(state, mass) in &carry.mass {
            let pair = graph.pair(node, state);
            graph.live.push((pair, mass));
        }
        graph.flows[node].level_before = carry.level;
        levels.extend((carry.level != 0.0).then_some((node, std::mem::take(&mut carry.level))));
    }
    let fed = graph.fed.iter().fold(0, |all, tiles| all | tiles);
    let disturbed = block.chain.starts().fold(fed, |tiles, step| tiles | 1 << (step / TILE));
    let mut rest = Rest::new(levels, disturbed);

    let (mut few, mut broad): (Option<Few>, _) = (None, None);
    let mut remaining = tiles_of(steps);
    while remaining != 0 {
        let first = remaining & remaining.wrapping_neg();
        let before_any = |tiles: u64| remaining & !(tiles & remaining | (tiles & remaining).wrapping_neg());
        let busy = if graph.live.is_empty() { rest.busy_tiles(&graph) } else { first };
        let done = if busy & first == 0 {
            before_any(busy)
        } else {
            let start = steps.start.max(first.trailing_zeros() as usize * TILE);
            rest.prepare(&mut graph, start, first, settled)?;
            if graph.live.is_empty() && rest.busy_tiles(&graph) & first == 0 {
                continue;
            }
            let broad = broad.get_or_insert_with(|| Broad::of(&mut scratch.broad, &graph, remaining));
            if broad.is_none() && !few.as_ref().is_some_and(|few| few.covers(&graph)) {
                few = Few::of(&mut graph, start / TILE)?;
            }
            // These two go on through the tiles in which there can be no rest.
            let restless = match (&few, &broad) {
                (Some(_), _) => disturbed,
                (_, Some(_)) => rest.restless_tiles(&graph, 0),
                _ => 0,
            };
            let done = if rest.levels.is_empty() { first | before_any(!(restless | first)) } else { first };
            let within = start..steps.end.min((done.ilog2() as usize + 1) * TILE);
            match (&mut few, broad) {
                (Some(few), _) => few.advance(&mut graph, within),
                (_, Some(broad)) => {
                    // Mass that is spread out seldom comes to rest within a tile.
                    let later = (restless | done << 1) & remaining & !done;
                    broad.advance(&mut scratch.broad, &mut graph, within, later)?;
                }
                _ => scratch.many.advance(&mut scratch.sheet, &mut graph, within)?,
            }
            done
        };
        rest.levels.iter().for_each(|&(node, level)| graph.flows[node].set_level(done, level));
        remaining &= !done;
    }

    for (node, carry) in carries.iter_mut().enumerate() {
        carry.mass.retain(|&(state, _)| graph.is_exported(node, state));
        graph.flows[node].seal(steps, graph.lanes, carry.mass.drain(..));
    }
    for &(pair, mass) in &graph.live {
        carries[graph.pairs[pair].node].mass.push((graph.pairs[pair].state, mass));
    }
    rest.levels.iter().for_each(|&(node, level)| carries[node].level = level);
    Ok(())
}

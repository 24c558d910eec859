//! A stage whose nodes feed one another, which goes through a block tile by tile.

mod graph;
mod rest;

use markhive_automata::Stage;
use markhive_types::Result;
use markhive_types::chain::{TILE, tiles_of};

use super::edges::Edges;
use super::flow::Flow;
use super::track::Lanes;
use super::{Block, Carry};
use graph::Graph;
use rest::Rest;

/// Turns the stage's `flows` from their inflow into their mass, and updates its `carries`.
pub fn run<'a>(
    block: &Block<'a>,
    edges: &mut Edges<'a>,
    lanes: &mut Lanes,
    stage: &Stage,
    flows: &mut [Flow],
    carries: &mut [Carry],
    settled: &mut u32,
) -> Result<()> {
    let steps = &block.chain.steps;
    let mut graph = Graph::new(block, edges, lanes, flows, stage.nodes.start);
    let mut levels = Vec::new();
    for (node, carry) in carries.iter_mut().enumerate() {
        for &(state, mass) in &carry.mass {
            let pair = graph.pair(node, state);
            graph.live.push((pair, mass));
        }
        graph.flows[node].level_before = carry.level;
        levels.extend((carry.level != 0.0).then_some((node, std::mem::take(&mut carry.level))));
    }
    let disturbed = block.chain.starts().fold(graph.fed_tiles(), |tiles, step| tiles | 1 << (step / TILE));
    let mut rest = Rest::new(levels, disturbed);

    let mut remaining = tiles_of(steps);
    while remaining != 0 {
        let first = remaining & remaining.wrapping_neg();
        let busy = if graph.live.is_empty() { rest.busy_tiles(&graph) & remaining } else { first };
        let done = if busy & first == 0 {
            remaining & !(busy | busy.wrapping_neg())
        } else {
            let start = first.trailing_zeros() as usize * TILE;
            let within = start.max(steps.start)..(start + TILE).min(steps.end);
            rest.prepare(&mut graph, within.start, first, settled)?;
            graph.advance(within)?;
            first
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

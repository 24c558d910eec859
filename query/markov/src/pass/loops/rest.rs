//! Skipping the stretches in which a loop has nothing to do.
//!
//! While only states that a node rests in are possible, its mass moves just as the marginal does. So the mass is
//! split into a level times the marginal, which needs no computing, and a remainder that sums to zero. The remainder
//! dies out as the chain forgets, and from then on the loop costs nothing until another state becomes possible.
//!
//! The remainder must be small beside each state's own mass, if every `p` above zero is wanted. Under a threshold it
//! need only be small in all, so the least likely states, which are the last to forget, keep no loop awake.

use markhive_automata::FilterId;
use markhive_types::Result;
use markhive_types::chain::{StateId, TILE, tiles_of};

use super::graph::{Graph, Pair};
use crate::pass::{NEGLIGIBLE, marginal_before};

/// How near to a multiple of the marginal the mass must be before it is split. Being near on every state keeps an
/// impossible match at exactly zero.
const NEARLY: f64 = 1e-3;
/// The share of each state's mass that may be dropped as remainder the first time. The n-th time gets an n-th of it,
/// which is under 2e-6 in all. As a share, it also holds for sums over any number of runs.
const ALLOWANCE: f64 = 1e-7;

pub struct Rest {
    /// Nodes of the loop, with their levels.
    pub levels: Vec<(usize, f64)>,
    /// Tiles in which no node rests.
    disturbed: u64,
    /// For each filter met so far, the tiles in which a state outside it is possible.
    busy: Vec<(FilterId, u64)>,
}

impl Rest {
    pub fn new(levels: Vec<(usize, f64)>, disturbed: u64) -> Self {
        Self { levels, disturbed, busy: Vec::new() }
    }

    fn busy_for(&mut self, graph: &Graph, node: usize) -> u64 {
        let automaton = graph.block.automaton;
        // A filtered stream's marginals do not list every state that holds mass.
        let rests = automaton.nodes[graph.first_node + node].rests.filter(|_| !graph.block.is_filtered);
        let Some(rests) = rests else { return u64::MAX };
        self.busy.iter().find(|&&(filter, _)| filter == rests).map(|&(_, tiles)| tiles).unwrap_or_else(|| {
            let others = graph
                .block
                .chain
                .marginals
                .heads()
                .iter()
                .filter(|head| !automaton.filters[rests].contains(head.state()));
            // A later tile either follows a quiet one, or begins with a split, which looks at the step before it.
            let first = 1 << (graph.block.chain.steps.start / TILE);
            let tiles = others.fold(0, |tiles, head| tiles | head.tiles | head.tiles_after() & first);
            // The marginals are read wherever a rest begins or ends.
            graph.block.chain.marginals.prefetch((tiles ^ tiles >> 1) & tiles_of(&graph.block.chain.steps));
            self.busy.push((rests, tiles));
            tiles
        })
    }

    /// The tiles in which some node that holds mass cannot rest.
    fn busy_for_live(&mut self, graph: &Graph) -> u64 {
        let nodes = graph.live.chunk_by(|a, b| graph.pairs[a.0].node == graph.pairs[b.0].node);
        nodes.fold(0, |tiles, live| tiles | self.busy_for(graph, graph.pairs[live[0].0].node))
    }

    /// The tiles in which the levels cannot stay as they are.
    pub fn busy_tiles(&mut self, graph: &Graph) -> u64 {
        (0..self.levels.len()).fold(self.disturbed, |tiles, level| tiles | self.busy_for(graph, self.levels[level].0))
    }

    /// The tiles in which a node cannot rest.
    pub fn restless_tiles(&mut self, graph: &Graph, node: usize) -> u64 {
        self.disturbed | self.busy_for(graph, node)
    }

    /// Splits the mass, drops its remainder, or joins it up again, as the tile that starts at `step` allows.
    pub fn prepare(&mut self, graph: &mut Graph, step: usize, tile: u64, settled: &mut u32) -> Result<()> {
        let is_quiet = self.busy_tiles(graph) & tile == 0 && self.busy_for_live(graph) & tile == 0;
        match (is_quiet, self.levels.is_empty()) {
            (true, true) if is_on_one_state(graph) || self.stays_quiet(graph, step, tile) => self.split(graph, step),
            (true, false) => {
                if self.is_settled(graph, step, ALLOWANCE / f64::from(*settled + 1))? {
                    graph.live.clear();
                    *settled += 1;
                }
                Ok(())
            }
            (_, true) => Ok(()),
            (false, false) => {
                self.add_levels(graph, &marginal_before(graph.block.chain.marginals, step)?, 1.0);
                self.levels.clear();
                Ok(())
            }
        }
    }

    /// Whether the mass has long enough to settle, for a split to be worth its cost.
    fn stays_quiet(&mut self, graph: &Graph, step: usize, tile: u64) -> bool {
        let busy = self.disturbed | self.busy_for_live(graph);
        busy & (tile << 1 | tile << 2) == 0 && step + TILE < graph.block.chain.steps.end
    }

    fn is_settled(&self, graph: &Graph, step: usize, allowance: f64) -> Result<bool> {
        if graph.live.iter().map(|&(_, remainder)| remainder.abs()).sum::<f64>() <= allowance * graph.block.leeway {
            return Ok(true);
        }
        let marginals = graph.block.chain.marginals;
        for &(pair, remainder) in &graph.live {
            let Pair { node, state, .. } = graph.pairs[pair];
            let level = self.levels.iter().find(|&&(own, _)| own == node).map_or(0.0, |&(_, level)| level);
            let is_small = |p: f32| remainder.abs() <= allowance * level * f64::from(p) + NEGLIGIBLE;
            // Most tests fail without a look at the marginal.
            let Some(position) = is_small(1.0).then(|| marginals.find(state.into())).flatten() else {
                return Ok(false);
            };
            if !is_small(marginals.column(position)?.value_before(step)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn split(&mut self, graph: &mut Graph, step: usize) -> Result<()> {
        let marginal = marginal_before(graph.block.chain.marginals, step)?;
        for &(pair, mass) in &graph.live {
            let node = graph.pairs[pair].node;
            match self.levels.iter_mut().find(|&&mut (own, _)| own == node) {
                Some((_, level)) => *level += mass,
                None => self.levels.push((node, mass)),
            }
        }
        let automaton = graph.block.automaton;
        let can_rest = |&(node, _): &(usize, f64)| {
            let rests = automaton.nodes[graph.first_node + node].rests;
            rests.is_some_and(|rests| marginal.iter().all(|&(state, _)| automaton.filters[rests].contains(state)))
        };
        let is_near = |&(node, level): &(usize, f64)| {
            // The distance starts as that of no mass at all.
            let (mut near, mut distance) = (0, level);
            for &(pair, mass) in graph.live.iter().filter(|&&(pair, _)| graph.pairs[pair].node == node) {
                let found = marginal.binary_search_by_key(&graph.pairs[pair].state, |&(state, _)| state);
                let share = found.map_or(0.0, |found| level * marginal[found].1);
                near += usize::from(share > 0.0 && (mass - share).abs() <= NEARLY * mass);
                distance += (mass - share).abs() - share;
            }
            (graph.block.leeway > 0.0 && distance <= NEARLY * graph.block.leeway)
                || near >= marginal.iter().filter(|&&(_, p)| level * p > 1e3 * NEGLIGIBLE).count()
        };
        if !self.levels.iter().all(|level| can_rest(level) && is_near(level)) {
            self.levels.clear();
        } else if marginal.len() == 1 && is_on_one_state(graph) {
            // A certain step leaves no remainder.
            graph.live.clear();
        } else {
            self.add_levels(graph, &marginal, -1.0);
        }
        Ok(())
    }

    fn add_levels(&self, graph: &mut Graph, marginal: &[(StateId, f64)], sign: f64) {
        for &(state, p) in marginal {
            for &(node, level) in &self.levels {
                let pair = graph.pair(node, state);
                graph.live.push((pair, sign * level * p));
            }
        }
    }
}

/// Whether the last step may have been certain.
fn is_on_one_state(graph: &Graph) -> bool {
    graph.live.windows(2).all(|two| graph.pairs[two[0].0].state == graph.pairs[two[1].0].state)
}

//! Carries bounds through an automaton, a step at a time.
//!
//! For each node and each state that a step keeps, it holds bounds on the *share*: the probability that the past leads
//! to the node, given the state. A share is a mean of the shares a step before, weighted by the pairs that end in the
//! state, and `p` is a mean of the accepted shares. Each step's own pairs set the scale, so the marginals never drift.

use std::mem;

use markhive_archive::segment::{LossyBlock, Pair};
use markhive_automata::Automaton;
use markhive_types::chain::StateId;
use markhive_types::{Context, Result};

use super::graph::Graph;
use super::interval::{Interval, Mixer, Weight, Whole};

/// All that is known at one step.
#[derive(Clone, Default)]
pub struct Layer {
    states: Vec<StateId>,
    marginal: Vec<Weight>,
    pruned: f64,
    /// By the state's place, and then by node.
    shares: Vec<Interval>,
    /// For each state, the sum of its shares. Empty unless the automaton is deterministic.
    wholes: Vec<Whole>,
}

impl Layer {
    pub fn remaining(&self) -> Interval {
        let totals: Vec<_> = self.wholes.iter().map(|whole| whole.total).collect();
        Mixer::new(&self.marginal, self.pruned).mean(&totals)
    }

    /// Sums the last state's shares. Their `total` is that sum, unless it is known better.
    fn add_whole(&mut self, nodes: usize, total: Option<Interval>) {
        let mut parts = Interval::ZERO;
        self.shares[self.shares.len() - nodes..].iter().for_each(|&share| parts += share);
        self.wholes.push(Whole { total: total.unwrap_or(parts), parts });
    }

    /// Narrows a sum of some of a state's shares.
    #[inline]
    fn narrow(&self, place: Option<usize>, sum: Interval) -> Interval {
        place.and_then(|place| self.wholes.get(place)).map_or(sum, |whole| whole.narrow(sum)).at_most_one()
    }
}

/// What a step follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    StartOfRun,
    /// Nothing that was read. Its shares are right only once the automaton has warmed up.
    Midway,
    NextStep,
}

#[derive(Default)]
pub struct Pass {
    pub layer: Layer,
    previous: Layer,
    pairs: Vec<Pair>,
    /// The states that lead to one state, each with its place in the previous layer, unless it was pruned there.
    origins: Vec<(StateId, Option<usize>)>,
    weights: Vec<Weight>,
    values: Vec<Interval>,
    /// For each origin, the sum of its values over all nodes.
    moving: Vec<Interval>,
}

impl Pass {
    pub fn advance(
        &mut self,
        graph: &Graph,
        block: &LossyBlock,
        step: usize,
        arrival: Arrival,
        context: &Context,
    ) -> Result<()> {
        mem::swap(&mut self.layer, &mut self.previous);
        let mut pairs = mem::take(&mut self.pairs);
        pairs.clear();
        pairs.extend(block.pairs(step));
        self.layer.states.clear();
        self.layer.marginal.clear();
        self.layer.shares.clear();
        self.layer.wholes.clear();
        self.layer.pruned = block.pruned(step);
        let nodes = &graph.automaton.nodes;
        for into in pairs.chunk_by(|a, b| a.to == b.to) {
            let state = into[0].to;
            let bytes = (self.layer.shares.len() + nodes.len()) * size_of::<Interval>();
            context.afford(bytes * 4 * rayon::current_num_threads(), "matching this pattern")?;
            match arrival {
                Arrival::NextStep if block.is_independent() => self.follow_any(graph, state),
                Arrival::NextStep => self.follow_pairs(graph, into),
                _ => self.layer.shares.extend(nodes.iter().enumerate().map(|(number, node)| {
                    let begins = match arrival {
                        Arrival::StartOfRun => graph.admits(node.opens, state),
                        _ => graph.automaton.idle == Some(number),
                    };
                    if begins || node.is_source { Interval::ONE } else { Interval::ZERO }
                })),
            }
            if graph.is_deterministic && arrival != Arrival::NextStep {
                self.layer.add_whole(nodes.len(), None);
            }
            let add = |sum: Weight, pair: &Pair| Weight { p: sum.p + pair.p, error: sum.error + pair.error };
            self.layer.marginal.push(into.iter().fold(Weight::default(), add));
            self.layer.states.push(state);
        }
        self.pairs = pairs;
        Ok(())
    }

    /// The probability that a match ends at the last step.
    pub fn accepted(&mut self, graph: &Graph, ends_run: bool) -> Interval {
        let (layer, nodes) = (&self.layer, &graph.automaton.nodes);
        self.values.clear();
        self.values.extend(layer.states.iter().zip(layer.shares.chunks_exact(nodes.len())).map(|(&state, shares)| {
            let mut sum = Interval::ZERO;
            for &node in &graph.accepting {
                if graph.admits(if ends_run { nodes[node].accepts_at_end } else { nodes[node].accepts }, state) {
                    sum += shares[node];
                }
            }
            sum.at_most_one()
        }));
        Mixer::new(&layer.marginal, layer.pruned).mean(&self.values)
    }

    fn follow_pairs(&mut self, graph: &Graph, into: &[Pair]) {
        self.origins.clear();
        self.origins.extend(into.iter().map(|pair| (pair.from, self.previous.states.binary_search(&pair.from).ok())));
        self.weights.clear();
        self.weights.extend(into.iter().map(|pair| Weight { p: pair.p, error: pair.error }));
        self.add_shares(graph, into[0].to, self.layer.pruned);
    }

    /// For a step that does not depend on the one before. States that the pattern cannot tell apart have equal shares.
    fn follow_any(&mut self, graph: &Graph, state: StateId) {
        let (kind, nodes) =
            (|state: StateId| graph.automaton.representatives[usize::from(state)], graph.incoming.len());
        if let Some(alike) = self.layer.states.iter().position(|&other| kind(other) == kind(state)) {
            self.layer.wholes.extend(self.layer.wholes.get(alike).copied());
            return self.layer.shares.extend_from_within(alike * nodes..(alike + 1) * nodes);
        }
        self.origins.clear();
        self.origins.extend(self.previous.states.iter().enumerate().map(|(place, &from)| (from, Some(place))));
        self.weights.clone_from(&self.previous.marginal);
        self.add_shares(graph, state, self.previous.pruned);
    }

    /// Works out a state's share of each node, from its origins and their weights.
    #[inline]
    fn add_shares(&mut self, graph: &Graph, state: StateId, pruned: f64) {
        let Automaton { nodes, filters, .. } = &graph.automaton;
        let mixer = Mixer::new(&self.weights, pruned);
        self.values.resize(self.origins.len(), Interval::ZERO);
        self.moving.clear();
        self.moving.resize(self.origins.len(), Interval::ZERO);
        for (node, links) in nodes.iter().zip(&graph.incoming) {
            let mut links = links.iter().filter(|link| filters[link.current].contains(state)).peekable();
            if node.is_source || links.peek().is_none() {
                self.layer.shares.push(if node.is_source { Interval::ONE } else { Interval::ZERO });
                continue;
            }
            self.values.fill(Interval::ZERO);
            for link in links {
                let unseen = if nodes[link.from].is_source { Interval::ONE } else { Interval::UNKNOWN };
                for (value, &(from, place)) in self.values.iter_mut().zip(&self.origins) {
                    if filters[link.previous].contains(from) {
                        *value += place.map_or(unseen, |place| self.previous.shares[place * nodes.len() + link.from]);
                    }
                }
            }
            for ((value, moving), &(_, place)) in self.values.iter_mut().zip(&mut self.moving).zip(&self.origins) {
                *moving += *value;
                *value = self.previous.narrow(place, *value);
            }
            self.layer.shares.push(mixer.mean(&self.values));
        }
        if graph.is_complete {
            self.layer.add_whole(nodes.len(), Some(Interval::ONE));
        } else if graph.is_deterministic {
            for (moving, &(_, place)) in self.moving.iter_mut().zip(&self.origins) {
                *moving = self.previous.narrow(place, *moving);
            }
            self.layer.add_whole(nodes.len(), Some(mixer.mean(&self.moving)));
        }
    }
}

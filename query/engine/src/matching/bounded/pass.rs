//! Carries bounds through an automaton, a step at a time.
//!
//! For each node and each state that a step keeps, it holds bounds on the *share*: the probability that the past leads
//! to the node, given the state. A share is a mean of the shares a step before, weighted by the pairs that end in the
//! state, and `p` is a mean of the accepted shares. Each step's own pairs set the scale, so the marginals never drift.

use std::mem;

use markhive_archive::segment::{LossyBlock, Pair};
use markhive_automata::{Automaton, Link};
use markhive_types::chain::StateId;
use markhive_types::{Context, Result};

use super::interval::{Interval, Mixer, Weight};

/// An automaton, with its links listed by the node that they lead to.
pub struct Graph {
    pub automaton: Automaton,
    incoming: Vec<Vec<Link>>,
    accepting: Vec<usize>,
}

impl Graph {
    pub fn new(automaton: Automaton) -> Self {
        let nodes = &automaton.nodes;
        let mut incoming = vec![Vec::new(); nodes.len()];
        nodes
            .iter()
            .flat_map(|node| node.inflows.iter().chain(&node.loops))
            .for_each(|link| incoming[link.to].push(*link));
        let accepting = (0..nodes.len()).filter(|&node| nodes[node].accepts.or(nodes[node].accepts_at_end).is_some());
        Self { accepting: accepting.collect(), incoming, automaton }
    }

    #[inline]
    fn admits(&self, filter: Option<usize>, state: StateId) -> bool {
        filter.is_some_and(|filter| self.automaton.filters[filter].contains(state))
    }
}

/// All that is known at one step.
#[derive(Clone, Default)]
pub struct Layer {
    states: Vec<StateId>,
    marginal: Vec<Weight>,
    pruned: f64,
    /// By the state's place, and then by node.
    shares: Vec<Interval>,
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
                        *value = value.at_most_one();
                    }
                }
            }
            self.layer.shares.push(mixer.mean(&self.values));
        }
    }
}

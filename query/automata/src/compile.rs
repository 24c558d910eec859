//! From a pattern, through one of its two DFAs, to an [`Automaton`].

use markhive_types::chain::StateId;
use markhive_types::{Error, Result, limits};
use rustc_hash::FxHashMap;

use crate::alphabet::Alphabet;
use crate::dfa::{Dfa, Mode};
use crate::nfa::Nfa;
use crate::{Automaton, Direction, Filter, FilterId, Link, Node, Stage, StatePattern, order};

/// Either automaton may be the small one, so both are first tried with this many states.
const FIRST_TRY: usize = 4096;
pub(crate) const MOST_NFA_NODES: usize = 4 * limits::AUTOMATON_STATES;
/// Filters times states past which the filters would take too much memory.
const MOST_FILTER_SIZE: usize = 100_000_000;

impl StatePattern {
    /// The cheaper of the two automata that give `p`.
    pub fn automaton(&self) -> Result<Automaton> {
        let smaller = |most| match self.compile(Direction::Reversed, most) {
            // A forward automaton is one big loop, which costs several times more for each node.
            Some(reversed) if reversed.nodes.len() > 64 => {
                self.compile(Direction::Forward, reversed.nodes.len() / 8).or(Some(reversed))
            }
            found => found.or_else(|| self.compile(Direction::Forward, most)),
        };
        smaller(FIRST_TRY).or_else(|| smaller(limits::AUTOMATON_STATES)).ok_or_else(|| too_large("the pattern"))
    }

    /// The automaton that can also tell a first match from later ones, as `p_any` must.
    pub fn forward_automaton(&self) -> Result<Automaton> {
        self.compile(Direction::Forward, limits::AUTOMATON_STATES).ok_or_else(|| too_large("p_any for this pattern"))
    }

    /// A small automaton without loops, whose `p` is never below this pattern's, if there is one.
    pub fn ending_automaton(&self) -> Option<Automaton> {
        let tree = Some(self.tree.ending()).filter(|ending| ending.shortest() > 0)?;
        Self { tree, sets: self.sets.clone(), states: self.states }.compile(Direction::Reversed, 64)
    }

    /// Gives up past `most` states.
    pub fn compile(&self, direction: Direction, most: usize) -> Option<Automaton> {
        let (tree, mode) = match direction {
            Direction::Forward => (self.tree.with_open_start(), Mode::Search),
            Direction::Reversed => (self.tree.reversed(), Mode::FirstPrefix),
        };
        let alphabet = Alphabet::new(&self.sets, self.states);
        let takes = |&set: &usize, class: usize| self.sets[set].contains(alphabet.representatives[class]);
        let nfa = Nfa::new(&tree, MOST_NFA_NODES)?;
        // The two starts and the dead state are not counted.
        let dfa = Dfa::new(nfa, mode, alphabet.representatives.len(), takes, most + 3)?;
        let mut graph = Graph {
            nodes: vec![Node::default(); dfa.states.len()],
            links: Vec::new(),
            classes: Vec::new(),
            numbers: FxHashMap::default(),
        };
        match direction {
            Direction::Forward => graph.add_forward(&dfa, alphabet.representatives.len()),
            Direction::Reversed => graph.add_reversed(&dfa),
        }
        let idle = (direction == Direction::Forward).then_some(dfa.midway as usize);
        let mut automaton = graph.finish(direction, idle, &alphabet)?;
        if direction == Direction::Forward {
            automaton.warm_up = self.tree.longest().map(|longest| longest - 1);
        }
        Some(automaton)
    }
}

/// It has no fix, since that depends on what was asked.
pub(crate) fn too_large(what: &str) -> Error {
    Error::limit(format!(
        "{what} needs an automaton past the limit of {} states, or too costly to build",
        limits::AUTOMATON_STATES
    ))
}

/// An automaton whose nodes are still the DFA's states, and whose filters are still lists of classes.
struct Graph {
    nodes: Vec<Node>,
    links: Vec<Link>,
    classes: Vec<Vec<u32>>,
    numbers: FxHashMap<Vec<u32>, FilterId>,
}

impl Graph {
    fn filter(&mut self, classes: impl IntoIterator<Item = u32>) -> FilterId {
        let mut classes: Vec<u32> = classes.into_iter().collect();
        classes.sort_unstable();
        classes.dedup();
        *self.numbers.entry(classes).or_insert_with_key(|classes| {
            self.classes.push(classes.clone());
            self.classes.len() - 1
        })
    }

    /// The states that follow `state`, each with the classes that lead there.
    fn targets(&mut self, dfa: &Dfa, state: usize) -> Vec<(usize, FilterId)> {
        let mut moves: Vec<(u32, u32)> = dfa.states[state].next.iter().copied().zip(0..).collect();
        moves.sort_unstable();
        let groups = moves.chunk_by(|a, b| a.0 == b.0);
        groups.map(|group| (group[0].0 as usize, self.filter(group.iter().map(|&(_, class)| class)))).collect()
    }

    fn add_forward(&mut self, dfa: &Dfa, classes: usize) {
        let any = self.filter(0..classes as u32);
        for (from, state) in dfa.states.iter().enumerate() {
            for (to, current) in self.targets(dfa, from) {
                self.links.push(Link { from, to, previous: any, current });
                if from == dfa.at_start as usize {
                    self.nodes[to].opens = Some(current);
                }
            }
            self.nodes[from].accepts = state.accepts.then_some(any);
            self.nodes[from].accepts_at_end = state.accepts_at_end.then_some(any);
        }
    }

    /// Mass on (node, s) is the probability of being in s with a past that the DFA, reading backwards from that node,
    /// accepts.
    fn add_reversed(&mut self, dfa: &Dfa) {
        let mut entering = vec![Vec::new(); dfa.states.len()];
        for (class, &to) in dfa.states.iter().flat_map(|state| (0..).zip(&state.next)) {
            entering[to as usize].push(class);
        }
        for (to, (state, entering)) in dfa.states.iter().zip(entering).enumerate() {
            let current = self.filter(entering);
            self.nodes[to].is_source = state.accepts;
            self.nodes[to].opens = (state.accepts_at_end && !state.accepts).then_some(current);
            for (from, previous) in self.targets(dfa, to) {
                if !self.classes[current].is_empty() {
                    self.links.push(Link { from, to, previous, current });
                }
                if to == dfa.midway as usize {
                    self.nodes[from].accepts = Some(previous);
                }
                if to == dfa.at_start as usize {
                    self.nodes[from].accepts_at_end = Some(previous);
                }
            }
        }
    }

    /// The nodes that lie between where mass enters and where it is accepted, in stages.
    fn useful_components(&self, idle: Option<usize>) -> Vec<Vec<usize>> {
        let (mut successors, mut predecessors) =
            (vec![Vec::new(); self.nodes.len()], vec![Vec::new(); self.nodes.len()]);
        for link in &self.links {
            successors[link.from].push(link.to);
            predecessors[link.to].push(link.from);
        }
        let those = |test: fn(&Node) -> bool| (0..self.nodes.len()).filter(move |&node| test(&self.nodes[node]));
        let fed = order::reachable(&successors, those(|node| node.is_source || node.opens.is_some()).chain(idle));
        let mut kept = order::reachable(&predecessors, those(|node| node.accepts.or(node.accepts_at_end).is_some()));
        kept.iter_mut().zip(fed).for_each(|(kept, fed)| *kept &= fed);
        order::components(&successors, &predecessors, &kept)
    }

    fn finish(mut self, direction: Direction, idle: Option<usize>, alphabet: &Alphabet) -> Option<Automaton> {
        let (mut nodes, mut stages) = (Vec::new(), Vec::new());
        let mut places = vec![None; self.nodes.len()];
        for (stage, component) in self.useful_components(idle).into_iter().enumerate() {
            stages.push(Stage { nodes: nodes.len()..nodes.len() + component.len(), is_loop: false });
            for old in component {
                places[old] = Some((nodes.len(), stage));
                nodes.push(Node { last_reader: stage, ..std::mem::take(&mut self.nodes[old]) });
            }
        }
        let mut exported = vec![Vec::new(); nodes.len()];
        let mut remembered = vec![false; self.classes.len()];
        for link in &self.links {
            let (Some((from, from_stage)), Some((to, to_stage))) = (places[link.from], places[link.to]) else {
                continue;
            };
            let link = Link { from, to, ..*link };
            remembered[link.previous] |= !nodes[from].is_source;
            if from_stage == to_stage {
                stages[to_stage].is_loop = true;
                nodes[from].loops.push(link);
            } else {
                exported[from].push(link.previous);
                nodes[from].last_reader = nodes[from].last_reader.max(to_stage);
                nodes[to].inflows.push(link);
            }
        }
        let mut forgotten = vec![direction == Direction::Reversed; alphabet.representatives.len()];
        let remembered_classes =
            self.classes.iter().zip(remembered).filter(|&(_, kept)| kept).flat_map(|(classes, _)| classes);
        remembered_classes.for_each(|&class| forgotten[class as usize] = false);

        let mut depths = vec![0; stages.len()];
        let mut stage_of = Vec::new();
        for (number, stage) in stages.iter().enumerate() {
            let inflows = nodes[stage.nodes.clone()].iter().flat_map(|node| &node.inflows);
            depths[number] = inflows.map(|link| depths[stage_of[link.from]] + 1).max().unwrap_or(0);
            stage_of.resize(stage.nodes.end, number);
        }
        for ((node, mut filters), stage) in nodes.iter_mut().zip(exported).zip(stage_of) {
            node.accepts_in_loop = stages[stage].is_loop && node.accepts == node.accepts_at_end;
            if !node.accepts_in_loop {
                filters.extend(node.accepts.into_iter().chain(node.accepts_at_end));
            }
            filters.dedup();
            let classes: Vec<u32> = filters.iter().flat_map(|&filter| &self.classes[filter]).copied().collect();
            node.exports = (!classes.is_empty()).then(|| self.filter(classes));
            node.rests = self.resting_classes(node);
        }
        if self.classes.len() * alphabet.class_of.len() > MOST_FILTER_SIZE {
            return None;
        }
        let depth = depths.into_iter().max().unwrap_or(0);
        // A source reads the marginal before the first step, so it needs no step of its own.
        let head_start = usize::from(nodes.iter().all(|node| node.opens.is_none()));
        Some(Automaton {
            direction,
            idle: idle.and_then(|idle| places[idle]).map(|(node, _)| node),
            depth,
            warm_up: stages.iter().all(|stage| !stage.is_loop).then(|| depth.saturating_sub(head_start)),
            resets: states_in(alphabet, &forgotten),
            filters: self
                .classes
                .iter()
                .map(|classes| Filter::new(states_in(alphabet, &flags(alphabet, classes))))
                .collect(),
            representatives: alphabet.class_of.iter().map(|&class| alphabet.representatives[class as usize]).collect(),
            nodes,
            stages,
        })
    }

    fn resting_classes(&mut self, node: &Node) -> Option<FilterId> {
        let stay = node.loops.iter().find(|link| link.from == link.to)?;
        let has = |filter: FilterId, class: &u32| self.classes[filter].binary_search(class).is_ok();
        let mut resting: Vec<u32> =
            self.classes[stay.previous].iter().copied().filter(|class| has(stay.current, class)).collect();
        for link in node.loops.iter().filter(|link| link.from != link.to) {
            if resting.iter().any(|class| has(link.previous, class)) {
                resting.retain(|class| !has(link.current, class));
            }
        }
        (!resting.is_empty()).then(|| self.filter(resting))
    }
}

fn flags(alphabet: &Alphabet, classes: &[u32]) -> Vec<bool> {
    let mut flags = vec![false; alphabet.representatives.len()];
    classes.iter().for_each(|&class| flags[class as usize] = true);
    flags
}

fn states_in(alphabet: &Alphabet, classes: &[bool]) -> Vec<StateId> {
    let states = (0..=StateId::MAX).zip(&alphabet.class_of);
    states.filter(|&(_, &class)| classes[class as usize]).map(|(state, _)| state).collect()
}

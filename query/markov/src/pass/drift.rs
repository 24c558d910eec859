//! What an automaton does in a gap: a stretch in which only states that its loops cannot tell apart are possible.
//!
//! There the nodes move by a fixed map, whatever the stream does, and the states by the stream's moves, whatever the
//! nodes do. So each can be taken across the gap at once, even if the nodes keep counting or cycling.

use markhive_automata::{Automaton, Direction, FilterId, Link};
use markhive_types::chain::{StateId, TILE};
use rustc_hash::FxHashMap;

use super::{Carry, PassState};
use crate::spans::{SpanProduct, summed};

/// A pass relies on no more spans than this. Each errs by under 2e-12, so all do by about 1e-6 at most.
const MOST_SPANS: usize = 1 << 19;

/// The part of an automaton that can remember for any length of time.
pub struct Memory {
    /// For each node, whether it is in a loop or leads to one.
    pub(super) lasts: Vec<bool>,
    /// The last node that is.
    pub(super) last_lasting: usize,
    /// After how many steps the other nodes' mass follows from that of these.
    pub fading: usize,
}

impl Memory {
    /// `None` if the automaton has no loop.
    pub fn of(automaton: &Automaton) -> Option<Self> {
        let nodes = &automaton.nodes;
        let mut lasts = vec![automaton.direction == Direction::Forward; nodes.len()];
        automaton.stages.iter().find(|stage| stage.is_loop)?;
        for stage in automaton.stages.iter().rev() {
            if stage.is_loop || lasts[stage.nodes.start] {
                lasts[stage.nodes.clone()].fill(true);
                nodes[stage.nodes.clone()]
                    .iter()
                    .flat_map(|node| &node.inflows)
                    .for_each(|link| lasts[link.from] = true);
            }
        }
        let mut depths = vec![0; nodes.len()];
        for node in (0..nodes.len()).filter(|&node| !lasts[node]) {
            depths[node] = 1 + nodes[node].inflows.iter().map(|link| depths[link.from]).max().unwrap_or(0);
        }
        let last_lasting = lasts.iter().rposition(|&lasts| lasts)?;
        Some(Self { lasts, last_lasting, fading: depths.into_iter().max().unwrap_or(0) })
    }

    fn links<'a>(&'a self, automaton: &'a Automaton) -> impl Iterator<Item = &'a Link> {
        let all = automaton.nodes.iter().flat_map(|node| node.inflows.iter().chain(&node.loops));
        all.filter(|link| self.lasts[link.to])
    }

    /// The sets of states that the lasting nodes cannot tell apart.
    pub fn kinds(&self, automaton: &Automaton) -> Vec<Vec<StateId>> {
        let mut filters: Vec<FilterId> = self.links(automaton).flat_map(|link| [link.previous, link.current]).collect();
        filters.sort_unstable();
        filters.dedup();
        let (mut kinds, mut numbers) = (Vec::new(), FxHashMap::default());
        let mut kind_of = Vec::with_capacity(automaton.representatives.len());
        for (state, &representative) in (0..=StateId::MAX).zip(&automaton.representatives) {
            let kind = kind_of.get(usize::from(representative)).copied().unwrap_or_else(|| {
                let passes: Vec<_> = filters.iter().map(|&filter| automaton.filters[filter].contains(state)).collect();
                *numbers.entry(passes).or_insert(kinds.len())
            });
            kinds.resize_with(kinds.len().max(kind + 1), Vec::new);
            kinds[kind].push(state);
            kind_of.push(kind);
        }
        kinds
    }

    /// How the lasting nodes move while only the kind of `state` is possible.
    pub fn drift(&self, automaton: &Automaton, state: StateId) -> Drift {
        let sources: Vec<_> = automaton.nodes.iter().map(|node| node.is_source).collect();
        let mut next: Vec<_> = (0..sources.len()).map(|node| sources[node].then_some(node)).collect();
        let mut accepts = false;
        let passes = |filter: FilterId| automaton.filters[filter].contains(state);
        for link in self.links(automaton).filter(|link| passes(link.previous) && passes(link.current)) {
            match automaton.direction {
                Direction::Forward => next[link.from] = Some(link.to),
                Direction::Reversed => next[link.to] = Some(link.from),
            }
            accepts |= automaton.nodes[link.to].accepts.is_some();
        }
        let is_silent = automaton.direction == Direction::Forward && !accepts;
        let opens =
            next.iter().zip(&sources).any(|(from, &is_source)| !is_source && from.is_some_and(|from| sources[from]));
        Drift { direction: automaton.direction, idle: automaton.idle, next, sources, is_silent, opens }
    }
}

pub struct Drift {
    direction: Direction,
    idle: Option<usize>,
    /// Each automaton is a DFA, so a forward node has at most one node after it, and a reversed node one before it.
    next: Vec<Option<usize>>,
    sources: Vec<bool>,
    /// Whether it is known that no match ends in a gap, except at the end of a run.
    pub is_silent: bool,
    /// Whether a match of a reversed automaton can begin in a gap.
    pub opens: bool,
}

impl Drift {
    /// [`Self::next`], taken so many times.
    fn after(&self, mut steps: usize) -> Vec<Option<usize>> {
        let compose = |a: &[Option<usize>], b: &[Option<usize>]| a.iter().map(|&node| b[node?]).collect::<Vec<_>>();
        let (mut map, mut power): (Vec<_>, _) = ((0..self.next.len()).map(Some).collect(), self.next.clone());
        while steps > 0 {
            let square = compose(&power, &power);
            if square == power {
                return compose(&map, &power);
            }
            if steps % 2 == 1 {
                map = compose(&map, &power);
            }
            (power, steps) = (square, steps / 2);
        }
        map
    }

    /// Whether one tile of a gap wipes out all that came before it. That is not so for first matches.
    pub fn resets(&self) -> bool {
        let map = self.after(TILE - 1);
        match self.direction {
            Direction::Forward => map.iter().all(|&node| node == self.idle.and_then(|idle| map[idle])),
            Direction::Reversed => map.iter().flatten().all(|&node| self.sources[node]),
        }
    }
}

impl PassState {
    /// Whether every node's mass is a multiple of the marginal, as it then stays throughout a gap.
    pub fn follows_marginal(&self, memory: &Memory) -> bool {
        self.started && self.carries.iter().zip(&memory.lasts).all(|(carry, &lasts)| !lasts || carry.mass.is_empty())
    }

    /// Whether the pass has begun, and its errors leave room for spans over so many blocks.
    pub fn can_use_spans(&self, blocks: usize) -> bool {
        self.started && self.spans_used + blocks <= MOST_SPANS
    }

    /// Takes the states across a stretch of a gap that forgets.
    pub fn forget(&mut self) {
        self.spans_used += 1;
        for carry in &mut self.carries {
            carry.level += carry.mass.drain(..).map(|(_, mass)| mass).sum::<f64>();
        }
    }

    /// Takes the states across so many blocks of a gap.
    pub fn multiply(&mut self, product: &SpanProduct, blocks: usize) {
        self.spans_used += blocks;
        for carry in self.carries.iter_mut().filter(|carry| !carry.mass.is_empty()) {
            carry.mass = product.carry(&carry.mass);
        }
    }

    /// Takes the nodes across so many steps of a gap. `p` is right again after [`Memory::fading`] more.
    pub fn drift(&mut self, drift: &Drift, steps: usize) {
        let before = std::mem::replace(&mut self.carries, vec![Carry::default(); drift.next.len()]);
        for (node, other) in drift.after(steps).into_iter().enumerate().filter(|&(node, _)| !drift.sources[node]) {
            let Some(other) = other else { continue };
            let (from, to) = if drift.direction == Direction::Forward { (node, other) } else { (other, node) };
            self.carries[to].level += if drift.sources[from] { 1.0 } else { before[from].level };
            self.carries[to].mass.extend(&before[from].mass);
        }
        self.carries.iter_mut().for_each(|carry| carry.mass = summed(carry.mass.drain(..)));
        self.has_jumped = true;
    }
}

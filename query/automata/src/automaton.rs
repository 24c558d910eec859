//! An automaton in the form that probability mass flows through.
//!
//! Mass sits on pairs of a node and a stream state. Invariant: each path of the stream has at most one accepting
//! route that ends at a given step, so the masses on accepting pairs add up to `p`.

use std::ops::Range;

use markhive_types::chain::StateId;

/// Which of a pattern's two automata this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The DFA of `.* PATTERN`.
    Forward,
    /// The DFA of the reversed pattern, cut at its first accepting state, and run forwards.
    Reversed,
}

/// A position in [`Automaton::filters`].
pub type FilterId = usize;

/// A set of states, for quick tests.
#[derive(Clone, Debug)]
pub struct Filter {
    bits: Vec<u64>,
    members: Vec<StateId>,
}

impl Filter {
    /// `members` must be in order.
    pub fn new(members: Vec<StateId>) -> Self {
        let mut bits = vec![0; members.last().map_or(0, |&last| usize::from(last) / 64 + 1)];
        members.iter().for_each(|&state| bits[usize::from(state) / 64] |= 1 << (state % 64));
        Self { bits, members }
    }

    #[inline(always)]
    pub fn contains(&self, state: StateId) -> bool {
        self.bits.get(usize::from(state) / 64).is_some_and(|word| word >> (state % 64) & 1 == 1)
    }

    pub fn members(&self) -> &[StateId] {
        &self.members
    }
}

/// Mass on (`from`, s) moves to (`to`, t), times P(t | s), where s is in `previous` and t in `current`.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub from: usize,
    pub to: usize,
    pub previous: FilterId,
    pub current: FilterId,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    /// Its mass is always the marginal: a match may begin here at any step.
    pub is_source: bool,
    /// The states in which the first step of a run puts its marginal here.
    pub opens: Option<FilterId>,
    /// The states in which mass here is a match.
    pub accepts: Option<FilterId>,
    /// The same, at the last step of a run.
    pub accepts_at_end: Option<FilterId>,
    /// Links from earlier stages.
    pub inflows: Vec<Link>,
    /// Links from this node to others of its own stage, and to itself.
    pub loops: Vec<Link>,
    /// Whether a loop adds its accepted mass to `p` as it goes, so that it need not be kept.
    pub accepts_in_loop: bool,
    /// The states whose mass is read once the stage is done.
    pub exports: Option<FilterId>,
    /// The last stage that reads this node.
    pub last_reader: usize,
    /// While only these states are possible, mass here stays here, and goes nowhere else in its stage.
    pub rests: Option<FilterId>,
}

/// Nodes that must be computed together: one, or all those on a cycle.
#[derive(Clone, Debug)]
pub struct Stage {
    pub nodes: Range<usize>,
    pub is_loop: bool,
}

#[derive(Clone, Debug)]
pub struct Automaton {
    pub direction: Direction,
    pub nodes: Vec<Node>,
    /// In an order in which mass only flows onwards.
    pub stages: Vec<Stage>,
    pub filters: Vec<Filter>,
    /// For each state, the first state that the pattern cannot tell from it.
    pub representatives: Vec<StateId>,
    /// The node that holds all the mass when a pass starts in the middle of a run.
    pub idle: Option<usize>,
    /// The most links on a route that enters no loop twice.
    pub depth: usize,
    /// How many steps after such a start `p` is exact, if there is such a number.
    pub warm_up: Option<usize>,
    /// After a step that is certainly in one of these states, nothing before it matters.
    pub resets: Vec<StateId>,
}

impl Automaton {
    pub fn never_matches(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Whether all mass goes from one source through each node in turn, a step at a time. Then no `p` exceeds the mass
    /// that any node had on the way.
    pub fn is_chain(&self) -> bool {
        let is_link = |(number, node): (usize, &Node)| {
            let accepts = node.accepts.or(node.accepts_at_end).is_some();
            node.is_source == (number == 0)
                && node.opens.is_none()
                && node.loops.is_empty()
                && node.inflows.iter().all(|link| link.from + 1 == number)
                && accepts == (number + 1 == self.nodes.len())
        };
        self.nodes.iter().enumerate().all(is_link)
    }

    /// An automaton without loops, whose `p` is the mass that first enters one of this one's loops at each step. A match
    /// must have done so by its end. `None` if one need not, or if mass can come from anywhere but a source.
    pub fn entries(&self) -> Option<Self> {
        if self.direction == Direction::Forward || self.nodes.iter().any(|node| node.opens.is_some()) {
            return None;
        }
        let mut filters = self.filters.clone();
        filters.push(Filter::new((0..=StateId::MAX).take(self.representatives.len()).collect()));
        // For each old node that mass can go on from without having met a loop, its new number.
        let mut numbers = vec![None; self.nodes.len()];
        let (mut nodes, mut depths) = (Vec::<Node>::new(), Vec::new());
        for (old, is_loop) in self.stages.iter().flat_map(|stage| stage.nodes.clone().map(|old| (old, stage.is_loop))) {
            let (node, to) = (&self.nodes[old], nodes.len());
            let renumbered = |link: &Link| Some(Link { from: numbers[link.from]?, to, ..*link });
            let inflows: Vec<_> = node.inflows.iter().filter_map(renumbered).collect();
            if inflows.is_empty() && !node.is_source {
                continue;
            }
            if !is_loop && node.accepts.or(node.accepts_at_end).is_some() {
                return None;
            }
            numbers[old] = (!is_loop).then_some(to);
            depths.push(inflows.iter().map(|link| depths[link.from] + 1).max().unwrap_or(0));
            inflows.iter().for_each(|link| nodes[link.from].last_reader = to);
            let accepts = is_loop.then_some(self.filters.len());
            let is_source = node.is_source;
            nodes.push(Node {
                is_source,
                accepts,
                accepts_at_end: accepts,
                inflows,
                last_reader: to,
                ..Node::default()
            });
        }
        let depth: usize = depths.into_iter().max()?;
        Some(Self {
            direction: self.direction,
            stages: (0..nodes.len()).map(|node| Stage { nodes: node..node + 1, is_loop: false }).collect(),
            nodes,
            filters,
            representatives: self.representatives.clone(),
            idle: None,
            depth,
            warm_up: Some(depth.saturating_sub(1)),
            resets: Vec::new(),
        })
    }

    /// The same forward automaton, but mass leaves it once accepted, so that `p` is that of a first match.
    pub fn first_matches(&self) -> Self {
        debug_assert_eq!(self.direction, Direction::Forward);
        let mut first = self.clone();
        let survives = |link: &Link| self.nodes[link.from].accepts.is_none();
        for (number, stage) in self.stages.iter().enumerate() {
            for node in &mut first.nodes[stage.nodes.clone()] {
                node.inflows.retain(survives);
                node.loops.retain(survives);
                if node.accepts.is_some() {
                    (node.rests, node.last_reader) = (None, number);
                }
            }
        }
        first
    }
}

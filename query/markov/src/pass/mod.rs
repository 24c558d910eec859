//! The pass that carries probability mass through an automaton and a chain together.
//!
//! It takes the automaton's stages in order. A stage outside a loop is a few products of whole columns, which
//! vectorise along time. A loop goes step by step. Only pairs of node and state that hold mass are visited, and all
//! arithmetic is in `f64`.
//!
//! In a filtered stream a pair's mass is the node's probability given the state, which no later reading changes. It
//! flows along backward moves in the same way, from a 1 for every state, and is weighed by the marginal when accepted.

mod budget;
mod classes;
mod drift;
pub(crate) mod edges;
mod flow;
mod inflow;
mod loops;
mod track;
pub(crate) mod wide;

use std::sync::Arc;

use fearless_simd::{Level, dispatch};
use markhive_automata::{Automaton, Filter, Stage};
use markhive_types::Result;
use markhive_types::chain::{BLOCK, Chain, Columns, Head, Moves, OwnedColumns, StateId, TILE, each_tile, tiles_of};

pub use budget::Budget;
pub use drift::{Drift, Memory};
use edges::Edges;
use flow::Flow;
use track::{Lanes, Track};
use wide::Wide;

use crate::spans::summed;

/// Up to this many stored values multiply to within 2e-6 of their exact product, without rescaling their rows.
const SHORT: usize = 32;
/// Mass that is dropped, which also keeps denormals out. It takes 1e13 drops to lose 1e-7.
const NEGLIGIBLE: f64 = 1e-20;
/// A lower floor drops too little to repay looking.
pub const LEAST_FLOOR: f64 = 1e-4;
/// Under a floor, any `p` may err by as much as one that is this many times the floor.
const LEEWAY: f64 = 10.0;

/// A node's mass at the last step: `mass`, plus `level` times the marginal.
#[derive(Clone, Debug, Default)]
struct Carry {
    mass: Vec<(StateId, f64)>,
    level: f64,
}

/// All that a pass remembers of the steps so far. The default knows of none.
#[derive(Clone, Debug, Default)]
pub struct PassState {
    carries: Vec<Carry>,
    started: bool,
    /// How often a loop has settled, each time with a smaller allowance for error.
    settled: u32,
    /// Over how many blocks it has relied on spans.
    spans_used: usize,
    /// Whether a jump may have left a level on a node outside any loop.
    has_jumped: bool,
}

impl PassState {
    /// Forgets the steps so far, so that the next may be anywhere.
    pub fn restart(&mut self) {
        for carry in &mut self.carries {
            carry.mass.clear();
            carry.level = 0.0;
        }
        (self.started, self.settled, self.spans_used) = (false, 0, 0);
    }

    /// Turns the levels of the nodes outside loops into mass, which is all that those carry.
    fn land(&mut self, automaton: &Automaton, chain: &Chain) -> Result<()> {
        let mut marginal = Vec::new();
        for stage in automaton.stages.iter().filter(|stage| !stage.is_loop) {
            let carry = &mut self.carries[stage.nodes.start];
            let level = std::mem::take(&mut carry.level);
            if level != 0.0 {
                if marginal.is_empty() {
                    marginal = marginal_before(chain.marginals, chain.steps.start)?;
                }
                carry.mass = summed(marginal.iter().map(|&(state, p)| (state, level * p)).chain(carry.mass.drain(..)));
            }
        }
        Ok(())
    }
}

/// `p` at the steps that a pass has just advanced over.
pub struct Probabilities<'a> {
    track: &'a Track,
    steps: std::ops::Range<usize>,
    level: Level,
}

impl Probabilities<'_> {
    /// Visits the offset and `p` of each step from `first` on, in `tiles`, whose `p` is above `floor`.
    pub fn above(&self, floor: f64, first: usize, tiles: u64, mut visit: impl FnMut(usize, f64)) {
        let steps = first.max(self.steps.start)..self.steps.end;
        dispatch!(self.level, simd => for tile in each_tile(self.track.tiles & tiles) {
            let values = self.track.tile(tile);
            let lanes_from = |step: usize| u64::MAX << step.saturating_sub(tile * TILE).min(TILE);
            let passing = Wide::load(simd, values).lanes_above(floor);
            for lane in each_tile(passing & lanes_from(steps.start) & !lanes_from(steps.end)) {
                visit(tile * TILE + lane, values[lane % TILE]);
            }
        });
    }
}

/// What one call of [`Pass::advance`] works on.
struct Block<'a> {
    automaton: &'a Automaton,
    chain: &'a Chain<'a>,
    is_filtered: bool,
    /// Each state's whole mass, as a source holds it: its marginal, or 1 in a filtered stream.
    wholes: Columns<'a>,
    /// The tiles to compute.
    tiles: u64,
    /// Those of them in which `p` is wanted, or mass that no loop needs can reach it.
    near_wanted: u64,
    /// The mass by which errors may be measured, in place of the value that they are in. From 0 to 1.
    leeway: f64,
    level: Level,
}

/// An automaton, and the scratch memory to run it in.
pub struct Pass {
    automaton: Arc<Automaton>,
    memory: Option<Memory>,
    flows: Vec<Flow>,
    lanes: Lanes,
    loops: loops::Scratch,
    p: Track,
    /// What `$` adds to `p` at each step that ends a run, if the pattern has one.
    at_ends: Option<Vec<(usize, f64)>>,
    /// For a filtered stream, a column of ones for each state.
    ones: Option<Arc<OwnedColumns>>,
    /// The mass that may be dropped, if the automaton is a chain.
    floor: Option<f64>,
    leeway: f64,
    /// Whether the last block asked memory for all that it expected of this one.
    has_looked_ahead: bool,
    level: Level,
}

impl Pass {
    pub fn new(automaton: Arc<Automaton>, budget: Budget) -> Self {
        let mut lanes = Lanes::new(automaton.representatives.len(), budget);
        Self {
            flows: automaton.nodes.iter().map(|_| Flow::default()).collect(),
            p: lanes.track(0),
            at_ends: automaton.nodes.iter().any(|node| node.accepts != node.accepts_at_end).then(Vec::new),
            ones: None,
            floor: automaton.is_chain().then_some(0.0),
            leeway: 0.0,
            has_looked_ahead: false,
            level: Level::new(),
            lanes,
            loops: loops::Scratch::default(),
            memory: Memory::of(&automaton),
            automaton,
        }
    }

    /// A pass over a filtered stream. The pattern must have no `$`.
    pub fn filtered(automaton: Arc<Automaton>, budget: Budget) -> Self {
        let head = |key| Head { key, tiles: u64::MAX, before: 1.0, ..Head::default() };
        let heads = (0..).take(automaton.representatives.len()).map(head).collect();
        let ones = OwnedColumns { heads, values: vec![[1.0; TILE]; BLOCK / TILE] };
        Self { ones: Some(Arc::new(ones)), floor: None, ..Self::new(automaton, budget) }
    }

    /// Lets any `p` of `floor` or less come out as any other such, from now on. The floor must never fall.
    pub fn ignore_below(&mut self, floor: f64) {
        self.floor = self.floor.map(|_| floor);
        self.leeway = if floor >= LEAST_FLOOR { (LEEWAY * floor).min(1.0) } else { 0.0 };
    }

    pub fn automaton(&self) -> &Arc<Automaton> {
        &self.automaton
    }

    /// If the automaton has loops, after how many steps `p` depends only on what they remember.
    pub fn fading(&self) -> Option<usize> {
        self.memory.as_ref().map(|memory| memory.fading)
    }

    /// Advances over the chain's steps, which follow those that `state` has seen.
    ///
    /// `p` is right in the `wanted` tiles, once the automaton has warmed up. The state is right if the last tile is
    /// wanted, and otherwise after [`Self::fading`] more steps.
    pub fn advance(&mut self, state: &mut PassState, chain: &Chain, wanted: u64) -> Result<Probabilities<'_>> {
        self.advance_before(state, chain, wanted, None)
    }

    /// The same, but a loop asks memory for what it is likely to read of the `upcoming` block.
    pub fn advance_before(
        &mut self,
        state: &mut PassState,
        chain: &Chain,
        wanted: u64,
        upcoming: Option<&Chain>,
    ) -> Result<Probabilities<'_>> {
        let (automaton, ones) = (self.automaton.clone(), self.ones.clone());
        let tiles = tiles_of(&chain.steps) & tiles_to_compute(&automaton, wanted);
        state.carries.resize_with(automaton.nodes.len(), Carry::default);
        if let Some(idle) = automaton.idle.filter(|_| !state.started) {
            state.carries[idle].mass = match &ones {
                Some(ones) => ones.heads.iter().map(|head| (head.state(), 1.0)).collect(),
                None => marginal_before(chain.marginals, chain.steps.start)?,
            };
        }
        state.started = true;
        if std::mem::take(&mut state.has_jumped) {
            state.land(&automaton, chain)?;
        }
        let near_wanted = self.memory.as_ref().map_or(tiles, |memory| tiles & with_lead_in(wanted, memory.fading));
        let (wholes, leeway, level) = (chain.marginals, self.leeway, self.level);
        let block =
            Block { automaton: &automaton, chain, is_filtered: false, wholes, tiles, near_wanted, leeway, level };
        if let Some(ones) = &ones {
            self.run(state, &Block { is_filtered: true, wholes: ones.view(), ..block }, Edges::filtered(chain))?;
        } else if matches!(chain.moves, Moves::Independent) {
            let classes = classes::Merged::new(&automaton, chain, tiles, state)?;
            let (merged, edges) = classes.chain(chain);
            self.run(state, &Block { chain: &merged, wholes: merged.marginals, ..block }, edges)?;
            classes.spread(&automaton, chain, state)?;
        } else {
            self.run(state, &block, Edges::of(chain).before(upcoming))?;
        }
        Ok(Probabilities { track: &self.p, steps: chain.steps.clone(), level: self.level })
    }

    fn run<'a>(&mut self, state: &mut PassState, block: &Block<'a>, mut edges: Edges<'a>) -> Result<()> {
        self.p.tiles = 0;
        edges.is_cached = self.has_looked_ahead;
        if let Some(at_ends) = &mut self.at_ends {
            at_ends.clear();
            at_ends.extend(block.chain.ends().map(|step| (step, 0.0)));
        }
        let done = (0..)
            .zip(&block.automaton.stages)
            .try_for_each(|(number, stage)| self.run_stage(state, block, &mut edges, number, stage));
        self.has_looked_ahead = edges.lookahead.is_done();
        edges.release(&mut self.lanes);
        if done.is_err() {
            self.flows.iter_mut().for_each(|flow| flow.release(&mut self.lanes));
        }
        for &(step, p) in self.at_ends.iter().flatten() {
            self.p.set(step, self.p.get(step) + p);
        }
        done
    }

    fn run_stage<'a>(
        &mut self,
        state: &mut PassState,
        block: &Block<'a>,
        edges: &mut Edges<'a>,
        number: usize,
        stage: &Stage,
    ) -> Result<()> {
        let nodes = &block.automaton.nodes;
        let near_wanted = &Block { tiles: block.near_wanted, ..*block };
        let lasts = self.memory.as_ref().is_some_and(|memory| memory.lasts[stage.nodes.start]);
        let block = if lasts { block } else { near_wanted };
        let (earlier, own) = self.flows[..stage.nodes.end].split_at_mut(stage.nodes.start);
        for (node, flow) in nodes[stage.nodes.clone()].iter().zip(own.iter_mut()) {
            inflow::gather(block, edges, &mut self.lanes, node, earlier, flow)?;
        }
        let carries = &mut state.carries[stage.nodes.clone()];
        if stage.is_loop {
            let is_last = self.memory.as_ref().is_some_and(|memory| memory.last_lasting < stage.nodes.end);
            let read_tiles = if is_last { with_lead_in(near_wanted.tiles, 1) } else { u64::MAX };
            let graph =
                loops::Graph::new(block, edges, &mut self.lanes, own, &mut self.p, stage.nodes.start, read_tiles);
            loops::run(graph, &mut self.loops, carries, &mut state.settled)?;
        } else {
            // Mass shrinks slowly enough to look for what is left only now and then.
            if block.automaton.depth > SHORT && number % 8 == 7 {
                own[0].drop_negligible(block, &mut self.lanes);
            }
            let is_due = number.is_power_of_two() && number + 1 < nodes.len();
            if let Some(floor) = self.floor.filter(|&floor| is_due && floor >= LEAST_FLOOR) {
                own[0].drop_below(block, &mut self.lanes, floor);
            }
            own[0].hand_over(block, &mut self.lanes, &mut carries[0]);
        }
        for node in stage.nodes.clone() {
            self.accept(near_wanted, node, nodes[node].last_reader == number)?;
        }
        let read = nodes[stage.nodes.clone()].iter().flat_map(|node| &node.inflows).map(|link| link.from);
        for node in read.chain(stage.nodes.clone()).filter(|&node| nodes[node].last_reader == number) {
            self.flows[node].release(&mut self.lanes);
        }
        Ok(())
    }

    /// Adds a node's accepted mass to `p`.
    fn accept(&mut self, block: &Block, number: usize, is_last_use: bool) -> Result<()> {
        let (node, flow) = (&block.automaton.nodes[number], &mut self.flows[number]);
        let filters = &block.automaton.filters;
        for (step, p) in self.at_ends.iter_mut().flatten().filter(|_| node.accepts != node.accepts_at_end) {
            let mass = |filter: Option<usize>| {
                filter.map_or(Ok(0.0), |filter| flow.mass_at(block, node, &filters[filter], *step))
            };
            *p += mass(node.accepts_at_end)? - mass(node.accepts)?;
        }
        let Some(filter) = node.accepts.map(|filter| &filters[filter]) else { return Ok(()) };
        let is_left = block.is_filtered || !node.accepts_in_loop;
        for track in flow.tracks.iter_mut().filter(|track| is_left && filter.contains(track.state)) {
            if block.is_filtered {
                add_weighed(block, track, &mut self.p)?;
            } else if is_last_use && self.p.tiles == 0 {
                std::mem::swap(&mut self.p, track);
            } else {
                dispatch!(block.level, simd => self.p.add_each(simd, track.tiles, #[inline(always)] |tile| {
                    Wide::load(simd, track.tile(tile))
                }));
            }
        }
        let tiles = flow.level_tiles(node) & block.tiles;
        each_state(block.chain.marginals, filter, tiles, |position| {
            let marginal = block.chain.marginals.column(position)?;
            dispatch!(block.level, simd => self.p.add_each(simd, tiles & marginal.tiles(), #[inline(always)] |tile| {
                Wide::widen(simd, marginal.stored_tile(tile)) * flow.level(node, tile)
            }));
            Ok(())
        })
    }
}

/// Adds a track, times its state's marginal, to `p`.
fn add_weighed(block: &Block, track: &Track, p: &mut Track) -> Result<()> {
    let Some(position) = block.chain.marginals.find(track.state.into()) else { return Ok(()) };
    let marginal = block.chain.marginals.column(position)?;
    dispatch!(block.level, simd => p.add_each(simd, track.tiles & marginal.tiles(), #[inline(always)] |tile| {
        Wide::load(simd, track.tile(tile)) * Wide::widen(simd, marginal.stored_tile(tile))
    }));
    Ok(())
}

/// The wanted tiles, and those in which a match that ends there may begin.
fn tiles_to_compute(automaton: &Automaton, wanted: u64) -> u64 {
    match automaton.warm_up {
        Some(steps) if automaton.idle.is_none() => with_lead_in(wanted, steps),
        _ => u64::MAX,
    }
}

/// The tiles that hold any step from `steps` before a wanted tile to its end.
fn with_lead_in(wanted: u64, steps: usize) -> u64 {
    (0..=steps.div_ceil(TILE).min(63)).fold(0, |tiles, back| tiles | wanted >> back)
}

/// Visits the position of each marginal in `filter` that is possible in or just before `tiles`.
#[inline]
fn each_state(
    marginals: Columns,
    filter: &Filter,
    tiles: u64,
    mut visit: impl FnMut(usize) -> Result<()>,
) -> Result<()> {
    let heads = marginals.heads();
    let mut consider =
        |position: usize| if heads[position].tiles_after() & tiles == 0 { Ok(()) } else { visit(position) };
    if tiles == 0 {
        Ok(())
    } else if filter.members().len() * 8 < heads.len() {
        filter.members().iter().filter_map(|&state| marginals.find(state.into())).try_for_each(consider)
    } else {
        (0..heads.len()).filter(|&position| filter.contains(heads[position].state())).try_for_each(&mut consider)
    }
}

/// The marginal of the step before `step`, rescaled so that mass placed on it is kept exactly.
fn marginal_before(marginals: Columns, step: usize) -> Result<Vec<(StateId, f64)>> {
    let mut marginal = Vec::with_capacity(marginals.heads().len());
    // Which states are possible is hard to predict, so they are picked out without branches.
    for (group, heads) in marginals.heads().chunks(64).enumerate() {
        let is_stored =
            |head: &Head| if step == 0 { head.before > 0.0 } else { head.tiles >> ((step - 1) / TILE) & 1 == 1 };
        let stored = heads.iter().rev().fold(0, |stored, head| stored << 1 | u64::from(is_stored(head)));
        for number in each_tile(stored) {
            let head = &heads[number];
            let p = if step == 0 { head.before } else { marginals.column(group * 64 + number)?.value(step - 1) };
            marginal.push((head.state(), f64::from(p)));
        }
    }
    marginal.retain(|&(_, p)| p > 0.0);
    let sum: f64 = marginal.iter().map(|&(_, p)| p).sum();
    marginal.iter_mut().for_each(|(_, p)| *p /= sum);
    Ok(marginal)
}

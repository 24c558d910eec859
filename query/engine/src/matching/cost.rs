//! The cost model: about how many nanoseconds of one core a piece of a query takes.
//!
//! It reads only what an index's table of contents says. Its units were fitted to warm runs, and only their ratios
//! decide anything.

use std::collections::VecDeque;
use std::ops::Range;

use markhive_automata::{Automaton, FilterId, Link, Node};
use markhive_sets::Census;
use markhive_types::chain::{BLOCK, TILE};

const BLOCK_TILES: f64 = (BLOCK / TILE) as f64;

/// Finding a block's columns.
const OPEN_BLOCK: f64 = 300.0;
/// Taking up one of the automaton's nodes in a block.
const OPEN_NODE: f64 = 60.0;
/// One edge over one tile, as a product of columns.
const COLUMN_EDGE: f64 = 8.0;
/// The same, step by step.
const LOOP_EDGE: f64 = 30.0;
/// Turning a tile of marginals into rows.
const TILE_ROWS: f64 = 100.0;
/// About how many of the states that are possible in a tile can follow one of them.
const FOLLOWERS: f64 = 5.0;
/// A loop goes on for a while after the tile that woke it.
const LINGER: f64 = 2.0;
/// Certain steps come in stretches of about so many tiles, of which only one shortens a walk.
const CERTAIN_STRETCH: f64 = 8.0;

/// Reading a bitmap of so many bytes.
pub fn bitmap(bytes: usize) -> f64 {
    if bytes == 0 { 0.0 } else { 100.0 + 0.3 * bytes as f64 }
}

/// Going down the B+-tree, and along a state's entries for so many tiles.
pub fn btree(tiles: f64) -> f64 {
    800.0 + 3.0 * tiles
}

/// Narrowing the candidates in so many blocks by what has been read.
pub fn sift(blocks: usize) -> f64 {
    50.0 + blocks as f64
}

/// Summing the bounds of so many states, or moves, over a segment's blocks.
pub fn bounds(terms: usize, blocks: usize) -> f64 {
    100.0 * terms as f64 + ((4 + 2 * terms) * blocks) as f64
}

/// What there is to compute in one segment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    /// The blocks, and the tiles, in which a match can end.
    pub blocks: f64,
    pub tiles: f64,
    /// The tiles that are selected, whether or not one can.
    pub selected: f64,
    /// How many tiles a pass with a loop must go back, on average, to start exactly.
    pub rewind: f64,
}

impl Load {
    /// Shortens the way back, given in how many of the segment's tiles some step resets the automaton.
    pub fn reset_in(&mut self, resets: f64, segment_tiles: f64) {
        self.rewind = self.rewind.min(segment_tiles / (1.0 + resets / CERTAIN_STRETCH));
    }
}

/// What an automaton costs in one segment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Effort {
    per_block: f64,
    /// For an average tile.
    mean: f64,
    /// For a tile in which all of the pattern's states are possible, as they are where the indexes lead.
    busy: f64,
    /// How many tiles before a match's end must be computed, if there is a most.
    lead_in: Option<f64>,
    /// Whether it goes through every tile between those that are wanted.
    is_stepwise: bool,
}

impl Effort {
    /// Of listing marginals, with no automaton.
    pub const ROWS: Self =
        Self { per_block: OPEN_BLOCK, mean: TILE_ROWS, busy: TILE_ROWS, lead_in: Some(0.0), is_stepwise: false };

    /// Without a `census`, one state of each set is taken to be possible everywhere.
    pub fn of(automaton: &Automaton, census: Option<&Census>, segment_tiles: f64) -> Self {
        let Edges { mean, busy, .. } = Edges::of(automaton, census, segment_tiles);
        Self {
            per_block: OPEN_BLOCK + OPEN_NODE * automaton.nodes.len() as f64,
            mean,
            busy,
            lead_in: automaton.warm_up.map(|steps| steps.div_ceil(TILE) as f64),
            is_stepwise: automaton.stages.iter().any(|stage| stage.is_loop),
        }
    }

    /// For a step at which its loops are busiest, or zero if it has none.
    pub fn loop_pace(&self) -> f64 {
        if self.is_stepwise { self.busy / TILE as f64 } else { 0.0 }
    }

    /// How many tiles a pass goes through.
    pub fn tiles(&self, load: &Load) -> f64 {
        let lead_in = self.lead_in.unwrap_or(load.rewind);
        let wanted = if self.is_stepwise { load.tiles.max(load.blocks * BLOCK_TILES / 4.0) } else { load.tiles };
        (wanted + load.blocks * lead_in).min(load.selected + lead_in)
    }

    pub fn work(&self, load: &Load) -> f64 {
        let tiles = self.tiles(load);
        let everywhere = tiles.max(load.selected) * self.mean;
        let computing = (load.tiles * self.busy + (tiles - load.tiles).max(0.0) * self.mean).min(everywhere);
        computing + load.blocks.max(tiles / BLOCK_TILES) * self.per_block
    }
}

/// The mass on one node.
#[derive(Clone, Copy, Default)]
struct Mass {
    /// The share of tiles that have any.
    presence: f64,
    /// On how many states it lies, in those.
    states: f64,
}

/// Adds up the cost of the edges that mass will take in a tile, by following it through an automaton.
struct Edges<'a> {
    automaton: &'a Automaton,
    census: Option<&'a Census>,
    segment_tiles: f64,
    /// For each filter, how many of its states are possible in an average tile, once that has been needed.
    widths: Vec<Option<f64>>,
    /// The same for all states.
    all: f64,
    masses: Vec<Mass>,
    mean: f64,
    busy: f64,
}

impl<'a> Edges<'a> {
    fn of(automaton: &'a Automaton, census: Option<&'a Census>, segment_tiles: f64) -> Self {
        let all = census.map_or(1.0, |census| census.all_possible as f64 / segment_tiles).max(1.0);
        let at_first = |(number, node): (usize, &Node)| match node.opens {
            _ if node.is_source || automaton.idle == Some(number) => Mass { presence: 1.0, states: all },
            Some(_) => Mass { presence: 1.0 / segment_tiles, states: 1.0 },
            None => Mass::default(),
        };
        let (widths, masses) = (vec![None; automaton.filters.len()], automaton.nodes.iter().enumerate().map(at_first));
        let mut edges =
            Self { automaton, census, segment_tiles, widths, all, masses: masses.collect(), mean: 0.0, busy: 0.0 };
        for stage in &automaton.stages {
            let inflows = automaton.nodes[stage.nodes.clone()].iter().flat_map(|node| &node.inflows);
            let fed = inflows.map(|link| edges.follow(link, COLUMN_EDGE, 1.0)).sum();
            if stage.is_loop {
                edges.go_round(stage.nodes.clone(), fed);
            }
        }
        edges
    }

    fn width(&mut self, filter: FilterId) -> f64 {
        let width = |census: &Census| census.possible(self.automaton.filters[filter].members()) as f64;
        *self.widths[filter].get_or_insert_with(|| self.census.map_or(1.0, |census| width(census) / self.segment_tiles))
    }

    /// Gives the share of tiles in which mass takes the link. It costs `unit` in at most `awake` of them.
    fn follow(&mut self, link: &Link, unit: f64, awake: f64) -> f64 {
        let (from, previous, current) = (self.masses[link.from], self.width(link.previous), self.width(link.current));
        // Neighbouring states are possible together, so the rarest decides.
        let presence = from.presence.min(previous).min(current);
        let (sources, targets) = (previous.min(from.states).max(1.0), current.max(1.0));
        let edges = (sources * targets * (FOLLOWERS / self.all).min(1.0)).max(sources.min(targets));
        self.mean += unit * edges * presence.min(awake);
        self.busy += unit * edges;
        let to = &mut self.masses[link.to];
        *to = Mass { presence: (to.presence + presence).min(1.0), states: to.states.max(targets) };
        presence
    }

    /// Follows each link that mass can reach in a loop, which is `fed` in that share of the tiles.
    fn go_round(&mut self, nodes: Range<usize>, fed: f64) {
        let mut reached: VecDeque<_> = nodes.filter(|&node| self.masses[node].presence > 0.0).collect();
        while let Some(number) = reached.pop_front() {
            let node = &self.automaton.nodes[number];
            if let Some(stay) = node.loops.iter().find(|link| link.to == number) {
                let width = self.width(stay.current);
                let mass = &mut self.masses[number];
                *mass = Mass { presence: mass.presence.max(width.min(1.0)), states: mass.states.max(width) };
            }
            let awake = node.rests.map_or(1.0, |rests| LINGER * (fed + (self.all - self.width(rests)).max(0.0)));
            for link in &node.loops {
                let is_new = self.masses[link.to].presence == 0.0;
                if self.follow(link, LOOP_EDGE, awake) > 0.0 && is_new {
                    reached.push_back(link.to);
                }
            }
        }
    }
}

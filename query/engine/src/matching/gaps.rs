//! Finds, in the indexes, the gaps that a pattern's loops can jump.
//!
//! Of the kinds of state that the loops can tell apart, the commonest in a segment is its background: all but `a` and
//! `b`, for `a [^b]* c`. A gap is a stretch in which nothing else is possible.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use markhive_automata::Automaton;
use markhive_markov::{Drift, Memory};
use markhive_sets::{Census, Damaged, Tier, TileSet};
use markhive_types::Result;
use markhive_types::chain::{BLOCK, StateId, TILE};

use super::Plan;
use crate::MarkovStream;
use crate::stream::Span;

/// A shorter gap is quicker to walk.
pub const LEAST_GAP: usize = 64;
/// If one state is possible in more than this share of the tiles, the gaps do not repay reading its bitmap.
const CROWDED: f64 = 0.95;

/// One query's gaps, for each of its automata. They are looked up when they are first needed.
pub struct Gaps {
    stream: Arc<MarkovStream>,
    /// A scan uses no index. In a filtered stream, mass also sits on states that the indexes do not list.
    is_allowed: bool,
    maps: Mutex<Vec<(Arc<Automaton>, Arc<GapMap>)>>,
}

impl Gaps {
    pub fn new(stream: &Arc<MarkovStream>, plan: Plan) -> Self {
        Self {
            stream: stream.clone(),
            is_allowed: plan != Plan::Scan && stream.lag().is_none(),
            maps: Mutex::default(),
        }
    }

    /// `None` if the automaton has no loop, or may not jump.
    pub fn of(&self, automaton: &Arc<Automaton>) -> Option<Arc<GapMap>> {
        automaton.stages.iter().find(|stage| self.is_allowed && stage.is_loop)?;
        let mut maps = self.maps.lock().expect("nothing panics with the lock");
        if let Some((_, map)) = maps.iter().find(|(own, _)| Arc::ptr_eq(own, automaton)) {
            return Some(map.clone());
        }
        let map = Arc::new(GapMap::new(&self.stream, automaton)?);
        maps.push((automaton.clone(), map.clone()));
        Some(map)
    }

    pub fn index_bytes(&self) -> usize {
        let maps = self.maps.lock().expect("nothing panics with the lock");
        maps.iter().map(|(_, map)| map.index_bytes.load(Ordering::Relaxed)).sum()
    }
}

/// A line for `--explain`, after a line break, if anything was jumped.
impl fmt::Display for Gaps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let maps = self.maps.lock().expect("nothing panics with the lock");
        let total = |count: usize| maps.iter().map(|(_, map)| map.jumped[count].load(Ordering::Relaxed)).sum::<u64>();
        match [0, 1, 2].map(total) {
            [0, ..] => Ok(()),
            [1, steps, blocks] => write!(f, "\njumped:    {blocks} whole blocks, in 1 gap of {steps} steps"),
            [gaps, steps, blocks] => write!(f, "\njumped:    {blocks} whole blocks, in {gaps} gaps of {steps} steps"),
        }
    }
}

/// Steps of one segment in which only the background is possible, as it is at the step before them.
#[derive(Clone)]
pub struct Gap<'a> {
    pub segment: usize,
    /// Counted in the segment.
    pub steps: Range<usize>,
    /// The position of the first step.
    pub first: u64,
    pub drift: &'a Drift,
}

impl Gap<'_> {
    pub fn end(&self) -> u64 {
        self.first + self.steps.len() as u64
    }

    /// What is left from one of its steps on.
    pub fn from(&self, step: usize) -> Self {
        Self { steps: step..self.steps.end, first: self.first + (step - self.steps.start) as u64, ..*self }
    }
}

struct Terrain {
    /// The tiles in which only the background is possible.
    quiet: TileSet,
    /// The others.
    busy: TileSet,
    drift: Drift,
    resets: bool,
}

/// One automaton's gaps.
pub struct GapMap {
    stream: Arc<MarkovStream>,
    automaton: Arc<Automaton>,
    pub memory: Memory,
    kinds: OnceLock<Vec<Vec<StateId>>>,
    /// For each segment.
    terrains: Vec<OnceLock<Result<Option<Terrain>, Damaged>>>,
    index_bytes: AtomicUsize,
    /// Jumps, their steps, and their whole blocks.
    jumped: [AtomicU64; 3],
}

impl GapMap {
    fn new(stream: &Arc<MarkovStream>, automaton: &Arc<Automaton>) -> Option<Self> {
        Some(Self {
            memory: Memory::of(automaton)?,
            stream: stream.clone(),
            automaton: automaton.clone(),
            kinds: OnceLock::new(),
            terrains: stream.segments().iter().map(|_| OnceLock::new()).collect(),
            index_bytes: AtomicUsize::new(0),
            jumped: Default::default(),
        })
    }

    /// Whether a pass may have to start any distance before a step whose `p` is wanted.
    pub fn looks_far_back(&self) -> bool {
        self.automaton.warm_up.is_none()
    }

    /// The states after which nothing before matters, in order.
    pub fn resets(&self) -> &[StateId] {
        &self.automaton.resets
    }

    /// The last position at which a jump may end, for `p` to be right at `goal`.
    pub fn latest_landing(&self, goal: u64) -> u64 {
        goal.saturating_sub(self.memory.fading as u64)
    }

    fn kinds(&self) -> &[Vec<StateId>] {
        self.kinds.get_or_init(|| self.memory.kinds(&self.automaton))
    }

    /// The segment's commonest kind, unless the others leave it hardly any gaps.
    fn background(&self, segment: usize, census: &Census) -> Option<usize> {
        let background = (0..self.kinds().len()).max_by_key(|&kind| census.possible(&self.kinds()[kind]))?;
        let most = CROWDED * self.stream.segments()[segment].steps().div_ceil(TILE) as f64;
        self.outside(background).all(|&state| census.possible(&[state]) as f64 <= most).then_some(background)
    }

    fn outside(&self, background: usize) -> impl Iterator<Item = &StateId> {
        self.kinds()[..background].iter().chain(&self.kinds()[background + 1..]).flatten()
    }

    fn terrain(&self, segment: usize) -> Result<Option<&Terrain>> {
        let terrain = self.terrains[segment].get_or_init(|| {
            let index = self.stream.index(segment).map_err(|_| Damaged)?;
            let Some(background) = self.background(segment, index.census()) else { return Ok(None) };
            let mut busy = TileSet::empty(self.stream.segments()[segment].blocks());
            for &state in self.outside(background) {
                self.index_bytes
                    .fetch_add(index.bitmaps().add_to(&mut busy, state, Tier::POSSIBLE)?, Ordering::Relaxed);
            }
            let drift = self.memory.drift(&self.automaton, self.kinds()[background][0]);
            let quiet = TileSet::from_blocks(busy.blocks().iter().map(|tiles| !tiles).collect());
            Ok(Some(Terrain { quiet, busy, resets: drift.resets(), drift }))
        });
        terrain.as_ref().map(Option::as_ref).map_err(|Damaged| self.stream.damaged_index(segment))
    }

    /// The parts of `positions` that lie together in a segment.
    pub fn parts(&self, positions: Range<u64>) -> impl DoubleEndedIterator<Item = Span> {
        let all = if positions.is_empty() { &[] } else { self.stream.spans() };
        let first = all.partition_point(|part| part.first + part.steps.len() as u64 <= positions.start);
        let end = all.partition_point(|part| part.first < positions.end);
        all[first..end].iter().map(move |part| {
            let first = part.first.max(positions.start);
            let [start, end] =
                [first, positions.end].map(|position| part.steps.start + (position - part.first) as usize);
            Span { segment: part.segment, steps: start..end.min(part.steps.end), first }
        })
    }

    /// The first gap that is worth a jump, cut to `positions`. They lie in one run, after its first step.
    pub fn first_in(&self, positions: Range<u64>) -> Result<Option<Gap<'_>>> {
        for part in self.parts(positions).filter(|part| part.steps.len() >= LEAST_GAP) {
            let Some(Terrain { quiet, busy, drift, .. }) = self.terrain(part.segment)? else { continue };
            let whole = Gap { segment: part.segment, steps: part.steps, first: part.first, drift };
            // The step before a part is always beside it, if only as a ghost.
            let mut tiles = (whole.steps.start - 1) / TILE..whole.steps.end.div_ceil(TILE);
            while let Some(first) = first_tile(quiet, &tiles) {
                tiles.start = first_tile(busy, &(first..tiles.end)).unwrap_or(tiles.end);
                let steps = whole.steps.start.max(first * TILE + 1)..whole.steps.end.min(tiles.start * TILE);
                if steps.len() >= LEAST_GAP {
                    return Ok(Some(Gap { first: whole.from(steps.start).first, steps, ..whole }));
                }
            }
        }
        Ok(None)
    }

    /// The start of the last quiet tile near the end of `positions`, if it leaves nothing of what came before.
    pub fn last_reset(&self, positions: Range<u64>) -> Option<u64> {
        for part in self.parts(positions).rev().take(2) {
            let Terrain { quiet, .. } = self.terrain(part.segment).ok()?.filter(|terrain| terrain.resets)?;
            if let Some(tile) = quiet.last_in(part.steps.start.div_ceil(TILE)..part.steps.end / TILE) {
                return Some(part.first + (tile * TILE - part.steps.start) as u64);
            }
        }
        None
    }

    /// The end of the last of a segment's `steps` that may not be in a gap.
    pub fn busy_end(&self, segment: usize, steps: Range<usize>) -> Result<Option<usize>> {
        let tiles = steps.start / TILE..steps.end.div_ceil(TILE);
        let last = match self.terrain(segment)? {
            Some(terrain) => terrain.busy.last_in(tiles),
            None => tiles.last(),
        };
        Ok(last.map(|tile| steps.end.min((tile + 1) * TILE)))
    }

    pub fn count_jump(&self, steps: Range<usize>) {
        let blocks = (steps.start.div_ceil(BLOCK)..steps.end / BLOCK).len();
        for (total, count) in self.jumped.iter().zip([1, steps.len(), blocks]) {
            total.fetch_add(count as u64, Ordering::Relaxed);
        }
    }
}

/// The first of `tiles` that is in `set`.
fn first_tile(set: &TileSet, tiles: &Range<usize>) -> Option<usize> {
    let first_block = tiles.start / 64;
    let (first, rest) = set.blocks().get(first_block..tiles.end.div_ceil(64))?.split_first()?;
    let (block, word) = match first & u64::MAX << (tiles.start % 64) {
        0 => rest.iter().position(|&word| word != 0).map(|found| (found + 1, rest[found]))?,
        word => (0, word),
    };
    Some((first_block + block) * 64 + word.trailing_zeros() as usize).filter(|&tile| tile < tiles.end)
}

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
use markhive_sets::{Damaged, Tier, TileSet};
use markhive_types::Result;
use markhive_types::chain::{BLOCK, StateId, TILE};

use super::Plan;
use crate::MarkovStream;
use crate::stream::Span;

/// A shorter gap is quicker to walk.
pub const LEAST_GAP: usize = 64;
/// If one state is possible in more than this share of the tiles, the gaps do not repay reading its bitmap.
const CROWDED: f64 = 0.95;
/// A less likely reset is not worth using up a forgetting stretch.
pub const LIKELY_RESET: f64 = 0.2;
/// More resets are not looked up one by one.
const FEW_RESETS: usize = 8;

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

/// States that the loops cannot tell apart.
struct Kind {
    states: Vec<StateId>,
    /// What a gap of them does, and whether that wipes out the past.
    drift: OnceLock<(Drift, bool)>,
}

struct Terrain {
    /// The tiles in which only the background is possible.
    quiet: TileSet,
    /// The others.
    busy: TileSet,
}

/// What has been looked up of one segment.
#[derive(Default)]
struct Survey {
    background: OnceLock<Option<usize>>,
    terrain: OnceLock<Result<Terrain, Damaged>>,
    likely_resets: OnceLock<Result<TileSet, Damaged>>,
}

/// One automaton's gaps.
pub struct GapMap {
    stream: Arc<MarkovStream>,
    automaton: Arc<Automaton>,
    pub memory: Memory,
    kinds: OnceLock<Vec<Kind>>,
    /// For each segment.
    surveys: Vec<Survey>,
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
            surveys: stream.segments().iter().map(|_| Survey::default()).collect(),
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

    fn kinds(&self) -> &[Kind] {
        let kind = |states| Kind { states, drift: OnceLock::new() };
        self.kinds.get_or_init(|| self.memory.kinds(&self.automaton).into_iter().map(kind).collect())
    }

    /// The segment's commonest kind, unless the others leave it hardly any gaps.
    fn background(&self, segment: usize) -> Result<Option<usize>> {
        let census = self.stream.index(segment)?.census();
        Ok(*self.surveys[segment].background.get_or_init(|| {
            let background = (0..self.kinds().len()).max_by_key(|&kind| census.possible(&self.kinds()[kind].states))?;
            let most = CROWDED * self.stream.segments()[segment].steps().div_ceil(TILE) as f64;
            self.outside(background).all(|&state| census.possible(&[state]) as f64 <= most).then_some(background)
        }))
    }

    fn outside(&self, background: usize) -> impl Iterator<Item = &StateId> {
        self.kinds()[..background].iter().chain(&self.kinds()[background + 1..]).flat_map(|kind| &kind.states)
    }

    fn drift(&self, kind: usize) -> &(Drift, bool) {
        let Kind { states, drift } = &self.kinds()[kind];
        drift.get_or_init(|| {
            let drift = self.memory.drift(&self.automaton, states[0]);
            let resets = drift.resets();
            (drift, resets)
        })
    }

    /// The tiles in which any of `states` reaches `tier`.
    fn look_up<'a>(
        &self,
        segment: usize,
        states: impl IntoIterator<Item = &'a StateId>,
        tier: Tier,
    ) -> Result<TileSet, Damaged> {
        let index = self.stream.index(segment).map_err(|_| Damaged)?;
        let mut tiles = TileSet::empty(self.stream.segments()[segment].blocks());
        for &state in states {
            self.index_bytes.fetch_add(index.bitmaps().add_to(&mut tiles, state, tier)?, Ordering::Relaxed);
        }
        Ok(tiles)
    }

    fn terrain(&self, segment: usize, background: usize) -> Result<&Terrain> {
        let terrain = self.surveys[segment].terrain.get_or_init(|| {
            let busy = self.look_up(segment, self.outside(background), Tier::POSSIBLE)?;
            Ok(Terrain { quiet: TileSet::from_blocks(busy.blocks().iter().map(|tiles| !tiles).collect()), busy })
        });
        terrain.as_ref().map_err(|Damaged| self.stream.damaged_index(segment))
    }

    /// The tiles in which a match may take its first steps, up to a loop. `None` stands for all.
    pub fn openings(&self, segment: usize) -> Result<Option<&TileSet>> {
        let background = self.background(segment)?.filter(|&kind| !self.drift(kind).0.opens);
        background.map(|background| Ok(&self.terrain(segment, background)?.busy)).transpose()
    }

    /// The tiles that are worth searching for a step with a [`LIKELY_RESET`]. `None` stands for all.
    pub fn likely_resets(&self, segment: usize) -> Result<Option<&TileSet>> {
        if self.resets().len() > FEW_RESETS {
            return self.background(segment)?.map(|kind| Ok(&self.terrain(segment, kind)?.busy)).transpose();
        }
        let tier = Tier::covering(LIKELY_RESET / self.resets().len() as f64);
        let tiles = self.surveys[segment].likely_resets.get_or_init(|| self.look_up(segment, self.resets(), tier));
        tiles.as_ref().map(Some).map_err(|Damaged| self.stream.damaged_index(segment))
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
            let Some(background) = self.background(part.segment)? else { continue };
            let (Terrain { quiet, busy }, (drift, _)) =
                (self.terrain(part.segment, background)?, self.drift(background));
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
            let background = self.background(part.segment).ok()?.filter(|&kind| self.drift(kind).1)?;
            let Terrain { quiet, .. } = self.terrain(part.segment, background).ok()?;
            if let Some(tile) = quiet.last_in(part.steps.start.div_ceil(TILE)..part.steps.end / TILE) {
                return Some(part.first + (tile * TILE - part.steps.start) as u64);
            }
        }
        None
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

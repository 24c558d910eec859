//! Takes a pass to the steps that matter, from as late a start as is exact, and over the gaps between.

use std::ops::Range;
use std::sync::Arc;

use markhive_archive::segment::HeldChain;
use markhive_automata::Automaton;
use markhive_markov::{Pass, PassState, Probabilities};
use markhive_types::Result;
use markhive_types::chain::{BLOCK, TILE};

use super::Query;
use super::ceiling::Ceiling;
use super::gaps::{GapMap, LEAST_GAP};
use super::jumps::Journey;
use crate::stream::Window;

/// A walk of more steps costs more than scouting its goal first.
const LONG_WALK: u64 = 64;
const VERY_LONG_WALK: u64 = 2 * BLOCK as u64;
/// After so many visits in a row that no scout ruled out, only one in so many is scouted.
const TRUSTING: u64 = 16;

/// A loop over fewer steps leaves memory too little time to bring in the next block.
const LONG_WINDOW: usize = BLOCK / 4;
/// If a visit to the next block will probably need so few more steps of this one, they are not left for a second pass.
const SHORT_REST: usize = BLOCK / 4;

/// After a search for a late start has failed, the next is only before a walk this many times as long.
const LONGER_THAN_FAILED: u64 = 2;

/// Steps of one block whose `p` is wanted.
pub struct Visit {
    /// Ends with the last wanted step.
    pub window: Window,
    pub tiles: u64,
    /// The offset of the first wanted step.
    first: usize,
    /// Whether the steps that were asked about go on to the end of the block.
    ends_block: bool,
    /// A pass that starts at this position is exact by the first wanted step.
    pub restart: u64,
}

impl Visit {
    pub fn position(&self, offset: usize) -> u64 {
        self.window.first + (offset - self.window.steps.start) as u64
    }

    pub fn positions(&self) -> Range<u64> {
        self.position(self.first)..self.position(self.window.steps.end)
    }

    /// The same steps, but only for the matches that begin at `restart` or later.
    pub fn restarting_at(&self, restart: u64) -> Self {
        Self { window: self.window.clone(), restart, ..*self }
    }
}

impl Query {
    pub fn visit(&self, automaton: &Arc<Automaton>, mut window: Window, tiles: u64) -> Visit {
        let first = window.steps.start.max(tiles.trailing_zeros() as usize * TILE);
        let ends_block = window.steps.end == BLOCK;
        window.steps.end = window.steps.end.min((tiles.ilog2() as usize + 1) * TILE);
        let mut visit = Visit { window, tiles, first, ends_block, restart: 0 };
        let position = visit.position(first);
        visit.restart = match automaton.warm_up {
            Some(steps) if steps <= TILE => position.saturating_sub(steps as u64),
            Some(steps) => position.saturating_sub(steps as u64).max(self.stream.run_at(position).start),
            None => {
                let run_start = self.stream.run_at(position).start;
                let reset = (!automaton.resets.is_empty()).then(|| self.last_reset(&visit, run_start)).flatten();
                let restart = reset.unwrap_or(run_start);
                let gaps = (position - restart > LEAST_GAP as u64).then(|| self.gaps.of(automaton)).flatten();
                gaps.and_then(|gaps| gaps.last_reset(restart..gaps.latest_landing(position))).unwrap_or(restart)
            }
        };
        visit
    }

    /// The start of the last tile, before the visit and from `earliest` on, that resets the automaton.
    fn last_reset(&self, visit: &Visit, earliest: u64) -> Option<u64> {
        let resets = self.candidates[visit.window.segment].resets.as_ref()?;
        let (position, step) = (visit.position(visit.first), visit.window.block * BLOCK + visit.first);
        let reach = (position - earliest.max(self.span_start(position))) as usize;
        let tile = resets.last_in((step - reach).div_ceil(TILE)..step / TILE)?;
        Some(position - (step - tile * TILE) as u64)
    }

    /// The first of the positions that lie together with this one in its segment.
    pub fn span_start(&self, position: u64) -> u64 {
        let spans = self.stream.spans();
        spans[spans.partition_point(|span| span.first <= position) - 1].first
    }

    /// The start of the block after a long window's, if a walk that is sure to reach `end` will go on to read it.
    fn upcoming(&self, window: &Window, end: u64) -> Option<Window> {
        if window.steps.len() < LONG_WINDOW || !self.stream.segments()[window.segment].is_in_place() {
            return None;
        }
        let first = window.first + (BLOCK - window.steps.start) as u64;
        let next = self.stream.windows(first..first + 1).next().filter(|next| next.segment == window.segment)?;
        let is_selected = || self.selection.from(first).next().is_some_and(|selected| selected.start == first);
        (first < end || (self.candidates[next.segment].tiles_in(next.block) != 0 && is_selected())).then_some(next)
    }
}

/// A pass and its place in the stream. A visit that is out of order starts it afresh.
pub struct Walker {
    pass: Pass,
    state: PassState,
    gaps: Option<Arc<GapMap>>,
    /// The step that the state is ready for.
    next: Option<u64>,
    /// Rules out visits that would be a long walk for nothing.
    scout: Option<Box<Self>>,
    /// Rules out more of those, once the scout has said how likely a match's last steps are.
    ceiling: Option<Box<Ceiling>>,
    /// The visits since either last did.
    finds: u64,
    /// How far back a late start has been sought in vain, since one was last found.
    sought_in_vain: u64,
}

impl Walker {
    pub fn new(query: &Query, automaton: &Arc<Automaton>) -> Self {
        let pass = if query.stream.lag().is_some() { Pass::filtered } else { Pass::new };
        Self {
            pass: pass(automaton.clone(), query.budget.share()),
            state: PassState::default(),
            gaps: query.gaps.of(automaton),
            next: None,
            scout: None,
            ceiling: None,
            finds: 0,
            sought_in_vain: 0,
        }
    }

    /// A walker that gives the query's `p`.
    pub fn of(query: &Query) -> Self {
        Self {
            scout: query.ending.as_ref().map(|ending| Self::new(query, ending).into()),
            ceiling: Ceiling::of(query).map(Box::new),
            ..Self::new(query, &query.automaton)
        }
    }

    pub fn automaton(&self) -> &Arc<Automaton> {
        self.pass.automaton()
    }

    /// Goes on from where `other` is, which has an automaton with the same nodes.
    pub fn take_over(&mut self, other: &Self) {
        self.state.clone_from(&other.state);
        self.next = other.next;
    }

    /// Reports the offset and `p` of each wanted step whose `p` is above `floor`.
    pub fn walk(&mut self, query: &Query, visit: &Visit, floor: f64, report: impl FnMut(usize, f64)) -> Result<()> {
        let distance = visit.positions().start - self.start_for(visit);
        // A scout that keeps finding something is sent out only now and then, or before a very long walk.
        let may_pay = self.finds < TRUSTING || self.finds.is_multiple_of(TRUSTING) || distance > VERY_LONG_WALK;
        self.finds += 1;
        let Some(scout) = self.scout.as_mut().filter(|_| distance > LONG_WALK && may_pay) else {
            return self.go(query, visit, floor, report);
        };
        let (ending, mut tiles, mut most) = (query.visit(scout.automaton(), visit.window.clone(), visit.tiles), 0, 0.0);
        scout.go(query, &ending, floor, |offset, p| (tiles, most) = (tiles | 1 << (offset / TILE), p.max(most)))?;
        if tiles != 0 {
            let visit =
                Visit { ends_block: visit.ends_block, ..query.visit(self.automaton(), visit.window.clone(), tiles) };
            let start = self.start_for(&visit);
            let rules_out = |ceiling: &mut Box<Ceiling>| ceiling.rules_out(query, &visit, start, most, floor);
            if !self.ceiling.as_mut().map_or(Ok(false), rules_out)? {
                return self.go(query, &visit, floor, report);
            }
        }
        self.finds = 0;
        Ok(())
    }

    fn start_for(&self, visit: &Visit) -> u64 {
        self.next.filter(|next| (visit.restart..=visit.positions().start).contains(next)).unwrap_or(visit.restart)
    }

    fn go(&mut self, query: &Query, visit: &Visit, floor: f64, report: impl FnMut(usize, f64)) -> Result<()> {
        self.pass.ignore_below(floor);
        let (mut start, goal) = (self.start_for(visit), visit.positions().start);
        let Self { pass, state, gaps, next, sought_in_vain, .. } = self;
        let gaps = gaps.as_deref().filter(|map| map.looks_far_back());
        if let Some(map) = gaps.filter(|_| goal - start > LONGER_THAN_FAILED * *sought_in_vain) {
            let late = query.late_start(map, start..goal, floor)?;
            *sought_in_vain = if late.is_some() { 0 } else { goal - start };
            start = late.unwrap_or(start);
        }
        let goes_on = next.take() == Some(start);
        if !goes_on {
            state.restart();
        }
        let mut walk = |state: &mut PassState, positions: Range<u64>| {
            query.stream.windows(positions.clone()).try_for_each(|window| {
                let last_tile = 1 << ((window.steps.end - 1) / TILE);
                // Far from the goal, only what loops remember matters.
                let is_far =
                    pass.fading().is_some_and(|steps| window.first + ((window.steps.len() + steps) as u64) < goal);
                advance(pass, state, query, &window, if is_far { 0 } else { last_tile }, positions.end).map(drop)
            })
        };
        if let Some(map) = gaps {
            // A pass that has not begun, or that meets a new run, takes one step first.
            let jumpable = start + u64::from(!goes_on || start == visit.restart)..map.latest_landing(goal);
            let journey = Journey { stream: &query.stream, map, position: start, jumpable, wants_p: false };
            start = journey.make(state, &mut walk)?;
        }
        let mut window = visit.window.clone();
        if start < window.first {
            walk(state, start..window.first)?;
        } else {
            window.steps.start += (start - window.first) as usize;
            window.first = start;
        }
        let is_nearly_done = visit.ends_block && BLOCK - window.steps.end <= SHORT_REST;
        let mut wanted = visit.tiles;
        if is_nearly_done && pass.automaton().warm_up.is_none() && query.upcoming(&window, 0).is_some() {
            (window.steps.end, wanted) = (BLOCK, wanted | 1 << (BLOCK / TILE - 1));
        }
        advance(pass, state, query, &window, wanted, 0)?.above(floor, visit.first, visit.tiles, report);
        self.next = Some(window.first + window.steps.len() as u64);
        Ok(())
    }

    /// The sum of `p` over `positions`, or over as many as make it `enough`. They go on from the last step walked, in
    /// the same run.
    pub fn sum(&mut self, query: &Query, positions: Range<u64>, enough: f64) -> Result<f64> {
        debug_assert_eq!(self.next, Some(positions.start));
        let Self { pass, state, gaps, next, .. } = self;
        *next = None;
        let (mut sum, mut position) = (0.0, positions.start);
        let mut walk = |state: &mut PassState, positions: Range<u64>| {
            for window in query.stream.windows(positions.clone()) {
                if sum >= enough {
                    break;
                }
                advance(pass, state, query, &window, u64::MAX, positions.end)?.above(0.0, 0, u64::MAX, |_, p| sum += p);
            }
            Ok(())
        };
        if let Some(map) = gaps.as_deref() {
            // The last step may end the run, and so a match that no other step of a gap does.
            let jumpable = position..positions.end - 1;
            position =
                Journey { stream: &query.stream, map, position, jumpable, wants_p: true }.make(state, &mut walk)?;
        }
        walk(state, position..positions.end)?;
        Ok(sum)
    }
}

/// The walk is sure to go on as far as `end`.
fn advance<'a>(
    pass: &'a mut Pass,
    state: &mut PassState,
    query: &Query,
    window: &Window,
    tiles: u64,
    end: u64,
) -> Result<Probabilities<'a>> {
    query.context.check_cancelled()?;
    query.blocks_read.add(window);
    let held = query.stream.chain(window)?;
    // If the next block is damaged, that is for whoever reads it to say.
    let upcoming = pass.fading().and_then(|_| query.stream.chain(&query.upcoming(window, end)?).ok());
    let advanced = pass.advance_before(state, &held.view(), tiles, upcoming.as_ref().map(HeldChain::view).as_ref());
    advanced.map_err(|error| query.stream.segments()[window.segment].locate(error))
}

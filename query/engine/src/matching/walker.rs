//! Takes a pass to the steps that matter, from as late a start as is exact, and over the gaps between.

use std::ops::Range;
use std::sync::Arc;

use markhive_automata::Automaton;
use markhive_markov::{Pass, PassState, Probabilities};
use markhive_types::Result;
use markhive_types::chain::{BLOCK, TILE};

use super::Query;
use super::gaps::{GapMap, LEAST_GAP};
use super::jumps::Journey;
use crate::stream::Window;

/// A walk of more steps costs more than scouting its goal first.
const LONG_WALK: u64 = 64;
const VERY_LONG_WALK: u64 = 2 * BLOCK as u64;
/// After so many visits in a row that no scout ruled out, only one in so many is scouted.
const TRUSTING: u64 = 16;

/// After a search for a late start has failed, the next is only before a walk this many times as long.
const LONGER_THAN_FAILED: u64 = 2;

/// Steps of one block whose `p` is wanted.
pub struct Visit {
    /// Ends with the last wanted step.
    pub window: Window,
    pub tiles: u64,
    /// The offset of the first wanted step.
    first: usize,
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
}

impl Query {
    pub fn visit(&self, automaton: &Arc<Automaton>, mut window: Window, tiles: u64) -> Visit {
        let first = window.steps.start.max(tiles.trailing_zeros() as usize * TILE);
        window.steps.end = window.steps.end.min((tiles.ilog2() as usize + 1) * TILE);
        let mut visit = Visit { window, tiles, first, restart: 0 };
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
        let spans = self.stream.spans();
        let span_start = spans[spans.partition_point(|span| span.first <= position) - 1].first;
        let reach = (position - earliest.max(span_start)) as usize;
        let tile = resets.last_in((step - reach).div_ceil(TILE)..step / TILE)?;
        Some(position - (step - tile * TILE) as u64)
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
    /// The visits since it last did.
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
            finds: 0,
            sought_in_vain: 0,
        }
    }

    /// A walker that gives the query's `p`.
    pub fn of(query: &Query) -> Self {
        Self {
            scout: query.ending.as_ref().map(|ending| Self::new(query, ending).into()),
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
        let (ending, mut tiles) = (query.visit(scout.automaton(), visit.window.clone(), visit.tiles), 0);
        scout.go(query, &ending, floor, |offset, _| tiles |= 1 << (offset / TILE))?;
        if tiles == 0 {
            self.finds = 0;
            return Ok(());
        }
        self.go(query, &query.visit(self.automaton(), visit.window.clone(), tiles), floor, report)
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
        let mut walk = |state: &mut PassState, positions| {
            query.stream.windows(positions).try_for_each(|window| {
                let last_tile = 1 << ((window.steps.end - 1) / TILE);
                // Far from the goal, only what loops remember matters.
                let is_far =
                    pass.fading().is_some_and(|steps| window.first + ((window.steps.len() + steps) as u64) < goal);
                advance(pass, state, query, &window, if is_far { 0 } else { last_tile }).map(drop)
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
        advance(pass, state, query, &window, visit.tiles)?.above(floor, visit.first, visit.tiles, report);
        self.next = Some(visit.positions().end);
        Ok(())
    }

    /// The sum of `p` over `positions`, or over as many as make it `enough`. They go on from the last step walked, in
    /// the same run.
    pub fn sum(&mut self, query: &Query, positions: Range<u64>, enough: f64) -> Result<f64> {
        debug_assert_eq!(self.next, Some(positions.start));
        let Self { pass, state, gaps, next, .. } = self;
        *next = None;
        let (mut sum, mut position) = (0.0, positions.start);
        let mut walk = |state: &mut PassState, positions| {
            for window in query.stream.windows(positions) {
                if sum >= enough {
                    break;
                }
                advance(pass, state, query, &window, u64::MAX)?.above(0.0, 0, u64::MAX, |_, p| sum += p);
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

fn advance<'a>(
    pass: &'a mut Pass,
    state: &mut PassState,
    query: &Query,
    window: &Window,
    tiles: u64,
) -> Result<Probabilities<'a>> {
    query.context.check_cancelled()?;
    query.blocks_read.add(window);
    let advanced = pass.advance(state, &query.stream.chain(window)?.view(), tiles);
    advanced.map_err(|error| query.stream.segments()[window.segment].locate(error))
}

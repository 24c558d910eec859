//! Takes a pass to the steps that matter, from as late a start as is exact.

use std::ops::Range;
use std::sync::Arc;

use markhive_automata::Automaton;
use markhive_markov::{Pass, PassState, Probabilities};
use markhive_types::Result;
use markhive_types::chain::{BLOCK, TILE, tiles_of};

use super::Query;
use crate::stream::Window;

/// A walk of more steps costs more than scouting its goal first.
const LONG_WALK: u64 = 64;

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
    /// The visits that cover whatever the indexes leave of `positions`.
    pub fn visits(&self, positions: Range<u64>) -> impl Iterator<Item = Visit> {
        self.stream.windows(positions).filter_map(|window| {
            let tiles = self.candidates[window.segment].tiles_in(window.block) & tiles_of(&window.steps);
            (tiles != 0).then(|| self.visit(&self.automaton, window, tiles))
        })
    }

    pub fn visit(&self, automaton: &Automaton, mut window: Window, tiles: u64) -> Visit {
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
                reset.unwrap_or(run_start)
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

/// A pass and its place in the stream. Visits must come in order.
pub struct Walker {
    pass: Pass,
    state: PassState,
    /// The step that the state is ready for.
    next: Option<u64>,
    /// Rules out visits that would be a long walk for nothing.
    scout: Option<Box<Self>>,
}

impl Walker {
    pub fn new(query: &Query, automaton: &Arc<Automaton>) -> Self {
        let pass = if query.stream.lag().is_some() { Pass::filtered } else { Pass::new };
        Self {
            pass: pass(automaton.clone(), query.budget.share()),
            state: PassState::default(),
            next: None,
            scout: None,
        }
    }

    /// A walker that gives the query's `p`.
    pub fn of(query: &Query) -> Self {
        Self {
            scout: query.ending.as_ref().map(|ending| Self::new(query, ending).into()),
            ..Self::new(query, &query.automaton)
        }
    }

    pub fn automaton(&self) -> &Automaton {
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
        if let Some(scout) = self.scout.as_mut().filter(|_| distance > LONG_WALK) {
            let (ending, mut found) = (query.visit(scout.automaton(), visit.window.clone(), visit.tiles), false);
            scout.go(query, &ending, floor, |_, _| found = true)?;
            if !found {
                return Ok(());
            }
        }
        self.go(query, visit, floor, report)
    }

    fn start_for(&self, visit: &Visit) -> u64 {
        self.next.filter(|next| (visit.restart..=visit.positions().start).contains(next)).unwrap_or(visit.restart)
    }

    fn go(&mut self, query: &Query, visit: &Visit, floor: f64, report: impl FnMut(usize, f64)) -> Result<()> {
        let start = self.start_for(visit);
        if self.next.take() != Some(start) {
            self.state.restart();
        }
        let mut window = visit.window.clone();
        if start < window.first {
            for earlier in query.stream.windows(start..window.first) {
                self.advance(query, &earlier, u64::MAX)?;
            }
        } else {
            window.steps.start += (start - window.first) as usize;
            window.first = start;
        }
        self.advance(query, &window, visit.tiles)?.above(floor, visit.first, visit.tiles, report);
        self.next = Some(visit.positions().end);
        Ok(())
    }

    fn advance(&mut self, query: &Query, window: &Window, tiles: u64) -> Result<Probabilities<'_>> {
        query.context.check_cancelled()?;
        query.blocks_read.add(window);
        let advanced = self.pass.advance(&mut self.state, &query.stream.chain(window)?, tiles);
        advanced.map_err(|error| query.stream.segments()[window.segment].locate(error))
    }
}

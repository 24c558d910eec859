//! Rules out the end of a match without the long walk to it, where too little mass has entered the loops.
//!
//! A match has entered a loop at some step, has met no reset since, and ends with the pattern's last few steps. The mass
//! that enters takes only the columns of the pattern's first steps. And if the chain forgets between these events, they
//! are independent, so their probabilities multiply.

use std::ops::Range;
use std::sync::Arc;

use markhive_automata::Automaton;
use markhive_markov::LEAST_FLOOR;
use markhive_types::Result;
use markhive_types::chain::{BLOCK, TILE, tiles_of};

use super::Query;
use super::gaps::GapMap;
use super::walker::{Visit, Walker};

/// The chain must forget within so many steps before a visit.
const NEAR: u64 = 8 * BLOCK as u64;
/// A shorter walk is quicker than its bound.
const LEAST_SAVED: u64 = 256;
/// Once the older steps can add only this share of what would reach the floor, they are taken to add it all.
const FAINT: f64 = 1.0 / 16.0;

pub struct Ceiling {
    map: Arc<GapMap>,
    /// Gives the mass that enters the loops.
    entries: Walker,
    /// Gives the `p` of the matches that began lately.
    recent: Walker,
    /// How many steps the pattern's ending has, at most.
    ending_steps: u64,
    /// A position, and the most mass that has entered before it and met no reset.
    known: Option<(u64, f64)>,
}

impl Ceiling {
    /// `None` unless the query's automaton and plan allow one.
    pub fn of(query: &Query) -> Option<Self> {
        let (ending, map) = (query.ending.as_ref()?, query.gaps.of(&query.automaton)?);
        Some(Self {
            entries: Walker::new(query, query.entries.as_ref()?),
            recent: Walker::new(query, &query.automaton),
            ending_steps: ending.depth as u64 + 1,
            known: None,
            map,
        })
    }

    /// Whether it can be shown that no `p` of a visit is above `floor`, for less than a walk from `start`. The pattern's
    /// ending has at most the probability `ending` there.
    pub fn rules_out(&mut self, query: &Query, visit: &Visit, start: u64, ending: f64, floor: f64) -> Result<bool> {
        let positions = visit.positions();
        let before_ending = positions.start.saturating_sub(self.ending_steps);
        let cuts = (start + LEAST_SAVED).max(before_ending.saturating_sub(NEAR))..before_ending;
        let cut = if floor >= LEAST_FLOOR { query.last_cut(&self.map, cuts)? } else { None };
        let Some(cut) = cut else { return Ok(false) };
        let older = ending * self.held_before(query, visit.restart..cut, floor / ending)?;
        if older >= floor {
            return Ok(false);
        }
        // What enters after the cut may go with the ending. Only a walk can tell, and it pays only if that is not so.
        let newer = self.entered(query, cut..positions.end)?;
        if older + newer < floor || older + ending * newer >= floor {
            return Ok(older + newer < floor);
        }
        let restart = cut.saturating_sub(self.entries.automaton().depth as u64).max(visit.restart);
        let mut is_reached = false;
        self.recent.walk(query, &visit.restarting_at(restart), floor - older, |_, _| is_reached = true)?;
        Ok(!is_reached)
    }

    /// A bound on the mass that enters in `positions` and meets no reset in them. It is loose if it reaches `enough`.
    fn held_before(&mut self, query: &Query, positions: Range<u64>, enough: f64) -> Result<f64> {
        let known = self.known.filter(|(position, _)| (positions.start..=positions.end).contains(position));
        let (first, held_at_first) = known.unwrap_or((positions.start, 0.0));
        let (mut end, mut held, mut unbroken) = (positions.end, 0.0, 1.0);
        while end > first && held < enough && unbroken > FAINT * enough {
            let (start, avoided) =
                query.last_break(&self.map, first..end)?.map_or((first, 1.0), |at| (at.cut, at.avoided));
            held += unbroken * self.entered(query, start..end)?;
            (end, unbroken) = (start, unbroken * avoided);
        }
        held = (held + unbroken * if end > first { 1.0 } else { held_at_first }).min(1.0);
        self.known = Some((positions.end, held));
        Ok(held)
    }

    /// A bound on the probability that a loop is entered in `positions`, which lie in one run.
    fn entered(&mut self, query: &Query, positions: Range<u64>) -> Result<f64> {
        let (automaton, mut sum): (Arc<Automaton>, _) = (self.entries.automaton().clone(), 0.0);
        for part in self.map.parts(positions) {
            let openings = self.map.openings(part.segment)?;
            // The index knows nothing of the steps in another segment.
            let span_start = query.span_start(part.first);
            let goes_on = query.stream.run_at(part.first).start < span_start;
            let indexed_from = if goes_on { span_start + automaton.depth as u64 } else { 0 };
            for window in query.stream.windows(part.first..part.first + part.steps.len() as u64) {
                let lead_in = 0..=automaton.depth.div_ceil(TILE);
                let tiles = match openings.filter(|_| window.first >= indexed_from) {
                    Some(openings) => lead_in.fold(0, |tiles, back| tiles | openings.shifted(window.block, back)),
                    None => u64::MAX,
                } & tiles_of(&window.steps);
                if tiles != 0 {
                    self.entries.walk(query, &query.visit(&automaton, window, tiles), 0.0, |_, p| sum += p)?;
                }
                if sum >= 1.0 {
                    return Ok(1.0);
                }
            }
        }
        Ok(sum)
    }
}

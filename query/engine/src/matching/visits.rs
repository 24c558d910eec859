//! From what the indexes leave to the likely steps in it.

use std::ops::Range;
use std::sync::Arc;

use markhive_automata::Automaton;
use markhive_types::Result;
use markhive_types::chain::{BLOCK, TILE, tiles_of};

use super::walker::{Visit, Walker};
use super::waves::{OVERHEAD, Task};
use super::{Candidates, LEAST_P, Query, SLACK, tidy};
use crate::stream::Window;

impl Query {
    /// The other automaton, if it is the one for this segment.
    fn rival_in(&self, segment: usize) -> Option<&Arc<Automaton>> {
        self.rival.as_ref().filter(|_| self.candidates[segment].takes_rival)
    }

    /// The visits that cover whatever the indexes leave of `positions`. Other blocks cost nothing.
    pub fn visits(&self, positions: Range<u64>) -> impl Iterator<Item = Visit> {
        self.visits_among(&self.candidates, positions)
    }

    fn visits_among(&self, candidates: &[Candidates], Range { start, end }: Range<u64>) -> impl Iterator<Item = Visit> {
        let spans = self.stream.spans();
        let spans = &spans[spans.partition_point(|span| span.first + span.steps.len() as u64 <= start)..];
        spans.iter().take_while(move |span| span.first.max(start) < end).flat_map(move |span| {
            let [first, last] = [start, end].map(|position| {
                span.steps.start + position.saturating_sub(span.first).min(span.steps.len() as u64) as usize
            });
            let automaton = self.rival_in(span.segment).unwrap_or(&self.automaton);
            candidates[span.segment].among(first / BLOCK..last.div_ceil(BLOCK)).filter_map(move |(block, tiles)| {
                let steps = first.saturating_sub(block * BLOCK)..BLOCK.min(last - block * BLOCK);
                let first = span.first + (block * BLOCK + steps.start - span.steps.start) as u64;
                let tiles = tiles & tiles_of(&steps);
                (tiles != 0)
                    .then(|| self.visit(automaton, Window { segment: span.segment, block, steps, first }, tiles))
            })
        })
    }

    /// `candidates` are the query's own, or those of a later search with a higher threshold.
    pub fn visit_tasks(
        &self,
        candidates: &[Candidates],
        positions: Range<u64>,
    ) -> impl Iterator<Item = Result<Task<Visit>>> {
        self.visits_among(candidates, positions).map(|visit| {
            let cost = OVERHEAD + u64::from(visit.tiles.count_ones()) * TILE as u64;
            Ok(Task { positions: visit.positions(), restart: visit.restart, cost, item: visit })
        })
    }
}

/// One thread's walkers. Visits must come in order.
pub struct Finder {
    own: Walker,
    rival: Option<Walker>,
    found: Vec<(usize, f64)>,
}

impl Finder {
    pub fn new(query: &Query) -> Self {
        Self { own: Walker::of(query), rival: None, found: Vec::new() }
    }

    /// The offset and `p`, as it is shown, of each of a visit's steps that reaches `least`.
    pub fn likely(&mut self, query: &Query, visit: &Visit, least: f64) -> Result<&[(usize, f64)]> {
        let (floor, Window { segment, block, .. }) = (LEAST_P.max(least * (1.0 - SLACK)), &visit.window);
        self.found.clear();
        if query.candidates[*segment].can_reach(*block, floor) {
            let walker = match query.rival_in(*segment) {
                Some(rival) => self.rival.get_or_insert_with(|| Walker::new(query, rival)),
                None => &mut self.own,
            };
            walker.walk(query, visit, floor, |offset, p| self.found.push((offset, p)))?;
            self.found.retain_mut(|(_, p)| {
                *p = tidy(*p).min(1.0);
                *p >= least
            });
        }
        Ok(&self.found)
    }
}

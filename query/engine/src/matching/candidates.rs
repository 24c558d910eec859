//! Asks the indexes where a match can end, without touching stream data.

use std::ops::Range;

use markhive_automata::{Automaton, Need};
use markhive_sets::TileSet;
use markhive_types::Result;
use markhive_types::chain::{BLOCK, StateId, TILE};

use super::clues::Clue;
use super::cost::{Effort, Load};
use super::look_ups::LookUps;
use super::{Plan, Selection};
use crate::MarkovStream;

/// What the indexes say of one segment, and what the rest of the query will cost there.
#[derive(Default)]
pub struct Candidates {
    /// The plan that was used, unless no step of the segment is selected.
    pub plan: Option<Plan>,
    /// In order, the blocks in which a match that is likely enough can end, each with those tiles. Any can, if there is
    /// no list.
    pub blocks: Option<Vec<(usize, u64)>>,
    /// For each block, a bound on `p`. Empty if unknown.
    pub bounds: Vec<f32>,
    /// Tiles that hold a step before which nothing matters.
    pub resets: Option<TileSet>,
    pub index_bytes: usize,
    /// Whether the query's other automaton is the cheaper here.
    pub takes_rival: bool,
    pub effort: Effort,
    pub load: Load,
    /// The estimated nanoseconds of the look-ups, and of a scan in place of this plan.
    pub look_up_cost: f64,
    pub scan_cost: f64,
}

impl Candidates {
    /// The tiles of a block that the indexes leave.
    pub fn tiles_in(&self, block: usize) -> u64 {
        self.among(block..block + 1).next().map_or(0, |(_, tiles)| tiles)
    }

    /// Those of `blocks` that the indexes leave, with their tiles.
    pub fn among(&self, blocks: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
        let listed = self.blocks.as_deref().unwrap_or_default();
        let listed = listed[listed.partition_point(|&(block, _)| block < blocks.start)..].iter().copied();
        let unlisted = if self.blocks.is_none() { blocks.clone() } else { 0..0 };
        listed.take_while(move |&(block, _)| block < blocks.end).chain(unlisted.map(|block| (block, u64::MAX)))
    }

    pub fn can_reach(&self, block: usize, p: f64) -> bool {
        self.bounds.get(block).is_none_or(|&bound| f64::from(bound) >= p)
    }

    /// The estimated nanoseconds of computing what is left.
    pub fn work(&self) -> f64 {
        self.effort.work(&self.load)
    }
}

pub struct Search<'a> {
    pub stream: &'a MarkovStream,
    pub needs: Vec<Need>,
    pub least_p: f64,
    pub plan: Plan,
    /// What will be run on the candidates, if it is a pattern.
    pub automaton: Option<&'a Automaton>,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Steps at which each need's sum reaches `least_p`.
    Matches,
    /// The same, by a threshold that will rise, so that bounds are worth more.
    Ranking,
    /// Steps at which one of a need's states reaches `least_p` alone.
    States,
}

/// The part of one segment that is selected.
#[derive(Clone, Default)]
pub struct Part {
    /// From the first selected step to the last.
    pub steps: Range<usize>,
    /// How many steps are selected, and in how many stretches.
    pub selected: u64,
    pub stretches: usize,
    /// Steps that continue a run from another segment, so that the index knows nothing of what came before them.
    pub continuations: Vec<usize>,
}

impl<'a> Search<'a> {
    /// Looks for the steps at which a pattern with these needs can reach `least_p`.
    pub fn new(stream: &'a MarkovStream, needs: Vec<Need>, least_p: f64, plan: Plan) -> Self {
        Self { stream, needs, least_p, plan, automaton: None, purpose: Purpose::Matches }
    }

    /// Looks for the steps at which any one of `states` is possible, and reaches `least_p`.
    pub fn for_states(stream: &'a MarkovStream, states: Vec<StateId>, least_p: f64) -> Self {
        let needs = vec![Need { states, nearest: 0, farthest: 0 }];
        Self { purpose: Purpose::States, ..Self::new(stream, needs, least_p, Plan::Auto) }
    }

    pub fn run(&self, selection: &Selection) -> Result<Vec<Candidates>> {
        let (clues, mut scratch) = (Clue::all(&self.needs), TileSet::empty(0));
        let in_segment = |(segment, part): (usize, &Part), scratch: &mut TileSet| {
            if part.steps.is_empty() {
                return Ok(Candidates::default());
            }
            let scan = self.scan(segment, part);
            match self.plan {
                Plan::Scan => Ok(scan),
                _ => LookUps::new(self, segment, part, scan, scratch)?.run(&clues),
            }
        };
        let (parts, archive) = (self.parts(selection), self.stream.archive());
        if archive.is_remote() {
            let parts: Vec<_> = parts.iter().enumerate().collect();
            return archive.overlap(&parts, |&part| in_segment(part, &mut TileSet::empty(0)));
        }
        parts.iter().enumerate().map(|part| in_segment(part, &mut scratch)).collect()
    }

    fn parts(&self, selection: &Selection) -> Vec<Part> {
        let mut parts = vec![Part::default(); self.stream.segments().len()];
        for span in self.stream.spans() {
            let (end, part) = (span.first + span.steps.len() as u64, &mut parts[span.segment]);
            let stretches = part.stretches;
            for range in selection.from(span.first).take_while(|range| range.start < end) {
                let [first, last] = [range.start, range.end.min(end)]
                    .map(|position| span.steps.start + (position - span.first) as usize);
                let start = if part.steps.is_empty() { first } else { part.steps.start.min(first) };
                part.steps = start..part.steps.end.max(last);
                part.selected += (last - first) as u64;
                part.stretches += 1;
            }
            if part.stretches > stretches && self.stream.run_at(span.first).start < span.first {
                part.continuations.push(span.steps.start);
            }
        }
        parts
    }

    /// The plan that uses no index.
    fn scan(&self, segment: usize, part: &Part) -> Candidates {
        let tiles = part.selected as f64 / TILE as f64;
        let run_tiles = self.stream.steps() as f64 / (self.stream.runs() * TILE as u64) as f64;
        let blocks = (part.selected as f64 / BLOCK as f64).floor() + part.stretches as f64;
        let load = Load { blocks, tiles, selected: tiles, rewind: run_tiles / 2.0 };
        let effort = self.automaton.map_or(Effort::ROWS, |automaton| effort_in(self.stream, segment, automaton));
        Candidates { plan: Some(Plan::Scan), effort, load, scan_cost: effort.work(&load), ..Candidates::default() }
    }
}

/// A scan must work even if the index is damaged, so it then does without statistics.
pub fn effort_in(stream: &MarkovStream, segment: usize, automaton: &Automaton) -> Effort {
    let census = stream.index(segment).ok().map(|index| index.census());
    Effort::of(automaton, census, stream.segments()[segment].steps().div_ceil(TILE) as f64)
}

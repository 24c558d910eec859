//! Finds the pairs of entities that may match, from an inverted index of when each may be in each needed state.

use std::ops::Range;

use markhive_automata::{Bound, Factor, JointNeed};
use markhive_types::chain::{StateId, TILE, each_tile, tiles_of};
use markhive_types::{Context, Result};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::MarkovStream;

/// About what a step adds to the index, which is built for one slab of time after another.
const BYTES_PER_STEP: u64 = 32;
/// So many entities are indexed between checks of memory.
const ENTITIES_AT_ONCE: usize = 64;

/// A stretch in which an entity may be in some state.
#[derive(Clone, Copy)]
struct Posting {
    /// The state, if both parties must be in the same one.
    key: StateId,
    party: u8,
    entity: u32,
    /// Those of the first step and the last.
    times: [i64; 2],
    /// Of the state's marginals in the stretch.
    sum: f32,
    largest: f32,
}

pub(super) struct Overlaps<'a> {
    pub stream: &'a MarkovStream,
    /// By entity.
    pub is_subject: &'a [bool],
    /// Whether to report a subject with another entity.
    pub is_wanted: &'a (dyn Fn(usize, usize) -> bool + Sync),
    pub context: &'a Context,
}

impl Overlaps<'_> {
    /// Each such pair, with a bound on the probability that it ever matches.
    pub fn pairs(&self, needs: &[JointNeed]) -> Result<Vec<([u32; 2], f64)>> {
        let is_shared = |need: &&JointNeed| need.any_of.iter().all(|bound| bound[0].parties.len() == 2);
        let (need, anything) = (needs.iter().find(is_shared).or(needs.first()), [Bound::new()]);
        let mut sums = FxHashMap::default();
        for times in self.slabs()?.windows(2) {
            for bound in need.map_or(&anything[..], |need| &need.any_of) {
                self.sweep(&self.index(bound, [times[0], times[1]])?, &mut sums)?;
            }
        }
        // A sum is at least the expected number of steps that pass, and a match takes a streak of them.
        let streak = need.map_or(1, |need| need.streak) as f64;
        Ok(sums.into_iter().map(|(pair, sum)| (pair, sum / streak)).collect())
    }

    /// The times between slabs, with `None` before the first and after the last.
    fn slabs(&self) -> Result<Vec<Option<i64>>> {
        let count = i128::from(self.stream.steps() * BYTES_PER_STEP / (self.context.memory() as u64 / 4) + 1);
        let (mut first, mut last) = (i64::MAX, i64::MIN);
        for steps in (0..self.is_subject.len()).take_while(|_| count > 1).map(|entity| self.stream.entity_steps(entity))
        {
            (first, last) =
                (first.min(self.stream.time_at(steps.start)?), last.max(self.stream.time_at(steps.end - 1)?));
        }
        let edge = |slab| (i128::from(first) + (i128::from(last) - i128::from(first)) * slab / count) as i64;
        Ok((0..=count).map(|slab| (slab > 0 && slab < count).then(|| edge(slab))).collect())
    }

    /// In order of key and time.
    fn index(&self, bound: &Bound, times: [Option<i64>; 2]) -> Result<Vec<Posting>> {
        let of_entity = |entity: usize| {
            self.context.check_cancelled()?;
            let (steps, mut postings) = (self.stream.entity_steps(entity), Vec::new());
            let edge = |time: Option<i64>, default| {
                time.map_or(Ok(default), |time| self.stream.first_at_or_after(steps.clone(), time))
            };
            let positions = edge(times[0], steps.start)?..edge(times[1], steps.end)?;
            for party in u8::from(!self.is_subject[entity])..2 {
                let blank = Posting { key: 0, party, entity: entity as u32, times: [0; 2], sum: 0.0, largest: 1.0 };
                match bound.iter().find(|factor| factor.parties.contains(&party.into())) {
                    Some(factor) => self.post(factor, positions.clone(), blank, &mut postings)?,
                    None if positions.is_empty() => {}
                    None => {
                        let times = [self.stream.time_at(positions.start)?, self.stream.time_at(positions.end - 1)?];
                        postings.push(Posting { times, sum: (positions.end - positions.start) as f32, ..blank });
                    }
                }
            }
            Ok(postings)
        };
        let (entities, mut index) = (self.is_subject.len(), Vec::new());
        for first in (0..entities).step_by(ENTITIES_AT_ONCE) {
            let parts = (first..entities.min(first + ENTITIES_AT_ONCE)).into_par_iter().map(of_entity);
            index.extend(parts.collect::<Result<Vec<Vec<Posting>>>>()?.into_iter().flatten());
            self.context.afford(size_of_val(index.as_slice()), "the index of --pairs")?;
        }
        index.par_sort_unstable_by_key(|posting| (posting.key, posting.times[0]));
        Ok(index)
    }

    /// Adds a posting for each stretch of tiles that is stored for one of the factor's states.
    fn post(&self, factor: &Factor, positions: Range<u64>, blank: Posting, postings: &mut Vec<Posting>) -> Result<()> {
        for window in self.stream.windows(positions) {
            let held = self.stream.chain(&window)?;
            let (marginals, times) = (held.view().marginals, self.stream.times(&window)?);
            for (position, head) in marginals.heads().iter().enumerate() {
                let tiles = head.tiles & tiles_of(&window.steps);
                if tiles == 0 || factor.states.binary_search(&head.state()).is_err() {
                    continue;
                }
                let segment = &self.stream.segments()[window.segment];
                let column = marginals.column(position).map_err(|error| segment.locate(error))?;
                for (first, last) in each_tile(tiles & !(tiles << 1)).zip(each_tile(tiles & !(tiles >> 1))) {
                    let values = (first..=last).flat_map(|tile| column.stored_tile(tile));
                    let (sum, largest) =
                        values.fold((0.0, 0.0), |(sum, largest), &p| (sum + f64::from(p), p.max(largest)));
                    let offsets = [window.steps.start.max(first * TILE), window.steps.end.min((last + 1) * TILE) - 1];
                    let key = if factor.parties.len() == 2 { head.state() } else { 0 };
                    postings.push(Posting {
                        key,
                        times: offsets.map(|at| times.get(at)),
                        sum: sum as f32,
                        largest,
                        ..blank
                    });
                }
            }
        }
        Ok(())
    }

    fn sweep(&self, index: &[Posting], sums: &mut FxHashMap<[u32; 2], f64>) -> Result<()> {
        let mut open: [Vec<&Posting>; 2] = Default::default();
        for posting in index {
            let others = &mut open[1 - usize::from(posting.party)];
            others.retain(|other| other.key == posting.key && other.times[1] >= posting.times[0]);
            for &other in others.iter() {
                let pair = if posting.party == 0 { [posting, other] } else { [other, posting] }.map(|own| own.entity);
                if (self.is_wanted)(pair[0] as usize, pair[1] as usize) {
                    let most = |a: &Posting, b: &Posting| f64::from(a.sum) * f64::from(b.largest);
                    *sums.entry(pair).or_default() += most(posting, other).min(most(other, posting));
                }
            }
            open[usize::from(posting.party)].push(posting);
            self.context.afford(sums.len() * 48, "the list of pairs that may match")?;
            self.context.check_cancelled()?;
        }
        Ok(())
    }
}

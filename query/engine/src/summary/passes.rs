//! The passes that show one bucket to an audience.

use std::ops::ControlFlow;

use markhive_markov::{Audience, Stopwatch};
use markhive_types::Result;
use markhive_types::chain::{StateId, TILE, tiles_of};
use rayon::prelude::*;

use super::steps::due;
use super::survey::Task;
use super::unit::Unit;

/// In a bucket with fewer steps, all the sets can share one pass.
const LONG: u64 = 4096;

impl Task<'_> {
    /// Each set's number, and what was found about it. `what` names the answer, if it outgrows memory.
    pub fn watch<A: Audience, Found: Send>(
        &self,
        unit: Unit,
        what: &str,
        finish: fn(A::Found) -> Found,
    ) -> Result<impl Iterator<Item = (u32, Found)> + use<A, Found>> {
        let (occurs, support) = self.sets_that_occur()?;
        let occurring = self.sets.members.iter().zip(&occurs).filter(|&(_, &occurs)| occurs);
        let occurring: Vec<_> = occurring.map(|(members, _)| members.as_slice()).collect();
        let steps = self.positions.end - self.positions.start;
        if occurring.is_empty() {
            self.context.progress(steps)?;
        }
        // With few sets awake in each pass, they have the cache to themselves, and the passes can share the cores.
        let size = occurring.len().div_ceil(if steps < LONG { 1 } else { support.div_ceil(A::SETS_AT_ONCE) }).max(1);
        let passes = occurring.len().div_ceil(size) as u64;
        let pass = |(number, sets): (usize, &[&[StateId]])| -> Result<Vec<Found>> {
            let share = |steps: u64| (steps + number as u64) / passes;
            Ok(self.pass::<A>(sets, unit, what, share)?.finish().map(finish).collect())
        };
        let found: Result<Vec<_>> = match self.sharers {
            1 => occurring.chunks(size).enumerate().map(pass).collect(),
            _ => occurring.par_chunks(size).enumerate().map(pass).collect(),
        };
        let mut found = found?.into_iter().flatten();
        let of_set =
            move |occurs: bool| occurs.then(|| found.next()).flatten().unwrap_or_else(|| finish(A::Found::default()));
        Ok((0..).zip(occurs.into_iter().map(of_set)))
    }

    /// `share` is the progress that this pass makes by reading so many steps.
    fn pass<A: Audience>(&self, sets: &[&[StateId]], unit: Unit, what: &str, share: impl Fn(u64) -> u64) -> Result<A> {
        let mut audience = A::new(sets, self.positions.end - self.positions.start);
        let mut stopwatch = Stopwatch::new(self.after.cloned());
        self.stream.read_layers(self.positions.clone(), &mut |position, time, layer| {
            stopwatch.push(layer, unit.moment(self.stream, position, time, layer.ends_run)?, &mut audience);
            if let Some(steps) = due(position, &self.positions) {
                self.context.progress(share(steps))?;
                self.afford(audience.bytes() + stopwatch.bytes(), what)?;
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(audience)
    }

    /// For each set, whether the bucket's tiles store any of its states; and about how many states a tile stores.
    fn sets_that_occur(&self) -> Result<(Vec<bool>, usize)> {
        let (mut is_stored, mut stored_tiles) = (vec![false; self.stream.states().list().len()], 0);
        for window in self.stream.windows(self.positions.clone()) {
            let held = self.stream.chain(&window)?;
            let (heads, tiles) = (held.view().marginals.heads(), tiles_of(&window.steps));
            for head in heads.iter().filter(|head| head.tiles & tiles != 0) {
                is_stored.get_mut(usize::from(head.state())).into_iter().for_each(|flag| *flag = true);
                stored_tiles += (head.tiles & tiles).count_ones() as usize;
            }
        }
        let occurs = |members: &Vec<StateId>| members.iter().any(|&state| is_stored[usize::from(state)]);
        let support = (stored_tiles * TILE).div_ceil((self.positions.end - self.positions.start) as usize);
        Ok((self.sets.members.iter().map(occurs).collect(), support.max(1)))
    }
}

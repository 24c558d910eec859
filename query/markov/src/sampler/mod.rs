//! Draws paths through a run, forwards, by inverting each row's cumulative odds.
//!
//! Most steps stay in their state. A row's stay comes last, so one comparison finds all the steps of a tile at which a
//! path is sure to stay, and the row is summed only at the others.

mod exits;
mod noise;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, i32x16};
use markhive_types::Result;
use markhive_types::chain::{BLOCK, Chain, StateId, TILE};

use exits::Exits;
use noise::{Noise, share};

/// One path through one run, as far as it has been drawn.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
    noise: Noise,
    steps: u32,
    last: Option<StateId>,
}

impl Draw {
    /// A run's paths share its seed. How the run is cut into chains does not change them.
    pub fn new(seed: u64, sample: u64) -> Self {
        Self { noise: Noise::new(seed, sample), steps: 0, last: None }
    }
}

/// Carries any number of paths across a chain that lies within one run.
pub struct Sampler<'a> {
    exits: Exits<'a>,
    /// By offset in the block, with room to write a whole tile from any step.
    states: [StateId; BLOCK + TILE],
}

impl<'a> Sampler<'a> {
    pub fn new(chain: Chain<'a>) -> Self {
        Self { exits: Exits::new(chain), states: [0; BLOCK + TILE] }
    }

    /// The path's state at each of the chain's steps. It must have been drawn up to the step before, from the run's start.
    pub fn extend(&mut self, draw: &mut Draw) -> Result<&[StateId]> {
        dispatch!(Level::new(), simd => self.walk(simd, draw))?;
        Ok(&self.states[self.exits.steps()])
    }

    #[inline(always)]
    fn walk<S: Simd>(&mut self, simd: S, draw: &mut Draw) -> Result<()> {
        let steps = self.exits.steps();
        // The number in the run of the step at offset 0.
        let origin = draw.steps.wrapping_sub(steps.start as u32);
        let mut step = steps.start;
        let mut state = match draw.last {
            Some(state) => state,
            None => {
                self.states[step] = self.exits.choose_afresh(step, share(draw.noise.tile(simd, 0)[0]))?;
                step += 1;
                self.states[step - 1]
            }
        };
        let mut row = self.exits.row(state)?;
        while step < steps.end {
            let tile = step / TILE;
            let end = steps.end.min((tile + 1) * TILE);
            let numbers = draw.noise.tile(simd, origin.wrapping_add((tile * TILE) as u32));
            let rounded: f32x16<S> = numbers.bitcast::<i32x16<S>>().to_float();
            let numbers = numbers.to_array();
            while step < end {
                let stays = rounded.simd_gt(self.exits.bars(simd, row, tile)).to_bitmask();
                self.states[step..step + TILE].fill(state);
                step = end.min(step + (stays >> (step % TILE)).trailing_ones() as usize);
                if step < end {
                    state = self.exits.choose(row, step, share(numbers[step % TILE]))?;
                    row = self.exits.row(state)?;
                    self.states[step] = state;
                    step += 1;
                }
            }
        }
        (draw.steps, draw.last) = (origin.wrapping_add(steps.end as u32), Some(state));
        Ok(())
    }
}

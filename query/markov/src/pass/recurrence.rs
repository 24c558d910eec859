//! The sequential core of a loop: `x(t) += M(t) x(t - 1)` over the steps of one tile.

use std::ops::Range;

use markhive_types::chain::TILE;

use super::track::Wide;

/// One pair's mass: at the step before the tile, then at each of its steps.
pub type History = [f64; TILE + 1];

#[derive(Default)]
pub struct Recurrence {
    /// On entry, the mass before the first step, and the inflow at each step.
    pub histories: Vec<History>,
    /// The positions in `histories` that each weight joins: from, then to.
    pub arcs: Vec<(u32, u32)>,
    pub weights: Vec<Wide>,
}

impl Recurrence {
    pub fn clear(&mut self) {
        self.histories.clear();
        self.arcs.clear();
        self.weights.clear();
    }

    #[inline(always)]
    pub fn run(&mut self, lanes: Range<usize>) {
        let lanes = lanes.start..lanes.end.min(TILE);
        match self.histories.len() {
            1 => self.dense::<1>(lanes),
            2 => self.dense::<2>(lanes),
            3 => self.dense::<3>(lanes),
            4 => self.dense::<4>(lanes),
            5 => self.dense::<5>(lanes),
            6 => self.dense::<6>(lanes),
            _ => self.sparse(lanes),
        }
    }

    /// Keeps a few pairs' mass in registers, since each step waits on the one before.
    #[inline(always)]
    fn dense<const N: usize>(&mut self, lanes: Range<usize>) {
        let mut matrix = [[&[0.0; TILE]; N]; N];
        for (&(from, to), weight) in self.arcs.iter().zip(&self.weights) {
            matrix[to as usize][from as usize] = weight;
        }
        let histories: &mut [History; N] = self.histories.first_chunk_mut().expect("N is the number of pairs");
        let mut mass: [f64; N] = std::array::from_fn(|pair| histories[pair][lanes.start]);
        for lane in lanes {
            let before = mass;
            for to in 0..N {
                let mut sums = [histories[to][lane + 1], -0.0];
                for from in 0..N {
                    sums[(from + 1) % 2] += matrix[to][from][lane] * before[from];
                }
                mass[to] = sums[0] + sums[1];
                histories[to][lane + 1] = mass[to];
            }
        }
    }

    #[inline(always)]
    fn sparse(&mut self, lanes: Range<usize>) {
        let histories = self.histories.as_mut_slice();
        for lane in lanes {
            for (&(from, to), weight) in self.arcs.iter().zip(&self.weights) {
                histories[to as usize][lane + 1] += histories[from as usize][lane] * weight[lane];
            }
        }
    }
}

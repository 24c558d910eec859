//! The benchmarks' building: a corridor that runs in a ring, with a room off each of its cells.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::Building;

const CELLS: usize = 176;
/// There is an antenna in every fourth cell, and a busy room off every eighth.
const ANTENNAS: usize = CELLS / 4;

impl Building {
    /// 352 places, `h0` to `h175` and `r0` to `r175`. The seed sets how well each antenna hears.
    pub fn ring(seed: u64) -> Self {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut transition = vec![vec![0.0; 2 * CELLS]; 2 * CELLS];
        let mut emission = vec![vec![0.0; ANTENNAS + 1]; 2 * CELLS];
        for (cell, room) in (0..CELLS).zip(CELLS..) {
            let [before, after] = [CELLS - 1, 1].map(|ahead| (cell + ahead) % CELLS);
            (transition[cell][before], transition[cell][after]) = (0.4, 0.4);
            transition[cell][room] = if cell % 8 == 0 { 0.06 } else { 0.002 };
            transition[room][cell] = 0.01;
            if cell % 4 == 0 {
                emission[cell][cell / 4] = rng.random_range(0.5..0.8);
                (emission[before][cell / 4], emission[after][cell / 4]) = (0.15, 0.15);
            }
        }
        let names = |prefix: &'static str, count| (0..count).map(move |number| format!("{prefix}{number}"));
        let (states, initial) = (names("h", CELLS).chain(names("r", CELLS)), vec![0.5 / CELLS as f64; 2 * CELLS]);
        Self::new(states.collect(), names("a", ANTENNAS).collect(), initial, transition, emission, 0.0)
    }
}

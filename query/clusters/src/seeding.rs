//! Drawing rows: to start from, and to stand for a large table.

use fearless_simd::{Level, dispatch};
use markhive_types::{Context, Result};
use rand::{Rng, RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use crate::Metric;
use crate::matrix::{Matrix, Real};
use crate::metric::TASK_ROWS;

/// Candidates for each new centre, of which the best is kept. One alone often falls in a cluster that has a centre.
const CANDIDATES: usize = 4;

/// Greedy k-means++: a row is drawn in proportion to the `cost` of its distance from those so far. Rows repeat once
/// no distinct one is left.
pub(crate) fn spread_rows<T: Real>(
    points: &Matrix<T>,
    count: usize,
    (metric, cost): (Metric, impl Fn(f64) -> f64 + Sync),
    rng: &mut impl Rng,
    context: &Context,
) -> Result<Vec<usize>> {
    let (mut chosen, level) = (Vec::new(), Level::new());
    // Each row's cost, if each candidate were added; `best` is the one that was.
    let (mut costs, mut best) = (vec![[f64::INFINITY; CANDIDATES]; points.len()], 0);
    let mut candidates = [rng.random_range(..points.len()); CANDIDATES];
    loop {
        context.check_cancelled()?;
        let centres = candidates.map(|row| points.row(row));
        costs.par_chunks_mut(TASK_ROWS).enumerate().for_each(|(task, costs)| {
            dispatch!(level, simd => {
                for (row, costs) in (task * TASK_ROWS..).zip(costs) {
                    let so_far = costs[best];
                    *costs = metric.measure(simd, points.row(row), centres).map(|gap| cost(gap).min(so_far));
                }
            })
        });
        let mut totals = [0.0; CANDIDATES];
        costs.iter().for_each(|costs| totals.iter_mut().zip(costs).for_each(|(total, cost)| *total += cost));
        best = (0..CANDIDATES).min_by(|&a, &b| totals[a].total_cmp(&totals[b])).unwrap_or(0);
        chosen.push(candidates[best]);
        if chosen.len() >= count {
            return Ok(chosen);
        }
        candidates = candidates.map(|_| {
            let mut left = rng.random::<f64>() * totals[best];
            let is_drawn = |costs: &[f64; CANDIDATES]| {
                left -= costs[best];
                left < 0.0
            };
            costs.iter().position(is_drawn).unwrap_or(0)
        });
    }
}

/// At most `count` of `len` rows, in order: one from each of that many equal stretches.
pub fn spread_sample(len: usize, count: usize, seed: u64) -> Vec<usize> {
    let (count, mut rng) = (count.min(len), Xoshiro256PlusPlus::seed_from_u64(seed));
    let edge = |share: usize| (len as u128 * share as u128 / count as u128) as usize;
    (0..count).map(|share| rng.random_range(edge(share)..edge(share + 1))).collect()
}

//! Lloyd's algorithm, with bounds that skip most distances and change no result.
//!
//! The rows are cut into blocks by their number alone, and the blocks' sums are added in order, so threads play no part
//! in the rounding.

mod block;
mod drift;
mod rivals;

use fearless_simd::{Level, dispatch};
use markhive_types::{Context, Result};
use rayon::prelude::*;

use crate::matrix::{Matrix, Real};
use crate::metric::euclidean;
use crate::{Centres, Clusters, Metric};
use block::Block;
use drift::Drift;

const MOST_BLOCKS: usize = 32;
const LEAST_BLOCK_ROWS: usize = 512;
/// A block has at least this many rows for each centre, so that its sums take little beside them.
const ROWS_PER_CENTRE: usize = 16;

/// A mean that moves this many times its new length has lost the digits of the rows that are left in its sum.
const CANCELLATION: f64 = 1e4;

/// Moves the centres until no row changes its cluster, or `most_rounds` times. Each row ends with its nearest centre.
pub fn lloyd<T: Real>(
    points: &Matrix<T>,
    centres: Matrix<T>,
    most_rounds: usize,
    context: &Context,
) -> Result<Clusters> {
    let (mut run, mut rounds) = (Run::new(points, centres), 0);
    let is_settled = loop {
        context.check_cancelled()?;
        let has_moved = run.assign();
        if !has_moved || rounds == most_rounds {
            break !has_moved;
        }
        rounds += 1;
        run.fill_empty_clusters();
        let sizes = run.sizes();
        let filled: Vec<usize> = (0..sizes.len()).filter(|&cluster| sizes[cluster] > 0).collect();
        run.move_centres(&sizes);
        if filled.len() < sizes.len() {
            // There are fewer distinct rows than centres.
            run = Run::new(points, run.centres.select(&filled));
        }
    };
    Ok(Clusters {
        distances: run.distances(),
        labels: run.blocks.iter().flat_map(|block| &block.labels).copied().collect(),
        centres: Centres { rows: run.centres.converted(), metric: Metric::Euclidean },
        are_medoids: false,
        rounds: rounds + usize::from(rounds < most_rounds),
        is_settled,
    })
}

struct Run<'a, T> {
    points: &'a Matrix<T>,
    centres: Matrix<T>,
    drift: Drift<T>,
    blocks: Vec<Block<T>>,
    level: Level,
}

impl<'a, T: Real> Run<'a, T> {
    fn new(points: &'a Matrix<T>, centres: Matrix<T>) -> Self {
        let (len, drift) = (points.len(), Drift::new(&centres));
        let count = (len / LEAST_BLOCK_ROWS.max(ROWS_PER_CENTRE * centres.len())).clamp(1, MOST_BLOCKS);
        let block =
            |block: usize| Block::new(len * block / count..len * (block + 1) / count, &centres, drift.group_count());
        Self { points, blocks: (0..count).into_par_iter().map(block).collect(), centres, drift, level: Level::new() }
    }

    fn assign(&mut self) -> bool {
        let Self { points, centres, drift, blocks, level } = self;
        let assign = |block: &mut Block<T>| dispatch!(*level, simd => block.assign(simd, points, centres, drift));
        blocks.par_iter_mut().with_max_len(1).map(assign).reduce(|| false, |a, b| a || b)
    }

    fn distances(&self) -> Vec<f64> {
        let measure = |block: &Block<T>| dispatch!(self.level, simd => block.measure(simd, self.points, &self.centres));
        self.blocks.par_iter().with_max_len(1).map(measure).collect::<Vec<_>>().concat()
    }

    fn sizes(&self) -> Vec<usize> {
        (0..self.centres.len()).map(|cluster| self.blocks.iter().map(|block| block.sizes[cluster]).sum()).collect()
    }

    /// Gives each empty cluster one of the rows that are furthest from their centres, as scikit-learn does.
    fn fill_empty_clusters(&mut self) {
        let mut sizes = self.sizes();
        let mut empty: Vec<usize> = (0..sizes.len()).rev().filter(|&cluster| sizes[cluster] == 0).collect();
        if empty.is_empty() {
            return;
        }
        let (distances, lengths) = (self.distances(), lengths(&self.centres));
        let mut rows: Vec<usize> = (0..distances.len()).collect();
        rows.par_sort_by(|&a, &b| distances[b].total_cmp(&distances[a]));
        for row in rows {
            let Some(&cluster) = empty.last() else { return };
            let number = self.blocks.partition_point(|block| block.rows.end <= row);
            let block = &mut self.blocks[number];
            let own = block.labels[row - block.rows.start] as usize;
            // The mean of equal rows may differ from them by rounding, which is no reason to part them.
            if sizes[own] > 1 && distances[row] > T::ROUNDING * lengths[own] {
                block.hand_over(self.points, row, cluster as u32);
                sizes[own] -= 1;
                empty.pop();
            }
        }
    }

    fn move_centres(&mut self, sizes: &[usize]) {
        let mut means = self.means(sizes);
        let mut moves = self.moves_to(&means);
        if moves.iter().zip(lengths(&means)).any(|(&moved, length)| moved > CANCELLATION * length) {
            self.blocks.par_iter_mut().for_each(|block| block.recount(self.points));
            means = self.means(sizes);
            moves = self.moves_to(&means);
        }
        self.drift.add(&moves);
        self.centres = means;
    }

    fn means(&self, sizes: &[usize]) -> Matrix<T> {
        let mut means = Matrix::zeros(sizes.len(), self.centres.width());
        let stride = means.stride();
        let rows = means.rows_mut(0, sizes.len()).par_chunks_mut(stride).zip(sizes).enumerate();
        rows.with_min_len((1 << 16) / (stride * self.blocks.len()) + 1).for_each(|(cluster, (mean, &size))| {
            let mut sums = vec![0.0; stride];
            for block in self.blocks.iter().filter(|block| block.sizes[cluster] > 0) {
                sums.iter_mut().zip(block.sums.row(cluster)).for_each(|(sum, part)| *sum += part);
            }
            mean.iter_mut().zip(sums).for_each(|(mean, sum)| *mean = T::of(sum / size.max(1) as f64));
        });
        means
    }

    fn moves_to(&self, means: &Matrix<T>) -> Vec<f64> {
        let moved = |row| dispatch!(self.level, simd => euclidean(simd, means.row(row), [self.centres.row(row)])[0]);
        (0..means.len()).map(moved).collect()
    }
}

/// From the origin to each row.
fn lengths<T: Real>(rows: &Matrix<T>) -> Vec<f64> {
    let (origin, level) = (vec![T::default(); rows.stride()], Level::new());
    (0..rows.len()).map(|row| dispatch!(level, simd => euclidean(simd, rows.row(row), [&origin[..]])[0])).collect()
}

//! The best clusters from several starts, and the best number of them.

use markhive_types::{Context, Result};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::matrix::{Matrix, Real};
use crate::means::lloyd;
use crate::medoids::k_medoids;
use crate::pairs::Pairs;
use crate::points::with_matrix;
use crate::seeding::{spread_rows, spread_sample};
use crate::silhouette::silhouette;
use crate::{Clusters, Metric, Points};

/// The most clusters that are tried, and how many past the best so far.
const MOST_TRIED: usize = 64;
const PATIENCE: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// One run, from the first rows.
    First,
    /// So many runs, from rows drawn by k-means++.
    Drawn(usize),
}

impl Start {
    pub fn runs(self) -> usize {
        match self {
            Self::First => 1,
            Self::Drawn(runs) => runs.max(1),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Search {
    /// Any but the Euclidean one finds medoids.
    pub metric: Metric,
    pub medoids: bool,
    pub start: Start,
    pub seed: u64,
    /// The most from each start.
    pub rounds: usize,
}

impl Search {
    /// At most `count` clusters, none of them empty. `count` is from 1 to the number of points. Each run is one unit
    /// of progress.
    pub fn run(&self, points: &Points, count: usize, context: &Context) -> Result<Clusters> {
        with_matrix!(points, matrix => self.best(matrix, count, context))
    }

    /// The number of clusters with the best mean silhouette on a sample, and that silhouette. `None` if the points are
    /// too few or too alike to split.
    pub fn best_count(&self, points: &Points, context: &Context) -> Result<Option<(usize, f64)>> {
        let rows = spread_sample(points.count(), Pairs::most_rows(context), self.seed);
        with_matrix!(points, matrix => self.best_count_of(&matrix.select(&rows), context))
    }

    fn best<T: Real>(&self, points: &Matrix<T>, count: usize, context: &Context) -> Result<Clusters> {
        let mut clusters = match self.medoids || self.metric != Metric::Euclidean {
            true => k_medoids(points, count, self, context)?,
            false => self.best_means(points, count, context)?,
        };
        clusters.number(self.start);
        Ok(clusters)
    }

    fn best_means<T: Real>(&self, points: &Matrix<T>, count: usize, context: &Context) -> Result<Clusters> {
        let (mut rng, mut best) = (Xoshiro256PlusPlus::seed_from_u64(self.seed), None::<Clusters>);
        for _ in 0..self.start.runs() {
            let found = match self.start {
                Start::First => lloyd(points, points.select(&(0..count).collect::<Vec<_>>()), self.rounds, context)?,
                Start::Drawn(_) => drawn_means(points, count, self.rounds, &mut rng, context)?,
            };
            best = best.filter(|best| best.cost() <= found.cost()).or(Some(found));
            context.progress(1)?;
        }
        Ok(best.expect("a search has at least one run"))
    }

    fn best_count_of<T: Real>(&self, sample: &Matrix<T>, context: &Context) -> Result<Option<(usize, f64)>> {
        let (pairs, mut best) = (Pairs::new(sample, self.metric), None::<(usize, f64)>);
        for count in 2..=MOST_TRIED.min(sample.len().div_ceil(2)) {
            let clusters = self.best(sample, count, context)?;
            if clusters.centres.count() < count || best.is_some_and(|(best, _)| count > best + PATIENCE) {
                break;
            }
            let score = silhouette(&pairs, &clusters);
            best = best.filter(|&(_, best)| best >= score).or(Some((count, score)));
        }
        Ok(best)
    }
}

/// One run of k-means from centres that k-means++ draws, in whose order the clusters stay. There must be a point.
pub fn k_means(
    points: &Points,
    count: usize,
    rounds: usize,
    rng: &mut impl Rng,
    context: &Context,
) -> Result<Clusters> {
    with_matrix!(points, matrix => drawn_means(matrix, count, rounds, rng, context))
}

fn drawn_means<T: Real>(
    points: &Matrix<T>,
    count: usize,
    rounds: usize,
    rng: &mut impl Rng,
    context: &Context,
) -> Result<Clusters> {
    let rows = spread_rows(points, count, (Metric::Euclidean, |gap| gap * gap), rng, context)?;
    lloyd(points, points.select(&rows), rounds, context)
}

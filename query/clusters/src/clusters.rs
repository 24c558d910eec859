//! What a search finds.

use std::cmp::Reverse;

use crate::matrix::Matrix;
use crate::points::with_matrix;
use crate::{Metric, Points, Start};

/// Means or medoids.
pub struct Centres {
    pub(crate) rows: Matrix<f64>,
    pub(crate) metric: Metric,
}

impl Centres {
    pub fn count(&self) -> usize {
        self.rows.len()
    }

    pub fn centre(&self, cluster: usize) -> &[f64] {
        &self.rows.row(cluster)[..self.rows.width()]
    }

    /// Each of the points is a centre.
    pub fn at(points: &Points, metric: Metric) -> Self {
        Self { rows: with_matrix!(points, matrix => matrix.converted()), metric }
    }

    #[must_use]
    pub fn only(&self, clusters: &[usize]) -> Self {
        Self { rows: self.rows.select(clusters), metric: self.metric }
    }

    /// For each point, the first of the nearest centres, and the distance to it.
    pub fn nearest(&self, points: &Points) -> Vec<(u32, f64)> {
        with_matrix!(points, matrix => self.metric.nearest(matrix, &self.rows.converted()))
    }
}

pub struct Clusters {
    pub centres: Centres,
    /// Each point's cluster.
    pub labels: Vec<u32>,
    /// From each point to its cluster's centre.
    pub distances: Vec<f64>,
    pub are_medoids: bool,
    pub rounds: usize,
    /// Whether the last round changed nothing.
    pub is_settled: bool,
}

impl Clusters {
    /// What the search lowers: the sum of the distances to medoids, or of the squared distances to means.
    pub fn cost(&self) -> f64 {
        self.distances.iter().map(|&distance| if self.are_medoids { distance } else { distance * distance }).sum()
    }

    pub fn sizes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.centres.count()];
        self.labels.iter().for_each(|&label| sizes[label as usize] += 1);
        sizes
    }

    /// Drops empty clusters. Those from the first rows keep their order. Drawn ones are numbered from the largest, and
    /// of two that tie, that with the earlier point comes first.
    pub fn number(&mut self, start: Start) {
        let sizes = self.sizes();
        let mut order: Vec<usize> = (0..sizes.len()).filter(|&cluster| sizes[cluster] > 0).collect();
        if start != Start::First {
            let mut firsts = vec![0; sizes.len()];
            self.labels.iter().enumerate().rev().for_each(|(row, &label)| firsts[label as usize] = row);
            order.sort_by_key(|&cluster| (Reverse(sizes[cluster]), firsts[cluster]));
        }
        let mut numbers = vec![0; sizes.len()];
        order.iter().enumerate().for_each(|(number, &cluster)| numbers[cluster] = number as u32);
        self.labels.iter_mut().for_each(|label| *label = numbers[*label as usize]);
        self.centres = self.centres.only(&order);
    }
}

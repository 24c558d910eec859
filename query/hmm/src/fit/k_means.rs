//! A rough k-means, good enough to start Baum-Welch from.

use rand::{Rng, RngExt};

const ROUNDS: usize = 10;

/// Candidates for each new centre, of which the best is kept. One alone often falls in a cluster that has a centre.
const CANDIDATES: usize = 4;

/// Each point's cluster. Some clusters may be empty.
pub fn clusters(points: &[Vec<f64>], count: usize, rng: &mut impl Rng) -> Vec<usize> {
    let mut centres = spread_centres(points, count, rng);
    for _ in 0..ROUNDS {
        let (mut sums, mut sizes) = (vec![vec![0.0; points[0].len()]; count], vec![0.0; count]);
        for point in points {
            let cluster = nearest(&centres, point);
            sizes[cluster] += 1.0;
            sums[cluster].iter_mut().zip(point).for_each(|(sum, x)| *sum += x);
        }
        for ((centre, sums), size) in centres.iter_mut().zip(sums).zip(sizes).filter(|&(_, size)| size > 0.0) {
            *centre = sums.iter().map(|sum| sum / size).collect();
        }
    }
    points.iter().map(|point| nearest(&centres, point)).collect()
}

/// Greedy k-means++: a point is drawn in proportion to its squared distance from the centres so far.
fn spread_centres(points: &[Vec<f64>], count: usize, rng: &mut impl Rng) -> Vec<Vec<f64>> {
    let mut centres = vec![points[rng.random_range(..points.len())].clone()];
    let mut gaps: Vec<f64> = points.iter().map(|point| distance(point, &centres[0])).collect();
    while centres.len() < count {
        let total: f64 = gaps.iter().sum();
        let candidate = |_| {
            let mut left = rng.random::<f64>() * total;
            let drawn = gaps.iter().position(|gap| {
                left -= gap;
                left < 0.0
            });
            let centre = &points[drawn.unwrap_or(0)];
            let gaps: Vec<f64> =
                points.iter().zip(&gaps).map(|(point, gap)| distance(point, centre).min(*gap)).collect();
            (gaps.iter().sum::<f64>(), centre, gaps)
        };
        let Some(best) = (0..CANDIDATES).map(candidate).min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        centres.push(best.1.clone());
        gaps = best.2;
    }
    centres
}

fn nearest(centres: &[Vec<f64>], point: &[f64]) -> usize {
    let distances = centres.iter().map(|centre| distance(centre, point)).enumerate();
    distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(cluster, _)| cluster)
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum()
}

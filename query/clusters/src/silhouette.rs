//! How well clusters stand apart, with no labels to go by.

use crate::Clusters;
use crate::pairs::Pairs;

/// The mean over the rows of (b − a) / max(a, b). `a` is a row's mean distance to the rest of its cluster, and `b` that
/// to the nearest other cluster. A row that is alone counts as 0. There must be two clusters, and no empty one.
pub fn silhouette(pairs: &Pairs, clusters: &Clusters) -> f64 {
    let sizes = clusters.sizes();
    let of_row = |(row, &own): (usize, &u32)| {
        let (own, mut sums) = (own as usize, vec![0.0; sizes.len()]);
        clusters.labels.iter().zip(pairs.from(row)).for_each(|(&label, distance)| sums[label as usize] += distance);
        let others = (0..sizes.len()).filter(|&cluster| cluster != own);
        let outside = others.map(|cluster| sums[cluster] / sizes[cluster] as f64).fold(f64::INFINITY, f64::min);
        let inside = sums[own] / (sizes[own] - 1) as f64;
        if sizes[own] == 1 || inside == outside { 0.0 } else { (outside - inside) / inside.max(outside) }
    };
    clusters.labels.iter().enumerate().map(of_row).sum::<f64>() / pairs.len() as f64
}

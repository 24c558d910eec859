//! How well clusters agree with true classes.

use rustc_hash::FxHashMap;

/// Each is from 0 to 1, and 1 if the clusters are the classes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scores {
    /// The share of the rows that are in their cluster's commonest class.
    pub purity: f64,
    /// The F-measure of putting pairs of rows together, with recall counting twice as much as precision.
    pub f2: f64,
    /// The share of the pairs that are together in both, or apart in both.
    pub rand_index: f64,
    /// Mutual information, over the mean of the two entropies.
    pub nmi: f64,
}

impl Scores {
    /// From each row's cluster and class, both numbered from 0. `None` if there are no rows.
    pub fn of(rows: impl Iterator<Item = (u32, u32)>) -> Option<Self> {
        let mut counts = FxHashMap::<(u32, u32), u64>::default();
        rows.for_each(|row| *counts.entry(row).or_default() += 1);
        let mut cells: Vec<_> = counts.into_iter().collect();
        cells.sort_unstable();
        let cluster_count = cells.last()?.0.0 as usize + 1;
        let class_count = cells.iter().map(|cell| cell.0.1).max()? as usize + 1;
        let (mut clusters, mut commonest, mut classes) =
            (vec![0; cluster_count], vec![0; cluster_count], vec![0; class_count]);
        for &((cluster, class), count) in &cells {
            clusters[cluster as usize] += count;
            commonest[cluster as usize] = count.max(commonest[cluster as usize]);
            classes[class as usize] += count;
        }
        let (cells, total): (Vec<u64>, u64) = (cells.iter().map(|cell| cell.1).collect(), classes.iter().sum());
        let (in_both, in_cluster, in_class) = (pairs(&cells), pairs(&clusters), pairs(&classes));
        let entropies = entropy(&clusters, total) + entropy(&classes, total);
        let all = pairs(&[total]);
        Some(Self {
            purity: commonest.iter().sum::<u64>() as f64 / total as f64,
            f2: ratio(5.0 * in_both, 4.0 * in_class + in_cluster),
            rand_index: ratio(all - in_cluster - in_class + 2.0 * in_both, all),
            nmi: ratio(2.0 * (entropies - entropy(&cells, total)), entropies).clamp(0.0, 1.0),
        })
    }
}

/// With nothing to get wrong, the score is 1.
fn ratio(part: f64, whole: f64) -> f64 {
    if whole == 0.0 { 1.0 } else { part / whole }
}

fn pairs(sizes: &[u64]) -> f64 {
    sizes.iter().map(|&size| size as f64 * (size as f64 - 1.0) / 2.0).sum()
}

fn entropy(sizes: &[u64], total: u64) -> f64 {
    sizes.iter().filter(|&&size| size > 0).map(|&size| size as f64 / total as f64).map(|p| -p * p.ln()).sum()
}

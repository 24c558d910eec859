//! The fast searches beside plain ones, on seeded points.

mod means;
mod medoids;
mod scores;

use markhive_clusters::{Clusters, Metric, Points, Search, Start};
use markhive_types::Context;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// Row `i` is within `spread` of the `i % count`th of some places in the unit cube.
fn blobs(seed: u64, len: usize, width: usize, count: usize, spread: f64) -> Vec<Vec<f64>> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let places: Vec<Vec<f64>> = (0..count).map(|_| (0..width).map(|_| rng.random()).collect()).collect();
    (0..len).map(|row| places[row % count].iter().map(|x| x + spread * rng.random_range(-1.0..1.0)).collect()).collect()
}

fn search(start: Start, metric: Metric) -> Search {
    Search { metric, medoids: false, start, seed: 0, rounds: 100 }
}

fn cluster(rows: &[Vec<f64>], count: usize, search: Search) -> Clusters {
    search.run(&Points::from_rows(rows), count, &Context::default()).unwrap()
}

fn distance(a: &[f64], b: &[f64], p: f64) -> f64 {
    let gaps = a.iter().zip(b).map(|(a, b)| (a - b).abs());
    if p.is_infinite() { gaps.fold(0.0, f64::max) } else { gaps.map(|gap| gap.powf(p)).sum::<f64>().powf(p.recip()) }
}

#[test]
fn the_best_count_is_that_of_the_blobs() {
    for (count, metric) in [(2, Metric::Euclidean), (5, Metric::Manhattan), (14, Metric::Euclidean)] {
        let points = Points::from_rows(&blobs(count as u64, 210, 12, count, 0.02));
        let best = search(Start::Drawn(3), metric).best_count(&points, &Context::default()).unwrap();
        assert_eq!(best.unwrap().0, count);
    }
    let alike = Points::from_rows(&vec![vec![0.1]; 9]);
    assert_eq!(search(Start::Drawn(3), Metric::Euclidean).best_count(&alike, &Context::default()).unwrap(), None);
}

#[test]
fn threads_change_nothing() {
    let rows = blobs(1, 6000, 5, 9, 0.6);
    for metric in [Metric::Euclidean, Metric::Manhattan] {
        let [one, several] = [1, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let found = pool.install(|| cluster(&rows, 7, search(Start::Drawn(2), metric)));
            (found.labels, found.distances)
        });
        assert_eq!(one, several);
    }
}

use markhive_clusters::{Metric, Search, Start};

use crate::{blobs, cluster, distance, search};

#[test]
fn no_swap_lowers_the_cost() {
    for (seed, p) in (0..).zip([1.0, 1.5, 2.0, 3.0, 40.0, f64::INFINITY]) {
        let (rows, count) = (blobs(seed, 45, 11, 3, 0.8), 1 + seed as usize % 4);
        let found = cluster(&rows, count, Search { medoids: true, ..search(Start::Drawn(2), Metric::lp(p).unwrap()) });
        let medoids: Vec<&[f64]> = (0..count).map(|cluster| found.centres.centre(cluster)).collect();
        assert!(medoids.iter().all(|medoid| rows.iter().any(|row| row == medoid)));
        let cost = |medoids: &[&[f64]]| -> f64 {
            rows.iter().map(|row| medoids.iter().map(|medoid| distance(row, medoid, p)).fold(f64::MAX, f64::min)).sum()
        };
        assert!((cost(&medoids) - found.cost()).abs() < 1e-9, "p = {p}");
        for (place, row) in (0..count).flat_map(|place| rows.iter().map(move |row| (place, row))) {
            let mut swapped = medoids.clone();
            swapped[place] = row;
            assert!(cost(&swapped) > found.cost() - 1e-9, "p = {p}");
        }
    }
}

#[test]
fn samples_find_a_small_and_distant_cluster() {
    let mut rows = blobs(7, 60_000, 3, 3, 0.01);
    rows[31_415] = vec![1e5; 3];
    let found = cluster(&rows, 4, search(Start::Drawn(2), Metric::Manhattan));
    assert_eq!(found.sizes(), [20_000, 20_000, 19_999, 1]);
}

#[test]
fn large_powers_do_not_overflow() {
    let found = cluster(&[vec![0.0, 0.0], vec![1e90, 1e90]], 1, search(Start::First, Metric::Power(10.0)));
    assert!((found.cost() / 1e90 - 2f64.powf(0.1)).abs() < 1e-12);
}

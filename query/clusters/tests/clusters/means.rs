use markhive_clusters::{Axis, Metric, Points, Precision, Search, Start};
use markhive_types::Context;

use crate::{blobs, cluster, distance, search};

/// Lloyd's algorithm from the first rows, with every distance taken. `None` if a cluster empties.
fn plain(rows: &[Vec<f64>], count: usize, rounds: usize) -> Option<Vec<u32>> {
    let square = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>();
    let (mut centres, mut labels) = (rows[..count].to_vec(), Vec::new());
    for _ in 0..=rounds {
        let nearest = |row: &Vec<f64>| {
            let squares = centres.iter().map(|centre| square(row, centre)).zip(0..);
            squares.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1
        };
        let next: Vec<u32> = rows.iter().map(nearest).collect();
        if next == labels {
            break;
        }
        labels = next;
        for (cluster, centre) in (0..).zip(&mut centres) {
            let members: Vec<_> = rows.iter().zip(&labels).filter(|pair| *pair.1 == cluster).collect();
            members.first()?;
            let mean = |axis: usize| members.iter().map(|pair| pair.0[axis]).sum::<f64>() / members.len() as f64;
            *centre = (0..centre.len()).map(mean).collect();
        }
    }
    Some(labels)
}

#[test]
fn bounds_change_no_label() {
    let mut compared = 0;
    for seed in 0..60 {
        let pick = |choices: &[usize]| choices[seed % choices.len()];
        let (width, count, rounds) =
            (pick(&[1, 2, 9, 33, 70]), pick(&[1, 2, 3, 7, 9, 20, 70]), pick(&[100, 100, 1, 4]));
        let rows = blobs(seed as u64, pick(&[90, 400, 1300]), width, 6, 0.7);
        let Some(expected) = plain(&rows, count, rounds) else {
            continue;
        };
        let found = cluster(&rows, count, Search { rounds, ..search(Start::First, Metric::Euclidean) });
        assert_eq!(found.labels, expected, "seed {seed}");
        for (row, (&label, gap)) in rows.iter().zip(found.labels.iter().zip(&found.distances)) {
            assert!((distance(row, found.centres.centre(label as usize), 2.0) - gap).abs() < 1e-12, "seed {seed}");
        }
        compared += 1;
    }
    assert!(compared > 50);
}

#[test]
fn single_precision_reaches_the_same_cost() {
    let rows = blobs(3, 3000, 40, 12, 0.8);
    let columns: Vec<Vec<f64>> = (0..40).map(|axis| rows.iter().map(|row| row[axis] + 1.7e9).collect()).collect();
    let mut points = Points::zeros(rows.len(), 40, Precision::Single);
    let axes = [Axis { fill: 0.0, origin: 1.7e9, weight: 1.0 }; 40];
    points.put(0, &columns.iter().map(Vec::as_slice).collect::<Vec<_>>(), &axes);
    let first = search(Start::First, Metric::Euclidean);
    let ratio = first.run(&points, 20, &Context::default()).unwrap().cost() / cluster(&rows, 20, first).cost();
    assert!((ratio - 1.0).abs() < 1e-4, "{ratio}");
}

#[test]
fn single_precision_is_kept_for_points_that_are_well_apart() {
    let sample = Points::from_rows(&blobs(4, 100, 40, 5, 0.5));
    assert_eq!(Precision::needed(&sample, 10.0), Precision::Single);
    assert_eq!(Precision::needed(&sample, 1.7e9), Precision::Double);
}

#[test]
fn too_few_distinct_rows_give_fewer_clusters() {
    for (low, high) in [(1.0, 5.0), (0.1, 0.7)] {
        let rows = [low, low, low, high].map(|value| vec![value]);
        for start in [Start::First, Start::Drawn(3)] {
            for metric in [Metric::Euclidean, Metric::Manhattan] {
                let found = cluster(&rows, 3, search(start, metric));
                let centre = |row: usize| found.centres.centre(found.labels[row] as usize)[0];
                assert!(found.is_settled && found.centres.count() == 2 && found.cost() < 1e-30);
                assert!((centre(0) - low).abs() < 1e-15 && centre(3) == high);
            }
        }
    }
}

#[test]
fn an_empty_cluster_takes_the_furthest_row() {
    let rows = [0.0, 0.0, 0.0, 1.0, 10.0, 11.0, 30.0].map(|value| vec![value]);
    let found = cluster(&rows, 3, search(Start::First, Metric::Euclidean));
    assert_eq!(found.labels, [0, 0, 0, 0, 2, 2, 1]);
}

#[test]
fn a_huge_row_leaves_no_trace_in_a_sum() {
    let rows = [1.0, 1.0, 2.0, 3.0, 1e20].map(|value| vec![value]);
    let found = cluster(&rows, 2, search(Start::First, Metric::Euclidean));
    assert_eq!((found.centres.centre(0), found.centres.centre(1)), (&[1.75][..], &[1e20][..]));
}

#[test]
fn restarts_find_the_blobs_and_number_them_by_size() {
    let found = cluster(&blobs(5, 803, 6, 8, 0.01), 8, search(Start::Drawn(10), Metric::Euclidean));
    assert_eq!(found.labels, (0..803).map(|row| row % 8).collect::<Vec<_>>());
}

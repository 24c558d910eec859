//! k-medoids, by swapping a medoid for another row whenever that lowers the cost.
//!
//! One pass over the rows prices a candidate against every medoid at once, as in FasterPAM. A table with too many pairs
//! is searched a sample at a time, as in CLARA, and each sample's medoids are priced on all the rows.

use markhive_types::{Context, Result};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::matrix::{Matrix, Real};
use crate::pairs::Pairs;
use crate::seeding::{spread_rows, spread_sample};
use crate::{Centres, Clusters, Search, Start};

/// A swap must save this share of the cost, which rounding alone cannot.
const LEAST_SAVING: f64 = 1e-12;

pub fn k_medoids<T: Real>(points: &Matrix<T>, count: usize, search: &Search, context: &Context) -> Result<Clusters> {
    let sample_rows = Pairs::most_rows(context).max(4 * count).min(points.len());
    context.afford(sample_rows * sample_rows * size_of::<f64>(), "the table of distances for so many medoids")?;
    let (metric, mut rng) = (search.metric, Xoshiro256PlusPlus::seed_from_u64(search.seed));
    let whole = (sample_rows == points.len()).then(|| Pairs::new(points, metric));
    let mut best: Option<(Clusters, Vec<usize>)> = None;
    for _ in 0..search.start.runs() {
        let mut rows = spread_sample(points.len(), sample_rows, rng.random());
        // The first start is drawn from every row, so that a small and distant cluster is not missed.
        let start = match (search.start, &best) {
            (Start::First, _) => (0..count).collect(),
            (_, None) => spread_rows(points, count, (metric, |gap| gap), &mut rng, context)?,
            (_, Some(_)) => {
                let drawn = spread_rows(&points.select(&rows), count, (metric, |gap| gap), &mut rng, context)?;
                drawn.into_iter().map(|place| rows[place]).collect()
            }
        };
        rows.extend(start.iter().chain(best.iter().flat_map(|(_, medoids)| medoids)));
        rows.sort_unstable();
        rows.dedup();
        let mut places: Vec<usize> = start.iter().map(|row| rows.partition_point(|other| other < row)).collect();
        let (rounds, is_settled) = match &whole {
            Some(pairs) => swap(pairs, &mut places, search.rounds, context)?,
            None => swap(&Pairs::new(&points.select(&rows), metric), &mut places, search.rounds, context)?,
        };
        let medoids: Vec<usize> = places.iter().map(|&place| rows[place]).collect();
        let centres = points.select(&medoids);
        let (labels, distances) = metric.nearest(points, &centres).into_iter().unzip();
        let centres = Centres { rows: centres.converted(), metric };
        let found = Clusters { centres, labels, distances, are_medoids: true, rounds, is_settled };
        best = best.filter(|(best, _)| best.cost() <= found.cost()).or(Some((found, medoids)));
        context.progress(1)?;
    }
    Ok(best.expect("a search has at least one run").0)
}

/// A row's nearest medoid, and its distances to that and to the next.
#[derive(Clone, Copy)]
struct Near {
    medoid: usize,
    first: f64,
    second: f64,
}

fn nearest_two(pairs: &Pairs, medoids: &[usize]) -> (Vec<Near>, f64) {
    let mut nears = vec![Near { medoid: 0, first: f64::INFINITY, second: f64::INFINITY }; pairs.len()];
    for (medoid, &row) in medoids.iter().enumerate() {
        for (near, &distance) in nears.iter_mut().zip(pairs.from(row)) {
            *near = match distance < near.first {
                true => Near { medoid, first: distance, second: near.first },
                false => Near { second: near.second.min(distance), ..*near },
            };
        }
    }
    let cost = nears.iter().map(|near| near.first).sum();
    (nears, cost)
}

/// Tries each row in each round. Returns the rounds taken, and whether the last changed nothing.
fn swap(pairs: &Pairs, medoids: &mut [usize], most_rounds: usize, context: &Context) -> Result<(usize, bool)> {
    let (mut nears, mut cost) = nearest_two(pairs, medoids);
    let mut losses = vec![0.0; medoids.len()];
    for round in 1..=most_rounds {
        context.check_cancelled()?;
        let mut has_swapped = false;
        for candidate in 0..pairs.len() {
            // Rows that prefer the candidate gain whichever medoid goes. The others lose only if their own does.
            let mut gain = 0.0;
            losses.fill(0.0);
            for (near, &distance) in nears.iter().zip(pairs.from(candidate)) {
                gain += (near.first - distance).max(0.0);
                losses[near.medoid] += (distance.min(near.second) - near.first).max(0.0);
            }
            let cheapest = (0..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b])).unwrap_or(0);
            if gain - losses[cheapest] > LEAST_SAVING * cost {
                medoids[cheapest] = candidate;
                (nears, cost) = nearest_two(pairs, medoids);
                has_swapped = true;
            }
        }
        if !has_swapped {
            return Ok((round, true));
        }
    }
    Ok((most_rounds, false))
}

//! Least squares by Givens rotations, which take rows one at a time in constant memory, and never square the
//! problem's condition as the normal equations do.

use serde::{Deserialize, Serialize};

/// A term adds nothing if the earlier ones leave less than this share of it unexplained.
const DEPENDENT: f64 = 1e-11;
/// A row is an outlier beyond this many standard deviations.
const OUTLYING: f64 = 3.5;
/// The standard deviation of a normal distribution, over its median absolute deviation.
const MEDIAN_TO_DEVIATION: f64 = 1.4826;
/// The rows on which a robust fit's starting points are compared.
const SAMPLE_ROWS: usize = 200;
const MOST_ROUNDS: usize = 10;

/// A linear fit of the rows so far. The scale of a term does not matter, but variables should be measured from a point
/// among the rows.
#[derive(Clone, Debug)]
pub struct LeastSquares {
    terms: usize,
    /// The triangle R of the QR decomposition, in rows of `terms + 1` that end with the rotated targets.
    triangle: Vec<f64>,
    incoming: Vec<f64>,
    squared_residuals: f64,
    rows: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Solution {
    /// Zero for a term that the earlier ones determine.
    pub coefficients: Vec<f64>,
    pub rank: usize,
    /// The residuals' standard deviation. `None` unless there are more rows than the rank.
    pub noise: Option<f64>,
    /// Rows of a number for each term, whose products with a row of terms have the standard error as their norm.
    pub spread: Vec<f64>,
}

impl LeastSquares {
    pub fn new(terms: usize) -> Self {
        let (triangle, incoming) = (vec![0.0; terms * (terms + 1)], vec![0.0; terms + 1]);
        Self { terms, triangle, incoming, squared_residuals: 0.0, rows: 0 }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn add(&mut self, row: &[f64], y: f64) {
        self.incoming[..self.terms].copy_from_slice(row);
        self.incoming[self.terms] = y;
        self.rotate_in(0);
        self.rows += 1;
    }

    fn rotate_in(&mut self, first: usize) {
        for (term, upper) in self.triangle.chunks_exact_mut(self.terms + 1).enumerate().skip(first) {
            let (upper, lower) = (&mut upper[term..], &mut self.incoming[term..]);
            if lower[0] == 0.0 {
                continue;
            }
            let squares = upper[0] * upper[0] + lower[0] * lower[0];
            let norm = if squares.is_normal() { squares.sqrt() } else { upper[0].hypot(lower[0]) };
            let (cos, sin) = (upper[0] / norm, lower[0] / norm);
            for (above, below) in upper.iter_mut().zip(lower) {
                (*above, *below) = (cos * *above + sin * *below, cos * *below - sin * *above);
            }
        }
        self.squared_residuals += self.incoming[self.terms].powi(2);
    }

    pub fn solve(&self) -> Solution {
        let mut reduced = self.clone();
        let kept = reduced.drop_dependent_terms();
        let targets: Vec<_> = reduced.triangle.chunks_exact(self.terms + 1).map(|row| row[self.terms]).collect();
        let spare = self.rows.saturating_sub(kept.len());
        let noise = (spare > 0).then(|| (reduced.squared_residuals / spare as f64).sqrt());
        let mut spread = Vec::new();
        if let Some(noise) = noise {
            for &term in &kept {
                let mut unit = vec![0.0; self.terms];
                unit[term] = noise;
                spread.extend(reduced.substitute(&kept, unit));
            }
        }
        Solution { coefficients: reduced.substitute(&kept, targets), rank: kept.len(), noise, spread }
    }

    /// Gives the terms that are left. What a dropped term's row knew of later terms passes to their rows.
    fn drop_dependent_terms(&mut self) -> Vec<usize> {
        let (width, mut kept) = (self.terms + 1, Vec::new());
        for term in 0..self.terms {
            let largest = (0..=term).map(|row| self.triangle[row * width + term].abs()).fold(0.0, f64::max);
            let row = &mut self.triangle[term * width..][..width];
            if row[term].abs() > DEPENDENT * largest && kept.len() < self.rows {
                kept.push(term);
            } else {
                self.incoming.copy_from_slice(row);
                row.fill(0.0);
                self.rotate_in(term + 1);
            }
        }
        kept
    }

    fn substitute(&self, kept: &[usize], mut values: Vec<f64>) -> Vec<f64> {
        for &term in kept.iter().rev() {
            let row = &self.triangle[term * (self.terms + 1)..][..self.terms];
            values[term] = (values[term] - dot(&row[term + 1..], &values[term + 1..])) / row[term];
        }
        values
    }
}

impl Solution {
    pub fn value(&self, row: &[f64]) -> f64 {
        dot(&self.coefficients, row)
    }

    /// Of the fitted value. A new reading also varies by [`Self::noise`].
    pub fn standard_error(&self, row: &[f64]) -> Option<f64> {
        self.noise.map(|_| self.spread.chunks_exact(row.len()).map(|own| dot(own, row).powi(2)).sum::<f64>().sqrt())
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The least-squares fit of the rows that are not outliers, and which those are. `design` has `terms` numbers a row.
///
/// It starts from the fit with the least median residual, among those through a few rows, so outliers cannot drag it
/// even if they lie together at an edge. The same rows always give the same fit.
pub fn robust(terms: usize, design: &[f64], ys: &[f64]) -> (Solution, Vec<bool>) {
    let problem = Problem { terms, design, ys };
    let mut kept = vec![true; ys.len()];
    let plain = problem.fit(0..ys.len());
    if ys.len() <= plain.rank + 1 {
        return (plain, kept);
    }
    let rank = plain.rank;
    let few_rows = 1.0 + 5.0 / (ys.len() - rank) as f64;
    let mut solution = problem.least_median(plain);
    for round in 0..MOST_ROUNDS {
        let residuals: Vec<_> = (0..ys.len()).map(|row| problem.residual(&solution, row)).collect();
        let limit = OUTLYING * MEDIAN_TO_DEVIATION * few_rows * middle(&mut residuals.clone(), rank);
        let within = |(residual, y): (&f64, &f64)| *residual <= limit.max(1e-12 * y.abs());
        let next: Vec<_> = residuals.iter().zip(ys).map(within).collect();
        if round > 0 && next == kept {
            break;
        }
        kept = next;
        solution = problem.fit((0..ys.len()).filter(|&row| kept[row]));
    }
    (solution, kept)
}

struct Problem<'a> {
    terms: usize,
    design: &'a [f64],
    ys: &'a [f64],
}

impl Problem<'_> {
    fn row(&self, row: usize) -> &[f64] {
        &self.design[row * self.terms..][..self.terms]
    }

    fn residual(&self, solution: &Solution, row: usize) -> f64 {
        (self.ys[row] - solution.value(self.row(row))).abs()
    }

    fn fit(&self, rows: impl Iterator<Item = usize>) -> Solution {
        let mut fit = LeastSquares::new(self.terms);
        rows.for_each(|row| fit.add(self.row(row), self.ys[row]));
        fit.solve()
    }

    fn least_median(&self, plain: Solution) -> Solution {
        let (rows, rank) = (self.ys.len(), plain.rank);
        let mut state = 1u64;
        let mut below = |limit: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 24) as usize % limit
        };
        // One row from each stretch, since even steps could fall in time with a fault that recurs.
        let size = rows.min(SAMPLE_ROWS.max(4 * rank));
        let mut sample: Vec<_> = (0..size).map(|place| place * rows / size + below(rows / size)).collect();
        let score = |solution: &Solution, sample: &[usize]| {
            middle(&mut sample.iter().map(|&row| self.residual(solution, row)).collect::<Vec<_>>(), rank)
        };
        let mut best = (score(&plain, &sample), plain);
        for _ in 0..(20 * rank).min(300) {
            (0..rank).for_each(|place| sample.swap(place, place + below(size - place)));
            let candidate = self.fit(sample[..rank].iter().copied());
            let own = score(&candidate, &sample);
            if own < best.0 {
                best = (own, candidate);
            }
        }
        best.1
    }
}

/// The median of the residuals, less the `rank` that a fit can always make zero.
fn middle(residuals: &mut [f64], rank: usize) -> f64 {
    let place = (residuals.len() + rank).div_ceil(2).clamp(1, residuals.len()) - 1;
    *residuals.select_nth_unstable_by(place, f64::total_cmp).1
}

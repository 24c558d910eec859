//! Each feature's statistics, and the weight that they give it.

use std::borrow::Cow;

use markhive_clusters::Axis;

use super::{ClusterOptions, Missing};

/// Squares of larger values could overflow when they are added.
pub const LARGEST: f64 = 1e100;

/// Of the values that are not missing.
#[derive(Clone, Copy)]
pub struct Statistics {
    count: f64,
    not_zero: usize,
    /// The first value. The mean is kept from it, so that a large offset costs no digits.
    base: f64,
    offset: f64,
    /// The sum of the squared distances from the mean.
    squares: f64,
    pub least: f64,
    pub most: f64,
    pub first_missing: Option<usize>,
}

impl Default for Statistics {
    fn default() -> Self {
        let (least, most) = (f64::INFINITY, f64::NEG_INFINITY);
        Self { count: 0.0, not_zero: 0, base: 0.0, offset: 0.0, squares: 0.0, least, most, first_missing: None }
    }
}

impl Statistics {
    /// Takes in the values of the rows from `first` on.
    pub fn add(&mut self, first: usize, values: &[f64], missing: Option<Missing>) {
        self.first_missing = self.first_missing.or_else(|| Some(first + values.iter().position(|x| x.is_nan())?));
        let present: Cow<[f64]> = match (self.first_missing, missing) {
            (None, _) => values.into(),
            (_, Some(Missing::Zero)) => values.iter().map(|&x| if x.is_nan() { 0.0 } else { x }).collect(),
            _ => values.iter().copied().filter(|x| !x.is_nan()).collect(),
        };
        let Some(&first) = present.first() else { return };
        if self.count == 0.0 {
            self.base = first;
        }
        let (base, count) = (self.base, present.len() as f64);
        self.not_zero += present.iter().filter(|&&x| x != 0.0).count();
        self.least = reduce(&present, self.least, |x| x, |a, b| if b < a { b } else { a });
        self.most = reduce(&present, self.most, |x| x, |a, b| if b > a { b } else { a });
        let (offset, total) = (reduce(&present, 0.0, |x| x - base, |a, b| a + b) / count, self.count + count);
        let (squares, gap) =
            (reduce(&present, 0.0, |x| (x - base - offset).powi(2), |a, b| a + b), offset - self.offset);
        self.squares += squares + gap * gap * self.count * count / total;
        (self.offset, self.count) = (self.offset + gap * count / total, total);
    }

    pub fn mean(&self) -> f64 {
        self.base + self.offset
    }

    /// Over all the `rows`, unless missing values stay so.
    pub fn deviation(&self, rows: usize, missing: Option<Missing>) -> f64 {
        (self.squares / if missing.is_some() { rows as f64 } else { self.count.max(1.0) }).sqrt()
    }

    /// How the feature's values are shown.
    pub fn axis(&self, rows: usize, options: &ClusterOptions) -> Axis {
        let fill = match options.missing {
            Some(Missing::Zero) => 0.0,
            Some(Missing::Mean) => self.mean(),
            None => f64::NAN,
        };
        let mut axis = Axis { fill, origin: 0.0, weight: 1.0 };
        if options.scale {
            let deviation = self.deviation(rows, options.missing);
            (axis.origin, axis.weight) = (self.mean(), if deviation > 0.0 { deviation.recip() } else { 0.0 });
        }
        if options.tf_idf {
            axis.weight *= if self.not_zero == 0 { 0.0 } else { (rows as f64 / self.not_zero as f64).ln() };
        }
        axis
    }
}

/// Joins the values' terms in several lanes, which the compiler turns into SIMD. `start` may be joined in more than once.
fn reduce(values: &[f64], start: f64, term: impl Fn(f64) -> f64, join: impl Fn(f64, f64) -> f64) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let lanes =
        chunks.iter().fold([start; 8], |lanes, chunk| std::array::from_fn(|lane| join(lanes[lane], term(chunk[lane]))));
    rest.iter().map(|&x| term(x)).chain(lanes).fold(start, join)
}

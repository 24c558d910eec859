//! Distributions over whole numbers, and the sums of independent ones.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};

/// The share of the mass that a convolution may cut from each tail. It takes 5e8 of them to lose 1e-7.
const TAIL: f64 = 1e-16;
/// Smaller masses become zero, which keeps denormals out.
const VANISHING: f64 = 1e-100;
/// Less likely values are not reported.
pub const LEAST_SHOWN: f64 = 1e-9;
/// So many values stay in the fastest cache.
const STRIP: usize = 1024;
/// Yes-or-no terms are added in place until their sum has so many values.
const LEAF: usize = 64;

/// The masses of `least`, `least + 1`, and so on. The default is certainly 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Distribution {
    pub least: i64,
    pub p: Vec<f64>,
}

impl Default for Distribution {
    fn default() -> Self {
        Self::certain(0)
    }
}

impl Distribution {
    pub fn certain(value: i64) -> Self {
        Self { least: value, p: vec![1.0] }
    }

    pub fn total(&self) -> f64 {
        // Eight sums at once vectorise, where one would wait for each addition.
        let (whole, last) = self.p.as_chunks::<8>();
        let sums = whole.iter().fold([0.0; 8], |sums, next| std::array::from_fn(|lane| sums[lane] + next[lane]));
        sums.iter().chain(last).sum()
    }

    /// The mean, given its total. With no mass it is `least`.
    pub fn mean(&self) -> f64 {
        let above: f64 = self.p.iter().enumerate().map(|(offset, p)| offset as f64 * p).sum();
        self.least as f64 + if above > 0.0 { above / self.total() } else { 0.0 }
    }

    /// The least value whose cumulative mass reaches `share` of the total.
    pub fn quantile(&self, share: f64) -> i64 {
        // A mass of exactly 0.95 is a little less once it has been stored.
        let wanted = share * (1.0 - 2e-7) * self.total();
        let mut reached = 0.0;
        let offset = self.p.iter().position(|&p| {
            reached += p;
            p > 0.0 && reached >= wanted
        });
        self.least + offset.unwrap_or(self.p.len().saturating_sub(1)) as i64
    }

    /// The distribution of the sum of two independent terms, without its negligible tails.
    #[must_use]
    pub fn convolved(&self, other: &Self) -> Self {
        let work = |weights: &[f64], values: &[f64]| weights.iter().filter(|&&p| p != 0.0).count() * (values.len() + 8);
        let (weights, values) =
            if work(&self.p, &other.p) <= work(&other.p, &self.p) { (&self.p, &other.p) } else { (&other.p, &self.p) };
        let weights: Vec<_> = weights.iter().copied().enumerate().filter(|&(_, p)| p != 0.0).collect();
        let mut p = vec![0.0; (self.p.len() + other.p.len()).saturating_sub(1)];
        dispatch!(Level::new(), simd => for (strip, values) in values.chunks(STRIP).enumerate() {
            for &(offset, weight) in &weights {
                add_scaled(simd, &mut p[strip * STRIP + offset..][..values.len()], values, weight);
            }
        });
        let mut sum = Self { least: self.least + other.least, p };
        sum.trim();
        sum
    }

    /// Each value with a mass of at least 1e-9, rising.
    pub fn rows(&self) -> impl Iterator<Item = (i64, f64)> {
        (self.least..).zip(self.p.iter().copied()).filter(|&(_, p)| p >= LEAST_SHOWN)
    }

    fn trim(&mut self) {
        self.p.iter_mut().for_each(|p| *p = if *p < VANISHING { 0.0 } else { *p });
        let allowed = TAIL * self.total();
        let high = tail_length(self.p.iter().rev(), allowed);
        self.p.truncate(self.p.len() - high);
        let low = tail_length(self.p.iter(), allowed);
        self.p.drain(..low);
        self.least += low as i64;
    }
}

/// How many of the first masses add up to `allowed` at most.
pub(crate) fn tail_length<'a>(masses: impl Iterator<Item = &'a f64>, allowed: f64) -> usize {
    let mut cut = 0.0;
    let within = masses.take_while(|&&p| {
        cut += p;
        cut <= allowed
    });
    within.count()
}

#[inline(always)]
fn add_scaled<S: Simd>(simd: S, sums: &mut [f64], values: &[f64], weight: f64) {
    let ((whole_sums, last_sums), (whole_values, last_values)) = (sums.as_chunks_mut::<8>(), values.as_chunks::<8>());
    for (sums, values) in whole_sums.iter_mut().zip(whole_values) {
        (f64x8::from_slice(simd, sums) + f64x8::from_slice(simd, values) * weight).store_slice(sums);
    }
    for (sum, value) in last_sums.iter_mut().zip(last_values) {
        *sum += value * weight;
    }
}

/// Adds a term that is 1 with probability `p` to the masses of consecutive counts. Mass past the last is dropped.
#[inline]
pub(crate) fn add_chance(masses: &mut [f64], p: f64) {
    let mut below = 0.0;
    for mass in masses {
        let sum = *mass * (1.0 - p) + below * p;
        below = std::mem::replace(mass, if sum < VANISHING { 0.0 } else { sum });
    }
}

/// A sum of independent terms.
///
/// They are merged as a balanced tree. Without its tails a sum of n terms has about √n values, so each level of the tree
/// takes linear time.
#[derive(Clone, Debug, Default)]
pub struct Sum {
    /// What the certain terms add.
    shift: i64,
    /// The sum of the latest yes-or-no terms, from 0. Empty if there are none.
    leaf: Vec<f64>,
    /// Each finished subtree, with its height. Heights fall.
    parts: Vec<(u32, Distribution)>,
}

impl Sum {
    pub fn add(&mut self, mut term: Distribution) {
        if term.p == [1.0] {
            self.shift += term.least;
            return;
        }
        let mut height = 0;
        while let Some((_, part)) = self.parts.pop_if(|(other, _)| *other == height) {
            (term, height) = (part.convolved(&term), height + 1);
        }
        self.parts.push((height, term));
    }

    /// Adds a term that is 1 with probability `p`, and otherwise 0.
    pub fn add_chance(&mut self, p: f64) {
        if p >= 1.0 {
            self.shift += 1;
        } else if p > 0.0 {
            if self.leaf.is_empty() {
                self.leaf.push(1.0);
            }
            self.leaf.push(0.0);
            add_chance(&mut self.leaf, p);
            if self.leaf.len() == LEAF {
                self.close_leaf();
            }
        }
    }

    pub fn finish(mut self) -> Distribution {
        if !self.leaf.is_empty() {
            self.close_leaf();
        }
        let parts = self.parts.into_iter().rev().map(|(_, part)| part);
        let mut sum = parts.reduce(|sum, part| sum.convolved(&part)).unwrap_or_default();
        sum.least += self.shift;
        sum
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        let masses = self.leaf.capacity() + self.parts.iter().map(|(_, part)| part.p.capacity()).sum::<usize>();
        size_of::<Self>() + self.parts.capacity() * size_of::<(u32, Distribution)>() + masses * size_of::<f64>()
    }

    fn close_leaf(&mut self) {
        let mut leaf = Distribution { least: 0, p: std::mem::take(&mut self.leaf) };
        leaf.trim();
        self.add(leaf);
    }
}

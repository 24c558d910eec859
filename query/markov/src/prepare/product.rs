//! A transition matrix, laid out to multiply vectors from either side, whether it is dense or sparse.

use std::collections::BTreeMap;
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};
use markhive_types::chain::{Matrix, StateId, each_tile};

use super::{LANES, Lanes, StateVector};

/// A matrix and its two products.
#[derive(Clone, Debug)]
pub struct Transition {
    pub matrix: Arc<Matrix>,
    /// Sums `matrix[from, to] * vector[to]` for each `from`.
    pub backward: Product,
    /// Sums `vector[from] * matrix[from, to]` for each `to`.
    pub forward: Product,
}

impl Transition {
    pub fn new(matrix: Arc<Matrix>) -> Self {
        let entries = || {
            let states = (0..=StateId::MAX).take(matrix.states());
            states.flat_map(|from| matrix.row(from).iter().map(move |&(to, p)| (from, to, p)))
        };
        let backward = Product::new(matrix.states(), entries().map(|(from, to, p)| (to, from, p)));
        let forward = Product::new(matrix.states(), entries());
        Self { matrix, backward, forward }
    }
}

/// Aligned, so that no load straddles two cache lines.
#[derive(Clone, Debug, Default)]
#[repr(align(64))]
struct Factors(Lanes);

/// What one group of a product sums.
#[derive(Clone, Debug)]
struct Terms {
    /// The first terms multiply [`LANES`] consecutive states lane by lane. The rest multiply one state in every lane.
    diagonals: usize,
    sources: Vec<StateId>,
    factors: Vec<Factors>,
}

impl Terms {
    /// Each entry is a source, a lane and their factor. A banded matrix takes far fewer terms along its diagonals.
    fn new(states: usize, entries: &[(StateId, usize, f64)]) -> Self {
        let diagonal = |source: StateId, lane: usize| {
            let first = source.checked_sub(lane as StateId)?;
            (usize::from(first) + LANES <= states.next_multiple_of(LANES)).then_some(first)
        };
        let [along, across] = [true, false].map(|along| {
            let mut terms = BTreeMap::<(bool, StateId), Factors>::new();
            for &(source, lane, factor) in entries {
                let key = diagonal(source, lane).filter(|_| along).map_or((true, source), |first| (false, first));
                terms.entry(key).or_default().0[lane] = factor;
            }
            terms
        });
        let terms = if along.len() < across.len() { along } else { across };
        Self {
            diagonals: terms.keys().filter(|(single, _)| !single).count(),
            sources: terms.keys().map(|&(_, source)| source).collect(),
            factors: terms.into_values().collect(),
        }
    }
}

/// One way of multiplying a vector by a matrix.
#[derive(Clone, Debug)]
pub struct Product {
    level: Level,
    /// For each group of the result.
    terms: Vec<Terms>,
    /// For each group of the vector: a bit for each region of the result that it adds to.
    reach: Vec<u64>,
    /// The groups in a region, of which there are 64 at most.
    region: usize,
}

impl Product {
    /// Each entry is a state of the vector, a state of the result and their factor.
    fn new(states: usize, entries: impl Iterator<Item = (StateId, StateId, f64)>) -> Self {
        let groups = states.div_ceil(LANES);
        let region = groups.div_ceil(64);
        let (mut terms, mut reach) = (vec![Vec::new(); groups], vec![0; groups]);
        for (source, target, factor) in entries {
            let (group, lane) = (usize::from(target) / LANES, usize::from(target) % LANES);
            terms[group].push((source, lane, factor));
            reach[usize::from(source) / LANES] |= 1 << (group / region);
        }
        Self {
            level: Level::new(),
            terms: terms.iter().map(|entries| Terms::new(states, entries)).collect(),
            reach,
            region,
        }
    }

    /// The whole product.
    pub fn apply(&self, vector: &StateVector, result: &mut StateVector) {
        let reached = vector.groups().fold(0, |reached, (group, _)| reached | self.reach[group]);
        let groups = |region| region * self.region..self.terms.len().min((region + 1) * self.region);
        self.apply_at(each_tile(reached).flat_map(groups), vector, result);
    }

    /// Some groups of the product.
    pub(super) fn apply_at(&self, groups: impl Iterator<Item = usize>, vector: &StateVector, result: &mut StateVector) {
        dispatch!(self.level, simd => result.fill(groups.map(#[inline(always)] |group| {
            let (mut sum, mut lanes) = (f64x8::splat(simd, 0.0), [0.0; LANES]);
            let Terms { diagonals, sources, factors } = &self.terms[group];
            let mut terms = sources.iter().zip(factors);
            for (first, Factors(factors)) in terms.by_ref().take(*diagonals) {
                sum += f64x8::from_slice(simd, factors) * f64x8::from_slice(simd, vector.window(*first));
            }
            for (source, Factors(factors)) in terms {
                sum += f64x8::from_slice(simd, factors) * vector.get(*source);
            }
            sum.store_slice(&mut lanes);
            (group, lanes)
        })));
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    #[test]
    fn products_equal_plain_sums() {
        let rng = &mut Xoshiro256PlusPlus::seed_from_u64(1);
        for (states, density) in [(1, 1.0), (8, 1.0), (13, 0.5), (100, 0.03), (1100, 0.002), (45, 0.3)] {
            // Eighths add up exactly in any order.
            let mut draw = || -> Vec<f64> {
                let mut value = || f64::from(rng.random_range(1..9)) / 8.0 * f64::from(rng.random_bool(density));
                (0..states).map(|_| value()).collect()
            };
            let mut rows: Vec<_> = (0..states).map(|_| draw()).collect();
            if states == 45 {
                for (from, row) in rows.iter_mut().enumerate() {
                    row.fill(0.0);
                    [0, 1, 20, 44]
                        .into_iter()
                        .for_each(|ahead| row[(from + ahead) % states] = (1 + from + ahead) as f64);
                }
            }
            let transition = Transition::new(Arc::new(Matrix::from_dense(&rows)));
            let [mut vector, mut result] = [states; 2].map(StateVector::new);
            for _ in 0..5 {
                let values = draw();
                vector.load(Matrix::from_dense([&values]).row(0));
                let mut check = |product: &Product, entry: &dyn Fn(usize, usize) -> f64| {
                    product.apply(&vector, &mut result);
                    let sum = |target| (0..states).map(|source| entry(source, target) * values[source]).sum();
                    let plain = Matrix::from_dense([(0..states).map(sum).collect::<Vec<f64>>()]);
                    assert_eq!(result.entries().collect::<Vec<_>>(), plain.row(0));
                };
                check(&transition.forward, &|from, to| rows[from][to]);
                check(&transition.backward, &|to, from| rows[from][to]);
            }
        }
    }
}

//! Fields of several variables, held in memory.

mod conics;
mod fits;
mod interpolation;
mod regions;

use std::slice::from_ref;
use std::sync::Arc;

use markhive_types::Context;
use markhive_views::curve::{Formula, Relation, Test};
use markhive_views::field::{Cuts, Extent, Field, Integral, Interpolator, Recipe, Region, Regression, Surveyor};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const X: Formula = Formula::Value(0);
const Y: Formula = Formula::Value(1);
/// Of a field in two variables.
const VALUE: Formula = Formula::Value(2);
const LINEAR: Interpolator = Interpolator { is_nearest: false, max_gap: None, extrapolates: false };
const NEAREST: Interpolator = Interpolator { is_nearest: true, ..LINEAR };

fn plain(degree: usize) -> Regression {
    Regression { degree, cuts: Cuts::None, robust: false, extrapolates: false }
}

fn made<const N: usize>(recipe: &Recipe, points: &[[f64; N]], value: impl FnMut(&[f64; N]) -> f64) -> Arc<Field> {
    let columns: Vec<Vec<_>> = (0..N).map(|axis| points.iter().map(|point| point[axis]).collect()).collect();
    let bytes = recipe.fit(&columns, &Vec::from_iter(points.iter().map(value)), &Context::default()).unwrap();
    Arc::new(Field::decode(&bytes).unwrap())
}

fn fitted<const N: usize>(
    regression: Regression,
    points: &[[f64; N]],
    value: impl FnMut(&[f64; N]) -> f64,
) -> Arc<Field> {
    made(&Recipe::Fit(regression), points, value)
}

fn interpolated(interpolator: Interpolator, points: &[[f64; 2]], value: impl FnMut(&[f64; 2]) -> f64) -> Arc<Field> {
    made(&Recipe::Interpolate(interpolator), points, value)
}

fn seeded(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

/// The corners of the box from -10 to 10, and some points in it.
fn scattered<const N: usize>(count: usize, seed: u64) -> Vec<[f64; N]> {
    let mut rng = seeded(seed);
    let corners = (0..1 << N).map(|bits| std::array::from_fn(|axis| if bits >> axis & 1 == 1 { 10.0 } else { -10.0 }));
    corners.chain((0..count).map(|_| std::array::from_fn(|_| rng.random_range(-10.0..10.0)))).collect()
}

fn lattice(side: u32) -> Vec<[f64; 2]> {
    (0..side * side).map(|place| [f64::from(place / side), f64::from(place % side)]).collect()
}

fn number(value: f64) -> Formula {
    Formula::Constant(value)
}

fn below(formula: Formula, limit: f64) -> Test {
    Test::Compare(formula - number(limit), Relation::Less)
}

fn equal(formula: Formula, to: f64) -> Test {
    Test::Compare(formula - number(to), Relation::Equal)
}

fn between(formula: Formula, low: f64, high: f64) -> Test {
    Test::All(vec![Test::Not(Box::new(below(formula.clone(), low))), below(formula, high)])
}

fn surveyor(test: &Test, tolerance: f64, formula: Formula) -> Surveyor {
    Surveyor::new(Arc::new(Region::new(2, test, tolerance).unwrap()), formula)
}

fn integral(fields: &[Arc<Field>], formula: Formula, test: &Test) -> Integral {
    surveyor(test, 1e-5, formula).integrate(fields, &Context::default()).unwrap()
}

fn value(field: &Field, point: &[f64]) -> Option<f64> {
    field.read(point).map(|sample| sample.value)
}

#[track_caller]
fn assert_near(found: f64, expected: f64, error: f64) {
    assert!((found - expected).abs() <= error + 1e-9 * (1.0 + expected.abs()), "{found} is not {expected} ± {error}");
}

//! The closed forms for conics, against subdivision and against known areas.

use std::f64::consts::PI;

use markhive_views::field::Patch;

use super::*;

/// A quadratic with these coefficients, on the hull of a lattice or of scattered points.
fn surface(points: &[[f64; 2]], [one, x, y, xx, xy, yy]: [f64; 6]) -> Arc<Field> {
    fitted(plain(2), points, |[a, b]| one + x * a + y * b + xx * a * a + xy * a * b + yy * b * b)
}

fn written([one, x, y, xx, xy, yy]: [f64; 6]) -> Formula {
    number(one) + number(x) * X + number(y) * Y + number(xx) * X * X + number(xy) * X * Y + number(yy) * Y * Y
}

/// Whether the closed form was used throughout.
#[track_caller]
fn agrees_with_subdivision(field: &Arc<Field>, formula: &Formula, test: &Test, rounding: f64) -> bool {
    let region = || Region::new(2, test, 1e-5).unwrap();
    let [closed, plain] = [region(), region().subdivided()].map(|region| {
        Surveyor::new(Arc::new(region), formula.clone()).integrate(from_ref(field), &Context::default()).unwrap()
    });
    let is_near = |a: f64, b: f64, error: f64| (a - b).abs() <= error + rounding * (1.0 + b.abs());
    assert!(
        is_near(closed.size, plain.size, closed.size_error + plain.size_error)
            && is_near(closed.value, plain.value, closed.error + plain.error),
        "{closed:?} against {plain:?}, for {test:?} on {field:?}"
    );
    closed.size_error <= 1e-8 * closed.size
}

#[test]
fn random_conics_agree_with_subdivision() {
    let (mut rng, mut closed) = (seeded(1), 0);
    for case in 0..400 {
        let points = scattered::<2>(8 + case % 20, case as u64).split_off(4);
        // Some are nearly straight, or nearly parabolas.
        let bend = 10f64.powi(-rng.random_range(0..4i32).pow(2));
        let sizes = [30.0, 5.0, 5.0, bend, bend, if case % 5 == 0 { 0.0 } else { bend }];
        let field = surface(&points, sizes.map(|size| size * rng.random_range(-1.0..1.0)));
        let test = match case % 4 {
            0 => below(VALUE, 0.0),
            1 => between(VALUE, -10.0, 5.0),
            2 => Test::Any(vec![below(VALUE, -10.0), below(-VALUE, -5.0), below(X + Y, -4.0)]),
            _ => Test::All(vec![below(-VALUE, 0.0), below(X - Y, 3.0), between(X, -6.0, 7.0)]),
        };
        let formula = [number(1.0), VALUE, X * VALUE.power(2)][case % 3].clone();
        closed += usize::from(agrees_with_subdivision(&field, &formula, &test, 1e-9));
    }
    assert!(closed >= 392, "{closed}");
}

/// Small whole numbers give pairs of lines, lone points, and conics that touch sides or go through corners.
#[test]
fn degenerate_conics_agree_with_subdivision() {
    let mut rng = seeded(2);
    let points: Vec<_> = lattice(5).iter().map(|point| point.map(|at| at - 2.0)).collect();
    let diamond: Vec<_> = points.iter().copied().filter(|[x, y]| x.abs() + y.abs() <= 2.0).collect();
    let mesh = interpolated(LINEAR, &points, |[x, y]| x * y);
    for case in 0..600 {
        let terms = [4, 2, 2, 1, 2, 1].map(|most| f64::from(rng.random_range(-most..=most) * rng.random_range(0..2)));
        let [_, _, _, xx, xy, yy] = terms;
        // Rounding alone says where a level surface is below itself, and can open a double line into a thin strip.
        if terms == [0.0; 6] {
            continue;
        }
        let rounding = if xy * xy == 4.0 * xx * yy { 1e-6 } else { 1e-9 };
        let (field, formula, test) = match case % 3 {
            0 => (mesh.clone(), VALUE + X, below(written(terms), 0.0)),
            1 => (surface(&points, terms), X * Y + Y, below(VALUE, 0.0)),
            _ => (surface(&diamond, terms), X * X, below(VALUE, 0.0)),
        };
        agrees_with_subdivision(&field, &formula, &test, rounding);
    }
}

#[test]
fn known_regions_are_right_to_twelve_digits() {
    let field = surface(&lattice(9), [0.0, 0.0, 0.0, 1.0, 0.0, 1.0]);
    let (u, v) = (X - number(4.0), Y - number(4.0));
    let around = u.clone().power(2) + v.clone().power(2);
    for (test, formula, expected) in [
        (below(around.clone(), 16.0), around.clone().power(8), PI * 16f64.powi(9) / 9.0),
        (below(around.clone() + u.clone() * v.clone(), 3.0), number(1.0), 2.0 * PI * 3f64.sqrt()),
        (below(VALUE, 64.0), VALUE, 512.0 * PI),
        (between(VALUE, 4.0, 9.0), number(1.0), 1.25 * PI),
        (below(u.clone().power(2) - Y, -4.0), v.clone(), 25.6),
        (below(X * Y, 16.0), number(1.0), 16.0 + 16.0 * 4f64.ln()),
        (below(-(u.clone() * v.clone()), -4.0), number(1.0), 24.0 - 8.0 * 4f64.ln()),
        (below(u.clone() * v, 0.0), u.clone().power(2), 512.0 / 3.0),
        (below(u.power(2), 4.0), number(1.0), 32.0),
    ] {
        let found = integral(from_ref(&field), formula, &test);
        assert!((found.value / expected - 1.0).abs() < 1e-12, "{test:?}: {found:?} is not {expected}");
        assert!(found.size_error < 1e-9 * found.size);
    }
}

#[test]
fn a_surveyor_gives_each_field_what_a_new_one_would() {
    let context = Context::default();
    for test in [below(X * X + Y * Y, 90.0), below(VALUE, 0.3)] {
        let mut shared = Surveyor::new(Arc::new(Region::new(2, &test, 1e-5).unwrap()), VALUE);
        for seed in 0..40 {
            // More layouts than it remembers, and the same cells with different degrees.
            let (points, value) = (scattered(20, seed * seed % 11), |[x, y]: &[f64; 2]| (x + y * seed as f64).sin());
            let field = match seed % 4 {
                0 => interpolated(LINEAR, &points, value),
                degree => fitted(plain(degree as usize), &points, value),
            };
            let fields = from_ref(&field);
            assert_eq!(shared.integrate(fields, &context).unwrap(), integral(fields, VALUE, &test));
        }
    }
}

#[test]
fn a_hull_of_many_sides_has_its_area() {
    let rim: Vec<_> = (0..150).map(|corner| (f64::from(corner) * PI / 75.0).sin_cos().into()).collect();
    let (field, area) = (surface(&rim, [1.0; 6]), 75.0 * (PI / 75.0).sin());
    let patches = surveyor(&Test::always(), 1e-3, VALUE).patches(from_ref(&field), &Context::default()).unwrap();
    let size = |Patch { extent: Extent { low, high }, share }: &Patch| share * (high[0] - low[0]) * (high[1] - low[1]);
    assert_near(patches.iter().map(size).sum(), area, 0.0);
    assert_near(integral(from_ref(&field), VALUE, &Test::always()).size, area, 0.0);
}

#[test]
fn each_box_has_its_own_share() {
    let (mut rng, context) = (seeded(3), Context::default());
    for seed in 0..12 {
        let points = scattered::<2>(20, seed).split_off(4);
        let field = surface(&points, [20.0, 3.0, 3.0, 1.0, 1.0, 1.0].map(|size| size * rng.random_range(-1.0..1.0)));
        let (fields, test) = (from_ref(&field), between(VALUE, -20.0, 10.0));
        let patches = surveyor(&test, 0.01, number(1.0)).patches(fields, &context).unwrap();
        assert!(patches.len() <= Region::most_patches(2, 0.01));
        let mut total = 0.0;
        for Patch { extent: Extent { low, high }, share } in patches {
            let within = Test::All(vec![test.clone(), between(X, low[0], high[0]), between(Y, low[1], high[1])]);
            let region = Arc::new(Region::new(2, &within, 1e-4).unwrap().subdivided());
            let found = Surveyor::new(region, number(1.0)).integrate(fields, &context).unwrap();
            let size = share * (high[0] - low[0]) * (high[1] - low[1]);
            assert_near(size, found.size, found.size_error + 1e-6);
            total += size;
        }
        assert_near(total, integral(fields, number(1.0), &test).size, 1e-6);
    }
}

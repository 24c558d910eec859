use std::f64::consts::PI;

use markhive_views::field::Patch;

use super::*;

fn bowl() -> Arc<Field> {
    fitted(plain(2), &scattered(30, 1), |[x, y]| x * x + y * y)
}

fn disc(x: f64, y: f64, radius: f64) -> Test {
    below((X - number(x)).power(2) + (Y - number(y)).power(2), radius * radius)
}

#[test]
fn the_bounds_hold_and_meet_the_tolerance() {
    let (field, mut rng) = (bowl(), seeded(1));
    for tolerance in [0.3, 1e-2, 1e-4, 1e-7] {
        let (x, y, radius) = (rng.random_range(-4.0..4.0), rng.random_range(-4.0..4.0), rng.random_range(0.01..6.0));
        let region = Region::new(2, &disc(x, y, radius), tolerance).unwrap().subdivided();
        let found = Surveyor::new(Arc::new(region), VALUE).integrate(from_ref(&field), &Context::default()).unwrap();
        let (area, mean) = (PI * radius * radius, x * x + y * y + radius * radius / 2.0);
        assert!(found.size_error > 0.0 && found.size_error <= tolerance * area);
        assert_near(found.size, area, found.size_error);
        assert_near(found.value, area * mean, found.error);
        assert_near(found.mean().unwrap(), mean, found.mean_error().unwrap());
    }
}

#[test]
fn conditions_combine() {
    let (field, lens) = (bowl(), 2.0 * PI / 3.0 - 3f64.sqrt() / 2.0);
    let (left, right) = (disc(0.0, 0.0, 1.0), disc(1.0, 0.0, 1.0));
    for (test, area) in [
        (Test::All(vec![left.clone(), right.clone()]), lens),
        (Test::Any(vec![left.clone(), right.clone()]), 2.0 * PI - lens),
        (Test::All(vec![left, Test::Not(Box::new(right))]), PI - lens),
        (between(VALUE, 4.0, 9.0), 5.0 * PI),
        (Test::All(vec![below(VALUE, 4.0), below(X - Y, 0.0)]), 2.0 * PI),
        (below(VALUE, 1e-4), 1e-4 * PI),
        (below(VALUE, -1.0), 0.0),
        (Test::All(vec![equal(X, 3.0), below(VALUE, 25.0)]), 8.0),
        (Test::All(vec![equal(X, 3.0), below(X, 3.0)]), 0.0),
        (Test::Any(Vec::new()), 0.0),
    ] {
        let found = integral(from_ref(&field), VALUE, &test);
        assert_near(found.size, area, found.size_error);
        assert!(found.size_error <= 1e-5 * area, "{test:?}: {found:?}");
    }
}

#[test]
fn straight_regions_are_exact_to_a_high_degree() {
    let triangle = Test::All(vec![below(-X, 0.0), below(-Y, 0.0), below(X + Y, 1.0)]);
    let found = integral(&[bowl()], X.power(5) * Y.power(6), &triangle);
    assert_near(found.value * (13 * 12 * 11 * 10 * 9 * 8 * 7) as f64, 120.0, 0.0);
    assert_eq!(found.error, 0.0);
}

#[test]
fn a_ball_has_its_volume_in_three_and_four_variables() {
    let three = fitted(plain(2), &scattered::<3>(60, 2), |point| point.iter().map(|x| x * x).sum());
    let four = fitted(plain(2), &scattered::<4>(60, 2), |point| point.iter().map(|x| x * x).sum());
    for (field, variables, volume, tolerance) in [(three, 3, 36.0 * PI, 1e-2), (four, 4, 40.5 * PI * PI, 0.3)] {
        let own = Formula::Value(variables);
        let region = Region::new(variables, &below(own.clone(), 9.0), tolerance).unwrap();
        let found = Surveyor::new(Arc::new(region), own).integrate(from_ref(&field), &Context::default()).unwrap();
        assert_near(found.size, volume, found.size_error);
        assert_near(
            found.mean().unwrap(),
            9.0 * variables as f64 / (variables + 2) as f64,
            found.mean_error().unwrap(),
        );
        assert!(found.size_error <= tolerance * volume);
        let sum = (0..variables).map(Formula::Value).reduce(|a, b| a + b).unwrap();
        let corner = Region::new(variables, &below(sum, 6.0 - 10.0 * variables as f64), tolerance).unwrap();
        let found = Surveyor::new(Arc::new(corner), X * X).integrate(from_ref(&field), &Context::default()).unwrap();
        assert_near(found.value, if variables == 3 { 36.0 * 73.6 } else { 54.0 * 78.4 }, 0.0);
    }
}

#[test]
fn a_region_gives_each_field_what_a_new_one_would() {
    let (test, context) = (disc(1.0, 2.0, 9.5), Context::default());
    let shared = Arc::new(Region::new(2, &test, 1e-5).unwrap());
    for seed in 0..6 {
        let field = interpolated(LINEAR, &scattered(20, seed % 2), |[x, y]| (x + y * seed as f64).sin());
        let found = Surveyor::new(shared.clone(), VALUE).integrate(from_ref(&field), &context).unwrap();
        assert_eq!(found, integral(from_ref(&field), VALUE, &test));
    }
}

#[test]
fn two_rough_fields_agree_with_a_fine_grid() {
    let context = Context::default();
    for seed in 0..4 {
        let a =
            interpolated(if seed % 2 == 0 { LINEAR } else { NEAREST }, &scattered(25, seed), |[x, y]| (x * y).sin());
        let pieces = Regression { cuts: Cuts::Every(vec![10.0, 10.0]), ..plain(2) };
        let b = fitted(pieces, &scattered(200, seed), |[x, y]| (x / 3.0).sin() * (y / 4.0).cos());
        let (fields, excess) = ([a.clone(), b.clone()], VALUE - Formula::Value(3));
        let test = Test::All(vec![below(-excess.clone(), 0.0), below(X * Y, 12.0)]);
        let grid = lattice(200).into_iter().map(|point| point.map(|at| (at + 0.5) / 10.0 - 10.0));
        let excesses = grid.map(|at| (at, value(&a, &at).unwrap() - value(&b, &at).unwrap()));
        let inside: Vec<_> = excesses.filter(|([x, y], excess)| *excess > 0.0 && x * y < 12.0).collect();
        let found = integral(&fields, excess.clone(), &test);
        assert_near(found.size, inside.len() as f64 / 100.0, 1.0);
        assert_near(found.value, inside.iter().map(|(_, excess)| excess / 100.0).sum(), 0.5);
        let mut region = surveyor(&test, 1e-3, excess);
        let (peak, most) = (region.extreme(true, &fields, &context).unwrap().unwrap(), inside.iter().map(|own| own.1));
        let most = most.fold(0.0, f64::max);
        assert!(peak.value + peak.error >= most && peak.value <= most + 0.3);
        let patches = region.patches(&fields, &context).unwrap();
        let size = |Patch { extent, share }: &Patch| {
            share * (extent.high[0] - extent.low[0]) * (extent.high[1] - extent.low[1])
        };
        assert_near(patches.iter().map(size).sum(), found.size, 0.2);
        for (at, _) in inside.iter().step_by(7) {
            let holds = |low: [f64; 4], high: [f64; 4]| (0..2).all(|axis| (low[axis]..=high[axis]).contains(&at[axis]));
            assert!(patches.iter().any(|patch| holds(patch.extent.low, patch.extent.high)));
        }
    }
}

#[test]
fn extremes_are_found_inside_on_a_curve_and_along_a_ridge() {
    let (field, context) = (bowl(), Context::default());
    for (test, least, greatest) in [
        (Test::always(), 0.0, 200.0),
        (disc(3.0, 4.0, 2.0), 9.0, 49.0),
        (between(VALUE, 4.0, 9.0), 4.0, 9.0),
        (equal(Y, 2.0), 4.0, 104.0),
    ] {
        let mut region = surveyor(&test, 1e-6, VALUE);
        let peaks = [false, true].map(|is_greatest| region.extreme(is_greatest, from_ref(&field), &context));
        for (peak, expected) in peaks.map(|peak| peak.unwrap().unwrap()).into_iter().zip([least, greatest]) {
            assert_near(peak.value, expected, peak.error);
            assert_near(value(&field, &peak.at[..2]).unwrap(), peak.value, 0.0);
            assert!(peak.error < 1e-3);
        }
    }
    assert_eq!(surveyor(&below(VALUE, -1.0), 1e-4, VALUE).extreme(false, from_ref(&field), &context).unwrap(), None);
}

#[test]
fn a_contour_is_listed_but_not_added_up() {
    let (field, context) = (bowl(), Context::default());
    let mut region = surveyor(&equal(VALUE, 25.0), 1e-4, VALUE);
    assert!(region.integrate(from_ref(&field), &context).unwrap_err().to_string().contains("contour"));
    let patches = region.patches(from_ref(&field), &context).unwrap();
    assert!(patches.len() > 200);
    patches.iter().for_each(|patch| assert_near(patch.extent.low[0].hypot(patch.extent.low[1]), 5.0, 0.25));
}

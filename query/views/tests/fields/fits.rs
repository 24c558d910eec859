use super::*;

fn bowl(&[x, y]: &[f64; 2]) -> f64 {
    3.0 + 0.5 * x - y + 0.1 * x * x + 0.05 * x * y + 0.2 * y * y
}

#[test]
fn a_polynomial_is_recovered_with_unix_times_as_a_variable() {
    let points: Vec<_> = scattered(200, 1).iter().map(|&[x, y, t]| [x, y, 1.7e9 + 300.0 * t]).collect();
    let truth = |&[x, y, t]: &[f64; 3]| bowl(&[x, y]) + 1e-6 * (t - 1.7e9).powi(2) + 1e-3 * x * (t - 1.7e9);
    let field = fitted(plain(2), &points, truth);
    points.iter().for_each(|point| assert_near(value(&field, point).unwrap(), truth(point), 0.0));
    assert_eq!(value(&field, &[0.0, 0.0, 1.7e9 + 3001.0]), None);
}

#[test]
fn a_fit_ends_at_the_hull_unless_it_extrapolates() {
    let corners = [[0.0, 0.0], [4.0, 0.0], [0.0, 4.0]];
    let field = fitted(plain(1), &corners, |[x, y]| x + 2.0 * y);
    assert_near(value(&field, &[2.0, 2.0]).unwrap(), 6.0, 0.0);
    assert_eq!(value(&field, &[2.1, 2.0]), None);
    assert_near(integral(from_ref(&field), VALUE, &Test::always()).value, 32.0, 0.0);
    let field = fitted(Regression { extrapolates: true, ..plain(1) }, &corners, |[x, y]| x + 2.0 * y);
    assert_near(value(&field, &[-50.0, 100.0]).unwrap(), 150.0, 0.0);
    let disc = integral(from_ref(&field), VALUE, &below((X - number(100.0)).power(2) + Y * Y, 4.0));
    assert_near(disc.value, 400.0 * std::f64::consts::PI, disc.error);
}

#[test]
fn readings_that_do_not_determine_every_term_still_give_a_fit() {
    let line: Vec<_> = (0..20).map(|step| [0.1 * f64::from(step), 0.3 * f64::from(step)]).collect();
    let field = fitted(plain(2), &line, bowl);
    line.iter().for_each(|point| assert_near(value(&field, point).unwrap(), bowl(point), 0.0));
    assert_eq!(value(&field, &[1.0, 1.0]), None);
    assert_near(integral(from_ref(&field), VALUE, &Test::always()).size, 0.0, 0.0);
    let mut values = [1.0, 3.0].into_iter();
    assert_near(value(&fitted(plain(3), &[[1.0, 2.0]; 2], |_| values.next().unwrap()), &[1.0, 2.0]).unwrap(), 2.0, 0.0);
}

#[test]
fn the_standard_error_of_a_level_is_that_of_a_mean() {
    let sample = fitted(plain(0), &lattice(2), |[x, _]| 2.0 * x).read(&[0.5, 0.5]).unwrap();
    assert_near(sample.noise.unwrap(), (4.0f64 / 3.0).sqrt(), 0.0);
    assert_near(sample.error.unwrap(), (1.0f64 / 3.0).sqrt(), 0.0);
    assert!(!sample.observed);
}

#[test]
fn a_robust_fit_ignores_outliers() {
    let faulty = |point: &[f64; 2]| if point[0] > 7.0 { 120.0 } else { bowl(point) };
    let field = fitted(Regression { robust: true, ..plain(2) }, &scattered(200, 2), faulty);
    assert_near(value(&field, &[9.0, 0.0]).unwrap(), bowl(&[9.0, 0.0]), 0.0);
}

#[test]
fn a_boundary_belongs_to_the_piece_above_it() {
    let step = |&[x, _]: &[f64; 2]| if x < 2.0 { 1.0 } else { 5.0 };
    let field = fitted(Regression { cuts: Cuts::Every(vec![2.0, 2.0]), ..plain(0) }, &lattice(5), step);
    assert_eq!(field.pieces(), 4);
    [1.99, 2.0, 4.0].into_iter().for_each(|x| assert_near(value(&field, &[x, 1.0]).unwrap(), step(&[x, 1.0]), 0.0));
    for (x, expected) in [(0.0, 4.0), (2.0, 20.0), (4.0, 20.0), (4.1, 0.0)] {
        assert_near(integral(from_ref(&field), VALUE, &equal(X, x)).value, expected, 0.0);
    }
}

#[test]
fn pieces_split_until_they_meet_the_bound_and_leave_no_holes() {
    let wavy = |&[x, y]: &[f64; 2]| (x / 2.0).sin() * (y / 3.0).cos();
    let points = scattered(1500, 3);
    for (degree, robust) in [(0, false), (1, true), (2, false)] {
        let field = fitted(Regression { cuts: Cuts::MaxError(0.05), robust, ..plain(degree) }, &points, wavy);
        let misses = points.iter().filter(|point| (value(&field, *point).unwrap() - wavy(point)).abs() > 0.05).count();
        assert!(misses <= if robust { points.len() / 20 } else { 0 });
        scattered(500, 4).iter().for_each(|point| assert_near(value(&field, point).unwrap(), wavy(point), 0.7));
        assert_near(integral(from_ref(&field), VALUE, &Test::always()).size, 400.0, 0.0);
    }
    assert_eq!(fitted(Regression { cuts: Cuts::MaxError(0.05), ..plain(2) }, &points, bowl).pieces(), 1);
}

#[test]
fn a_function_is_given_on_boxes_that_must_not_overlap() {
    let given = |starts: [f64; 2]| {
        let columns = [starts, [0.0, 0.0], [1.0, 2.0], [1.0, 1.0], [4.0, 8.0]].map(Vec::from);
        Field::given(2, &(Formula::Value(2) * X * Y), &columns, &Context::default())
    };
    let field = Arc::new(Field::decode(&given([0.0, 1.0]).unwrap()).unwrap());
    assert_near(value(&field, &[1.0, 0.5]).unwrap(), 4.0, 0.0);
    assert_near(integral(from_ref(&field), VALUE, &Test::always()).value, 7.0, 0.0);
    assert!(given([0.0, 0.5]).unwrap_err().to_string().contains("two rows"));
}

#[test]
fn bytes_that_are_cut_short_are_refused() {
    for recipe in [Recipe::Fit(plain(1)), Recipe::Interpolate(LINEAR)] {
        let columns = [vec![0.0, 1.0, 0.0], vec![0.0, 0.0, 1.0]];
        let bytes = recipe.fit(&columns, &[1.0, 2.0, 3.0], &Context::default()).unwrap();
        assert!((0..bytes.len()).all(|length| Field::decode(&bytes[..length]).is_err()));
    }
}

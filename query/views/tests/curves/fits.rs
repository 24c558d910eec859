use markhive_types::time::SECOND;
use markhive_views::least_squares::LeastSquares;

use super::*;

const WHOLE: Cuts = Cuts::At(Vec::new());

#[test]
fn three_points_give_their_line_and_its_root() {
    let mut line = signal(fitted(1, WHOLE, false), &[(1.0, 5.0), (2.0, 7.0), (3.0, 9.0)]);
    assert_near(value(&mut line, 2.5).unwrap(), 8.0, 1e-14);
    assert_eq!(spans(&line, &is(VALUE, Relation::Equal, 5.0)), [(1.0, 1.0)]);
    assert_eq!(spans(&line, &is(VALUE, Relation::Equal, 9.0)), [(3.0, 3.0)]);
    assert_eq!(value(&mut line, 0.5), None);
}

#[test]
fn a_line_has_the_textbook_standard_error() {
    let points = wave(2, 40);
    let mut line = signal(fitted(1, WHOLE, false), &points);
    let (count, sum) = (points.len() as f64, |term: &dyn Fn(&(f64, f64)) -> f64| points.iter().map(term).sum::<f64>());
    let (x_mean, y_mean) = (sum(&|point| point.0) / count, sum(&|point| point.1) / count);
    let spread = sum(&|(x, _)| (x - x_mean).powi(2));
    let slope = sum(&|(x, y)| (x - x_mean) * y) / spread;
    let noise = (sum(&|(x, y)| (y - y_mean - slope * (x - x_mean)).powi(2)) / (count - 2.0)).sqrt();
    for &(x, _) in &points {
        let found = sample(&mut line, x).unwrap();
        assert_near(found.value, y_mean + slope * (x - x_mean), 1e-12);
        assert_near(found.noise.unwrap(), noise, 1e-12);
        assert_near(found.error.unwrap(), noise * (1.0 / count + (x - x_mean).powi(2) / spread).sqrt(), 1e-12);
    }
}

#[test]
fn unix_times_cost_no_accuracy() {
    let truth =
        |second: i64| (0..6).fold(0.0, |sum, power| sum * (second as f64 / 300.0 - 1.0) + f64::from(power) - 2.5);
    let number = |second: i64| At::of_number((1_700_000_000 + second) as f64);
    let time = |second: i64| At((1_700_000_000 + second) * SECOND + 1);
    for (axis, at) in [(Axis::Number, &number as &dyn Fn(i64) -> At), (Axis::Time, &time)] {
        let points = (0..=600).step_by(3).map(|second| (at(second), truth(second)));
        let mut curve = Held::fit(Recipe { axis, ..fitted(5, WHOLE, false) }, points).unwrap().signal();
        (0..=600).for_each(|second| {
            assert_near(curve.read(0, &[at(second)]).unwrap()[0].unwrap().value, truth(second), 1e-11)
        });
    }
}

#[test]
fn a_term_that_others_determine_is_dropped() {
    let (mut full, mut reduced) = (LeastSquares::new(4), LeastSquares::new(3));
    for (x, y) in wave(3, 50) {
        full.add(&[1.0, x, 0.3 * x - 7.0, x * x], y);
        reduced.add(&[1.0, x, x * x], y);
    }
    let (full, reduced) = (full.solve(), reduced.solve());
    assert_eq!((full.rank, full.coefficients[2]), (3, 0.0));
    let (long, short) = ([1.0, -15.0, -11.5, 225.0], [1.0, -15.0, 225.0]);
    assert_near(full.value(&long), reduced.value(&short), 1e-10);
    assert_near(full.standard_error(&long).unwrap(), reduced.standard_error(&short).unwrap(), 1e-10);

    let mut two = signal(fitted(3, WHOLE, false), &[(0.0, 1.0), (0.0, 3.0), (2.0, 4.0)]);
    assert_near(value(&mut two, 1.0).unwrap(), 3.0, 1e-12);
}

#[test]
fn given_pieces_meet_at_their_cuts_but_stay_near_their_readings() {
    let points = [(1.0, 1.0), (4.0, 4.0), (6.0, 0.0), (9.0, -6.0), (10.0, 5.0), (10.1, 6.0), (22.0, 0.0), (24.0, 0.0)];
    for cuts in [Cuts::Every(5.0), Cuts::At([5.0, 10.0, 15.0, 20.0].map(At::of_number).into())] {
        let mut curve = signal(fitted(1, cuts, false), &points);
        assert_eq!(spans(&curve, &Test::always()), [(1.0, 10.1), (20.0, 24.0)]);
        [(4.5, 4.5), (5.0, 2.0), (10.0, 5.0)]
            .iter()
            .for_each(|&(x, y)| assert_near(value(&mut curve, x).unwrap(), y, 1e-12));
    }
    let tenths: Vec<_> = (0..50).map(|count| (f64::from(count) / 10.0, f64::from(count))).collect();
    let mut steps = signal(fitted(0, Cuts::Every(0.1), false), &tenths);
    tenths.iter().for_each(|&(x, y)| assert_eq!(value(&mut steps, x), Some(y)));
}

#[test]
fn an_error_bound_holds_at_every_reading() {
    let points = wave(4, 3000);
    for (degree, bound) in [(0, 0.5), (1, 0.4), (2, 0.05), (3, 0.5)] {
        let readings = points.iter().map(|&(x, y)| (At::of_number(x), y));
        let held = Held::fit(fitted(degree, Cuts::MaxError(bound), false), readings).unwrap();
        let mut curve = held.signal();
        points.iter().for_each(|&(x, y)| assert_near(value(&mut curve, x).unwrap(), y, bound));
        assert_eq!(spans(&curve, &Test::always()), [(points[0].0, points[2999].0)]);
        assert!(degree < 3 || held.blocks.concat().len() < 4000, "a loose bound needs few pieces");
    }
}

#[test]
fn a_robust_fit_ignores_outliers() {
    let truth = |x: f64| 20.0 + 0.1 * x - 0.002 * x * x;
    for seed in 0..10 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut points = |is_faulty: fn(u32) -> bool| -> Vec<_> {
            let reading = |x| if is_faulty(x) { 122.0 } else { truth(f64::from(x)) + random.random_range(-0.1..0.1) };
            (0..300).map(f64::from).zip((0..300).map(reading)).collect()
        };
        let (dying, spiky) = (points(|x| x >= 210), points(|x| x % 17 == 3));
        for (points, cuts) in [(&dying, WHOLE), (&spiky, Cuts::Every(100.0)), (&spiky, Cuts::MaxError(0.3))] {
            let mut curve = signal(fitted(2, cuts, true), points);
            (0..210).map(f64::from).for_each(|x| assert_near(value(&mut curve, x).unwrap(), truth(x), 0.1));
        }
    }
    let step: Vec<_> = (0..100).map(|x| (f64::from(x), if x < 61 { 0.0 } else { 10.0 })).collect();
    let mut curve = signal(fitted(1, Cuts::MaxError(0.1), true), &step);
    step.iter().for_each(|&(x, y)| assert_near(value(&mut curve, x).unwrap(), y, 0.1));
}

#[test]
fn given_functions_may_touch_but_not_overlap() {
    let line = Formula::Value(0) * Formula::Variable + Formula::Value(1);
    let road = |segments: &[[f64; 4]]| {
        let readings = segments.iter().flat_map(|&[from, to, slope, intercept]| {
            let (from, to) = (At::of_number(from), At::of_number(to));
            line.piece(Axis::Number, from, to, 1, &[slope, intercept]).unwrap().into_iter().map(move |own| (from, own))
        });
        Held::fit(recipe(Method::Given { degree: 1 }), readings).map(|held| held.signal())
    };
    let mut curve =
        road(&[[-2.0, 2.0, 1.0, 0.0], [2.0, 3.0, 0.0, 7.0], [2.0, 3.0, 0.0, 7.0], [5.0, 6.0, -1.0, 6.0]]).unwrap();
    assert_eq!([-1.0, 2.0, 4.0, 6.0].map(|x| value(&mut curve, x)), [Some(-1.0), Some(7.0), None, Some(0.0)]);
    assert_eq!(whole(&mut curve).integral, 7.5);
    let error = road(&[[0.0, 2.0, 1.0, 0.0], [1.0, 3.0, 0.0, 7.0]]).err().unwrap();
    assert!(error.to_string().contains("just after 1"), "{error}");
}

use Relation::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
use markhive_views::polynomial::Polynomial;

use super::*;

#[test]
fn a_track_crosses_a_rectangle_inside_its_gap() {
    let along = |from, to| signal(through(Interpolation::Linear), &[(0.0, from), (100.0, to)]);
    let track = along(0.0, 10.0).join(along(0.0, 20.0)).unwrap();
    let within = |value, from, to| {
        [(GreaterOrEqual, from), (LessOrEqual, to)].map(|(how, level)| is(Formula::Value(value), how, level))
    };
    assert_eq!(spans(&track, &Test::All([within(0, 2.5, 7.5), within(1, 10.0, 30.0)].concat())), [(50.0, 75.0)]);
    assert_eq!(spans(&track, &Test::All([within(0, 0.0, 5.0), within(1, 10.0, 30.0)].concat())), [(50.0, 50.0)]);
    let [(0.0, end)] = spans(&track, &is(VALUE.power(2) + Formula::Value(1).power(2), Less, 20.0))[..] else {
        panic!()
    };
    assert_near(end, 20.0, 1e-12);
}

#[test]
fn touching_a_level_is_a_point_and_resting_on_it_an_interval() {
    let points = [(0.0, 0.1), (0.7, 0.3), (1.1, 0.1), (2.0, 0.3), (3.0, 0.3), (4.0, 0.7)];
    for kind in [Interpolation::Linear, Interpolation::Cubic] {
        let mut curve = signal(through(kind), &points);
        assert_eq!(spans(&curve, &is(VALUE, Equal, 0.3)), [(0.7, 0.7), (2.0, 3.0)]);
        assert_eq!(spans(&curve, &is(VALUE, Greater, 0.3)), [(3.0, 4.0)]);
        assert_eq!(spans(&curve, &is(VALUE, NotEqual, 0.3)), [(0.0, 0.7), (0.7, 2.0), (3.0, 4.0)]);
        assert_near(curve.summarize(&Formula::Variable, &is(VALUE, Equal, 0.1)).unwrap().mean().unwrap(), 0.55, 1e-15);
    }
    let bowl: Vec<_> = (0..9).map(f64::from).map(|x| (x, (x - 3.3).powi(2) + 1.0)).collect();
    let mut bowl = signal(fitted(2, Cuts::At(Vec::new()), false), &bowl);
    let [(start, end)] = spans(&bowl, &is(VALUE, LessOrEqual, 1.0))[..] else { panic!("it touches once") };
    assert_eq!(start, end);
    assert_near(start, 3.3, 1e-12);
    assert_near(whole(&mut bowl).least.unwrap().value, 1.0, 1e-12);
}

#[test]
fn finds_every_root_of_a_product() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(5);
    for degree in 1..=10 {
        let roots: Vec<_> = (0..degree).map(|root| f64::from(root - 4) + random.random_range(0.0..0.9)).collect();
        let product = roots.iter().fold(Polynomial::new(&[0.7]), |all, root| all * Polynomial::new(&[-root, 1.0]));
        let found = product.roots(-10.0, 10.0);
        assert_eq!(found.len(), roots.len());
        found.iter().zip(&roots).for_each(|(&found, &root)| assert_near(found, root, 1e-9));
    }
}

#[test]
fn outlines_spare_the_blocks() {
    let points = (0..10_000).map(|x| (At::of_number(f64::from(x)), f64::from(x)));
    let held = Held::fit(through(Interpolation::Linear), points).unwrap();
    assert_eq!(whole(&mut held.signal()).mean(), Some(4999.5));
    assert_eq!(held.reads.swap(0, Ordering::Relaxed), 0);
    assert_eq!(spans(&held.signal(), &is(VALUE, Greater, 7000.5)), [(7000.5, 9999.0)]);
    assert_eq!(held.reads.swap(0, Ordering::Relaxed), 1);
    assert_eq!(held.signal().summarize(&-VALUE, &between(10.0, 9000.0)).unwrap().mean(), Some(-4505.0));
    assert_eq!(held.reads.swap(0, Ordering::Relaxed), 2);
    let error = held.signal().summarize(&VALUE.power(17), &Test::always()).unwrap_err();
    assert!(error.to_string().contains("degree 17"), "{error}");
}

fn random_formula(random: &mut Xoshiro256PlusPlus) -> Formula {
    match random.random_range(0..6) {
        0 => VALUE - Formula::Value(1),
        1 => VALUE * Formula::Value(1) * Formula::Constant(0.2),
        2 => VALUE + Formula::Variable * Formula::Constant(0.01),
        3 => Formula::Constant(1.0) - Formula::Value(1),
        _ => VALUE,
    }
}

fn random_test(random: &mut Xoshiro256PlusPlus, depth: u32) -> Test {
    let relation = [Less, LessOrEqual, Greater, GreaterOrEqual, NotEqual][random.random_range(0..5)];
    let choice = random.random_range(if depth == 0 { 0..3 } else { 1..7 });
    let mut parts = || (0..2).map(|_| random_test(random, depth - 1)).collect::<Vec<_>>();
    match choice {
        0 => Test::Variable(relation, At::of_number(random.random_range(-40.0..260.0))),
        1 | 2 => is(random_formula(random), relation, random.random_range(-4.0..4.0)),
        3 | 4 => Test::All(parts()),
        5 => Test::Any(parts()),
        _ => Test::Not(Box::new(random_test(random, depth - 1))),
    }
}

fn evaluate(formula: &Formula, x: f64, values: [f64; 2]) -> f64 {
    match formula {
        Formula::Constant(constant) => *constant,
        Formula::Variable => x,
        Formula::Value(place) => values[*place],
        Formula::Sum(a, b) => evaluate(a, x, values) + evaluate(b, x, values),
        Formula::Product(a, b) => evaluate(a, x, values) * evaluate(b, x, values),
        Formula::Power(base, exponent) => evaluate(base, x, values).powi(*exponent as i32),
    }
}

fn passes(test: &Test, x: f64, values: [f64; 2]) -> bool {
    let (difference, relation) = match test {
        Test::Compare(formula, relation) => (evaluate(formula, x, values), relation),
        Test::Variable(relation, at) => (x - Axis::Number.number(*at), relation),
        Test::All(tests) => return tests.iter().all(|test| passes(test, x, values)),
        Test::Any(tests) => return tests.iter().any(|test| passes(test, x, values)),
        Test::Not(test) => return !passes(test, x, values),
    };
    match relation {
        Less | LessOrEqual => difference < 0.0,
        Greater | GreaterOrEqual => difference > 0.0,
        Equal | NotEqual => *relation == NotEqual,
    }
}

#[test]
fn the_algebra_agrees_with_a_fine_grid() {
    const STEP: f64 = 0.002;
    let kinds = [Interpolation::Previous, Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic];
    let fits = [fitted(2, Cuts::Every(7.0), false), fitted(1, Cuts::MaxError(0.35), false)];
    let recipes = [&kinds.map(through)[..], &fits].concat();
    let xs: Vec<_> = (0..150_000).map(|step| -30.0 + (f64::from(step) + 0.37) * STEP).collect();
    let grid: Vec<_> = xs.iter().copied().map(At::of_number).collect();
    for seed in 0..36 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let [first, second] = [seed % 6, seed / 6].map(|kind| {
            let recipe = Recipe { max_gap: random.random_bool(0.5).then_some(2.0), ..recipes[kind as usize].clone() };
            signal(recipe, &wave(random.random(), 1300))
        });
        let mut both = first.join(second).unwrap();
        let columns = [0, 1].map(|value| both.read(value, &grid).unwrap());
        let values = |step: usize| Some([columns[0][step]?.value, columns[1][step]?.value]);
        for _ in 0..4 {
            let (test, formula) = (random_test(&mut random, 2), random_formula(&mut random));
            let (found, summary) = (spans(&both, &test), both.summarize(&formula, &test).unwrap());
            let mut taken = Vec::new();
            for (step, &x) in xs.iter().enumerate() {
                let values = values(step).filter(|&values| passes(&test, x, values));
                let span = found.get(found.partition_point(|span| span.1 < x));
                assert_eq!(span.is_some_and(|span| span.0 <= x), values.is_some(), "seed {seed}, at {x}: {test:?}");
                taken.extend(values.map(|values| evaluate(&formula, x, values)));
            }
            assert_near(summary.length, found.iter().map(|(start, end)| end - start).sum(), 1e-9);
            let edges = STEP * (found.len() as f64).sqrt();
            assert_near(summary.integral, STEP * taken.iter().sum::<f64>(), 0.05 + 10.0 * edges);
            let extremes = summary.least.zip(summary.greatest).map(|(least, greatest)| least.value..=greatest.value);
            assert!(
                taken.iter().all(|value| extremes
                    .as_ref()
                    .is_some_and(|range| { (range.start() - 1e-9..=range.end() + 1e-9).contains(value) })),
                "seed {seed}"
            );
        }
    }
}

use Interpolation::{Cubic, Linear, Nearest, Previous};

use super::*;

#[test]
fn the_cubic_is_scipys_pchip() {
    let points = [(0.0, 0.0), (1.0, 1.0), (1.5, -4.0), (4.0, -4.0), (5.0, 2.0), (7.0, 2.5), (7.2, 9.0), (9.0, 9.1)];
    let mut curve = signal(Recipe { extrapolates: true, ..through(Cubic) }, &points);
    let inside = [(0.3, 0.657), (1.2, -0.76), (3.0, -4.0), (4.4, -1.9393267326732646), (7.1, 5.763182475425246)];
    for (x, expected) in inside.into_iter().chain([(8.0, 9.07900197365932), (-0.5, -2.375), (10.0, 9.103667401634782)])
    {
        assert_near(value(&mut curve, x).unwrap(), expected, 1e-12);
    }
    assert_near(whole(&mut curve).integral, 10.890086980775761, 1e-12);
    let [(root, _)] = spans(&curve, &is(VALUE, Relation::Equal, 2.2))[..] else { panic!("there is one root") };
    assert_near(root, 5.803393593672554, 1e-12);
}

#[test]
fn each_method_between_and_beyond_its_readings() {
    let points = [(0.0, 1.0), (2.0, 2.0), (2.0, 4.0), (6.0, 11.0)];
    let xs = [-1.0, 0.0, 1.0, 1.5, 2.0, 6.0, 7.0];
    for (kind, expected, integral) in [
        (Previous, [1.0, 1.0, 1.0, 1.0, 3.0, 11.0, 11.0], 14.0),
        (Nearest, [1.0, 1.0, 1.0, 3.0, 3.0, 11.0, 11.0], 32.0),
        (Linear, [0.0, 1.0, 2.0, 2.5, 3.0, 11.0, 13.0], 32.0),
    ] {
        let mut plain = signal(through(kind), &points);
        let mut longer = signal(Recipe { extrapolates: true, ..through(kind) }, &points);
        for (x, expected) in xs.into_iter().zip(expected) {
            let found = sample(&mut longer, x).unwrap();
            assert_eq!((found.value, found.observed), (expected, [0.0, 2.0, 6.0].contains(&x)), "{kind:?} at {x}");
            assert_eq!(value(&mut plain, x), (0.0..=6.0).contains(&x).then_some(expected));
        }
        assert_eq!((whole(&mut plain).integral, whole(&mut longer).integral), (integral, integral));
        assert_eq!(plain.summarize(&VALUE, &between(-5.0, 9.0)).unwrap().length, 6.0);
        assert_eq!(longer.summarize(&VALUE, &between(-5.0, 9.0)).unwrap().length, 14.0);
    }
}

#[test]
fn a_long_gap_is_left_open() {
    let points = [(0.3, 1.0), (0.4, 3.0), (5.0, 9.0), (8.0, 1.0), (8.1, 1.0)];
    for kind in [Previous, Nearest, Linear, Cubic] {
        let mut curve = signal(Recipe { max_gap: Some(0.1), extrapolates: true, ..through(kind) }, &points);
        assert_eq!(spans(&curve, &Test::always()), [(0.3, 0.4), (5.0, 5.0), (8.0, 8.1)]);
        assert_eq!([2.0, 5.0, 8.15, 8.3].map(|x| value(&mut curve, x)), [None, Some(9.0), Some(1.0), None]);
        assert_eq!(whole(&mut curve).greatest.unwrap().value, 9.0);
    }
    assert_eq!(whole(&mut signal(through(Cubic), &[(1.0, 7.0)])).mean(), Some(7.0));
    assert_eq!(whole(&mut signal(through(Cubic), &[])).mean(), None);
}

#[test]
fn the_edges_of_blocks_change_nothing() {
    let points = wave(1, 1500);
    for kind in [Previous, Nearest, Linear, Cubic] {
        let recipe = Recipe { max_gap: Some(1.0), ..through(kind) };
        let mut curve = signal(recipe.clone(), &points);
        for near in points.windows(4) {
            let x = near[1].0 + 0.4 * (near[2].0 - near[1].0);
            assert_eq!(value(&mut curve, x), value(&mut signal(recipe.clone(), near), x));
            assert_eq!(value(&mut curve, near[1].0), Some(near[1].1));
        }
    }
}

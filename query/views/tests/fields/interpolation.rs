use super::*;

fn plane(&[x, y]: &[f64; 2]) -> f64 {
    1.0 + 2.0 * x - 3.0 * y
}

fn distance(a: &[f64; 2], b: &[f64; 2]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// Rounding leaves its sides not quite straight.
fn turned_lattice() -> Vec<[f64; 2]> {
    lattice(8).iter().map(|[x, y]| [0.6 * x - 0.8 * y + 0.1, 0.8 * x + 0.6 * y - 0.7]).collect()
}

#[test]
fn linear_interpolation_reproduces_a_plane_inside_the_hull() {
    let sites = scattered(100, 1);
    let field = interpolated(LINEAR, &sites, plane);
    scattered(300, 2).iter().for_each(|point| assert_near(value(&field, point).unwrap(), plane(point), 0.0));
    assert!(field.read(&sites[9]).unwrap().observed && !field.read(&[0.0, 0.0]).unwrap().observed);
    assert_eq!(value(&field, &[10.001, 0.0]), None);
    let whole = integral(from_ref(&field), VALUE, &Test::always());
    assert_near(whole.value, 400.0, 0.0);
    assert_eq!(whole.error, 0.0);
}

#[test]
fn nearest_agrees_with_a_search_of_every_site() {
    let sites = scattered(60, 3);
    let nearest = |point: &[f64; 2]| sites.iter().min_by(|a, b| distance(a, point).total_cmp(&distance(b, point)));
    for (interpolator, reach) in [
        (NEAREST, 1.0),
        (Interpolator { max_gap: Some(100.0), ..NEAREST }, 1.0),
        (Interpolator { extrapolates: true, ..NEAREST }, 5.0),
    ] {
        let field = interpolated(interpolator, &sites, plane);
        for point in scattered(500, 4).iter().map(|point: &[f64; 2]| point.map(|x| x * reach)) {
            assert_eq!(value(&field, &point), nearest(&point).map(plane));
        }
        assert_near(integral(from_ref(&field), VALUE, &Test::always()).size, 400.0, 1e-7);
    }
}

#[test]
fn a_cell_that_only_touches_a_region_is_not_in_it() {
    let field = interpolated(NEAREST, &lattice(4), |[x, _]| *x);
    let peak = surveyor(&below(X, 1.5), 1e-4, VALUE).extreme(true, from_ref(&field), &Context::default());
    assert_eq!(peak.unwrap().unwrap().value, 1.0);
    assert_near(integral(from_ref(&field), VALUE, &equal(VALUE, 1.0)).size, 3.0, 0.0);
    assert_near(integral(from_ref(&field), VALUE, &equal(X, 1.5)).size, 3.0, 0.0);
    assert_near(integral(from_ref(&field), VALUE, &below(VALUE, 1.0)).size, 1.5, 0.0);
}

#[test]
fn a_gap_leaves_out_long_triangles_but_not_their_readings() {
    let sites = [lattice(3), vec![[9.0, 1.0]]].concat();
    for interpolator in [LINEAR, NEAREST] {
        let field = interpolated(Interpolator { max_gap: Some(1.5), ..interpolator }, &sites, plane);
        assert_near(integral(from_ref(&field), VALUE, &Test::always()).size, 4.0, 0.0);
        assert_eq!((value(&field, &[3.0, 1.0]), value(&field, &[9.0, 1.0])), (None, Some(16.0)));
    }
}

#[test]
fn readings_at_one_point_count_as_their_mean() {
    let mut values = [1.0, 2.0, 6.0].into_iter();
    let field = interpolated(LINEAR, &[[0.0, 1.0], [-0.0, 1.0], [0.0, 1.0]], |_| values.next().unwrap());
    assert_eq!((value(&field, &[0.0, 1.0]), value(&field, &[0.0, 1.1])), (Some(3.0), None));
}

#[test]
fn collinear_readings_give_values_on_their_line() {
    for (dx, dy) in [(0.1, 0.3), (0.0, 0.7), (1.0, 0.0), (0.1, -0.7)] {
        let at = |step: f64| [5.0 + dx * step, dy * step];
        let sites: Vec<_> = (0..20).map(|step| at(f64::from(step))).collect();
        let squares = |point: &[f64; 2]| (distance(point, &sites[0]) / dx.hypot(dy)).powi(2);
        let (linear, nearest) = (interpolated(LINEAR, &sites, squares), interpolated(NEAREST, &sites, squares));
        assert_near(value(&linear, &at(3.25)).unwrap(), 10.75, 0.0);
        assert_near(value(&nearest, &at(3.25)).unwrap(), 9.0, 0.0);
        let beside = [at(3.25)[0] + dy, at(3.25)[1] - dx];
        assert_eq!((value(&linear, &beside), value(&nearest, &beside)), (None, None));
        let field = interpolated(Interpolator { extrapolates: true, ..LINEAR }, &sites, squares);
        assert_near(value(&field, &beside).unwrap(), 10.75, 0.0);
        assert_near(value(&field, &at(30.0)).unwrap(), 361.0, 0.0);
    }
}

#[test]
fn extrapolation_takes_the_value_at_the_nearest_point_of_the_hull() {
    let wavy = |&[x, y]: &[f64; 2]| x.sin() + y.cos();
    let inside = interpolated(LINEAR, &turned_lattice(), wavy);
    let field = interpolated(Interpolator { extrapolates: true, ..LINEAR }, &turned_lattice(), wavy);
    for [x, y] in scattered(1000, 5) {
        let [u, v] =
            [0.6 * (x - 0.1) + 0.8 * (y + 0.7), 0.6 * (y + 0.7) - 0.8 * (x - 0.1)].map(|at| at.clamp(0.0, 7.0));
        let nearest = [0.6 * u - 0.8 * v + 0.1, 0.8 * u + 0.6 * v - 0.7];
        assert_near(value(&field, &[x, y]).unwrap(), value(&inside, &nearest).unwrap(), 0.0);
    }
    let square = Test::All(vec![between(X, -20.0, 20.0), between(Y, -20.0, 20.0)]);
    assert_near(integral(from_ref(&field), VALUE, &square).size, 1600.0, 0.0);
    assert_near(integral(from_ref(&inside), VALUE, &Test::always()).size, 49.0, 0.0);
}

//! Every window with every kind of query, on seeded random streams.

use std::fmt::Debug;

use crate::definition::Window::{self, Now, Range, Rows, Slide, Unbounded};
use crate::definition::{Query, Tuple, Values, sessions};
use crate::harness::{KINDS, Line, Row, random_rows, run};

const OPERATORS: [&str; 3] = ["ISTREAM", "DSTREAM", "RSTREAM"];
const WINDOWS: [Window; 11] = [
    Unbounded,
    Now,
    Range(6),
    Slide(5, 5),
    Slide(12, 3),
    Slide(7, 3),
    Slide(2, 5),
    Rows { by_key: false, count: 4, range: None },
    Rows { by_key: true, count: 1, range: None },
    Rows { by_key: true, count: 3, range: None },
    Rows { by_key: true, count: 2, range: Some(9) },
];

/// A select list, what follows WHERE, and their meaning. `a` is the first table, and `z` the last.
type Select = (&'static str, &'static str, fn(&[Tuple]) -> Vec<Values>);

const SELECTS: [Select; 8] = [
    ("a.k AS x, z.g AS y", "", |tuples| tuples.iter().map(pair).collect()),
    ("DISTINCT a.k AS x, z.g AS y", "", |tuples| distinct(tuples.iter().map(pair).collect())),
    ("count(*), sum(z.v), max(z.g)", "", |tuples| {
        vec![vec![tuples.len().to_string(), text(sum(tuples)), text(tuples.iter().filter_map(|it| last(it).g).max())]]
    }),
    ("a.k, count(z.v), avg(z.v), min(z.v), sum(z.g)", "GROUP BY a.k", |tuples| {
        let line = |group: Vec<Tuple>| {
            let (values, whole) = (values(&group), group.iter().filter_map(|it| last(it).g).reduce(|a, b| a + b));
            let (mean, least) = (sum(&group).map(|sum| sum / values.len() as f64), values.first().copied());
            vec![key(first(&group[0]).k), values.len().to_string(), text(mean), text(least), text(whole)]
        };
        groups(tuples, |tuple| first(tuple).k).into_iter().map(line).collect()
    }),
    (
        "z.g + 1 AS h, count(*) * 2 AS n, round(var_pop(z.v) * 720 + 0.123) AS spread",
        "GROUP BY h HAVING n > 2",
        |tuples| {
            let line = |group: Vec<Tuple>| {
                let (values, count) = (values(&group), values(&group).len() as f64);
                let squares = |mean: f64| values.iter().map(|value| (value - mean).powi(2)).sum::<f64>();
                let spread = sum(&group).map(|sum| (squares(sum / count) / count * 720.0 + 0.123).round());
                vec![text(last(&group[0]).g.map(|g| g + 1)), (2 * group.len()).to_string(), text(spread)]
            };
            groups(tuples, |tuple| last(tuple).g).into_iter().filter(|group| group.len() > 1).map(line).collect()
        },
    ),
    ("a.k, median(z.v), count(*), count(DISTINCT z.g)", "GROUP BY 1", |tuples| {
        let line = |group: Vec<Tuple>| {
            let kinds = distinct(group.iter().filter_map(|tuple| last(tuple).g).collect()).len();
            vec![key(first(&group[0]).k), text(median(&group)), group.len().to_string(), kinds.to_string()]
        };
        groups(tuples, |tuple| first(tuple).k).into_iter().map(line).collect()
    }),
    ("median(z.v)", "", |tuples| vec![vec![text(median(tuples))]]),
    ("DISTINCT count(*)", "GROUP BY a.k, z.g", |tuples| {
        distinct(groups(tuples, pair).iter().map(|group| vec![group.len().to_string()]).collect())
    }),
];

fn first(tuple: &Tuple) -> Row {
    tuple[0].unwrap()
}

fn last(tuple: &Tuple) -> Row {
    tuple[tuple.len() - 1].unwrap_or_default()
}

fn text(value: Option<impl Debug>) -> String {
    value.map_or("null".to_owned(), |value| format!("{value:?}"))
}

fn key(k: Option<&str>) -> String {
    k.unwrap_or("null").to_owned()
}

fn pair(tuple: &Tuple) -> Values {
    vec![key(first(tuple).k), text(last(tuple).g)]
}

fn values(tuples: &[Tuple]) -> Vec<f64> {
    let mut values: Vec<_> = tuples.iter().filter_map(|tuple| last(tuple).v).collect();
    values.sort_by(f64::total_cmp);
    values
}

fn sum(tuples: &[Tuple]) -> Option<f64> {
    values(tuples).into_iter().reduce(|a, b| a + b)
}

fn median(tuples: &[Tuple]) -> Option<f64> {
    let values = values(tuples);
    values.get(values.len() / 2).map(|upper| (upper + values[(values.len() - 1) / 2]) / 2.0)
}

fn distinct<T: Ord>(mut all: Vec<T>) -> Vec<T> {
    all.sort();
    all.dedup();
    all
}

fn groups<K: Ord>(tuples: &[Tuple], key: impl Fn(&Tuple) -> K) -> Vec<Vec<Tuple>> {
    let members = |wanted: K| tuples.iter().filter(|tuple| key(tuple) == wanted).cloned().collect();
    distinct(tuples.iter().map(&key).collect()).into_iter().map(members).collect()
}

fn alone(rows: &[Row]) -> Vec<Tuple> {
    rows.iter().map(|row| vec![Some(*row)]).collect()
}

fn join(left: Vec<Tuple>, right: &[Row], is_left: bool, on: impl Fn(&Tuple, &Row) -> bool) -> Vec<Tuple> {
    let joined = |tuple: Tuple| {
        let mut partners: Vec<_> = right.iter().filter(|row| on(&tuple, row)).map(|row| Some(*row)).collect();
        partners.extend((is_left && partners.is_empty()).then_some(None));
        partners.into_iter().map(move |partner| [&tuple[..], &[partner]].concat())
    };
    left.into_iter().flat_map(joined).collect()
}

fn only(mut tuples: Vec<Tuple>, passes: impl Fn(&Tuple) -> bool) -> Vec<Tuple> {
    tuples.retain(passes);
    tuples
}

fn equal<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
    a.is_some() && a == b
}

fn less<T: PartialOrd>(a: Option<T>, b: Option<T>) -> bool {
    a.is_some() && a < b
}

/// The stored table, with each weight as `g`.
fn kinds() -> Vec<Row> {
    KINDS.map(|(k, weight)| Row { k, g: Some(weight), ..Row::default() }).to_vec()
}

/// Checks the results against those expected, and that no batch size or save changes even their order.
fn check(statement: &str, rows: &[Row], mut expected: Vec<Line>) -> usize {
    let mut results = run(statement, rows, usize::MAX, 0.0);
    for (most, saves) in [(1, 0.02), (9, 0.2)] {
        assert_eq!(run(statement, rows, most, saves), results, "{statement}, in batches of {most}");
    }
    results.sort();
    expected.sort();
    let difference = results.iter().zip(&expected).find(|(result, expected)| result != expected);
    assert_eq!((difference, results.len()), (None, expected.len()), "{statement}");
    results.len()
}

/// `from` has a `{}` for each window. Of the operators and select lists, it takes each `stride`th pair.
fn check_from(
    from: &str,
    windows: &[(usize, Window)],
    meaning: &dyn Fn(&[Vec<Row>]) -> Vec<Tuple>,
    stride: usize,
) -> usize {
    let from = windows.iter().fold(from.to_owned(), |from, (_, window)| from.replacen("{}", &window.text(), 1));
    let seed = from.bytes().fold(0, |seed: u64, byte| seed.wrapping_mul(31).wrapping_add(byte.into()) % 1_000_003);
    let pairs = SELECTS.iter().flat_map(|select| OPERATORS.map(|operator| (select, operator)));
    let mut results = 0;
    for (seed, (&(list, grouping, select), operator)) in
        (seed..).zip(pairs).filter(|(seed, _)| (*seed as usize).is_multiple_of(stride))
    {
        let mut statement = format!("SELECT {operator}({list}) FROM {from} {grouping} ALLOW UNBOUNDED");
        if !from.contains(" z") {
            statement = statement.replace("z.", "a.");
        }
        let rows = random_rows(seed, 50);
        let expected = Query { operator, windows, from: meaning, select }.results(&rows);
        let is_pointless =
            operator == "DSTREAM" && windows.iter().all(|window| window.1 == Unbounded) && expected.is_empty();
        results += if is_pointless { 0 } else { check(&statement, &rows, expected) };
    }
    results
}

#[test]
fn one_stream() {
    for window in WINDOWS {
        assert!(check_from("s {} a", &[(0, window)], &|held| alone(&held[0]), 1) > 100);
    }
}

#[test]
fn a_filter_comes_after_the_window() {
    for window in WINDOWS {
        let keyed =
            |held: &[Vec<Row>]| only(alone(&held[0]), |it| first(it).k == Some("a") && less(Some(-1.0), first(it).v));
        assert!(check_from("s a {} WHERE k = 'a' AND v > -1", &[(0, window)], &keyed, 2) > 0);
        let listed = |held: &[Vec<Row>]| only(alone(&held[0]), |it| matches!(first(it).g, Some(0 | 2)));
        assert!(check_from("s {} AS a WHERE G IN (0, 2)", &[(0, window)], &listed, 2) > 0);
    }
}

#[test]
fn stored_tables() {
    let weighed = |tuples: Vec<Tuple>| tuples.into_iter().map(|it| vec![it[0], it[1], it[0]]).collect::<Vec<_>>();
    for window in WINDOWS {
        let inner = |held: &[Vec<Row>]| {
            weighed(join(alone(&held[0]), &kinds(), false, |it, kind| {
                equal(first(it).k, kind.k) && less(first(it).g, kind.g)
            }))
        };
        assert!(check_from("'kinds.csv' JOIN s {} a USING (k) WHERE g < weight", &[(0, window)], &inner, 4) > 0);
        let left = |held: &[Vec<Row>]| {
            let on = |it: &Tuple, kind: &Row| equal(first(it).k, kind.k) && less(first(it).g, kind.g);
            weighed(only(join(alone(&held[0]), &kinds(), true, on), |it| last(it).g != Some(2)))
        };
        let from = "s {} a LEFT JOIN 'kinds.csv' t ON t.k = a.k AND g < weight WHERE weight IS NULL OR weight <> 2";
        assert!(check_from(from, &[(0, window)], &left, 4) > 0);
    }
}

fn pairs_of_windows() -> impl Iterator<Item = (Window, Window)> {
    WINDOWS.into_iter().flat_map(|a| WINDOWS.map(|b| (a, b))).chain([(Slide(3, 3), Slide(12, 3))])
}

#[test]
fn inner_joins() {
    let meaning = |held: &[Vec<Row>]| {
        join(alone(&held[0]), &held[1], false, |it, z| {
            equal(first(it).k, z.k) && !less(z.v, first(it).v) && z.v.and(first(it).v).is_some()
        })
    };
    let check = |(a, z)| check_from("s {} a, u {} z WHERE z.k = a.k AND a.v <= z.v", &[(0, a), (1, z)], &meaning, 7);
    assert!(pairs_of_windows().filter(|&pair| pair != (Now, Now)).map(check).sum::<usize>() > 1000);
}

#[test]
fn self_joins() {
    let meaning =
        |held: &[Vec<Row>]| join(alone(&held[0]), &held[1], false, |it, z| equal(first(it).g, z.g) && z.k == Some("a"));
    let check = |(a, z)| check_from("s {} a JOIN s {} z ON a.g = z.g AND z.k = 'a'", &[(0, a), (0, z)], &meaning, 7);
    assert!(pairs_of_windows().map(check).sum::<usize>() > 1000);
}

#[test]
fn left_joins() {
    let meaning = |held: &[Vec<Row>]| {
        let on = |it: &Tuple, z: &Row| equal(first(it).k, z.k) && less(first(it).v, z.v) && z.g.is_some();
        only(join(alone(&held[0]), &held[1], true, on), |it| last(it).g != Some(1))
    };
    let from = "s {} a LEFT JOIN u {} z ON a.k = z.k AND a.v < z.v AND z.g IS NOT NULL WHERE coalesce(z.g, 0) <> 1";
    let check = |(a, z)| check_from(from, &[(0, a), (1, z)], &meaning, 7);
    assert!(pairs_of_windows().filter(|&pair| pair != (Now, Now)).map(check).sum::<usize>() > 1000);
}

#[test]
fn three_streams_and_a_table() {
    let meaning = |held: &[Vec<Row>]| {
        let two = join(alone(&held[0]), &held[1], true, |it, b| equal(first(it).g, b.g));
        let three = join(two, &held[2], false, |it, z| !equal(last(it).k, z.k) && equal(first(it).k, z.k));
        let all = join(three, &kinds(), false, |it, kind| equal(last(it).g, kind.g));
        all.into_iter().map(|it| vec![it[0], it[1], it[3], it[2]]).collect()
    };
    let from = "s {} a LEFT JOIN u {} b ON a.g = b.g JOIN s {} z ON a.k = z.k AND (b.k = z.k) IS NOT TRUE \
        JOIN 'kinds.csv' ON weight = z.g";
    let check = |place: usize| {
        let window = |offset: usize| WINDOWS[(place * offset + offset) % WINDOWS.len()];
        check_from(from, &[(0, window(1)), (1, window(2)), (0, window(5))], &meaning, 2)
    };
    assert!((0..WINDOWS.len()).map(check).sum::<usize>() > 500);
}

#[test]
fn session_windows() {
    for (seed, (list, grouping, select)) in (0..).zip(SELECTS) {
        let (list, grouping, rows) = (list.replace("z.", "a."), grouping.replace("z.", "a."), random_rows(seed, 120));
        let tuples = only(alone(&rows), |it| first(it).stream == 0 && less(Some(-2.0), first(it).v));
        for (limit, lengths) in [("", (4, 1000)), ("MAX 7", (4, 7)), ("MAX 3", (4, 3))] {
            let statement = |window| {
                format!("SELECT {list} FROM s [{window} SESSION 4 {limit}] a WHERE v > -2 {grouping} ALLOW UNBOUNDED")
            };
            assert!(check(&statement("PARTITION BY k"), &rows, sessions(&tuples, |row| row.k, lengths, select)) > 0);
            let group = |row: &Row| {
                let (has_k, has_g) = (
                    grouping.contains("a.k") || grouping.contains('1'),
                    grouping.contains("a.g") || grouping.contains(" h"),
                );
                (row.k.filter(|_| has_k), row.g.filter(|_| has_g))
            };
            assert!(check(&statement(""), &rows, sessions(&tuples, group, lengths, select)) > 0);
        }
    }
}

//! Timelines, against sums over every step.

use std::collections::BTreeMap;

use markhive_datasets::random::{Random, RngExt};
use rand::SeedableRng;

use crate::support::{Row, Sandbox, lines};

const STATES: [&str; 4] = ["a", "b", "c", "d"];

type Step = (i64, [f64; 4]);
type Steps = Vec<Step>;

/// Independent steps, with a few long gaps and stretches in which `d` is impossible.
fn draw(rng: &mut Random, count: usize) -> Steps {
    let mut time = rng.random_range(-1000..1000);
    let step = |number: usize| {
        time += if rng.random_bool(2e-4) { rng.random_range(500..20_000) } else { 1 };
        let mut weights = STATES.map(|_| rng.random_range(1..20) as f64);
        weights[3] *= f64::from((number / 700).is_multiple_of(5));
        (time, weights.map(|weight| weight / weights.iter().sum::<f64>()))
    };
    (0..count).map(step).collect()
}

fn import(sandbox: &Sandbox, entities: &[(&str, &[Step])]) {
    let rows = entities.iter().flat_map(|(entity, steps)| {
        steps.iter().map(move |(time, [a, b, c, d])| format!("{entity},{time},{a},{b},{c},{d}"))
    });
    sandbox.write("m.csv", lines("entity,time,a,b,c,d", rows));
    sandbox.run("import hive s --append --marginals m.csv --independent --max-gap 10");
}

/// Two entities in two segments, so that neither begins where a stored stretch does.
fn stream(seed: u64) -> (Sandbox, Steps) {
    let (sandbox, rng) = (Sandbox::new(), &mut Random::seed_from_u64(seed));
    let (first, second) = (draw(rng, 3000), draw(rng, 60_000));
    import(&sandbox, &[("x", &first[..1234]), ("y", &second[..45_678])]);
    import(&sandbox, &[("x", &first[1234..]), ("y", &second[45_678..])]);
    (sandbox, second)
}

fn by_point(rows: Vec<Row>) -> BTreeMap<(i64, i64), Vec<Row>> {
    let mut points = BTreeMap::<_, Vec<_>>::new();
    for row in rows {
        points.entry((row.number("start") as i64, row.number("end") as i64)).or_default().push(row);
    }
    points
}

fn within(steps: &Steps, (start, end): (i64, i64)) -> &[Step] {
    &steps[steps.partition_point(|step| step.0 < start)..steps.partition_point(|step| step.0 < end)]
}

#[test]
fn every_step_counts_in_one_point_at_any_zoom() {
    let (sandbox, steps) = stream(1);
    assert!(sandbox.files("hive").keys().any(|name| name.ends_with(".zoom")));
    let rng = &mut Random::seed_from_u64(2);
    for round in 0..24 {
        if round == 12 {
            sandbox.run("compact hive s --compress");
        }
        let length = [60_000, 30_000, 5000, 40][round % 4];
        let first = rng.random_range(0..=steps.len() - length);
        let (since, until, most) = (steps[first].0, steps[first + length - 1].0 + 1, [1, 3, 17, 100][round / 4 % 4]);
        let line = format!("timeline hive s --entity y --since {since} --until {until} --points {most}");
        let points = by_point(sandbox.rows(&line));
        assert!(points.len() <= most && (length > most || points.len() == length), "{line}");
        assert_eq!(points.keys().map(|&point| within(&steps, point).len()).sum::<usize>(), length, "{line}");
        for (&point, rows) in &points {
            assert!(point.1 - point.0 <= 2 * (until - since) / most as i64 + 1, "{line}: {point:?}");
            for (state, name) in STATES.iter().enumerate() {
                let own = within(&steps, point);
                let mean = own.iter().map(|step| step.1[state]).sum::<f64>() / own.len() as f64;
                let found = rows.iter().find(|row| row["state"] == **name).map_or(0.0, |row| row.number("p"));
                assert!((found - mean).abs() < 2e-6, "{line}: {name} at {point:?} is {found}, not {mean}");
            }
        }
    }
}

#[test]
fn a_long_step_has_its_own_point_and_shows_wherever_it_is_under_way() {
    let sandbox = Sandbox::new();
    // `b` holds for one step, from 50 to 1000.
    let steps = (0..=50).chain(1000..1050).map(|time| format!("{time},{}", if time == 50 { "0,1" } else { "1,0" }));
    sandbox.write("m.csv", lines("time,a,b", steps));
    sandbox.run("import hive s --marginals m.csv --independent --max-gap 5000");
    for period in ["--points 10", "--since 400 --until 500", "--since 400 --points 10"] {
        for (option, column, expected) in
            [("", "state", "b"), ("--best-path", "state", "b"), ("--pattern b", "time", "50")]
        {
            let points = by_point(sandbox.rows(format!("timeline hive s {period} {option}").trim()));
            let found: Vec<_> = points[&(50, 1000)].iter().map(|row| &row[column]).collect();
            assert!(points.len() <= 10 && found == [expected], "{period} {option}");
        }
    }
    assert!(sandbox.rows("timeline hive s --since 400 --until 400").is_empty());
}

#[test]
fn the_rarer_states_are_summed() {
    let (sandbox, _) = stream(3);
    for rows in by_point(sandbox.rows("timeline hive s --entity y --points 9 --top 3")).values() {
        assert!(rows.iter().all(|row| row["state"] != *"d"));
        assert!((rows.iter().map(|row| row.number("p")).sum::<f64>() - 1.0).abs() < 1e-5);
    }
}

#[test]
fn a_pattern_s_peaks_and_the_best_path_are_those_of_the_steps() {
    let (sandbox, steps) = stream(4);
    let matches = sandbox.rows("match hive s 'a d' --entity y --min-p 0.2");
    let matches: Vec<_> = matches.iter().map(|row| (row.number("time") as i64, row.number("p"))).collect();
    let points = by_point(sandbox.rows("timeline hive s --entity y --points 300 --pattern 'a d' --min-p 0.2"));
    for ((start, end), rows) in &points {
        let own = matches.iter().filter(|found| (start..end).contains(&&found.0));
        assert_eq!(rows[0].number("p"), own.clone().fold(0.0, |most, found| found.1.max(most)));
        match rows[0].number("p") {
            0.0 => assert_eq!(rows[0]["time"], *""),
            p => assert!(rows[0].number("skipped") < 1.0 && matches.contains(&(rows[0].number("time") as i64, p))),
        }
    }
    assert!(!matches.is_empty() && points.values().any(|rows| rows[0].number("skipped") == 1.0));

    let path = sandbox.sql("SELECT state FROM best_path('s') WHERE entity = 'y' ORDER BY time");
    let mut path = path.lines();
    for (point, rows) in by_point(sandbox.rows("timeline hive s --entity y --points 50 --best-path")) {
        let own: Vec<_> = path.by_ref().take(within(&steps, point).len()).collect();
        let count = |state: &str| own.iter().filter(|&&name| name == state).count();
        assert_eq!(Some(count(&rows[0]["state"])), STATES.map(count).into_iter().max());
    }
    assert_eq!(path.next(), None);
}

#[test]
fn damage_and_bad_options_are_named() {
    let (sandbox, _) = stream(5);
    sandbox.refuses("timeline hive s", &["2 entities", "--entity"]);
    sandbox.refuses("timeline hive s --entity y --points 20001", &["limit is 20000"]);
    sandbox.refuses("timeline hive s --entity y --pattern a --best-path", &["only one"]);
    assert!(sandbox.rows("timeline hive s --entity y --since 99999999").is_empty());
    for (name, mut bytes) in sandbox.files("hive").into_iter().filter(|(name, _)| name.ends_with(".zoom")) {
        bytes.iter_mut().step_by(50).for_each(|byte| *byte ^= 1);
        sandbox.write(&format!("hive/{name}"), bytes);
    }
    sandbox.refuses("timeline hive s --entity y --points 5", &["zoom summary is damaged"]);
    sandbox.refuses("verify hive", &["zoom summary is damaged"]);
}

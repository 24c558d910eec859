//! No answer of the original lies outside a lossy stream's bounds.

use std::collections::BTreeMap;

use markhive_datasets::random::{Random, RngExt, SeedableRng};
use markhive_engine::{Comparison, Condition, MarkovTable, MatchOptions, MatchSource, Per, Plan, Report, Value};
use markhive_types::Context;

use crate::worlds::{Answer, Fixture, TimedRun, World, random_pattern};
use crate::{ask, at_least, steady};

const STEP: &[&str] = &["entity", "time"];
const BUCKET: &[&str] = &["entity", "start"];
const P: [&str; 3] = ["lower", "p", "upper"];
const P_ANY: [&str; 3] = ["lower", "p_any", "upper"];
const EXPECTED: [&str; 3] = ["expected_lower", "expected", "expected_upper"];

/// Checks that each true value is within its row's bounds, or else is at most `left_out`. Returns the widest bounds.
#[track_caller]
fn check(
    found: &Answer,
    keys: &[&str],
    columns: [&str; 3],
    truth: &BTreeMap<String, f64>,
    left_out: f64,
    case: &str,
) -> f64 {
    let [lower, p, upper] = columns.map(|column| found.by(keys, column));
    for (key, &truth) in truth.iter().filter(|(key, _)| !p.contains_key(*key)) {
        assert!(truth <= left_out + 1e-12, "{key} is left out, but is {truth}, in {case}");
    }
    let width = |(key, p): (&String, &f64)| {
        let (bounds, truth) = (lower[key]..=upper[key], truth.get(key).copied().unwrap_or(0.0));
        let holds = bounds.contains(&truth) || (truth - 1.0).abs() < 1e-9 && bounds.contains(&1.0);
        assert!(holds && bounds.contains(p), "{key} is {truth} and about {p}, not in {bounds:?}, in {case}");
        upper[key] - lower[key]
    };
    p.iter().map(width).fold(0.0, f64::max)
}

#[test]
fn random_patterns_stay_within_their_bounds() {
    let mut widths = Vec::new();
    for seed in 0..60 {
        let (rng, fixture) = (&mut Random::seed_from_u64(seed), Fixture::default());
        let (states, steps) = (rng.random_range(2..7), [9, 60, 700][rng.random_range(0..3)]);
        let world = World::random(rng, 2, states, steps, 1);
        let cuts: &[i64] = if steps > 9 && seed % 3 == 0 { &[5] } else { &[] };
        let (original, epsilon) =
            (fixture.store_in_parts("s", &world, cuts), [1e-5, 1e-3, 0.03, 0.5][seed as usize % 4]);
        let lossy = fixture.lossy(epsilon);
        for _ in 0..8 {
            let (pattern, mut reference) = random_pattern(rng, &original);
            let (case, mut truth) = (format!("seed {seed}: {pattern}"), BTreeMap::new());
            // The reference gives up on a few patterns.
            let all: Option<Vec<_>> = world.runs.iter().map(|timed| reference.p(&timed.run)).collect();
            let Some(all) = all else { continue };
            for (TimedRun { entity, times, .. }, p) in world.runs.iter().zip(all) {
                truth.extend(times.iter().map(|time| format!("{entity},{time}")).zip(p));
            }
            let width = check(&ask(&lossy, &pattern, &at_least(0.0)), STEP, P, &truth, 0.0, &case);
            widths.extend((epsilon == 1e-3).then_some(width));

            let min_p = rng.random::<f64>().powi(2);
            let [first, others @ ..] =
                Plan::ALL.map(|plan| ask(&lossy, &pattern, &MatchOptions { plan, ..at_least(min_p) }));
            check(&first, STEP, P, &truth, min_p, &case);
            assert!(others.iter().all(|other| other.0 == first.0), "{case}");

            let top = ask(&lossy, &pattern, &MatchOptions { top: Some(5), ..MatchOptions::default() });
            let least_upper = top.numbers("upper").into_iter().flatten().fold(1.0, f64::min);
            check(&top, STEP, P, &truth, if top.0.num_rows() == 5 { least_upper } else { 0.0 }, &case);
            assert!(top.numbers("p").is_sorted_by(|a, b| a >= b), "{case}");

            let since = rng.random_range(0..steps as i64);
            truth.retain(|key, _| key.split_once(',').unwrap().1.parse::<i64>().unwrap() >= since);
            let late = MatchOptions { since: Some(since.to_string()), ..at_least(0.0) };
            check(&ask(&lossy, &pattern, &late), STEP, P, &truth, 0.0, &case);

            let per = [Per::All, "7".parse().unwrap()][rng.random_range(0..2)];
            let options = MatchOptions { per: Some(per), ..late };
            let [exact, found] = [&original, &lossy].map(|stream| ask(stream, &pattern, &options));
            assert_eq!(exact.0.num_rows(), found.0.num_rows(), "{case}");
            for columns in [P_ANY, EXPECTED] {
                check(&found, BUCKET, columns, &exact.by(BUCKET, columns[1]), 0.0, &case);
            }
        }
    }
    widths.sort_by(f64::total_cmp);
    assert!(widths[widths.len() * 9 / 10] < 0.02, "bounds are loose: {widths:?}");
}

#[test]
fn episodes_cover_the_originals_and_have_bounds() {
    let mut checked = 0;
    for seed in 0..12 {
        let (rng, fixture) = (&mut Random::seed_from_u64(seed), Fixture::default());
        let original = fixture.store("s", &World::random(rng, 2, 3, 60, 1));
        let lossy = fixture.lossy([1e-3, 0.03, 0.5][seed as usize % 3]);
        let spans = |answer: &Answer| {
            let [starts, ends] = ["start", "end"].map(|column| answer.integers(column).into_iter().flatten());
            answer.texts("entity").into_iter().zip(starts.zip(ends)).collect::<Vec<_>>()
        };
        for pattern in ["s0 s1", "s0 [^s1]* s2", "s1{3} | s2 $"] {
            let options = MatchOptions { report: Report::Episodes, ..at_least(rng.random_range(0.0..0.3)) };
            let [exact, found] = [&original, &lossy].map(|stream| ask(stream, pattern, &options));
            let (case, covers) = (format!("seed {seed}: {pattern}"), spans(&found));
            for (entity, (start, end)) in spans(&exact) {
                assert!(covers.iter().any(|(own, span)| *own == entity && span.0 <= start && end <= span.1), "{case}");
            }
            for (row, (entity, (start, end))) in covers.into_iter().enumerate() {
                let (entities, since, until) = (vec![entity], Some(start.to_string()), Some(end.to_string()));
                let whole = MatchOptions { entities, since, until, per: Some(Per::All), ..MatchOptions::default() };
                let truth = ask(&original, pattern, &whole);
                for columns in [P_ANY, EXPECTED] {
                    let [lower, p, upper] = columns.map(|column| found.numbers(column)[row]);
                    let bounds = lower..=upper;
                    assert!(bounds.contains(&p) && bounds.contains(&truth.numbers(columns[1])[0]), "{case}, row {row}");
                }
                checked += 1;
            }
        }
    }
    assert!(checked > 100, "{checked}");
}

#[test]
fn a_filter_on_p_keeps_rows_that_the_index_calls_unlikely() {
    // All of s1's moves are pruned, which leaves only the one from s0.
    let (mut first, mut table) = (vec![0.0; 18], vec![vec![0.0; 18]; 18]);
    first[..2].copy_from_slice(&[0.1, 0.9]);
    table.iter_mut().for_each(|row| row[2..].fill(1.0 / 16.0));
    table[0].fill(0.0);
    table[0][2] = 1.0;
    let fixture = Fixture::default();
    fixture.store("s", &steady(&first, &table, 2));
    let source = MatchSource::Markov(fixture.lossy(0.5));
    let table = MarkovTable::Matches { source, pattern: "s0 .".to_owned(), options: MatchOptions::default() };
    for condition in [Condition::Anything, Condition::Compare(2, Comparison::GreaterOrEqual, Value::Float(0.9))] {
        let (rows, _) = table.scan(&[2], &condition, &Context::default()).unwrap();
        assert_eq!(Answer::of(rows).numbers("p"), [Some(1.0)], "{condition:?}");
    }
}

/// Returns the widest bounds on `p`.
fn check_against_original(world: &World, pattern: &str) -> f64 {
    let fixture = Fixture::default();
    let [exact, found] =
        [fixture.store("s", world), fixture.lossy(1e-3)].map(|stream| ask(&stream, pattern, &at_least(0.0)));
    assert!(exact.0.num_rows() > 0);
    check(&found, STEP, P, &exact.by(STEP, "p"), 0.0, pattern)
}

#[test]
fn a_leak_that_is_always_pruned_still_adds_up() {
    let world = steady(&[1.0, 0.0], &[vec![1.0 - 2e-7, 2e-7], vec![0.0, 1.0]], 40_000);
    for pattern in ["s0 s1+", "s0 .* s1", "^ s0+"] {
        check_against_original(&world, pattern);
    }
    assert!(check_against_original(&world, "s1") < 0.001);
}

#[test]
fn bounds_on_a_bucket_do_not_widen_with_every_bout() {
    let (fixture, table) = (Fixture::default(), [vec![0.6, 0.4], vec![0.1, 0.9]]);
    let (original, lossy) = (fixture.store("s", &steady(&[0.2, 0.8], &table, 3000)), fixture.lossy(1e-3));
    let options = MatchOptions { per: Some(Per::All), ..MatchOptions::default() };
    let [exact, found] = [original, lossy].map(|stream| ask(&stream, "s1 s0{12}", &options));
    for columns in [P_ANY, EXPECTED] {
        assert!(check(&found, BUCKET, columns, &exact.by(BUCKET, columns[1]), 0.0, columns[1]) < 0.1);
    }
}

#[test]
fn bounds_stay_close_over_long_counters_and_gaps() {
    let table = [vec![0.999, 0.001, 0.0], vec![0.05, 0.95, 0.0], vec![0.0, 0.0, 1.0]];
    let sticky = steady(&[0.5, 0.2, 0.3], &table, 3000);
    assert!(check_against_original(&sticky, "s0{500}") < 0.02);
    assert!(check_against_original(&sticky, "s1 .{20} s0") < 0.005);
    assert!(check_against_original(&sticky, "s1 .* s0") < 0.02);

    // Whether the run began in s0 is all that matters, for ever after.
    let table = [vec![0.0, 0.5, 0.5], vec![0.0, 0.8, 0.2], vec![0.0, 0.3, 0.7]];
    assert!(check_against_original(&steady(&[0.4, 0.3, 0.3], &table, 40_000), "s0 .* s1") < 0.005);
}

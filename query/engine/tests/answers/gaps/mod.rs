//! Jumps over gaps, against the scan and the reference matcher.

mod ceilings;
mod chains;
mod files;

use std::collections::BTreeMap;
use std::sync::Arc;

use chains::{Background, RARE, STATES, random_bursts};
use markhive_datasets::random::{Expression, Random, Reference, RngExt, Run, SeedableRng};
use markhive_engine::{MarkovStream, MatchOptions, Per, Plan, matches};
use markhive_types::Context;

use crate::worlds::{Answer, Fixture, Form, TimedRun, World, assert_close};

fn one_of(states: &[usize]) -> Expression {
    Expression::Step { states: states.to_vec(), negated: false }
}

fn none_of(states: &[usize]) -> Expression {
    Expression::Step { states: states.to_vec(), negated: true }
}

fn repeated(body: Expression, least: usize) -> Expression {
    Expression::Repeat(body.into(), least, None)
}

fn sequence(parts: impl IntoIterator<Item = Expression>) -> Expression {
    parts.into_iter().reduce(|a, b| Expression::Then(a.into(), b.into())).unwrap()
}

/// The first two are `s0 [^s1]* s2` and `s0 .* s2`.
fn loops() -> Vec<Expression> {
    let ([a, b, c], any) = ([0, 1, 2].map(|state| move || one_of(&[state])), || none_of(&[]));
    let exactly = |count| Expression::Repeat(none_of(&[1]).into(), count, Some(count));
    vec![
        sequence([a(), repeated(none_of(&[1]), 0), c()]),
        sequence([a(), repeated(any(), 0), c()]),
        sequence([a(), repeated(sequence([none_of(&[0]), none_of(&[0])]), 0), c()]),
        sequence([b(), a(), repeated(exactly(3), 1), c()]),
        sequence([a(), repeated(none_of(&[0]), 0), b(), repeated(none_of(&[0]), 0), c()]),
        sequence([Expression::Start, exactly(90), repeated(none_of(&[1]), 0), c()]),
        sequence([a(), repeated(none_of(&[1]), 0), one_of(&[RARE + 1]), Expression::End]),
        sequence([a(), repeated(none_of(&[1]), 0), none_of(&[]), Expression::End]),
        sequence([a(), repeated(b(), 1), any(), c()]),
        sequence([Expression::Start, a(), repeated(any(), 0), c()]),
    ]
}

fn world(form: Form, runs: Vec<(&str, Run)>) -> World {
    let mut next_times = BTreeMap::new();
    let timed = |(entity, run): (&str, Run)| {
        let next = next_times.entry(entity.to_owned()).or_insert(0);
        let times: Vec<i64> = (*next..).take(run.marginals.len()).collect();
        *next += times.len() as i64;
        TimedRun { entity: entity.to_owned(), times, run }
    };
    World { states: STATES, form, runs: runs.into_iter().map(timed).collect() }
}

/// The rows, and what `--explain` says.
fn ask(stream: &Arc<MarkovStream>, pattern: &str, options: &MatchOptions) -> Option<(Answer, String)> {
    let (rows, explanation) = matches(stream, pattern, options, &Context::default()).ok()?;
    Some((Answer::of(rows), explanation.to_string()))
}

fn steps(stream: &Arc<MarkovStream>, pattern: &str, plan: Plan) -> Option<(BTreeMap<String, f64>, String)> {
    let (answer, explanation) = ask(stream, pattern, &MatchOptions { plan, min_p: Some(0.0), ..Default::default() })?;
    Some((answer.by(&["entity", "time"], "p"), explanation))
}

/// The first number on one of the explanation's lines.
fn figure(explanation: &str, label: &str) -> usize {
    let line = explanation.lines().find_map(|line| line.strip_prefix(label));
    line.map_or(0, |line| line.split_whitespace().next().unwrap().parse().unwrap())
}

/// Checks `p` against the scan, and returns how many blocks were jumped.
#[track_caller]
fn assert_agrees_with_scan(stream: &Arc<MarkovStream>, pattern: &str, case: impl std::fmt::Debug) -> usize {
    let Some((scanned, plain)) = steps(stream, pattern, Plan::Scan) else { return 0 };
    assert!(!plain.contains("jumped"), "{plain}");
    let (found, explanation) = steps(stream, pattern, Plan::Bitmap).unwrap();
    assert_close(&found, &scanned, (&case, pattern));
    let impossible = found.iter().find(|&(step, &p)| p > 1e-12 && !scanned.contains_key(step));
    assert_eq!(impossible, None, "{case:?} {pattern}");
    figure(&explanation, "jumped:")
}

fn exact_p(world: &World, reference: &mut Reference) -> Option<BTreeMap<String, f64>> {
    let mut exact = BTreeMap::new();
    for TimedRun { entity, times, run } in &world.runs {
        let steps = times.iter().zip(reference.p(run)?).filter(|&(_, p)| p > 0.0);
        exact.extend(steps.map(|(time, p)| (format!("{entity},{time}"), p)));
    }
    Some(exact)
}

#[test]
fn jumps_agree_with_the_scan_and_the_reference() {
    let fixture = Fixture::default();
    for seed in 0..12 {
        let (rng, background) = (&mut Random::seed_from_u64(seed), Background::ALL[seed as usize % 6]);
        let mut run = |longest: usize| {
            let steps = rng.random_range(longest * 3 / 4..longest);
            let bursts = random_bursts(rng, steps);
            background.run(rng, steps, &bursts)
        };
        let runs = vec![("e0", run(700)), ("e0", run(4000)), ("e1", run(22_000))];
        let form = match background {
            Background::Independent => Form::Independent,
            Background::Forgetful if seed >= 6 => Form::Matrix(background.matrix()),
            _ => Form::Transitions,
        };
        let world = world(form, runs);
        let stream = fixture.store_in_parts("s", &world, if seed % 4 < 2 { &[] } else { &[2047, 2100, 13_000] });
        let random: Vec<_> = (0..5).map(|_| Expression::random(rng, RARE + 1)).collect();
        let mut jumped = 0;
        for expression in loops().into_iter().chain(random) {
            let (pattern, mut reference) = (expression.to_string(), Reference::new(&expression));
            jumped += assert_agrees_with_scan(&stream, &pattern, seed);
            let Some((found, _)) = steps(&stream, &pattern, Plan::Auto) else { continue };
            let Some(exact) = exact_p(&world, &mut reference) else { continue };
            assert_close(&found, &exact, (seed, &pattern));
            let (likely, _) =
                ask(&stream, &pattern, &MatchOptions { min_p: Some(0.05), ..Default::default() }).unwrap();
            let likely = likely.by(&["entity", "time"], "p");
            let is_right = |(step, &p): (_, &f64)| likely.get(step).map_or(p < 0.05001, |own| (own - p).abs() < 1e-5);
            assert!(exact.iter().all(is_right), "seed {seed}, `{pattern}`");

            let (long, since) = (&world.runs[2].run, rng.random_range(0..9000));
            let (per, entities) = (Some(Per::All), vec!["e1".to_owned()]);
            let options = MatchOptions { per, entities, since: Some(since.to_string()), ..MatchOptions::default() };
            let Some((answer, _)) = ask(&stream, &pattern, &options) else { continue };
            let Some(exact) = reference.p_any(long, since..long.marginals.len()) else { continue };
            let found = answer.numbers("p_any").first().map_or(0.0, |p| p.unwrap());
            assert!((found - exact).abs() < 1e-5, "seed {seed}, `{pattern}`: p_any is {found}, not {exact}");
        }
        assert!(jumped > 20, "seed {seed} jumped only {jumped} blocks");
    }
}

#[test]
fn counters_keep_moving_in_a_gap() {
    let (fixture, rng) = (Fixture::default(), &mut Random::seed_from_u64(1));
    for background in [Background::Forgetful, Background::BlockDiagonal] {
        let bursts = [10..20, 1500..1510, 3520..3530, 12_120..12_130, 13_000..13_010];
        let stream = fixture.store("s", &world(Form::Transitions, vec![("e", background.run(rng, 13_100, &bursts))]));
        for pattern in
            ["s0 [^s0]{2015,} s2", "s0 [^s0]{1485} [^s1]* s2", "s0 [^s1]* s2 .{880} s2", "s0 ([^s0]{97})* s2"]
        {
            assert!(!steps(&stream, pattern, Plan::Scan).unwrap().0.is_empty(), "{pattern}");
            assert!(assert_agrees_with_scan(&stream, pattern, background) >= 2, "{background:?} {pattern}");
        }
    }
}

#[test]
fn the_blocks_read_do_not_grow_with_the_gap() {
    let (fixture, rng) = (Fixture::default(), &mut Random::seed_from_u64(2));
    for background in Background::ALL {
        let run = background.run(rng, 140_000, &[1500..1510, 139_000..139_010]);
        let form = if background == Background::Independent { Form::Independent } else { Form::Transitions };
        let world = world(form, vec![("e", run)]);
        let stream = fixture.store("s", &world);
        for expression in &loops()[..3] {
            let stream = Arc::new(MarkovStream::open(&fixture.archive, "s").unwrap());
            let (found, explanation) = steps(&stream, &expression.to_string(), Plan::Auto).unwrap();
            assert_close(&found, &exact_p(&world, &mut Reference::new(expression)).unwrap(), background);
            assert!(figure(&explanation, "read:") <= 4, "{background:?} {expression}\n{explanation}");
            assert!(figure(&explanation, "jumped:") >= 130, "{background:?} {expression}\n{explanation}");
        }
        let per_all = MatchOptions { per: Some(Per::All), ..MatchOptions::default() };
        let (_, explanation) = ask(&stream, "s0 [^s1]* s2", &per_all).unwrap();
        assert!(figure(&explanation, "read:") <= 4, "{background:?}\n{explanation}");
    }
}

#[test]
fn a_match_that_a_gap_makes_impossible_has_no_row() {
    let (fixture, rng) = (Fixture::default(), &mut Random::seed_from_u64(3));
    // `s0` leads only to the first island, and `s5` is on the second.
    let run = Background::BlockDiagonal.run(rng, 20_000, std::slice::from_ref(&(5..6)));
    let stream = fixture.store("s", &world(Form::Transitions, vec![("e", run)]));
    let late = MatchOptions { since: Some("19990".into()), min_p: Some(0.0), ..MatchOptions::default() };
    for (pattern, rows) in [("s0 .* s5", 0), ("s0 .* s4", 10)] {
        let (answer, explanation) = ask(&stream, pattern, &late).unwrap();
        assert_eq!((answer.0.num_rows(), figure(&explanation, "jumped:")), (rows, 18), "{pattern}");
    }
}

#[test]
fn a_pass_starts_late_only_where_the_chain_forgets() {
    let (fixture, rng) = (Fixture::default(), &mut Random::seed_from_u64(5));
    // Every state is always possible, and `s0` or `s1` is likely every 300 steps, but never certain.
    let forgetful = Background::Forgetful.weighted(rng, 40_000, |step, state| match state {
        0 | 1 if step % 300 == 299 => [300.0, 40.0][(state + step / 300) % 2],
        _ => 1.0,
    });
    // Here the same holds of the marginals, but two paths in five never leave `s3` after their first step.
    let stay = |to: usize| (0..STATES).map(|state| f64::from(state == to)).collect::<Vec<_>>();
    let table = [3, 1, 2, 3, 4, 5, 6].map(stay);
    let stubborn = Run::steady(&[0.4, 0.6, 0.0, 0.0, 0.0, 0.0, 0.0], &table, 40_000);
    for (run, most_blocks) in [(forgetful, 10), (stubborn, 40)] {
        let world = world(Form::Transitions, vec![("e", run)]);
        let expression = sequence([one_of(&[0]), repeated(none_of(&[1]), 0), one_of(&[RARE])]);
        let mut exact = exact_p(&world, &mut Reference::new(&expression)).unwrap().split_off("e,39990");
        exact.retain(|step, _| step.starts_with("e,3999") && step.len() == 7);
        let late = MatchOptions { since: Some("39990".into()), min_p: Some(1e-3), ..MatchOptions::default() };
        for cuts in [&[][..], &[38_500]] {
            let stream = fixture.store_in_parts("s", &world, cuts);
            let (answer, explanation) = ask(&stream, &expression.to_string(), &late).unwrap();
            assert_eq!(answer.0.num_rows(), 10);
            assert_close(&answer.by(&["entity", "time"], "p"), &exact, most_blocks);
            assert!(figure(&explanation, "read:") <= most_blocks, "{explanation}");
        }
    }
}

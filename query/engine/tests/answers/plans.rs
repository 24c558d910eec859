//! Whatever the planner chooses, the rows are those of a plain pass.

use std::sync::Arc;

use markhive_datasets::random::{Correlation, Random, RngExt, Run};
use markhive_engine::{MarkovStream, MatchOptions, Plan, matches};
use markhive_types::Context;
use rand::SeedableRng;

use crate::worlds::{Answer, Fixture, Form, TOLERANCE, TimedRun, World, random_pattern};

fn world_of(states: usize, runs: impl IntoIterator<Item = Run>) -> World {
    let timed = |(entity, run): (usize, Run)| TimedRun {
        entity: format!("e{entity}"),
        times: (0..run.marginals.len() as i64).collect(),
        run,
    };
    World { states, form: Form::Transitions, runs: runs.into_iter().enumerate().map(timed).collect() }
}

/// The rows, as entity, time and `p`, and their explanation.
fn ask(stream: &Arc<MarkovStream>, pattern: &str, options: &MatchOptions) -> (Vec<(String, i64, f64)>, String) {
    let (rows, explanation) = matches(stream, pattern, options, &Context::default()).unwrap();
    let answer = Answer::of(rows);
    let rows = answer.texts("entity").into_iter().zip(answer.integers("time")).zip(answer.numbers("p"));
    (rows.map(|((entity, time), p)| (entity, time.unwrap(), p.unwrap())).collect(), explanation.to_string())
}

/// A run that is certainly in `s0`, but for single steps that are in `s1` with these probabilities.
fn spikes(steps: usize, spikes: &[(usize, f64)]) -> Run {
    let mut run = Run::steady(&[1.0, 0.0], &[vec![1.0, 0.0], vec![1.0, 0.0]], steps);
    for &(step, p) in spikes {
        run.tables[step - 1][0] = vec![1.0 - p, p];
        run.marginals[step] = vec![1.0 - p, p];
    }
    run
}

#[test]
fn every_plan_gives_the_plain_pass_s_rows_in_any_range_and_ranking() {
    let (mut rng, fixture) = (Random::seed_from_u64(8), Fixture::default());
    for case in 0..6 {
        let world = world_of(4, [3500, 700, 16_000].map(|steps| Run::random(&mut rng, 4, steps, Correlation::Free)));
        let stream = fixture.store_in_parts("s", &world, &[2500, 4000][..case % 3]);
        for round in 0..30 {
            let (pattern, mut reference) = random_pattern(&mut rng, &stream);
            let Some(exact) = world.runs.iter().map(|timed| reference.p(&timed.run)).collect::<Option<Vec<_>>>() else {
                continue;
            };
            let min_p = [0.001, 0.01, 0.1, 0.5, 0.9][rng.random_range(0..5)];
            let since = if round % 2 == 0 { 0 } else { rng.random_range(0..4000) };
            let top = [1, 7, 300][rng.random_range(0..3)];
            for plan in Plan::ALL {
                let options =
                    MatchOptions { plan, min_p: Some(min_p), since: Some(since.to_string()), ..Default::default() };
                let (mut rows, explanation) = ask(&stream, &pattern, &options);
                let case = format!("case {case}: `{pattern}` from {since} at {min_p}\n{explanation}");
                let mut unseen = exact.clone();
                for (entity, time, p) in &rows {
                    let exact = std::mem::take(&mut unseen[entity[1..].parse::<usize>().unwrap()][*time as usize]);
                    assert!(*time >= since && (p - exact).abs() <= TOLERANCE, "{entity} at {time}: {p} in {case}");
                }
                let mut missed = unseen.iter().flat_map(|run| run.iter().skip(since as usize));
                assert!(missed.all(|&p| p < min_p + TOLERANCE), "a row is missing in {case}");

                rows.sort_by(|a, b| b.2.total_cmp(&a.2));
                let (best, _) = ask(&stream, &pattern, &MatchOptions { top: Some(top), ..options });
                assert_eq!(best.len(), top.min(rows.len()), "{case}");
                for ((entity, time, p), expected) in best.iter().zip(&rows) {
                    let exact = exact[entity[1..].parse::<usize>().unwrap()][*time as usize];
                    assert!((p - expected.2).abs() <= TOLERANCE && (p - exact).abs() <= TOLERANCE, "top of {case}");
                }
            }
        }
    }
}

#[test]
fn probabilities_of_every_size_show_six_digits() {
    let mut rng = Random::seed_from_u64(1);
    let edges = (1..40).map(|halvings| 0.5f64.powi(halvings)).chain((1..12).map(|zeros| 0.1f64.powi(zeros)));
    let drawn = (0..2000).map(|_| 10f64.powf(rng.random_range(-12.0..0.0)));
    let values: Vec<_> = edges.flat_map(|p| [p * 0.99999, p * 1.00001]).chain(drawn).collect();
    let steps: Vec<_> = (1..).step_by(2).zip(values.iter().copied()).collect();
    let fixture = Fixture::default();
    let stream = fixture.store("s", &world_of(2, [spikes(2 * values.len() + 1, &steps)]));
    let (rows, _) = ask(&stream, "s1", &MatchOptions { min_p: Some(0.0), ..Default::default() });
    assert_eq!(rows.len(), values.len());
    for ((_, _, shown), p) in rows.into_iter().zip(values) {
        // Storing a value may carry it over the middle between two roundings.
        let roundings = [1.0 - 2e-7, 1.0 + 2e-7].map(|off| format!("{:.5e}", p * off).parse::<f64>().unwrap());
        assert!(roundings.contains(&shown), "{p} is shown as {shown}");
    }
}

#[test]
fn top_reads_only_the_blocks_with_the_best_bounds_and_breaks_ties_by_order() {
    let weak: Vec<_> = (0..40).map(|block| (block * 1024 + 500, 0.2)).collect();
    let strong = [weak.as_slice(), &[(39_000, 0.9), (7000, 0.8), (38_000, 0.8)]].concat();
    let fixture = Fixture::default();
    let stream = fixture.store_in_parts("s", &world_of(2, [spikes(40_960, &strong)]), &[36_000]);
    let top = |count| MatchOptions { top: Some(count), ..Default::default() };

    let (rows, explanation) = ask(&stream, "s0 s1", &top(2));
    assert_eq!(rows.iter().map(|row| (row.1, row.2)).collect::<Vec<_>>(), [(39_000, 0.9), (7000, 0.8)]);
    let blocks: usize = explanation.split("read:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    assert!(blocks <= 8 && explanation.contains("on 2 of 2 segments"), "{explanation}");

    let times = |pattern, count| ask(&stream, pattern, &top(count)).0.iter().map(|row| row.1).collect::<Vec<_>>();
    assert_eq!(times("s0 s1", 5), [39_000, 7000, 38_000, 500, 1524]);
    assert_eq!(times("s0", 3), [0, 1, 2]);
}

#[test]
fn a_rare_move_between_common_states_is_found_without_reading_the_rest() {
    let mut run = Run::steady(&[0.5, 0.5], &[vec![1.0, 0.0], vec![0.0, 1.0]], 20_000);
    run.tables[12_344] = vec![vec![0.5, 0.5]; 2];
    let fixture = Fixture::default();
    let stream = fixture.store("s", &world_of(2, [run]));
    for pattern in ["s0 s1", "[^s0] s0"] {
        let (rows, explanation) = ask(&stream, pattern, &MatchOptions::default());
        assert_eq!(rows, [("e0".to_owned(), 12_345, 0.25)]);
        assert!(explanation.contains("plan:      bitmap") && explanation.contains("at 16 of 20000"), "{explanation}");
    }
    let (_, explanation) = ask(&stream, "s0 s1", &MatchOptions { min_p: Some(0.0), ..Default::default() });
    assert!(explanation.contains("plan:      scan"), "{explanation}");
}

#[test]
fn each_segment_gets_the_cheaper_automaton_even_within_a_run() {
    let mut run = Run::steady(&[0.4, 0.3, 0.3], &vec![vec![0.4, 0.3, 0.3]; 3], 30_000);
    // In the second segment `s2` is never possible, so that the forward automaton rests.
    run.tables[14_999..].fill(vec![vec![0.9, 0.1, 0.0]; 3]);
    run.marginals[15_000..].fill(vec![0.9, 0.1, 0.0]);
    let fixture = Fixture::default();
    let stream = fixture.store_in_parts("s", &world_of(3, [run]), &[15_000]);
    let options = MatchOptions { plan: Plan::Scan, min_p: Some(1e-4), ..Default::default() };
    let pattern = "s2 [s0 s1]{5} s1 [s0 s1]{0,6}";
    let (rows, explanation) = ask(&stream, pattern, &options);
    assert!(explanation.contains("automaton: reversed") && explanation.contains("segments, forward"), "{explanation}");

    // Too little is selected here to repay a second automaton.
    let near_edge = MatchOptions { since: Some("14990".into()), until: Some("15020".into()), ..options };
    let (expected, explanation) = ask(&stream, pattern, &near_edge);
    assert!(!explanation.contains("forward") && expected.last().unwrap().1 > 15_005, "{explanation}");
    assert_eq!(rows.last().unwrap().1, expected.last().unwrap().1);
    for (row, expected) in rows.iter().rev().zip(expected.iter().rev()) {
        assert!(row.1 == expected.1 && (row.2 - expected.2).abs() <= TOLERANCE, "{row:?} is not {expected:?}");
    }
}

#[test]
fn factored_moves_of_a_sparse_matrix_are_indexed_without_losing_a_row() {
    const STATES: usize = 8;
    let mut rng = Random::seed_from_u64(5);
    let ring = |from: usize| {
        (0..STATES).map(move |to| [0.8, 0.1, 0.0, 0.0, 0.0, 0.0, 0.0, 0.1][(to + STATES - from) % STATES])
    };
    let matrix: Vec<Vec<f64>> = (0..STATES).map(|from| ring(from).collect()).collect();
    let mut run = Run::steady(&[1.0 / STATES as f64; STATES], &matrix, 1);
    for step in 0..4000 {
        let weights: Vec<_> = (0..STATES).map(|_| rng.random::<f64>().powi(3) + 0.01).collect();
        let row = |row: &Vec<f64>| {
            let odds = row.iter().zip(&weights).map(|(p, weight)| p * weight);
            odds.clone().map(|odd| odd / odds.clone().sum::<f64>()).collect()
        };
        let table: Vec<Vec<f64>> = matrix.iter().map(row).collect();
        let marginal = |to: usize| run.marginals[step].iter().zip(&table).map(|(p, row)| p * row[to]).sum();
        run.marginals.push((0..STATES).map(marginal).collect());
        run.tables.push(table);
    }
    let fixture = Fixture::default();
    let stream = fixture.store("s", &World { form: Form::Matrix(matrix), ..world_of(STATES, [run]) });
    for pattern in ["s1 s2", "s0 s7{3}", "[^s4] s4", "s3 s2 s1", "s5 [s4 s6]"] {
        for min_p in [0.01, 0.1, 0.25] {
            let options = |plan| MatchOptions { plan, min_p: Some(min_p), ..Default::default() };
            assert_eq!(ask(&stream, pattern, &options(Plan::Bitmap)).0, ask(&stream, pattern, &options(Plan::Scan)).0);
        }
    }
    let steps_left = |plan| {
        let options = MatchOptions { plan, min_p: Some(0.25), ..Default::default() };
        matches(&stream, "s1 s2", &options, &Context::default()).unwrap().1.candidate_steps()
    };
    assert!((1..steps_left(Plan::Btree) / 2).contains(&steps_left(Plan::Bitmap)));
}

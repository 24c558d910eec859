//! Runs that cross blocks, segments and appends, against a plain dense pass.

use std::collections::BTreeMap;

use markhive_automata::{Groups, StatePattern, Table, Vocabulary};
use markhive_datasets::random::{Correlation, Random, RngExt, Run, SeedableRng, state_name};
use markhive_engine::{MatchOptions, Per, Report};
use markhive_markov::{Edge, Layer, Tally};
use markhive_types::Names;

use super::{answer, asking};
use crate::worlds::{Fixture, Form, TimedRun, World, assert_close};

fn table(pattern: &str, states: usize) -> Table {
    let names: Vec<_> = (0..states).map(state_name).collect();
    let (states, groups): (Names, _) = (names.iter().collect(), Groups::new());
    Table::of(&StatePattern::parse(pattern, Vocabulary { states: &states, groups: &groups, step: None }).unwrap())
        .unwrap()
}

/// The mass of each count, in each bucket of `width` steps from `since` on.
fn dense_counts(table: &Table, run: &Run, letter: fn(usize) -> u16, since: usize, width: usize) -> Vec<Vec<f64>> {
    let (steps, mut buckets) = (run.marginals.len(), Vec::new());
    let mut masses = BTreeMap::from([((table.start(), 0), vec![1.0])]);
    for step in 0..steps {
        if step <= since || step % width == 0 {
            masses.values_mut().for_each(|counts| *counts = vec![counts.iter().sum()]);
        }
        let mut next = BTreeMap::new();
        for (&(node, from), counts) in &masses {
            let row = if step == 0 { &run.marginals[0] } else { &run.tables[step - 1][from] };
            for (to, &p) in row.iter().enumerate().filter(|&(_, &p)| p > 0.0) {
                let node = table.next(node, table.class_of(letter(to)));
                add(
                    next.entry((node, to)).or_default(),
                    usize::from(table.accepts(node, step + 1 == steps)),
                    counts,
                    p,
                );
            }
        }
        masses = next;
        if step >= since && ((step + 1) % width == 0 || step + 1 == steps) {
            let mut sum = Vec::new();
            masses.values().for_each(|counts| add(&mut sum, 0, counts, 1.0));
            buckets.push(sum);
        }
    }
    buckets
}

fn add(sums: &mut Vec<f64>, shift: usize, counts: &[f64], p: f64) {
    sums.resize(sums.len().max(counts.len() + shift), 0.0);
    sums[shift..].iter_mut().zip(counts).filter(|(_, mass)| **mass > 1e-100).for_each(|(sum, mass)| *sum += mass * p);
}

fn one_run(states: usize, form: Form, run: Run) -> World {
    let times = (0..run.marginals.len() as i64).collect();
    World { states, form, runs: vec![TimedRun { entity: "e".into(), times, run }] }
}

#[test]
fn long_runs_agree_with_a_dense_pass() {
    let (fixture, patterns) =
        (Fixture::default(), ["s0", "[^s0] s0{3}", "s1 [^s2 s1]+ s1", "s0 s1 .*", "s1{40} | s2 $"]);
    for seed in 0..6 {
        let (rng, states) = (&mut Random::seed_from_u64(seed), [4, 10][seed as usize % 2]);
        let matrix = Run::random_matrix(rng, states);
        let (form, correlation) = match seed % 3 {
            0 => (Form::Transitions, Correlation::Free),
            1 => (Form::Matrix(matrix.clone()), Correlation::Weighted(&matrix)),
            _ => (Form::Independent, Correlation::Independent),
        };
        let world = one_run(states, form, Run::random(rng, states, 2300, correlation));
        let (stream, run) = (fixture.store_in_parts("s", &world, &[1500, 2100]), &world.runs[0].run);
        for pattern in patterns {
            let table = table(pattern, states);
            for (since, width) in [(0, 5000), (rng.random_range(1..1400), 300)] {
                let (per, since_text) = (width.to_string().parse().ok(), Some(since.to_string()));
                let options = MatchOptions { per, since: since_text, ..asking(Report::Counts) };
                let mut expected = BTreeMap::new();
                for (bucket, counts) in
                    (since / width..).zip(dense_counts(&table, run, |state| state as u16, since, width))
                {
                    expected.extend((0..).zip(counts).map(|(count, p)| (format!("{},{count}", bucket * width), p)));
                }
                let found = answer(&stream, pattern, &options).by(&["start", "count"], "p");
                assert_close(&found, &expected, (seed, pattern, since));
            }

            let first = answer(&stream, pattern, &MatchOptions { since: Some("1000".into()), ..asking(Report::First) });
            let (first, until) = (first.by(&["time"], "p"), 1000 + rng.random_range(1..1300));
            let by_then: f64 = (1000..until).filter_map(|time: i64| first.get(&time.to_string())).sum();
            let p_any = |since: i64, until: i64| {
                let (since, until) = (Some(since.to_string()), Some(until.to_string()));
                let options = MatchOptions { since, until, per: Some(Per::All), ..MatchOptions::default() };
                answer(&stream, pattern, &options).numbers("p_any")[0].unwrap()
            };
            assert!((by_then - p_any(1000, until)).abs() < 1e-5, "{seed} {pattern}");
            assert!((1.0 - first[""] - p_any(1000, 2300)).abs() < 1e-5, "{seed} {pattern}");

            let episodes = answer(&stream, pattern, &asking(Report::Episodes));
            let times = episodes.integers("start").into_iter().zip(episodes.integers("end"));
            for ((start, end), found) in times.zip(episodes.numbers("p_any")).take(40) {
                assert!((found.unwrap() - p_any(start.unwrap(), end.unwrap())).abs() < 1e-5, "{seed} {pattern}");
            }
        }
    }
}

#[test]
fn a_very_long_run_keeps_its_mass_and_is_shared_out_by_buckets() {
    let steps = 50_000;
    let run = Run::steady(&[0.25, 0.75], &[vec![0.7, 0.3], vec![0.1, 0.9]], steps);
    let stream = Fixture::default().store("s", &one_run(2, Form::Transitions, run.clone()));
    let whole = answer(&stream, "s0", &asking(Report::Counts)).by(&["count"], "p");
    let moment =
        |power| whole.iter().map(|(count, p)| (count.parse::<f64>().unwrap() - 12_500.0).powi(power) * p).sum();
    let [total, offset, variance]: [f64; 3] = [0, 1, 2].map(moment);
    // Neighbouring steps have a correlation of 0.6, which makes the variance four times that of independent ones.
    assert!((total - 1.0).abs() < 1e-5 && offset.abs() < 0.01, "{total} {offset}");
    assert!((variance / (4.0 * 0.1875 * steps as f64) - 1.0).abs() < 1e-3, "{variance}");

    for pattern in ["s1 s0{3}", "s1 s0+ s1"] {
        let options = MatchOptions { per: "70".parse().ok(), ..asking(Report::Counts) };
        let mut expected = BTreeMap::new();
        for (bucket, counts) in (0..).zip(dense_counts(&table(pattern, 2), &run, |state| state as u16, 0, 70)) {
            expected.extend((0..).zip(counts).map(|(count, p)| (format!("{},{count}", bucket * 70), p)));
        }
        assert_close(&answer(&stream, pattern, &options).by(&["start", "count"], "p"), &expected, pattern);
    }
}

#[test]
fn states_may_share_a_letter() {
    let table = table("s0 s1+", 3);
    for seed in 0..30 {
        let run = Run::random(&mut Random::seed_from_u64(seed), 4, 200, Correlation::Free);
        let letter = |state| state as u16 % 3;
        let possible = |step: usize| (0..4).filter(|&state| run.marginals[step][state] > 0.0).collect::<Vec<_>>();
        let position = |step, state| possible(step).binary_search(&state).unwrap() as u32;
        let mut tally = Tally::new(&table);
        for step in 0..200 {
            let letters: Vec<_> = possible(step).into_iter().map(letter).collect();
            let marginal: Vec<_> = possible(step).into_iter().map(|state| run.marginals[step][state]).collect();
            let moves = (step > 0).then(|| run.moves(step)).into_iter().flatten();
            let edges: Vec<_> =
                moves.map(|(from, to, p)| Edge { from: position(step - 1, from), to: position(step, to), p }).collect();
            let (starts_run, ends_run) = (step == 0, step == 199);
            tally.push(Layer { letters: &letters, marginal: &marginal, edges: &edges, starts_run, ends_run });
        }
        let expected = (0..).zip(dense_counts(&table, &run, letter, 0, 200).remove(0)).collect();
        assert_close(&tally.counts().rows().collect(), &expected, seed);
    }
}

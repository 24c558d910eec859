//! The pass, with each automaton and encoding, against the plain reference.

use std::sync::Arc;

use markhive_automata::{Automaton, Direction, Groups, StatePattern, Vocabulary};
use markhive_datasets::random::{Correlation, Expression, Random, Reference, RngExt, Run, SeedableRng, state_name};
use markhive_markov::{Budget, Pass, PassState};
use markhive_types::Context;
use markhive_types::chain::{Block, BlockBuilder, Chain, Matrix, Move, StateId, Step, StepMoves};

fn sparse(dense: &[f64]) -> Vec<(StateId, f64)> {
    (0..).zip(dense.iter().copied()).filter(|&(_, p)| p > 0.0).collect()
}

fn blocks(runs: &[Run], correlation: Correlation) -> Vec<Block> {
    let matrix = Arc::new(if let Correlation::Weighted(rows) = correlation {
        Matrix::from_dense(rows)
    } else {
        Matrix::default()
    });
    let (mut builder, mut blocks) = (BlockBuilder::default(), Vec::new());
    for (run, step) in runs.iter().flat_map(|run| (0..run.marginals.len()).map(move |step| (run, step))) {
        let (weights, listed);
        let moves = match correlation {
            _ if step == 0 => StepMoves::Start,
            Correlation::Independent => StepMoves::Independent,
            Correlation::Weighted(_) => {
                weights = sparse(&run.weights[step]);
                StepMoves::Factored { matrix: &matrix, weights: &weights }
            }
            Correlation::Free => {
                listed = run
                    .moves(step)
                    .map(|(from, to, p)| Move { from: from as StateId, to: to as StateId, p })
                    .collect::<Vec<_>>();
                StepMoves::Explicit(&listed)
            }
        };
        if builder.is_full() {
            blocks.push(builder.finish());
        }
        builder.push(Step { marginal: &sparse(&run.marginals[step]), moves });
    }
    blocks.push(builder.finish());
    blocks
}

fn pattern(text: &str, states: usize) -> StatePattern {
    let states = (0..states).map(state_name).collect();
    StatePattern::parse(text, Vocabulary { states: &states, groups: &Groups::new(), step: None }).unwrap()
}

/// `p` at every step, from windows whose lengths `window` picks.
fn run_pass(automaton: Automaton, blocks: &[Block], window: impl FnMut() -> usize) -> Vec<f64> {
    run_pass_above(0.0, automaton, blocks, window)
}

/// The same, but any `p` of `floor` or less may come out as any other such.
fn run_pass_above(floor: f64, automaton: Automaton, blocks: &[Block], mut window: impl FnMut() -> usize) -> Vec<f64> {
    let (mut pass, mut state, mut all) =
        (Pass::new(Arc::new(automaton), Budget::new(Context::default())), PassState::default(), Vec::new());
    pass.ignore_below(floor);
    for (number, block) in blocks.iter().enumerate() {
        let upcoming = blocks.get(number + 1).map(Block::chain);
        let (mut p, mut start) = (vec![0.0; block.len], 0);
        while start < block.len {
            let end = block.len.min(start + window());
            let closes_run = match blocks.get(number + 1) {
                _ if end < block.len => block.run_starts.contains(&(end as u16)),
                next => next.is_none_or(|next| next.run_starts.first() == Some(&0)),
            };
            let chain = Chain { steps: start..end, closes_run, ..block.chain() };
            let advanced = pass.advance_before(&mut state, &chain, u64::MAX, upcoming.as_ref()).unwrap();
            advanced.above(0.0, 0, u64::MAX, |step, found| p[step] = found);
            start = end;
        }
        all.extend(p);
    }
    all
}

#[test]
fn both_automata_agree_with_the_reference_in_every_encoding() {
    let mut checked = 0;
    for seed in 0..600 {
        let rng = &mut Random::seed_from_u64(seed);
        let states = rng.random_range(2..9);
        let matrix = Run::random_matrix(rng, states);
        let correlation =
            [Correlation::Free, Correlation::Weighted(&matrix), Correlation::Independent][seed as usize % 3];
        let longest = [3, 40, 1500][rng.random_range(0..3)];
        let runs: Vec<_> = (0..rng.random_range(1..4))
            .map(|_| {
                let steps = rng.random_range(1..=longest);
                Run::random(rng, states, steps, correlation)
            })
            .collect();
        let expression = Expression::random(rng, states);
        let mut reference = Reference::new(&expression);
        let Some(expected) = runs.iter().map(|run| reference.p(run)).collect::<Option<Vec<_>>>() else { continue };
        let (blocks, pattern) = (blocks(&runs, correlation), pattern(&expression.to_string(), states));
        let widest = [1, 37, 5000][rng.random_range(0..3)];
        for automaton in [Direction::Reversed, Direction::Forward]
            .into_iter()
            .filter_map(|direction| pattern.compile(direction, 2000))
        {
            let direction = automaton.direction;
            if direction == Direction::Forward {
                let first = run_pass(automaton.first_matches(), &blocks, || rng.random_range(1..=widest));
                let steps = 0..runs[0].marginals.len();
                let (p_any, exact) =
                    (first[steps.clone()].iter().sum::<f64>(), reference.p_any(&runs[0], steps).unwrap());
                assert!((p_any - exact).abs() < 2e-6, "seed {seed}, `{expression}`: p_any is {p_any}, not {exact}");
            }
            let found = run_pass(automaton, &blocks, || rng.random_range(1..=widest));
            for (step, (found, exact)) in found.iter().zip(expected.iter().flatten()).enumerate() {
                assert!(
                    (found - exact).abs() < 2e-6,
                    "seed {seed}, {direction:?} `{expression}`: p({step}) is {found}, not {exact}"
                );
            }
            checked += 1;
        }
    }
    assert!(checked > 1000, "only {checked} cases were small enough");
}

#[test]
fn loops_over_most_of_many_states_agree_with_a_plain_walk() {
    for seed in 0..120 {
        let rng = &mut Random::seed_from_u64(seed);
        let states = rng.random_range(12..20);
        let matrix = Run::random_matrix(rng, states);
        let correlation = [Correlation::Free, Correlation::Weighted(&matrix)][seed as usize % 2];
        let runs = [900, 300].map(|steps| Run::random(rng, states, steps, correlation));
        let [a, b, c] = [0; 3].map(|_| rng.random_range(0..states));
        let text = format!("s{a} [^s{b}]* s{c}");
        // The probability of each state, with an `a` at it or before it, and no `b` since.
        let mut expected = Vec::new();
        for run in &runs {
            let mut armed = vec![0.0; states];
            for (step, marginal) in run.marginals.iter().enumerate() {
                let before = std::mem::replace(&mut armed, vec![0.0; states]);
                if step > 0 {
                    run.moves(step).for_each(|(from, to, p)| armed[to] += before[from] * p);
                }
                expected.push(armed[c]);
                armed[b] = 0.0;
                armed[a] = marginal[a];
            }
        }
        let automaton = pattern(&text, states).compile(Direction::Reversed, 100).unwrap();
        let widest = [1, 37, 5000][seed as usize % 3];
        let found = run_pass(automaton, &blocks(&runs, correlation), || rng.random_range(1..=widest));
        for (step, (&found, exact)) in found.iter().zip(expected).enumerate() {
            let allowed = if exact == 0.0 { 0.0 } else { 2e-6 };
            assert!((found - exact).abs() <= allowed, "seed {seed}, `{text}`: p({step}) is {found}, not {exact}");
        }
    }
}

/// A walk on a ring, which is held in a stretch of it that drifts.
fn ring(rng: &mut Random, states: usize, steps: usize) -> Run {
    let (width, mut first) = (rng.random_range(3..states), 0);
    let mut run = Run::steady(&(0..states).map(|state| f64::from(state == 1)).collect::<Vec<_>>(), &[], 1);
    for step in 0..steps - 1 {
        first = (first + usize::from(rng.random_bool(0.05))) % states;
        let mut table = vec![vec![0.0; states]; states];
        for (from, row) in table.iter_mut().enumerate() {
            let near = [states - 1, 0, 1].map(|shift| (from + shift) % states);
            let inside = near.into_iter().filter(|&to| (to + states - first) % states < width);
            inside.for_each(|to| row[to] = rng.random_range(0.1..1.0));
            row[from] += f64::from(row.iter().all(|&p| p == 0.0));
            let sum: f64 = row.iter().sum();
            row.iter_mut().for_each(|p| *p /= sum);
        }
        let next = |to: usize| run.marginals[step].iter().zip(&table).map(|(p, row)| p * row[to]).sum();
        run.marginals.push((0..states).map(next).collect());
        run.tables.push(table);
    }
    run
}

#[test]
fn broad_loops_among_other_stages_agree_with_the_reference_above_any_floor() {
    for seed in 0..90 {
        let rng = &mut Random::seed_from_u64(seed);
        let states = rng.random_range(14..24);
        let matrix = Run::random_matrix(rng, states);
        let correlation = [Correlation::Free, Correlation::Weighted(&matrix)][seed as usize % 2];
        let is_ring = seed % 6 == 0 || seed % 6 == 2;
        let mut run =
            |steps| if is_ring { ring(rng, states, steps) } else { Run::random(rng, states, steps, correlation) };
        let runs = [run(1300), run(200)];
        let step = |states: &[usize], negated| Expression::Step { states: states.to_vec(), negated };
        let [a, b, c] = [0, 1, 2].map(|state| move || step(&[state], false));
        let but = |states: &[usize], least| Expression::Repeat(step(states, true).into(), least, None);
        let parts = match seed / 2 % 5 {
            0 => vec![a(), but(&[1], 0)],
            1 => vec![a(), but(&[0], 0), b(), but(&[0, 1], 0), c()],
            2 => vec![step(&[0, 3, 4], false), but(&[1], 1), step(&[2], true), b()],
            3 => vec![Expression::Start, but(&[1], 1), step(&[2], true)],
            _ => vec![a(), but(&[1], 0), Expression::End],
        };
        let expression = parts.into_iter().reduce(|a, b| Expression::Then(a.into(), b.into())).unwrap();
        let mut reference = Reference::new(&expression);
        let expected: Vec<_> = runs.iter().flat_map(|run| reference.p(run).unwrap()).collect();
        let automaton = pattern(&expression.to_string(), states).compile(Direction::Reversed, 100).unwrap();
        for floor in [0.0, 1e-3, 0.1] {
            let widest = [37, 5000][rng.random_range(0..2)];
            let window = || rng.random_range(1..=widest);
            let found = run_pass_above(floor, automaton.clone(), &blocks(&runs, correlation), window);
            for (step, (&found, &exact)) in found.iter().zip(&expected).enumerate() {
                let is_right = (found.max(floor) - exact.max(floor)).abs() <= 2e-6;
                assert!(is_right, "seed {seed}, `{expression}` above {floor}: p({step}) is {found}, not {exact}");
            }
        }
    }
}

#[test]
fn no_p_exceeds_the_mass_that_has_entered_a_loop() {
    let mut checked = 0;
    for seed in 0..1500 {
        let rng = &mut Random::seed_from_u64(seed);
        let expression = Expression::random(rng, 5);
        let Some(automaton) = pattern(&expression.to_string(), 5).compile(Direction::Reversed, 200) else { continue };
        let Some(entries) = automaton.entries() else { continue };
        let blocks = blocks(&[Run::random(rng, 5, 40, Correlation::Free)], Correlation::Free);
        let mut entered = 0.0;
        for (p, entry) in run_pass(automaton, &blocks, || 40).into_iter().zip(run_pass(entries, &blocks, || 7)) {
            entered += entry;
            assert!(p <= entered + 1e-6, "seed {seed}, `{expression}`: {p} after {entered}");
        }
        checked += 1;
    }
    assert!(checked > 20, "only {checked} patterns must take a loop");
}

fn last_p(text: &str, run: &Run) -> [f64; 2] {
    let (blocks, pattern) =
        (blocks(std::slice::from_ref(run), Correlation::Free), pattern(text, run.marginals[0].len()));
    [Direction::Reversed, Direction::Forward]
        .map(|direction| run_pass(pattern.compile(direction, 4000).unwrap(), &blocks, || 1024).pop().unwrap())
}

#[test]
fn a_stay_that_rounds_to_one_still_leaks() {
    let stay = 1.0 - 2.9e-8;
    let run = Run::steady(&[1.0, 0.0], &[vec![stay, 1.0 - stay], vec![0.0, 1.0]], 3000);
    for p in last_p("s0{3000}", &run) {
        assert!((p - stay.powi(2999)).abs() < 1e-8, "{p}");
    }
}

#[test]
fn rounded_rows_do_not_drift_over_a_long_run() {
    let third = vec![1.0 / 3.0; 3];
    let run = Run::steady(&third, &[third.clone(), third.clone(), third.clone()], 20_000);
    for p in last_p("^ s0 .* s1 .*", &run) {
        assert!((p - 1.0 / 3.0).abs() < 1e-6, "{p}");
    }
}

#[test]
fn a_chain_that_never_forgets_keeps_an_impossible_match_at_zero() {
    let table = [vec![0.0, 1.0, 0.0], vec![0.0, 1.0, 0.0], vec![0.0, 0.0, 1.0]];
    let run = Run::steady(&[0.3, 0.0, 0.7], &table, 3000);
    assert_eq!(last_p("s0 .* s2", &run), [0.0, 0.0]);
    assert!(last_p("s0 .* s1", &run).iter().all(|p| (p - 0.3).abs() < 1e-7));
}

#[test]
fn counters_do_not_blow_up() {
    for (text, most) in [("s0 .{20} s1", 22), ("s0 .{0,600} s1", 602), ("s0{3000}", 3000)] {
        assert!(pattern(text, 3).automaton().unwrap().nodes.len() <= most, "{text}");
    }
    for (text, most) in [("s0 .{0,600} s1", 1210), ("s0{3000}", 3001), ("s0 .{20,} s1", 30), ("s0{90000}", 90_001)] {
        assert!(pattern(text, 3).forward_automaton().unwrap().nodes.len() <= most, "{text}");
    }
    let refusal = pattern("s0 .{20} s1", 3).forward_automaton().unwrap_err().to_string();
    assert!(refusal.contains("100000") && refusal.contains("p_any"), "{refusal}");
    assert_eq!(pattern("^ .{20} s0 .* s1", 3).automaton().unwrap().direction, Direction::Forward);
}

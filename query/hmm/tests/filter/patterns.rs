//! Patterns over filtered steps, once they are stored in blocks.

use std::sync::Arc;

use markhive_automata::{Direction, Groups, StatePattern, Vocabulary};
use markhive_datasets::random::{Expression, Random, Reference, RngExt, Run, SeedableRng, state_name};
use markhive_hmm::filter;
use markhive_markov::{Budget, Pass, PassState};
use markhive_types::Context;
use markhive_types::chain::{Block, Chain, StepReader};

use super::twin::{Hmm, seen};
use super::{Blocks, readings};

fn stored(hmm: &Hmm, runs: &[&[f64]], lag: usize) -> Vec<Block> {
    let (model, mut blocks) = (hmm.model(), Blocks::default());
    for values in runs {
        let done = filter(&[(0, &model)], &readings(values), None, lag, 0, |_, step| {
            blocks.push(step);
            Ok(())
        });
        done.unwrap();
    }
    blocks.finish()
}

/// The same steps, read and pushed again.
fn rewritten(blocks: &[Block]) -> Vec<Block> {
    let mut again = Blocks::default();
    for block in blocks {
        let done = StepReader::default().read(&block.chain(), |_, step| {
            again.push(step);
            Ok(())
        });
        done.unwrap();
    }
    again.finish()
}

pub fn parse(text: &str, states: usize) -> StatePattern {
    let states = (0..states).map(state_name).collect();
    StatePattern::parse(text, Vocabulary { states: &states, groups: &Groups::new(), step: None }).unwrap()
}

pub fn random_pattern(rng: &mut Random, states: usize) -> (Reference, StatePattern) {
    loop {
        let expression = Expression::random(rng, states);
        let pattern = parse(&expression.to_string(), states);
        if !pattern.has_end() {
            return (Reference::new(&expression), pattern);
        }
    }
}

/// `p` at every step by each automaton, in windows of `width` steps.
fn passes(pattern: &StatePattern, blocks: &[Block], width: usize) -> Vec<Vec<f64>> {
    let automata = [Direction::Reversed, Direction::Forward].map(|direction| pattern.compile(direction, 5000));
    let run = |automaton| {
        let mut pass = Pass::filtered(Arc::new(automaton), Budget::new(Context::default()));
        let (mut state, mut all) = (PassState::default(), Vec::new());
        for block in blocks {
            let mut p = vec![0.0; block.len];
            for start in (0..block.len).step_by(width) {
                let chain = Chain { steps: start..block.len.min(start + width), ..block.chain() };
                let found = pass.advance(&mut state, &chain, u64::MAX).unwrap();
                found.above(0.0, 0, u64::MAX, |step, found| p[step] = found);
            }
            all.extend(p);
        }
        all
    };
    automata.into_iter().flatten().map(run).collect()
}

fn certainly(path: &[usize], states: usize) -> Run {
    let only = |&state: &usize| (0..states).map(|own| f64::from(own == state)).collect::<Vec<_>>();
    let tables = path[1..].iter().map(|state| vec![only(state); states]).collect();
    Run { marginals: path.iter().map(only).collect(), tables, weights: Vec::new() }
}

#[test]
fn short_runs_agree_with_a_sum_over_every_path() {
    for seed in 0..200 {
        let rng = &mut Random::seed_from_u64(seed);
        let (states, lag) = (rng.random_range(2..4), rng.random_range(0..4));
        let hmm = Hmm::random(rng, states);
        let values = hmm.readings(rng, 6, [0.0, 0.3][seed as usize % 2]);
        let (mut reference, pattern) = random_pattern(rng, states);
        let found = passes(&pattern, &stored(&hmm, &[&values], lag), rng.random_range(1..8));
        for step in 0..values.len() {
            let paths = hmm.paths(seen(&values, step, lag));
            let exact: f64 =
                paths.iter().map(|(path, p)| p * reference.p(&certainly(path, states)).unwrap()[step]).sum();
            assert!(found.iter().all(|p| (p[step] - exact).abs() < 1e-6), "seed {seed}: {found:?}, not {exact}");
        }
    }
}

#[test]
fn long_runs_agree_with_smoothing_what_each_step_may_see() {
    let mut likely = 0;
    for seed in 0..150 {
        let rng = &mut Random::seed_from_u64(seed);
        let (states, lag) = (rng.random_range(2..10), [0, 2, 40][rng.random_range(0..3)]);
        let hmm = Hmm::random(rng, states);
        let (earlier, steps) = (rng.random_range(1..1100), rng.random_range(1..1200));
        let values = hmm.readings(rng, earlier + steps, [0.0, 0.001, 0.02][seed as usize % 3]);
        let (earlier, values) = values.split_at(earlier);
        let (mut reference, pattern) = random_pattern(rng, states);
        let blocks = rewritten(&stored(&hmm, &[earlier, values], lag));
        let found = passes(&pattern, &blocks, [1, 37, 1024][rng.random_range(0..3)]);
        for step in [0, steps.min(3) - 1, rng.random_range(0..steps), steps - 1] {
            let Some(exact) = reference.p(&hmm.posterior(seen(values, step, lag)).0) else { continue };
            for p in found.iter().map(|p| p[earlier.len() + step]) {
                assert!((p - exact[step]).abs() < 2e-6, "seed {seed}, step {step}: {p}, not {}", exact[step]);
                likely += usize::from(p > 0.01);
            }
        }
    }
    assert!(likely > 200, "{likely}");
}

#[test]
fn a_loop_does_not_drift_over_a_long_run() {
    let hmm = Hmm { initial: vec![0.3, 0.7], transition: vec![vec![0.9, 0.1], vec![0.2, 0.8]] };
    for p in passes(&parse("^ s0 .*", 2), &stored(&hmm, &[&vec![f64::NAN; 300_000]], 0), 1024) {
        assert!((p[299_999] - 0.3).abs() < 1e-6, "{}", p[299_999]);
    }
}

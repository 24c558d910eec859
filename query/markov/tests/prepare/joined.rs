use std::sync::Arc;

use markhive_markov::{Follower, largest_difference};
use markhive_types::chain::{Matrix, StateId, StepMoves};
use rand::RngExt;

use crate::simulated::{Dense, Shape, Smoothed, distance, matrix, normalized, rng, sparse};

const SHAPES: [Shape; 5] = [Shape::Dense, Shape::Sparse, Shape::LeftToRight, Shape::Sticky(0.05), Shape::Sticky(1e-8)];

/// Joins one step, checks that its moves lead to its marginal, and returns its joint table.
pub fn join(follower: &mut Follower, matrix: &Arc<Matrix>, target: &[(StateId, f64)]) -> Dense {
    let (previous, mut moves) = (follower.marginal().to_vec(), Vec::new());
    let step = follower.joined(matrix, target);
    step.list_moves(&previous, &mut moves);
    let mut joint = vec![vec![0.0; matrix.states()]; matrix.states()];
    for &(from, mass) in &previous {
        let row = moves.iter().filter(|step| step.from == from);
        assert!(row.clone().count() > 0, "state {from} has no successor");
        row.for_each(|step| joint[usize::from(from)][usize::from(step.to)] = mass * step.p);
    }
    let pushed: Vec<f64> = (0..joint.len()).map(|to| joint.iter().map(|row| row[to]).sum()).collect();
    assert!((pushed.iter().sum::<f64>() - 1.0).abs() < 1e-12);
    assert!(largest_difference(&sparse(&pushed), step.marginal).1 < 1e-12);
    joint
}

fn join_once(rows: &[&[f64]], from: &[f64], to: &[f64]) -> Dense {
    let mut follower = Follower::new(rows.len());
    follower.start(&sparse(from));
    join(&mut follower, &Arc::new(Matrix::from_dense(rows)), &sparse(to))
}

fn each_run(mut check: impl FnMut(&str, &Dense, &Smoothed)) {
    for shape in SHAPES {
        for (seed, states) in (0..).zip([2, 3, 5, 5, 5, 8, 20]) {
            let rng = &mut rng(seed);
            let model = matrix(shape, states, rng);
            // The readings must force a sticky model to move.
            let truth = if let Shape::Sticky(_) = shape { &matrix(Shape::Sticky(0.03), states, rng) } else { &model };
            let run = Smoothed::new(truth, &model, 300, 3.0 * states as f64, rng);
            check(&format!("{shape:?}, seed {seed}"), &model, &run);
        }
    }
}

#[test]
fn recovers_a_smoothers_joint_tables() {
    each_run(|case, model, run| {
        let (matrix, mut follower) = (Arc::new(Matrix::from_dense(model)), Follower::new(model.len()));
        follower.start(&sparse(&run.marginals[0]));
        for step in 1..run.marginals.len() {
            let joint = join(&mut follower, &matrix, &sparse(&run.marginals[step]));
            let error = distance(&joint, &run.joint(model, step));
            assert!(error < 1e-9, "{case}, step {step}: {error}");
        }
    });
}

#[test]
fn rounded_marginals_move_by_about_their_rounding() {
    each_run(|case, model, run| {
        for unit in [1e-2, 1e-3] {
            let rounded = |step: usize| sparse(&normalized(run.marginals[step].iter().map(|p| (p / unit).round())));
            let (matrix, mut follower) = (Arc::new(Matrix::from_dense(model)), Follower::new(model.len()));
            follower.start(&rounded(0));
            for step in 1..run.marginals.len() {
                join(&mut follower, &matrix, &rounded(step));
                let (_, moved) = largest_difference(follower.marginal(), &rounded(step));
                assert!(moved < 2.5 * unit, "{case}, unit {unit}, step {step}: {moved}");
            }
        }
    });
}

#[test]
fn an_impossible_target_gives_the_least_move() {
    let forwards: [&[f64]; 3] = [&[0.9, 0.1, 0.0], &[0.0, 0.9, 0.1], &[0.0, 0.0, 1.0]];
    // Nothing flows backwards, so the first state keeps all it has.
    let joint = join_once(&forwards, &[0.5, 0.5, 0.0], &[0.6, 0.4, 0.0]);
    assert!(distance(&joint, &vec![vec![0.5, 0.0, 0.0], vec![0.0, 0.5, 0.0]]) < 1e-10, "{joint:?}");
    // The last state is two moves away.
    let joint = join_once(&forwards, &[1.0, 0.0, 0.0], &[0.5, 0.48, 0.02]);
    assert!(joint[0][0] >= 0.5 && joint[0][1] >= 0.48 && joint[0][2] == 0.0, "{joint:?}");
    // The last state has no successor in the target.
    let joint = join_once(&forwards, &[0.0, 0.99, 0.01], &[0.0, 1.0, 0.0]);
    assert!((joint[1][1] - 0.99).abs() < 1e-10 && (joint[2][2] - 0.01).abs() < 1e-10, "{joint:?}");
    // No state has.
    assert_eq!(join_once(&forwards, &[0.0, 0.0, 1.0], &[1.0, 0.0, 0.0])[2], [0.0, 0.0, 1.0]);
}

#[test]
fn any_target_is_missed_by_the_least_total() {
    for seed in 0..3000 {
        let rng = &mut rng(seed);
        let states = rng.random_range(2..8);
        let mut random = |share: f64, digits: f64| {
            let sure = rng.random_range(0..states);
            let value = |state| match rng.random_bool(share) {
                _ if state == sure => 1.0,
                true => 10f64.powf(-rng.random_range(0.0..digits)),
                false => 0.0,
            };
            normalized((0..states).map(value))
        };
        let rows: Dense = (0..states).map(|_| random(0.3, [1.0, 8.0, 40.0][seed as usize % 3])).collect();
        let [from, to] = [(); 2].map(|()| random(0.8, [1.0, 14.0][seed as usize % 2]));
        let joint = join_once(&rows.iter().map(Vec::as_slice).collect::<Vec<_>>(), &from, &to);
        let missed: f64 = (0..states).map(|j| (joint.iter().map(|row| row[j]).sum::<f64>() - to[j]).max(0.0)).sum();
        // By Hall's theorem, it is the largest excess of any set of states over all their successors.
        let excess = |set: usize| {
            let members = || (0..states).filter(move |state| set >> state & 1 == 1);
            let successors = (0..states).filter(|&j| members().any(|i| rows[i][j] > 0.0));
            members().map(|i| from[i]).sum::<f64>() - successors.map(|j| to[j]).sum::<f64>()
        };
        let least = (0..1 << states).map(excess).fold(0.0, f64::max);
        assert!((missed - least).abs() < 1e-9, "seed {seed}: {missed} for {least}");
    }
}

#[test]
fn mass_drifts_through_states_that_round_to_zero() {
    // Two rooms, and between them a corridor of two states that never hold as much as 0.005.
    let rows = [[0.998, 0.002, 0.0, 0.0], [0.1, 0.1, 0.8, 0.0], [0.0, 0.1, 0.1, 0.8], [0.0, 0.0, 0.0, 1.0]];
    let (matrix, mut follower) = (Arc::new(Matrix::from_dense(rows)), Follower::new(4));
    follower.start(&[(0, 1.0)]);
    let mut departures = 0.0;
    for step in 1..500 {
        let left = (100.0 * 0.998f64.powi(step)).round() / 100.0;
        let target = sparse(&[left, 0.0, 0.0, 1.0 - left]);
        departures += join(&mut follower, &matrix, &target)[0][1];
        assert!(largest_difference(follower.marginal(), &target).1 < 0.011, "step {step}");
    }
    assert!((departures - 0.63f64).abs() < 0.011, "{departures}");
}

#[test]
fn tiny_entries_are_amplified() {
    for tiny in [1e-30, 1e-200, 1e-320] {
        let joint = join_once(&[&[1.0, tiny], &[tiny, 1.0]], &[0.5, 0.5], &[0.2, 0.8]);
        assert!(distance(&joint, &vec![vec![0.2, 0.3], vec![0.0, 0.5]]) < 1e-10, "{tiny}: {joint:?}");
    }
}

#[test]
fn weights_past_f64_give_an_explicit_step() {
    let matrix = Arc::new(Matrix::from_dense([[1.0, 1e-200, 0.0], [0.0, 1.0, 1e-200], [0.0, 0.0, 1.0]]));
    let mut follower = Follower::new(3);
    follower.start(&sparse(&[0.4, 0.4, 0.2]));
    let target = sparse(&[0.2, 0.4, 0.4]);
    let step = follower.joined(&matrix, &target);
    assert!(matches!(step.moves, StepMoves::Explicit(_)));
    assert!(largest_difference(step.marginal, &target).1 < 1e-10);
}

#[test]
fn a_state_that_the_matrix_lacks_may_go_anywhere() {
    let joint = join_once(&[&[0.5, 0.5, 0.0], &[0.5, 0.5, 0.0], &[]], &[0.0, 0.0, 1.0], &[0.3, 0.7, 0.0]);
    assert!((joint[2][0] - 0.3).abs() < 1e-10);
}

use std::sync::Arc;

use markhive_markov::{Follower, MatrixEstimator, largest_difference};
use markhive_types::chain::{Matrix, StateId};

use crate::joined::join;
use crate::simulated::{Dense, Shape, Smoothed, distance, matrix, rng, sparse};

fn estimate(states: usize, marginals: &[Vec<(StateId, f64)>]) -> Arc<Matrix> {
    let mut estimator = MatrixEstimator::new(states);
    marginals.windows(2).for_each(|pair| estimator.observe(&pair[0], &pair[1]));
    Arc::new(estimator.finish())
}

/// The entries of a matrix in which every move is possible.
fn entries(matrix: &Matrix) -> Dense {
    let rows = (0..matrix.states() as StateId).map(|from| matrix.row(from));
    rows.inspect(|row| assert_eq!(row.len(), matrix.states()))
        .map(|row| row.iter().map(|&(_, p)| p).collect())
        .collect()
}

#[test]
fn finds_the_matrix_behind_smoothed_marginals() {
    for shape in [Shape::Sticky(0.1), Shape::Sparse, Shape::Dense] {
        let rng = &mut rng(1);
        let model = matrix(shape, 5, rng);
        let run = Smoothed::new(&model, &model, 10_000, 16.0, rng);
        let marginals: Vec<_> = run.marginals.iter().map(|marginal| sparse(marginal)).collect();
        let estimated = estimate(5, &marginals);
        let error = distance(&entries(&estimated), &model);

        let mut follower = Follower::new(5);
        follower.start(&marginals[0]);
        let changes = |joint: Dense| 1.0 - (0..5).map(|state| joint[state][state]).sum::<f64>();
        let found: f64 = marginals[1..].iter().map(|next| changes(join(&mut follower, &estimated, next))).sum();
        let exact: f64 = (1..marginals.len()).map(|step| changes(run.joint(&model, step))).sum();
        assert!(error < 0.03, "{shape:?}: {error}");
        assert!((found / exact - 1.0).abs() < 0.03, "{shape:?}: {found} changes of state for {exact}");
    }
}

#[test]
fn certain_states_give_their_counts_even_when_sampled() {
    // A period of four would fool a sample that took every second pair.
    let marginals: Vec<_> = [0, 0, 0, 1].repeat(100_000).into_iter().map(|state| vec![(state, 1.0)]).collect();
    let expected = vec![vec![2.0 / 3.0, 1.0 / 3.0, 0.0], vec![1.0, 0.0, 0.0], vec![1.0 / 3.0; 3]];
    assert!(distance(&entries(&estimate(3, &marginals)), &expected) < 1e-3);
}

#[test]
fn no_pairs_give_a_uniform_matrix() {
    assert_eq!(entries(&estimate(2, &[])), [[0.5; 2]; 2]);
}

#[test]
fn thousands_of_states_give_a_sparse_matrix_that_joins_every_pair() {
    // The faint state is left out of the sample, and must be reachable all the same.
    let marginal = |state: StateId| vec![(state, 0.7), (state + 1, 0.3 - 1e-5), (state + 2_000, 1e-5)];
    let marginals: Vec<_> = (0..1_000).map(|step| marginal(step * 7 % 1_000)).collect();
    let estimated = estimate(3_000, &marginals);
    assert!((0..3_000).all(|from| (1..10).contains(&estimated.row(from).len())));
    let mut follower = Follower::new(3_000);
    follower.start(&marginals[0]);
    for next in &marginals[1..] {
        assert!(largest_difference(follower.joined(&estimated, next).marginal, next).1 < 1e-9);
    }
}

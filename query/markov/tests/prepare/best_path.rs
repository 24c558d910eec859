use std::sync::Arc;

use markhive_markov::{BestPath, Follower, StateVector, Transition};
use markhive_types::chain::{Matrix, StateId, Step, StepMoves};
use rand::RngExt;

use crate::simulated::{Shape, matrix, rng, sparse};

#[test]
fn agrees_with_listing_every_path() {
    let mut best = BestPath::default();
    for seed in 0..300 {
        let rng = &mut rng(seed);
        let states = rng.random_range(1..5);
        let matrix =
            Arc::new(Matrix::from_dense(matrix([Shape::Dense, Shape::Sparse][seed as usize % 2], states, rng)));
        let (transition, mut weights) = (Transition::new(matrix), StateVector::new(states));
        let (mut follower, mut moves) = (Follower::new(states), Vec::new());
        let mut paths: Vec<(Vec<StateId>, f64)> = Vec::new();
        for number in 0..rng.random_range(1..8) {
            let values = sparse(&(0..states).map(|_| rng.random_range(0.1..1.0)).collect::<Vec<_>>());
            weights.load(&values);
            let previous = follower.marginal().to_vec();
            let mut step = match rng.random_range(0..5) {
                _ if number == 0 => follower.start(&values),
                0 => follower.independent(&values[rng.random_range(0..states)..]),
                _ => follower.factored(&transition, &weights, 0.05),
            };
            step.list_moves(&previous, &mut moves);
            if number == 0 {
                paths = step.marginal.iter().map(|&(state, p)| (vec![state], p)).collect();
            } else {
                let longer = paths.iter().flat_map(|(path, p)| {
                    let row = moves.iter().filter(|step| Some(&step.from) == path.last());
                    row.map(move |step| ([path.as_slice(), &[step.to]].concat(), p * step.p))
                });
                paths = longer.collect();
                if rng.random_bool(0.3) {
                    step.moves = StepMoves::Explicit(&moves);
                }
            }
            best.push(step);
        }
        let found = best.finish();
        let (_, p) = paths.iter().find(|(path, _)| *path == found).expect("the path is possible");
        assert!(paths.iter().all(|(_, other)| *other < p * (1.0 + 1e-12)), "seed {seed}");
    }
}

#[test]
fn independent_steps_take_their_likeliest_state_in_little_memory() {
    let mut marginal: Vec<_> = (0..StateId::MAX).map(|state| (state, 1e-5)).collect();
    marginal[60_000].1 = 0.34;
    let mut best = BestPath::default();
    (0..20).for_each(|_| best.push(Step { marginal: &marginal, moves: StepMoves::Independent }));
    assert!(best.bytes() < 300_000);
    assert_eq!(best.finish(), [60_000; 20]);
    assert!(best.finish().is_empty());
}

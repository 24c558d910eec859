use std::sync::Arc;

use markhive_markov::{Follower, MissingRow, StateVector, Transition, largest_difference};
use markhive_types::chain::{Matrix, Move, StateId, StepMoves};

fn moves(list: &[(StateId, StateId, f64)]) -> Vec<Move> {
    list.iter().map(|&(from, to, p)| Move { from, to, p }).collect()
}

#[test]
fn marginals_are_rescaled_and_lose_their_zeros() {
    let mut follower = Follower::new(3);
    assert_eq!(follower.start(&[(0, 0.495), (1, 0.0), (2, 0.495)]).marginal, [(0, 0.5), (2, 0.5)]);
    assert_eq!(follower.independent(&[(1, 0.98)]).marginal, [(1, 1.0)]);
}

#[test]
fn rows_of_impossible_states_are_dropped() {
    let mut follower = Follower::new(4);
    follower.start(&[(1, 0.5), (3, 0.5)]);
    let step = follower.explicit(&moves(&[(0, 0, 1.0), (1, 1, 0.5), (1, 2, 0.5), (2, 0, 1.0), (3, 1, 1.0)])).unwrap();
    assert_eq!(step.marginal, [(1, 0.75), (2, 0.25)]);
    assert!(matches!(step.moves, StepMoves::Explicit(kept) if kept == moves(&[(1, 1, 0.5), (1, 2, 0.5), (3, 1, 1.0)])));
}

#[test]
fn a_missing_row_is_an_error_unless_its_state_is_negligible() {
    let mut follower = Follower::new(2);
    follower.start(&[(0, 0.25), (1, 0.75)]);
    assert_eq!(follower.explicit(&moves(&[(1, 1, 1.0)])).unwrap_err(), MissingRow { state: 0, p: 0.25 });
    follower.start(&[(0, 1e-12), (1, 1.0)]);
    assert_eq!(follower.explicit(&moves(&[(1, 1, 1.0)])).unwrap().marginal, [(1, 1.0)]);
}

#[test]
fn what_is_possible_never_underflows() {
    let mut follower = Follower::new(2);
    follower.start(&[(0, 1.0)]);
    for _ in 0..10 {
        let step = follower.explicit(&moves(&[(0, 0, 1e-300), (0, 1, 1.0), (1, 1, 1.0)])).unwrap();
        assert_eq!(step.marginal, [(0, 1e-37), (1, 1.0)]);
    }
}

#[test]
fn pruning_leaves_every_state_a_successor() {
    let rows = [[1.0, 1e-9, 0.0, 0.0], [0.0, 0.3, 0.4, 0.3], [0.0; 4], [0.0; 4]];
    let mut follower = Follower::new(4);
    let start = [(0, 1.0 - 2e-6), (1, 2e-6)];
    let expected = [(0, 1.0 - 2e-6), (2, 2e-6)];
    follower.start(&start);
    let mut weights = StateVector::new(4);
    weights.load(&[(0, 1.0), (1, 1.0), (2, 1.0), (3, 1.0)]);
    follower.factored(&Transition::new(Arc::new(Matrix::from_dense(rows))), &weights, 1e-6);
    assert_eq!(follower.marginal().len(), 2);
    assert!(largest_difference(follower.marginal(), &expected).1 < 1e-15);
    follower.start(&start);
    let step = follower.pruned(&moves(&[(0, 0, 1.0), (0, 1, 1e-9), (1, 1, 0.3), (1, 2, 0.4), (1, 3, 0.3)]), 1e-5);
    assert!(largest_difference(step.unwrap().marginal, &expected).1 < 1e-15);
}

#[test]
fn the_largest_difference_may_be_in_either_list_alone() {
    let (a, b) = ([(0, 0.25), (2, 0.75)], [(1, 0.5), (2, 0.5)]);
    assert_eq!([largest_difference(&a, &b), largest_difference(&b, &a)], [(1, 0.5); 2]);
    assert_eq!(largest_difference(&[], &[]), (0, 0.0));
}

//! Sequences in slices: each restarts the chain, whichever thread takes it.

use markhive_hmm::{Model, Sequences};
use markhive_types::Context;

use crate::Hmm;

fn model() -> Model {
    Hmm::new([0.6, 0.4], [[0.7, 0.3], [0.4, 0.6]], [[0.9, 0.1], [0.2, 0.8]]).model()
}

#[test]
fn many_sequences_each_give_their_own_answer() {
    const COPIES: usize = 5_000;
    let (values, lengths) = ([0.0, 1.0, 0.0, 1.0, 0.0].repeat(COPIES), [2, 3].repeat(COPIES));
    let (sequences, context) = (Sequences { name: "X", values: &values, lengths: &lengths }, &Context::default());
    let (mut p, mut path) = (vec![f64::NAN; 10 * COPIES], vec![9; 5 * COPIES]);
    let log_likelihood = model().predict_proba(sequences, &mut p, context).unwrap();
    assert!((log_likelihood / COPIES as f64 + 3.782471).abs() < 1e-6);
    assert_eq!(model().score(sequences, context).unwrap(), log_likelihood);
    for copy in p.chunks(10) {
        assert!([(4, 0.810521), (6, 0.259708), (9, 0.207656)].iter().all(|&(at, p)| (copy[at] - p).abs() < 1e-6));
    }
    model().predict(sequences, &mut path, context).unwrap();
    assert_eq!(path, [0, 1, 0, 1, 0].repeat(COPIES));
}

#[test]
fn what_does_not_fit_together_is_refused() {
    let error = |values: &[f64], lengths: &[usize], room: usize| {
        let sequences = Sequences { name: "X", values, lengths };
        model().predict(sequences, &mut vec![0; room], &Context::default()).unwrap_err().to_string()
    };
    assert!(error(&[], &[], 0).starts_with("X: there are no readings"));
    assert!(error(&[0.0], &[usize::MAX, 2], 1).starts_with("X: the lengths sum to"));
    assert!(error(&[0.0], &[1, 0], 1).starts_with("X: a sequence has no steps"));
    assert!(error(&[0.0], &[1], 2).starts_with("the output has room for 2 values"));
    assert!(error(&[0.0, 2.0], &[1, 1], 2).starts_with("X:2: `2` is not one of the model's symbols"));
}

//! All that a pass over the runs adds up, and the model that is likeliest given it.

use std::collections::BTreeSet;

use markhive_types::chain::{Matrix, StateId};
use serde::{Deserialize, Serialize};

use super::Fitter;
use crate::Model;

#[derive(Serialize, Deserialize)]
pub struct Tally {
    pub log_likelihood: f64,
    /// For each state, the runs that start in it and the steps that are in it.
    pub starts: Vec<f64>,
    pub steps: Vec<f64>,
    /// In the order of the matrix's rows.
    pub moves: Vec<Vec<f64>>,
    /// For each emission.
    pub sums: Vec<Vec<f64>>,
}

impl Tally {
    /// The memory that it takes to make one.
    pub fn bytes(model: &Model) -> usize {
        let sums = model.emissions.list.iter().map(|emission| emission.sums());
        2 * size_of::<f64>() * model.rows().map(|row| row.len() + 5).chain(sums).sum::<usize>()
    }

    pub fn add(&mut self, other: Self) {
        self.log_likelihood += other.log_likelihood;
        let ours = [&mut self.starts, &mut self.steps].into_iter().chain(&mut self.moves).chain(&mut self.sums);
        let theirs = [other.starts, other.steps].into_iter().chain(other.moves).chain(other.sums);
        for (sums, more) in ours.zip(theirs) {
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
        }
    }

    /// For each state, the steps that are in it and the moves from it.
    pub fn weights(&self) -> Vec<[f64; 2]> {
        self.steps.iter().zip(&self.moves).map(|(&steps, moves)| [steps, moves.iter().sum()]).collect()
    }
}

impl Fitter<'_> {
    /// The next model, and the columns in which it met the variance floor.
    pub(super) fn maximise(&self, model: &Model, tally: &Tally) -> (Model, BTreeSet<usize>) {
        let mut estimator = self.estimator(self.settings.pseudo_count);
        let row = |(row, counts): (&[(StateId, f64)], &Vec<f64>)| {
            let (successors, old): (Vec<StateId>, Vec<f64>) = row.iter().copied().unzip();
            let new = estimator.distribution(&old, counts.iter().copied());
            successors.into_iter().zip(new).filter(|&(_, p)| p > 0.0).collect()
        };
        let matrix = Matrix::from_rows(model.rows().zip(&tally.moves).map(row).collect());
        let initial = estimator.distribution(&model.initial, tally.starts.iter().copied());
        let emissions = estimator.emissions(&model.emissions, &tally.sums);
        (Model::new(model.states().to_vec(), initial, matrix, emissions), estimator.floored)
    }
}

/// How many numbers a fit that starts from this model is free to choose.
pub fn parameters(model: &Model) -> usize {
    let starts = model.initial.iter().filter(|&&p| p > 0.0).count() - 1;
    let emissions = model.emissions.list.iter().map(|emission| emission.parameters());
    model.rows().map(|row| row.len() - 1).chain(emissions).sum::<usize>() + starts
}

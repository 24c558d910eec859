//! Smoothed steps on their way from one thread to another.

use std::ops::Range;
use std::sync::Arc;

use markhive_hmm::Smoothed;
use markhive_types::chain::{Matrix, Move, Sheet, StateId, Step, StepLists, StepMoves, TILE};

pub(crate) enum Part<'a> {
    Step(Step<'a>),
    Sheet(&'a Sheet),
    /// The end of a run, with its log-likelihood.
    End(f64),
}

enum Held {
    Step { marginal: Range<usize>, moves: HeldMoves },
    Sheet(Box<Sheet>),
    End(f64),
}

enum HeldMoves {
    Start,
    Explicit(Range<usize>),
    Factored(Range<usize>),
    Independent,
}

/// Consecutive steps of one model, from any number of runs.
#[derive(Default)]
pub(crate) struct Parcel {
    parts: Vec<Held>,
    values: Vec<(StateId, f64)>,
    moves: Vec<Move>,
    matrix: Option<Arc<Matrix>>,
    steps: usize,
    sheet_bytes: usize,
    lists: StepLists,
}

impl Parcel {
    pub fn steps(&self) -> usize {
        self.steps
    }

    pub fn bytes(&self) -> usize {
        let lists = size_of_val(self.values.as_slice()) + size_of_val(self.moves.as_slice());
        size_of_val(self.parts.as_slice()) + lists + self.sheet_bytes
    }

    pub fn push(&mut self, steps: Smoothed) {
        match steps {
            Smoothed::Step(step) => self.push_step(step),
            Smoothed::Rows(rows) => match (rows.steps() >= TILE).then(|| Sheet::new(rows)).flatten() {
                Some(sheet) => {
                    self.steps += sheet.steps();
                    self.sheet_bytes += sheet.bytes();
                    self.parts.push(Held::Sheet(Box::new(sheet)));
                }
                None => {
                    let mut lists = std::mem::take(&mut self.lists);
                    (0..rows.steps()).for_each(|step| self.push_step(rows.step(step, &mut lists)));
                    self.lists = lists;
                }
            },
        }
    }

    pub fn end_run(&mut self, log_likelihood: f64) {
        self.parts.push(Held::End(log_likelihood));
    }

    pub fn parts(&self) -> impl Iterator<Item = Part<'_>> {
        self.parts.iter().map(|part| match part {
            Held::Sheet(sheet) => Part::Sheet(sheet),
            Held::End(log_likelihood) => Part::End(*log_likelihood),
            Held::Step { marginal, moves } => {
                let moves = match moves {
                    HeldMoves::Start => StepMoves::Start,
                    HeldMoves::Independent => StepMoves::Independent,
                    HeldMoves::Explicit(moves) => StepMoves::Explicit(&self.moves[moves.clone()]),
                    HeldMoves::Factored(weights) => StepMoves::Factored {
                        matrix: self.matrix.as_ref().expect("it came with the first factored step"),
                        weights: &self.values[weights.clone()],
                    },
                };
                Part::Step(Step { marginal: &self.values[marginal.clone()], moves })
            }
        })
    }

    fn push_step(&mut self, step: Step) {
        let moves = match step.moves {
            StepMoves::Start => HeldMoves::Start,
            StepMoves::Independent => HeldMoves::Independent,
            StepMoves::Backward { .. } => unreachable!("smoothing makes forward moves"),
            StepMoves::Explicit(moves) => HeldMoves::Explicit(append(&mut self.moves, moves)),
            StepMoves::Factored { matrix, weights } => {
                self.matrix.get_or_insert_with(|| matrix.clone());
                HeldMoves::Factored(append(&mut self.values, weights))
            }
        };
        self.parts.push(Held::Step { marginal: append(&mut self.values, step.marginal), moves });
        self.steps += 1;
    }
}

fn append<T: Copy>(all: &mut Vec<T>, more: &[T]) -> Range<usize> {
    all.extend_from_slice(more);
    all.len() - more.len()..all.len()
}

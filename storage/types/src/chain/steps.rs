//! A chain one step at a time: the form in which steps are written, and the plain way to read them.

use std::sync::Arc;

use super::{Chain, Column, Columns, Matrix, Moves, StateId, TILE};
use crate::Result;

/// P(`to` at this step, given `from` at the step before). In a filtered stream, P(`from` given `to`).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Move {
    pub from: StateId,
    pub to: StateId,
    pub p: f64,
}

/// How a step follows from the one before. Lists are in order of state, and hold no zeros.
#[derive(Clone, Copy, Debug)]
pub enum StepMoves<'a> {
    /// The step starts a run.
    Start,
    Explicit(&'a [Move]),
    Factored {
        matrix: &'a Arc<Matrix>,
        weights: &'a [(StateId, f64)],
    },
    /// In a filtered stream. The weights are those of the states at the step before.
    Backward {
        matrix: &'a Arc<Matrix>,
        weights: &'a [(StateId, f64)],
    },
    Independent,
}

/// One step of a Markov stream.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    /// The possible states, in order, with their probabilities.
    pub marginal: &'a [(StateId, f64)],
    pub moves: StepMoves<'a>,
}

impl Step<'_> {
    pub fn starts_run(&self) -> bool {
        matches!(self.moves, StepMoves::Start)
    }

    /// Lists the moves out of the states in `previous`, whatever the encoding. Each row sums to 1.
    /// Backward moves leave any state that has a weight, and those into each state sum to 1.
    pub fn list_moves(&self, previous: &[(StateId, f64)], moves: &mut Vec<Move>) {
        moves.clear();
        let sources = previous.iter().map(|&(from, _)| from);
        match self.moves {
            StepMoves::Start => {}
            StepMoves::Backward { matrix, weights } => return list_backward(matrix, weights, moves),
            StepMoves::Explicit(given) => moves.extend_from_slice(given),
            StepMoves::Independent => {
                moves.extend(sources.flat_map(|from| self.marginal.iter().map(move |&(to, p)| Move { from, to, p })));
            }
            StepMoves::Factored { matrix, weights } => moves.extend(sources.flat_map(|from| {
                matrix.row(from).iter().filter_map(move |&(to, p)| {
                    let found = weights.binary_search_by_key(&to, |&(state, _)| state).ok()?;
                    Some(Move { from, to, p: p * weights[found].1 }).filter(|step| step.p > 0.0)
                })
            })),
        }
        for row in moves.chunk_by_mut(|a, b| a.from == b.from) {
            let sum: f64 = row.iter().map(|step| step.p).sum();
            row.iter_mut().for_each(|step| step.p /= sum);
        }
    }
}

fn list_backward(matrix: &Matrix, weights: &[(StateId, f64)], moves: &mut Vec<Move>) {
    for &(from, weight) in weights {
        moves.extend(matrix.row(from).iter().map(|&(to, p)| Move { from, to, p: weight * p }));
    }
    moves.retain(|step| step.p > 0.0);
    let mut sums = vec![0.0; moves.iter().map(|step| usize::from(step.to) + 1).max().unwrap_or(0)];
    moves.iter().for_each(|step| sums[usize::from(step.to)] += step.p);
    moves.iter_mut().for_each(|step| step.p /= sums[usize::from(step.to)]);
}

/// Reads the steps of chains in order.
#[derive(Default)]
pub struct StepReader {
    marginal: Vec<(StateId, f64)>,
    weights: Vec<(StateId, f64)>,
    moves: Vec<Move>,
}

impl StepReader {
    /// Calls `visit` with the offset and the contents of each step in view.
    pub fn read(&mut self, chain: &Chain, mut visit: impl FnMut(usize, Step) -> Result<()>) -> Result<()> {
        let (mut marginals, mut moves) = (Vec::new(), Vec::new());
        let mut starts = chain.starts().peekable();
        for offset in chain.steps.clone() {
            if offset == chain.steps.start || offset % TILE == 0 {
                stored_in(chain.marginals, offset / TILE, &mut marginals)?;
                stored_in(chain.moves.columns(), offset / TILE, &mut moves)?;
            }
            self.marginal.clear();
            self.marginal.extend(values_at(&marginals, offset).map(|(key, p)| (key as StateId, p)));
            let moves = match chain.moves {
                _ if starts.next_if_eq(&offset).is_some() => StepMoves::Start,
                Moves::Independent => StepMoves::Independent,
                Moves::Explicit(_) => {
                    let edge = |(key, p): (u32, f64)| Move { from: (key >> 16) as StateId, to: key as StateId, p };
                    self.moves.clear();
                    self.moves.extend(values_at(&moves, offset).map(edge));
                    StepMoves::Explicit(&self.moves)
                }
                Moves::Factored { matrix, .. } | Moves::Backward { matrix, .. } => {
                    self.weights.clear();
                    self.weights.extend(values_at(&moves, offset).map(|(key, weight)| (key as StateId, weight)));
                    match chain.moves {
                        Moves::Backward { .. } => StepMoves::Backward { matrix, weights: &self.weights },
                        _ => StepMoves::Factored { matrix, weights: &self.weights },
                    }
                }
            };
            visit(offset, Step { marginal: &self.marginal, moves })?;
        }
        Ok(())
    }
}

fn stored_in<'a>(columns: Columns<'a>, tile: usize, found: &mut Vec<(u32, Column<'a>)>) -> Result<()> {
    found.clear();
    for (position, head) in columns.heads().iter().enumerate().filter(|(_, head)| head.tiles >> tile & 1 == 1) {
        found.push((head.key, columns.column(position)?));
    }
    Ok(())
}

fn values_at(columns: &[(u32, Column)], step: usize) -> impl Iterator<Item = (u32, f64)> {
    columns.iter().map(move |(key, column)| (*key, f64::from(column.value(step)))).filter(|&(_, value)| value > 0.0)
}

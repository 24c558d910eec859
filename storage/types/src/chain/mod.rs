//! A chain: a borrowed block of a Markov stream's steps, whatever produced it.
//!
//! Invariant: a step's moves lead into it from the step before, and a step that starts a run has none.
//! Values are `f32`, so a row of moves sums to 1 only within 1e-7. Whoever multiplies many of them
//! first divides each row by its own sum, in `f64`.
//!
//! A filtered stream's marginals have each seen different readings, so no moves lead from one to the next. Its moves
//! look back: they are P(from | to), given the readings up to their own step, and those into a state sum to 1.

mod builder;
mod columns;
mod lookahead;
mod matrix;
mod sheet;
mod steps;

use std::ops::Range;
use std::sync::Arc;

pub use builder::{Block, BlockBuilder, OwnedColumns};
pub use columns::{Column, Columns, Head, RemoteColumns};
pub use lookahead::Lookahead;
pub use matrix::Matrix;
pub use sheet::{Sheet, StepLists, StepRows};
pub use steps::{Move, Step, StepMoves, StepReader};

/// A state's number within its stream.
pub type StateId = u16;

/// Steps in a tile: one cache line of one column.
pub const TILE: usize = 16;
/// Steps in a block, so that a set of its tiles is one `u64`.
pub const BLOCK: usize = 64 * TILE;

/// One column's values over one tile.
pub type Tile = [f32; TILE];

/// How a block holds the correlations between its steps.
#[derive(Clone, Copy)]
pub enum Moves<'a> {
    /// A column of P(to | from) for each edge, keyed by [`edge_key`]. In a filtered stream, of P(from | to).
    Explicit(Columns<'a>),
    /// A column of weights for each state: P(to | from) is proportional to `matrix[from, to] * weight[to]`.
    Factored { matrix: &'a Arc<Matrix>, weights: Columns<'a> },
    /// In a filtered stream: P(from | to) is proportional to `weight[from] * matrix[from, to]`.
    Backward { matrix: &'a Arc<Matrix>, weights: Columns<'a> },
    /// P(to | from) is the marginal of `to`.
    Independent,
}

impl<'a> Moves<'a> {
    /// The edges or the weights.
    pub fn columns(&self) -> Columns<'a> {
        match *self {
            Self::Explicit(edges) => edges,
            Self::Factored { weights, .. } | Self::Backward { weights, .. } => weights,
            Self::Independent => Columns::default(),
        }
    }
}

/// Some consecutive steps of one block.
#[derive(Clone)]
pub struct Chain<'a> {
    /// The steps in view, as offsets in the block. Never empty.
    pub steps: Range<usize>,
    /// The offsets, in order, of all the block's steps that start a run.
    pub run_starts: &'a [u16],
    /// Whether the last step in view ends its run.
    pub closes_run: bool,
    /// A column for each state that is possible in the block or at the step before it.
    pub marginals: Columns<'a>,
    pub moves: Moves<'a>,
}

impl Chain<'_> {
    /// The steps in view that start a run.
    pub fn starts(&self) -> impl Iterator<Item = usize> + Clone {
        let first = self.run_starts.partition_point(|&start| usize::from(start) < self.steps.start);
        self.run_starts[first..].iter().map(|&start| usize::from(start)).take_while(|&start| start < self.steps.end)
    }

    /// The steps in view that end a run.
    pub fn ends(&self) -> impl Iterator<Item = usize> + Clone {
        let inner = self.starts().filter(|&start| start > self.steps.start).map(|start| start - 1);
        inner.chain(self.closes_run.then_some(self.steps.end - 1))
    }
}

/// The key of an edge's column. Keys sort by `from`, then `to`.
#[inline]
pub fn edge_key(from: StateId, to: StateId) -> u32 {
    u32::from(from) << 16 | u32::from(to)
}

/// The set of tiles that hold any of `steps`, which must not be empty.
#[inline]
pub fn tiles_of(steps: &Range<usize>) -> u64 {
    u64::MAX << (steps.start / TILE) & u64::MAX >> (63 - (steps.end - 1) / TILE)
}

/// The tiles in a set, in order.
#[inline(always)]
pub fn each_tile(mut tiles: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let tile = (tiles != 0).then_some(tiles.trailing_zeros() as usize % 64);
        tiles &= tiles.wrapping_sub(1);
        tile
    })
}

//! What tells an attempt which positions are worth trying at a row.

use crate::liveness::Liveness;
use crate::program::{Choice, Node};

pub trait Guide {
    /// What [`Self::allows`] needs to know of a row.
    type Row: Copy;

    /// The attempt has come to `row`, and stands at `node`.
    fn reach(&self, row: usize, node: &Node) -> Self::Row;

    /// The same, where `row` is past the last that can be tested.
    fn reach_end(&self, _row: usize, _node: &Node) {}

    fn allows(&self, row: Self::Row, choice: Choice) -> bool;
}

impl Guide for Liveness {
    type Row = usize;

    #[inline]
    fn reach(&self, row: usize, _: &Node) -> usize {
        self.set_at(row)
    }

    #[inline]
    fn allows(&self, set: usize, choice: Choice) -> bool {
        self.has(set, choice.position)
    }
}

//! Spans: what a long stretch of steps does to mass, known without walking it.
//!
//! Most chains forget: after some steps the state no longer depends on the state before them. Whatever mass entered
//! such a stretch leaves it shaped like the marginal, and so only the stretch's place is kept. Blocks that do not
//! forget keep the product of their moves, and so do groups of such blocks, level upon level.

mod builder;
mod graph;
mod product;
mod rows;

use std::ops::Range;

pub use builder::{SpanBuilder, Widths, widths};
pub use product::SpanProduct;
pub(crate) use product::summed;

/// A product of one level covers this many of the level below.
pub const FAN_OUT: usize = 8;

/// The blocks that a product covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocks {
    pub level: u32,
    /// Counts the groups of this level.
    pub number: usize,
}

impl Blocks {
    pub fn range(self) -> Range<usize> {
        let count = FAN_OUT.pow(self.level);
        self.number * count..(self.number + 1) * count
    }

    /// The groups that begin with the first of `blocks` and lie within them, smallest first.
    pub fn opening(blocks: Range<usize>) -> impl Iterator<Item = Self> {
        let groups = (0..).map(move |level| Self { level, number: blocks.start / FAN_OUT.pow(level) });
        groups.take_while(move |group| group.range().start == blocks.start && group.range().end <= blocks.end)
    }
}

/// The spans of consecutive blocks.
#[derive(Debug, Default)]
pub struct Spans {
    /// Stretches of steps, in order, whose last state is independent of the state before their first. One is empty if
    /// the step before it is certain.
    pub forgetting: Vec<Range<usize>>,
    pub products: Vec<(Blocks, SpanProduct)>,
}

/// Whether two rows are the same, given their values on one state.
///
/// The test is relative, so that a match that is impossible stays so. A row is merged at most once a tile, which moves
/// it by under 2e-12 in a block.
#[inline]
fn alike(a: f64, b: f64) -> bool {
    (a - b).abs() <= 3e-14 * a + 1e-24
}

/// Smaller values are dropped from a product, which keeps denormals out.
const TINY: f64 = 1e-30;

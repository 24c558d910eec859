//! Every kind of window over rows in time order, and the traits through which kernels see SQL's expressions.

mod cutter;
mod expr;
mod fold;
mod running;
mod sliding;

pub use cutter::{Cutter, Held, Piece, SlidingCutter, TupleCutter, Tuples};
pub use expr::{Aggregate, Expr, Statistic};
pub use fold::{Fold, Partial};
pub use running::{Leaving, Queue, Running};
pub use sliding::Sliding;

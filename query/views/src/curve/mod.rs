//! Functions of one variable, as polynomial pieces in blocks.
//!
//! A [`Recipe`] fits readings a block at a time, and can resume at any block. A [`Signal`] answers questions about
//! stored curves, and reads a block only if its [`Outline`] does not settle them.

mod algebra;
mod axis;
mod cell;
mod cursor;
mod formula;
mod function;
mod interpolate;
mod piece;
mod queue;
mod recipe;
mod regress;
mod signal;
mod summary;
mod test;
mod words;

pub(crate) use algebra::Number;
pub use axis::{At, Axis, Edge};
pub use cursor::Curve;
pub use formula::Formula;
pub use interpolate::Interpolation;
pub use piece::{Block, Outline, Sample};
pub use queue::{Queue, Reading, Taken};
pub use recipe::{Carry, Method, Recipe};
pub use regress::{Cuts, MAX_FIT_DEGREE};
pub use signal::{Signal, Span, Spans};
pub use summary::{Extreme, Summary};
pub use test::{Relation, Test};

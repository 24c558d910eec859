//! Functions of two to four variables, as polynomials on convex cells.
//!
//! A [`Field`] is made from readings, and read at points. A [`Region`] is the part of some fields where a condition
//! holds, and a [`Surveyor`] answers questions about it. They use the formulas and tests of curves: with `n` variables,
//! `Formula::Value(i)` is variable `i` below `n`, and from there on the value of each field in turn.

mod arcs;
mod carver;
mod cell;
mod condition;
mod conic;
mod extent;
mod given;
mod integral;
mod interpolate;
mod layout;
mod model;
mod moments;
mod multinomial;
mod patches;
mod peak;
mod readings;
mod region;
mod regress;
mod shape;
mod surveyor;
mod terrain;
mod tile;

pub use extent::{Extent, MAX_VARIABLES, Point};
pub use integral::Integral;
pub use interpolate::Interpolator;
pub use model::{Field, Recipe};
pub use patches::Patch;
pub use peak::Peak;
pub use region::{DEFAULT_TOLERANCE, Region};
pub use regress::{Cuts, Regression};
pub use surveyor::Surveyor;

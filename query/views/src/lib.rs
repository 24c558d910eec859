//! Models of signals: interpolation, regression, and the algebra of the functions that they give.

pub mod curve;
pub mod field;
pub mod least_squares;
pub mod polynomial;

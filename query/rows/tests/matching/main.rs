//! The matcher, against a plain backtracking twin and against known answers.

mod agreement;
mod case;
mod driver;
mod pitfalls;
mod twin;
mod work;

//! Every kind of window over rows in time order, and the traits through which kernels see SQL's expressions.

mod expr;

pub use expr::{Aggregate, Expr, Statistic};

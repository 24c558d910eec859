//! Standing queries: a [`Program`] of operators, run in event time over live or replayed rows.

mod events;
mod operator;
mod program;

pub use events::{AFTER_ROWS, BEFORE_ROWS, Events};
pub use operator::{Emit, Operator};
pub use program::{Action, Feed, Input, Program, Shape, Statement};

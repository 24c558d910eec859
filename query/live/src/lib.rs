//! Standing queries: a [`Program`] of operators, run in event time over live or replayed rows.

mod events;
mod key_table;
mod operator;
mod program;
pub mod saved;

pub use events::{AFTER_ROWS, BEFORE_ROWS, Events, row_bytes, take_rows};
pub use key_table::{KeyTable, NO_KEY};
pub use operator::{Emit, Operator};
pub use program::{Action, Feed, Input, Program, Shape, Statement};

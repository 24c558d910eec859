//! Standing queries: a [`Program`] of operators, run in event time over live or replayed rows.

pub mod actions;
mod alerts;
mod archive;
pub mod buffers;
mod composite;
pub mod cql;
mod events;
mod key_table;
mod operator;
mod pool;
mod program;
mod run;
pub mod saved;
mod sources;

pub use alerts::{AlertSettings, Alerts};
pub use composite::{
    Between, Clause, Detection, Leaf, Measured, Plan, Quick, Recognition, Retention, Schedule, Shown, Stage, Staged,
};
pub use events::{AFTER_ROWS, BEFORE_ROWS, Events, row_bytes, take_rows};
pub use key_table::{KeyTable, NO_KEY};
pub use markhive_hmm::Trigger;
pub use operator::{Emit, Operator};
pub use program::{Action, Feed, Input, Program, Shape, Statement, Within};
pub use run::{Bind, Pace, Print, Results, Rules, Source, SourceOptions, WatchOptions, Watched, watch};
pub use run::{CaughtUp, Moment, Progress, catch_up};

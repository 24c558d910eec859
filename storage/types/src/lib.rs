//! The vocabulary that every markhive crate shares: errors, limits, time, chains and the job context.

pub mod chain;
mod context;
mod error;
pub mod limits;
mod names;
pub mod time;

pub use context::{Context, FileBytes, Observer, parse_memory};
pub use error::{Error, ErrorKind, IoContext, Place, Result};
pub use names::{Names, quoted_list, suggestion};

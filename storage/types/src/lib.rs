//! The vocabulary that every markhive crate shares: errors, limits, time, chains and the job context.

pub mod chain;
mod context;
mod error;
pub mod limits;
mod names;
mod paged;
mod search;
pub mod time;

pub use context::{Context, FileBytes, Observer, parse_memory};
pub use error::{Error, ErrorKind, IoContext, Mark, Place, Result};
pub use names::{Names, quoted_list, suggestion};
pub use paged::{Paged, READ_AHEAD, RemoteFile, Source, get_or_try};
pub use search::gallop;

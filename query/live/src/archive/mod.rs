//! What a watch keeps in an archive: its input, its steps, its state and the rows of APPEND, all in the same commits.

mod appended;
mod checkpoint;
mod cursor;
mod keeper;
mod record;
mod stored;

pub use appended::Appended;
pub use checkpoint::{Bookmark, Checkpoint};
pub use cursor::Cursor;
pub use keeper::Keeper;
pub use markhive_engine::ARRIVAL;
pub use record::Record;
pub use stored::{Stored, spelled};

use std::sync::Arc;

use markhive_archive::{Archive, Manifest};
use markhive_types::{Context, ErrorKind, Observer, Result};

/// The manifest, which is empty if there is no archive yet.
fn manifest(archive: &Archive) -> Result<Manifest> {
    archive
        .manifest()
        .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(Manifest::default()) } else { Err(error) })
}

/// Passes on notices, after a prefix. A watch has no end to show progress towards.
pub struct Notices(pub Context, pub String);

impl Observer for Notices {
    fn notice(&self, message: &str) {
        self.0.notice(format_args!("{}{message}", self.1));
    }
}

/// A context for saving what a cancelled watch has done.
fn uncancellable(context: &Context) -> Result<Context> {
    Ok(Context::default()
        .with_memory(context.memory())?
        .with_observer(Arc::new(Notices(context.clone(), String::new()))))
}

//! The one seam between an archive and the place that keeps it: a flat directory of files that are written once.

mod directory;
mod memory;
mod pager;
mod remote;

use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use bytes::Bytes;
use markhive_types::Paged;

use crate::FileEntry;

pub use directory::DirectoryStore;
pub use memory::MemoryStore;
pub use pager::{Access, Pager};
pub use remote::{Needed, RemoteStore, Traffic};

/// Holds a lock until it is dropped, or until its process dies.
pub type Lock = Box<dyn Send + Sync>;

/// A file that is being written.
pub trait NewFile: Write + Send + Sync {
    /// Ends the file and makes its contents durable. Its name is durable only after [`Store::sync_directory`].
    fn sync(self: Box<Self>) -> io::Result<()>;
}

/// A directory of files. It displays as its location.
///
/// Changes to names are visible at once, but until [`Store::sync_directory`] a crash may undo any of them.
pub trait Store: fmt::Display + Send + Sync {
    /// A sealed file's contents, aligned to 64 bytes. They stay readable after the file is removed.
    fn read(&self, name: &str) -> io::Result<Bytes>;

    /// The same, to be read in parts, with a way to say how. A bucket looks at the file only when a part is read.
    fn open(&self, file: &FileEntry) -> io::Result<(Paged, Pager)> {
        Ok((self.read(&file.name)?.into(), Pager::default()))
    }

    /// Starts a file, and fails if the name is taken.
    fn create(&self, name: &str) -> io::Result<Box<dyn NewFile>>;

    /// Replaces `to` in one step.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;

    fn remove(&self, name: &str) -> io::Result<()>;

    /// The files' names: none, if there is no directory. One that comes or goes meanwhile may be missed.
    fn list(&self) -> io::Result<Vec<String>>;

    /// Makes every earlier `create`, `rename`, `remove` and `lock` durable.
    fn sync_directory(&self) -> io::Result<()>;

    /// Makes the directory, durably, and says whether it was missing.
    fn create_directory(&self) -> io::Result<bool>;

    /// Removes the directory, and fails unless it is empty.
    fn remove_directory(&self) -> io::Result<()>;

    /// Waits for the lock on an empty file, which it creates if need be. Commit locks and leases are both this.
    fn lock(&self, name: &str) -> io::Result<Lock>;

    /// Takes the lock on an existing file, or gives `None` if someone holds it.
    fn try_lock(&self, name: &str) -> io::Result<Option<Lock>>;

    /// Whether someone holds that lock.
    fn is_locked(&self, name: &str) -> io::Result<bool> {
        match self.try_lock(name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            lock => Ok(lock?.is_none()),
        }
    }

    /// A file without a name, which vanishes when it is closed.
    fn scratch(&self) -> io::Result<File>;

    /// The directory, if it is one of this machine's.
    fn directory(&self) -> Option<&Path> {
        None
    }

    /// How to commit, if the store has no renames and no sure locks.
    fn remote(&self) -> Option<&dyn RemoteStore> {
        None
    }
}

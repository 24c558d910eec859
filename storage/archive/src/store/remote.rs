//! What a store has in place of locks and renames, if it is a bucket.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use bytes::Bytes;

use super::Store;

/// What this process has asked of an archive in a bucket.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Traffic {
    /// Retries included.
    pub requests: u64,
    /// The bytes of files that came, and that were sent.
    pub fetched: u64,
    pub sent: u64,
}

/// Is given the names of an archive's files, and says which are still needed.
pub type Needed<'a> = &'a dyn Fn(&[String]) -> io::Result<HashSet<String>>;

/// A store whose locks are only leases, which exclude no one for certain, and whose readers hold no files open.
///
/// It gives no lease unless [`Self::replace`] can be trusted.
pub trait RemoteStore {
    /// A file's contents and version, if it exists.
    fn read_version(&self, name: &str) -> io::Result<Option<(Bytes, String)>>;

    /// Writes a file if it still has this version or, with none, if it does not exist.
    ///
    /// Only `true` is certain. A refusal may come from an earlier try that succeeded, and whose answer was lost.
    fn replace(&self, name: &str, contents: Bytes, version: Option<&str>) -> io::Result<bool>;

    /// Whether a lease that this process took has gone unrenewed for so long that clean-up may not spare its files.
    fn has_lapsed(&self, lease: &str) -> bool;

    /// Removes the files that no one has needed for a while. `needed` is asked after the files have been listed.
    fn sweep(&self, needed: Needed) -> io::Result<()>;

    /// The same store, read without the copies that earlier reads have left.
    fn uncached(&self) -> Arc<dyn Store>;

    fn traffic(&self) -> Traffic;
}

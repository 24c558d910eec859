//! Archives on S3-compatible storage.
//!
//! A [`BucketStore`] fetches only the parts of files that are read, and keeps them in memory and in a bounded directory.
//! It commits by conditional put. `docs/format.md` gives the protocol.

mod connection;
mod disk;
mod failure;
mod file;
mod lease;
mod options;
mod process;
mod readers;
mod spans;
mod store;
mod sweep;
mod trial;
mod upload;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use options::{BucketOptions, SCHEME};
pub use store::BucketStore;

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

//! An archive: files that are written once, and one manifest that says which of them make up each stream.
//!
//! A reader takes a [`Snapshot`], and never waits. A writer stages its files in a [`Commit`] without any lock, and
//! locks only to swap the manifest. All I/O goes through a [`Store`].
//!
//! ```
//! use std::io::Write;
//! use std::sync::Arc;
//! use markhive_archive::{Archive, MemoryStore, SegmentEntry, StreamEntry};
//!
//! let archive = Archive::with_store(Arc::new(MemoryStore::default()));
//! let commit = archive.begin()?;
//! let mut file = commit.create("data")?;
//! file.write_all(b"steps")?;
//! let segment = SegmentEntry { data: file.seal()?, derived: Default::default() };
//! let stream = StreamEntry { id: commit.unique_id(), details: Default::default(), segments: vec![segment] };
//! commit.finish(Some("sleep"), |_latest, next| {
//!     next.streams.insert("sleep".to_owned(), stream.clone());
//!     Ok(())
//! })?;
//!
//! let snapshot = archive.snapshot(Some("sleep"))?;
//! assert_eq!(snapshot.file(&snapshot.stream("sleep")?.segments[0].data)?, &b"steps"[..]);
//! # Ok::<(), markhive_types::Error>(())
//! ```

mod archive;
mod claim;
mod clean_up;
mod commit;
mod entries;
mod excerpt;
pub mod file_names;
mod manifest;
mod overlap;
mod pin;
pub mod segment;
mod snapshot;
pub mod sort;
mod staged;
mod store;

pub use archive::Archive;
pub use bytes::Bytes;
pub use claim::Claim;
pub use commit::{Commit, Copied};
pub use entries::OpenEntry;
pub use excerpt::{Entity, EntityRange, Excerpt};
pub use manifest::{FORMAT_VERSION, FileEntry, Manifest, NamedEntry, SegmentEntry, StreamEntry};
pub use markhive_types::Paged;
pub use overlap::WAITERS;
pub use snapshot::{Snapshot, VIEW_PREFIX};
pub use staged::{Scratch, StagedFile};
pub use store::{Access, DirectoryStore, Lock, MemoryStore, Needed, NewFile, Pager, RemoteStore, Store, Traffic};

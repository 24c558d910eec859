//! A node's buffers: the results of a portal's queries, kept in its archive until the portal has them.
//!
//! Invariant: each row that a query has produced is waiting, sent or evicted, and one commit moves it from the first
//! to either of the others. A row whose batch is in doubt is counted as neither until the portal has said which.

mod change;
mod chunk;
mod filling;
mod form;
mod ledger;
mod queue;
mod room;

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use markhive_archive::{Archive, Bytes, Manifest, OpenEntry};
use markhive_engine::TAKEN;
use markhive_types::{Error, ErrorKind, Result};
use serde::Deserialize;
use twox_hash::XxHash64;

pub use change::Change;
pub use filling::Filling;
pub use form::{Direction, Order};
pub use ledger::{Buffer, Doubt, Ids, Ledger};
pub use queue::{Batch, Queue, Ranker};

use crate::saved;

/// The name of the archive's entry.
pub const ENTRY: &str = "buffers";
const LEDGER: &str = "ledger";
/// The role of the batch that is in doubt, as it was sent.
const OUTGOING: &str = "outgoing";

/// The buffers as one commit left them.
pub struct Buffers {
    pub ledger: Ledger,
    open: OpenEntry,
}

impl Buffers {
    /// `None` if the archive is not a node's.
    pub fn open(archive: &Archive) -> Result<Option<Self>> {
        let Some(open) = archive.entry(ENTRY)? else { return Ok(None) };
        Ok(Some(Self { ledger: saved::decode(&open.file(LEDGER)?)?, open }))
    }

    pub fn expect(archive: &Archive) -> Result<Self> {
        let cause = format!("`{archive}` has no buffers");
        let fix = "it gets them from a portal, with `markhive ship ARCHIVE URL`";
        Self::open(archive)?.ok_or_else(|| Error::new(ErrorKind::NotFound, cause).fix(fix))
    }

    /// How many rows the queries have had of each stream whose small segments wait for them to be merged.
    pub fn taken(&self) -> BTreeMap<String, u64> {
        BTreeMap::deserialize(&self.open.entry.details[TAKEN]).unwrap_or_default()
    }

    /// The bytes of the batch that is in doubt.
    pub fn outgoing(&self) -> Result<Bytes> {
        self.open.file(OUTGOING)
    }

    /// The waiting rows that can go next, oldest first. Those with other columns come after them.
    pub fn waiting<'a>(&'a self, buffer: &'a Buffer) -> impl Iterator<Item = Result<RecordBatch>> + 'a {
        let chunks = buffer.chunks.iter().filter(|chunk| Some(chunk.form) == buffer.next_form());
        chunks.map(|chunk| buffer.forms[chunk.form].visible(&self.rows(buffer, chunk, 0)?))
    }
}

/// All that an archive holds besides its buffers. While it stays the same, no query has anything new to give.
#[derive(PartialEq)]
pub struct Sources(Manifest);

impl Sources {
    pub fn of(archive: &Archive) -> Result<Self> {
        let mut manifest = archive.manifest()?;
        manifest.entries.remove(ENTRY);
        Ok(Self(manifest))
    }
}

/// What a process claims, to keep others from doing the same `task`.
pub fn claim_key(task: &str) -> u64 {
    XxHash64::oneshot(0, format!("{ENTRY}/{task}").as_bytes())
}

/// The role of the file that says how far a buffer's query has got.
fn progress_role(buffer: &str) -> String {
    format!("progress/{buffer}")
}

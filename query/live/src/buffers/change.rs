//! One commit to the buffers.

use std::collections::{BTreeMap, HashSet};
use std::thread;
use std::time::Duration;

use markhive_archive::{Archive, Commit, FileEntry, NamedEntry};
use markhive_engine::TAKEN;
use markhive_types::{Error, ErrorKind, Result};

use super::{Buffers, Doubt, ENTRY, Ids, LEDGER, Ledger, OUTGOING, claim_key, progress_role};
use crate::saved;

/// The claim makes a conflict rare, but does not rule it out.
const ATTEMPTS: usize = 4;

pub struct Change {
    pub ledger: Ledger,
    pub(super) before: Option<Buffers>,
    /// By role. Those that the ledger does not need are left out at the end.
    pub(super) files: BTreeMap<String, FileEntry>,
    /// See [`TAKEN`].
    pub(super) taken: BTreeMap<String, u64>,
    pub(super) commit: Commit,
}

impl Change {
    /// Commits what `edit` does to the latest ledger, or to a new one. It may be called again.
    pub fn make<T>(archive: &Archive, mut edit: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let mut attempts = 1..ATTEMPTS;
        loop {
            let commit = archive.begin()?;
            let _claim = loop {
                match archive.try_claim(claim_key("change"))? {
                    Some(claim) => break claim,
                    None => thread::sleep(Duration::from_millis(2)),
                }
            };
            let before = Buffers::open(archive)?;
            let (ledger, files) = match &before {
                Some(before) => (before.ledger.clone(), before.open.entry.files.clone()),
                None => (Ledger::new(commit.unique_id()), BTreeMap::new()),
            };
            let taken = before.as_ref().map(Buffers::taken).unwrap_or_default();
            let mut change = Self { ledger, before, files, taken, commit };
            let outcome = edit(&mut change)?;
            match change.finish() {
                Err(error) if error.kind() == ErrorKind::Conflict && attempts.next().is_some() => {}
                finished => return finished.map(|()| outcome),
            }
        }
    }

    /// Puts these rows in doubt, and keeps their batch so that an upload can go on where it was cut off. Says whether
    /// it did, which it does not if any has been evicted since they were chosen.
    pub fn seal(&mut self, number: u64, buffer: &str, ids: &Ids, packed: &[u8]) -> Result<bool> {
        let are_waiting = self.ledger.buffers.get(buffer).is_some_and(|buffer| ids.0.is_subset(&buffer.waiting.0));
        if !are_waiting || self.ledger.doubt.is_some() {
            return Ok(false);
        }
        self.files.insert(OUTGOING.to_owned(), self.commit.entry_file("batch", packed)?);
        let bytes = packed.len() as u64;
        self.ledger.doubt = Some(Doubt { number, buffer: buffer.to_owned(), ids: ids.clone(), bytes });
        Ok(true)
    }

    fn finish(self) -> Result<()> {
        let Self { mut ledger, before, mut files, taken, commit } = self;
        let mut needed: HashSet<_> = ledger.doubt.iter().map(|_| OUTGOING.to_owned()).collect();
        needed.insert(LEDGER.to_owned());
        for (name, buffer) in &mut ledger.buffers {
            buffer.chunks.retain(|chunk| chunk.count(&buffer.waiting) > 0);
            needed.extend(buffer.chunks.iter().map(|chunk| chunk.file.clone()).chain([progress_role(name)]));
        }
        files.retain(|role, _| needed.contains(role));
        if before.as_ref().is_some_and(|before| before.ledger == ledger && before.open.entry.files == files) {
            return Ok(());
        }
        files.insert(LEDGER.to_owned(), commit.entry_file(LEDGER, &saved::encode(&ledger)?)?);
        let entry =
            NamedEntry { details: serde_json::json!({ "kind": ENTRY, TAKEN: taken }), streams: BTreeMap::new(), files };
        // No stream has an empty name, so no segment is opened.
        commit.finish(Some(""), |_, next| {
            if next.entries.insert(ENTRY.to_owned(), entry.clone()).as_ref() != before.as_ref().map(|it| &it.open.entry)
            {
                return Err(overtaken());
            }
            Ok(())
        })
    }
}

pub(super) fn overtaken() -> Error {
    Error::conflict("another process changed the buffers first").fix("run the command again")
}

//! Keeps a snapshot's files from clean-up, for processes that have yet to open them.
//!
//! Invariant: a pin is written before the manifest is seen to be unchanged. So the commit that supersedes a pinned file
//! finds the pin when it cleans up.

use std::collections::HashSet;
use std::io::{self, Write};

use markhive_types::Result;

use crate::{Archive, Commit, Manifest, file_names};

const PIN: &str = "pin";

impl Commit {
    /// The latest manifest, whose files then stay for as long as this change is neither finished nor dropped.
    pub fn pin(&self) -> Result<Manifest> {
        let mut latest = self.archive().read_manifest()?;
        while let Some(encoded) = latest {
            self.stage_pin(&encoded)?;
            latest = self.archive().read_manifest()?;
            if latest.as_ref() == Some(&encoded) {
                return self.archive().decode_manifest(&encoded);
            }
        }
        Ok(Manifest::default())
    }

    pub(crate) fn stage_pin(&self, manifest: &[u8]) -> Result<()> {
        let mut file = self.create(PIN)?;
        file.write_all(manifest)?;
        file.seal().map(drop)
    }
}

/// The files that the pins among `names` keep. A pin whose writer has gone keeps none.
pub fn pinned_files<'a>(archive: &Archive, names: impl IntoIterator<Item = &'a String>) -> io::Result<HashSet<String>> {
    let mut pinned = HashSet::new();
    for name in names.into_iter().filter(|name| name.rsplit_once('.').is_some_and(|(_, end)| end == PIN)) {
        let Some(writer) = file_names::stager(name) else { continue };
        if !is_at_work(archive, writer)? {
            continue;
        }
        let manifest = match archive.store.read(name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            // One that is half written does not count yet.
            encoded => Manifest::decode(&encoded?).unwrap_or_default(),
        };
        pinned.extend(manifest.files().map(|file| file.name.clone()));
    }
    Ok(pinned)
}

/// Whether the writer holds its lease.
pub fn is_at_work(archive: &Archive, writer: &str) -> io::Result<bool> {
    archive.store.is_locked(&file_names::lease(writer))
}

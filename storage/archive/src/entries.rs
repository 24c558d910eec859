//! The files of named entries, each of which ends with a checksum of the whole.

use std::collections::BTreeMap;
use std::io::{self, Write};

use bytes::Bytes;
use markhive_types::{Error, ErrorKind, Paged, Result, Source};

use crate::{Archive, Commit, FileEntry, NamedEntry};

/// A named entry as one commit left it. Its files stay readable after later ones.
pub struct OpenEntry {
    archive: Archive,
    pub entry: NamedEntry,
    files: BTreeMap<String, io::Result<Paged>>,
}

impl Commit {
    /// Stages and seals a file for a named entry.
    pub fn entry_file(&self, extension: &str, contents: &[u8]) -> Result<FileEntry> {
        let mut file = self.create(extension)?;
        file.write_all(contents)?;
        file.write_all(&crc32fast::hash(contents).to_le_bytes())?;
        file.seal()
    }
}

impl Archive {
    /// The entry of this name in the latest commit, if there is one.
    pub fn entry(&self, name: &str) -> Result<Option<OpenEntry>> {
        loop {
            let Some(encoded) = self.read_manifest()? else { return Ok(None) };
            let Some(entry) = self.decode_manifest(&encoded)?.entries.remove(name) else { return Ok(None) };
            let read = |(role, file): (&String, &FileEntry)| (role.clone(), self.store.open(file).map(|own| own.0));
            let files: BTreeMap<_, _> = entry.files.iter().map(read).collect();
            // A file that has vanished was cleaned up after a newer commit, if there is one.
            if files.values().all(Result::is_ok) || self.read_manifest()? == Some(encoded) {
                return Ok(Some(OpenEntry { archive: self.clone(), entry, files }));
            }
        }
    }
}

impl OpenEntry {
    /// The checked contents of the file with this role.
    pub fn file(&self, role: &str) -> Result<Bytes> {
        let file = self.unchecked_file(role)?;
        let bytes = file.read(0..file.size()).ok_or_else(|| self.damaged(role))?;
        match bytes.split_last_chunk() {
            Some((contents, sum)) if crc32fast::hash(contents).to_le_bytes() == *sum => {
                Ok(bytes.slice(..contents.len()))
            }
            _ => Err(self.damaged(role)),
        }
    }

    /// The whole file, for an owner who checks each part that it reads.
    pub fn unchecked_file(&self, role: &str) -> Result<Paged> {
        match self.files.get(role) {
            Some(Ok(bytes)) => Ok(bytes.clone()),
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => {
                Err(Error::new(ErrorKind::Io(error.kind()), error).in_file(self.path_of(role)))
            }
            _ => Err(self.damaged(role)),
        }
    }

    pub fn damaged(&self, role: &str) -> Error {
        let error = Error::new(ErrorKind::Damaged, "this file is damaged or missing")
            .fix("restore the archive from a backup, or drop the streams that it belongs to")
            .in_file(self.path_of(role));
        match self.files.get(role) {
            Some(Ok(file)) => file.blame(error),
            _ => error,
        }
    }

    fn path_of(&self, role: &str) -> String {
        self.archive.path_of(self.entry.files.get(role).map_or(role, |file| &file.name))
    }

    pub fn verify(&self) -> Result<()> {
        self.entry.files.keys().try_for_each(|role| {
            let file = self.unchecked_file(role)?;
            let sums =
                file.end(size_of::<u32>()).and_then(|sum| Some((file.checksum(0..file.size() - sum.len())?, sum)));
            sums.filter(|(found, sum)| found.to_le_bytes() == sum[..]).map(drop).ok_or_else(|| self.damaged(role))
        })
    }
}

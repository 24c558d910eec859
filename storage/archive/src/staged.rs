//! The files that a writer fills before it commits.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use markhive_types::Result;

use crate::{Archive, FileEntry, NewFile};

/// Files are written in whole huge pages, which Linux can then cache and map as such. That spares a query most of its
/// page faults.
const PAGE_BYTES: usize = 2 << 20;

/// A new, buffered file, which no reader sees until a commit lists it.
pub struct StagedFile {
    archive: Archive,
    entry: FileEntry,
    file: Box<dyn NewFile>,
    page: Vec<u8>,
}

impl StagedFile {
    pub(crate) fn create(archive: &Archive, name: String) -> Result<Self> {
        let file = archive.store.create(&name).map_err(|error| archive.file_error(&name, error))?;
        Ok(Self { archive: archive.clone(), entry: FileEntry { name, bytes: 0 }, file, page: Vec::new() })
    }

    /// Ends the file and syncs it.
    pub fn seal(mut self) -> Result<FileEntry> {
        self.flush()?;
        self.file.sync().map_err(|error| self.archive.file_error(&self.entry.name, error))?;
        Ok(self.entry)
    }

    fn named(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), self.archive.file_error(&self.entry.name, error))
    }
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.page.len() == PAGE_BYTES {
            self.flush()?;
        }
        let taken = bytes.len().min(PAGE_BYTES - self.page.len());
        self.page.extend_from_slice(&bytes[..taken]);
        self.entry.bytes += taken as u64;
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.write_all(&self.page).map_err(|error| self.named(error))?;
        self.page.clear();
        Ok(())
    }
}

/// Room to spill to, beside the archive.
#[derive(Clone)]
pub struct Scratch(pub(crate) Archive);

impl Scratch {
    /// For libraries that make their own temporary files. `None` if the archive has no directory.
    pub fn directory(&self) -> Option<PathBuf> {
        self.0.scratch_directory()
    }

    /// A file without a name, which vanishes when it is closed or its process dies.
    pub fn file(&self) -> Result<File> {
        self.0.store.scratch().map_err(|error| self.0.error(error))
    }
}

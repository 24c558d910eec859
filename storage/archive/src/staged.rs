//! The files that a writer fills before it commits.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use markhive_types::Result;

use crate::{Archive, FileEntry, NewFile};

const BUFFER_BYTES: usize = 256 << 10;

/// A new, buffered file, which no reader sees until a commit lists it.
pub struct StagedFile {
    archive: Archive,
    entry: FileEntry,
    file: BufWriter<Box<dyn NewFile>>,
}

impl StagedFile {
    pub(crate) fn create(archive: &Archive, name: String) -> Result<Self> {
        let file = archive.store.create(&name).map_err(|error| archive.file_error(&name, error))?;
        let file = BufWriter::with_capacity(BUFFER_BYTES, file);
        Ok(Self { archive: archive.clone(), entry: FileEntry { name, bytes: 0 }, file })
    }

    /// Ends the file and syncs it.
    pub fn seal(self) -> Result<FileEntry> {
        let synced = self.file.into_inner().map_err(io::IntoInnerError::into_error).and_then(NewFile::sync);
        synced.map_err(|error| self.archive.file_error(&self.entry.name, error))?;
        Ok(self.entry)
    }

    fn named(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), self.archive.file_error(&self.entry.name, error))
    }
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.file.write(bytes).map_err(|error| self.named(error))?;
        self.entry.bytes += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().map_err(|error| self.named(error))
    }
}

/// Room to spill to, beside the archive.
#[derive(Clone)]
pub struct Scratch(pub(crate) Archive);

impl Scratch {
    /// A file without a name, which vanishes when it is closed or its process dies.
    pub fn file(&self) -> Result<File> {
        self.0.store.scratch().map_err(|error| self.0.error(error))
    }
}

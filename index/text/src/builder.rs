//! Writes an index, a part at a time.

use std::io::{Seek, Write};
use std::path::Path;

use markhive_types::{Error, Result};
use tantivy::Directory;
use tempfile::SpooledTempFile;

use crate::file::{self, PartFiles};
use crate::part::PartWriter;

/// An empty part already takes a few MiB.
const LEAST_PART_BYTES: usize = 8 << 20;
/// Asking tantivy for its memory on every row would slow short texts.
const BYTES_BETWEEN_CHECKS: usize = 16 << 10;

/// Indexes a column of texts. Rows are numbered from 0, in the order in which they are pushed.
pub struct TextIndexBuilder {
    part: Option<PartWriter>,
    part_bytes: usize,
    unchecked_bytes: usize,
    /// The files of the finished parts, end to end.
    body: SpooledTempFile,
    body_bytes: usize,
    finished: Vec<PartFiles>,
}

impl TextIndexBuilder {
    /// What does not fit in `memory` bytes goes to a file in `scratch`. With no such directory it stays in memory.
    pub fn new(memory: usize, scratch: Option<&Path>) -> Result<Self> {
        Ok(Self {
            part: Some(PartWriter::new()?),
            // Finishing a part takes about as much again.
            part_bytes: (memory / 2).clamp(LEAST_PART_BYTES, 1 << 30),
            unchecked_bytes: 0,
            body: match scratch {
                Some(directory) => SpooledTempFile::new_in(memory / 16, directory),
                None => SpooledTempFile::new(usize::MAX),
            },
            body_bytes: 0,
            finished: Vec::new(),
        })
    }

    pub fn push(&mut self, text: Option<&str>) -> Result<()> {
        let part = match &mut self.part {
            Some(part) => part,
            none => none.insert(PartWriter::new()?),
        };
        part.push(text)?;
        self.unchecked_bytes += 16 + text.map_or(0, str::len);
        if self.unchecked_bytes >= BYTES_BETWEEN_CHECKS {
            self.unchecked_bytes = 0;
            if part.bytes() >= self.part_bytes {
                self.finish_part()?;
            }
        }
        Ok(())
    }

    fn finish_part(&mut self) -> Result<()> {
        let Some(part) = self.part.take().filter(|part| part.rows() > 0) else { return Ok(()) };
        let (index, directory) = part.finish()?;
        let mut paths = Vec::from_iter(index.directory().list_managed_files());
        paths.sort();
        let mut files = PartFiles::new();
        for path in paths {
            let bytes = directory.open_read(&path).map_err(Error::limit)?.read_bytes()?;
            self.body.write_all(&bytes)?;
            files.insert(path, self.body_bytes..self.body_bytes + bytes.len());
            self.body_bytes += bytes.len();
        }
        self.finished.push(files);
        Ok(())
    }

    /// Writes the whole index as one file.
    pub fn finish(mut self, to: impl Write) -> Result<()> {
        self.finish_part()?;
        self.body.rewind()?;
        Ok(file::write(self.body, self.body_bytes, &self.finished, to)?)
    }
}

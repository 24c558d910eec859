//! Reads an index in place.

use std::sync::{Arc, OnceLock};

use markhive_types::{Error, Paged, Result, get_or_try};
use roaring::RoaringBitmap;
use tantivy::{Index, SegmentReader};

use crate::TextQuery;
use crate::file::{self, Body, PartDirectory};

/// The index of one column of texts. Each piece of it is checked when it is first read.
#[derive(Clone)]
pub struct TextIndex(Arc<Shared>);

struct Shared {
    body: Arc<Body>,
    directories: Vec<PartDirectory>,
    readers: OnceLock<Vec<SegmentReader>>,
}

fn damaged() -> Error {
    Error::damaged("the text index")
}

impl TextIndex {
    /// Reads only the table of contents.
    pub fn open(bytes: Paged) -> Result<Self> {
        let (body, directories) = file::open(&bytes).ok_or_else(|| bytes.blame(damaged()))?;
        Ok(Self(Arc::new(Shared { body, directories, readers: OnceLock::new() })))
    }

    /// The rows that match.
    pub fn rows(&self, query: &TextQuery) -> Result<RoaringBitmap> {
        let (mut rows, mut first, mut pending) = (RoaringBitmap::new(), 0, Vec::new());
        // Appending has a fixed cost, which tantivy's few rows at a time would not repay.
        let mut flush = |pending: &mut Vec<u32>| rows.append(pending.drain(..)).expect("rows are found in order");
        for part in self.parts()? {
            let found = query.find(part, |found| {
                pending.extend(found.iter().map(|row| first + row));
                if pending.len() >= 1 << 16 {
                    flush(&mut pending);
                }
            });
            found.map_err(|_| self.damaged())?;
            first += part.max_doc();
        }
        flush(&mut pending);
        Ok(rows)
    }

    /// Checks every byte.
    pub fn verify(&self) -> Result<()> {
        if self.0.body.is_intact() { self.parts().map(drop) } else { Err(self.damaged()) }
    }

    pub(crate) fn parts(&self) -> Result<&[SegmentReader]> {
        let open = |directory: &PartDirectory| {
            SegmentReader::open(Index::open(directory.clone()).ok()?.searchable_segments().ok()?.first()?).ok()
        };
        let readers = get_or_try(&self.0.readers, || self.0.directories.iter().map(open).collect());
        readers.map(Vec::as_slice).ok_or_else(|| self.damaged())
    }

    pub(crate) fn damaged(&self) -> Error {
        self.0.body.file.blame(damaged())
    }
}

//! Reads a file of readings. Opening checks the footer and the cuts; all else is checked on use.

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use bytemuck::Pod;
use markhive_types::{Error, Paged, Result, Source, get_or_try};

use super::{BlockRecord, Cut, Footer, MAGIC, MISSING_BYTE};
use crate::segment::Segment;
use crate::segment::records::{Extent, own_checksum};

struct Tables {
    blocks: Vec<BlockRecord>,
    notes: Vec<Extent>,
    /// The segment's.
    ghosts: Vec<usize>,
}

/// An open file of readings. Each method that takes a segment must be given the one that the file belongs to.
pub struct ReadingsFile {
    name: String,
    file: Paged,
    footer: Footer,
    cuts: Vec<Cut>,
    tables: OnceLock<Tables>,
    /// The block that was decoded last, since neighbouring reads are often short.
    latest: Mutex<Option<(usize, Arc<Vec<f64>>)>>,
}

impl ReadingsFile {
    /// `name` is how errors refer to the file.
    pub fn open(name: &str, file: Paged) -> Result<Self> {
        let footer = file.end(size_of::<Footer>()).map(|bytes| bytemuck::pod_read_unaligned(&bytes));
        let footer = footer.filter(|footer: &Footer| footer.magic == MAGIC && footer.checksum == own_checksum(footer));
        let Some((footer, cuts)) = footer.and_then(|footer| Some((footer, table(&file, &footer.cuts)?))) else {
            return Err(damaged(&file, name));
        };
        Ok(Self { name: name.to_owned(), file, footer, cuts, tables: OnceLock::new(), latest: Mutex::default() })
    }

    /// In order of entity.
    pub fn cuts(&self) -> &[Cut] {
        &self.cuts
    }

    pub fn note(&self, segment: &Segment, entity: usize) -> Result<&[u8]> {
        let extent = self.tables(segment)?.notes[entity];
        let note = self.file.keep(extent.range()).filter(|note| crc32fast::hash(note) == extent.checksum);
        note.ok_or_else(|| damaged(&self.file, &self.name))
    }

    /// Calls `visit` with the number and the values of some steps at a time. `steps` are counted as the segment counts
    /// them, and include no ghost.
    pub fn read(
        &self,
        segment: &Segment,
        steps: Range<usize>,
        mut visit: impl FnMut(usize, &[f64]) -> Result<()>,
    ) -> Result<()> {
        let Tables { blocks, ghosts, .. } = self.tables(segment)?;
        let ghosts = ghosts.partition_point(|&ghost| ghost < steps.start);
        let (mut next, end) = (steps.start - ghosts, steps.end - ghosts);
        while next < end {
            let number = blocks.partition_point(|block| block.end as usize <= next);
            let (held, width) = (steps_of(blocks, number), blocks[number].width as usize);
            let (values, stop) = (self.values(blocks, number)?, end.min(held.end));
            visit(stop - next, &values[(next - held.start) * width..(stop - held.start) * width])?;
            next = stop;
        }
        Ok(())
    }

    /// Checks every byte, and that every part can be read.
    pub fn verify(&self, segment: &Segment) -> Result<()> {
        let Tables { blocks, notes, .. } = self.tables(segment)?;
        (0..blocks.len()).try_for_each(|number| self.values(blocks, number).map(drop))?;
        (0..notes.len()).try_for_each(|entity| self.note(segment, entity).map(drop))
    }

    fn tables(&self, segment: &Segment) -> Result<&Tables> {
        let read = || {
            let blocks: Vec<BlockRecord> = table(&self.file, &self.footer.blocks)?;
            let (notes, ghosts) = (table(&self.file, &self.footer.notes)?, segment.ghosts().collect::<Vec<_>>());
            let steps = blocks.iter().try_fold(0, |end, block| (end < block.end).then_some(block.end))?;
            let fits = steps == self.footer.steps && steps as usize + ghosts.len() == segment.steps();
            (fits && notes.len() == segment.entities().len()).then_some(Tables { blocks, notes, ghosts })
        };
        get_or_try(&self.tables, read).ok_or_else(|| damaged(&self.file, &self.name))
    }

    fn values(&self, blocks: &[BlockRecord], number: usize) -> Result<Arc<Vec<f64>>> {
        let latest = || self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, values)) = latest().as_ref().filter(|(known, _)| *known == number) {
            return Ok(values.clone());
        }
        let count = steps_of(blocks, number).len() * blocks[number].width as usize;
        self.file.read_ahead(&blocks[number].values.range());
        let values = blocks[number].values.fetch(&self.file).and_then(|packed| decode(&packed, count));
        let values = Arc::new(values.ok_or_else(|| damaged(&self.file, &self.name))?);
        *latest() = Some((number, values.clone()));
        Ok(values)
    }
}

fn damaged(file: &Paged, name: &str) -> Error {
    file.blame(Error::damaged("the file of readings").in_file(name))
}

fn table<T: Pod>(file: &Paged, extent: &Extent) -> Option<Vec<T>> {
    extent.fetch(file).map(|bytes| bytemuck::pod_collect_to_vec(&bytes))
}

fn steps_of(blocks: &[BlockRecord], number: usize) -> Range<usize> {
    blocks[..number].last().map_or(0, |before| before.end as usize)..blocks[number].end as usize
}

fn decode(packed: &[u8], count: usize) -> Option<Vec<f64>> {
    let bytes = zstd::bulk::decompress(packed, count * size_of::<f64>()).ok()?;
    if bytes.len() == count {
        return Some(bytes.iter().map(|&byte| if byte == MISSING_BYTE { f64::NAN } else { byte.into() }).collect());
    }
    (bytes.len() == count * size_of::<f64>()).then(|| bytemuck::pod_collect_to_vec(&bytes))
}

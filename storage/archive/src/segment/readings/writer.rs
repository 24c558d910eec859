//! Writes a file of readings, a block at a time.

use std::io::Write;

use bytemuck::Pod;
use markhive_types::{Error, Result};
use zstd::bulk::Compressor;

use super::{BlockRecord, Cut, Footer, MAGIC, MISSING_BYTE};
use crate::segment::records::{Extent, own_checksum};

/// A block ends once it has this many values.
const BLOCK_VALUES: usize = 1 << 15;
const LEVEL: i32 = 1;

/// Takes the readings of one segment's entities, in order.
pub struct ReadingsWriter<W> {
    file: Parts<W>,
    compressor: Compressor<'static>,
    steps: u32,
    /// Of the unfinished block.
    width: usize,
    values: Vec<f64>,
    blocks: Vec<BlockRecord>,
    notes: Vec<Extent>,
    cuts: Vec<Cut>,
}

struct Parts<W> {
    out: W,
    offset: u64,
}

impl<W: Write> Parts<W> {
    fn put<T: Pod>(&mut self, values: &[T]) -> Result<Extent> {
        let part: &[u8] = bytemuck::cast_slice(values);
        let bytes = part.len().try_into().map_err(|_| Error::limit("a part of a segment takes more than 4 GiB"))?;
        self.out.write_all(part)?;
        let offset = self.offset;
        self.offset += u64::from(bytes);
        Ok(Extent { offset, bytes, checksum: crc32fast::hash(part) })
    }
}

impl<W: Write> ReadingsWriter<W> {
    pub fn new(out: W) -> Result<Self> {
        Ok(Self {
            file: Parts { out, offset: 0 },
            compressor: Compressor::new(LEVEL)?,
            steps: 0,
            width: 0,
            values: Vec::new(),
            blocks: Vec::new(),
            notes: Vec::new(),
            cuts: Vec::new(),
        })
    }

    /// Adds at least one step to the current entity. They share `values` equally, which may be none.
    pub fn push(&mut self, steps: usize, values: &[f64]) -> Result<()> {
        let width = values.len() / steps;
        if width != self.width || self.values.len() >= BLOCK_VALUES {
            self.end_block()?;
            self.width = width;
        }
        self.values.extend_from_slice(values);
        self.steps += steps as u32;
        Ok(())
    }

    /// `replaced` counts the entity's last steps in earlier segments that those just pushed take the place of.
    pub fn end_entity(&mut self, replaced: u64, note: &[u8]) -> Result<()> {
        if replaced > 0 {
            self.cuts.push(Cut { entity: self.notes.len() as u64, steps: replaced });
        }
        self.notes.push(self.file.put(note)?);
        Ok(())
    }

    pub fn finish(mut self) -> Result<W> {
        self.end_block()?;
        let (blocks, notes) = (self.file.put(&self.blocks)?, self.file.put(&self.notes)?);
        let cuts = self.file.put(&self.cuts)?;
        let footer = Footer { magic: MAGIC, blocks, notes, cuts, steps: self.steps, checksum: 0 };
        self.file.put(&[Footer { checksum: own_checksum(&footer), ..footer }])?;
        Ok(self.file.out)
    }

    fn end_block(&mut self) -> Result<()> {
        if self.blocks.last().map_or(0, |block| block.end) < self.steps {
            let bytes = as_bytes(&self.values);
            let packed = self.compressor.compress(bytes.as_deref().unwrap_or(bytemuck::cast_slice(&self.values)))?;
            self.blocks.push(BlockRecord {
                values: self.file.put(&packed)?,
                end: self.steps,
                width: self.width as u32,
            });
            self.values.clear();
        }
        Ok(())
    }
}

/// A byte for each value, if that loses nothing.
fn as_bytes(values: &[f64]) -> Option<Vec<u8>> {
    // Adding this leaves a small whole number in the low bits. Unlike a cast, it vectorises.
    const SHIFT: f64 = (1u64 << 52) as f64;
    let is_small = |value: f64| (value + SHIFT - SHIFT == value) & (0.0..f64::from(MISSING_BYTE)).contains(&value);
    let byte = |&value: &f64| if value.is_nan() { MISSING_BYTE } else { (value + SHIFT).to_bits() as u8 };
    let fits = values.iter().fold(true, |fits, &value| fits & (is_small(value) | value.is_nan()));
    fits.then(|| values.iter().map(byte).collect())
}

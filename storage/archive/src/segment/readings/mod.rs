//! The file beside an inferred segment that later appends work from: each step's readings, a note about each entity,
//! and which earlier steps the segment replaces.
//!
//! Steps are counted without ghosts, and entities are numbered as in the segment. No part is padded or aligned.

mod reader;
mod writer;

use bytemuck::{Pod, Zeroable};

pub use reader::ReadingsFile;
pub use writer::ReadingsWriter;

use super::records::Extent;

const MAGIC: [u8; 8] = *b"MHREADS1";
/// A block whose values are all whole numbers below this has a byte for each, and this one for a missing value.
const MISSING_BYTE: u8 = u8::MAX;

/// Some steps with the same number of values. They begin where those of the block before end.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct BlockRecord {
    values: Extent,
    end: u32,
    width: u32,
}

/// Says that an entity's last steps in earlier segments are no longer part of the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Cut {
    pub entity: u64,
    pub steps: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Footer {
    magic: [u8; 8],
    blocks: Extent,
    notes: Extent,
    cuts: Extent,
    steps: u32,
    checksum: u32,
}

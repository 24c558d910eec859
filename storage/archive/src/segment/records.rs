//! The fixed-size records of a segment, which are read in place.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use bytes::Bytes;
use markhive_types::Paged;
use markhive_types::chain::Tile;

const _: () = assert!(cfg!(target_endian = "little"), "segments are little-endian, and are read in place");

/// How a segment stores the columns of its blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    /// As they are read.
    Plain,
    Compressed,
    Lossy,
}

impl Codec {
    pub(super) const ALL: [Self; 3] = [Self::Plain, Self::Compressed, Self::Lossy];

    /// What the footer begins with.
    pub(super) fn magic(self) -> [u8; 8] {
        [*b"MHMARKV1", *b"MHMARKZ1", *b"MHMARKQ1"][self as usize]
    }
}

/// Every part of the file starts at a multiple of this.
pub const ALIGNMENT: usize = 8;

/// Values of [`BlockRecord::encoding`].
pub const INDEPENDENT: u32 = 0;
pub const EXPLICIT: u32 = 1;
/// The first matrix. Each later one has the next number.
pub const FACTORED: u32 = 2;
/// The same, for the moves of a filtered stream.
pub const BACKWARD: u32 = 1 << 31;

/// `count` values at `offset`, if they are inside the file and aligned.
#[inline]
pub fn slice_at<T: Pod>(file: &[u8], offset: u64, count: usize) -> Option<&[T]> {
    let bytes = file.get(usize::try_from(offset).ok()?..)?.get(..count.checked_mul(size_of::<T>())?)?;
    bytemuck::try_cast_slice(bytes).ok()
}

/// A part of the file that is checked as one.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Extent {
    pub offset: u64,
    pub bytes: u32,
    pub checksum: u32,
}

impl Extent {
    pub fn range(&self) -> Range<usize> {
        self.offset as usize..self.offset.saturating_add(self.bytes.into()) as usize
    }

    /// As [`Self::read`], from a file that may be remote.
    pub fn fetch(&self, file: &Paged) -> Option<Bytes> {
        file.checked(self.range(), self.checksum)
    }

    /// For a part that has passed [`Self::read`] before.
    #[inline]
    pub fn read_again<'a, T: Pod>(&self, file: &'a [u8]) -> Option<&'a [T]> {
        bytemuck::try_cast_slice(slice_at::<u8>(file, self.offset, self.bytes as usize)?).ok()
    }

    pub fn read<'a, T: Pod>(&self, file: &'a [u8]) -> Option<&'a [T]> {
        self.read_again(file).filter(|values| crc32fast::hash(bytemuck::cast_slice(values)) == self.checksum)
    }
}

/// The checksum of a record whose last field is that checksum.
pub fn own_checksum<T: Pod>(record: &T) -> u32 {
    crc32fast::hash(&bytemuck::bytes_of(record)[..size_of::<T>() - size_of::<u32>()])
}

/// A block's columns of one kind. Unless they are plain, they have no tiles, and `heads` holds them whole, packed.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct ColumnsRecord {
    pub first_tile: u32,
    pub tiles: u32,
    pub heads: Extent,
}

impl ColumnsRecord {
    /// Where all its tiles are in the file.
    pub fn range(&self) -> Range<usize> {
        self.range_of(0..self.tiles as usize)
    }

    pub fn range_of(&self, tiles: Range<usize>) -> Range<usize> {
        let offset = |tile: usize| (self.first_tile as usize + tile) * size_of::<Tile>();
        offset(tiles.start)..offset(tiles.end)
    }
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct BlockRecord {
    pub marginals: ColumnsRecord,
    pub moves: ColumnsRecord,
    pub run_starts: Extent,
    pub times: Extent,
    pub encoding: u32,
    pub checksum: u32,
}

impl BlockRecord {
    /// What any chain of the block needs, besides its columns.
    pub fn chain_parts(&self) -> [&Extent; 3] {
        [&self.marginals.heads, &self.moves.heads, &self.run_starts]
    }
}

/// The steps of one run that lie in this segment. A step between two pieces is a ghost.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PieceRecord {
    pub start: u32,
    pub end: u32,
}

/// An entity's name and pieces begin where those of the entity before it end.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct EntityRecord {
    pub name_end: u32,
    pub pieces_end: u32,
    pub tail: Extent,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Footer {
    pub magic: [u8; 8],
    pub heads_offset: u64,
    pub blocks_offset: u64,
    pub pieces: Extent,
    pub entities: Extent,
    pub names: Extent,
    pub matrices: Extent,
    pub heads: u32,
    /// Ghosts included.
    pub steps: u32,
    /// Of every byte before the footer, padding included.
    pub body_checksum: u32,
    pub checksum: u32,
}

//! Columns of probabilities along time, of which only the tiles that are not all zero exist.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::{Pod, Zeroable};

use super::{StateId, TILE, Tile, each_tile};
use crate::{Error, Result};

/// Describes one column of a block. Segments store it as it is.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    /// The tiles that are stored.
    pub tiles: u64,
    /// The state, or the edge's key.
    pub key: u32,
    /// How many tiles of the block's earlier columns come first.
    pub offset: u32,
    /// The CRC-32 of the stored tiles.
    pub checksum: u32,
    /// For a marginal, its value at the step before the block.
    pub before: f32,
}

impl Head {
    /// The state of a marginal or a weight, or the state that an edge leads to.
    #[inline]
    pub fn state(&self) -> StateId {
        self.key as StateId
    }

    /// The tiles in which some step follows one where this column is not zero.
    #[inline]
    pub fn tiles_after(&self) -> u64 {
        self.tiles | self.tiles << 1 | u64::from(self.before != 0.0)
    }

    /// Where this column's tiles lie among the block's.
    #[inline]
    pub fn extent(&self) -> Range<usize> {
        self.offset as usize..self.offset as usize + self.tiles.count_ones() as usize
    }
}

/// A block's columns of one kind, in order of key.
#[derive(Clone, Copy, Default)]
pub struct Columns<'a> {
    heads: &'a [Head],
    values: &'a [Tile],
    /// Which columns have passed their checksum. Empty if the values never left memory.
    checked: &'a [AtomicBool],
    /// Has the columns if `values` does not.
    remote: Option<&'a RemoteColumns>,
}

/// Gives a column's checked tiles.
type Fetch = dyn Fn(&Head) -> Result<Vec<Tile>> + Send + Sync;

/// Columns that are each fetched on first use.
pub struct RemoteColumns {
    heads: Vec<Head>,
    values: Vec<OnceLock<Vec<Tile>>>,
    fetch: Box<Fetch>,
}

impl RemoteColumns {
    pub fn new(heads: Vec<Head>, fetch: impl Fn(&Head) -> Result<Vec<Tile>> + Send + Sync + 'static) -> Self {
        Self { values: vec![OnceLock::new(); heads.len()], heads, fetch: Box::new(fetch) }
    }

    pub fn view(&self) -> Columns<'_> {
        Columns { heads: &self.heads, remote: Some(self), ..Columns::default() }
    }

    /// The memory that they take once all have come.
    pub fn bytes(&self) -> usize {
        let tiles = self.heads.last().map_or(0, |head| head.extent().end);
        size_of_val(self.heads.as_slice()) + size_of_val(self.values.as_slice()) + tiles * size_of::<Tile>()
    }
}

#[cold]
#[inline(never)]
fn remote_values(remote: Option<&RemoteColumns>, position: usize) -> Result<&[Tile]> {
    let RemoteColumns { heads, values, fetch } = remote.ok_or_else(damaged)?;
    match values[position].get() {
        Some(tiles) => Ok(tiles),
        None => fetch(&heads[position]).map(|tiles| values[position].get_or_init(|| tiles).as_slice()),
    }
}

impl<'a> Columns<'a> {
    /// Columns read from storage. `checked` has a flag for each head, and each is verified on first use.
    pub fn stored(heads: &'a [Head], values: &'a [Tile], checked: &'a [AtomicBool]) -> Self {
        debug_assert_eq!(heads.len(), checked.len());
        Self { heads, values, checked, remote: None }
    }

    pub(super) fn trusted(heads: &'a [Head], values: &'a [Tile]) -> Self {
        Self { heads, values, checked: &[], remote: None }
    }

    #[inline]
    pub fn heads(&self) -> &'a [Head] {
        self.heads
    }

    /// The position of the first column whose key is at least `key`.
    #[inline]
    pub fn seek(&self, key: u32) -> usize {
        self.heads.partition_point(|head| head.key < key)
    }

    #[inline]
    pub fn find(&self, key: u32) -> Option<usize> {
        let position = self.seek(key);
        (self.heads.get(position)?.key == key).then_some(position)
    }

    #[inline(always)]
    pub fn column(&self, position: usize) -> Result<Column<'a>> {
        let head = &self.heads[position];
        let values = match self.values.get(head.extent()) {
            Some(values) => values,
            None => remote_values(self.remote, position)?,
        };
        if let Some(checked) = self.checked.get(position).filter(|checked| !checked.load(Ordering::Relaxed)) {
            if crc32fast::hash(bytemuck::cast_slice(values)) != head.checksum {
                return Err(damaged());
            }
            checked.store(true, Ordering::Relaxed);
        }
        Ok(Column { tiles: head.tiles, values, before: head.before })
    }

    /// The column, with `tiles` asked of memory all at once, which is quicker than missing the cache on each in turn.
    #[inline(always)]
    pub fn fetch(&self, position: usize, tiles: u64) -> Result<Column<'a>> {
        self.prefetch_column(&self.heads[position], tiles);
        self.column(position)
    }

    /// A column's tiles, if they are in place.
    pub(super) fn unchecked(&self, position: usize) -> Option<&'a [Tile]> {
        self.values.get(self.heads[position].extent())
    }

    /// Asks memory for the heads.
    pub fn prefetch_heads(&self) {
        bytemuck::cast_slice::<_, u8>(self.heads)
            .chunks(size_of::<Tile>())
            .for_each(|line| prefetch(line.as_ptr().cast()));
    }

    /// Asks memory for `tiles` of every column.
    #[inline(always)]
    pub fn prefetch(&self, tiles: u64) {
        self.heads.iter().for_each(|head| self.prefetch_column(head, tiles));
    }

    #[inline(always)]
    fn prefetch_column(&self, head: &Head, tiles: u64) {
        for tile in each_tile(head.tiles & tiles) {
            prefetch(self.values.as_ptr().wrapping_add(head.offset as usize + rank(head.tiles, tile)));
        }
    }

    /// Every column, with its head.
    pub fn all(self) -> impl Iterator<Item = Result<(&'a Head, Column<'a>)>> {
        self.heads.iter().enumerate().map(move |(position, head)| Ok((head, self.column(position)?)))
    }
}

/// How many of `tiles` come before `tile`.
#[inline(always)]
fn rank(tiles: u64, tile: usize) -> usize {
    (tiles & !(u64::MAX << tile)).count_ones() as usize
}

fn damaged() -> Error {
    Error::damaged("a column of probabilities")
}

/// One column, known to be intact.
#[derive(Clone, Copy, Default)]
pub struct Column<'a> {
    tiles: u64,
    values: &'a [Tile],
    before: f32,
}

impl<'a> Column<'a> {
    /// The tiles that are stored.
    #[inline(always)]
    pub fn tiles(&self) -> u64 {
        self.tiles
    }

    /// A tile that is known to be stored.
    #[inline(always)]
    pub fn stored_tile(&self, tile: usize) -> &'a Tile {
        &self.values[rank(self.tiles, tile)]
    }

    #[inline(always)]
    pub fn tile(&self, tile: usize) -> &'a Tile {
        if self.tiles >> tile & 1 == 1 { self.stored_tile(tile) } else { &[0.0; TILE] }
    }

    /// The value at the step before each of the tile's steps.
    #[inline(always)]
    pub fn tile_before(&self, tile: usize) -> Tile {
        let mut shifted = [self.value_before(tile * TILE); TILE];
        shifted[1..].copy_from_slice(&self.tile(tile)[..TILE - 1]);
        shifted
    }

    /// The same in place, if the tile and the one before it are both stored.
    #[inline(always)]
    pub fn stored_tile_before(&self, tile: usize) -> Option<&'a Tile> {
        let both = (self.tiles & self.tiles << 1) >> tile & 1 == 1;
        if both { self.values.as_flattened()[rank(self.tiles, tile) * TILE - 1..].first_chunk() } else { None }
    }

    /// Asks memory for so many stored tiles, from `tile` on.
    #[inline(always)]
    pub fn prefetch_from<const COUNT: usize>(&self, tile: usize) {
        (0..COUNT).for_each(|ahead| self.prefetch_after(tile, ahead));
    }

    /// Asks memory for the stored tile that comes `ahead` after `tile`.
    #[inline(always)]
    pub fn prefetch_after(&self, tile: usize, ahead: usize) {
        prefetch(self.values.as_ptr().wrapping_add(rank(self.tiles, tile) + ahead));
    }

    #[inline(always)]
    pub fn value(&self, step: usize) -> f32 {
        self.tile(step / TILE)[step % TILE]
    }

    #[inline(always)]
    pub fn value_before(&self, step: usize) -> f32 {
        if step == 0 { self.before } else { self.value(step - 1) }
    }
}

#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub(super) fn prefetch(tile: *const Tile) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch is only a hint, which is harmless at any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(tile.cast());
    }
}

//! Compresses a block's columns without loss.
//!
//! Zeros are left to a mask, and the other values are split into planes of bytes. Each plane is a zstd frame of its
//! own, so that it gets its own entropy code: exponents repeat, and low digits do not.

use bytemuck::{Pod, Zeroable};
use markhive_types::Result;
use markhive_types::chain::{Head, OwnedColumns, TILE, each_tile};
use zstd::bulk::Compressor;

const LEVEL: i32 = 3;
const WORD: usize = size_of::<u32>();
const MASK: usize = size_of::<u16>();

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Counts {
    heads: u32,
    tiles: u32,
    values: u32,
}

/// What cannot be worked out of a [`Head`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ShortHead {
    tiles: u64,
    /// The key, less that of the column before.
    key_step: u32,
    before: f32,
}

/// The first byte of each record, then the second of each, and so on.
fn to_planes<T: Pod>(records: &[T]) -> Vec<u8> {
    let mut planes = Vec::with_capacity(size_of_val(records));
    for byte in 0..size_of::<T>() {
        planes.extend(records.iter().map(|record| bytemuck::bytes_of(record)[byte]));
    }
    planes
}

fn from_planes<T: Pod>(planes: &[u8]) -> Vec<T> {
    let mut records = vec![T::zeroed(); planes.len() / size_of::<T>()];
    for (byte, plane) in planes.chunks_exact(records.len().max(1)).enumerate() {
        records.iter_mut().zip(plane).for_each(|(record, &value)| bytemuck::bytes_of_mut(record)[byte] = value);
    }
    records
}

/// [`from_planes`], in a form that vectorises.
fn words_from_planes(planes: &[u8]) -> Vec<u32> {
    let count = planes.len() / WORD;
    let [a, b, c, d] = [0, 1, 2, 3].map(|byte| &planes[byte * count..][..count]);
    a.iter().zip(b).zip(c.iter().zip(d)).map(|((&a, &b), (&c, &d))| u32::from_le_bytes([a, b, c, d])).collect()
}

/// Values are taken as bits, so they need not be numbers.
pub(super) fn pack(columns: &OwnedColumns) -> Result<Vec<u8>> {
    if columns.heads.is_empty() {
        return Ok(Vec::new());
    }
    let mut last_key = 0;
    let shorten = |&Head { tiles, key, before, .. }: &Head| ShortHead {
        tiles,
        key_step: key - std::mem::replace(&mut last_key, key),
        before,
    };
    let heads: Vec<_> = columns.heads.iter().map(shorten).collect();
    let tiles: &[[u32; TILE]] = bytemuck::cast_slice(&columns.values);
    let mask = |tile: &[u32; TILE]| tile.iter().rev().fold(0, |mask, &bits| mask << 1 | u16::from(bits != 0));
    let masks: Vec<_> = tiles.iter().map(mask).collect();
    let values: Vec<_> = tiles.as_flattened().iter().copied().filter(|&bits| bits != 0).collect();

    let counts = Counts { heads: heads.len() as u32, tiles: tiles.len() as u32, values: values.len() as u32 };
    let (mut packed, mut compressor) = (bytemuck::bytes_of(&counts).to_vec(), Compressor::new(LEVEL)?);
    let (heads, planes) = (to_planes(&heads), to_planes(&values));
    for part in [&heads, bytemuck::cast_slice(&masks)].into_iter().chain(planes.chunks(values.len().max(1))) {
        packed.extend(compressor.compress(part)?);
    }
    Ok(packed)
}

pub(super) fn unpack(packed: &[u8]) -> Option<OwnedColumns> {
    if packed.is_empty() {
        return Some(OwnedColumns::default());
    }
    let (counts, frames) = packed.split_at_checked(size_of::<Counts>())?;
    let Counts { heads, tiles, values } = bytemuck::pod_read_unaligned(counts);
    let sizes = [heads as usize * size_of::<ShortHead>(), tiles as usize * MASK, values as usize * WORD];
    let total = sizes.iter().sum();
    let bytes = zstd::bulk::decompress(frames, total).ok().filter(|bytes| bytes.len() == total)?;
    let (heads, rest) = bytes.split_at(sizes[0]);
    let (masks, planes) = rest.split_at(sizes[1]);

    let (mut key, mut offset) = (0u32, 0u32);
    let lengthen = |ShortHead { tiles, key_step, before }| {
        key = key.checked_add(key_step)?;
        let head = Head { tiles, key, offset, checksum: 0, before };
        offset = offset.checked_add(tiles.count_ones())?;
        Some(head)
    };
    let heads = from_planes(heads).into_iter().map(lengthen).collect::<Option<Vec<_>>>()?;

    let words = words_from_planes(planes);
    let (mut left, mut values): (&[f32], _) = (bytemuck::cast_slice(&words), Vec::with_capacity(tiles as usize));
    for &mask in masks.as_chunks().0 {
        let mask = u16::from_le_bytes(mask);
        let own = left.split_off(..mask.count_ones() as usize)?;
        values.push(own.try_into().unwrap_or_else(|_| {
            let mut tile = [0.0; TILE];
            each_tile(mask.into()).zip(own).for_each(|(lane, &value)| tile[lane % TILE] = value);
            tile
        }));
    }
    (offset == tiles && left.is_empty()).then_some(OwnedColumns { heads, values })
}

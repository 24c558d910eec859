//! Compresses a block's columns without loss.
//!
//! Zeros are left to a mask, and the other values are split into planes of bytes. Each plane is a zstd frame of its
//! own, so that it gets its own entropy code: exponents repeat, and low digits do not. Values that repeat, as
//! printed ones do, are replaced by their places in a dictionary.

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
    /// The values in the dictionary, or 0 if there is none.
    distinct: u32,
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

    let mut compressor = Compressor::new(LEVEL)?;
    let (distinct, words) = compress_values(&values, &mut compressor)?;
    let counts = Counts { heads: heads.len() as u32, tiles: tiles.len() as u32, values: values.len() as u32, distinct };
    let (heads, masks) = (compressor.compress(&to_planes(&heads))?, compressor.compress(bytemuck::cast_slice(&masks))?);
    Ok([bytemuck::bytes_of(&counts), &heads, &masks, &words].concat())
}

fn compress_planes(words: &[u32], compressor: &mut Compressor) -> Result<Vec<u8>> {
    let mut frames = Vec::new();
    for plane in to_planes(words).chunks(words.len().max(1)) {
        frames.extend(compressor.compress(plane)?);
    }
    Ok(frames)
}

/// Returns the size of the dictionary, if one is worth while, and the frames.
fn compress_values(values: &[u32], compressor: &mut Compressor) -> Result<(u32, Vec<u8>)> {
    let plain = compress_planes(values, compressor)?;
    // Small numbers are as short as their places would be.
    if values.iter().all(|&value| value <= u16::MAX.into()) {
        return Ok((0, plain));
    }
    let mut dictionary = values.to_vec();
    dictionary.sort_unstable();
    dictionary.dedup();
    if dictionary.len() > values.len() / 2 {
        return Ok((0, plain));
    }
    let places: Vec<_> = values.iter().map(|value| dictionary.partition_point(|known| known < value) as u32).collect();
    let coded = [compress_planes(&dictionary, compressor)?, compress_planes(&places, compressor)?].concat();
    Ok(if coded.len() < plain.len() { (dictionary.len() as u32, coded) } else { (0, plain) })
}

pub(super) fn unpack(packed: &[u8]) -> Option<OwnedColumns> {
    if packed.is_empty() {
        return Some(OwnedColumns::default());
    }
    let (counts, frames) = packed.split_at_checked(size_of::<Counts>())?;
    let Counts { heads, tiles, values, distinct } = bytemuck::pod_read_unaligned(counts);
    let sizes = [heads as usize * size_of::<ShortHead>(), tiles as usize * MASK, distinct as usize * WORD];
    let total = sizes.iter().sum::<usize>() + values as usize * WORD;
    let bytes = zstd::bulk::decompress(frames, total).ok().filter(|bytes| bytes.len() == total)?;
    let (heads, rest) = bytes.split_at(sizes[0]);
    let (masks, rest) = rest.split_at(sizes[1]);
    let (dictionary, planes) = rest.split_at(sizes[2]);

    let (mut key, mut offset) = (0u32, 0u32);
    let lengthen = |ShortHead { tiles, key_step, before }| {
        key = key.checked_add(key_step)?;
        let head = Head { tiles, key, offset, checksum: 0, before };
        offset = offset.checked_add(tiles.count_ones())?;
        Some(head)
    };
    let heads = from_planes(heads).into_iter().map(lengthen).collect::<Option<Vec<_>>>()?;

    let (dictionary, mut words) = (words_from_planes(dictionary), words_from_planes(planes));
    if distinct > 0 {
        for word in &mut words {
            *word = *dictionary.get(*word as usize)?;
        }
    }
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

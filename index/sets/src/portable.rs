//! Reads a roaring bitmap's portable serialization in place, into a [`TileSet`].
//!
//! Building a `RoaringBitmap` first, and walking its ranges, can take longer than the query that the bitmap serves.

use std::ops::Range;

use crate::{Damaged, TileSet};

const WITHOUT_RUNS: u16 = 12346;
const WITH_RUNS: u16 = 12347;
/// A bitmap that has runs, and fewer containers than this, does not list their offsets.
const LEAST_WITH_OFFSETS: usize = 4;
/// A container with more members is a row of bits.
const MOST_LISTED: usize = 4096;
const CONTAINER_BLOCKS: usize = 1024;

fn take<'a, const N: usize>(bytes: &mut &'a [u8], count: usize) -> Result<&'a [[u8; N]], Damaged> {
    Ok(bytes.split_off(..count.checked_mul(N).ok_or(Damaged)?).ok_or(Damaged)?.as_chunks().0)
}

fn pair(&[a, b, c, d]: &[u8; 4]) -> (usize, usize) {
    (u16::from_le_bytes([a, b]).into(), u16::from_le_bytes([c, d]).into())
}

/// Adds the members that lie in `blocks`, and perhaps others.
pub(crate) fn add_members(set: &mut TileSet, mut bytes: &[u8], blocks: &Range<usize>) -> Result<(), Damaged> {
    let bytes = &mut bytes;
    let (cookie, last) = pair(&take(bytes, 1)?[0]);
    let (containers, run_flags) = match cookie as u16 {
        WITH_RUNS => (last + 1, take::<1>(bytes, last / 8 + 1)?.as_flattened()),
        WITHOUT_RUNS => (u32::from_le_bytes(take(bytes, 1)?[0]) as usize, &[][..]),
        _ => return Err(Damaged),
    };
    let headers = take(bytes, containers)?;
    if run_flags.is_empty() || containers >= LEAST_WITH_OFFSETS {
        take::<4>(bytes, containers)?;
    }
    for (number, (key, last_member)) in headers.iter().map(pair).enumerate() {
        let first = key * CONTAINER_BLOCKS;
        let is_wanted = first < blocks.end && blocks.start < first + CONTAINER_BLOCKS;
        let words = set.blocks_mut().get_mut(first..).unwrap_or_default();
        if run_flags.get(number / 8).is_some_and(|flags| flags >> (number % 8) & 1 == 1) {
            let count = u16::from_le_bytes(take(bytes, 1)?[0]);
            for (start, more) in take(bytes, count.into())?.iter().take_while(|_| is_wanted).map(pair) {
                set.insert(first * 64 + start..first * 64 + start + more + 1);
            }
        } else if last_member < MOST_LISTED {
            for &tile in take(bytes, last_member + 1)?.iter().take_while(|_| is_wanted) {
                let tile = usize::from(u16::from_le_bytes(tile));
                words.get_mut(tile / 64).into_iter().for_each(|word| *word |= 1 << (tile % 64));
            }
        } else {
            let stored = take(bytes, CONTAINER_BLOCKS)?;
            if is_wanted {
                words.iter_mut().zip(stored).for_each(|(word, &stored)| *word |= u64::from_le_bytes(stored));
            }
        }
    }
    Ok(())
}

//! A B+-tree on (key, tile), with an entry for each stretch of tiles in one tier.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::btree::{self, Leaf};
use crate::pieces::{PiecesWriter, View};
use crate::{Damaged, Peak, Tier, TileSet};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Stretch {
    first: u32,
    key: u16,
    len: u8,
    tier: u8,
}

fn position(key: u16, tile: u32) -> u64 {
    u64::from(key) << 32 | u64::from(tile)
}

impl Leaf for Stretch {
    type Position = u64;

    fn start(&self) -> u64 {
        position(self.key, self.first)
    }

    /// Just past the last tile.
    fn end(&self) -> u64 {
        self.start() + u64::from(self.len)
    }
}

pub(crate) fn write<'a>(pieces: &mut PiecesWriter, keys: impl Iterator<Item = (u16, &'a [Peak])>) {
    let mut stretches: Vec<Stretch> = Vec::new();
    for (key, peak) in keys.flat_map(|(key, peaks)| peaks.iter().map(move |peak| (key, peak))) {
        let next = Stretch { first: peak.tile, key, len: 1, tier: Tier::of(peak.value).0 };
        match stretches.last_mut() {
            Some(last) if last.end() == next.start() && last.tier == next.tier && last.len < u8::MAX => last.len += 1,
            _ => stretches.push(next),
        }
    }
    btree::write(pieces, &stretches);
}

/// The B+-tree of an [`Index`](crate::Index).
#[derive(Clone, Copy)]
pub struct BTree<'a>(pub(crate) View<'a>);

impl BTree<'_> {
    /// Adds the stretches that overlap `tiles` and in which `key` reaches `tier`, and returns the bytes read.
    pub fn add_to(&self, set: &mut TileSet, key: u16, tier: Tier, tiles: Range<u32>) -> Result<usize, Damaged> {
        let Some(latest_start) = position(key, tiles.end).checked_sub(1) else { return Ok(0) };
        btree::search(self.0, position(key, tiles.start) + 1, latest_start, |stretch: &Stretch| {
            if stretch.tier >= tier.0 {
                set.insert(stretch.first as usize..stretch.first as usize + usize::from(stretch.len));
            }
        })
    }
}

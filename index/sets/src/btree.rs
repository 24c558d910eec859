//! A bulk-loaded B+-tree on (key, tile), with an entry for each stretch of tiles in one tier.
//!
//! Pages are numbered from the first leaf up to the root, and a page's summary is its height.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::pieces::{Entry, Family, PiecesWriter, View};
use crate::{Damaged, Peak, Tier, TileSet};

const FANOUT: usize = 256;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Stretch {
    first: u32,
    key: u16,
    len: u8,
    tier: u8,
}

/// A page below, and the position at which its last stretch ends.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Child {
    end: u64,
    page: u32,
}

fn position(key: u16, tile: u32) -> u64 {
    u64::from(key) << 32 | u64::from(tile)
}

impl Stretch {
    fn start(&self) -> u64 {
        position(self.key, self.first)
    }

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
    let mut page = 0;
    let mut write_page = |height: u32, end: u64, bytes: &[u8]| {
        pieces.push(Family::Page.piece(page), height, bytes);
        page += 1;
        Child { end, page: page - 1 }
    };
    let leaves = stretches.chunks(FANOUT);
    let mut level: Vec<_> =
        leaves.map(|leaf| write_page(0, leaf[leaf.len() - 1].end(), bytemuck::cast_slice(leaf))).collect();
    let mut height = 0;
    while level.len() > 1 {
        height += 1;
        let branch =
            |children: &[Child]| write_page(height, children[children.len() - 1].end, bytemuck::cast_slice(children));
        level = level.chunks(FANOUT).map(branch).collect();
    }
}

/// The B+-tree of an [`Index`](crate::Index).
#[derive(Clone, Copy)]
pub struct BTree<'a>(pub(crate) View<'a>);

impl BTree<'_> {
    /// Adds the stretches that overlap `tiles` and in which `key` reaches `tier`, and returns the bytes read.
    pub fn add_to(&self, set: &mut TileSet, key: u16, tier: Tier, tiles: Range<u32>) -> Result<usize, Damaged> {
        let Some(root) = self.0.last() else { return Ok(0) };
        self.visit(root, &(position(key, tiles.start)..position(key, tiles.end)), tier, set)
    }

    fn visit(&self, page: &Entry, range: &Range<u64>, tier: Tier, set: &mut TileSet) -> Result<usize, Damaged> {
        if page.summary == 0 {
            let leaf: &[Stretch] = self.0.read(page)?;
            let first = leaf.partition_point(|stretch| stretch.end() <= range.start);
            let overlapping = leaf[first..].iter().take_while(|stretch| stretch.start() < range.end);
            for stretch in overlapping.filter(|stretch| stretch.tier >= tier.0) {
                set.insert(stretch.first as usize..stretch.first as usize + usize::from(stretch.len));
            }
            return Ok(size_of_val(leaf));
        }
        let children: &[Child] = self.0.read(page)?;
        let mut bytes = size_of_val(children);
        for child in &children[children.partition_point(|child| child.end <= range.start)..] {
            let below = self.0.entry(Family::Page.piece(child.page)).filter(|below| below.summary < page.summary);
            bytes += self.visit(below.ok_or(Damaged)?, range, tier, set)?;
            if child.end >= range.end {
                break;
            }
        }
        Ok(bytes)
    }
}

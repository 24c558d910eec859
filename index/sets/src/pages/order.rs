//! The B+-tree from (entity, time) to pages.
//!
//! The entities that begin or end a page are *fences*. In the tree an entity is a rank: `2i + 1` for fence `i`, and
//! `2i` for any entity between fences `i - 1` and `i`. So entries have one size, however long the names are.

use bytemuck::{Pod, Zeroable};

use super::key_list::{self, KeyList};
use super::{KeySet, key_integer};
use crate::btree::{self, Leaf};
use crate::pieces::{Family, PiecesWriter, View};
use crate::{Damaged, TileSet};

/// Where a row sorts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position<K = Vec<u8>> {
    pub entity: K,
    pub time: i64,
}

/// A page, and the position of its first row.
pub type PageStart<'a> = (usize, Position<&'a [u8]>);

impl Position {
    pub fn borrowed(&self) -> Position<&[u8]> {
        Position { entity: &self.entity, time: self.time }
    }
}

impl Position<&[u8]> {
    pub fn owned(&self) -> Position {
        Position { entity: self.entity.to_vec(), time: self.time }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C, packed)]
struct Ranked {
    rank: u32,
    time: i64,
}

const FIRST: Ranked = Ranked { rank: 0, time: i64::MIN };
const LAST: Ranked = Ranked { rank: u32::MAX, time: i64::MAX };

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Page {
    first: Ranked,
    last: Ranked,
    number: u32,
}

impl Leaf for Page {
    type Position = Ranked;

    fn start(&self) -> Ranked {
        self.first
    }

    fn end(&self) -> Ranked {
        self.last
    }
}

#[derive(Default)]
pub struct Builder {
    fences: Vec<Vec<u8>>,
    pages: Vec<Page>,
}

impl Builder {
    pub fn push(&mut self, page: usize, first: Position<&[u8]>, last: Position<&[u8]>) {
        let [first, last] = [first, last].map(|Position { entity, time }| {
            if self.fences.last().is_none_or(|fence| fence != entity) {
                self.fences.push(entity.to_vec());
            }
            Ranked { rank: 2 * self.fences.len() as u32 - 1, time }
        });
        self.pages.push(Page { first, last, number: page as u32 });
    }

    pub fn pages(&self) -> usize {
        self.pages.len()
    }

    pub fn write(self, pieces: &mut PiecesWriter) {
        key_list::write(pieces, Family::Fences.piece(0), self.fences.iter());
        if let Some((first, last)) = self.pages.first().zip(self.pages.last()) {
            pieces.push(Family::Fences.piece(1), 0, bytemuck::cast_slice(&[first.first, last.last]));
        }
        btree::write(pieces, &self.pages);
    }
}

fn fences(view: View<'_>) -> Result<KeyList<'_>, Damaged> {
    KeyList::read(view, view.entry(Family::Fences.piece(0)).ok_or(Damaged)?)
}

fn position(fences: KeyList<'_>, ranked: Ranked) -> Result<Position<&[u8]>, Damaged> {
    Ok(Position { entity: fences.get(ranked.rank as usize / 2).ok_or(Damaged)?, time: ranked.time })
}

pub fn ends(view: View<'_>) -> Result<[Position<&[u8]>; 2], Damaged> {
    let &[first, last] = view.piece(Family::Fences.piece(1))? else { return Err(Damaged) };
    let fences = fences(view)?;
    Ok([position(fences, first)?, position(fences, last)?])
}

pub fn page_starts(view: View<'_>) -> Result<Vec<PageStart<'_>>, Damaged> {
    let (fences, mut pages) = (fences(view)?, Vec::new());
    btree::search(view, FIRST, LAST, |page: &Page| pages.push((page.number as usize, page.first)))?;
    pages.into_iter().map(|(page, first)| Ok((page, position(fences, first)?))).collect()
}

pub fn narrow(view: View<'_>, set: &mut TileSet, entities: &KeySet, times: &KeySet) -> Result<(), Damaged> {
    let mut found = TileSet::empty(set.blocks().len());
    if let Some((earliest, latest)) = times.ranges.first().zip(times.ranges.last()) {
        let (fences, earliest, latest) = (fences(view)?, key_integer(&earliest.start), key_integer(&latest.end));
        for range in &entities.ranges {
            let below = fences.count_below(&range.start);
            let lowest = 2 * below as u32 + u32::from(fences.get(below) == Some(&range.start));
            let is_one_entity = range.end.strip_suffix(&[0]) == Some(&range.start);
            let highest = if is_one_entity { lowest } else { 2 * fences.count_below(&range.end) as u32 };
            let (from, to) = (Ranked { rank: lowest, time: earliest }, Ranked { rank: highest, time: latest });
            btree::search(view, from, to, |page: &Page| found.insert(page.number as usize..page.number as usize + 1))?;
        }
    }
    set.intersect(&found);
    Ok(())
}

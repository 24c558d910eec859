//! Bitmaps and bounds for moves: how probable it is that a step is in one state, and the step before it in another.
//!
//! They find a rare move between two common states. Only likely moves are kept, so they serve no lower threshold.

use std::collections::BTreeMap;

use crate::pieces::{Family, PiecesWriter, View};
use crate::{Bitmap, Damaged, Peak, Tier, bitmaps, bounds};

/// So many moves have room in a piece's number, beside a tier.
const MOST_MOVES: usize = 1 << 20;
/// Low tiers take the most room, so only some have bitmaps.
const TIERS: [Tier; 5] = [Tier::LIKELY, Tier(5), Tier(6), Tier(7), Tier(8)];

fn bitmap_piece(number: usize, tier: Tier) -> u32 {
    Family::MoveBitmap.piece((number as u32) << 4 | u32::from(tier.0))
}

pub(crate) fn write(pieces: &mut PiecesWriter, moves: &BTreeMap<u32, Vec<Peak>>) {
    if moves.is_empty() || moves.len() > MOST_MOVES {
        return;
    }
    let keys: Vec<_> = moves.keys().map(|key| key.to_le_bytes()).collect();
    pieces.push(Family::MoveKeys.piece(0), keys.len() as u32, keys.as_flattened());
    for (number, peaks) in moves.values().enumerate() {
        bitmaps::write(pieces, |tier| bitmap_piece(number, tier), TIERS, peaks);
        bounds::write(pieces, Family::MoveBounds.piece(number as u32), peaks);
    }
}

/// The moves of an [`Index`](crate::Index).
#[derive(Clone, Copy)]
pub struct Moves<'a> {
    view: View<'a>,
    keys: &'a [[u8; 4]],
}

impl<'a> Moves<'a> {
    pub(crate) fn of(view: View<'a>) -> Result<Option<Self>, Damaged> {
        view.entry(Family::MoveKeys.piece(0)).map(|entry| Ok(Self { view, keys: view.read(entry)? })).transpose()
    }

    fn number(&self, key: u32) -> Option<usize> {
        self.keys.binary_search_by_key(&key, |&key| u32::from_le_bytes(key)).ok()
    }

    /// At least the tiles in which the move reaches `tier`, unless that is below [`Tier::LIKELY`].
    pub fn get(&self, key: u32, tier: Tier) -> Option<Bitmap<'a>> {
        let tier = TIERS.into_iter().rfind(|&stored| stored <= tier)?;
        let entry = self.number(key).and_then(|number| self.view.entry(bitmap_piece(number, tier)));
        Some(Bitmap { view: self.view, entry })
    }

    /// Adds a bound on the move in each block to `sums`, and returns the bytes read.
    pub fn add_bounds(&self, sums: &mut [f32], key: u32) -> Result<usize, Damaged> {
        let floor = Tier::LIKELY.floor();
        sums.iter_mut().for_each(|sum| *sum += floor);
        let add = |number| bounds::add(self.view, Family::MoveBounds.piece(number as u32), floor, sums);
        self.number(key).map_or(Ok(0), add)
    }
}

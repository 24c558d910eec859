//! Asks memory for a later block's columns, a little at a time, while the block in hand is computed.
//!
//! Memory gives one column after another about twice as fast as it gives the same tile of each.

use super::Tile;
use super::columns::{Columns, prefetch};

/// A column with fewer tiles is not worth asking for whole.
const LEAST_TILES: usize = 32;
const USUAL_COLUMNS: usize = 32;

/// Columns that will be wanted soon. Nothing reads them here, so they are not checked.
#[derive(Default)]
pub struct Lookahead<'a> {
    columns: Vec<&'a [Tile]>,
    /// The column in hand, and how many of its tiles have been asked for.
    column: usize,
    asked: usize,
    left: usize,
}

impl<'a> Lookahead<'a> {
    /// Queues the column with this key, if there is a long one. It is sought first at the position `guess`.
    #[inline]
    pub fn add(&mut self, columns: Columns<'a>, key: u32, guess: usize) {
        let found = if columns.heads().get(guess).is_some_and(|head| head.key == key) {
            Some(guess)
        } else {
            columns.find(key)
        };
        let tiles = found.and_then(|position| columns.unchecked(position)).unwrap_or_default();
        if tiles.len() >= LEAST_TILES && !self.columns.iter().any(|&queued| std::ptr::eq(queued, tiles)) {
            self.columns.reserve(if self.columns.is_empty() { USUAL_COLUMNS } else { 1 });
            self.columns.push(tiles);
            self.left += tiles.len();
        }
    }

    /// How many tiles have not been asked for.
    #[inline]
    pub fn left(&self) -> usize {
        self.left
    }

    /// Whether there were any, and all have been asked for.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.left == 0 && !self.columns.is_empty()
    }

    /// Asks for so many more tiles.
    #[inline(always)]
    pub fn ask(&mut self, count: usize) {
        let mut count = count.min(self.left);
        self.left -= count;
        while count > 0 {
            let rest = &self.columns[self.column][self.asked..];
            let tiles = &rest[..count.min(rest.len())];
            tiles.iter().for_each(|tile| prefetch(tile));
            (count, self.asked) = (count - tiles.len(), self.asked + tiles.len());
            if tiles.len() == rest.len() {
                (self.column, self.asked) = (self.column + 1, 0);
            }
        }
    }
}

//! A place in a stored curve, which keeps the block that it last read.

use std::ops::Range;
use std::sync::Arc;

use markhive_types::Result;

use super::algebra::Bounds;
use super::piece::Piece;
use super::{At, Block, Edge, Outline, Recipe};

/// One value of one group, wherever it is kept.
pub trait Curve: Send + Sync {
    fn recipe(&self) -> &Recipe;

    /// One for each block, in order.
    fn outlines(&self) -> &[Outline];

    fn block(&self, number: usize) -> Result<Block>;
}

/// A stored block, or the continuation of the first or the last piece.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Slot {
    Before,
    Stored(usize),
    After,
}

#[derive(Clone)]
pub(super) struct Cursor {
    pub curve: Arc<dyn Curve>,
    /// Where the last seek ended, and what is known of that block.
    pub slot: Slot,
    pub range: Range<Edge>,
    pub bounds: Bounds,
    pub is_unbroken: bool,
    held: Option<(Slot, Arc<Block>)>,
}

impl Cursor {
    pub fn new(curve: Arc<dyn Curve>) -> Self {
        let (range, bounds) = (Edge::MIN..Edge::MIN, Bounds::NONE);
        Self { curve, slot: Slot::Before, range, bounds, is_unbroken: true, held: None }
    }

    /// From the first piece to the last.
    pub fn extent(&self) -> Option<Range<Edge>> {
        let outlines = self.curve.outlines();
        Some(outlines.first()?.range.start..outlines.last()?.range.end)
    }

    /// Moves to the first block that ends after `edge`, if there is one, without reading it.
    #[inline]
    pub fn seek(&mut self, edge: Edge) -> bool {
        self.range.contains(&edge) || self.search(edge).is_some()
    }

    fn search(&mut self, edge: Edge) -> Option<()> {
        let (extent, outlines) = (self.extent()?, self.curve.outlines());
        if self.curve.recipe().extrapolates && !extent.contains(&edge) {
            let Recipe { axis, max_gap, .. } = *self.curve.recipe();
            let limit = |from: At, sign: f64, none| max_gap.map_or(none, |gap| axis.offset(from, sign * gap));
            (self.slot, self.range) = match edge < extent.start {
                true => (Slot::Before, limit(extent.start.at, -1.0, At::MIN).before()..extent.start),
                false => (Slot::After, extent.end..limit(extent.end.at, 1.0, At::MAX).after()),
            };
            (self.bounds, self.is_unbroken) = (Bounds::NONE, true);
            return (edge < self.range.end).then_some(());
        }
        let next = if let Slot::Stored(number) = self.slot { number + 1 } else { 0 };
        let is_next = outlines.get(next).is_some_and(|outline| outline.range.contains(&edge));
        let number = if is_next { next } else { outlines.partition_point(|outline| outline.range.end <= edge) };
        let outline = outlines.get(number)?;
        (self.slot, self.range) = (Slot::Stored(number), outline.range.clone());
        self.bounds = Bounds::around(outline.least.value, outline.greatest.value);
        self.is_unbroken = outline.is_unbroken;
        Some(())
    }

    /// The block that the last seek found.
    #[inline]
    pub fn block(&mut self) -> Result<&Arc<Block>> {
        if self.held.as_ref().is_none_or(|(slot, _)| *slot != self.slot) {
            self.held = Some((self.slot, Arc::new(self.read()?)));
        }
        Ok(&self.held.as_ref().expect("it has just been read").1)
    }

    fn read(&self) -> Result<Block> {
        let (mut block, place) = match self.slot {
            Slot::Stored(number) => return self.curve.block(number),
            Slot::Before => (self.curve.block(0)?, Some(0)),
            Slot::After => (self.curve.block(self.curve.outlines().len() - 1)?, None),
        };
        let piece = block.pieces.swap_remove(place.unwrap_or(block.pieces.len() - 1));
        let last = piece.polynomial.at(self.curve.recipe().axis.distance(piece.origin, self.range.end.at));
        block.pieces = vec![Piece { range: self.range.clone(), last, bounds: Bounds::NONE, ..piece }];
        Ok(block)
    }
}

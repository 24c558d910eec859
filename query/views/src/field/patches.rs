//! A region as a list of boxes.

use std::array;
use std::ops::Range;
use std::sync::Arc;

use markhive_types::{Context, Result};

use super::carver::Carver;
use super::extent::{Extent, Point, best_axis};
use super::moments::Moments;
use super::terrain::{Certainty, Terrain};
use super::tile::{Crossing, Tile};
use super::{Field, Region};

/// A box is inside if no more than this share of it is missing, which is what rounding can lose between cells.
const WHOLE: f64 = 1.0 - 1e-9;
/// The budget and cancellation are checked after so many boxes have been tried.
const BOXES_PER_CHECK: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Patch {
    pub extent: Extent,
    /// How much of the box is in the region: 1 if it is inside. On the boundary, it may be an estimate.
    pub share: f64,
}

/// What is known of a terrain in a box, and so in the box's parts.
#[derive(Clone, Copy)]
struct Reach<'a> {
    terrain: &'a Terrain<'a>,
    faces: Crossing,
    /// Whether the condition surely holds.
    holds: bool,
}

struct Cover<'a> {
    region: &'a Region,
    /// The variables that the condition does not fix.
    free: Vec<usize>,
    /// The share of the whole that a side on the boundary may be.
    finest: f64,
    /// The terrains that reach each box on the way down to this one.
    reached: Vec<Reach<'a>>,
    carver: Carver,
    patches: Vec<Patch>,
    tried: usize,
    context: &'a Context,
}

impl Region {
    /// No group has more boxes.
    pub fn most_patches(variables: usize, tolerance: f64) -> usize {
        (2.0 / tolerance.sqrt()).powi(variables as i32) as usize
    }

    pub(super) fn patches(&self, fields: &[Arc<Field>], tiles: &[Tile], context: &Context) -> Result<Vec<Patch>> {
        let terrains = Terrain::of(tiles, self, fields)?;
        let mut cover = Cover {
            region: self,
            free: (0..self.variables).filter(|&axis| !self.condition.fixes(axis)).collect(),
            finest: self.tolerance.sqrt(),
            reached: terrains
                .iter()
                .map(|terrain| Reach { terrain, faces: terrain.tile.all_faces(), holds: false })
                .collect(),
            carver: Carver::new(Moments::of(self.variables, 0), self.tolerance),
            patches: Vec::new(),
            tried: 0,
            context,
        };
        let whole = tiles.iter().fold(Extent::EMPTY, |all, tile| all.union(&tile.frame));
        let sides = array::from_fn(|axis| f64::from(cover.free.contains(&axis)));
        cover.add(&whole, sides, 0..tiles.len())?;
        Ok(cover.patches)
    }
}

impl Cover<'_> {
    /// `sides` are shares of the whole's, and `near` is a part of `reached`. True if all of the box is inside.
    fn add(&mut self, extent: &Extent, mut sides: Point, near: Range<usize>) -> Result<bool> {
        if self.tried.is_multiple_of(BOXES_PER_CHECK) {
            self.context.check_cancelled()?;
            self.context.afford(size_of_val(&self.patches[..]), "the list of this region's boxes")?;
        }
        self.tried += 1;
        let axis = best_axis(self.region.variables, |axis| sides[axis]);
        let middle = extent.low[axis].midpoint(extent.high[axis]);
        let is_fine = sides[axis] <= self.finest || middle <= extent.low[axis] || middle >= extent.high[axis];
        let (first, mut sure, mut probable) = (self.reached.len(), 0.0, 0.0);
        for place in near.clone() {
            let mut reach = self.reached[place];
            if let Some(sizes) = self.measure(&mut reach, extent, is_fine, near.len() == 1) {
                let scale = reach.terrain.tile.scale;
                (sure, probable) = (sure + scale * sizes.0, probable + scale * sizes.1);
                self.reached.push(reach);
            }
        }
        let reached = first..self.reached.len();
        if reached.is_empty() {
            return Ok(false);
        }
        let size: f64 = self.free.iter().map(|&axis| extent.width(axis)).product();
        let (mut is_inside, listed) = (sure >= WHOLE * size, self.patches.len());
        if !is_inside && !is_fine {
            sides[axis] /= 2.0;
            let [below, above] = extent.split(axis, middle);
            is_inside = self.add(&below, sides, reached.clone())? & self.add(&above, sides, reached)?;
        }
        if is_inside || is_fine {
            self.patches.truncate(listed);
            self.patches
                .push(Patch { extent: *extent, share: if is_inside { 1.0 } else { (probable / size).min(1.0) } });
        }
        self.reached.truncate(first);
        Ok(is_inside)
    }

    /// What is surely in the region and, for a fine box, what probably is. `None` if nothing can be.
    #[inline]
    fn measure(&mut self, reach: &mut Reach, extent: &Extent, is_fine: bool, is_alone: bool) -> Option<(f64, f64)> {
        let terrain = reach.terrain;
        let (frame, condition, mut local) = (&terrain.tile.frame, &self.region.condition, Extent::UNIT);
        for &axis in &self.free {
            let place = |x: f64| (2.0 * (x - frame.low[axis]) / frame.width(axis) - 1.0).clamp(-1.0, 1.0);
            (local.low[axis], local.high[axis]) = (place(extent.low[axis]), place(extent.high[axis]));
            if local.width(axis) <= 0.0 {
                return None;
            }
        }
        if let Some(conics) = &terrain.conics {
            if !reach.holds {
                let verdict = self.carver.judge(condition, conics, &local);
                reach.holds = (verdict != Some(false)).then_some(verdict.is_some())?;
            }
            reach.faces = terrain.tile.crossing(&local, reach.faces)?;
            // Sizes are of no use in a box that will be halved anyway.
            if !is_fine && (!reach.holds || is_alone && !reach.faces.is_empty()) {
                return Some((0.0, 0.0));
            }
            let shape = terrain.tile.part(&local, reach.faces)?;
            if reach.holds {
                let size = shape.size();
                return Some((size, size));
            }
            if let Some((&[size], _)) = self.carver.carve(condition, conics, &shape) {
                return (size > 0.0).then_some((size, size));
            }
        }
        let mut probe = terrain.probe(&local)?;
        (probe.size(Certainty::Possibly) > 0.0)
            .then(|| (probe.size(Certainty::Surely), if is_fine { probe.size(Certainty::Probably) } else { 0.0 }))
    }
}

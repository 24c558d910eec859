//! A region as a list of boxes.

use markhive_types::{Context, Result};

use super::extent::{Extent, MAX_VARIABLES, best_axis};
use super::tile::{Certainty, Terrain};
use super::{Field, Region};

/// A box is inside if no more than this share of it is missing, which is what rounding can lose between cells.
const WHOLE: f64 = 1.0 - 1e-9;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Patch {
    pub extent: Extent,
    /// How much of the box is in the region: 1 if it is inside, and an estimate if it is on the boundary.
    pub share: f64,
}

struct Cover<'a> {
    region: &'a Region,
    whole: Extent,
    patches: Vec<Patch>,
    context: &'a Context,
}

impl Region {
    /// Disjoint boxes that cover the region. The sides of those on its boundary are at most the square root of the
    /// tolerance, as a share of the box around the fields.
    pub fn patches(&self, fields: &[&Field], context: &Context) -> Result<Vec<Patch>> {
        self.degree(fields, &[])?;
        let tiles = self.tiles(fields, context)?;
        let terrains = Terrain::of(&tiles, self, fields)?;
        let whole = tiles.iter().fold(Extent::EMPTY, |all, tile| all.union(&tile.frame));
        let mut cover = Cover { region: self, whole, patches: Vec::new(), context };
        cover.add(whole, &Vec::from_iter(&terrains))?;
        Ok(cover.patches)
    }
}

impl Cover<'_> {
    fn add(&mut self, extent: Extent, terrains: &[&Terrain]) -> Result<()> {
        self.context.check_cancelled()?;
        let free = || (0..self.region.variables).filter(|&axis| !self.region.condition.fixes(axis));
        let share =
            |axis| if free().any(|own| own == axis) { extent.width(axis) / self.whole.width(axis) } else { 0.0 };
        let axis = best_axis(MAX_VARIABLES, share);
        let [below, above] = extent.halves(axis);
        let is_fine = share(axis) <= self.region.tolerance.sqrt() || below.width(axis).min(above.width(axis)) <= 0.0;
        let (mut reached, mut sure, mut probable) = (Vec::new(), 0.0, 0.0);
        for &terrain in terrains {
            let (frame, mut local) = (&terrain.tile.frame, Extent::UNIT);
            for axis in free() {
                let place = |x: f64| (2.0 * (x - frame.low[axis]) / frame.width(axis) - 1.0).clamp(-1.0, 1.0);
                (local.low[axis], local.high[axis]) = (place(extent.low[axis]), place(extent.high[axis]));
            }
            let is_near = free().all(|axis| local.width(axis) > 0.0);
            let Some(mut probe) = is_near.then(|| terrain.probe(&local)).flatten() else { continue };
            if probe.size(Certainty::Possibly) > 0.0 {
                reached.push(terrain);
                sure += terrain.tile.scale * probe.size(Certainty::Surely);
                probable += if is_fine { terrain.tile.scale * probe.size(Certainty::Probably) } else { 0.0 };
            }
        }
        if reached.is_empty() {
            return Ok(());
        }
        let size: f64 = free().map(|axis| extent.width(axis)).product();
        if sure < WHOLE * size && !is_fine {
            return [below, above].into_iter().try_for_each(|half| self.add(half, &reached));
        }
        self.patches.push(Patch { extent, share: if sure < WHOLE * size { (probable / size).min(1.0) } else { 1.0 } });
        self.context.afford(size_of_val(&self.patches[..]), "the list of this region's boxes")
    }
}

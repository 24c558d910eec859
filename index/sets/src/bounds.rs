//! Each key's largest value in each block.

use bytemuck::{Pod, Zeroable};

use crate::pieces::{Family, PiecesWriter, View};
use crate::{Damaged, Peak};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Bound {
    block: u32,
    largest: f32,
}

pub(crate) fn write(pieces: &mut PiecesWriter, key: u16, peaks: &[Peak]) {
    let bound = |peaks: &[Peak]| Bound {
        block: peaks[0].tile / 64,
        largest: peaks.iter().map(|peak| peak.value).fold(0.0, f32::max),
    };
    let bounds: Vec<_> = peaks.chunk_by(|a, b| a.tile / 64 == b.tile / 64).map(bound).collect();
    pieces.push(Family::Bounds.piece(key.into()), bounds.len() as u32, bytemuck::cast_slice(&bounds));
}

/// The block bounds of an [`Index`](crate::Index).
#[derive(Clone, Copy)]
pub struct Bounds<'a>(pub(crate) View<'a>);

impl Bounds<'_> {
    /// Adds `key`'s largest value in each block to `sums`, and returns the bytes read.
    pub fn add_to(&self, sums: &mut [f32], key: u16) -> Result<usize, Damaged> {
        let Some(entry) = self.0.entry(Family::Bounds.piece(key.into())) else { return Ok(0) };
        let bounds: &[Bound] = self.0.read(entry)?;
        for bound in bounds {
            *sums.get_mut(bound.block as usize).ok_or(Damaged)? += bound.largest;
        }
        Ok(size_of_val(bounds))
    }
}

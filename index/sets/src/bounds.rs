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

pub(crate) fn write(pieces: &mut PiecesWriter, piece: u32, peaks: &[Peak]) {
    let bound = |peaks: &[Peak]| Bound {
        block: peaks[0].tile / 64,
        largest: peaks.iter().map(|peak| peak.value).fold(0.0, f32::max),
    };
    let bounds: Vec<_> = peaks.chunk_by(|a, b| a.tile / 64 == b.tile / 64).map(bound).collect();
    pieces.push(piece, bounds.len() as u32, bytemuck::cast_slice(&bounds));
}

/// Adds what each of a piece's bounds has above `floor`, and returns the bytes read.
pub(crate) fn add(view: View<'_>, piece: u32, floor: f32, sums: &mut [f32]) -> Result<usize, Damaged> {
    let Some(entry) = view.entry(piece) else { return Ok(0) };
    let bounds: &[Bound] = view.read(entry)?;
    for bound in bounds {
        *sums.get_mut(bound.block as usize).ok_or(Damaged)? += bound.largest - floor;
    }
    Ok(size_of_val(bounds))
}

/// The block bounds of an [`Index`](crate::Index).
#[derive(Clone, Copy)]
pub struct Bounds<'a>(pub(crate) View<'a>);

impl Bounds<'_> {
    /// Adds `key`'s largest value in each block to `sums`, and returns the bytes read.
    pub fn add_to(&self, sums: &mut [f32], key: u16) -> Result<usize, Damaged> {
        add(self.0, Family::Bounds.piece(key.into()), 0.0, sums)
    }
}

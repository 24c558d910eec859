//! The list of a view's blocks: where each is, what it was made from, and its outline.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, cast_slice, pod_read_unaligned};
use markhive_views::curve::{At, Edge, Extreme, Outline};

/// Where a block's bytes are.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Place {
    pub offset: u64,
    pub bytes: u64,
    pub file: u32,
    pub checksum: u32,
}

/// A block has the readings from its `start` up to that of the next. The other fields are those of a `Taken`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Head {
    pub place: Place,
    pub start: i64,
    pub reach: i64,
    pub since: i64,
    pub readings: u64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Record {
    head: Head,
    range: [i64; 2],
    flags: u64,
    length: f64,
    integral: f64,
    extremes: [f64; 2],
    extremes_at: [i64; 2],
}

/// What a block takes in memory.
pub(super) const BLOCK_BYTES: usize = size_of::<Head>() + size_of::<Outline>();

/// A group's curves are together, in the order of the view's values.
#[derive(Default)]
pub(super) struct Directory {
    /// For each curve, the number of blocks up to its end.
    ends: Vec<u64>,
    pub heads: Vec<Head>,
    pub outlines: Vec<Outline>,
}

/// A field's one block has no outline to speak of.
pub(super) fn blank_outline() -> Outline {
    Record::zeroed().outline()
}

impl Directory {
    /// The blocks of a curve. One beyond the last has none.
    pub fn blocks(&self, curve: usize) -> Range<usize> {
        let start = |curve: usize| curve.min(self.ends.len()).checked_sub(1).map_or(0, |own| self.ends[own] as usize);
        start(curve)..start(curve + 1)
    }

    pub fn add_curve(&mut self, blocks: impl IntoIterator<Item = (Head, Outline)>) {
        for (head, outline) in blocks {
            self.heads.push(head);
            self.outlines.push(outline);
        }
        self.ends.push(self.heads.len() as u64);
    }

    /// With its blocks in these places.
    pub fn encode(&self, places: &[Place]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(size_of_val(&self.ends[..]) + places.len() * size_of::<Record>());
        bytes.extend_from_slice(cast_slice(&self.ends));
        for ((head, outline), &place) in self.heads.iter().zip(&self.outlines).zip(places) {
            bytes.extend_from_slice(cast_slice(&[Record::new(Head { place, ..*head }, outline)]));
        }
        bytes
    }

    pub fn decode(bytes: &[u8], curves: usize) -> Option<Self> {
        let (ends, records) = bytes.split_at_checked(curves.checked_mul(8)?)?;
        let ends: Vec<u64> = ends.chunks_exact(8).map(pod_read_unaligned).collect();
        let size = ends.last().map_or(Some(0), |end| end.checked_mul(size_of::<Record>() as u64))?;
        let records = (ends.is_sorted() && size == records.len() as u64).then_some(records)?;
        let records = records.chunks_exact(size_of::<Record>()).map(pod_read_unaligned::<Record>);
        let (heads, outlines) = records.map(|record| (record.head, record.outline())).unzip();
        Some(Self { ends, heads, outlines })
    }
}

impl Record {
    fn new(head: Head, outline: &Outline) -> Self {
        let Outline { range: Range { start, end }, is_unbroken, length, integral, least, greatest } = *outline;
        Self {
            head,
            range: [start.at.0, end.at.0],
            flags: u64::from(start.is_after) | u64::from(end.is_after) << 1 | u64::from(is_unbroken) << 2,
            length,
            integral,
            extremes: [least.value, greatest.value],
            extremes_at: [least.at.0, greatest.at.0],
        }
    }

    fn outline(&self) -> Outline {
        let flag = |bit: usize| self.flags >> bit & 1 != 0;
        let edge = |side: usize| Edge { at: At(self.range[side]), is_after: flag(side) };
        let [least, greatest] = [0, 1].map(|own| Extreme { value: self.extremes[own], at: At(self.extremes_at[own]) });
        let (length, integral) = (self.length, self.integral);
        Outline { range: edge(0)..edge(1), is_unbroken: flag(2), length, integral, least, greatest }
    }
}

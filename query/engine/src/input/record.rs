//! The one form in which input is sorted.

use bytemuck::{Pod, Zeroable};

/// One value from a file.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    pub time: i64,
    pub value: f64,
    pub origin: Origin,
    pub entity: u32,
    /// What the value belongs to, such as a state, or the two ends of a move.
    pub codes: [u16; 2],
}

impl Record {
    /// The first code of a record whose value numbers the label of its step's run. No state has this number.
    pub const RUN: u16 = u16::MAX;
}

/// A file's number and a line in it. Origins compare in the order of reading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(transparent)]
pub struct Origin(u64);

impl Origin {
    const LINE_BITS: u32 = 40;

    pub fn new(file: usize, line: u64) -> Self {
        Self((file as u64) << Self::LINE_BITS | line)
    }

    pub fn file(self) -> usize {
        (self.0 >> Self::LINE_BITS) as usize
    }

    pub fn line(self) -> u64 {
        self.0 & ((1 << Self::LINE_BITS) - 1)
    }
}

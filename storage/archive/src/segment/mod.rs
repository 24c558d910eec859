//! Markov segments: immutable files of blocks of steps. `docs/format.md` gives the bytes.
//!
//! A [`SegmentBuilder`] turns steps into blocks, a [`SegmentWriter`] (which may be on another thread) puts them in a
//! file, and a [`Segment`] reads that file in place, or decodes its blocks if its [`Codec`] compresses them.
//!
//! Invariant: step `s` of a segment is in block `s / BLOCK`, at offset `s % BLOCK`.

mod builder;
mod cache;
mod decoding;
mod held;
mod lossy;
mod matrices;
mod packing;
mod prediction;
mod reader;
mod readings;
mod records;
mod remote;
mod tail;
#[cfg(test)]
mod tests;
mod times;
mod writer;

use std::fmt;
use std::str::FromStr;

use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

pub use builder::{Contents, SegmentBuilder, TimedBlock};
pub use held::HeldChain;
pub use lossy::{LossyBlock, Pair, Rounding};
pub use matrices::MatrixPool;
pub use reader::{Encodings, Piece, Segment};
pub use readings::{Cut, ReadingsFile, ReadingsWriter};
pub use records::Codec;
pub use remote::SCAN;
pub use tail::Tail;
pub use times::BlockTimes;
pub use writer::SegmentWriter;

/// Where a segment puts its marginals. Both layouts hold the same columns, and have one reader.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// All the marginals lie together, apart from the correlations.
    #[default]
    Separated,
    /// Each block's marginals lie next to its correlations.
    Interleaved,
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "separated" => Ok(Self::Separated),
            "interleaved" => Ok(Self::Interleaved),
            _ => Err(Error::invalid(format!("`{text}` is not a layout")).fix("use separated or interleaved")),
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Separated => "separated",
            Self::Interleaved => "interleaved",
        })
    }
}

//! How readings become blocks.
//!
//! Invariant: a block depends only on its [`Carry`] and on the readings from its first to its reach. So a fit can resume
//! at any block, and can keep an old block whose carry and readings are as they were.

use markhive_types::Result;

use super::words::{Reader, Writer};
use super::{At, Axis, Block, Cuts, Interpolation, Queue, function, interpolate, regress};

/// A block ends with the piece that brings it to this many readings.
const BLOCK_READINGS: usize = 256;

#[derive(Clone)]
pub enum Method {
    Interpolate(Interpolation),
    Fit {
        degree: usize,
        cuts: Cuts,
        robust: bool,
    },
    /// Each piece is given as the readings that [`Formula::piece`](super::Formula::piece) makes.
    Given {
        degree: usize,
    },
}

#[derive(Clone)]
pub struct Recipe {
    pub axis: Axis,
    pub method: Method,
    /// The longest distance between readings that is bridged, and the furthest that the curve extrapolates.
    pub max_gap: Option<f64>,
    pub extrapolates: bool,
}

/// What a block needs to know of those before it. The first has the default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Carry {
    /// The last two points of an interpolation, or the end of a fit's last piece.
    pub(super) points: Vec<(At, f64)>,
    /// That piece's noise and its standard error there, if it has them.
    pub(super) errors: Vec<f64>,
}

impl Carry {
    /// `None` if the bytes are not a block.
    pub fn of_block(bytes: &[u8]) -> Option<Self> {
        Self::read(&mut Reader(bytes))
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        Some(Self { points: reader.points()?, errors: reader.numbers()? })
    }
}

impl Recipe {
    /// The most that a piece has.
    pub fn degree(&self) -> usize {
        match self.method {
            Method::Interpolate(Interpolation::Previous | Interpolation::Nearest) => 0,
            Method::Interpolate(Interpolation::Linear) => 1,
            Method::Interpolate(Interpolation::Cubic) => 3,
            Method::Fit { degree, cuts: Cuts::MaxError(_), .. } => degree.max(1),
            Method::Fit { degree, .. } | Method::Given { degree } => degree,
        }
    }

    /// Takes one block's readings, of which there must be some. It starts no piece at `stop` or later.
    pub fn fit_block(&self, queue: &mut Queue, carry: &mut Carry, stop: At) -> Result<Vec<u8>> {
        let mut writer = Writer::default();
        writer.points(&carry.points);
        writer.numbers(&carry.errors);
        // Going on to a stop that is near leaves no sliver of a block.
        let is_near = queue.glance(BLOCK_READINGS * 3 / 2)?.is_none_or(|reading| reading.at >= stop);
        let mut points = Vec::new();
        loop {
            match &self.method {
                Method::Interpolate(_) => points.extend(interpolate::take_point(queue)?),
                &Method::Fit { degree, ref cuts, robust } => {
                    regress::Fitter { recipe: self, degree, robust }.take_piece(cuts, queue, carry, &mut writer)?;
                }
                Method::Given { degree } => function::take_piece(self.axis, *degree, queue, &mut writer)?,
            }
            let is_full = !is_near && queue.readings_taken() >= BLOCK_READINGS as u64;
            if queue.get(0)?.is_none_or(|next| next.at >= stop) || is_full {
                break;
            }
        }
        if let Method::Interpolate(_) = self.method {
            interpolate::write(&points, queue, carry, &mut writer)?;
        }
        Ok(writer.0)
    }

    /// `None` if the bytes are not a block.
    pub fn decode(&self, bytes: &[u8]) -> Option<Block> {
        let mut reader = Reader(bytes);
        let carry = Carry::read(&mut reader)?;
        let block = match self.method {
            Method::Interpolate(kind) => interpolate::read(self, kind, carry, &mut reader)?,
            _ => reader.pieces(self.axis)?,
        };
        (!block.pieces.is_empty()).then_some(block)
    }

    /// Whether a curve goes on from one reading to the next.
    #[inline]
    pub(super) fn bridges(&self, from: At, to: At) -> bool {
        // 0.4 - 0.3 is a little over 0.1.
        let rounding = || if self.axis == Axis::Number { 2.0 * f64::EPSILON * self.size(from, to) } else { 0.0 };
        self.max_gap.is_none_or(|gap| self.axis.distance(from, to) <= gap + rounding())
    }

    fn size(&self, a: At, b: At) -> f64 {
        self.axis.number(a).abs().max(self.axis.number(b).abs())
    }
}

//! The derived file that holds a segment's marginals, summed over ever longer stretches of steps.

use std::ops::Range;
use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};
use markhive_archive::Paged;
use markhive_sets::{Damaged, Pieces, PiecesWriter};
use markhive_types::chain::{BLOCK, OwnedColumns, StateId, TILE, each_tile};
use markhive_types::{Error, Result, get_or_try};

use super::MarkovStream;

/// The file's role.
pub(crate) const ZOOM: &str = "zoom";
/// A shorter segment has no such file, since it is read whole in no time.
pub(crate) const LEAST_ZOOMED_BLOCKS: usize = 8;

/// The steps in a stretch of the lowest level.
pub(crate) const FINEST: usize = 256;
/// So many stretches make one of the next level, and share a piece of the file.
const FAN: usize = 8;
const LEVELS: usize = 5;

/// The steps in a stretch of each level, from the longest.
pub(crate) fn stretch_lengths() -> impl Iterator<Item = usize> {
    (0..LEVELS).rev().map(length)
}

fn length(level: usize) -> usize {
    FINEST * FAN.pow(level as u32)
}

fn piece(level: usize, stretch: usize) -> u32 {
    (level << 24 | (stretch / FAN)) as u32
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Sum {
    /// The stretch's place in its piece.
    place: u8,
    state: StateId,
    sum: f32,
}

/// Takes a segment's blocks in order.
#[derive(Default)]
pub(crate) struct ZoomBuilder {
    /// The sums of the lowest level, a list for each piece.
    finest: Vec<Vec<Sum>>,
    stretches: usize,
}

impl ZoomBuilder {
    pub fn push(&mut self, marginals: &OwnedColumns) {
        let mut sums = Vec::new();
        for head in &marginals.heads {
            let mut lanes = [[0.0f32; TILE]; BLOCK / FINEST];
            for (tile, values) in each_tile(head.tiles).zip(&marginals.values[head.extent()]) {
                lanes[tile * TILE / FINEST].iter_mut().zip(values).for_each(|(lane, value)| *lane += value);
            }
            let places = (self.stretches % FAN) as u8..;
            let each =
                places.zip(lanes).map(|(place, lanes)| Sum { place, state: head.state(), sum: lanes.iter().sum() });
            sums.extend(each.filter(|found| found.sum > 0.0));
        }
        sums.sort_by_key(|found| found.place);
        match self.finest.get_mut(self.stretches / FAN) {
            Some(piece) => piece.append(&mut sums),
            None => self.finest.push(sums),
        }
        self.stretches += BLOCK / FINEST;
    }

    pub fn finish(self) -> Vec<u8> {
        let (mut file, mut pieces) = (PiecesWriter::default(), self.finest);
        for level in 0..LEVELS {
            for (number, sums) in pieces.iter().enumerate() {
                file.push(piece(level, number * FAN), 0, bytemuck::cast_slice(sums));
            }
            let parent = |children: &mut [Vec<Sum>]| (0..).zip(children).flat_map(merged).collect();
            pieces = pieces.chunks_mut(FAN).map(parent).collect();
        }
        file.finish()
    }
}

/// A piece's stretches as one, which has this place in a piece of the next level.
fn merged((place, sums): (u8, &mut Vec<Sum>)) -> impl Iterator<Item = Sum> {
    sums.sort_by_key(|found| found.state);
    sums.chunk_by(|a, b| { a.state } == { b.state }).map(move |alike| {
        let sum: f64 = alike.iter().map(|found| f64::from(found.sum)).sum();
        Sum { place, state: alike[0].state, sum: sum as f32 }
    })
}

pub(crate) struct ZoomFile {
    path: String,
    bytes: Paged,
    opened: OnceLock<Pieces<Paged>>,
}

impl ZoomFile {
    /// Nothing is checked until it is used.
    pub fn new(path: String, bytes: Paged) -> Self {
        Self { path, bytes, opened: OnceLock::new() }
    }

    fn open(&self) -> Result<&Pieces<Paged>> {
        get_or_try(&self.opened, || Pieces::open(self.bytes.clone()).ok()).ok_or_else(|| self.damaged())
    }

    fn damaged(&self) -> Error {
        self.bytes.blame(Error::damaged("the zoom summary").in_file(&self.path))
    }

    /// Adds each state's sum over `steps`, whose ends are multiples of [`FINEST`].
    pub fn add_sums(&self, mut steps: Range<usize>, totals: &mut [f64]) -> Result<()> {
        let view = self.open()?.view();
        while !steps.is_empty() {
            let fits = |&level: &usize| steps.start.is_multiple_of(length(level)) && length(level) <= steps.len();
            let level = (1..LEVELS).take_while(fits).count();
            let first = steps.start / length(level);
            let places = first % FAN..FAN.min(first % FAN + steps.len() / length(level));
            let sums: &[Sum] = view.piece(piece(level, first)).map_err(|Damaged| self.damaged())?;
            for found in sums.iter().filter(|found| places.contains(&found.place.into())) {
                *totals.get_mut(usize::from(found.state)).ok_or_else(|| self.damaged())? += f64::from(found.sum);
            }
            steps.start += places.len() * length(level);
        }
        Ok(())
    }

    pub fn verify(&self) -> Result<()> {
        self.open()?.view().verify().map_err(|Damaged| self.damaged())
    }
}

impl MarkovStream {
    pub(crate) fn zoom_file(&self, segment: usize) -> Option<&ZoomFile> {
        self.zoom_files[segment].as_ref()
    }

    /// Whether an earlier release wrote a segment that would now have a zoom summary.
    pub(crate) fn lacks_zoom(&self) -> bool {
        let mut segments = self.segments.iter().zip(&self.zoom_files);
        segments.any(|(segment, file)| segment.blocks() >= LEAST_ZOOMED_BLOCKS && file.is_none())
    }
}

//! Puts the pieces of a stream's segments in (entity, time) order.
//!
//! Invariant: an entity's steps in a later segment are later in time than those that it leaves in earlier ones.

use std::ops::Range;

use arrow::array::{StringArray, StringBuilder};
use markhive_archive::EntityRange;
use markhive_archive::segment::{Piece, ReadingsFile, Segment};
use markhive_types::{Error, Result};

use super::partition::Partition;

/// A longest stretch of steps that are consecutive both in the stream and in a segment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub segment: usize,
    /// Counted in the segment.
    pub steps: Range<usize>,
    /// The position of the first step.
    pub first: u64,
}

/// An entity as one segment numbers it.
#[derive(Clone, Copy)]
pub(super) struct Stored {
    pub segment: usize,
    pub entity: usize,
}

pub(super) struct Order {
    pub names: StringArray,
    /// Where each entity's last step is.
    pub tails: Vec<Stored>,
    pub entities: Partition,
    pub runs: Partition,
    pub spans: Vec<Span>,
    /// The entities whose cuts reach beyond these segments, and by how many steps.
    pub replaced_earlier: Vec<(usize, u64)>,
}

impl Order {
    pub fn of(segments: &[Segment], readings: &[Option<ReadingsFile>], range: Option<&EntityRange>) -> Result<Self> {
        let mut all = Vec::new();
        for (segment, file) in segments.iter().enumerate() {
            all.extend(file.entities().enumerate().map(|(entity, name)| (name, Stored { segment, entity })));
        }
        if let Some(range) = range {
            all.retain(|(name, _)| range.holds(name));
        }
        if segments.len() > 1 {
            // Being stable, the sort keeps each entity's segments in order. It also merges what is already sorted.
            all.sort_by_key(|&(name, _)| name);
        }
        let mut names = StringBuilder::with_capacity(all.len(), 0);
        let [mut entities, mut runs] = [(); 2].map(|()| Vec::with_capacity(all.len()));
        let (mut tails, mut spans, mut position) = (Vec::with_capacity(all.len()), Vec::<Span>::new(), 0);
        let (mut pieces, mut replaced_earlier) = (Vec::new(), Vec::new());
        for places in all.chunk_by(|a, b| a.0 == b.0) {
            let (name, last) = places[places.len() - 1];
            if i32::try_from(names.values_slice().len() + name.len()).is_err() {
                return Err(Error::limit("the names of the stream's entities take more than 2 GiB"));
            }
            names.append_value(name);
            tails.push(last);
            entities.push(position);
            let mut beyond = 0;
            for &(_, Stored { segment, entity }) in places {
                beyond += drop_last(&mut pieces, cut(readings[segment].as_ref(), entity));
                pieces.extend(segments[segment].pieces(entity).map(|piece| (segment, piece)));
            }
            replaced_earlier.extend((beyond > 0).then_some((entities.len() - 1, beyond)));
            for (segment, piece) in pieces.drain(..) {
                if !piece.continues || entities.last() == Some(&position) {
                    runs.push(position);
                }
                let first = position;
                position += piece.steps.len() as u64;
                match spans.last_mut() {
                    Some(span) if (span.segment, span.steps.end) == (segment, piece.steps.start) => {
                        span.steps.end = piece.steps.end;
                    }
                    _ => spans.push(Span { segment, steps: piece.steps, first }),
                }
            }
        }
        let (entities, runs) = (Partition::new(entities, position), Partition::new(runs, position));
        Ok(Self { names: names.finish(), tails, entities, runs, spans, replaced_earlier })
    }
}

/// How many of an entity's earlier steps a segment replaces.
fn cut(readings: Option<&ReadingsFile>, entity: usize) -> u64 {
    let cuts = readings.map_or(&[][..], ReadingsFile::cuts);
    cuts.binary_search_by_key(&(entity as u64), |cut| cut.entity).map_or(0, |found| cuts[found].steps)
}

/// Removes the last `steps`, and returns how many of them were not there.
fn drop_last(pieces: &mut Vec<(usize, Piece)>, mut steps: u64) -> u64 {
    while steps > 0
        && let Some((_, last)) = pieces.last_mut()
    {
        let dropped = steps.min(last.steps.len() as u64);
        last.steps.end -= dropped as usize;
        steps -= dropped;
        pieces.pop_if(|(_, last)| last.steps.is_empty());
    }
    steps
}

//! A stream's rows in the order in which they were stored: telling the later ones apart, and dropping the earliest.

use std::sync::Arc;

use markhive_archive::{Archive, Manifest, SegmentEntry};
use markhive_types::{Error, Result};

use super::EventStream;

/// The column that numbers a stored stream's rows in the order in which a watch took them.
pub const ARRIVAL: &str = "_arrival";
/// In a named entry's details: how many rows of each stream its owner has had. Small segments are not merged across
/// that point while there are rows after it.
pub const TAKEN: &str = "taken";

impl EventStream {
    pub fn arrival_column(&self) -> Option<usize> {
        self.shape.schema.column_with_name(ARRIVAL).filter(|(_, it)| it.data_type().is_integer()).map(|it| it.0)
    }

    fn arrivals(&self) -> Result<Option<(i64, i64)>> {
        self.arrival_column().map_or(Ok(None), |column| self.integer_range(column))
    }

    /// How many of a watch's rows have been dropped as [`Surplus`].
    pub fn dropped_rows(&self) -> Result<u64> {
        Ok(self.arrivals()?.map_or(0, |(first, _)| first.max(1) as u64 - 1))
    }

    /// How many segments hold exactly the first rows that were stored. `None` if a merge has mixed those with others.
    fn segments_of(&self, rows: u64) -> Option<usize> {
        let ends = self.segments.iter().scan(0, |end, segment| {
            *end += segment.rows() as u64;
            Some(*end)
        });
        let (count, all) = (std::iter::once(0).chain(ends).position(|end| end == rows)?, &self.entry.segments);
        let was_cut = all[..count].last().zip(all.get(count)).is_some_and(|(one, next)| one.was_written_with(next));
        (!was_cut).then_some(count)
    }

    /// The first rows that were stored, and the rest, if they are still apart.
    pub fn split_after(&self, rows: u64) -> Option<[Arc<Self>; 2]> {
        let count = self.segments_of(rows)?;
        Some([0..count, count..self.segments.len()].map(|segments| Arc::new(self.part(segments))))
    }

    /// The first segment that may be merged with those after it.
    pub(crate) fn first_untaken(&self, manifest: &Manifest) -> usize {
        let taken = manifest.entries.values().filter_map(|entry| entry.details[TAKEN][&self.name].as_u64()).max();
        taken.filter(|&taken| taken < self.rows()).and_then(|taken| self.segments_of(taken)).unwrap_or(0)
    }
}

/// The oldest segments of a stream that a watch stores, without which it would fit a size.
pub struct Surplus {
    name: String,
    oldest: Vec<SegmentEntry>,
}

impl Surplus {
    /// `None` if the stream fits. The last segment always stays, since the next rows are numbered from it.
    pub fn of(archive: &Archive, name: &str, most_bytes: u64) -> Result<Option<Self>> {
        if archive.manifest()?.streams.get(name).is_none_or(|entry| entry.bytes() <= most_bytes) {
            return Ok(None);
        }
        let stream = EventStream::open(archive, name)?;
        if stream.arrivals()?.is_none_or(|(first, last)| last.abs_diff(first).saturating_add(1) != stream.rows()) {
            return Err(Error::invalid(format!("`{name}` has rows that no watch stored, so none is dropped"))
                .fix("give the source another name"));
        }
        let (mut oldest, mut bytes) = (Vec::new(), stream.entry.bytes());
        // Those that were written together are sorted together, so each has early rows and late ones.
        let mut writes: Vec<_> = stream.entry.segments.chunk_by(|one, next| one.was_written_with(next)).collect();
        writes.pop();
        for segments in writes {
            if bytes > most_bytes {
                bytes -= segments.iter().map(SegmentEntry::bytes).sum::<u64>();
                oldest.extend_from_slice(segments);
            }
        }
        Ok((!oldest.is_empty()).then(|| Self { name: name.to_owned(), oldest }))
    }

    /// Does nothing if they have been merged or replaced meanwhile.
    pub fn remove(self, archive: &Archive) -> Result<()> {
        let Self { name, oldest } = self;
        archive.begin()?.finish(Some(&name), |_, next| {
            if let Some(entry) = next.streams.get_mut(&name).filter(|it| it.segments.starts_with(&oldest)) {
                entry.segments.drain(..oldest.len());
            }
            Ok(())
        })
    }
}

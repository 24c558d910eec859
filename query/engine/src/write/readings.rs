//! Writes a file of readings for each segment of a write, once it is known where the segments end.

use std::mem;

use markhive_archive::segment::ReadingsWriter;
use markhive_archive::{Commit, FileEntry, StagedFile};
use markhive_types::Result;
use rustc_hash::FxHashMap;

use crate::stream::{MarkovStream, READINGS};

/// For some entities, how many of their last stored steps a write replaces.
pub(crate) type Replaced = FxHashMap<Box<str>, u64>;

/// Gives [`ReadingFiles`] the readings of every step that was written, in order.
pub(crate) type Fill<'a> = &'a (dyn Fn(&mut ReadingFiles) -> Result<()> + Sync);

pub(crate) struct ReadingFiles<'a> {
    commit: &'a Commit,
    replaced: &'a Replaced,
    /// How many steps had been written at the end of each segment.
    segment_ends: &'a [u64],
    sealed: Vec<FileEntry>,
    file: ReadingsWriter<StagedFile>,
    steps: u64,
    /// Whether the current entity has steps in the current file.
    has_begun: bool,
    /// What the current entity replaces, until a file says so.
    cut: u64,
}

impl<'a> ReadingFiles<'a> {
    pub(super) fn write(
        commit: &'a Commit,
        replaced: &'a Replaced,
        segment_ends: &'a [u64],
        fill: Fill,
    ) -> Result<Vec<FileEntry>> {
        let file = ReadingsWriter::new(commit.create(READINGS)?)?;
        let mut files =
            Self { commit, replaced, segment_ends, sealed: Vec::new(), file, steps: 0, has_begun: false, cut: 0 };
        fill(&mut files)?;
        assert_eq!(Some(&files.steps), segment_ends.last(), "every step has its readings");
        files.sealed.push(files.file.finish()?.seal()?);
        Ok(files.sealed)
    }

    pub fn begin_entity(&mut self, name: &str) {
        self.cut = self.replaced.get(name).copied().unwrap_or(0);
    }

    /// Adds at least one step. They share `values` equally.
    pub fn push(&mut self, mut steps: usize, mut values: &[f64]) -> Result<()> {
        let width = values.len() / steps;
        while steps > 0 {
            if self.room() == 0 {
                self.next_file()?;
            }
            let taken = steps.min(self.room());
            self.file.push(taken, &values[..taken * width])?;
            (steps, values) = (steps - taken, &values[taken * width..]);
            self.steps += taken as u64;
            self.has_begun = true;
        }
        Ok(())
    }

    pub fn end_entity(&mut self, note: &[u8]) -> Result<()> {
        self.has_begun = false;
        self.file.end_entity(mem::take(&mut self.cut), note)
    }

    /// Keeps what a stream has, as it is written again.
    pub(super) fn copy(&mut self, stream: &MarkovStream) -> Result<()> {
        for (entity, name) in stream.entities().iter().flatten().enumerate() {
            self.begin_entity(name);
            stream.read_readings(stream.entity_steps(entity), |steps, values| self.push(steps, values))?;
            self.end_entity(stream.note(entity)?)?;
        }
        Ok(())
    }

    fn room(&self) -> usize {
        (self.segment_ends[self.sealed.len()] - self.steps) as usize
    }

    fn next_file(&mut self) -> Result<()> {
        if self.has_begun {
            self.end_entity(&[])?;
        }
        let full = mem::replace(&mut self.file, ReadingsWriter::new(self.commit.create(READINGS)?)?);
        self.sealed.push(full.finish()?.seal()?);
        Ok(())
    }
}

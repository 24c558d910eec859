//! A list that is held in memory while it is small, and in a scratch file after that.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use markhive_archive::Scratch;
use markhive_types::Result;

pub struct Spool<T> {
    /// Empty once there is a file.
    held: Vec<T>,
    /// Read and not mapped, so that it never counts as memory.
    file: Option<Mutex<File>>,
    len: usize,
    most_held: usize,
    scratch: Scratch,
}

impl<T: Pod> Spool<T> {
    pub fn new(memory: usize, scratch: &Scratch) -> Self {
        Self { held: Vec::new(), file: None, len: 0, most_held: memory / size_of::<T>(), scratch: scratch.clone() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn reserve(&mut self, more: usize) {
        if self.len.saturating_add(more) <= self.most_held {
            self.held.reserve(more);
        }
    }

    pub fn extend(&mut self, items: &[T]) -> Result<()> {
        if self.file.is_none() && self.len + items.len() > self.most_held {
            let mut file = self.scratch.file()?;
            file.write_all(cast_slice(&std::mem::take(&mut self.held)))?;
            self.file = Some(Mutex::new(file));
        }
        match &self.file {
            Some(file) => Self::seek(file, self.len, |file| file.write_all(cast_slice(items)))?,
            None => self.held.extend_from_slice(items),
        }
        self.len += items.len();
        Ok(())
    }

    /// The items, which are put in `buffer` unless they can be lent.
    pub fn read<'a>(&'a self, range: Range<usize>, buffer: &'a mut Vec<T>) -> Result<&'a [T]> {
        let Some(file) = &self.file else { return Ok(&self.held[range]) };
        buffer.resize(range.len(), T::zeroed());
        Self::seek(file, range.start, |file| file.read_exact(cast_slice_mut(buffer)))?;
        Ok(buffer)
    }

    pub fn edit(&mut self, range: Range<usize>, change: impl FnOnce(&mut [T])) -> Result<()> {
        let Some(file) = &self.file else {
            change(&mut self.held[range]);
            return Ok(());
        };
        let mut buffer = Vec::new();
        self.read(range.clone(), &mut buffer)?;
        change(&mut buffer);
        Self::seek(file, range.start, |file| file.write_all(cast_slice(&buffer)))
    }

    fn seek(file: &Mutex<File>, item: usize, then: impl FnOnce(&mut File) -> std::io::Result<()>) -> Result<()> {
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start((item * size_of::<T>()) as u64))?;
        Ok(then(&mut file)?)
    }
}

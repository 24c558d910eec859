//! Decoded columns, kept for later scans.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::{Array, ArrayRef};
use markhive_explore::SparePages;
use markhive_sets::members;
use rustc_hash::FxHashMap;

use super::preload::preload;

/// What the cache's own tables spend on an array, roughly.
const ARRAY_BYTES: usize = 256;

/// A cache of decoded columns, which many streams and archives may share. Clones share their contents.
///
/// What was used longest ago goes first. But a scan never pushes out what has been used since it began, so one that is
/// larger than the cache keeps its first part for the next time, instead of nothing.
#[derive(Clone)]
pub struct ColumnCache {
    contents: Arc<Mutex<Contents>>,
    /// The memory of dropped tables of features, which is kept for as long. It takes at most half as much again.
    pub(crate) spare: SparePages,
}

/// A column of one row group, in one form. It has up to 64 arrays, which are found and dropped together.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Part {
    /// No two segments have files of one name.
    pub file: Arc<str>,
    pub column: u16,
    pub group: usize,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Form {
    /// One array, at place 0.
    Whole,
    Pages,
    /// Those two, of text as a dictionary.
    CodedWhole,
    CodedPages,
    /// For each page, the least and the greatest key of every few rows.
    Extents,
}

#[derive(Default)]
struct Entry {
    /// A bit for each of `arrays`.
    places: u64,
    arrays: Vec<ArrayRef>,
    bytes: usize,
    used: u64,
}

impl Entry {
    fn rank(&self, place: usize) -> usize {
        (self.places & !(u64::MAX << place)).count_ones() as usize
    }
}

#[derive(Default)]
struct Contents {
    entries: FxHashMap<Part, Entry>,
    by_use: BTreeMap<u64, Part>,
    /// Counts uses.
    clock: u64,
    capacity: usize,
    free: usize,
}

impl ColumnCache {
    pub fn new(bytes: usize) -> Self {
        let contents = Contents { capacity: bytes, free: bytes, ..Contents::default() };
        Self { contents: Arc::new(Mutex::new(contents)), spare: SparePages::new(bytes / 2) }
    }

    pub(super) fn begin_scan(&self) -> CacheUser {
        CacheUser { cache: self.clone(), began: self.lock().clock }
    }

    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One scan's way into the cache.
pub(super) struct CacheUser {
    cache: ColumnCache,
    began: u64,
}

impl CacheUser {
    /// Those of the `wanted` places that are here, and their arrays.
    pub fn get(&self, part: &Part, wanted: u64) -> (u64, Vec<ArrayRef>) {
        let mut contents = self.cache.lock();
        let Some(entry) = contents.touch(part) else { return (0, Vec::new()) };
        let found = entry.places & wanted;
        let arrays = || members(found).map(|place| &entry.arrays[entry.rank(place)]);
        preload(arrays().map(Arc::strong_count));
        let mut shared = Vec::with_capacity(found.count_ones() as usize);
        shared.extend(arrays().cloned());
        (found, shared)
    }

    pub fn offer(&self, part: &Part, place: usize, array: &ArrayRef) {
        let bytes = array.get_array_memory_size() + ARRAY_BYTES;
        let contents = &mut *self.cache.lock();
        if bytes > contents.capacity || contents.touch(part).is_some_and(|entry| entry.places >> place & 1 == 1) {
            return;
        }
        while contents.free < bytes {
            let Some(oldest) = contents.by_use.first_entry().filter(|oldest| *oldest.key() <= self.began) else {
                return;
            };
            contents.free += contents.entries.remove(&oldest.remove()).map_or(0, |entry| entry.bytes);
        }
        contents.free -= bytes;
        let entry = contents.entries.entry(part.clone()).or_insert_with(|| {
            contents.clock += 1;
            contents.by_use.insert(contents.clock, part.clone());
            Entry { used: contents.clock, ..Entry::default() }
        });
        entry.arrays.insert(entry.rank(place), array.clone());
        entry.places |= 1 << place;
        entry.bytes += bytes;
    }
}

impl Contents {
    fn touch(&mut self, part: &Part) -> Option<&Entry> {
        let entry = self.entries.get_mut(part)?;
        let part = self.by_use.remove(&entry.used)?;
        self.clock += 1;
        entry.used = self.clock;
        self.by_use.insert(entry.used, part);
        Some(entry)
    }
}

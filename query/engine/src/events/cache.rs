//! Decoded columns, kept for later scans.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow::array::{Array, ArrayRef};
use rustc_hash::FxHashMap;

/// What the cache's own tables spend on an entry, roughly.
const ENTRY_BYTES: usize = 256;

/// A cache of decoded columns, which many streams and archives may share. Clones share their contents.
///
/// What was used longest ago goes first. But a scan never pushes out what has been used since it began, so one that is
/// larger than the cache keeps its first part for the next time, instead of nothing.
#[derive(Clone)]
pub struct ColumnCache(Arc<Mutex<Contents>>);

/// A column of one row group: all of it, or one page.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Part {
    /// No two segments have files of one name.
    pub file: Arc<str>,
    pub column: u16,
    pub group: usize,
    pub page: Option<usize>,
}

struct Entry {
    array: ArrayRef,
    bytes: usize,
    used: u64,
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
        Self(Arc::new(Mutex::new(Contents { capacity: bytes, free: bytes, ..Contents::default() })))
    }

    pub(super) fn begin_scan(&self) -> CacheUser {
        CacheUser { cache: self.clone(), began: self.lock().clock }
    }

    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One scan's way into the cache.
pub(super) struct CacheUser {
    cache: ColumnCache,
    began: u64,
}

impl CacheUser {
    pub fn get(&self, part: &Part) -> Option<ArrayRef> {
        let contents = &mut *self.cache.lock();
        let entry = contents.entries.get_mut(part)?;
        let part = contents.by_use.remove(&entry.used)?;
        contents.clock += 1;
        entry.used = contents.clock;
        contents.by_use.insert(entry.used, part);
        Some(entry.array.clone())
    }

    pub fn offer(&self, part: Part, array: &ArrayRef) {
        let bytes = array.get_array_memory_size() + ENTRY_BYTES;
        let contents = &mut *self.cache.lock();
        if bytes > contents.capacity || contents.entries.contains_key(&part) {
            return;
        }
        while contents.free < bytes {
            let Some(oldest) = contents.by_use.first_entry().filter(|oldest| *oldest.key() <= self.began) else {
                return;
            };
            contents.free += contents.entries.remove(&oldest.remove()).map_or(0, |entry| entry.bytes);
        }
        contents.free -= bytes;
        contents.clock += 1;
        contents.by_use.insert(contents.clock, part.clone());
        contents.entries.insert(part, Entry { array: array.clone(), bytes, used: contents.clock });
    }
}

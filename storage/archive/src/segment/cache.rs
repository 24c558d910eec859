//! Keeps the blocks that were decoded last.
//!
//! The process has one cache, so that a job stays within its allowance however many segments and streams it reads.

use std::any::{Any, TypeId};
use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use markhive_types::limits::LEAST_MEMORY;

const SHARE_OF_MEMORY: usize = 6;

/// A segment, one of its blocks, and the form that it was decoded to.
type Key = (u64, usize, TypeId);

#[derive(Default)]
struct Cache {
    blocks: HashMap<Key, Arc<dyn Any + Send + Sync>>,
    /// With their sizes, the oldest first.
    order: VecDeque<(Key, usize)>,
    bytes: usize,
}

fn cache() -> MutexGuard<'static, Cache> {
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
    CACHE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One segment's access to the cache. Its blocks leave with it.
pub(super) struct CachedBlocks {
    segment: u64,
    most_bytes: AtomicUsize,
}

impl CachedBlocks {
    pub fn new() -> Self {
        static SEGMENTS: AtomicU64 = AtomicU64::new(0);
        Self {
            segment: SEGMENTS.fetch_add(1, Ordering::Relaxed),
            most_bytes: AtomicUsize::new(LEAST_MEMORY / SHARE_OF_MEMORY),
        }
    }

    pub fn fit_into(&self, memory: usize) {
        self.most_bytes.store(memory / SHARE_OF_MEMORY, Ordering::Relaxed);
    }

    /// `decode` gives the block and its size. The newest block stays, however large it is.
    pub fn get<T: Any + Send + Sync>(
        &self,
        block: usize,
        decode: impl FnOnce() -> Option<(T, usize)>,
    ) -> Option<Arc<T>> {
        let key = (self.segment, block, TypeId::of::<T>());
        let known = cache().blocks.get(&key).cloned();
        if let Some(known) = known {
            return known.downcast().ok();
        }
        let (decoded, bytes) = decode()?;
        let (decoded, mut cache) = (Arc::new(decoded), cache());
        if cache.blocks.insert(key, decoded.clone()).is_none() {
            cache.order.push_back((key, bytes));
            cache.bytes += bytes;
        }
        while cache.bytes > self.most_bytes.load(Ordering::Relaxed)
            && cache.order.len() > 1
            && let Some((oldest, bytes)) = cache.order.pop_front()
        {
            cache.blocks.remove(&oldest);
            cache.bytes -= bytes;
        }
        Some(decoded)
    }
}

impl Drop for CachedBlocks {
    fn drop(&mut self) {
        let Cache { blocks, order, bytes } = &mut *cache();
        order.retain(|(key, size)| {
            let is_own = key.0 == self.segment;
            if is_own {
                blocks.remove(key);
                *bytes -= size;
            }
            !is_own
        });
    }
}

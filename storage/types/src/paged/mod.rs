//! A sealed file, which is either in memory or fetched a part at a time.
//!
//! Readers take a part that they cannot have for damage, whatever the cause, and then ask [`Paged::blame`].

mod kept;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;

use crate::{Error, ErrorKind, Result};
use kept::Kept;

/// The most that one reader asks for ahead of its need.
pub const READ_AHEAD: usize = 8 << 20;
const LEAST_READ_AHEAD: usize = 16 << 10;
/// A whole file is gone through in parts of this size.
const CHUNK: usize = 2 << 20;
/// A failed fetch is taken for the cause of what goes wrong for this long.
const BLAMED_FOR: Duration = Duration::from_secs(5);

/// A file that is far away, so that each request takes long however small it is. Ranges lie within it.
pub trait RemoteFile: Send + Sync {
    fn read(&self, range: Range<usize>) -> Result<Bytes>;

    /// Starts to fetch these ranges, all at once, and does not wait.
    fn request(&self, ranges: Vec<Range<usize>>);

    /// Whether the range has come, or is on its way.
    fn is_requested(&self, range: Range<usize>) -> bool;

    /// Discards every copy of it.
    fn forget(&self);
}

struct Remote {
    file: Box<dyn RemoteFile>,
    size: usize,
    kept: Kept,
    window: AtomicUsize,
    failure: Mutex<Option<(Instant, Error)>>,
}

/// The contents of a sealed file. Clones share them.
#[derive(Clone, Default)]
pub struct Paged {
    near: Bytes,
    remote: Option<Arc<Remote>>,
}

impl From<Bytes> for Paged {
    fn from(near: Bytes) -> Self {
        Self { near, remote: None }
    }
}

impl From<Vec<u8>> for Paged {
    fn from(bytes: Vec<u8>) -> Self {
        Bytes::from(bytes).into()
    }
}

impl Paged {
    pub fn remote(file: Box<dyn RemoteFile>, size: usize) -> Self {
        let (kept, window, failure) = Default::default();
        Self { near: Bytes::new(), remote: Some(Arc::new(Remote { file, size, kept, window, failure })) }
    }

    #[inline]
    pub fn is_remote(&self) -> bool {
        self.remote.is_some()
    }

    /// A part, unchecked. If its offset is a multiple of 8 then so is its address.
    pub fn read(&self, range: Range<usize>) -> Option<Bytes> {
        if range.start > range.end || range.end > self.size() {
            return None;
        }
        match &self.remote {
            _ if range.is_empty() => Some(aligned(&[])),
            None => Some(self.near.slice(range)),
            Some(remote) => remote.read(range),
        }
    }

    /// The last `bytes` of the file.
    pub fn end(&self, bytes: usize) -> Option<Bytes> {
        self.read(self.size().checked_sub(bytes)?..self.size())
    }

    /// A part that has this CRC-32.
    pub fn checked(&self, range: Range<usize>, checksum: u32) -> Option<Bytes> {
        let part = self.read(range.clone())?;
        if crc32fast::hash(&part) == checksum {
            return Some(part);
        }
        // The damage may be in a copy only.
        self.remote.as_ref()?.file.forget();
        self.read(range).filter(|part| crc32fast::hash(part) == checksum)
    }

    /// Goes through a long range in little memory.
    pub fn chunks(&self, Range { start, end }: Range<usize>) -> impl Iterator<Item = Option<Bytes>> {
        (start..end).step_by(CHUNK).map(move |start| {
            self.request(std::iter::once(start..end.min(start + READ_AHEAD)));
            self.read(start..end.min(start + CHUNK))
        })
    }

    /// The CRC-32 of a long range.
    pub fn checksum(&self, range: Range<usize>) -> Option<u32> {
        let mut hasher = crc32fast::Hasher::new();
        self.chunks(range).try_for_each(|chunk| chunk.map(|chunk| hasher.update(&chunk)))?;
        Some(hasher.finalize())
    }

    /// Says that these ranges are about to be read, so that they can be fetched together.
    pub fn request(&self, ranges: impl IntoIterator<Item = Range<usize>>) {
        let Some(remote) = &self.remote else { return };
        let inside = ranges.into_iter().map(|range| range.start..range.end.min(remote.size));
        remote.file.request(inside.filter(|range| !range.is_empty()).collect());
    }

    /// Whether reading the range would take a new request.
    #[inline]
    pub fn lacks(&self, range: &Range<usize>) -> bool {
        let Some(remote) = &self.remote else { return false };
        !range.is_empty() && range.end <= remote.size && !remote.file.is_requested(range.clone())
    }

    /// Comes before the read of a part that is often followed by the next. The longer that goes on, the more is fetched.
    pub fn read_ahead(&self, range: &Range<usize>) {
        let Some(remote) = self.remote.as_ref().filter(|_| self.lacks(range)) else { return };
        let follows = range.start > 0 && !self.lacks(&(range.start - 1..range.start));
        let window = if follows { (2 * remote.window.load(Relaxed)).clamp(LEAST_READ_AHEAD, READ_AHEAD) } else { 0 };
        remote.window.store(window, Relaxed);
        self.request(std::iter::once(range.start..range.end + window));
    }

    /// What to report in place of damage to this file: the failed fetch that caused it, if one did.
    #[cold]
    pub fn blame(&self, error: Error) -> Error {
        let Some(remote) = self.remote.as_ref().filter(|_| error.kind() == ErrorKind::Damaged) else { return error };
        match &*remote.failure.lock().unwrap_or_else(PoisonError::into_inner) {
            Some((when, failure)) if when.elapsed() < BLAMED_FOR => failure.clone(),
            _ => {
                // Or it would still seem damaged once it has been restored.
                remote.file.forget();
                error
            }
        }
    }
}

impl Remote {
    fn read(&self, range: Range<usize>) -> Option<Bytes> {
        match self.file.read(range) {
            Ok(part) if part.as_ptr().addr().is_multiple_of(size_of::<u64>()) => Some(part),
            Ok(part) => Some(aligned(&part)),
            Err(error) => {
                *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = Some((Instant::now(), error));
                None
            }
        }
    }
}

/// A copy at an address that suits any record.
fn aligned(bytes: &[u8]) -> Bytes {
    struct Words(Vec<u64>, usize);

    impl AsRef<[u8]> for Words {
        fn as_ref(&self) -> &[u8] {
            &bytemuck::cast_slice(&self.0)[..self.1]
        }
    }

    Bytes::from_owner(Words(bytemuck::pod_collect_to_vec(bytes), bytes.len()))
}

/// A file whose parts are borrowed in place: plain bytes, or a [`Paged`].
pub trait Source: Sync {
    fn size(&self) -> usize;

    /// All of it if it is in memory, and otherwise nothing.
    fn near(&self) -> &[u8];

    fn paged(&self) -> Option<&Paged>;

    /// A part, which stays in memory for as long as the file is open. That suits an index, and not the data.
    #[inline]
    fn keep(&self, range: Range<usize>) -> Option<&[u8]> {
        self.near().get(range.clone()).or_else(|| self.paged()?.keep_remote(range))
    }
}

impl<B: AsRef<[u8]> + Sync> Source for B {
    fn size(&self) -> usize {
        self.as_ref().len()
    }

    #[inline]
    fn near(&self) -> &[u8] {
        self.as_ref()
    }

    #[inline]
    fn paged(&self) -> Option<&Paged> {
        None
    }
}

impl Source for Paged {
    #[inline]
    fn size(&self) -> usize {
        self.remote.as_ref().map_or(self.near.len(), |remote| remote.size)
    }

    #[inline]
    fn near(&self) -> &[u8] {
        &self.near
    }

    #[inline]
    fn paged(&self) -> Option<&Paged> {
        Some(self)
    }
}

impl Paged {
    #[cold]
    fn keep_remote(&self, range: Range<usize>) -> Option<&[u8]> {
        // A copy, since a slice would hold on to all that was fetched with it.
        self.remote.as_ref()?.kept.get(range.clone(), || Some(aligned(&self.read(range)?)))
    }
}

/// The cell's value, made on first use. A failure is not remembered, since the next fetch may succeed.
#[inline]
pub fn get_or_try<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Option<T>) -> Option<&T> {
    cell.get().or_else(|| make().map(|value| cell.get_or_init(|| value)))
}

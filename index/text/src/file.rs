//! The stored form: the files of every part in one, with a checksum for each block.
//!
//! ```text
//! file = body block_checksum:u32* contents:JSON body_length:u64 checksum:u32
//! ```
//!
//! The contents list each part's files, with their ranges in the body. The last checksum covers all that lies between
//! the body and itself.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, iter};

use bytes::Bytes;
use markhive_types::{Paged, Source};
use stable_deref_trait::StableDeref;
use tantivy::directory::error::{DeleteError, OpenReadError, OpenWriteError};
use tantivy::directory::{FileHandle, OwnedBytes, WatchCallback, WatchHandle, WritePtr};
use tantivy::{Directory, HasLen};

const BLOCK_BYTES: usize = 16 << 10;

/// Where each of a part's files lies in the body.
pub type PartFiles = BTreeMap<PathBuf, Range<usize>>;

pub fn write(mut body: impl Read, body_bytes: usize, parts: &[PartFiles], mut to: impl Write) -> io::Result<()> {
    let (mut buffer, mut tail) = (vec![0; BLOCK_BYTES], Vec::new());
    for start in (0..body_bytes).step_by(BLOCK_BYTES) {
        let block = &mut buffer[..BLOCK_BYTES.min(body_bytes - start)];
        body.read_exact(block)?;
        to.write_all(block)?;
        tail.extend(crc32fast::hash(block).to_le_bytes());
    }
    serde_json::to_writer(&mut tail, parts)?;
    tail.extend((body_bytes as u64).to_le_bytes());
    tail.extend(crc32fast::hash(&tail).to_le_bytes());
    to.write_all(&tail)
}

/// The body, and a directory for each part, unless the end of the file is damaged.
pub fn open(file: &Paged) -> Option<(Arc<Body>, Vec<PartDirectory>)> {
    let trailer = file.end(size_of::<u64>() + size_of::<u32>())?;
    let body_bytes: usize = u64::from_le_bytes(*trailer.first_chunk()?).try_into().ok()?;
    let checked =
        file.checked(body_bytes..file.size() - size_of::<u32>(), u32::from_le_bytes(*trailer.last_chunk()?))?;
    let (tail, _) = checked.split_last_chunk::<{ size_of::<u64>() }>()?;
    let blocks = body_bytes.div_ceil(BLOCK_BYTES);
    let (checksums, contents) = tail.split_at_checked(4 * blocks)?;
    let body = Arc::new(Body {
        file: file.clone(),
        size: body_bytes,
        near: if file.is_remote() { None } else { Some(OwnedBytes::new(Stable(file.read(0..body_bytes)?))) },
        checksums: checked.slice_ref(checksums),
        passed: iter::repeat_with(AtomicBool::default).take(blocks).collect(),
    });
    let parts: Vec<PartFiles> = serde_json::from_slice(contents).ok()?;
    let parts = parts.into_iter().map(|files| PartDirectory { body: body.clone(), files: Arc::new(files) }).collect();
    Some((body, parts))
}

struct Stable(Bytes);

impl Deref for Stable {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

#[allow(unsafe_code)]
// SAFETY: `Bytes` points to memory outside itself, which stays in place and unchanged while it lives.
unsafe impl StableDeref for Stable {}

/// Bytes whose blocks are each checked on first use.
pub struct Body {
    pub file: Paged,
    size: usize,
    /// All of them, unless the file is remote.
    near: Option<OwnedBytes>,
    checksums: Bytes,
    passed: Vec<AtomicBool>,
}

impl Body {
    fn read(&self, range: Range<usize>) -> Option<OwnedBytes> {
        if range.start > range.end || range.end > self.size {
            return None;
        }
        let mut blocks = range.start / BLOCK_BYTES..range.end.div_ceil(BLOCK_BYTES);
        if let Some(near) = &self.near {
            return blocks.all(|block| self.passes(block)).then(|| near.slice(range));
        }
        let whole = self.range_of(blocks.clone());
        let bytes = self.file.read(whole.clone())?;
        let is_intact = blocks.zip(bytes.chunks(BLOCK_BYTES)).all(|(block, bytes)| self.fits(block, bytes));
        is_intact.then(|| OwnedBytes::new(Stable(bytes.slice(range.start - whole.start..range.end - whole.start))))
    }

    fn range_of(&self, blocks: Range<usize>) -> Range<usize> {
        blocks.start * BLOCK_BYTES..self.size.min(blocks.end * BLOCK_BYTES)
    }

    fn fits(&self, block: usize, bytes: &[u8]) -> bool {
        crc32fast::hash(bytes).to_le_bytes() == self.checksums[4 * block..][..4]
    }

    fn passes(&self, block: usize) -> bool {
        self.passed[block].load(Ordering::Relaxed) || {
            let range = self.range_of(block..block + 1);
            self.file.read_ahead(&range);
            let passes = self.file.read(range).is_some_and(|bytes| self.fits(block, &bytes));
            self.passed[block].store(passes, Ordering::Relaxed);
            passes
        }
    }

    pub fn is_intact(&self) -> bool {
        (0..self.passed.len()).all(|block| self.passes(block))
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.size)
    }
}

#[derive(Debug)]
struct PartFile {
    body: Arc<Body>,
    range: Range<usize>,
}

impl HasLen for PartFile {
    fn len(&self) -> usize {
        self.range.len()
    }
}

impl FileHandle for PartFile {
    fn read_bytes(&self, range: Range<usize>) -> io::Result<OwnedBytes> {
        let start = self.range.start;
        self.body.read(start + range.start..start + range.end).ok_or_else(|| io::ErrorKind::InvalidData.into())
    }
}

/// One part's files, for tantivy to read.
#[derive(Clone, Debug)]
pub struct PartDirectory {
    body: Arc<Body>,
    files: Arc<PartFiles>,
}

fn read_only() -> io::Error {
    io::ErrorKind::ReadOnlyFilesystem.into()
}

impl Directory for PartDirectory {
    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        let range = self.files.get(path).ok_or_else(|| OpenReadError::FileDoesNotExist(path.to_owned()))?;
        Ok(Arc::new(PartFile { body: self.body.clone(), range: range.clone() }))
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        Ok(self.files.contains_key(path))
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        let bytes = self.open_read(path)?.read_bytes();
        bytes.map(|bytes| bytes.to_vec()).map_err(|error| OpenReadError::wrap_io_error(error, path.to_owned()))
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        Err(DeleteError::IoError { io_error: read_only().into(), filepath: path.to_owned() })
    }

    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        Err(OpenWriteError::wrap_io_error(read_only(), path.to_owned()))
    }

    fn atomic_write(&self, _: &Path, _: &[u8]) -> io::Result<()> {
        Err(read_only())
    }

    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    fn watch(&self, _: WatchCallback) -> tantivy::Result<WatchHandle> {
        Ok(WatchHandle::empty())
    }
}

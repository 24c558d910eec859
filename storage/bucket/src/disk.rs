//! The cache on disk, which any number of processes share without locks.
//!
//! Each stripe of a remote file is one sparse file: a checksum for each page, and then the pages. A page counts only if
//! its checksum fits, so a race or a power cut costs no more than a fetch. So does any failure here.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::SystemTime;

use crate::locked;

/// What is fetched begins at a multiple of the first, and crosses no multiple of the second.
pub const PAGE: usize = 512;
pub const STRIPE: usize = 2 << 20;
const SUM: usize = size_of::<u32>();
const HEADER: usize = STRIPE / PAGE * SUM;

/// This file has a byte for each unit of disk that the cache may be using, so that no process need add them up.
const LEDGER: &str = "ledger";
const UNIT: usize = 4 << 10;
const SUFFIX: &str = ".pages";

pub struct Disk {
    directory: PathBuf,
    most_bytes: usize,
    trimming: Mutex<()>,
}

fn sum(page: &[u8]) -> [u8; SUM] {
    // A hole reads as 0.
    crc32fast::hash(page).max(1).to_le_bytes()
}

fn read_at(mut file: &File, offset: usize, buffer: &mut [u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset as u64))?;
    file.read_exact(buffer)
}

fn write_at(mut file: &File, offset: usize, bytes: &[u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset as u64))?;
    file.write_all(bytes)
}

impl Disk {
    /// `None` if there would be no room for anything.
    pub fn new(directory: PathBuf, most_bytes: usize) -> Option<Self> {
        (most_bytes > 0).then(|| Self { directory, most_bytes, trimming: Mutex::default() })
    }

    fn path(&self, file: &str, offset: usize) -> PathBuf {
        self.directory.join(format!("{file}-{}{SUFFIX}", offset / STRIPE))
    }

    /// The range's bytes, and the stretch of them that is still to be fetched. `None` if that is all.
    pub fn read(&self, file: &str, range: Range<usize>) -> Option<(Vec<u8>, Range<usize>)> {
        let (stripe, start) = (File::open(self.path(file, range.start)).ok()?, range.start % STRIPE);
        let mut sums = vec![0; range.len().div_ceil(PAGE) * SUM];
        read_at(&stripe, start / PAGE * SUM, &mut sums).ok()?;
        sums.iter().find(|&&byte| byte != 0)?;
        let mut bytes = vec![0; range.len()];
        // The file may end early, and what came before that is still good.
        let _ = read_at(&stripe, HEADER + start, &mut bytes);
        let _ = stripe.set_modified(SystemTime::now());
        let pages = bytes.chunks(PAGE).zip(sums.chunks(SUM)).enumerate();
        let mut missing = pages.filter(|(_, (page, stored))| sum(page) != **stored).map(|(number, _)| number);
        let pages = missing.next().map_or(0..0, |first| first..missing.next_back().unwrap_or(first) + 1);
        Some((bytes, pages.start * PAGE..range.len().min(pages.end * PAGE)))
    }

    pub fn write(&self, file: &str, offset: usize, bytes: &[u8]) -> io::Result<()> {
        let sums: Vec<_> = bytes.chunks(PAGE).flat_map(sum).collect();
        let units = bytes.len().div_ceil(UNIT) + sums.len().div_ceil(UNIT) + 2;
        if 4 * units * UNIT > self.most_bytes {
            return Ok(());
        }
        self.make_room(units)?;
        let stripe = File::options().write(true).create(true).truncate(false).open(self.path(file, offset))?;
        write_at(&stripe, HEADER + offset % STRIPE, bytes)?;
        write_at(&stripe, offset % STRIPE / PAGE * SUM, &sums)
    }

    pub fn forget(&self, file: &str, size: usize) {
        (0..size).step_by(STRIPE).for_each(|offset| _ = fs::remove_file(self.path(file, offset)));
    }

    /// Room to spill to, which the system's temporary directory is not, if it is memory.
    pub fn scratch(&self) -> io::Result<File> {
        self.create_directory()?;
        tempfile::tempfile_in(&self.directory)
    }

    fn create_directory(&self) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        // The bucket's data is for its owner alone.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.directory)
    }

    fn make_room(&self, units: usize) -> io::Result<()> {
        let _trimming = locked(&self.trimming);
        let open = || File::options().append(true).create(true).open(self.directory.join(LEDGER));
        let mut ledger = open().or_else(|_| self.create_directory().and_then(|()| open()))?;
        if (ledger.metadata()?.len() as usize + units) * UNIT > self.most_bytes {
            let kept = self.trim(self.most_bytes / 4 * 3)?;
            File::options().write(true).open(self.directory.join(LEDGER))?.set_len(kept.div_ceil(UNIT) as u64)?;
        }
        ledger.write_all(&vec![0; units])
    }

    /// Removes the stripes that were used longest ago, and gives the bytes that are left.
    fn trim(&self, most_bytes: usize) -> io::Result<usize> {
        let entries = fs::read_dir(&self.directory)?.flatten();
        let stripes = entries.filter(|entry| entry.file_name().to_string_lossy().ends_with(SUFFIX));
        let described = stripes.filter_map(|entry| {
            let metadata = entry.metadata().ok()?;
            #[cfg(unix)]
            let bytes = std::os::unix::fs::MetadataExt::blocks(&metadata) * 512;
            #[cfg(not(unix))]
            let bytes = metadata.len();
            Some((metadata.modified().ok()?, bytes as usize, entry.path()))
        });
        let mut stripes: Vec<_> = described.collect();
        stripes.sort_unstable();
        let mut total: usize = stripes.iter().map(|(_, bytes, _)| bytes).sum();
        for (_, bytes, path) in stripes {
            if total <= most_bytes {
                break;
            }
            let _ = fs::remove_file(path);
            total -= bytes;
        }
        Ok(total)
    }
}

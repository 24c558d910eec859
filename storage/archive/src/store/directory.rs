//! A store in a directory of the file system.

use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use markhive_types::{Error, Paged};
use memmap2::Mmap;

use super::{Lock, NewFile, Pager, Store};
use crate::FileEntry;

/// Keeps files in a directory, and reads them by mapping them.
pub struct DirectoryStore {
    path: PathBuf,
}

impl DirectoryStore {
    /// Touches nothing.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self { path: or_current(path.as_ref()).to_owned() }
    }

    #[expect(unsafe_code, reason = "a map has no safe constructor")]
    fn map(&self, name: &str) -> io::Result<(Bytes, Pager)> {
        let file = File::open(self.path.join(name)).map_err(|error| self.as_address().unwrap_or(error))?;
        // SAFETY: the bytes must not change while they are mapped. Only sealed files are read, and markhive never
        // opens one for writing again; removing it, or renaming another over it, leaves the map as it was. A foreign
        // program that rewrites or truncates the file can break this, and the reader may then die of SIGBUS.
        let map = Arc::new(unsafe { Mmap::map(&file) }?);
        Ok((Bytes::from_owner(Mapped(map.clone())), Pager::of(map)))
    }

    /// Keeps an address that nothing here can reach from becoming a directory called `gs:`.
    fn as_address(&self) -> Option<io::Error> {
        let path = self.path.to_str()?;
        let is_scheme = |scheme: &str| scheme.len() > 1 && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let is_address = path.starts_with("s3:/") || path.split_once("://").is_some_and(|(start, _)| is_scheme(start));
        let error = Error::invalid("no archive can be kept at such an address").in_file(path);
        let fix = "name a directory, or s3://BUCKET/PATH in a build with the feature `s3`";
        (is_address && !self.path.is_dir()).then(|| io::Error::other(error.fix(fix)))
    }
}

impl fmt::Display for DirectoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}

impl Store for DirectoryStore {
    fn read(&self, name: &str) -> io::Result<Bytes> {
        Ok(self.map(name)?.0)
    }

    fn open(&self, file: &FileEntry) -> io::Result<(Paged, Pager)> {
        self.map(&file.name).map(|(bytes, pager)| (bytes.into(), pager))
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn NewFile>> {
        Ok(Box::new(File::create_new(self.path.join(name))?))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path.join(name))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        match fs::read_dir(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect(),
        }
    }

    fn sync_directory(&self) -> io::Result<()> {
        sync_directory(&self.path)
    }

    fn create_directory(&self) -> io::Result<bool> {
        let missing = self.path.ancestors().take_while(|path| !or_current(path).exists()).count();
        fs::create_dir_all(&self.path)?;
        self.path.ancestors().skip(1).take(missing).try_for_each(|parent| sync_directory(or_current(parent)))?;
        Ok(missing > 0)
    }

    fn remove_directory(&self) -> io::Result<()> {
        fs::remove_dir(&self.path)
    }

    fn lock(&self, name: &str) -> io::Result<Lock> {
        let path = self.path.join(name);
        loop {
            let file = File::options().write(true).create(true).truncate(false).open(&path)?;
            file.lock()?;
            let lock = Locked(file);
            // Until it was locked a new lease looked abandoned, so a clean-up may have removed it.
            if path.try_exists()? {
                return Ok(Box::new(lock));
            }
        }
    }

    fn try_lock(&self, name: &str) -> io::Result<Option<Lock>> {
        let file = File::options().write(true).open(self.path.join(name))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Box::new(Locked(file)))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn scratch(&self) -> io::Result<File> {
        // The system's temporary directory is often memory, which is what spilling must not use.
        tempfile::tempfile_in(&self.path)
    }

    fn directory(&self) -> Option<&Path> {
        Some(&self.path)
    }
}

impl NewFile for File {
    fn sync(self: Box<Self>) -> io::Result<()> {
        self.sync_all()
    }
}

struct Mapped(Arc<Mmap>);

impl AsRef<[u8]> for Mapped {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

struct Locked(File);

impl Drop for Locked {
    fn drop(&mut self) {
        // Closing is not enough while a forked child shares the file.
        let _ = self.0.unlock();
    }
}

fn or_current(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

fn sync_directory(path: &Path) -> io::Result<()> {
    // Windows cannot open a directory as a file.
    if cfg!(windows) { Ok(()) } else { File::open(path)?.sync_all() }
}

//! The handle on an archive, and how one is told from a directory that is something else.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use bytes::Bytes;
use markhive_types::{Error, ErrorKind, Result, quoted_list};

use crate::file_names::{self, MANIFEST};
use crate::{Commit, DirectoryStore, Excerpt, Manifest, MemoryStore, Scratch, Snapshot, Store, Traffic};

/// Where some streams are kept. It displays as that place.
#[derive(Clone)]
pub struct Archive {
    pub(crate) store: Arc<dyn Store>,
    /// Stands in for the stored manifest.
    pub(crate) excerpt: Option<Arc<Excerpt>>,
}

impl Archive {
    /// The archive in a directory. This touches nothing: the first write creates it.
    pub fn at(path: impl AsRef<Path>) -> Self {
        Self::with_store(Arc::new(DirectoryStore::new(path)))
    }

    /// An archive with no streams, which lasts as long as some handle on it does.
    pub fn in_memory() -> Self {
        let archive = Self::with_store(Arc::new(MemoryStore::default()));
        archive.begin().and_then(|commit| commit.finish(None, |_, _| Ok(()))).expect("memory refuses no write");
        archive
    }

    pub fn with_store(store: Arc<dyn Store>) -> Self {
        Self { store, excerpt: None }
    }

    /// The latest commit, with the files of one stream, or of all. Fails with `NotFound` if there has been none.
    pub fn snapshot(&self, stream: Option<&str>) -> Result<Snapshot> {
        Snapshot::take(self, self.expect_manifest()?, stream)
    }

    /// The same, with every file that it lists.
    pub(crate) fn whole_snapshot(&self) -> Result<Snapshot> {
        Snapshot::of_files(self, self.expect_manifest()?, |manifest| manifest.files().collect())
    }

    /// Whether it is in a bucket.
    pub fn is_remote(&self) -> bool {
        self.store.remote().is_some()
    }

    /// The same archive, read without the cache that a bucket has.
    pub fn uncached(&self) -> Self {
        Self { store: self.store.remote().map_or_else(|| self.store.clone(), |own| own.uncached()), ..self.clone() }
    }

    pub fn traffic(&self) -> Option<Traffic> {
        self.store.remote().map(|remote| remote.traffic())
    }

    /// What the latest commit lists, without opening any segment. Fails as [`Self::snapshot`] does.
    pub fn manifest(&self) -> Result<Manifest> {
        self.decode_manifest(&self.expect_manifest()?)
    }

    /// `None` in memory or in a bucket.
    pub fn directory(&self) -> Option<&Path> {
        self.store.directory()
    }

    /// Where a reader may put temporary files: the archive's directory, if it has one.
    pub fn scratch_directory(&self) -> Option<PathBuf> {
        self.store.directory().filter(|path| path.is_dir()).map(Path::to_owned)
    }

    /// Room for a reader to spill to: beside the archive, or in the temporary directory if there is no archive yet.
    pub fn scratch(&self) -> Scratch {
        Scratch(if self.scratch_directory().is_some() { self.clone() } else { Self::at(std::env::temp_dir()) })
    }

    /// Starts a change, and creates the directory if need be.
    pub fn begin(&self) -> Result<Commit> {
        Commit::begin(self)
    }

    fn expect_manifest(&self) -> Result<Bytes> {
        if let Some(encoded) = self.read_manifest()? {
            return Ok(encoded);
        }
        self.refuse_lost_manifest()?;
        Err(Error::new(ErrorKind::NotFound, format_args!("there is no archive at `{self}`"))
            .fix("check the path, or create one with ingest, import or infer"))
    }

    pub(crate) fn decode_manifest(&self, encoded: &[u8]) -> Result<Manifest> {
        Manifest::decode(encoded).map_err(|error| error.in_file(self.path_of(MANIFEST)))
    }

    pub(crate) fn read_manifest(&self) -> Result<Option<Bytes>> {
        if let Some(excerpt) = &self.excerpt {
            return Ok(Some(excerpt.manifest.encode().into()));
        }
        match self.store.read(MANIFEST) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => {
                Err(Error::invalid(format_args!("`{self}` is not a directory, as an archive is"))
                    .fix("name the archive first, and then the stream"))
            }
            Err(error) => Err(self.file_error(MANIFEST, error)),
        }
    }

    /// Keeps a mistyped path from turning someone's directory into an archive.
    pub(crate) fn refuse_foreign_files(&self) -> Result<()> {
        let foreign: Vec<_> = self.list()?.into_iter().filter(|name| file_names::is_foreign(name)).collect();
        if foreign.is_empty() {
            return Ok(());
        }
        Err(Error::invalid(format_args!("`{self}` is not an archive, and holds other files: {}", quoted_list(foreign)))
            .fix("name a new or empty directory"))
    }

    /// Before the first commit every staged file has a lease. One without was committed, and a new manifest would
    /// have it cleaned up.
    pub(crate) fn refuse_lost_manifest(&self) -> Result<()> {
        // A listing can catch a writer half way in or out, but two in a row cannot both catch it so.
        let suspects = self.files_without_lease()?;
        if suspects.is_empty() || suspects.is_disjoint(&self.files_without_lease()?) || self.read_manifest()?.is_some()
        {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Damaged, format_args!("`{self}` holds segments, but its manifest is missing"))
            .fix("restore the archive from a backup, or remove the directory and load the data again"))
    }

    fn files_without_lease(&self) -> Result<BTreeSet<String>> {
        let names = self.list()?;
        let lacks_lease = |writer| !names.contains(&file_names::lease(writer));
        Ok(names.iter().filter(|name| file_names::stager(name).is_some_and(lacks_lease)).cloned().collect())
    }

    pub(crate) fn list(&self) -> Result<BTreeSet<String>> {
        Ok(self.store.list().map_err(|error| self.error(error))?.into_iter().collect())
    }

    pub(crate) fn sync_directory(&self) -> Result<()> {
        self.store.sync_directory().map_err(|error| self.error(error))
    }

    pub(crate) fn path_of(&self, name: &str) -> String {
        Path::new(&self.to_string()).join(name).display().to_string()
    }

    pub(crate) fn error(&self, error: io::Error) -> Error {
        Error::from(error).in_file(self)
    }

    pub(crate) fn file_error(&self, name: &str, error: io::Error) -> Error {
        Error::from(error).in_file(self.path_of(name))
    }
}

impl fmt::Display for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.store.fmt(f)
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Archive({self})")
    }
}

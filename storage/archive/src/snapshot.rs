//! A snapshot: one manifest, and the contents of its files.
//!
//! Invariant: the files are all opened when the snapshot is taken. They stay readable if a later commit removes them,
//! so a reader needs no lock. In a bucket it is clean-up that waits.

use std::collections::HashMap;
use std::io;

use bytes::Bytes;
use markhive_types::{Error, ErrorKind, Paged, Result, Source, suggestion};

use crate::{Archive, FileEntry, Manifest, Pager, StreamEntry};

/// An archive as one commit left it.
pub struct Snapshot {
    archive: Archive,
    manifest: Manifest,
    /// A failure waits for whoever uses that file, so that a damaged stream can still be dropped or replaced.
    files: HashMap<String, io::Result<(Paged, Pager)>>,
}

/// What the name of a model view's entry starts with.
pub const VIEW_PREFIX: &str = "view/";

impl Snapshot {
    pub(crate) fn empty(archive: &Archive) -> Self {
        Self { archive: archive.clone(), manifest: Manifest::default(), files: HashMap::new() }
    }

    pub(crate) fn take(archive: &Archive, encoded: Bytes, stream: Option<&str>) -> Result<Self> {
        Self::of_files(archive, encoded, |manifest| {
            let wanted = manifest.streams.iter().filter(|(name, _)| stream.is_none_or(|stream| stream == *name));
            wanted.flat_map(|(_, entry)| entry.files()).collect()
        })
    }

    pub(crate) fn of_files(
        archive: &Archive,
        mut encoded: Bytes,
        wanted: impl Fn(&Manifest) -> Vec<&FileEntry>,
    ) -> Result<Self> {
        loop {
            let manifest = archive.decode_manifest(&encoded)?;
            let open = |file: &FileEntry| (file.name.clone(), archive.store.open(file));
            let files: HashMap<_, _> = wanted(&manifest).into_iter().map(open).collect();
            // A file that has vanished was cleaned up after a newer commit, if there is one.
            if files.values().any(Result::is_err)
                && let Some(newer) = archive.read_manifest()?.filter(|latest| *latest != encoded)
            {
                encoded = newer;
                continue;
            }
            return Ok(Self { archive: archive.clone(), manifest, files });
        }
    }

    pub fn archive(&self) -> &Archive {
        &self.archive
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    pub fn stream(&self, name: &str) -> Result<&StreamEntry> {
        let streams = &self.manifest.streams;
        streams.get(name).ok_or_else(|| {
            let fix = if self.manifest.entries.contains_key(&format!("{VIEW_PREFIX}{name}")) {
                format!("that is a model view, which only SQL reads, as in `SELECT * FROM grid({name}, ...)`")
            } else if streams.is_empty() {
                "it is empty".to_owned()
            } else {
                suggestion(name, streams.keys())
            };
            Error::new(ErrorKind::NotFound, format_args!("`{}` has no stream `{name}`", self.archive)).fix(fix)
        })
    }

    /// The contents of a file of a stream that this snapshot was taken for. A bucket sends all of it.
    pub fn file(&self, file: &FileEntry) -> Result<Bytes> {
        let paged = self.paged(file)?;
        paged.read(0..paged.size()).ok_or_else(|| paged.blame(Error::damaged("the file").in_file(self.path_of(file))))
    }

    /// The same, to be read in parts.
    pub fn paged(&self, file: &FileEntry) -> Result<Paged> {
        let damaged = |how: &str| Error::damaged(format_args!("this file {how}, so its stream"));
        let error = match self.files.get(&file.name) {
            Some(Ok((bytes, _))) if bytes.size() as u64 == file.bytes => return Ok(bytes.clone()),
            Some(Ok((bytes, _))) => damaged(&format!("has {} bytes instead of {}", bytes.size(), file.bytes)),
            Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => damaged("is missing"),
            Some(Err(error)) => Error::new(ErrorKind::Io(error.kind()), error),
            None => Error::new(ErrorKind::NotFound, "this file is not in the snapshot"),
        };
        Err(error.in_file(self.path_of(file)))
    }

    /// Takes advice on how that file will be read.
    pub fn pager(&self, file: &FileEntry) -> Pager {
        self.files.get(&file.name).and_then(|read| Some(read.as_ref().ok()?.1.clone())).unwrap_or_default()
    }

    /// Where a file is, for messages.
    pub fn path_of(&self, file: &FileEntry) -> String {
        self.archive.path_of(&file.name)
    }
}

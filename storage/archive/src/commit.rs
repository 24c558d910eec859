//! A commit: files staged without a lock, then one swap of the manifest.
//!
//! Invariant: a file is synced, directory entry included, before any manifest names it, and is removed only after a
//! manifest without it is durable. A crash can leave a spare file behind, but never a manifest with a missing one.

mod conditional;
mod copy;

use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering};

use markhive_types::{Error, Result};

use crate::file_names::{self, COMMIT_LOCK, MANIFEST};
use crate::{Archive, Lock, Manifest, Scratch, Snapshot, StagedFile, clean_up, pin};
pub use conditional::History;
pub use copy::{Copied, LastCopy};

/// How often to make the directory again, if a failing first writer removes it before the lease is in it.
const LEASE_ATTEMPTS: usize = 8;

/// A change to an archive, which happens whole or not at all. Dropping it unfinished removes what it staged.
pub struct Commit {
    archive: Archive,
    writer: String,
    /// Keeps clean-up away from the staged files. `None` once a manifest may name them.
    lease: Option<Lock>,
    files_staged: AtomicU64,
    made_directory: bool,
    /// Other changes, whose files this one commits.
    joined: Vec<Commit>,
    /// Files that were copied here under their own names.
    adopted: HashSet<String>,
    /// Set if `writer` is another process, which publishes the files or removes them.
    attempt: Option<String>,
}

impl Commit {
    pub(crate) fn begin(archive: &Archive) -> Result<Self> {
        if let Some(excerpt) = &archive.excerpt {
            let mut commit = Self::new(archive, excerpt.checked_writer()?.to_owned());
            commit.attempt = Some(file_names::random_attempt());
            return Ok(commit);
        }
        let manifest = archive.read_manifest()?;
        if let Some(encoded) = &manifest {
            archive.decode_manifest(encoded)?;
        } else {
            archive.refuse_lost_manifest()?;
            archive.refuse_foreign_files()?;
        }
        let mut commit = Self::new(archive, file_names::random_id());
        commit.lease = Some(commit.take_lease().map_err(|error| archive.error(error))?);
        if manifest.is_none() {
            // Staged files that outlived their lease in a crash would look like an archive that lost its manifest.
            archive.sync_directory()?;
        }
        Ok(commit)
    }

    fn new(archive: &Archive, writer: String) -> Self {
        Self {
            archive: archive.clone(),
            writer,
            lease: None,
            files_staged: AtomicU64::new(0),
            made_directory: false,
            joined: Vec::new(),
            adopted: HashSet::new(),
            attempt: None,
        }
    }

    pub fn archive(&self) -> &Archive {
        &self.archive
    }

    /// What other processes need in their [`Excerpt`](crate::Excerpt), to stage files for this change.
    pub fn writer(&self) -> &str {
        &self.writer
    }

    /// Leaves what was staged through an excerpt to its writer, unless that has given up or committed meanwhile.
    pub fn hand_over(mut self) -> Result<()> {
        self.archive.sync_directory()?;
        if !pin::is_at_work(&self.archive, &self.writer).map_err(|error| self.archive.error(error))? {
            return Err(Error::conflict("the job that this work belongs to has ended").fix("run the job again"));
        }
        self.attempt = None;
        Ok(())
    }

    fn take_lease(&mut self) -> io::Result<Lock> {
        let mut attempts = 1..LEASE_ATTEMPTS;
        loop {
            self.made_directory |= self.archive.store.create_directory()?;
            match self.archive.store.lock(&file_names::lease(&self.writer)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound && attempts.next().is_some() => {}
                lease => return lease,
            }
        }
    }

    /// Stages a file. The extension is ASCII letters and digits.
    pub fn create(&self, extension: &str) -> Result<StagedFile> {
        let number = self.files_staged.fetch_add(1, Ordering::Relaxed);
        let name = match &self.attempt {
            Some(attempt) => file_names::staged_in(&self.writer, attempt, number, extension),
            None => file_names::staged(&self.writer, number, extension),
        };
        if file_names::stager(&name).is_none() {
            return Err(Error::invalid(format_args!("`{extension}` is not an extension of letters and digits")));
        }
        StagedFile::create(&self.archive, name)
    }

    /// Takes over the files that another change to this archive has staged.
    pub fn join(&mut self, other: Self) {
        self.joined.push(other);
    }

    /// A new id for a stream.
    pub fn unique_id(&self) -> String {
        file_names::random_id()
    }

    pub fn scratch(&self) -> Scratch {
        Scratch(self.archive.clone())
    }

    /// Waits for other commits, lets `edit` check for conflicts and change the manifest, makes the result durable,
    /// and cleans up.
    ///
    /// `edit` gets the latest snapshot, with the files of `stream` or of all streams, and a copy of its manifest. In a
    /// bucket nothing waits, and `edit` is called again whenever another writer commits first.
    pub fn finish(
        mut self,
        stream: Option<&str>,
        mut edit: impl FnMut(&Snapshot, &mut Manifest) -> Result<()>,
    ) -> Result<()> {
        let archive = self.archive.clone();
        if archive.is_excerpt() {
            return Err(Error::invalid("a part of a job cannot commit").fix("make the change in one process"));
        }
        if let Some(remote) = archive.store.remote() {
            return self.finish_remotely(remote, stream, edit);
        }
        let _lock = archive.store.lock(COMMIT_LOCK).map_err(|error| archive.file_error(COMMIT_LOCK, error))?;
        let encoded = archive.read_manifest()?;
        let is_first = encoded.is_none();
        let latest = match encoded {
            Some(encoded) => Snapshot::take(&archive, encoded, stream)?,
            None => archive.refuse_lost_manifest().map(|()| Snapshot::empty(&archive))?,
        };
        let next = Self::edited(&latest, &mut edit)?;
        if is_first || next != *latest.manifest() {
            self.refuse_stale_files(latest.manifest(), &next)?;
            self.swap_manifest(&next)?;
        }
        // Needed without a swap too: the last writer may have died between its rename and its sync.
        archive.sync_directory()?;
        self.release_leases();
        drop(latest);
        clean_up::remove_leftovers(&archive, &next);
        Ok(())
    }

    fn edited(latest: &Snapshot, edit: impl FnOnce(&Snapshot, &mut Manifest) -> Result<()>) -> Result<Manifest> {
        let mut next = latest.manifest().clone();
        edit(latest, &mut next)?;
        next.remove_orphaned_entries();
        Ok(next)
    }

    fn has_staged(&self, name: &str) -> bool {
        file_names::stager(name) == Some(&self.writer) || self.joined.iter().any(|other| other.has_staged(name))
    }

    fn release_leases(&mut self) {
        self.lease = None;
        self.joined.iter_mut().for_each(Self::release_leases);
    }

    /// A file from an older snapshot may have been cleaned up since.
    fn refuse_stale_files(&self, latest: &Manifest, next: &Manifest) -> Result<()> {
        let kept: HashSet<_> = latest.files().map(|file| file.name.as_str()).collect();
        let is_present = |name: &str| kept.contains(name) || self.has_staged(name) || self.adopted.contains(name);
        if next.files().all(|file| is_present(&file.name)) {
            return Ok(());
        }
        Err(Error::conflict("another writer removed a segment that this one relies on").fix("run the command again"))
    }

    fn swap_manifest(&mut self, next: &Manifest) -> Result<()> {
        self.archive.sync_directory()?;
        let mut file = self.create(MANIFEST)?;
        file.write_all(&next.encode())?;
        let staged = file.seal()?;
        // Even a rename that reports failure may have happened. From here only clean-up, which reads the manifest
        // under the lock that is now held, may remove the staged files.
        self.release_leases();
        self.archive.store.rename(&staged.name, MANIFEST).map_err(|error| self.archive.file_error(MANIFEST, error))
    }
}

impl Drop for Commit {
    fn drop(&mut self) {
        // What cannot be removed now is left to the next commit's clean-up.
        if let Some(_lease) = self.lease.take() {
            let _ = clean_up::abandon(self.archive.store.as_ref(), &self.writer);
        }
        if let Some(attempt) = self.attempt.as_ref().filter(|_| *self.files_staged.get_mut() > 0) {
            let _ = clean_up::abandon_attempt(self.archive.store.as_ref(), &self.writer, attempt);
        }
        if self.made_directory {
            let _ = self.archive.store.remove_directory();
        }
    }
}

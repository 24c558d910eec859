//! A commit where there are no locks: the manifest is replaced only if it is still the one that was edited.
//!
//! Invariant: each manifest names the writers of the latest commits. So a writer whose put was refused, or went
//! unanswered, can tell from any later manifest whether the put took effect.

use std::thread;
use std::time::Duration;

use markhive_types::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::Commit;
use crate::file_names::{self, MANIFEST};
use crate::pin::pinned_files;
use crate::{Manifest, RemoteStore, Snapshot};

const REMEMBERED_WRITERS: usize = 100;
/// How many races to lose before giving up. The pause after each is random, and grows to the longest.
const ATTEMPTS: u64 = 500;
const PAUSE_STEP_MS: u64 = 20;
const LONGEST_PAUSE_MS: u64 = 500;

/// The commits to an archive in a bucket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    commits: u64,
    /// The newest first.
    writers: Vec<String>,
}

impl History {
    fn then(mut self, writer: &str) -> Self {
        self.commits += 1;
        self.writers.insert(0, writer.to_owned());
        self.writers.truncate(REMEMBERED_WRITERS);
        self
    }

    /// Whether `writer` made the commit with this number. `None` if that is forgotten.
    fn was_made_by(&self, commit: u64, writer: &str) -> Option<bool> {
        let is_named = self.writers.iter().any(|known| known == writer);
        (is_named || self.commits < commit + self.writers.len() as u64).then_some(is_named)
    }
}

impl Commit {
    pub(super) fn finish_remotely(
        mut self,
        remote: &dyn RemoteStore,
        stream: Option<&str>,
        mut edit: impl FnMut(&Snapshot, &mut Manifest) -> Result<()>,
    ) -> Result<()> {
        let archive = self.archive.clone();
        let read = || remote.read_version(MANIFEST).map_err(|error| archive.file_error(MANIFEST, error));
        for attempt in 1..=ATTEMPTS {
            let (encoded, version) = read()?.unzip();
            let latest = match encoded {
                Some(encoded) => Snapshot::take(&archive, encoded, stream)?,
                None => archive.refuse_lost_manifest().map(|()| Snapshot::empty(&archive))?,
            };
            let mut next = Self::edited(&latest, &mut edit)?;
            self.refuse_stale_files(latest.manifest(), &next)?;
            if self.writers().iter().any(|writer| remote.has_lapsed(&file_names::lease(writer))) {
                return Err(Error::conflict("this writer was out of touch for so long that its files may be gone")
                    .fix("nothing was stored, so run the command again"));
            }
            let history = latest.manifest().history.clone().unwrap_or_default().then(&self.writer);
            let number = history.commits;
            next.history = Some(history);
            drop(latest);

            let answer = remote.replace(MANIFEST, next.encode().into(), version.as_deref());
            let is_stored = if matches!(answer, Ok(true)) { Some(true) } else { self.was_stored(number) };
            match (is_stored, answer) {
                (Some(true), _) => {
                    self.clean_up(remote);
                    return Ok(());
                }
                (Some(false), Ok(_)) => {
                    let longest = LONGEST_PAUSE_MS.min(attempt * PAUSE_STEP_MS);
                    thread::sleep(Duration::from_millis(file_names::random() % longest));
                }
                // A put that is still on its way may yet be stored, so its files must stay.
                (_, answer) => {
                    self.release_leases();
                    let cause = answer.err().map_or(String::new(), |error| format!(": {error}"));
                    let cause = format!("the commit may or may not have been stored{cause}");
                    let error = Error::new(ErrorKind::Io(std::io::ErrorKind::Other), cause).in_file(&archive);
                    return Err(error.fix("look with `markhive info` before you run the command again"));
                }
            }
        }
        Err(Error::conflict("other writers kept committing first").fix("nothing was stored, so run the command again"))
    }

    fn was_stored(&self, commit: u64) -> Option<bool> {
        let Some(encoded) = self.archive.read_manifest().ok()? else { return Some(false) };
        Manifest::decode(&encoded).ok()?.history.unwrap_or_default().was_made_by(commit, &self.writer)
    }

    fn writers(&self) -> Vec<String> {
        self.joined.iter().flat_map(Self::writers).chain([self.writer.clone()]).collect()
    }

    /// What fails now, a later commit tries again.
    fn clean_up(&mut self, remote: &dyn RemoteStore) {
        self.release_leases();
        let archive = &self.archive;
        for writer in self.writers() {
            let _ = archive.store.remove(&file_names::lease(&writer));
        }
        let _ = remote.sweep(&|names| {
            let mut needed = pinned_files(archive, names)?;
            let manifest = archive.manifest().map_err(std::io::Error::other)?;
            needed.extend(manifest.files().map(|file| file.name.clone()));
            Ok(needed)
        });
    }
}

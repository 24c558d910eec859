//! The process that begins a job: it holds the snapshot and the lease, hands out work, and makes the one commit.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use markhive_archive::{Archive, Commit, Excerpt, Manifest};
use markhive_types::{Context, Error, ErrorKind, IoContext, Result};
use serde::de::DeserializeOwned;

use super::work::Reply;
use super::{Task, Work, Workers, decode};

/// How many partitions to make.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sizing {
    /// At most this many. By default there are enough for the workers, and more as the input grows.
    pub partitions: Option<usize>,
    /// How many pieces of work can be done at once.
    pub workers: usize,
}

impl Sizing {
    /// For an input of which one partition should have no more than `most`.
    pub(super) fn count(self, size: u64, most: u64) -> usize {
        let workers = self.workers.max(1);
        // A whole number of turns keeps every worker busy to the end.
        self.partitions.unwrap_or((size.div_ceil(most) as usize).max(1).next_multiple_of(workers))
    }
}

/// Runs one job. Dropping it releases the snapshot, and removes whatever the workers staged.
pub struct Coordinator<'a> {
    archive: Archive,
    pub(super) manifest: Manifest,
    /// Its lease keeps the snapshot and the staged files. Absent if the archive is read-only.
    pub(super) commit: Option<Commit>,
    workers: &'a dyn Workers,
    pub(super) sizing: Sizing,
    context: Context,
    /// The notices that have been passed on, since every partition gives much the same.
    said: Mutex<HashSet<String>>,
}

impl<'a> Coordinator<'a> {
    /// For a job that only reads.
    pub fn reading(archive: &Archive, workers: &'a dyn Workers, sizing: Sizing, context: &Context) -> Result<Self> {
        // This comes first, since a writer would create the archive.
        let manifest = archive.manifest()?;
        match Self::writing(archive, workers, sizing, context) {
            Err(error) if matches!(error.kind(), ErrorKind::Io(_) | ErrorKind::Forbidden) => {
                context.notice(format_args!(
                    "the snapshot cannot be pinned, so the job will fail if its stream is compacted meanwhile: {error}"
                ));
                Ok(Self::new(archive, manifest, None, workers, sizing, context))
            }
            pinned => pinned,
        }
    }

    /// For a job that commits. The archive need not exist.
    pub fn writing(archive: &Archive, workers: &'a dyn Workers, sizing: Sizing, context: &Context) -> Result<Self> {
        if sizing.partitions == Some(0) {
            return Err(Error::invalid("the number of partitions is 0").fix("give 1 or more"));
        }
        let commit = archive.begin()?;
        Ok(Self::new(archive, commit.pin()?, Some(commit), workers, sizing, context))
    }

    fn new(
        archive: &Archive,
        manifest: Manifest,
        commit: Option<Commit>,
        workers: &'a dyn Workers,
        sizing: Sizing,
        context: &Context,
    ) -> Self {
        let (archive, context) = (archive.clone(), context.clone());
        Self { archive, manifest, commit, workers, sizing, context, said: Mutex::default() }
    }

    pub(crate) fn context(&self) -> &Context {
        &self.context
    }

    /// The whole snapshot.
    pub(crate) fn pinned(&self) -> Archive {
        self.archive.excerpt(Excerpt { manifest: self.manifest.clone(), ..self.blank() })
    }

    /// An excerpt with no streams.
    pub(super) fn blank(&self) -> Excerpt {
        Excerpt { writer: self.commit.as_ref().map(|commit| commit.writer().to_owned()), ..Excerpt::default() }
    }

    /// Has a small file travel with the work, if there is one at this path.
    pub(crate) fn ship(&mut self, path: &Path) -> Result<()> {
        if self.context.file(path).is_none() && self.context.has_file(path) {
            let size = fs::metadata(path).for_path(path)?.len().try_into().unwrap_or(usize::MAX);
            self.context.afford(size, &format!("`{}`", path.display()))?;
            self.context = self.context.clone().with_file(path, fs::read(path).for_path(path)?);
        }
        Ok(())
    }

    /// Gives up, and gives the archive for the job to run on in this process.
    pub(crate) fn undivided(self, why: &str) -> Archive {
        self.context.notice(format_args!("this job runs in one process, since {why}"));
        self.archive
    }

    pub(crate) fn into_commit(self) -> Result<Commit> {
        self.commit.ok_or_else(|| Error::invalid("this job only reads the archive"))
    }

    /// Each partition's reply to the same task, as one stage of the job.
    pub(crate) fn ask_all<T: DeserializeOwned>(
        &self,
        stage: &str,
        excerpts: &[Excerpt],
        task: &Task,
    ) -> Result<Vec<T>> {
        self.context.stage(stage, None);
        self.ask_each(excerpts, |_| task.clone())?.iter().map(|reply| decode(reply)).collect()
    }

    /// The reply of each partition to the task that is made of its number.
    pub(crate) fn ask_each(&self, excerpts: &[Excerpt], task: impl Fn(usize) -> Task) -> Result<Vec<Vec<u8>>> {
        self.context.check_cancelled()?;
        let work = excerpts.iter().enumerate().map(|(part, excerpt)| Work::new(excerpt.clone(), task(part)));
        let replies = self.workers.run(work.collect(), &self.context)?;
        if replies.len() != excerpts.len() {
            let cause = format!("{} units of work gave {} results", excerpts.len(), replies.len());
            return Err(Error::invalid(cause).fix("give one result for each unit, in their order"));
        }
        let mut said = self.said.lock().unwrap_or_else(PoisonError::into_inner);
        let open = |reply: Vec<u8>| {
            let Reply { notices, body } = decode(&reply)?;
            notices.into_iter().filter(|notice| said.insert(notice.clone())).for_each(|new| self.context.notice(new));
            Ok(body)
        };
        replies.into_iter().map(open).collect()
    }
}

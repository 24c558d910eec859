//! Archives in buckets, and copies between archives.

#[cfg(feature = "s3")]
use std::sync::Arc;

#[cfg(feature = "s3")]
use markhive_bucket::{BucketOptions, BucketStore};

use crate::{Archive, Copied, Result, Traffic};

/// How [`Archive::copy_to`] treats what is there already.
#[derive(Clone, Copy, Debug, Default)]
pub struct CopyOptions {
    /// Overwrite data that no earlier copy put there, and copy every file again, which mends damaged ones.
    pub replace: bool,
}

impl Archive {
    /// The archive at `s3://BUCKET/PATH`, reached with these options. [`at`](Self::at) takes them from the environment.
    ///
    /// ```
    /// use markhive::{Archive, BucketOptions};
    ///
    /// let options = BucketOptions::default()
    ///     .with("AWS_ENDPOINT_URL", "http://127.0.0.1:8333")
    ///     .with("AWS_ACCESS_KEY_ID", "lab")
    ///     .with("AWS_SECRET_ACCESS_KEY", "secret");
    /// let archive = Archive::in_bucket("s3://lab/cohort.hive", options);
    /// assert_eq!(archive.traffic().map(|traffic| traffic.requests), Some(0));
    /// ```
    #[cfg(feature = "s3")]
    pub fn in_bucket(address: &str, options: BucketOptions) -> Self {
        let archive = markhive_engine::Archive::with_store(Arc::new(BucketStore::new(address, options)));
        Self { archive, context: crate::Context::default() }
    }

    /// What this process has asked of the archive so far, if it is in a bucket.
    pub fn traffic(&self) -> Option<Traffic> {
        self.archive.traffic()
    }

    /// Makes `target` what this archive is now, in one commit, copying only the files that it lacks.
    ///
    /// ```
    /// use markhive::{Archive, CopyOptions, IngestOptions};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let file = folder.path().join("water.csv");
    /// std::fs::write(&file, "time,litres\n2026-03-02 07:00,1.5")?;
    /// let [home, backup] = ["home.hive", "backup.hive"].map(|name| Archive::at(folder.path().join(name)));
    /// home.ingest("water", &IngestOptions { files: vec![file], ..IngestOptions::default() })?;
    ///
    /// assert_eq!(home.copy_to(&backup, &CopyOptions::default())?.files, 2);
    /// assert_eq!(home.copy_to(&backup, &CopyOptions::default())?.files, 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn copy_to(&self, target: &Self, options: &CopyOptions) -> Result<Copied> {
        self.archive.copy_to(&target.archive, options.replace, &self.context)
    }
}

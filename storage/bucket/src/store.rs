//! A bucket as a [`Store`].

use std::fs::File;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Weak};
use std::{fmt, slice};

use bytes::Bytes;
use markhive_archive::{FileEntry, Lock, Needed, NewFile, Paged, Pager, RemoteStore, Store, Traffic};

use crate::connection::Connection;
use crate::file::{Object, OpenObject};
use crate::options::Location;
use crate::process::Process;
use crate::upload::Upload;
use crate::{BucketOptions, locked};

/// Keeps an archive's files as the objects under one prefix. It may be used on both sides of a fork.
#[derive(Clone)]
pub struct BucketStore {
    location: Arc<Location>,
    is_cached: bool,
}

impl BucketStore {
    /// Touches nothing. A fault in the address or the options fails the first use.
    pub fn new(url: &str, options: BucketOptions) -> Self {
        Self { location: Arc::new(Location::new(url, options)), is_cached: true }
    }

    fn connection(&self) -> io::Result<Arc<Connection>> {
        Process::current()?.connection(&self.location)
    }

    /// Runs a task on one object, and waits for it.
    fn run<T: Send + 'static, F>(&self, name: &str, task: impl FnOnce(Arc<Connection>, String) -> F) -> io::Result<T>
    where
        F: Future<Output = io::Result<T>> + Send + 'static,
    {
        self.connection()?.run(|connection| task(connection, name.to_owned()))
    }
}

impl fmt::Display for BucketStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.location.url)
    }
}

impl Store for BucketStore {
    fn read(&self, name: &str) -> io::Result<Bytes> {
        self.run(name, |own, name| async move { Ok(own.get(&name, None).await?.0) })
    }

    fn open(&self, file: &FileEntry) -> io::Result<(Paged, Pager)> {
        let object = Arc::new(Object::new(&self.location, file, self.is_cached));
        self.connection()?.note_open(&object);
        Ok((Paged::remote(Box::new(OpenObject(object)), file.bytes as usize), Pager::default()))
    }

    /// A writer's names are its own, so none is taken.
    fn create(&self, name: &str) -> io::Result<Box<dyn NewFile>> {
        Ok(Box::new(Upload::new(self.connection()?, name)))
    }

    fn rename(&self, _: &str, _: &str) -> io::Result<()> {
        Err(io::Error::new(ErrorKind::Unsupported, "a bucket cannot rename a file"))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.run(name, |own, name| async move { own.remove(slice::from_ref(&name)).await })
    }

    fn list(&self) -> io::Result<Vec<String>> {
        let listed = self.connection()?.run(|own| async move { own.list().await })?;
        Ok(listed.into_iter().map(|(name, _)| name).collect())
    }

    /// An object is durable once its put is answered.
    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    fn create_directory(&self) -> io::Result<bool> {
        Ok(false)
    }

    fn remove_directory(&self) -> io::Result<()> {
        Ok(())
    }

    fn lock(&self, name: &str) -> io::Result<Lock> {
        loop {
            if let Some(lease) = self.try_lock(name)? {
                return Ok(lease);
            }
        }
    }

    fn try_lock(&self, name: &str) -> io::Result<Option<Lock>> {
        let lease = self.run(name, |own, name| async move {
            own.check_writable().await?;
            own.try_lease(&name).await
        })?;
        Ok(lease.map(|lease| Box::new(lease) as Lock))
    }

    fn is_locked(&self, name: &str) -> io::Result<bool> {
        self.run(name, |own, name| async move { own.is_leased(&name).await })
    }

    fn scratch(&self) -> io::Result<File> {
        self.connection()?.disk.as_ref().and_then(|disk| disk.scratch().ok()).map_or_else(tempfile::tempfile, Ok)
    }

    fn remote(&self) -> Option<&dyn RemoteStore> {
        Some(self)
    }
}

impl RemoteStore for BucketStore {
    fn read_version(&self, name: &str) -> io::Result<Option<(Bytes, String)>> {
        self.run(name, |own, name| async move { own.read_version(&name).await })
    }

    fn replace(&self, name: &str, contents: Bytes, version: Option<&str>) -> io::Result<bool> {
        let version = version.map(str::to_owned);
        self.run(name, |own, name| async move { own.replace(&name, contents, version).await })
    }

    fn has_lapsed(&self, lease: &str) -> bool {
        let lease = self.connection().ok().and_then(|own| locked(&own.leases).get(lease).and_then(Weak::upgrade));
        lease.is_none_or(|lease| lease.has_lapsed())
    }

    fn sweep(&self, needed: Needed) -> io::Result<()> {
        self.connection()?.sweep(needed)
    }

    fn uncached(&self) -> Arc<dyn Store> {
        Arc::new(Self { is_cached: false, ..self.clone() })
    }

    fn traffic(&self) -> Traffic {
        self.connection().map(|own| own.traffic()).unwrap_or_default()
    }
}

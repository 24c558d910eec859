//! The requests that one process makes of one archive, each repeated until it is answered.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use markhive_archive::{Traffic, file_names};
use markhive_types::Result;
use object_store::aws::AmazonS3;
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};
use tokio::sync::{OnceCell, Semaphore};

use crate::disk::Disk;
use crate::failure::{Failure, if_there, unreachable};
use crate::lease::Leases;
use crate::locked;
use crate::options::Location;
use crate::process::Process;
use crate::readers::Readers;

/// The pause after a failure starts at the first of these and doubles up to the second, which makes about 10 s in all.
const PAUSES: [Duration; 2] = [Duration::from_millis(20), Duration::from_secs(3)];
const TRIES: u32 = 12;
/// Tries that each time out are fewer.
const PATIENCE: Duration = Duration::from_secs(60);
/// For this long after a request has been given up, others have few tries, so that a job fails once and not once for each.
const DOWN_FOR: Duration = Duration::from_secs(15);
const TRIES_WHILE_DOWN: u32 = 2;
/// A request may take this long, and as long again as its bytes do on a very slow link.
const TIME_LIMIT: Duration = Duration::from_secs(20);
const SLOWEST_BYTES_PER_SECOND: usize = 16 << 10;
/// What to allow for an answer of unknown size.
const UNKNOWN_BYTES: usize = 1 << 20;
const READS_AT_ONCE: usize = 32;
const REMOVALS_AT_ONCE: usize = 1000;

pub struct Connection {
    pub process: &'static Process,
    pub client: AmazonS3,
    prefix: Path,
    pub disk: Option<Disk>,
    pub grace: Duration,
    pub reads: Semaphore,
    pub honours_conditions: OnceCell<bool>,
    pub leases: Mutex<Leases>,
    pub readers: Mutex<Readers>,
    pub last_sweep: Mutex<Option<Instant>>,
    gave_up: Mutex<Option<Instant>>,
    requests: AtomicU64,
    fetched: AtomicU64,
    pub sent: AtomicU64,
}

impl Connection {
    pub fn new(process: &'static Process, location: &Location) -> Result<Self> {
        let ((bucket, prefix), options) = (location.bucket_and_prefix()?, &location.options);
        let cache_bytes = options.cache_bytes()?;
        let (honours_conditions, leases, readers, last_sweep, gave_up, requests, fetched, sent) = Default::default();
        Ok(Self {
            process,
            client: options.client(bucket)?,
            prefix,
            disk: options.cache_directory().and_then(|directory| Disk::new(directory, cache_bytes)),
            grace: options.grace()?,
            reads: Semaphore::new(READS_AT_ONCE),
            honours_conditions,
            leases,
            readers,
            last_sweep,
            gave_up,
            requests,
            fetched,
            sent,
        })
    }

    /// Runs a task, and waits for it.
    pub fn run<T: Send + 'static, F>(self: &Arc<Self>, task: impl FnOnce(Arc<Self>) -> F) -> io::Result<T>
    where
        F: Future<Output = io::Result<T>> + Send + 'static,
    {
        self.process.start(task(self.clone())).wait()
    }

    pub fn traffic(&self) -> Traffic {
        let [requests, fetched, sent] = [&self.requests, &self.fetched, &self.sent].map(|count| count.load(Relaxed));
        Traffic { requests, fetched, sent }
    }

    pub fn path(&self, name: &str) -> Path {
        self.prefix.clone().join(name)
    }

    /// `bytes` is about how much the request sends or fetches.
    pub async fn retry<T, F>(&self, bytes: usize, request: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let limit = TIME_LIMIT + Duration::from_secs((bytes / SLOWEST_BYTES_PER_SECOND) as u64);
        let (began, [mut pause, longest], mut tries) = (Instant::now(), PAUSES, 0);
        loop {
            tries += 1;
            self.requests.fetch_add(1, Relaxed);
            let cause = match tokio::time::timeout(limit, request()).await {
                Ok(Ok(answer)) => {
                    *locked(&self.gave_up) = None;
                    return Ok(answer);
                }
                Ok(Err(error)) => match Failure::of(&error) {
                    Failure::Lasting(error) => return Err(error),
                    Failure::Passing(cause) => cause,
                },
                Err(_) => format!("no answer within {} s", limit.as_secs()),
            };
            let is_down = locked(&self.gave_up).is_some_and(|when| when.elapsed() < DOWN_FOR);
            if tries == TRIES || (tries >= TRIES_WHILE_DOWN && (is_down || began.elapsed() > PATIENCE)) {
                *locked(&self.gave_up) = Some(Instant::now());
                return Err(unreachable(&cause));
            }
            // Clients that failed together should not come back together.
            tokio::time::sleep(pause * (50 + file_names::random() % 50) as u32 / 100).await;
            pause = longest.min(2 * pause);
        }
    }

    /// An object, or a part of it.
    pub async fn get(&self, name: &str, range: Option<Range<usize>>) -> io::Result<(Bytes, ObjectMeta)> {
        let (path, size) = (self.path(name), range.as_ref().map_or(UNKNOWN_BYTES, Range::len));
        let range = range.map(|range| (range.start as u64..range.end as u64).into());
        let request = || async {
            let answer = self.client.get_opts(&path, GetOptions { range: range.clone(), ..Default::default() }).await?;
            let meta = answer.meta.clone();
            Ok((answer.bytes().await?, meta))
        };
        self.retry(size, request).await.inspect(|(bytes, _)| _ = self.fetched.fetch_add(bytes.len() as u64, Relaxed))
    }

    pub async fn read_version(&self, name: &str) -> io::Result<Option<(Bytes, String)>> {
        Ok(if_there(self.get(name, None).await)?.map(|(bytes, meta)| (bytes, meta.e_tag.unwrap_or_default())))
    }

    pub async fn head(&self, name: &str) -> io::Result<Option<ObjectMeta>> {
        let path = self.path(name);
        if_there(self.retry(0, || self.client.head(&path)).await)
    }

    pub async fn put(&self, name: &str, contents: Bytes, mode: PutMode) -> io::Result<()> {
        let path = self.path(name);
        self.sent.fetch_add(contents.len() as u64, Relaxed);
        let request = || self.client.put_opts(&path, contents.clone().into(), mode.clone().into());
        self.retry(contents.len(), request).await.map(drop)
    }

    /// As [`markhive_archive::RemoteStore::replace`].
    pub async fn replace(&self, name: &str, contents: Bytes, version: Option<String>) -> io::Result<bool> {
        let update = |tag| PutMode::Update(UpdateVersion { e_tag: Some(tag), version: None });
        match self.put(name, contents, version.map_or(PutMode::Create, update)).await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            answer => answer.map(|()| true),
        }
    }

    pub async fn remove(&self, names: &[String]) -> io::Result<()> {
        for names in names.chunks(REMOVALS_AT_ONCE) {
            let paths = || stream::iter(names.iter().map(|name| Ok(self.path(name))).collect::<Vec<_>>()).boxed();
            if_there(self.retry(0, || self.client.delete_stream(paths()).try_collect::<Vec<_>>()).await)?;
        }
        Ok(())
    }

    /// Each name, with the server's time of its last change in seconds. What looks like a directory has none.
    pub async fn list(&self) -> io::Result<Vec<(String, Option<i64>)>> {
        let listing = self.retry(UNKNOWN_BYTES, || self.client.list_with_delimiter(Some(&self.prefix))).await;
        let unknown = || io::Error::other("the server has no such bucket; check its name and AWS_ENDPOINT_URL");
        let listing = if_there(listing)?.ok_or_else(unknown)?;
        let objects = listing.objects.iter().map(|own| (&own.location, Some(own.last_modified.timestamp())));
        let all = objects.chain(listing.common_prefixes.iter().map(|path| (path, None)));
        // A console marks a folder with an empty object of its name.
        let all = all.filter(|&(path, _)| *path != self.prefix);
        Ok(all.filter_map(|(path, time)| Some((path.filename()?.to_owned(), time))).collect())
    }
}

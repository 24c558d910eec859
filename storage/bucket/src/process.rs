//! What a process's buckets share. A forked child inherits it without its threads, and so makes its own.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::thread::available_parallelism;

use tokio::runtime::{Builder, Runtime};

use crate::connection::Connection;
use crate::locked;
use crate::options::Location;
use crate::spans::Spans;

/// Of fetched bytes in memory: room for each core to read ahead in a few places.
const MEMORY_PER_CORE: usize = 32 << 20;
const MOST_MEMORY: usize = 512 << 20;
const MOST_THREADS: usize = 8;

pub struct Process {
    id: u32,
    pub runtime: Runtime,
    pub spans: Mutex<Spans>,
    connections: Mutex<HashMap<Location, Arc<Connection>>>,
    /// A chain, since a lock that some thread held during the fork would stay held.
    child: OnceLock<Option<Box<Self>>>,
}

impl Process {
    pub fn current() -> io::Result<&'static Self> {
        static FIRST: OnceLock<Option<Box<Process>>> = OnceLock::new();
        let (id, mut cell) = (std::process::id(), &FIRST);
        loop {
            let process = cell.get_or_init(|| Self::new(id).map(Box::new)).as_deref();
            match process.ok_or_else(|| io::Error::other("the threads that reach a bucket could not be started"))? {
                process if process.id == id => return Ok(process),
                parent => cell = &parent.child,
            }
        }
    }

    fn new(id: u32) -> Option<Self> {
        let cores = available_parallelism().map_or(1, usize::from);
        // Two at least, so that a slow disk does not hold up every request.
        let threads = cores.clamp(2, MOST_THREADS);
        let runtime = Builder::new_multi_thread().worker_threads(threads).thread_name("bucket").enable_all().build();
        let spans = Mutex::new(Spans::new(MOST_MEMORY.min((cores + 1) * MEMORY_PER_CORE)));
        Some(Self { id, runtime: runtime.ok()?, spans, connections: Mutex::default(), child: OnceLock::new() })
    }

    pub fn connection(&'static self, location: &Location) -> io::Result<Arc<Connection>> {
        let mut connections = locked(&self.connections);
        if let Some(known) = connections.get(location) {
            return Ok(known.clone());
        }
        let new = Connection::new(self, location).map_err(|error| io::Error::other(error.in_file(&location.url)))?;
        Ok(connections.entry(location.clone()).or_insert(Arc::new(new)).clone())
    }

    /// Starts a task. The caller may be in another runtime, so it waits without tokio's help.
    pub fn start<T: Send + 'static>(&self, task: impl Future<Output = io::Result<T>> + Send + 'static) -> Started<T> {
        let (sender, receiver) = mpsc::sync_channel(1);
        self.runtime.spawn(async move { sender.send(task.await).is_ok() });
        Started(Mutex::new(receiver))
    }
}

pub struct Started<T>(Mutex<mpsc::Receiver<io::Result<T>>>);

impl<T> Started<T> {
    pub fn wait(self) -> io::Result<T> {
        locked(&self.0).recv().unwrap_or_else(|_| Err(io::Error::other("a request to the bucket was abandoned")))
    }
}

//! A store that lasts as long as its process.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};

use bytes::Bytes;

use super::{Lock, NewFile, Store};

const ALIGNMENT: usize = 64;

/// Empty until the file is synced.
type Contents = Arc<OnceLock<Bytes>>;

/// Keeps files in memory. Clones share them.
#[derive(Clone, Default)]
pub struct MemoryStore {
    state: Arc<Mutex<State>>,
    unlocked: Arc<Condvar>,
}

#[derive(Default)]
struct State {
    files: BTreeMap<String, Contents>,
    locked: BTreeSet<String>,
}

impl MemoryStore {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn guard(&self, name: &str) -> Lock {
        Box::new(Locked { store: self.clone(), name: name.to_owned() })
    }
}

impl fmt::Display for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(memory)")
    }
}

impl Store for MemoryStore {
    fn read(&self, name: &str) -> io::Result<Bytes> {
        Ok(self.state().files.get(name).ok_or(ErrorKind::NotFound)?.get().cloned().unwrap_or_default())
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn NewFile>> {
        let mut state = self.state();
        if state.files.contains_key(name) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let contents = state.files.entry(name.to_owned()).or_default().clone();
        Ok(Box::new(MemoryFile { written: Vec::new(), contents }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let mut state = self.state();
        let contents = state.files.remove(from).ok_or(ErrorKind::NotFound)?;
        state.files.insert(to.to_owned(), contents);
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.state().files.remove(name).map(drop).ok_or(ErrorKind::NotFound.into())
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.state().files.keys().cloned().collect())
    }

    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    fn create_directory(&self) -> io::Result<bool> {
        Ok(false)
    }

    fn remove_directory(&self) -> io::Result<()> {
        if self.state().files.is_empty() { Ok(()) } else { Err(ErrorKind::DirectoryNotEmpty.into()) }
    }

    fn lock(&self, name: &str) -> io::Result<Lock> {
        let waited = self.unlocked.wait_while(self.state(), |state| state.locked.contains(name));
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        state.files.entry(name.to_owned()).or_default();
        state.locked.insert(name.to_owned());
        Ok(self.guard(name))
    }

    fn try_lock(&self, name: &str) -> io::Result<Option<Lock>> {
        let mut state = self.state();
        state.files.get(name).ok_or(ErrorKind::NotFound)?;
        Ok(state.locked.insert(name.to_owned()).then(|| self.guard(name)))
    }

    fn scratch(&self) -> io::Result<File> {
        tempfile::tempfile()
    }
}

struct MemoryFile {
    written: Vec<u8>,
    contents: Contents,
}

impl Write for MemoryFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.written.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for MemoryFile {
    fn sync(self: Box<Self>) -> io::Result<()> {
        self.contents.get_or_init(|| aligned(&self.written));
        Ok(())
    }
}

fn aligned(bytes: &[u8]) -> Bytes {
    let mut buffer = Vec::<u8>::with_capacity(bytes.len() + ALIGNMENT);
    let padding = buffer.as_ptr().addr().wrapping_neg() % ALIGNMENT;
    buffer.resize(padding, 0);
    buffer.extend_from_slice(bytes);
    Bytes::from_owner(buffer).slice(padding..)
}

struct Locked {
    store: MemoryStore,
    name: String,
}

impl Drop for Locked {
    fn drop(&mut self) {
        self.store.state().locked.remove(&self.name);
        self.store.unlocked.notify_all();
    }
}

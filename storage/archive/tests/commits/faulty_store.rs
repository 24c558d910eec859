//! A store that runs a hook before each operation, and can say what a power cut might leave.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use markhive_archive::{Bytes, Lock, MemoryStore, NewFile, Store};

/// Is given the operation's number, and can fail it.
type Hook = dyn Fn(usize) -> io::Result<()> + Send + Sync;
/// What has been synced of a file.
type Synced = Arc<Mutex<Vec<u8>>>;
/// Names that change together: each gains a file or loses it.
type Change = Vec<(String, Option<Synced>)>;

#[derive(Clone)]
pub struct FaultyStore {
    visible: MemoryStore,
    disk: Arc<Mutex<Disk>>,
    hook: Arc<Hook>,
}

#[derive(Default)]
struct Disk {
    operations: usize,
    durable: BTreeMap<String, Synced>,
    pending: Vec<Change>,
}

impl Disk {
    fn with(&self, survives: impl Fn(usize) -> bool) -> BTreeMap<String, Synced> {
        let mut files = self.durable.clone();
        for (_, change) in self.pending.iter().enumerate().filter(|&(number, _)| survives(number)) {
            for (name, file) in change.clone() {
                match file {
                    Some(file) => files.insert(name, file),
                    None => files.remove(&name),
                };
            }
        }
        files
    }
}

impl FaultyStore {
    /// Takes all that is in `visible` as durable.
    pub fn new(visible: &MemoryStore, hook: impl Fn(usize) -> io::Result<()> + Send + Sync + 'static) -> Self {
        let synced = |name: &str| Arc::new(Mutex::new(visible.read(name).unwrap().to_vec()));
        let durable = visible.list().unwrap().iter().map(|name| (name.clone(), synced(name))).collect();
        let disk = Arc::new(Mutex::new(Disk { durable, ..Disk::default() }));
        Self { visible: visible.clone(), disk, hook: Arc::new(hook) }
    }

    pub fn operations(&self) -> usize {
        self.disk.lock().unwrap().operations
    }

    /// A store for every subset of the unsynced changes to names. Unsynced contents are lost in all.
    pub fn after_power_cut(&self) -> Vec<MemoryStore> {
        let disk = self.disk.lock().unwrap();
        let outcome = |subset: u32| {
            let store = MemoryStore::default();
            for (name, synced) in disk.with(|number| subset >> number & 1 == 1) {
                let mut file = store.create(&name).unwrap();
                file.write_all(&synced.lock().unwrap()).unwrap();
                file.sync().unwrap();
            }
            store
        };
        (0..1 << disk.pending.len()).map(outcome).collect()
    }

    fn step(&self) -> io::Result<()> {
        let number = self.operations();
        self.disk.lock().unwrap().operations += 1;
        (self.hook)(number)
    }

    fn record(&self, change: impl IntoIterator<Item = (impl ToString, Option<Synced>)>) {
        let change = change.into_iter().map(|(name, file)| (name.to_string(), file)).collect();
        self.disk.lock().unwrap().pending.push(change);
    }
}

impl fmt::Display for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("faulty")
    }
}

impl Store for FaultyStore {
    fn read(&self, name: &str) -> io::Result<Bytes> {
        self.step().and_then(|()| self.visible.read(name))
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn NewFile>> {
        self.step()?;
        let (file, synced) = (self.visible.create(name)?, Synced::default());
        self.record([(name, Some(synced.clone()))]);
        Ok(Box::new(FaultyFile { store: self.clone(), file, written: Vec::new(), synced }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.step()?;
        self.visible.rename(from, to)?;
        let file = self.disk.lock().unwrap().with(|_| true).remove(from);
        self.record([(from, None), (to, file)]);
        // A network file system can rename and still report a failure.
        self.step()
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.step()?;
        self.visible.remove(name).map(|()| self.record([(name, None)]))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.step().and_then(|()| self.visible.list())
    }

    fn sync_directory(&self) -> io::Result<()> {
        self.step()?;
        let mut disk = self.disk.lock().unwrap();
        disk.durable = disk.with(|_| true);
        disk.pending.clear();
        Ok(())
    }

    fn create_directory(&self) -> io::Result<bool> {
        self.step().and_then(|()| self.visible.create_directory())
    }

    fn remove_directory(&self) -> io::Result<()> {
        self.step().and_then(|()| self.visible.remove_directory())
    }

    fn lock(&self, name: &str) -> io::Result<Lock> {
        self.step()?;
        if self.visible.read(name).is_err() {
            self.record([(name, Some(Synced::default()))]);
        }
        self.visible.lock(name)
    }

    fn try_lock(&self, name: &str) -> io::Result<Option<Lock>> {
        self.step().and_then(|()| self.visible.try_lock(name))
    }

    fn scratch(&self) -> io::Result<File> {
        self.step().and_then(|()| self.visible.scratch())
    }
}

struct FaultyFile {
    store: FaultyStore,
    file: Box<dyn NewFile>,
    written: Vec<u8>,
    synced: Synced,
}

impl Write for FaultyFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.store.step()?;
        self.file.write_all(bytes)?;
        self.written.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for FaultyFile {
    fn sync(self: Box<Self>) -> io::Result<()> {
        self.store.step()?;
        *self.synced.lock().unwrap() = self.written;
        self.file.sync()
    }
}

//! A sign that a stream is being compacted or watched, which other writers can see.
//!
//! It is a lease named after the stream's id, so clean-up removes one whose holder has died. It only spares work:
//! every commit still checks for conflicts.

use markhive_types::{Error, Result};

use crate::{Archive, Lock, StreamEntry, file_names};

/// Lasts until it is dropped.
pub struct Claim {
    archive: Archive,
    name: String,
    _lock: Lock,
}

impl Archive {
    /// Waits until no one else claims the stream, and claims it.
    pub fn claim(&self, stream: &StreamEntry) -> Result<Claim> {
        let name = lease_of(stream).ok_or_else(|| Error::damaged("a stream's id").in_file(self))?;
        let lock = self.store.lock(&name).map_err(|error| self.file_error(&name, error))?;
        Ok(Claim { archive: self.clone(), name, _lock: lock })
    }

    /// Claims whatever `key` stands for, unless someone else has. The archive's directory must exist.
    pub fn try_claim(&self, key: u64) -> Result<Option<Claim>> {
        let name = file_names::lease(&format!("{key:016x}"));
        let lock = match self.store.try_lock(&name) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => self.store.lock(&name).map(Some),
            lock => lock,
        };
        let lock = lock.map_err(|error| self.file_error(&name, error))?;
        Ok(lock.map(|lock| Claim { archive: self.clone(), name, _lock: lock }))
    }

    /// The same, but it waits a little: a process that was just killed, or a clean-up, may hold the lock for a moment.
    pub fn claim_soon(&self, key: u64) -> Result<Option<Claim>> {
        let began = std::time::Instant::now();
        while began.elapsed().as_millis() < 500 {
            match self.try_claim(key)? {
                None => std::thread::sleep(std::time::Duration::from_millis(20)),
                claim => return Ok(claim),
            }
        }
        Ok(None)
    }

    pub fn is_claimed(&self, stream: &StreamEntry) -> bool {
        lease_of(stream).is_some_and(|name| matches!(self.store.is_locked(&name), Ok(true)))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = self.archive.store.remove(&self.name);
    }
}

/// Any other id could lead out of the directory.
fn lease_of(stream: &StreamEntry) -> Option<String> {
    file_names::is_id(&stream.id).then(|| file_names::lease(&stream.id))
}

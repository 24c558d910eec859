//! Removing files that nothing needs.
//!
//! Invariant: a file is removed only if a writer staged it, neither the manifest nor a pin lists it, and that writer's
//! lease is not held. Readers need no sparing, since a snapshot outlives its files' names.

use std::collections::{BTreeMap, HashSet};
use std::io;

use crate::pin::pinned_files;
use crate::{Archive, Manifest, Store, file_names};

/// Removes what commits have superseded and dead writers have left. What fails now, the next commit tries again.
///
/// The caller holds the commit lock, and `manifest` is the latest one, and durable.
pub fn remove_leftovers(archive: &Archive, manifest: &Manifest) {
    let Ok(names) = archive.list() else { return };
    let Ok(pinned) = pinned_files(archive, &names) else { return };
    let listed: HashSet<_> = manifest.files().map(|file| &file.name).chain(&pinned).map(String::as_str).collect();
    let mut by_writer = BTreeMap::<_, Vec<_>>::new();
    for name in names.iter().filter(|name| !listed.contains(name.as_str())) {
        if let Some(writer) = file_names::stager(name).or(file_names::lease_holder(name)) {
            by_writer.entry(writer).or_default().push(name);
        }
    }
    for (writer, leftovers) in by_writer {
        // Held while removing, so that a writer that is about to lock its new lease finds it gone and makes another.
        let _lease = match archive.store.try_lock(&file_names::lease(writer)) {
            Ok(Some(lease)) => Some(lease),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Ok(None) | Err(_) => continue,
        };
        for name in leftovers {
            let _ = archive.store.remove(name);
        }
    }
}

/// Removes the files of a writer that holds its lease and has committed nothing.
pub fn abandon(store: &dyn Store, writer: &str) -> io::Result<()> {
    let names = store.list()?;
    names.iter().filter(|name| file_names::stager(name) == Some(writer)).try_for_each(|name| store.remove(name))?;
    // The lease goes last, even in a crash: without it the files would look like an archive that lost its manifest.
    store.sync_directory()?;
    store.remove(&file_names::lease(writer))
}

/// Removes the files that one attempt has staged for a writer.
pub fn abandon_attempt(store: &dyn Store, writer: &str, attempt: &str) -> io::Result<()> {
    let is_own = |name: &&String| file_names::stager(name) == Some(writer) && file_names::attempt(name) == attempt;
    store.list()?.iter().filter(is_own).try_for_each(|name| store.remove(name))
}

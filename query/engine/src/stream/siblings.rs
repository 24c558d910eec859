//! The other streams of a stream's archive.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use markhive_archive::{Archive, Snapshot};
use markhive_types::Result;

use super::MarkovStream;

pub(super) struct Siblings {
    archive: Archive,
    /// Those that there were when the stream was opened.
    names: Vec<String>,
    opened: Mutex<HashMap<String, Arc<MarkovStream>>>,
}

impl Siblings {
    pub fn of(snapshot: &Snapshot) -> Self {
        let names = snapshot.manifest().streams.keys().cloned().collect();
        Self { archive: snapshot.archive().clone(), names, opened: Mutex::default() }
    }
}

impl MarkovStream {
    pub(crate) fn archive(&self) -> &Archive {
        &self.siblings.archive
    }

    /// The archive's streams when this one was opened, itself included.
    pub(crate) fn earlier_siblings(&self) -> &[String] {
        &self.siblings.names
    }

    /// The archive's streams now.
    pub(crate) fn latest_siblings(&self) -> Result<Vec<String>> {
        Ok(self.siblings.archive.manifest()?.streams.into_keys().collect())
    }

    /// A Markov stream of the same archive, as the latest commit left it. Under its own name, this one.
    pub(crate) fn sibling(self: &Arc<Self>, name: &str) -> Result<Arc<Self>> {
        if name == self.name {
            return Ok(self.clone());
        }
        let Siblings { archive, opened, .. } = &self.siblings;
        let (latest, mut opened) = (archive.manifest()?, opened.lock().unwrap_or_else(PoisonError::into_inner));
        opened.retain(|name, stream| latest.streams.get(name) == Some(&stream.entry));
        if !opened.contains_key(name) {
            opened.insert(name.to_owned(), Arc::new(Self::open(archive, name)?));
        }
        Ok(opened[name].clone())
    }
}

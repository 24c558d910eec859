//! What a portal keeps beside its streams: three named entries, which SQL can neither read nor write.
//!
//! Commands change the queries and the tokens. Only the receiver changes the progress, in the commits that add rows.

use std::collections::{BTreeMap, BTreeSet};

use markhive::{Error, ErrorKind, Result};
use markhive_archive::{Archive, Manifest, NamedEntry};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::protocol::QueryChange;

pub trait Record: Default + Serialize + DeserializeOwned {
    const ENTRY: &str;

    fn read(manifest: &Manifest) -> Result<Self> {
        let Some(entry) = manifest.entries.get(Self::ENTRY) else { return Ok(Self::default()) };
        Self::deserialize(&entry.details).map_err(|_| {
            Error::new(ErrorKind::Damaged, format_args!("the entry `{}` is damaged", Self::ENTRY))
                .fix("restore the archive from a backup")
        })
    }

    fn write(&self, manifest: &mut Manifest) -> Result<()> {
        let details = serde_json::to_value(self).map_err(Error::invalid)?;
        manifest.entries.insert(Self::ENTRY.to_owned(), NamedEntry { details, ..NamedEntry::default() });
        Ok(())
    }

    /// Commits a change to the latest record. `change` runs again if another commit comes first.
    fn edit(archive: &Archive, mut change: impl FnMut(&mut Self, &Manifest) -> Result<()>) -> Result<()> {
        // No stream has an empty name, so no segment is opened.
        archive.begin()?.finish(Some(""), |_, next| {
            let mut record = Self::read(next)?;
            change(&mut record, next)?;
            record.write(next)
        })
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Queries {
    /// Counts the changes.
    pub revision: u64,
    pub by_buffer: BTreeMap<String, StoredQuery>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredQuery {
    pub revision: u64,
    /// `None` once it is dropped.
    pub text: Option<String>,
    /// Those of every text that it has had, in lower case. `None` if only a node could tell.
    pub columns: Option<BTreeSet<String>>,
}

impl Record for Queries {
    const ENTRY: &str = "portal/queries";
}

impl Queries {
    /// The name, revision and text of each query that is not dropped.
    pub fn running(&self) -> impl Iterator<Item = (&String, u64, &String)> {
        self.by_buffer.iter().filter_map(|(name, query)| Some((name, query.revision, query.text.as_ref()?)))
    }

    /// A node that is ahead has known another portal, and gets them all.
    pub fn since(&self, revision: u64) -> Vec<QueryChange> {
        let changed = self.by_buffer.iter().filter(|(_, query)| query.revision > revision || revision > self.revision);
        let change = |(name, query): (&String, &StoredQuery)| QueryChange {
            name: name.clone(),
            revision: query.revision,
            text: query.text.clone(),
        };
        changed.map(change).collect()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Tokens {
    pub by_node: BTreeMap<String, Token>,
}

#[derive(Serialize, Deserialize)]
pub struct Token {
    /// `None` once it is revoked.
    pub sha256: Option<String>,
}

impl Record for Tokens {
    const ENTRY: &str = "portal/tokens";
}

impl Tokens {
    pub fn allow(&self, node: &str, hash: &str) -> bool {
        self.by_node.get(node).is_some_and(|token| token.sha256.as_deref() == Some(hash))
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub by_node: BTreeMap<String, NodeProgress>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct NodeProgress {
    /// In seconds since 1970.
    pub last_contact: i64,
    /// Of the queries, as the node last had them.
    pub revision: u64,
    /// The archive that last said hello.
    pub instance: String,
    /// Every archive that the node has had. Each numbers its own batches and counts its own losses.
    pub instances: BTreeMap<String, Instance>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Instance {
    /// The number of its last stored batch.
    pub committed: u64,
    pub buffers: BTreeMap<String, Buffer>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Buffer {
    pub received: u64,
    pub rows: u64,
    pub bytes: u64,
    pub evicted: u64,
    pub late: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl Record for Progress {
    const ENTRY: &str = "portal/progress";
}

//! The account of every buffer's rows.

use std::collections::BTreeMap;

use roaring::RoaringTreemap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::chunk::Chunk;
use super::form::Form;

const DEFAULT_CAPACITY: u64 = 64 << 20;

/// Some of a buffer's rows, which are numbered from 0 as they are produced.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ids(pub(super) RoaringTreemap);

impl Serialize for Ids {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut ids, mut bytes) = (self.0.clone(), Vec::new());
        ids.optimize();
        ids.serialize_into(&mut bytes).map_err(serde::ser::Error::custom)?;
        serializer.serialize_bytes(&bytes)
    }
}

impl<'a> Deserialize<'a> for Ids {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = <&[u8]>::deserialize(deserializer)?;
        RoaringTreemap::deserialize_from(bytes).map(Self).map_err(serde::de::Error::custom)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    /// A random name for this archive.
    pub instance: String,
    /// Tells the portal that the queries came from, and which of its revisions they are.
    pub portal: String,
    pub revision: u64,
    /// The most bytes that all the buffers' rows may take.
    pub capacity: u64,
    pub buffers: BTreeMap<String, Buffer>,
    pub doubt: Option<Doubt>,
}

/// The one batch that the portal may or may not have stored. Its rows are still waiting.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    pub number: u64,
    pub buffer: String,
    pub ids: Ids,
    pub bytes: u64,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Buffer {
    /// `None` once the portal has dropped it.
    pub query: Option<String>,
    pub priority: i64,
    pub weight: f64,
    pub produced: u64,
    pub sent: u64,
    pub evicted: u64,
    /// The rows of its sources that the query could not take.
    pub late: u64,
    /// Why the query does not run.
    pub error: Option<String>,
    /// What went wrong when its rows or its summary were last offered.
    pub refusal: Option<String>,
    /// The one-off `SELECT` whose rows it has been given.
    pub answered: Option<String>,
    /// The event time that its query waits for.
    pub due: Option<i64>,
    /// How far it is ahead of the others of its priority, in bytes sent for each unit of weight.
    lead: f64,
    pub(super) waiting: Ids,
    /// In order of their rows. Each has some that are waiting.
    pub(super) chunks: Vec<Chunk>,
    pub(super) forms: Vec<Form>,
}

impl Buffer {
    /// Neither sent nor evicted, so far as is known.
    pub fn rows(&self) -> u64 {
        self.produced - self.sent - self.evicted
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.0.is_empty()
    }

    /// The waiting rows' share of their files.
    pub fn bytes(&self) -> u64 {
        self.chunks.iter().map(|chunk| chunk.bytes * chunk.count(&self.waiting) / chunk.rows).sum()
    }

    pub(super) fn next_form(&self) -> Option<usize> {
        self.chunks.first().map(|chunk| chunk.form)
    }
}

impl Ledger {
    pub(super) fn new(instance: String) -> Self {
        let (portal, revision, buffers, doubt) = Default::default();
        Self { instance, portal, revision, capacity: DEFAULT_CAPACITY, buffers, doubt }
    }

    /// Whose turn it is: of the highest priority, and furthest behind its share of the link.
    pub fn next(&self, may_go: impl Fn(&str) -> bool) -> Option<(&String, &Buffer)> {
        let ready = self.buffers.iter().filter(|(name, buffer)| buffer.has_waiting() && may_go(name));
        ready.min_by(|(_, a), (_, b)| b.priority.cmp(&a.priority).then(a.lead.total_cmp(&b.lead)))
    }

    /// The part of the link that is a waiting buffer's, while its priority has the turn.
    pub fn share(&self, buffer: &Buffer) -> f64 {
        let peers = self.buffers.values().filter(|other| other.priority == buffer.priority && other.has_waiting());
        buffer.weight / peers.map(|other| other.weight).sum::<f64>()
    }

    /// Drops rows. Those in doubt are counted when that is settled.
    pub fn evict(&mut self, name: &str, ids: &Ids) {
        let Some(buffer) = self.buffers.get_mut(name) else { return };
        let mut lost = &ids.0 & &buffer.waiting.0;
        buffer.waiting.0 -= &lost;
        if let Some(doubt) = self.doubt.as_ref().filter(|doubt| doubt.buffer == name) {
            lost -= &doubt.ids.0;
        }
        buffer.evicted += lost.len();
    }

    /// Ends the doubt, once it is certain whether the portal has the batch. Gives the number of rows that it has gained.
    pub fn settle(&mut self, was_stored: bool) -> u64 {
        let Some(Doubt { buffer: name, ids, bytes, .. }) = self.doubt.take() else { return 0 };
        let Some(buffer) = self.buffers.get_mut(&name) else { return 0 };
        if !was_stored {
            buffer.evicted += (&ids.0 - &buffer.waiting.0).len();
            return 0;
        }
        buffer.waiting.0 -= &ids.0;
        buffer.sent += ids.0.len();
        buffer.lead += bytes as f64 / buffer.weight;
        // A buffer earns no credit while it is empty.
        let priority = buffer.priority;
        let mut peers: Vec<_> = self.buffers.values_mut().filter(|peer| peer.priority == priority).collect();
        let last = peers.iter().filter(|peer| peer.has_waiting()).map(|peer| peer.lead).fold(f64::INFINITY, f64::min);
        peers.iter_mut().for_each(|peer| peer.lead = (peer.lead - last).max(0.0));
        ids.0.len()
    }
}

//! The manifest: the list of files that make up each stream.
//!
//! It is one line, `markhive-archive VERSION CRC`, and then the JSON that the CRC-32 covers.

use std::collections::BTreeMap;

use markhive_types::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::commit::{History, LastCopy};
use crate::file_names;

/// The version of the format that this build writes. It reads the earlier ones too.
pub const FORMAT_VERSION: u32 = 4;
const MAGIC: &str = "markhive-archive";

/// Every stream of an archive, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub streams: BTreeMap<String, StreamEntry>,
    /// What else is kept, by a name such as `watch/doors`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub entries: BTreeMap<String, NamedEntry>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<History>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_copy: Option<LastCopy>,
}

/// Something that is committed along with streams, such as the state of standing queries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NamedEntry {
    /// Its owner's description of it, which storage does not interpret.
    pub details: serde_json::Value,
    /// The streams that it rests on, with their ids. A commit that drops or replaces one of them removes the entry.
    pub streams: BTreeMap<String, String>,
    /// By role. Each ends with a checksum.
    pub files: BTreeMap<String, FileEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StreamEntry {
    /// New whenever the stream is created or replaced, so that a writer can tell that it was.
    pub id: String,
    /// The engine's description of the stream, which storage does not interpret.
    pub details: serde_json::Value,
    /// In the order in which they were written.
    pub segments: Vec<SegmentEntry>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SegmentEntry {
    pub data: FileEntry,
    /// What the engine built from the data, such as indexes, by role.
    pub derived: BTreeMap<String, FileEntry>,
}

/// A sealed file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileEntry {
    pub name: String,
    pub bytes: u64,
}

impl Manifest {
    pub fn files(&self) -> impl Iterator<Item = &FileEntry> {
        let of_entries = self.entries.values().flat_map(|entry| entry.files.values());
        self.streams.values().flat_map(StreamEntry::files).chain(of_entries)
    }

    pub(crate) fn remove_orphaned_entries(&mut self) {
        let stands = |(name, id): (&String, &String)| self.streams.get(name).is_some_and(|stream| stream.id == *id);
        self.entries.retain(|_, entry| entry.streams.iter().all(stands));
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut json = serde_json::to_vec(self).expect("a manifest's keys are strings");
        json.push(b'\n');
        [first_line(FORMAT_VERSION, &json).into_bytes(), json].concat()
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        let damaged =
            || Error::new(ErrorKind::Damaged, "the manifest is damaged").fix("restore the archive from a backup");
        let line_end = bytes.iter().position(|&byte| byte == b'\n').ok_or_else(damaged)?;
        let (line, json) = bytes.split_at(line_end + 1);
        let version = version_in(line).ok_or_else(damaged)?;
        if version > FORMAT_VERSION {
            let cause = format!("the archive has format version {version}, but this markhive reads {FORMAT_VERSION}");
            return Err(Error::invalid(cause).fix("upgrade markhive"));
        }
        if version == 0 || line != first_line(version, json).as_bytes() {
            return Err(damaged());
        }
        let manifest: Self = serde_json::from_slice(json).map_err(|_| damaged())?;
        // Any other name could lead out of the directory.
        let named_rightly = manifest.files().all(|file| file_names::stager(&file.name).is_some());
        if named_rightly { Ok(manifest) } else { Err(damaged()) }
    }
}

impl StreamEntry {
    pub fn files(&self) -> impl Iterator<Item = &FileEntry> {
        self.segments.iter().flat_map(SegmentEntry::files)
    }

    /// Derived files included.
    pub fn bytes(&self) -> u64 {
        self.segments.iter().map(SegmentEntry::bytes).sum()
    }
}

impl SegmentEntry {
    pub fn files(&self) -> impl Iterator<Item = &FileEntry> {
        std::iter::once(&self.data).chain(self.derived.values())
    }

    /// Derived files included.
    pub fn bytes(&self) -> u64 {
        self.files().map(|file| file.bytes).sum()
    }

    /// Whether one process wrote both, for one commit.
    pub fn was_written_with(&self, other: &Self) -> bool {
        let (one, other) = (&self.data.name, &other.data.name);
        file_names::stager(one) == file_names::stager(other) && file_names::attempt(one) == file_names::attempt(other)
    }
}

fn first_line(version: u32, json: &[u8]) -> String {
    format!("{MAGIC} {version} {:08x}\n", crc32fast::hash(json))
}

fn version_in(line: &[u8]) -> Option<u32> {
    str::from_utf8(line).ok()?.strip_prefix(MAGIC)?.split_whitespace().next()?.parse().ok()
}

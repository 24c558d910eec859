//! What a node and a portal say to each other: three `POST`s, each with the node's token as a bearer.
//!
//! Invariant: a [`Hello`] fences. Once it is answered, no upload of an earlier session can commit, so
//! [`Welcome::committed`] settles the one batch that a node may be in doubt about.
//!
//! A refusal has a status and a line of plain text.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use markhive::{Error, Result};
use serde::{Deserialize, Serialize};

/// Changes whenever an older peer would misunderstand.
pub const VERSION: u32 = 1;

/// Takes a [`Hello`], and gives a [`Welcome`].
pub const HELLO: &str = "/ship/hello";
/// Takes a [packed](pack) summary, with a [`Rank`] as the query string, and gives a [`Ranking`].
pub const RANK: &str = "/ship/rank";
/// Takes a [packed](pack) batch, with an [`Upload`] as the query string. Success means that the rows are durable.
pub const ROWS: &str = "/ship/rows";

/// The token is unknown or revoked.
pub const UNAUTHORIZED: u16 = 401;
/// The session, the batch's number or its offset is not the portal's. The node says hello again.
pub const OUT_OF_STEP: u16 = 409;
/// Nothing was stored, and the same body would be refused again. The node keeps the rows, and turns to other buffers.
pub const REFUSED: u16 = 422;

/// The most that a body may take.
pub const MOST_PACKED_BYTES: usize = 4 << 20;
/// The most that a body may unpack to.
pub const MOST_UNPACKED_BYTES: usize = 16 << 20;
/// The key, in a batch's metadata, of the name of its time column. Rows of a one-off query may have none.
pub const TIME_KEY: &str = "time";

/// Begins a session, and says how the node stands. A contact also ends with one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hello {
    /// The node's [`VERSION`].
    pub protocol: u32,
    /// A random name for the node's archive. Each archive numbers its batches from 1.
    pub instance: String,
    /// The last [`Welcome::revision`] that the node has taken in, or 0.
    pub revision: u64,
    /// Every buffer that the archive has had.
    pub buffers: Vec<Backlog>,
}

/// How one buffer stands. Counts of losses only grow, so a repeated report does no harm.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backlog {
    /// The name after `BUFFER IN`.
    pub name: String,
    /// The rows that wait.
    pub rows: u64,
    /// Their size on the node's disk.
    pub bytes: u64,
    /// The rows that were dropped for lack of space.
    pub evicted: u64,
    /// The source's rows that came too far out of order for the query to see them.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub late: u64,
    /// Why the query does not run, or its rows do not go.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// The answer to a [`Hello`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Welcome {
    /// Whose token it was.
    pub node: String,
    /// Goes with each later request.
    pub session: u64,
    /// The number of this instance's last stored batch, or 0.
    pub committed: u64,
    /// What the portal holds of an upload that was cut off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partial: Option<Partial>,
    /// Grows with each change to the queries.
    pub revision: u64,
    /// The changes since [`Hello::revision`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub queries: Vec<QueryChange>,
}

/// The start of a batch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partial {
    /// The [`digest`] of the whole batch.
    pub digest: String,
    /// How much of it has come, which is less than all.
    pub bytes: u64,
}

/// A query that was added, replaced or dropped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueryChange {
    /// Its buffer's name, which is also its stream's.
    pub name: String,
    /// The revision that made the change.
    pub revision: u64,
    /// `None` if it was dropped. The rows that it has buffered are still sent.
    pub text: Option<String>,
}

/// Says whose summary the body is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rank {
    /// From the last [`Welcome`].
    pub session: u64,
    /// The buffer that it summarizes.
    pub buffer: String,
}

/// The numbers of a summary's rows, from 0, the best first. Those that are left out go last.
pub type Ranking = Vec<u32>;

/// Says which batch the body is, or is the rest of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Upload {
    /// From the last [`Welcome`].
    pub session: u64,
    /// One more than that of the last stored batch.
    pub batch: u64,
    /// The buffer that the rows are from.
    pub buffer: String,
    /// The [`digest`] of the whole batch.
    pub digest: String,
    /// Where in the batch the body begins: at 0, or at [`Partial::bytes`].
    #[serde(default)]
    pub offset: u64,
}

/// The first 64 bits of SHA-256, in hexadecimal.
pub fn digest(packed: &[u8]) -> String {
    hex::encode(&ring::digest::digest(&ring::digest::SHA256, packed).as_ref()[..8])
}

/// One zstd frame around an Arrow IPC stream. Its schema is compressed too, which matters in a small batch.
/// The columns have stored types, and no dictionaries.
pub fn pack(rows: &RecordBatch, time: Option<&str>) -> Result<Vec<u8>> {
    const LEVEL: i32 = 6;
    let metadata: HashMap<_, _> = time.map(|name| (TIME_KEY.to_owned(), name.to_owned())).into_iter().collect();
    let schema = Arc::new(rows.schema_ref().as_ref().clone().with_metadata(metadata));
    let write = || {
        let options = IpcWriteOptions::try_new(8, false, arrow::ipc::MetadataVersion::V5)?;
        let mut writer = StreamWriter::try_new_with_options(Vec::new(), &schema, options)?;
        writer.write(rows)?;
        writer.into_inner()
    };
    Ok(zstd::bulk::compress(&write().map_err(Error::limit)?, LEVEL)?)
}

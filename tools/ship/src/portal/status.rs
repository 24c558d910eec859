//! What a portal shows of its queries and nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray, TimestampNanosecondArray,
};
use markhive::{Result, Rows, Tz};
use markhive_archive::Manifest;
use markhive_sql::ShippingQuery;
use markhive_types::time::Clock;
use serde::{Serialize, Serializer};

use super::records::{NodeProgress, Progress, Queries, Record, Tokens};

/// A portal as one commit left it. Each list is in order of name.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    /// Those that are not dropped.
    pub queries: Vec<QueryStatus>,
    /// Revoked ones too.
    pub nodes: Vec<NodeStatus>,
}

/// A query that nodes run.
#[derive(Clone, Debug, Serialize)]
pub struct QueryStatus {
    /// That of its buffer and its stream.
    pub name: String,
    /// The change to the portal's queries that last set it.
    pub revision: u64,
    /// Higher ones are sent first.
    pub priority: i64,
    /// Its share of the link among equal priorities.
    pub weight: f64,
    /// The statement.
    pub text: String,
}

/// A node, as of its last contact.
#[derive(Clone, Debug, Serialize)]
pub struct NodeStatus {
    /// What its rows have in the column `node`.
    pub name: String,
    /// It has no token.
    pub revoked: bool,
    /// In nanoseconds since 1970, and in JSON as ISO 8601. It may lag by ten seconds.
    #[serde(serialize_with = "as_iso")]
    pub last_contact: Option<i64>,
    /// It has had every change to the queries.
    pub up_to_date: bool,
    /// The sums over its buffers.
    #[serde(flatten)]
    pub counts: Counts,
    /// Those that it has reported.
    pub buffers: Vec<BufferStatus>,
}

/// One query on one node.
#[derive(Clone, Debug, Default, Serialize)]
pub struct BufferStatus {
    /// The query's.
    pub name: String,
    /// What became of its rows.
    #[serde(flatten)]
    pub counts: Counts,
    /// Why the query does not run there, or its rows do not come.
    pub error: Option<String>,
}

/// What became of some rows. The portal counts `received`, and the node reports the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// Stored on the portal.
    pub received: u64,
    /// Waiting on the node.
    pub backlog_rows: u64,
    /// The size of those on its disk.
    pub backlog_bytes: u64,
    /// Lost for lack of space.
    pub evicted: u64,
    /// Rows of a source that came too far out of order for a query to see them.
    pub late: u64,
}

impl Counts {
    fn plus(self, other: Self) -> Self {
        // A node can claim any number.
        let sum = |count: fn(&Self) -> u64| count(&self).saturating_add(count(&other)).min(i64::MAX as u64);
        Self {
            received: sum(|it| it.received),
            backlog_rows: sum(|it| it.backlog_rows),
            backlog_bytes: sum(|it| it.backlog_bytes),
            evicted: sum(|it| it.evicted),
            late: sum(|it| it.late),
        }
    }
}

fn as_iso<S: Serializer>(time: &Option<i64>, to: S) -> Result<S::Ok, S::Error> {
    time.map(|time| Clock::Timestamp(Tz::UTC).show(time)).serialize(to)
}

impl Status {
    pub(super) fn of(manifest: &Manifest) -> Result<Self> {
        let (queries, progress) = (Queries::read(manifest)?, Progress::read(manifest)?);
        let query = |(name, revision, text): (&String, u64, &String)| {
            let ShippingQuery { priority, weight, .. } = ShippingQuery::parse(text, name)?;
            Ok(QueryStatus { name: name.clone(), revision, priority, weight, text: text.clone() })
        };
        let nodes = Tokens::read(manifest)?.by_node.into_iter().map(|(name, token)| {
            let progress = progress.by_node.get(&name);
            let buffers = progress.map(buffers).unwrap_or_default();
            NodeStatus {
                revoked: token.sha256.is_none(),
                last_contact: progress.map(|progress| progress.last_contact.saturating_mul(1_000_000_000)),
                up_to_date: progress.is_some_and(|progress| progress.revision == queries.revision),
                counts: buffers.iter().fold(Counts::default(), |sum, buffer| sum.plus(buffer.counts)),
                name,
                buffers,
            }
        });
        Ok(Self { queries: queries.running().map(query).collect::<Result<_>>()?, nodes: nodes.collect() })
    }

    /// A row for each query.
    pub fn query_rows(&self) -> Rows {
        let queries = || self.queries.iter();
        rows([
            ("name", texts(queries().map(|query| Some(&query.name)))),
            ("priority", Arc::new(Int64Array::from_iter_values(queries().map(|query| query.priority)))),
            ("weight", Arc::new(Float64Array::from_iter_values(queries().map(|query| query.weight)))),
            ("text", texts(queries().map(|query| Some(&query.text)))),
        ])
    }

    /// A row for each node, with the first of its buffers' errors.
    pub fn node_rows(&self) -> Rows {
        let nodes = || self.nodes.iter();
        let contacts = TimestampNanosecondArray::from_iter(nodes().map(|node| node.last_contact)).with_timezone("UTC");
        let error = |node: &NodeStatus| {
            node.buffers.iter().find_map(|buffer| Some(format!("{}: {}", buffer.name, buffer.error.as_ref()?)))
        };
        let first = [("node", texts(nodes().map(|node| Some(&node.name)))), ("last_contact", Arc::new(contacts))];
        let last: [(_, ArrayRef); 3] = [
            ("up_to_date", Arc::new(BooleanArray::from_iter(nodes().map(|node| Some(node.up_to_date))))),
            ("revoked", Arc::new(BooleanArray::from_iter(nodes().map(|node| Some(node.revoked))))),
            ("error", texts(nodes().map(error))),
        ];
        rows(first.into_iter().chain(count_columns(nodes().map(|node| node.counts))).chain(last))
    }

    /// A row for each buffer of each node.
    pub fn buffer_rows(&self) -> Rows {
        let pairs = || self.nodes.iter().flat_map(|node| node.buffers.iter().map(move |buffer| (node, buffer)));
        let names = [
            ("node", texts(pairs().map(|(node, _)| Some(&node.name)))),
            ("buffer", texts(pairs().map(|(_, buffer)| Some(&buffer.name)))),
        ];
        let errors = ("error", texts(pairs().map(|(_, buffer)| buffer.error.as_ref())));
        rows(names.into_iter().chain(count_columns(pairs().map(|(_, buffer)| buffer.counts))).chain([errors]))
    }
}

/// What the node's earlier archives sent and lost still counts, but not what they had left.
fn buffers(node: &NodeProgress) -> Vec<BufferStatus> {
    let mut by_name = BTreeMap::<_, BufferStatus>::new();
    for (id, instance) in &node.instances {
        for (name, buffer) in &instance.buffers {
            let status =
                by_name.entry(name).or_insert_with(|| BufferStatus { name: name.clone(), ..Default::default() });
            let (received, evicted, late) = (buffer.received, buffer.evicted, buffer.late);
            let mut counts = Counts { received, evicted, late, ..Counts::default() };
            if *id == node.instance {
                (counts.backlog_rows, counts.backlog_bytes) = (buffer.rows, buffer.bytes);
                status.error.clone_from(&buffer.error);
            }
            status.counts = status.counts.plus(counts);
        }
    }
    by_name.into_values().collect()
}

fn texts(cells: impl Iterator<Item = Option<impl AsRef<str>>>) -> ArrayRef {
    Arc::new(cells.collect::<StringArray>())
}

fn count_columns(counts: impl Iterator<Item = Counts>) -> [(&'static str, ArrayRef); 5] {
    let counts: Vec<_> = counts.collect();
    let column = |count: fn(&Counts) -> u64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values(counts.iter().map(|counts| count(counts) as i64)))
    };
    [
        ("received", column(|it| it.received)),
        ("backlog_rows", column(|it| it.backlog_rows)),
        ("backlog_bytes", column(|it| it.backlog_bytes)),
        ("evicted", column(|it| it.evicted)),
        ("late", column(|it| it.late)),
    ]
}

fn rows(columns: impl IntoIterator<Item = (&'static str, ArrayRef)>) -> Rows {
    let columns = columns.into_iter().map(|(name, cells)| (name, cells, true));
    let batch = RecordBatch::try_from_iter_with_nullable(columns).expect("the columns have one length");
    Rows::new(batch.schema(), std::iter::once(Ok(batch)))
}

//! Orders the parts of a node's summary, by a SQL query on the portal.
//!
//! Rankings are made one at a time, and each sees those before it, so two nodes that come at once get different ones.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray, UInt32Array};
use arrow::compute::{cast, concat_batches, take_record_batch};
use arrow::datatypes::{DataType, Int64Type};
use arrow::ipc::writer::StreamWriter;
use markhive::{Archive, Context, Error, ErrorKind, Result, Session};
use markhive_sql::ShippingQuery;

use super::records::{Queries, Record, Tokens};
use super::unpack::unpack;
use super::{Caller, NODE, Refusal};
use crate::protocol::Ranking;

const SUMMARY: &str = "summary";
const OTHERS: &str = "others";
/// The number of a row in `summary`.
const PART: &str = "part";
/// In `others`, where a part stands in its own node's ranking, from 0.
const PLACE: &str = "place";

const MOST_PARTS: usize = 65_536;
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// How long a node is taken to be sending what it was told to.
const PROMISE_LIFE: Duration = Duration::from_secs(60);
/// Only the start of a ranking is remembered.
const PROMISED_PARTS: usize = 1024;
const PROMISED_BYTES: usize = 256 << 10;

/// Refuses a summary whose names would clash with those that the portal adds.
pub fn check(query: &ShippingQuery) -> Result<()> {
    if query.summary.is_some() && [SUMMARY, OTHERS].iter().any(|table| query.buffer.eq_ignore_ascii_case(table)) {
        return Err(Error::invalid(format!("a ranking has its own table `{}`", query.buffer)).fix("rename the buffer"));
    }
    check_names(query.summary_keys().iter())
}

fn check_names<'a>(mut names: impl Iterator<Item = &'a String>) -> Result<()> {
    match names.find(|name| [PART, PLACE, NODE].iter().any(|ours| name.eq_ignore_ascii_case(ours))) {
        Some(name) => Err(Error::invalid(format!("the portal adds a column `{name}` to a summary"))
            .fix("give the summary's own another name, with AS")),
        None => Ok(()),
    }
}

pub struct Ranker {
    archive: Archive,
    /// It keeps the streams' decoded columns from one ranking to the next.
    session: Option<Session>,
    /// By buffer and node: that node's rows of `others`, and when they were ranked.
    promises: BTreeMap<(String, String), (RecordBatch, Instant)>,
}

impl Ranker {
    pub fn new(archive: Archive) -> Self {
        let context = archive.context().clone().without_files();
        Self { archive: archive.with_context(context), session: None, promises: BTreeMap::new() }
    }

    pub fn rank(&mut self, caller: &Caller, buffer: &str, packed: &[u8]) -> Result<Ranking, Refusal> {
        let manifest = self.archive.storage().manifest()?;
        if !Tokens::read(&manifest)?.allow(&caller.node, &caller.hash) {
            return Err(Refusal::Unauthorized);
        }
        let stored = Queries::read(&manifest)?.by_buffer.remove(buffer);
        let stored = stored.ok_or_else(|| Error::invalid(format!("the portal has no query `{buffer:.80}`")))?;
        let Some(text) = stored.text else { return Ok(Ranking::new()) };
        let (query, summary) = (ShippingQuery::parse(&text, buffer)?, unpack(packed)?.rows);
        if summary.num_rows() > MOST_PARTS {
            let error = Error::limit(format!("a summary may have at most {MOST_PARTS} rows"));
            return Err(error.fix("group by something coarser").into());
        }
        check_names(summary.schema_ref().fields().iter().map(|field| field.name()))?;

        let key = (buffer.to_owned(), caller.node.clone());
        self.promises.retain(|other, (_, made)| *other != key && made.elapsed() < PROMISE_LIFE);
        let has_rows = manifest.streams.contains_key(buffer);
        let default = default_ranking(&query, has_rows);
        // A query that names the stream cannot run before the first rows have made it.
        let ranking = match query.ranking.as_deref().map(|sql| self.run(sql, buffer, &summary)) {
            Some(Err(error)) if !has_rows && error.kind() == ErrorKind::NotFound => None,
            ranking => ranking,
        };
        let ranking = ranking.or_else(|| Some(self.run(&default?, buffer, &summary))).unwrap_or(Ok(Ranking::new()));
        let ranking = ranking.map_err(|error| Error::invalid(format!("the portal's ranking failed: {error}")))?;
        let promise = promise(&caller.node, &summary, &ranking[..ranking.len().min(PROMISED_PARTS)])?;
        if promise.get_array_memory_size() <= PROMISED_BYTES {
            self.promises.insert(key, (promise, Instant::now()));
        }
        Ok(ranking)
    }

    fn run(&mut self, sql: &str, buffer: &str, summary: &RecordBatch) -> Result<Ranking> {
        let schema = promise("", summary, &[])?.schema();
        let others = self.promises.iter().filter(|((of, _), (rows, _))| of == buffer && rows.schema() == schema);
        let others = concat_batches(&schema, others.map(|(_, (rows, _))| rows)).map_err(Error::limit)?;
        let parts = with_columns(summary, [(PART, counting(summary.num_rows()))])?;
        let context = self.archive.context().for_one_job();
        let context = context.with_file(SUMMARY, as_file(&parts)?).with_file(OTHERS, as_file(&others)?);
        let session = match self.session.take() {
            Some(session) => session,
            None => self.archive.sql()?.read_only(),
        };
        let session = self.session.insert(session);
        within_time_limit(&context, || read_ranking(session.query_in(sql, &context)?, summary.num_rows()))
    }
}

/// First the parts that the stream lacks, and among them those that other nodes will come to last, or never.
fn default_ranking(query: &ShippingQuery, has_rows: bool) -> Option<String> {
    let keys: Vec<_> = query.summary_keys().iter().map(|key| format!("\"{}\"", key.replace('"', "\"\""))).collect();
    let summary = query.summary.as_ref().filter(|_| !keys.is_empty())?;
    let same = |table: &str| {
        let each: Vec<_> = keys.iter().map(|key| format!("(mine.{key} IS NOT DISTINCT FROM {table}.{key})")).collect();
        each.join(" AND ")
    };
    let list = keys.join(", ");
    let mut sql = format!(
        "SELECT mine.{PART} FROM {SUMMARY} AS mine \
         LEFT JOIN (SELECT {list}, min({PLACE}) AS {PLACE} FROM {OTHERS} GROUP BY {list}) AS promised ON {}",
        same("promised")
    );
    let mut order = format!("promised.{PLACE} DESC NULLS FIRST, mine.{PART}");
    if has_rows {
        // The line ends, in case the summary ends with a comment.
        let held = format!("SELECT DISTINCT {list}, 1 AS {PLACE} FROM ({summary}\n) AS summarized");
        sql += &format!(" LEFT JOIN ({held}) AS held ON {}", same("held"));
        order = format!("held.{PLACE} NULLS FIRST, {order}");
    }
    Some(format!("{sql} ORDER BY {order}"))
}

fn read_ranking(rows: markhive::Rows, parts: usize) -> Result<Ranking> {
    let column = rows.schema().fields().iter().position(|field| field.name().eq_ignore_ascii_case(PART));
    let column = column.ok_or_else(|| Error::invalid(format!("it gives no column `{PART}`")).fix("select that"))?;
    let (mut ranking, mut seen) = (Ranking::new(), HashSet::new());
    for batch in rows {
        let numbers = cast(batch?.column(column), &DataType::Int64).map_err(Error::invalid)?;
        let numbers = numbers.as_primitive::<Int64Type>().iter().flatten();
        ranking
            .extend(numbers.filter(|&part| (0..parts as i64).contains(&part) && seen.insert(part)).map(|n| n as u32));
    }
    Ok(ranking)
}

/// Other nodes wait meanwhile.
fn within_time_limit<T>(context: &Context, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let (running, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let timer = scope.spawn(move || {
            let is_late = ended.recv_timeout(TIME_LIMIT) == Err(RecvTimeoutError::Timeout);
            is_late.then(|| context.cancel()).is_some()
        });
        let outcome = work();
        drop(running);
        match timer.join() {
            Ok(true) => Err(Error::limit(format!("it took over {} seconds", TIME_LIMIT.as_secs()))),
            _ => outcome,
        }
    })
}

/// The summary's rows in the order of the ranking, as they stand in `others`.
fn promise(node: &str, summary: &RecordBatch, ranking: &[u32]) -> Result<RecordBatch> {
    let ranked = take_record_batch(summary, &UInt32Array::from(ranking.to_vec())).map_err(Error::limit)?;
    let names: ArrayRef = Arc::new(StringArray::new_repeated(node, ranking.len()));
    with_columns(&ranked, [(NODE, names), (PLACE, counting(ranking.len()))])
}

fn counting(rows: usize) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(0..rows as i64))
}

fn with_columns<const N: usize>(rows: &RecordBatch, first: [(&str, ArrayRef); N]) -> Result<RecordBatch> {
    let own = rows.schema_ref().fields().iter().map(|field| field.name().as_str()).zip(rows.columns().iter().cloned());
    let columns = first.into_iter().chain(own).map(|(name, values)| (name, values, true));
    RecordBatch::try_from_iter_with_nullable(columns).map_err(Error::invalid)
}

fn as_file(rows: &RecordBatch) -> Result<Vec<u8>> {
    let write = || {
        let mut writer = StreamWriter::try_new(Vec::new(), rows.schema_ref())?;
        writer.write(rows)?;
        writer.into_inner()
    };
    write().map_err(Error::limit)
}

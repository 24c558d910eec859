//! One commit, which many nodes share: their rows, the numbers of their batches, and what they said of themselves.
//!
//! Invariant: a batch's rows and its number are in the same commit, and a batch is stored only if it is the next.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema};
use markhive::{Archive, Error, Result};
use markhive_archive::Manifest;
use markhive_engine::{Append, append_together};
use markhive_files::Shape;
use markhive_types::quoted_list;

use super::records::{Progress, Queries, Record, Tokens};
use super::unpack::{MOST_COLUMNS, Unpacked};
use super::{Caller, NODE, Refusal};
use crate::protocol::{Hello, Upload, Welcome};

/// How far a stored last contact may lag, so that idle nodes do not keep the disk busy.
const CONTACT_SECONDS: i64 = 10;
const MOST_INSTANCES: usize = 100;
const MOST_ERROR_CHARACTERS: usize = 500;
/// The writer gives each slice every column of the stream, so a slice must be short.
const SLICE_ROWS: usize = 4096;

pub struct Round<'a> {
    archive: &'a Archive,
    manifest: Manifest,
    queries: Queries,
    tokens: Tokens,
    before: Progress,
    progress: Progress,
    /// By stream. All of one stream's batches have the same columns.
    appends: BTreeMap<String, Append>,
    heard: Vec<Caller>,
}

impl<'a> Round<'a> {
    pub fn begin(archive: &'a Archive) -> Result<Self> {
        let manifest = archive.storage().manifest()?;
        let (queries, tokens) = (Queries::read(&manifest)?, Tokens::read(&manifest)?);
        let progress = Progress::read(&manifest)?;
        let (before, appends, heard) = (progress.clone(), BTreeMap::new(), Vec::new());
        Ok(Self { archive, manifest, queries, tokens, before, progress, appends, heard })
    }

    pub fn admit(&mut self, caller: &Caller) -> Result<(), Refusal> {
        if !self.tokens.allow(&caller.node, &caller.hash) {
            return Err(Refusal::Unauthorized);
        }
        self.heard.push(caller.clone());
        Ok(())
    }

    pub fn hello(&mut self, node: &str, hello: &Hello) -> Result<(), Refusal> {
        let progress = self.progress.by_node.entry(node.to_owned()).or_default();
        if progress.instances.len() >= MOST_INSTANCES && !progress.instances.contains_key(&hello.instance) {
            let error = Error::limit(format!("node `{node}` has shipped from {MOST_INSTANCES} archives already"));
            return Err(error.fix("keep its archive between runs, and add it under a new name").into());
        }
        (progress.instance, progress.revision) = (hello.instance.clone(), hello.revision);
        let instance = progress.instances.entry(hello.instance.clone()).or_default();
        for said in hello.buffers.iter().filter(|said| self.queries.by_buffer.contains_key(&said.name)) {
            let buffer = instance.buffers.entry(said.name.clone()).or_default();
            (buffer.rows, buffer.bytes) = (said.rows, said.bytes);
            // A slow link can deliver an old hello after a new one.
            (buffer.evicted, buffer.late) = (buffer.evicted.max(said.evicted), buffer.late.max(said.late));
            buffer.error = said.error.as_deref().map(one_line);
        }
        Ok(())
    }

    /// The answer to a hello, once the round has all its rows. It lacks what only the receiver knows.
    pub fn welcome(&self, node: &str, hello: &Hello) -> Welcome {
        Welcome {
            node: node.to_owned(),
            committed: self.progress.by_node[node].instances[&hello.instance].committed,
            revision: self.queries.revision,
            queries: self.queries.since(hello.revision),
            ..Welcome::default()
        }
    }

    pub fn rows(&mut self, node: &str, instance: &str, upload: &Upload, batch: &Unpacked) -> Result<(), Refusal> {
        self.check_columns(&upload.buffer, batch.rows.schema_ref())?;
        let instance = self.progress.by_node.get_mut(node).and_then(|node| node.instances.get_mut(instance));
        let instance = instance.filter(|it| upload.batch == it.committed + 1).ok_or(Refusal::OutOfStep("batch"))?;
        let count = batch.rows.num_rows() as u64;
        if count > 0 {
            let append = self.appends.entry(upload.buffer.clone()).or_insert_with(|| new_append(&upload.buffer, batch));
            add_rows(append, node, &batch.rows)?;
        }
        instance.committed += 1;
        // The contact may be cut before the node says what is left.
        let buffer = instance.buffers.entry(upload.buffer.clone()).or_default();
        let left = buffer.rows.saturating_sub(count);
        buffer.bytes = (u128::from(buffer.bytes) * u128::from(left) / u128::from(buffer.rows.max(1))) as u64;
        (buffer.rows, buffer.received) = (left, buffer.received + count);
        Ok(())
    }

    /// Only names. The stream's writer refuses values that its types cannot hold exactly.
    fn check_columns(&self, buffer: &str, schema: &Schema) -> Result<()> {
        let query = self.queries.by_buffer.get(buffer);
        let query = query.ok_or_else(|| Error::invalid(format!("the portal has no query `{buffer:.80}`")))?;
        let mut names: HashSet<_> = schema.fields().iter().map(|field| field.name().to_lowercase()).collect();
        if names.contains(NODE) {
            return Err(Error::invalid(format!("the portal fills in the column `{NODE}`")).fix("rename the query's"));
        }
        if let Some(columns) = &query.columns {
            let Some(stranger) = names.iter().find(|name| !columns.contains(*name)) else { return Ok(()) };
            let columns = quoted_list(columns);
            return Err(Error::invalid(format!("query `{buffer}` has no column `{stranger:.60}`, only {columns}")));
        }
        if self.manifest.streams.contains_key(buffer) {
            names
                .extend(self.archive.events(buffer)?.schema().fields().iter().map(|field| field.name().to_lowercase()));
        }
        if names.len() > MOST_COLUMNS + 1 {
            return Err(Error::limit(format!("nodes may give stream `{buffer}` at most {MOST_COLUMNS} columns")));
        }
        Ok(())
    }

    /// Makes the round durable. Unless `always`, one that has no news touches nothing.
    pub fn commit(mut self, always: bool) -> Result<()> {
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_secs() as i64);
        let mut has_news = always || self.progress != self.before;
        for caller in &self.heard {
            if let Some(progress) = self.progress.by_node.get_mut(&caller.node) {
                has_news |= (now - std::mem::replace(&mut progress.last_contact, now)).abs() >= CONTACT_SECONDS;
            }
        }
        if !has_news {
            return Ok(());
        }
        let edit = |(), next: &mut Manifest| {
            let tokens = Tokens::read(next)?;
            if !self.heard.iter().all(|caller| tokens.allow(&caller.node, &caller.hash)) {
                return Err(Error::conflict("a token was revoked while its rows were being stored"));
            }
            if next.entries.get(Progress::ENTRY) != self.manifest.entries.get(Progress::ENTRY) {
                return Err(Error::conflict("another server is receiving into this archive").fix("stop one of the two"));
            }
            self.progress.write(next)
        };
        let appends: Vec<_> = std::mem::take(&mut self.appends).into_values().collect();
        append_together(self.archive.storage(), &appends, |_| Ok(()), edit, self.archive.context())
    }
}

/// A node's words end up in tables and terminals.
fn one_line(text: &str) -> String {
    text.chars().take(MOST_ERROR_CHARACTERS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

fn new_append(stream: &str, batch: &Unpacked) -> Append {
    let node = Arc::new(Field::new(NODE, DataType::Utf8, false));
    let fields: Vec<_> = std::iter::once(&node).chain(batch.rows.schema_ref().fields()).cloned().collect();
    let shape = Shape { schema: Arc::new(Schema::new(fields)), entity: Some(0), time: batch.time.map(|time| time + 1) };
    Append { stream: stream.to_owned(), shape, text: Vec::new(), batches: Vec::new() }
}

fn add_rows(append: &mut Append, node: &str, rows: &RecordBatch) -> Result<()> {
    let names: ArrayRef = Arc::new(StringArray::new_repeated(node, rows.num_rows().min(SLICE_ROWS)));
    let slice = |start: usize| {
        let rows = rows.slice(start, SLICE_ROWS.min(rows.num_rows() - start));
        let columns = [&[names.slice(0, rows.num_rows())], rows.columns()].concat();
        RecordBatch::try_new(append.shape.schema.clone(), columns).map_err(Error::invalid)
    };
    let slices = (0..rows.num_rows()).step_by(SLICE_ROWS).map(slice).collect::<Result<Vec<_>>>()?;
    append.batches.extend(slices);
    Ok(())
}

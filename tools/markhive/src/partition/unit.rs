//! What travels to another process. None of it holds a credential: a worker uses its own.

use std::path::PathBuf;
use std::sync::Arc;

use markhive_engine::partition::{self as engine, EntityRange, Output, Work, decode, encode};
use markhive_sql::Sql;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Archive, Context, Error, Result, Rows};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What the units of one round share.
#[derive(Serialize, Deserialize)]
pub(super) struct Surroundings {
    archive: PathBuf,
    memory: usize,
    /// Models, hierarchies and tables that the job holds in memory.
    files: Vec<(PathBuf, Vec<u8>)>,
}

impl Surroundings {
    pub fn new(archive: PathBuf, context: &Context) -> Arc<Self> {
        let files = context.files().map(|(path, bytes)| (path.to_owned(), bytes.to_vec())).collect();
        Arc::new(Self { archive, memory: context.memory(), files })
    }

    fn applied_to(&self, context: &Context) -> Result<Context> {
        let context = context.clone().with_memory(self.memory)?;
        Ok(self.files.iter().fold(context, |context, (path, bytes)| context.with_file(path, bytes.clone())))
    }
}

/// One job's work on one partition of one snapshot. Running it publishes nothing, so it may run more than once.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unit {
    surroundings: Arc<Surroundings>,
    work: Work,
}

impl Unit {
    pub(super) fn new(surroundings: Arc<Surroundings>, work: Work) -> Self {
        Self { surroundings, work }
    }

    /// The name of its job, such as `infer`.
    pub fn job(&self) -> &'static str {
        self.work.job()
    }

    /// The entities of its partition. A unit of `ingest` has files instead.
    pub fn entities(&self) -> EntityRange {
        self.work.entities()
    }

    /// The memory budget that the job began with, in bytes.
    pub fn memory(&self) -> usize {
        self.surroundings.memory
    }

    /// `context` cancels it and hears its notices.
    pub fn run(&self, context: &Context) -> Result<Output> {
        let archive = Archive::at(&self.surroundings.archive);
        self.work.perform(&archive.archive, &Sql, &self.surroundings.applied_to(context)?)
    }

    /// For a process with the same version of markhive.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(&(VERSION, self))
    }

    /// Undoes [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        of_this_version(bytes)
    }
}

/// Makes a query's result of its units' rows: the top ones, a distribution across entities, or clusters.
#[derive(Clone, Serialize, Deserialize)]
pub struct Merge {
    surroundings: Arc<Surroundings>,
    merge: engine::Merge,
}

impl Merge {
    pub(super) fn new(surroundings: Arc<Surroundings>, merge: engine::Merge) -> Self {
        Self { surroundings, merge }
    }

    /// The memory budget that the job began with, in bytes.
    pub fn memory(&self) -> usize {
        self.surroundings.memory
    }

    /// `parts` are the rows of every unit, in the units' order.
    pub fn apply(&self, parts: Vec<Rows>, context: &Context) -> Result<Rows> {
        let schema = parts.first().map(Rows::schema).filter(|first| parts.iter().all(|part| part.schema() == *first));
        let schema = schema.ok_or_else(|| Error::invalid("these are not the rows of one query's units"))?;
        self.merge.apply(Rows::new(schema, parts.into_iter().flatten()), &self.surroundings.applied_to(context)?)
    }

    /// For a process with the same version of markhive.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(&(VERSION, self))
    }

    /// Undoes [`Self::to_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        of_this_version(bytes)
    }
}

fn of_this_version<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let version: String = decode(bytes)?;
    if version != VERSION {
        return Err(Error::invalid(format!("this work comes from markhive {version:.20}, but this is {VERSION}"))
            .fix("install the same version on every machine"));
    }
    Ok(decode::<(String, T)>(bytes)?.1)
}

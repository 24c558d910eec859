//! Jobs over partitions of one snapshot, for some scheduler to run in other processes.
//!
//! A [`Coordinator`] pins the snapshot, cuts it into ranges of entities, and gives [`Work`] to [`Workers`]. Each piece
//! of work is the one-process job, run on an [`Excerpt`](markhive_archive::Excerpt) of the archive. Whatever that job
//! would have learnt from other entities is surveyed first, and handed to all.
//!
//! Invariant: work may be done any number of times. It publishes nothing, and the coordinator takes one reply for each.

mod coordinator;
mod division;
mod ingest;
mod merge;
mod queries;
mod threads;
mod work;

use arrow::datatypes::SchemaRef;
use markhive_archive::Archive;
use markhive_types::{Context, Result};

use crate::{AnyStream, BoundSeries, ExploreOptions, Rows};
pub use coordinator::{Coordinator, Sizing};
pub use markhive_archive::{Commit as Pin, Entity, EntityRange};
pub use merge::Merge;
pub use queries::Plan;
pub(crate) use threads::has_one_thread;
pub use threads::{cores, limit_threads};
pub use work::{Output, Work, decode, encode};
pub(crate) use work::{Task, as_json};

/// Whoever gets work done.
pub trait Workers: Sync {
    /// The [`Output::Reply`] of each piece of work, in order. Each needs the context's memory budget and its files.
    fn run(&self, work: Vec<Work>, context: &Context) -> Result<Vec<Vec<u8>>>;
}

/// What jobs need of SQL, which is built on this crate.
pub trait Language {
    fn bind_series(
        &self,
        stream: &AnyStream,
        series: &str,
        options: &ExploreOptions,
        context: &Context,
    ) -> Result<BoundSeries>;

    /// Refuses a query that has a row which rests on entities of several partitions.
    fn footprint(&self, archive: &Archive, query: &str, context: &Context) -> Result<Footprint>;

    fn query(&self, archive: &Archive, query: &str, use_indexes: bool, context: &Context) -> Result<Rows>;
}

/// What a query reads.
pub struct Footprint {
    pub schema: SchemaRef,
    pub streams: Vec<AnyStream>,
    /// Whether each row belongs to one entity. Otherwise none does, and there is nothing to divide.
    pub is_by_entity: bool,
    /// Whether it must know the gaps between the rows of whole event streams.
    pub needs_gaps: bool,
}

/// Which of a stream's rows a table's rows rest on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// None that has an entity, so every partition sees the whole table.
    Shared,
    /// Those of the entity in this column.
    Entity { column: usize, needs_gaps: bool },
    /// Those of several entities, for this reason.
    Across(&'static str),
}

impl Reach {
    pub fn entity(column: usize) -> Self {
        Self::Entity { column, needs_gaps: false }
    }
}

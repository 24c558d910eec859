//! Jobs over partitions of one snapshot, for a scheduler such as Dask, Ray or Spark to run on many machines.
//!
//! markhive divides the work, merges the results and commits. The scheduler only has each [`Unit`] run somewhere that
//! can reach the archive, as often as it likes.
//!
//! ```
//! use markhive::partition::{Output, Sizing, Unit};
//! use markhive::{Archive, Context, IngestOptions, Result};
//!
//! # let folder = tempfile::tempdir()?;
//! # let files = ["anna", "bob"].map(|name| folder.path().join(format!("{name}.csv"))).to_vec();
//! std::fs::write(&files[0], "entity,time,litres\nanna,1,1.5\nanna,2,6.0")?;
//! std::fs::write(&files[1], "entity,time,litres\nbob,1,4.0")?;
//!
//! // A real one would send each unit's bytes to another machine.
//! let here = |units: Vec<Unit>| -> Result<Vec<Vec<u8>>> {
//!     let run = |unit: &Unit| Unit::from_bytes(&unit.to_bytes()?)?.run(&Context::default())?.into_reply();
//!     units.iter().map(run).collect()
//! };
//! let archive = Archive::at(folder.path().join("home.hive"));
//! let jobs = archive.partitioned(&here, Sizing { partitions: Some(2), workers: 2 });
//! jobs.ingest("water", &IngestOptions { files, ..IngestOptions::default() })?;
//!
//! let plan = jobs.sql("SELECT entity, sum(litres) FROM water GROUP BY entity", true)?;
//! assert_eq!(plan.units.len(), 2);
//! for unit in &plan.units {
//!     let Output::Rows(rows) = unit.run(&Context::default())? else { unreachable!() };
//!     assert_eq!(rows.into_batch()?.num_rows(), 1);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod unit;

use std::path::{self, PathBuf};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use markhive_engine::partition::{self as engine, Coordinator, Work, Workers};
use markhive_sql::Sql;

use crate::{
    Archive, Context, Error, ExploreOptions, FitOptions, FitReport, InferOptions, Inferred, IngestOptions, Ingested,
    MatchOptions, Model, Result, SummaryOptions,
};
pub use engine::{Entity, EntityRange, Output, Sizing, limit_threads};
use unit::Surroundings;
pub use unit::{Merge, Unit};

/// Has units run, and gives the [`Output::Reply`] of each, in their order.
pub type Scheduler<'a> = dyn Fn(Vec<Unit>) -> Result<Vec<Vec<u8>>> + Sync + 'a;

/// An archive's jobs, divided. Each gives what the method of the same name does in one process.
pub struct Partitioned<'a> {
    archive: &'a Archive,
    scheduler: &'a Scheduler<'a>,
    sizing: Sizing,
}

/// A query whose units have yet to run.
pub struct Plan {
    /// The columns of the result.
    pub schema: SchemaRef,
    /// At least one, in order of entity. Each gives [`Output::Rows`].
    pub units: Vec<Unit>,
    /// Without one, the units' rows in order are the result.
    pub merge: Option<Merge>,
    /// Keep it until they have run.
    pub pin: Pin,
}

/// Keeps a snapshot's files, whatever is committed, until it is dropped or its process ends.
pub struct Pin {
    _lease: Option<engine::Pin>,
}

impl Archive {
    /// Its jobs as units of work. The archive must be in a bucket, or at the same path for every worker.
    pub fn partitioned<'a>(&'a self, scheduler: &'a Scheduler<'a>, sizing: Sizing) -> Partitioned<'a> {
        Partitioned { archive: self, scheduler, sizing }
    }
}

impl Partitioned<'_> {
    /// Divides the files, which every worker must find where this process does.
    pub fn ingest(&self, stream: &str, options: &IngestOptions) -> Result<Ingested> {
        self.archive.spare(options.read.rejects.as_deref())?;
        self.writer()?.ingest(stream, options)
    }

    /// Divides an event stream of readings. The result is one commit.
    pub fn infer(&self, stream: &str, options: &InferOptions) -> Result<Inferred> {
        self.writer()?.infer(stream, options)
    }

    /// As [`Archive::fit_model`]. Each pass over the readings is a round of units.
    pub fn fit(&self, from: &[PathBuf], options: &FitOptions) -> Result<(Model, FitReport)> {
        self.archive.spare(Some(&options.out))?;
        let (model, report) = self.reader()?.fit(from, options)?;
        Ok((Model::new(model, self.archive.context.clone()), report))
    }

    /// On a stream of either kind. With `explain`, each unit gives its plan as a notice where it runs.
    pub fn matches(&self, stream: &str, pattern: &str, options: &MatchOptions, explain: bool) -> Result<Plan> {
        self.plan(self.reader()?.matches(stream, pattern, options, explain)?)
    }

    /// As [`Stream::summary`](crate::Stream::summary).
    pub fn summary(&self, stream: &str, options: &SummaryOptions) -> Result<Plan> {
        self.plan(self.reader()?.summary(stream, options)?)
    }

    /// If a hierarchy is made of a column's values, a round of units finds those first.
    pub fn explore(&self, stream: &str, series: &str, options: &ExploreOptions) -> Result<Plan> {
        self.plan(self.reader()?.explore(stream, series, options, &Sql)?)
    }

    /// One `SELECT`. It is refused unless each of its rows rests on one entity.
    pub fn sql(&self, query: &str, use_indexes: bool) -> Result<Plan> {
        self.plan(self.reader()?.sql(query, use_indexes, &Sql)?)
    }

    fn reader(&self) -> Result<Coordinator<'_>> {
        self.location()?;
        Coordinator::reading(&self.archive.archive, self, self.sizing, &self.archive.context)
    }

    fn writer(&self) -> Result<Coordinator<'_>> {
        self.location()?;
        Coordinator::writing(&self.archive.archive, self, self.sizing, &self.archive.context)
    }

    /// Where another process finds the archive.
    fn location(&self) -> Result<PathBuf> {
        let archive = &self.archive.archive;
        match archive.directory() {
            Some(directory) => Ok(path::absolute(directory)?),
            None if archive.is_remote() => Ok(archive.to_string().into()),
            None => Err(Error::invalid("no other process can reach an archive in memory")
                .fix("save its streams to a directory or a bucket")),
        }
    }

    fn units(&self, work: Vec<Work>, surroundings: &Arc<Surroundings>) -> Vec<Unit> {
        work.into_iter().map(|work| Unit::new(surroundings.clone(), work)).collect()
    }

    fn plan(&self, engine::Plan { schema, work, merge, context, pin }: engine::Plan) -> Result<Plan> {
        let surroundings = Surroundings::new(self.location()?, &context);
        let units = self.units(work, &surroundings);
        Ok(Plan { schema, units, merge: merge.map(|merge| Merge::new(surroundings, merge)), pin: Pin { _lease: pin } })
    }
}

impl Workers for Partitioned<'_> {
    fn run(&self, work: Vec<Work>, context: &Context) -> Result<Vec<Vec<u8>>> {
        (self.scheduler)(self.units(work, &Surroundings::new(self.location()?, context)))
    }
}

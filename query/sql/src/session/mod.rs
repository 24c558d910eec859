//! A session: the open streams, the cache and the settings that statements share.

mod listings;
mod views;
mod writes;

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::logical_expr::LogicalPlan;
use markhive_engine::{AnyStream, Archive, Catalog, ColumnCache, ExploreOptions, Rows};
use markhive_types::{Context, Error, ErrorKind, Result};

use crate::errors::unwrap;
use crate::explore;
use crate::planner::Planners;
use crate::run::{Planned, Running, Spill};
use crate::syntax::{Command, Query, Statement, statements};
use crate::tables::{Access, Streams, bind};

/// The least memory that is worth a partition of its own.
const PARTITION_BYTES: usize = 32 << 20;

/// Runs SQL statements. Each one sees the archive as its latest commit left it.
pub struct Session {
    archive: Option<Archive>,
    catalog: Mutex<Option<Arc<Catalog>>>,
    planners: Planners,
    cache: ColumnCache,
    use_indexes: AtomicBool,
    is_read_only: bool,
    context: Context,
}

impl Session {
    /// With no archive, queries can read only files. Of the memory budget, half goes to sorts, joins and groups, and
    /// a quarter to decoded columns.
    pub fn new(archive: Option<Archive>, context: &Context) -> Result<Self> {
        let memory = context.memory();
        let partitions = markhive_engine::partition::cores().min(memory / PARTITION_BYTES);
        let spill = Spill(archive.as_ref().and_then(Archive::scratch_directory));
        Ok(Self {
            archive,
            catalog: Mutex::default(),
            planners: Planners::new(memory / 2, partitions, spill).map_err(unwrap)?,
            cache: ColumnCache::new(memory / 4),
            use_indexes: AtomicBool::new(true),
            is_read_only: false,
            context: context.clone(),
        })
    }

    /// Refuses every statement that would change the archive, a file or the session's settings. To keep queries from
    /// reading files too, run them in a context [`without_files`](Context::without_files).
    #[must_use]
    pub fn read_only(self) -> Self {
        Self { is_read_only: true, ..self }
    }

    /// Without indexes, scans read every row. Answers are the same.
    pub fn use_indexes(&self, on: bool) {
        self.use_indexes.store(on, Ordering::Relaxed);
    }

    /// Runs every statement in `text`, and gives the last one's rows.
    pub fn query(&self, text: &str) -> Result<Rows> {
        self.query_in(text, &self.context)
    }

    /// The same, with this context's cancellation flag, observer and files in place of the session's.
    pub fn query_in(&self, text: &str, context: &Context) -> Result<Rows> {
        let mut last: Option<Rows> = None;
        for statement in statements(text, "query")? {
            last.into_iter().flatten().try_for_each(|batch| batch.map(drop))?;
            last = self.run(&statement, context)?;
        }
        Ok(last.unwrap_or_else(|| Rows::new(Arc::new(Schema::empty()), std::iter::empty())))
    }

    /// A statement that writes gives no rows, and reports through the context's notices.
    pub fn run(&self, statement: &Statement, context: &Context) -> Result<Option<Rows>> {
        self.perform(statement.command.clone(), context).map_err(|error| statement.blame(error))
    }

    /// Cuts a stream into the events of a series, and describes each by features. The decoded columns stay for later.
    pub fn explore(&self, stream: &str, series: &str, options: &ExploreOptions, context: &Context) -> Result<Rows> {
        explore::prepare(&self.streams().open(stream)?, series, options, &self.cache, context)?.rows(context)
    }

    fn perform(&self, command: Command, context: &Context) -> Result<Option<Rows>> {
        if self.is_read_only && !command.only_reads() {
            let refusal = Error::new(ErrorKind::Forbidden, "only statements that read may run here");
            return Err(refusal.fix("run this one with markhive sql"));
        }
        match command {
            Command::Query(query) => return self.rows(query, &self.streams(), context).map(Some),
            Command::Explain { analyze, query } => return self.explain(query, analyze, context).map(Some),
            Command::Describe(query) => return self.describe(query, context).map(Some),
            Command::Show => return self.show_streams().map(Some),
            Command::ShowViews => return self.show_views().map(Some),
            Command::CreateView { name, definition, replace } => {
                self.create_view(&name, *definition, replace, context)?
            }
            Command::DropView { name, if_exists } => self.drop_view(&name, if_exists, context)?,
            Command::Create { stream, options, query } => self.create(&stream, options, query, context)?,
            Command::Insert { stream, columns, query } => self.insert(&stream, columns, query, context)?,
            Command::Drop { stream, if_exists } => self.drop_stream(&stream, if_exists, context)?,
            Command::Copy { query, path, format } => self.copy(query, &path, format, context)?,
            Command::UseIndexes(on) => self.use_indexes(on),
        }
        Ok(None)
    }

    fn streams(&self) -> Streams {
        let catalog = self.archive.as_ref().map(|archive| {
            let mut held = self.catalog.lock().unwrap_or_else(PoisonError::into_inner);
            let latest = Catalog::latest(archive, held.clone())?;
            Ok(held.insert(latest).clone())
        });
        Streams { catalog, opened: RefCell::default() }
    }

    /// The query's logical plan, the columns of its result, and the streams that it opens.
    pub(crate) fn outline(
        &self,
        mut query: Box<Query>,
        context: &Context,
    ) -> Result<(LogicalPlan, SchemaRef, Vec<AnyStream>)> {
        let (streams, access) =
            (self.streams(), Access { context: context.clone(), cache: self.cache.clone(), use_indexes: true });
        let bound = bind(&mut query, &streams, &access)?;
        if bound.has_views() {
            return Err(Error::invalid("a query on a model view cannot be divided among partitions")
                .fix("run it in one process, with the archive's own sql"));
        }
        let planner = self.planners.in_zone(bound.zone).map_err(unwrap)?;
        let (plan, schema) = planner.outline(*query, &bound).map_err(unwrap)?;
        Ok((plan, schema, streams.opened.into_inner()))
    }

    fn plan(&self, mut query: Box<Query>, streams: &Streams, context: &Context) -> Result<Planned> {
        let access = Access {
            context: context.clone(),
            cache: self.cache.clone(),
            use_indexes: self.use_indexes.load(Ordering::Relaxed),
        };
        let bound = bind(&mut query, streams, &access)?;
        self.planners.in_zone(bound.zone).and_then(|planner| planner.plan(*query, &bound)).map_err(unwrap)
    }

    fn rows(&self, query: Box<Query>, streams: &Streams, context: &Context) -> Result<Rows> {
        self.plan(query, streams, context)?.run(context).map(Running::into_rows)
    }
}

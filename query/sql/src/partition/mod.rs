//! SQL and event series for jobs that are divided into partitions of entities.

mod locality;

use markhive_engine::partition::{Footprint, Language};
use markhive_engine::{AnyStream, Archive, BoundSeries, ColumnCache, ExploreOptions, Rows};
use markhive_types::{Context, Error, Result};

use crate::syntax::{Command, statements};
use crate::{Session, explore};
use locality::Check;

/// Lends this crate to the engine's partitioned jobs.
pub struct Sql;

impl Language for Sql {
    fn bind_series(
        &self,
        stream: &AnyStream,
        series: &str,
        options: &ExploreOptions,
        context: &Context,
    ) -> Result<BoundSeries> {
        explore::bind(stream, series, options, &ColumnCache::new(context.memory() / 32))
    }

    fn footprint(&self, archive: &Archive, query: &str, context: &Context) -> Result<Footprint> {
        let commands: Vec<_> = statements(query, "query")?.into_iter().map(|statement| statement.command).collect();
        let Ok([Command::Query(query)]) = <[_; 1]>::try_from(commands) else {
            return Err(Error::invalid("only a single SELECT can be divided among partitions")
                .fix("run other statements in one process, with the archive's own sql"));
        };
        let (plan, schema, streams) = Session::new(Some(archive.clone()), context)?.outline(query, context)?;
        let mut check = Check::default();
        let is_by_entity = check.is_by_entity(&plan)?;
        Ok(Footprint { schema, streams, is_by_entity, needs_gaps: check.needs_gaps })
    }

    fn query(&self, archive: &Archive, query: &str, use_indexes: bool, context: &Context) -> Result<Rows> {
        let session = Session::new(Some(archive.clone()), context)?.read_only();
        session.use_indexes(use_indexes);
        session.query(query)
    }
}

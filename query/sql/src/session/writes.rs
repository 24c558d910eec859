//! The statements that change the archive or write a file.

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::Schema;
use markhive_engine::{AnyStream, Archive, Rows, StoreOptions, WriteMode, drop_stream, store_rows};
use markhive_files::{Format, write_file};
use markhive_types::{Context, Error, ErrorKind, Result, suggestion};

use super::Session;
use crate::scan::renamed;
use crate::syntax::Query;

impl Session {
    pub(super) fn create(
        &self,
        stream: &str,
        mut options: StoreOptions,
        query: Box<Query>,
        context: &Context,
    ) -> Result<()> {
        let (archive, stream) = self.target(stream)?;
        match self.streams().open(&stream) {
            Ok(_) if options.mode == WriteMode::Create => {
                return Err(Error::conflict(format!("stream `{stream}` already exists"))
                    .fix("write CREATE OR REPLACE or INSERT INTO, or choose another name"));
            }
            Ok(AnyStream::Markov(_)) => {
                return Err(Error::conflict(format!(
                    "`{stream}` is a Markov stream, and rows cannot hold its correlations"
                ))
                .fix("choose another name, or drop it first"));
            }
            _ => {}
        }
        let streams = self.streams();
        let rows = self.rows(query, &streams, context)?;
        for origin in streams.opened.take() {
            if let AnyStream::Events(origin) = origin {
                options.inherit(&origin, &rows.schema(), origin.name() == stream)?;
            }
        }
        store(archive, &stream, rows, &options, context)
    }

    /// As everywhere in SQL, the query's columns go by their positions.
    pub(super) fn insert(
        &self,
        stream: &str,
        mut columns: Vec<String>,
        query: Box<Query>,
        context: &Context,
    ) -> Result<()> {
        let (archive, stream) = self.target(stream)?;
        let streams = self.streams();
        let AnyStream::Events(events) = streams.open(&stream)? else {
            return Err(Error::invalid(format!("`{stream}` is a Markov stream")).fix("add to it with import --append"));
        };
        let stored: Vec<_> = events.shape().schema.fields().iter().map(|field| field.name().clone()).collect();
        let is_stored = |name: &String| stored.iter().any(|column| column.to_lowercase() == name.to_lowercase());
        if let Some(unknown) = columns.iter().find(|name| !is_stored(name)) {
            return Err(
                Error::invalid(format!("`{stream}` has no column `{unknown}`")).fix(suggestion(unknown, &stored))
            );
        }
        if columns.is_empty() {
            columns = stored;
        }
        let rows = self.rows(query, &streams, context)?;
        let fields = rows.schema().fields().clone();
        if fields.len() != columns.len() {
            let cause = format!("the query gives {} columns, but {} are to be filled", fields.len(), columns.len());
            return Err(Error::invalid(cause).fix(format!("list them, as in INSERT INTO {stream} (a, b)")));
        }
        let named = fields.iter().zip(columns).map(|(field, name)| field.as_ref().clone().with_name(name));
        let schema = Arc::new(Schema::new(named.collect::<Vec<_>>()));
        let names = schema.clone();
        let rows = Rows::new(schema, rows.map(move |batch| renamed(batch?, &names)));
        let options = StoreOptions { mode: WriteMode::Append, ..StoreOptions::default() };
        store(archive, &stream, rows, &options, context)
    }

    pub(super) fn drop_stream(&self, stream: &str, if_exists: bool, context: &Context) -> Result<()> {
        let (archive, stream) = self.target(stream)?;
        let stream = self.streams().view_name(&stream).unwrap_or(stream);
        match drop_stream(archive, &stream) {
            Err(error) if if_exists && error.kind() == ErrorKind::NotFound => Ok(()),
            dropped => dropped.map(|()| context.notice(format_args!("dropped `{stream}`"))),
        }
    }

    pub(super) fn copy(&self, query: Box<Query>, path: &Path, format: Option<Format>, context: &Context) -> Result<()> {
        context.permit(path)?;
        let rows = self.rows(query, &self.streams(), context)?;
        let schema = rows.schema();
        let count = write_file(rows, schema, format, path)?;
        context.notice(format_args!("wrote {} to {}", counted(count), path.display()));
        Ok(())
    }

    /// The archive to write to, and its spelling of the stream's name.
    pub(super) fn target(&self, stream: &str) -> Result<(&Archive, String)> {
        let no_archive = || Error::invalid("no archive is open").fix("name one, as in markhive sql ARCHIVE");
        let catalog = self.streams().catalog.and_then(Result::ok);
        let stream = catalog.as_ref().map_or(stream, |catalog| catalog.spelling(stream)).to_owned();
        Ok((self.archive.as_ref().ok_or_else(no_archive)?, stream))
    }
}

fn store(archive: &Archive, stream: &str, rows: Rows, options: &StoreOptions, context: &Context) -> Result<()> {
    let stored = store_rows(archive, stream, rows, options, context)?;
    context.notice(format_args!("stored {} in `{stream}`", counted(stored.rows)));
    Ok(())
}

fn counted(rows: u64) -> String {
    format!("{rows} row{}", if rows == 1 { "" } else { "s" })
}

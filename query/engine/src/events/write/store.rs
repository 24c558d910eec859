//! Storing the result of a query.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, TimeUnit};
use markhive_archive::Archive;
use markhive_files::{Shape, stored_schema, to_stored_types};
use markhive_types::time::Tz;
use markhive_types::{Context, Error, Result};
use rustc_hash::FxHashSet;

use super::columns::{Widening, fields, find_column, names, require_column, type_name};
use super::writer::first_zone;
use super::{EventWriter, Ingested};
use crate::write::WriteMode;
use crate::{EventStream, Rows};

/// How rows become an event stream. On an append, the stream's own choices are the defaults.
#[derive(Clone, Debug, Default)]
pub struct StoreOptions {
    /// By default the column named `entity`, if there is one.
    pub entity_column: Option<String>,
    /// By default the column named `time`, or else the first of timestamps or dates.
    pub time_column: Option<String>,
    /// The rows have no time.
    pub table: bool,
    /// The columns to index word by word.
    pub text: Vec<String>,
    pub mode: WriteMode,
    /// Of the files that the rows came from, so that they are not loaded again.
    pub fingerprints: Vec<u64>,
}

impl StoreOptions {
    /// Fills the open choices from a stream that the rows were made of, wherever they kept its columns. A stream
    /// that they `replace` also hands on its text indexes and its record of files.
    pub fn inherit(&mut self, origin: &EventStream, rows: &Schema, replace: bool) -> Result<()> {
        let shape = origin.shape();
        let kept = |column: usize| {
            let field = shape.schema.field(column);
            let alike =
                find_column(rows, field.name()).filter(|&found| rows.field(found).data_type() == field.data_type());
            alike.map(|_| field.name().clone())
        };
        if self.entity_column.is_none() && find_column(rows, "entity").is_none() {
            self.entity_column = shape.entity.and_then(kept);
        }
        if self.time_column.is_none() && !self.table && (replace || find_column(rows, "time").is_none()) {
            self.time_column = shape.time.and_then(kept);
        }
        if replace {
            self.table |= self.time_column.is_none() && shape.time.is_none();
            self.text.extend(origin.text_columns().iter().copied().filter_map(kept));
            self.fingerprints = origin.fingerprints()?;
        }
        Ok(())
    }
}

/// Writes the rows to `stream`, in one commit. An append converts them to the stored types, if that loses nothing.
pub fn store_rows(
    archive: &Archive,
    stream: &str,
    rows: Rows,
    options: &StoreOptions,
    context: &Context,
) -> Result<Ingested> {
    let writer = EventWriter::begin(archive, stream, options.mode, context)?;
    writer.check_keys(options.entity_column.as_deref(), options.time_column.as_deref(), options.table)?;
    refuse_duplicate_names(&rows.schema())?;
    let zone = writer.stored_zone().or_else(|| first_zone(&rows.schema())).unwrap_or(Tz::UTC);
    let schema = stored_schema(&rows.schema(), zone);
    let shape = match writer.existing() {
        Some(_) => Shape { schema, entity: None, time: None },
        None => choose_keys(&schema, options, zone)?,
    };
    let batches = rows.map(|batch| to_stored_types(&batch?, zone));
    let staged = writer.stage(&shape, batches, &options.text, Widening::Refused, &options.fingerprints)?;
    writer.commit(staged, &[])
}

fn refuse_duplicate_names(schema: &Schema) -> Result<()> {
    let mut seen = FxHashSet::default();
    match names(schema).into_iter().find(|name| !seen.insert(name.to_lowercase())) {
        Some(name) => Err(Error::invalid(format!("two columns are named `{name:.60}`")).fix("rename one with AS")),
        None => Ok(()),
    }
}

fn choose_keys(schema: &Schema, options: &StoreOptions, zone: Tz) -> Result<Shape> {
    let kind = |column: usize| schema.field(column).data_type();
    let refusal = |column: usize, role: &str, allowed: &str| {
        let (name, kind) = (schema.field(column).name(), type_name(kind(column)));
        Error::invalid(format!("column `{name}` has type {kind}, so it cannot be the {role}"))
            .fix(format_args!("cast it to {allowed}, or choose another with {} COLUMN", role.to_uppercase()))
    };
    let entity = match &options.entity_column {
        Some(name) => Some(require_column(schema, name, "the entity")?),
        None => find_column(schema, "entity"),
    };
    if let Some(entity) = entity.filter(|&entity| !matches!(kind(entity), DataType::Int64 | DataType::Utf8)) {
        return Err(refusal(entity, "entity", "text or an integer"));
    }
    let time = match &options.time_column {
        _ if options.table => None,
        Some(name) => Some(require_column(schema, name, "the time")?),
        None => Some(default_time(schema)?),
    };
    let mut fields = fields(schema);
    match time.map(|time| (time, kind(time))) {
        Some((time, _)) if entity == Some(time) => {
            return Err(Error::invalid(format!(
                "column `{}` cannot be both the entity and the time",
                fields[time].name()
            )));
        }
        None | Some((_, DataType::Int64 | DataType::Timestamp(..))) => {}
        Some((time, DataType::Date32)) => {
            fields[time].set_data_type(DataType::Timestamp(TimeUnit::Nanosecond, Some(zone.name().into())));
        }
        Some((time, _)) => return Err(refusal(time, "time", "a timestamp or an integer")),
    }
    Ok(Shape { schema: Arc::new(Schema::new(fields)), entity, time })
}

fn default_time(schema: &Schema) -> Result<usize> {
    let first = |test: fn(&DataType) -> bool| schema.fields().iter().position(|field| test(field.data_type()));
    let found = find_column(schema, "time")
        .or_else(|| first(|kind| matches!(kind, DataType::Timestamp(..))))
        .or_else(|| first(|kind| *kind == DataType::Date32));
    found.ok_or_else(|| {
        Error::invalid("no column is named `time` or holds timestamps")
            .fix("name the time column with TIME COLUMN, or use CREATE TABLE for rows that have none")
    })
}

//! The rows of APPEND actions, until they are committed.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use markhive_archive::Archive;
use markhive_engine::{Append, append_together, type_name};
use markhive_files::{stored_schema, to_stored_types};
use markhive_types::time::{Clock, Tz};
use markhive_types::{Context, Error, Result};

use crate::run::{Columns, add_rows, wider};
use crate::{Shape, row_bytes};

struct Target {
    /// Those of all the statements that append to the stream.
    columns: Columns,
    zone: Tz,
    batches: Vec<RecordBatch>,
}

#[derive(Default)]
pub struct Appended {
    targets: BTreeMap<String, Target>,
    pub bytes: usize,
}

impl Appended {
    /// Says that results of this shape will be appended to the stream.
    pub fn expect(&mut self, stream: &str, shape: &Shape) -> Result<()> {
        let zone = if let Clock::Timestamp(zone) = shape.clock { zone } else { Tz::UTC };
        let schema = stored_schema(&shape.schema, zone);
        let can_be_entity = |&column: &usize| {
            let is_key = matches!(schema.field(column).data_type(), DataType::Int64 | DataType::Utf8);
            is_key && column != shape.time && !shape.schema.field(column).is_nullable()
        };
        let columns = Columns::of(&schema, shape.entity.filter(can_be_entity), shape.time);
        let Some(target) = self.targets.get_mut(stream) else {
            self.targets.insert(stream.to_owned(), Target { columns, zone, batches: Vec::new() });
            return Ok(());
        };
        let refusal = |cause: String| {
            let error = Error::invalid(format!("an earlier statement appends to `{stream}` too, {cause}"));
            Err(error.fix("append to another stream").in_file(format_args!("statement `{}`", shape.name)))
        };
        if target.columns.time() != columns.time() {
            return refusal(format!("with its time in `{}`", target.columns.time()));
        }
        for (name, kind) in columns.fields() {
            let other = target.columns.kind(&name).filter(|other| wider(other, &kind).is_none());
            if let Some(other) = other {
                return refusal(format!("and its `{name}` has type {}", type_name(other)));
            }
        }
        target.columns = target.columns.united(&columns).sharing_entity_with(&columns);
        Ok(())
    }

    /// Forgets what is expected of the streams that have no rows waiting.
    pub fn forget_idle(&mut self) {
        self.targets.retain(|_, target| !target.batches.is_empty());
    }

    pub fn add(&mut self, stream: &str, rows: &RecordBatch) -> Result<()> {
        let Some(target) = self.targets.get_mut(stream).filter(|_| rows.num_rows() > 0) else { return Ok(()) };
        self.bytes += row_bytes(rows);
        add_rows(&mut target.batches, &to_stored_types(rows, target.zone)?)
    }

    pub fn take(&mut self) -> Result<Vec<Append>> {
        self.bytes = 0;
        let append = |(stream, Target { columns, batches, .. }): (&String, &mut Target)| {
            let batches = batches.drain(..).map(|rows| columns.fit(&rows, columns.time())).collect::<Result<_>>()?;
            Ok(Append { stream: stream.clone(), shape: columns.file_shape(), text: Vec::new(), batches })
        };
        self.targets.iter_mut().filter(|(_, target)| !target.batches.is_empty()).map(append).collect()
    }

    /// Commits the rows by themselves, as a replay does.
    pub fn store(&mut self, archive: &Archive, context: &Context) -> Result<()> {
        match &self.take()?[..] {
            [] => Ok(()),
            appends => append_together(archive, appends, |_| Ok(()), |(), _| Ok(()), context),
        }
    }
}

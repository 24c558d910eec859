//! The stored tables that statements join with. Each is read once, when the file is bound.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use datafusion::sql::sqlparser::ast::Ident;
use markhive_engine::{Catalog, ColumnCache, Condition};
use markhive_live::row_bytes;
use markhive_types::time::Tz;
use markhive_types::{Error, ErrorKind, Result};
use rustc_hash::FxHashMap;

use crate::standing::Scope;
use crate::tables::{Access, Source, Streams, is_file, sources};

#[derive(Default)]
pub struct StoredTables(RefCell<FxHashMap<(String, Tz), Rc<Stored>>>);

pub struct Stored {
    name: String,
    pub source: Arc<dyn Source>,
    /// What has been read, by its columns, so that statements share it.
    read: RefCell<FxHashMap<Vec<usize>, RecordBatch>>,
}

impl StoredTables {
    /// A time without an offset, in a file, is in `zone`.
    pub fn open(&self, name: &Ident, zone: Tz, scope: &Scope) -> Result<Rc<Stored>> {
        let key = (name.to_string(), zone);
        if let Some(known) = self.0.borrow().get(&key) {
            return Ok(known.clone());
        }
        let source = if is_file(name) || scope.context.file(name.value.as_ref()).is_some() {
            sources::files(&scope.path(&name.value), (zone != Tz::UTC).then_some(zone), scope.context)?
        } else if let Some(archive) = scope.archive {
            let streams = Streams { catalog: Some(Catalog::latest(archive, None)), opened: RefCell::default() };
            sources::stream(streams.open(&name.value)?)?
        } else {
            let cause = format!("there is no stored table `{}`, as no archive is open", name.value);
            let fix = "give --archive, put a file's name in single quotes, or give a stream a window";
            return Err(Error::new(ErrorKind::NotFound, cause).fix(fix));
        };
        let stored = Rc::new(Stored { name: name.value.clone(), source, read: RefCell::default() });
        self.0.borrow_mut().insert(key, stored.clone());
        Ok(stored)
    }
}

impl Stored {
    pub fn rows(&self, columns: &[usize], scope: &Scope) -> Result<RecordBatch> {
        let mut read = self.read.borrow_mut();
        if let Some(rows) = read.get(columns) {
            return Ok(rows.clone());
        }
        let access = Access { context: scope.context.clone(), cache: ColumnCache::new(0), use_indexes: false };
        let feed = self.source.feed(columns, Condition::Anything, 1, &access)?;
        let (mut batches, mut bytes) = (Vec::new(), 0);
        for partition in 0..feed.partitions {
            for batch in (feed.rows)(partition)? {
                let batch = batch?;
                bytes += row_bytes(&batch) + 16 * batch.num_rows();
                scope.context.afford(bytes, &format!("the table `{}`", self.name))?;
                batches.push(batch);
            }
        }
        let schema = Arc::new(self.source.schema().project(columns).map_err(Error::invalid)?);
        let rows = concat_batches(&schema, &batches).map_err(Error::limit)?;
        read.insert(columns.to_vec(), rows.clone());
        Ok(rows)
    }
}

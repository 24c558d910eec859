//! What a query can read: streams, files and table functions, each as a [`Source`].

mod arguments;
mod binding;
mod conditions;
mod exploring;
mod functions;
mod provider;
pub(crate) mod sources;
mod spelling;
mod unpivot;
mod using;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use markhive_engine::partition::Reach;
use markhive_engine::{ColumnCache, Condition, EventStream, Rows};
use markhive_text::TextIndex;
use markhive_types::time::Tz;
use markhive_types::{Context, Result};

use crate::views::Reference;

pub(crate) use arguments::{Arguments, constant};
pub(crate) use binding::{Bound, Streams, bind};
pub(crate) use conditions::condition;
pub(crate) use functions::TABLE_FUNCTIONS;
pub(crate) use provider::Table;
pub(crate) use spelling::{Spelling, is_file};

/// How one statement reads its tables.
#[derive(Clone)]
pub(crate) struct Access {
    pub context: Context,
    pub cache: ColumnCache,
    pub use_indexes: bool,
}

pub(crate) trait Source: Send + Sync {
    fn schema(&self) -> SchemaRef;

    /// Plans to read these columns of at least the rows that pass `condition`, in at most so many partitions.
    fn feed(&self, columns: &[usize], condition: Condition, partitions: usize, access: &Access) -> Result<Feed>;

    /// Whose rows its own rest on.
    fn reach(&self) -> Reach {
        Reach::Across("a table that it reads is made from all entities")
    }

    /// The event stream that it is, if it is one.
    fn events(&self) -> Option<&Arc<EventStream>> {
        None
    }

    /// The model view that it is, if it is one. It then has no rows to feed.
    fn view(&self) -> Option<&Reference> {
        None
    }

    /// Whether it lists a view's groups, which it does in one partition.
    fn lists_groups(&self) -> bool {
        false
    }

    /// The zone of its times, if that is not UTC and it opens no stream that would say so.
    fn zone(&self) -> Option<Tz> {
        None
    }

    /// Whether the column has a text index, so that a feed holds no row that fails a text condition on it.
    fn indexes_text(&self, _column: usize) -> bool {
        false
    }

    /// The parts of that index.
    fn text_indexes(&self, _column: usize) -> Result<Vec<TextIndex>> {
        Ok(Vec::new())
    }
}

/// A planned read. Columns are counted among those that it gives.
pub(crate) struct Feed {
    pub partitions: usize,
    /// A partition's rows, as often as they are asked for.
    pub rows: Box<dyn Fn(usize) -> Result<Rows> + Send + Sync>,
    /// The columns that the rows are sorted by.
    pub order: Vec<usize>,
    /// The column of which no value is in two partitions.
    pub whole_column: Option<usize>,
    pub count: Precision<usize>,
    /// How much of the table it reads, if that is known yet.
    pub reading: Box<dyn Fn() -> Option<String> + Send + Sync>,
}

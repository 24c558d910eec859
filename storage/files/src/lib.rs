//! Users' files to and from Arrow.
//!
//! [`Table`] reads delimited text, JSON, Parquet, Arrow and NumPy files, which it tells apart by their bytes.
//! It never guesses a column's type: the caller asks each [`Batch`] for numbers, labels or times.
//! [`Dataset`] reads many such files as one table, and does settle their types.
//! [`read_live`] reads a pipe or a growing file in the same way, as its rows arrive.
//! [`write()`] and [`write_file`] print a job's rows.

mod batch;
mod binary;
mod dataset;
mod output;
mod reader;
mod source;
mod table;
mod text;
mod time_names;

pub use batch::{Batch, Labels};
pub use dataset::{
    Arrival, BadLine, ColumnType, Dataset, Mark, ReadOptions, RejectLog, Shape, TimeColumn, entity_in_path,
    file_identity, read_live, stored_schema, to_stored_types,
};
pub use dataset::{Leftovers, Portion};
pub use output::{Format, JsonLines, write, write_file, write_for_spreadsheets, write_json_arrays, write_text_file};
pub use table::{Batches, Table};

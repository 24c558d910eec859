//! Users' files to and from Arrow.
//!
//! [`Table`] reads delimited text, JSON Lines, Parquet, Arrow and NumPy files, which it tells apart by their bytes.
//! It never guesses a column's type: the caller asks each [`Batch`] for numbers, labels or times.
//! [`write()`] and [`write_file`] print a job's rows.

mod batch;
mod binary;
mod output;
mod reader;
mod source;
mod table;
mod text;

pub use batch::{Batch, Labels};
pub use output::{Format, write, write_file};
pub use table::{Batches, Table};

//! The formats that carry their own types.

pub mod ipc;
pub mod npy;
pub mod parquet;

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use markhive_types::{Error, Result};

use crate::reader::Chunk;

thread_local! {
    static DECODING: Cell<bool> = const { Cell::new(false) };
}

/// Runs a library's decoder. These panic on some damaged files, which here becomes an error and prints nothing.
fn decode<T, E: Display>(format: &str, decoder: impl FnOnce() -> Result<T, E>) -> Result<T> {
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !DECODING.get() {
                usual(info);
            }
        }));
    });
    DECODING.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decoder));
    DECODING.set(false);
    outcome.map_err(|_| damaged(format, "its parts do not fit together"))?.map_err(|error| damaged(format, error))
}

fn damaged(format: &str, detail: impl Display) -> Error {
    Error::invalid(format!("the {format} file is damaged or cut short ({:.200})", detail.to_string().trim_end()))
        .fix("copy or write it again")
}

pub(crate) fn column_names(schema: &Schema) -> Vec<String> {
    schema.fields().iter().map(|field| field.name().trim().to_owned()).collect()
}

pub(crate) fn chunk_of(batch: &RecordBatch) -> Chunk {
    Chunk { rows: batch.num_rows(), arrays: batch.columns().to_vec(), lines: None }
}

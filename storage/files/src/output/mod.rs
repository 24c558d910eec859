//! Writes a job's rows.

mod cells;
mod file;
mod format;
mod lines;
mod parquet;
mod rare;
mod style;
mod table;
mod times;

use std::collections::HashSet;
use std::io::Write;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use markhive_types::Result;

pub use file::{write_file, write_text_file};
pub use format::Format;
pub use lines::JsonLines;
use style::Style;

/// Rows that are encoded at once, so that their bytes stay in the cache.
const SLICE_ROWS: usize = 4096;

/// Turns rows into bytes. Only [`encode`] writes them, so that a closed pipe is the same error in every format.
trait Encoder {
    fn push(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()>;

    /// Gives up rows that it has held back for too long. It is called after each batch, even an empty one.
    fn hurry(&mut self, _out: &mut Vec<u8>) {}

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()>;
}

/// Writes the batches as they come, and returns the number of rows.
pub fn write(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    schema: SchemaRef,
    format: Format,
    mut to: impl Write + Send,
) -> Result<u64> {
    encode(batches, encoder(&schema, format, b',')?, &mut to)
}

/// Writes CSV with a `'` before any text that a spreadsheet would run as a formula.
pub fn write_for_spreadsheets(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    schema: &Schema,
    mut to: impl Write,
) -> Result<u64> {
    encode(batches, Box::new(lines::CsvLines::for_spreadsheets(schema)), &mut to)
}

/// Writes one JSON array, with an array of cells for each row.
pub fn write_json_arrays(batches: impl Iterator<Item = Result<RecordBatch>>, mut to: impl Write) -> Result<u64> {
    encode(batches, Box::new(lines::JsonArrays::default()), &mut to)
}

fn encoder(schema: &SchemaRef, format: Format, separator: u8) -> Result<Box<dyn Encoder>> {
    Ok(match format {
        Format::Table => Box::new(table::Aligned::new(schema, Style::Table)),
        Format::ExactTable => Box::new(table::Aligned::new(schema, Style::ExactTable)),
        Format::Csv => Box::new(lines::CsvLines::new(schema, separator)),
        Format::Jsonl => Box::new(JsonLines::new(schema, None)),
        Format::Parquet => Box::new(parquet::Parquet::new(&with_unique_names(schema))?),
    })
}

/// Readers of JSON and Parquet find a column by its name, so a second `a` becomes `a_2`.
fn with_unique_names(schema: &Schema) -> Schema {
    let mut taken: HashSet<_> = schema.fields().iter().map(|field| field.name().clone()).collect();
    let mut seen = HashSet::new();
    let fields = schema.fields().iter().map(|field| {
        if seen.insert(field.name()) {
            return field.as_ref().clone();
        }
        let free = (2u64..).map(|number| format!("{}_{number}", field.name())).find(|name| taken.insert(name.clone()));
        field.as_ref().clone().with_name(free.expect("there are more numbers than columns"))
    });
    Schema::new(fields.collect::<Vec<_>>())
}

fn encode(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    mut encoder: Box<dyn Encoder>,
    to: &mut impl Write,
) -> Result<u64> {
    let (mut rows, mut out) = (0, Vec::new());
    for batch in batches {
        let batch = batch?;
        for first in (0..batch.num_rows()).step_by(SLICE_ROWS) {
            encoder.push(&batch.slice(first, SLICE_ROWS.min(batch.num_rows() - first)), &mut out)?;
            to.write_all(&out)?;
            out.clear();
        }
        encoder.hurry(&mut out);
        to.write_all(&out)?;
        out.clear();
        rows += batch.num_rows() as u64;
    }
    encoder.finish(&mut out)?;
    to.write_all(&out)?;
    to.flush()?;
    Ok(rows)
}

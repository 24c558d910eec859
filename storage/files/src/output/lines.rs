//! CSV and JSON Lines, which differ only in how cells are spelled and what stands between them.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use markhive_types::Result;

use super::Encoder;
use super::cells::{Spellings, columns};
use super::style::Style;

pub struct Lines {
    style: Style,
    /// Empty once it has been written.
    header: Vec<u8>,
    /// The JSON key before each column's cell.
    keys: Vec<Vec<u8>>,
    spellings: Vec<Spellings>,
}

impl Lines {
    pub fn csv(schema: &Schema, separator: u8) -> Self {
        let style = Style::Csv { separator };
        let mut header = spelled_names(schema, style).join(&separator);
        header.push(b'\n');
        Self { style, header, keys: Vec::new(), spellings: Vec::new() }
    }

    pub fn json(schema: &Schema) -> Self {
        Self { style: Style::Json, header: Vec::new(), keys: spelled_names(schema, Style::Json), spellings: Vec::new() }
    }
}

fn spelled_names(schema: &Schema, style: Style) -> Vec<Vec<u8>> {
    let names = schema.fields().iter().map(|field| {
        let mut name = Vec::new();
        style.text(field.name(), &mut name);
        name
    });
    names.collect()
}

impl Encoder for Lines {
    fn push(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let mut columns = columns(batch, self.style, &mut self.spellings)?;
        out.append(&mut self.header);
        for row in 0..batch.num_rows() {
            let start = out.len();
            if let Style::Csv { separator } = self.style {
                for (position, column) in columns.iter_mut().enumerate() {
                    if position > 0 {
                        out.push(separator);
                    }
                    column.spell(row, out);
                }
                // Most readers would skip an empty line.
                if out.len() == start {
                    out.extend_from_slice(b"\"\"");
                }
            } else {
                out.push(b'{');
                for (position, (column, key)) in columns.iter_mut().zip(&self.keys).enumerate() {
                    if position > 0 {
                        out.push(b',');
                    }
                    out.extend_from_slice(key);
                    out.push(b':');
                    column.spell(row, out);
                }
                out.push(b'}');
            }
            out.push(b'\n');
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        out.append(&mut self.header);
        Ok(())
    }
}

//! CSV and JSON Lines.

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use markhive_types::Result;

use super::cells::{Spellings, columns};
use super::style::Style;
use super::{Encoder, with_unique_names};

pub struct CsvLines {
    separator: u8,
    style: Style,
    /// Empty once it has been written.
    header: Vec<u8>,
    spellings: Vec<Spellings>,
}

impl CsvLines {
    pub fn new(schema: &Schema, separator: u8) -> Self {
        Self::in_style(schema, separator, Style::Csv { separator })
    }

    pub fn for_spreadsheets(schema: &Schema) -> Self {
        Self::in_style(schema, b',', Style::Spreadsheet)
    }

    fn in_style(schema: &Schema, separator: u8, style: Style) -> Self {
        let names = schema.fields().iter().map(|field| spelled(field.name(), style));
        let mut header = names.collect::<Vec<_>>().join(&separator);
        header.push(b'\n');
        Self { separator, style, header, spellings: Vec::new() }
    }
}

fn spelled(text: &str, style: Style) -> Vec<u8> {
    let mut spelled = Vec::new();
    style.text(text, &mut spelled);
    spelled
}

impl Encoder for CsvLines {
    fn push(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let mut columns = columns(batch, self.style, &mut self.spellings)?;
        out.append(&mut self.header);
        for row in 0..batch.num_rows() {
            let start = out.len();
            for (position, column) in columns.iter_mut().enumerate() {
                if position > 0 {
                    out.push(self.separator);
                }
                column.spell(row, out);
            }
            // Most readers would skip an empty line.
            if out.len() == start {
                out.extend_from_slice(b"\"\"");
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

/// Spells rows as JSON objects, one on each line.
pub struct JsonLines {
    opening: Vec<u8>,
    /// All that stands before each column's cell.
    keys: Vec<Vec<u8>>,
    spellings: Vec<Spellings>,
}

impl JsonLines {
    /// Every line begins with the `label`, which is a key and its text.
    pub fn new(schema: &Schema, label: Option<(&str, &str)>) -> Self {
        let key = |name: &str| [spelled(name, Style::Json), vec![b':']].concat();
        let mut opening = vec![b'{'];
        opening.extend(label.iter().flat_map(|(name, text)| [key(name), spelled(text, Style::Json)].concat()));
        let schema = with_unique_names(schema);
        let keys = schema.fields().iter().enumerate().map(|(position, field)| {
            let comma = if position > 0 || label.is_some() { vec![b','] } else { Vec::new() };
            [comma, key(field.name())].concat()
        });
        Self { opening, keys: keys.collect(), spellings: Vec::new() }
    }

    /// Adds a line to `out` for each row, and tells `ended` where it ends.
    pub fn spell(&mut self, batch: &RecordBatch, out: &mut Vec<u8>, mut ended: impl FnMut(usize)) -> Result<()> {
        let mut columns = columns(batch, Style::Json, &mut self.spellings)?;
        for row in 0..batch.num_rows() {
            out.extend_from_slice(&self.opening);
            for (column, key) in columns.iter_mut().zip(&self.keys) {
                out.extend_from_slice(key);
                column.spell(row, out);
            }
            out.extend_from_slice(b"}\n");
            ended(out.len());
        }
        Ok(())
    }
}

impl Encoder for JsonLines {
    fn push(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        self.spell(batch, out, |_| {})
    }

    fn finish(&mut self, _out: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}

/// Spells all the rows as one JSON array of arrays.
#[derive(Default)]
pub struct JsonArrays {
    has_begun: bool,
    spellings: Vec<Spellings>,
}

impl Encoder for JsonArrays {
    fn push(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let mut columns = columns(batch, Style::Json, &mut self.spellings)?;
        for row in 0..batch.num_rows() {
            out.extend_from_slice(if std::mem::replace(&mut self.has_begun, true) { b",[" } else { b"[[" });
            for (position, column) in columns.iter_mut().enumerate() {
                out.extend((position > 0).then_some(b','));
                column.spell(row, out);
            }
            out.push(b']');
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(if self.has_begun { "]" } else { "[]" }.as_bytes());
        Ok(())
    }
}

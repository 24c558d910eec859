//! Aligned columns, for people to read.

use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use markhive_types::Result;
use unicode_width::UnicodeWidthStr;

use super::Encoder;
use super::cells::{Spellings, columns};
use super::style::Style;

/// The rows that are held back to set the widths. A wider cell after them widens its column from there on.
const MEASURED_ROWS: usize = 1000;
/// How long fewer rows wait for more, if the job is slow.
const PATIENCE: Duration = Duration::from_millis(500);
/// A cell wider than this sticks out, so that one long value does not pad every row.
const WIDEST: usize = 100;
const GAP: usize = 2;

pub struct Aligned {
    style: Style,
    is_numeric: Vec<bool>,
    widths: Vec<usize>,
    /// Lines that are measured and not yet written, beginning with the header.
    held: Vec<Vec<String>>,
    rows_seen: usize,
    first_seen: Option<Instant>,
    spellings: Vec<Spellings>,
}

impl Aligned {
    pub fn new(schema: &Schema, style: Style) -> Self {
        let fields = schema.fields();
        let mut table = Self {
            style,
            is_numeric: fields.iter().map(|field| field.data_type().is_numeric()).collect(),
            widths: vec![0; fields.len()],
            held: Vec::new(),
            rows_seen: 0,
            first_seen: None,
            spellings: Vec::new(),
        };
        table.hold(fields.iter().map(|field| spelled(|out| style.text(field.name(), out))).collect());
        table
    }

    fn hold(&mut self, row: Vec<String>) {
        if !row.iter().any(|cell| cell.contains('\n')) {
            return self.hold_line(row);
        }
        let mut cells: Vec<_> = row.iter().map(|cell| cell.lines().peekable()).collect();
        while cells.iter_mut().any(|lines| lines.peek().is_some()) {
            self.hold_line(cells.iter_mut().map(|lines| lines.next().unwrap_or_default().to_owned()).collect());
        }
    }

    fn hold_line(&mut self, row: Vec<String>) {
        for (width, cell) in self.widths.iter_mut().zip(&row) {
            *width = cell.width().min(WIDEST).max(*width);
        }
        self.held.push(row);
    }

    fn release(&mut self, out: &mut Vec<u8>) {
        for row in self.held.drain(..) {
            // Spaces are owed until text follows them, so that no line ends in any.
            let mut owed = 0;
            for ((cell, width), &is_numeric) in row.iter().zip(&self.widths).zip(&self.is_numeric) {
                let padding = width.saturating_sub(cell.width());
                let (before, after) = if is_numeric { (padding, 0) } else { (0, padding) };
                owed += before;
                if !cell.is_empty() {
                    out.resize(out.len() + std::mem::take(&mut owed), b' ');
                    out.extend_from_slice(cell.as_bytes());
                }
                owed += after + GAP;
            }
            out.push(b'\n');
        }
    }
}

fn spelled(spell: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut bytes = Vec::new();
    spell(&mut bytes);
    String::from_utf8(bytes).expect("cells are spelled in UTF-8")
}

impl Encoder for Aligned {
    fn push(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let mut columns = columns(batch, self.style, &mut self.spellings)?;
        let spell_row = |row| columns.iter_mut().map(|column| spelled(|out| column.spell(row, out))).collect();
        let rows: Vec<_> = (0..batch.num_rows()).map(spell_row).collect();
        rows.into_iter().for_each(|row| self.hold(row));
        self.rows_seen += batch.num_rows();
        self.first_seen.get_or_insert_with(Instant::now);
        if self.rows_seen >= MEASURED_ROWS {
            self.release(out);
        }
        Ok(())
    }

    fn hurry(&mut self, out: &mut Vec<u8>) {
        if self.first_seen.is_some_and(|first| first.elapsed() >= PATIENCE) {
            self.release(out);
        }
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.release(out);
        Ok(())
    }
}

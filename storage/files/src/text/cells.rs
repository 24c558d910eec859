//! Gathers rows of text into bounded chunks.

use arrow::array::{ArrayBuilder, StringBuilder};
use markhive_types::Result;

use crate::reader::{Chunk, Chunks};

/// A chunk ends with the row that takes it past this many bytes.
const CHUNK_BYTES: usize = 4 << 20;

pub struct Cells {
    columns: Vec<(usize, StringBuilder)>,
    lines: Vec<u64>,
    bytes: usize,
}

impl Cells {
    fn new(wanted: &[usize]) -> Self {
        let columns = wanted.iter().map(|&column| (column, StringBuilder::with_capacity(0, 0))).collect();
        Self { columns, lines: Vec::new(), bytes: 0 }
    }

    /// Adds a row, asking `cell` for each wanted column.
    pub fn push<'a>(&mut self, line: u64, cell: impl Fn(usize) -> &'a str) {
        for (column, builder) in &mut self.columns {
            let cell = cell(*column);
            self.bytes += cell.len();
            builder.append_value(cell);
        }
        self.lines.push(line);
    }

    fn finish(mut self) -> Option<Chunk> {
        let arrays = self.columns.iter_mut().map(|(_, builder)| ArrayBuilder::finish(builder)).collect();
        (!self.lines.is_empty()).then_some(Chunk { rows: self.lines.len(), arrays, lines: Some(self.lines) })
    }
}

/// `add_row` pushes at most one row, and returns false at the end of the file.
pub fn chunks(
    wanted: Vec<usize>,
    most_rows: usize,
    mut add_row: impl FnMut(&mut Cells) -> Result<bool> + Send + 'static,
) -> Chunks {
    let mut next_chunk = move || {
        let mut cells = Cells::new(&wanted);
        while cells.lines.len() < most_rows && cells.bytes < CHUNK_BYTES && add_row(&mut cells)? {}
        Ok(cells.finish())
    };
    Box::new(std::iter::from_fn(move || next_chunk().transpose()))
}

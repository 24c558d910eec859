//! Stretches of a dataset's rows, in one form whatever their file's format.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use arrow::util::display::{ArrayFormatter, FormatOptions, array_value_to_string};
use markhive_types::{Error, Result};

use super::inputs::Input;
use super::stored::cast;
use crate::batch::labels::floats_as_text;
use crate::reader::{Key, Piece};
use crate::text::cells::{CellColumn, Cells, Span};

/// A part whose text has not been split yet.
pub struct Unread {
    input: usize,
    file: Arc<str>,
    keys: Arc<[Key]>,
    wanted: Arc<[usize]>,
    first_row: u64,
    piece: Piece,
}

pub struct Part {
    /// The file's place among the inputs.
    pub input: usize,
    pub keys: Vec<Key>,
    /// The rows of a text file. Of a binary file it holds only their numbers, as lines.
    pub cells: Cells,
    /// The columns that were read from a binary file.
    arrays: Option<Vec<Option<ArrayRef>>>,
}

pub enum Column<'a> {
    Cells(&'a [u8], &'a CellColumn),
    Array(&'a ArrayRef),
}

/// A file's columns, and its parts.
pub struct FileParts {
    pub keys: Arc<[Key]>,
    pub has_header: bool,
    pub has_row_names: bool,
    pub has_semicolons: bool,
    pub parts: Box<dyn Iterator<Item = Result<Unread>> + Send>,
}

impl FileParts {
    /// `wanted` chooses the columns to decode, in rising order.
    pub fn open(input: usize, source: &Input, wanted: impl Fn(&[Key]) -> Vec<usize>) -> Result<Self> {
        let (table, file) = (source.open()?, source.name.clone());
        let (keys, has_header): (Arc<[Key]>, _) = (table.keys().into(), table.has_header());
        let (has_row_names, has_semicolons) = (table.has_row_names(), table.has_semicolons());
        let (shared_keys, wanted, mut next_row) = (keys.clone(), Arc::<[usize]>::from(wanted(&keys)), 1);
        let parts = table.into_pieces(wanted.to_vec()).map(move |piece| {
            let (piece, first_row) = (piece.map_err(|error| error.in_file(&file))?, next_row);
            if let Piece::Decoded(chunk) = &piece {
                next_row += chunk.rows as u64;
            }
            Ok(Unread {
                input,
                file: file.clone(),
                keys: shared_keys.clone(),
                wanted: wanted.clone(),
                first_row,
                piece,
            })
        });
        Ok(Self { keys, has_header, has_row_names, has_semicolons, parts: Box::new(parts) })
    }
}

/// The parts of each file in turn.
pub fn all_parts(
    inputs: Vec<(usize, Input)>,
    wanted: impl Fn(&[Key]) -> Vec<usize> + Send,
) -> impl Iterator<Item = Result<Unread>> + Send {
    inputs.into_iter().flat_map(move |(number, input)| match FileParts::open(number, &input, &wanted) {
        Ok(file) => file.parts,
        Err(error) => Box::new(std::iter::once(Err(error))),
    })
}

impl Unread {
    pub fn read(self) -> Result<Part> {
        let Self { input, file, keys, wanted, first_row, piece } = self;
        match piece {
            Piece::Text(split) => {
                let cells = split().map_err(|error| error.in_file(file))?;
                Ok(Part { input, ..Part::of_text(&keys, cells) })
            }
            Piece::Decoded(chunk) => {
                let mut arrays = vec![None; keys.len()];
                wanted.iter().zip(chunk.arrays).for_each(|(&column, array)| arrays[column] = Some(array));
                let cells = Cells { lines: (first_row..).take(chunk.rows).collect(), ..Cells::default() };
                Ok(Part { input, keys: keys.to_vec(), cells, arrays: Some(arrays) })
            }
        }
    }
}

impl Part {
    /// Some rows of the only file, which has these keys before any that the rows bring.
    pub fn of_text(keys: &[Key], cells: Cells) -> Self {
        Self { input: 0, keys: [keys, &cells.late_keys].concat(), cells, arrays: None }
    }

    pub fn rows(&self) -> usize {
        self.cells.lines.len()
    }

    pub fn column(&self, column: usize) -> Option<Column<'_>> {
        match &self.arrays {
            Some(arrays) => arrays[column].as_ref().map(Column::Array),
            None => Some(Column::Cells(&self.cells.text, &self.cells.columns[column])),
        }
    }

    /// The row as its file has it, or else its values with commas between them.
    pub fn written(&self, row: usize) -> Vec<u8> {
        let Some(arrays) = &self.arrays else {
            let written = &self.cells.text[self.cells.rows[row].range()];
            return written.strip_suffix(b"\r").unwrap_or(written).to_vec();
        };
        let values = arrays.iter().flatten().map(|array| array_value_to_string(array, row).unwrap_or_default());
        values.collect::<Vec<_>>().join(",").into_bytes()
    }
}

/// An array as cells of text, so that one set of rules turns any type into any other.
pub fn as_cells(array: &dyn Array) -> Result<(Vec<u8>, CellColumn)> {
    let strings = match array.data_type() {
        DataType::Float32 => floats_as_text(array.as_primitive::<Float32Type>()),
        DataType::Float64 => floats_as_text(array.as_primitive::<Float64Type>()),
        kind if kind.is_nested() => {
            let formatter = ArrayFormatter::try_new(array, &FormatOptions::new()).map_err(Error::invalid)?;
            let values = (0..array.len()).map(|row| array.is_valid(row).then(|| formatter.value(row).to_string()));
            Arc::new(values.collect::<StringArray>())
        }
        _ => cast(array, &DataType::Utf8)?,
    };
    // The first byte keeps an empty string apart from null.
    let mut text = vec![b' '];
    let spans = strings.as_string::<i32>().iter().map(|cell| {
        cell.map_or(Span::NULL, |cell| {
            text.extend_from_slice(cell.as_bytes());
            Span::new(text.len() - cell.len()..text.len())
        })
    });
    let spans = spans.collect();
    Ok((text, CellColumn { spans, has_strings: false }))
}

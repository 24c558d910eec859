//! An open file of any format: its columns, and then its rows.

mod given;

use std::path::Path;
use std::sync::Arc;

use markhive_types::{Context, Error, FileBytes, Result, suggestion};

use crate::batch::{Batch, Origin};
use crate::reader::{Chunk, EmptyRows, Key, Opened, Piece, Pieces, check_width};
use crate::source::{Kind, Source};
use crate::text::JsonOptions;
use crate::{binary, text};

/// The most rows in a batch.
const BATCH_ROWS: usize = 32 << 10;
/// The most cells in a batch, so that a wide file has shorter ones.
const BATCH_CELLS: usize = 512 << 10;

/// A user's file of rows: delimited text, JSON, Parquet, Arrow or `.npy`, plain or in gzip or zstd.
pub struct Table {
    name: String,
    opened: Opened,
}

impl Table {
    /// Reads as far as the column names. `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_in(path, &Context::default())
    }

    /// The same, but the path may be that of a file which the context holds.
    pub fn open_in(path: &Path, context: &Context) -> Result<Self> {
        context.permit(path)?;
        Self::open_as(path, context.file(path), name_of(path), &JsonOptions::default())
    }

    pub(crate) fn open_as(path: &Path, held: Option<FileBytes>, name: String, json: &JsonOptions) -> Result<Self> {
        let opened = Source::open(path, held).and_then(|source| open_by_kind(source, &name, json));
        let opened = opened.map_err(|error| error.in_file(&name))?;
        Ok(Self { name, opened })
    }

    /// What messages call the file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The names, trimmed. An unnamed column has an empty one.
    pub fn columns(&self) -> &[String] {
        &self.opened.columns
    }

    /// False for `.npy`, and for text whose first row is all numbers, or has times and numbers like the rows below.
    pub fn has_header(&self) -> bool {
        self.opened.has_header
    }

    pub(crate) fn has_row_names(&self) -> bool {
        self.opened.has_row_names
    }

    pub(crate) fn has_semicolons(&self) -> bool {
        self.opened.has_semicolons
    }

    /// The first row of a text file that seems to have no header.
    pub fn first_row(&self) -> Option<&[String]> {
        self.opened.reader.first_row().filter(|_| !self.opened.has_header)
    }

    /// For a caller who knows that a first row of numbers holds names. Does nothing to other files.
    pub fn take_first_row_as_header(&mut self) {
        if !self.opened.has_header
            && let Some(names) = self.opened.reader.take_first_row()
        {
            self.opened.columns = names;
            self.opened.has_header = true;
        }
    }

    /// For a caller who counts rows as steps: a line of separators alone, between rows of data, is then a row of
    /// empty cells and is not skipped.
    pub fn keep_empty_rows(&mut self) {
        self.opened.reader.keep_empty_rows(EmptyRows::All);
    }

    /// For a caller who has been told that there is no header. One that plainly is there is still passed over.
    pub(crate) fn name_all_columns(&mut self, names: &[String]) -> Result<()> {
        if !self.columns().iter().zip(names).all(|(found, given)| found.eq_ignore_ascii_case(given.trim())) {
            self.opened.reader.doubt_header();
        }
        self.name_columns(names)
    }

    pub(crate) fn keys(&self) -> Vec<Key> {
        let levels = self.opened.levels.iter().copied().chain(std::iter::repeat(0));
        self.columns().iter().zip(levels).map(|(name, level)| Key { name: name.clone(), level }).collect()
    }

    /// The rows without any empty ones, for a caller who splits text in parallel. `wanted` is in rising order.
    pub(crate) fn into_pieces(mut self, wanted: Vec<usize>) -> Pieces {
        self.opened.reader.keep_empty_rows(EmptyRows::None);
        let most_rows = most_rows(&wanted);
        self.opened.reader.read(wanted, most_rows)
    }

    /// For a caller who has opened only the start of some text, and reads the rest as it arrives.
    pub(crate) fn line_reader(&mut self) -> Option<text::LineReader> {
        self.opened.reader.keep_empty_rows(EmptyRows::None);
        self.opened.reader.line_reader()
    }

    /// Names the columns of a headerless file.
    pub fn name_columns(&mut self, names: &[String]) -> Result<()> {
        let (given, columns) = (names.len(), self.columns().len());
        if given != columns {
            let cause = format!("the number of names given is {given}, but the number of columns is {columns}");
            return Err(Error::invalid(cause).fix("give one name for each column").in_file(&self.name));
        }
        self.opened.columns = names.iter().map(|name| name.trim().to_owned()).collect();
        Ok(())
    }

    /// The column with exactly this name, or else with this name in any letter case.
    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        let name = name.trim();
        let positions = |fits: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..self.columns().len()).filter(|&column| fits(&self.columns()[column])).collect()
        };
        let mut found = positions(&|column| column == name);
        if found.is_empty() {
            let folded = name.to_lowercase();
            found = positions(&|column| column.to_lowercase() == folded);
        }
        if let [first, second, ..] = found[..] {
            let cause = format!("both column {} and column {} are named `{name:.60}`", first + 1, second + 1);
            return Err(Error::invalid(cause).fix("rename one of them").in_file(&self.name));
        }
        Ok(found.pop())
    }

    /// As [`Table::find`], but a missing column is an error.
    pub fn require(&self, name: &str) -> Result<usize> {
        self.find(name)?.ok_or_else(|| {
            let named: Vec<_> = self.columns().iter().filter(|column| !column.is_empty()).collect();
            let fix =
                if named.is_empty() { "add a header of column names".to_owned() } else { suggestion(name, named) };
            Error::invalid(format!("there is no column `{name:.60}`")).fix(fix).in_file(&self.name)
        })
    }

    /// The number of rows, if the format states it.
    pub fn rows(&self) -> Option<u64> {
        self.opened.rows
    }

    /// Reads these columns, in the file's order of rows.
    pub fn read(self, wanted: &[usize]) -> Result<Batches> {
        let Opened { columns, decimal_comma, reader, .. } = self.opened;
        if let Some(column) = wanted.iter().find(|&&column| column >= columns.len()) {
            return Err(Error::invalid(format!("there is no column {}", column + 1)).in_file(&self.name));
        }
        let mut wanted = wanted.to_vec();
        wanted.sort_unstable();
        wanted.dedup();
        let pieces = reader.read(wanted.clone(), most_rows(&wanted));
        let origin = Arc::new(Origin { file: self.name, columns, wanted, decimal_comma });
        Ok(Batches { origin, pieces: Some(pieces), chunks: Vec::new().into_iter(), rows_read: 0 })
    }
}

/// What messages call the file.
pub(crate) fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}

fn most_rows(wanted: &[usize]) -> usize {
    (BATCH_CELLS / wanted.len().max(1)).min(BATCH_ROWS)
}

fn open_by_kind(source: Source, name: &str, json: &JsonOptions) -> Result<Opened> {
    let opened = match source.kind()? {
        Kind::Text => text::open(source.into_bytes(), name, json),
        Kind::Parquet => binary::parquet::open(source.into_file()?),
        Kind::ArrowFile => binary::ipc::open_file(source.into_file()?),
        Kind::ArrowStream => binary::ipc::open_stream(source.into_bytes()),
        Kind::Npy => binary::npy::open(source.into_file()?),
    }?;
    check_width(opened.columns.len())?;
    Ok(opened)
}

/// A file's rows, in batches that are bounded and never empty. It ends after its first error.
pub struct Batches {
    origin: Arc<Origin>,
    pieces: Option<Pieces>,
    /// What is left of the last piece.
    chunks: std::vec::IntoIter<Chunk>,
    rows_read: u64,
}

impl Iterator for Batches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        let Origin { file, wanted, .. } = &*self.origin;
        let chunk = loop {
            if let Some(chunk) = self.chunks.next() {
                break chunk;
            }
            let mut pieces = self.pieces.take()?;
            let chunks = pieces.next()?.and_then(|piece| match piece {
                Piece::Decoded(chunk) => Ok(vec![chunk]),
                Piece::Text(split) => split()?.into_chunks(wanted, most_rows(wanted), file),
            });
            match chunks {
                Ok(chunks) => (self.chunks, self.pieces) = (chunks.into_iter(), Some(pieces)),
                Err(error) => return Some(Err(error.in_file(file))),
            }
        };
        let first_row = self.rows_read + 1;
        self.rows_read += chunk.rows as u64;
        Some(Ok(Batch::new(self.origin.clone(), chunk, first_row)))
    }
}

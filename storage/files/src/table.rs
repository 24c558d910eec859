//! An open file of any format: its columns, and then its rows.

use std::path::Path;
use std::sync::Arc;

use markhive_types::{Error, Result, suggestion};

use crate::batch::{Batch, Origin};
use crate::reader::{Chunks, Opened, check_width};
use crate::source::{Kind, Source};
use crate::{binary, text};

/// The most rows in a batch.
const BATCH_ROWS: usize = 32 << 10;
/// The most cells in a batch, so that a wide file has shorter ones.
const BATCH_CELLS: usize = 512 << 10;

/// A user's file of rows: delimited text, JSON Lines, Parquet, Arrow or `.npy`, plain or in gzip or zstd.
pub struct Table {
    name: String,
    opened: Opened,
}

impl Table {
    /// Reads as far as the column names. `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let name = if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() };
        let opened = open_by_kind(path, &name).map_err(|error| error.in_file(&name))?;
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

    /// False for `.npy`, and for text whose first row is all numbers.
    pub fn has_header(&self) -> bool {
        self.opened.has_header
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
        self.opened.reader.keep_empty_rows();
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
        let most_rows = (BATCH_CELLS / wanted.len().max(1)).min(BATCH_ROWS);
        let chunks = reader.read(wanted.clone(), most_rows);
        let origin = Arc::new(Origin { file: self.name, columns, wanted, decimal_comma });
        Ok(Batches { origin, chunks: Some(chunks), rows_read: 0 })
    }
}

fn open_by_kind(path: &Path, name: &str) -> Result<Opened> {
    let source = Source::open(path)?;
    let opened = match source.kind()? {
        Kind::Text => text::open(source.into_bytes(), name),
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
    chunks: Option<Chunks>,
    rows_read: u64,
}

impl Iterator for Batches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut chunks = self.chunks.take()?;
        let chunk = match chunks.next()? {
            Ok(chunk) => chunk,
            Err(error) => return Some(Err(error.in_file(&self.origin.file))),
        };
        self.chunks = Some(chunks);
        let first_row = self.rows_read + 1;
        self.rows_read += chunk.rows as u64;
        Some(Ok(Batch::new(self.origin.clone(), chunk, first_row)))
    }
}

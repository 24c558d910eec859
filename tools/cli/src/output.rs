//! Where rows go.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use markhive::{Error, Format, Result, Rows};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// table, csv, jsonl or parquet [default: table, or by the file's extension]
    #[arg(long)]
    pub format: Option<Format>,
    /// Write to a file, not to standard output
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl Output {
    pub fn write(&self, rows: Rows) -> Result<u64> {
        write_rows(rows, self.format, self.output.as_deref())
    }

    /// For a user's own values, which a table must not round as it does probabilities.
    pub fn exact(self) -> Self {
        let is_table = self.format.map_or(!self.is_file(), |format| format == Format::Table);
        Self { format: if is_table { Some(Format::ExactTable) } else { self.format }, ..self }
    }

    pub fn is_file(&self) -> bool {
        file(self.output.as_deref()).is_some()
    }

    /// Whether JSON Lines are asked for, by name or by the file's extension.
    pub fn is_jsonl(&self) -> bool {
        matches!(self.format.or_else(|| Format::of_path(self.output.as_deref()?)), Some(Format::Jsonl))
    }

    pub fn write_text(&self, text: &str) -> Result<()> {
        match file(self.output.as_deref()) {
            Some(path) => markhive::write_text_file(text, path),
            None => Ok(std::io::stdout().write_all(text.as_bytes())?),
        }
    }
}

/// Refuses to write over one of an archive's own files.
pub fn spare_archive(archive: &Path, path: Option<&Path>) -> Result<()> {
    let existing = path.and_then(|path| path.canonicalize().ok());
    match existing.filter(|path| path.parent() == archive.canonicalize().ok().as_deref()) {
        Some(path) => Err(Error::invalid("this file is in the archive").fix("write elsewhere").in_file(path.display())),
        None => Ok(()),
    }
}

fn file(path: Option<&Path>) -> Option<&Path> {
    path.filter(|&path| path != "-")
}

/// Writes to `path`, or to standard output if there is none or it is `-`.
pub fn write_rows(rows: Rows, format: Option<Format>, path: Option<&Path>) -> Result<u64> {
    let schema = rows.schema();
    match file(path) {
        Some(path) => markhive::write_file(rows, schema, format, path),
        None => markhive::write(rows, schema, format.unwrap_or(Format::Table), std::io::stdout()),
    }
}

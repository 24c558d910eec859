//! Where rows go.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
pub use markhive::spare_archive;
use markhive::{Format, Result, Rows, write_rows};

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
    #[cfg(feature = "sql")]
    pub fn exact(self) -> Self {
        let is_table = self.format.map_or(!self.is_file(), |format| format == Format::Table);
        Self { format: if is_table { Some(Format::ExactTable) } else { self.format }, ..self }
    }

    #[cfg(feature = "sql")]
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

fn file(path: Option<&Path>) -> Option<&Path> {
    path.filter(|&path| path != "-")
}

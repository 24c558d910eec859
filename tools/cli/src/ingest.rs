//! `markhive ingest`.

use std::path::PathBuf;

use clap::Args;
use markhive::{ColumnType, Error, IngestOptions, ReadOptions, Result, TimeColumn, messages};

use crate::input::Keys;
use crate::writing::Mode;
use crate::{Shell, Target};

const EXAMPLES: &str = "\
Examples:
  markhive ingest city.hive quotes 'stocks/*.csv' --entity-column Name
  markhive ingest city.hive news feed.txt --columns id,time,text --text text";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Ingest {
    #[command(flatten)]
    target: Target,
    /// CSV, TSV, JSON, JSON Lines, Parquet or Arrow files, or globs; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    /// Store rows that have no time, in the order they are read
    #[arg(long, conflicts_with = "time_column", help_heading = "Storing")]
    table: bool,
    /// Index this column's words for text_match; may be repeated
    #[arg(long, value_name = "COLUMN", help_heading = "Storing")]
    text: Vec<String>,
    #[command(flatten, next_help_heading = "Storing")]
    mode: Mode,
    /// Append files even if the stream has already taken them in
    #[arg(long, help_heading = "Storing")]
    again: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Reading")]
struct Reading {
    /// The column that names each row's entity [default: `entity`, or else all rows are one entity]
    #[arg(long, value_name = "COLUMN")]
    entity_column: Option<String>,
    /// The column of times [default: found by its name and values]
    #[arg(long, value_name = "COLUMN")]
    time_column: Option<String>,
    #[command(flatten)]
    keys: Keys,
    /// Set a column's type: text, integer, float, boolean, date, time or timestamp; may be repeated
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = typed_column)]
    types: Vec<(String, ColumnType)>,
    /// Name the columns of files that have no header
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// Where the rows are in nested JSON, as in data.items; * stands for every key
    #[arg(long, value_name = "PATH")]
    records: Option<String>,
    /// Add a column with the name of each row's file
    #[arg(long, value_name = "COLUMN")]
    filename: Option<String>,
    /// Write bad rows here and go on, where the first would stop the load
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
}

pub fn typed_column(text: &str) -> Result<(String, ColumnType)> {
    let (column, kind) =
        text.rsplit_once('=').ok_or_else(|| Error::invalid("there is no `=`").fix("write it as price=float"))?;
    Ok((column.to_owned(), kind.parse()?))
}

impl From<Reading> for ReadOptions {
    fn from(reading: Reading) -> Self {
        Self {
            types: reading.types,
            columns: reading.columns,
            records: reading.records,
            filename: reading.filename,
            tz: reading.keys.tz,
            time_format: reading.keys.time_format,
            time: reading.time_column.map_or(TimeColumn::None, TimeColumn::Named),
            entity_column: reading.entity_column,
            entity_from: reading.keys.entity_from,
            rejects: reading.rejects,
            ..Self::default()
        }
    }
}

impl Ingest {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let Self { target, files, reading, table, text, mode, again } = self;
        let options = IngestOptions { files, read: reading.into(), table, text, mode: mode.into(), again };
        let ingested = shell.archive(&target.archive).ingest(&target.stream, &options)?;
        messages::ingested(&target.stream, &ingested, &options).iter().for_each(|line| shell.console.say(line));
        Ok(())
    }
}

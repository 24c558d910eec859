//! `markhive watch`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use markhive::{ColumnType, Duration, Pace, Result, Results, Rules, Source, SourceOptions, Tz, WatchOptions};

use crate::Shell;
use crate::ingest::typed_column;
use crate::sql::interrupt;

const EXAMPLES: &str = "\
Examples:
  echo 'SELECT RSTREAM(k, count(*) AS n) FROM s [RANGE 1m SLIDE 1m] GROUP BY k;' > counts.sql
  sensors | markhive watch counts.sql --source s=- --lateness 2s
  markhive watch counts.sql --source s=log.csv --follow --archive site.hive
  markhive watch counts.sql --archive site.hive --replay";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Watch {
    /// The file of statements [default with --archive: none, but a node runs its portal's queries]
    #[arg(required_unless_present = "archive", required_if_eq("replay", "true"))]
    rules: Option<PathBuf>,
    /// A stream for the rules to read: a file, a glob, a pipe, or - for standard input; may be repeated
    #[arg(long, value_name = "NAME=FILE")]
    source: Vec<Source>,
    /// Wait at the end of each file for more rows
    #[arg(long)]
    follow: bool,
    /// Print a named statement's results too; may be repeated
    #[arg(long, value_name = "NAME")]
    print: Vec<String>,
    /// Wait for rows that are up to this far behind their source's newest [default: none]
    #[arg(long, value_name = "DURATION", help_heading = "Event time")]
    lateness: Option<Duration>,
    /// Keep later rows here, as JSON Lines
    #[arg(long, value_name = "FILE", help_heading = "Event time")]
    late: Option<PathBuf>,
    /// What moves time on while a source is quiet; auto is the wall clock, if the rows are of the present
    #[arg(long, value_name = "auto|wall|rows", default_value = "auto", help_heading = "Event time")]
    clock: Pace,
    /// How long a quiet source holds up the others, where the wall clock is no guide [default: 5s]
    #[arg(long, value_name = "DURATION", help_heading = "Event time")]
    idle: Option<Duration>,
    /// Store the input and the state here, and resume from them
    #[arg(long, help_heading = "Storing")]
    archive: Option<PathBuf>,
    /// Close no window at the end of the input, so that a later run can go on
    #[arg(long, requires = "archive", help_heading = "Storing")]
    keep_open: bool,
    /// Drop a source's oldest stored rows when they take more than this [default: keep every row]
    #[arg(long, value_name = "SIZE", value_parser = markhive::parse_memory)]
    #[arg(requires = "archive", help_heading = "Storing")]
    retain: Option<usize>,
    /// Run the rules over the archive's streams, and change nothing
    #[arg(long, requires = "archive", help_heading = "Storing")]
    replay: bool,
    /// In a replay, carry out POST, RUN and APPEND too
    #[arg(long, requires = "replay", help_heading = "Storing")]
    actions: bool,
    /// Index this column's words for text_match; may be repeated
    #[arg(long, value_name = "COLUMN", requires = "archive", help_heading = "Storing")]
    text: Vec<String>,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Args)]
#[command(next_help_heading = "Reading (put SOURCE: before a value that is for one source)")]
#[group(skip)]
struct Reading {
    /// The column that names each row's entity [default: `entity`, or else all rows are one entity]
    #[arg(long, value_name = "COLUMN")]
    entity_column: Vec<String>,
    /// The column of times [default: found by its name and values]
    #[arg(long, value_name = "COLUMN")]
    time_column: Vec<String>,
    /// Take the entity from each file's path: the first group, or the whole match
    #[arg(long, value_name = "REGEX")]
    entity_from: Vec<String>,
    /// How the times are written, as in '%d/%m/%Y %H:%M'; or unix, unix_ms, unix_us, unix_ns or integer
    #[arg(long, value_name = "FORMAT")]
    time_format: Vec<String>,
    /// The time zone of every source, and that of times without an offset [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = markhive::parse_zone)]
    tz: Option<Tz>,
    /// Set a column's type: text, integer, float, boolean, date, time or timestamp; may be repeated
    #[arg(long = "type", value_name = "COLUMN=TYPE", value_parser = typed_column)]
    types: Vec<(String, ColumnType)>,
    /// Name the columns of files that have no header
    #[arg(long, value_name = "NAME,...")]
    columns: Vec<String>,
    /// Where the rows are in nested JSON, as in data.items; * stands for every key
    #[arg(long, value_name = "PATH")]
    records: Vec<String>,
    /// Add a column with the name of each row's file
    #[arg(long, value_name = "COLUMN")]
    filename: Vec<String>,
    /// Keep bad rows here, as CSV. Without it, one in a finished file is an error
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,
}

impl Watch {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let Self {
            rules,
            source,
            follow,
            print,
            lateness,
            late,
            clock,
            idle,
            archive,
            keep_open,
            retain,
            replay,
            actions,
            text,
            reading,
        } = self;
        let Reading {
            entity_column,
            time_column,
            entity_from,
            time_format,
            tz,
            types,
            columns,
            records,
            filename,
            rejects,
        } = reading;
        let read = SourceOptions {
            entity_column,
            time_column,
            time_format,
            types,
            columns,
            records,
            entity_from,
            filename,
            text,
            tz,
        };
        let options = WatchOptions {
            sources: source,
            read,
            follow,
            lateness,
            late,
            rejects,
            clock,
            idle,
            keep_open,
            retain: retain.map(|bytes| bytes as u64),
            replay,
            actions,
            print,
        };
        let (rules, mut out) = (rules.map_or(Ok(Rules::none()), Rules::read)?, std::io::stdout().lock());
        let print = |results: &mut Results| results.write_json(&mut out).and_then(|()| Ok(out.flush()?));
        interrupt::stop_process(shell.context.clone())?;
        match archive {
            Some(archive) => shell.archive(&archive).watch(&rules, &options, print),
            None => rules.watch(&options, &shell.context, print),
        }
        .map(drop)
    }
}

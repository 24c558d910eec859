//! What a user can say about a watch, and what one reports.

use std::path::PathBuf;
use std::str::FromStr;

use markhive_files::{ColumnType, ReadOptions, TimeColumn};
use markhive_types::time::{Duration, Tz};
use markhive_types::{Error, Result, suggestion};

/// A stream of rows that the rules can read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// What the rules call it, and the archive too.
    pub name: String,
    /// A file, a glob, a pipe, or `-` for standard input.
    pub file: PathBuf,
}

impl FromStr for Source {
    type Err = Error;

    /// Reads `NAME=FILE`.
    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('=').filter(|(name, file)| !name.is_empty() && !file.is_empty()) {
            Some((name, file)) => Ok(Self { name: name.to_owned(), file: file.into() }),
            None => Err(Error::invalid(format!("`{text}` is not NAME=FILE")).fix("write it as s=events.csv, or s=-")),
        }
    }
}

/// What moves event time on while a source is quiet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pace {
    /// The wall clock does, if the source's newest row was under a minute old when it came.
    #[default]
    Auto,
    /// The wall clock does, however old the rows are.
    Wall,
    /// Only rows do.
    Rows,
}

impl FromStr for Pace {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const NAMES: [(&str, Pace); 3] = [("auto", Pace::Auto), ("wall", Pace::Wall), ("rows", Pace::Rows)];
        NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|&(_, pace)| pace).ok_or_else(|| {
            Error::invalid(format!("`{text}` is not a clock")).fix(suggestion(text, NAMES.map(|(name, _)| name)))
        })
    }
}

/// How to read the sources, as for `ingest`. A value that begins with `SOURCE:` is for that source alone.
#[derive(Clone, Debug, Default)]
pub struct SourceOptions {
    pub entity_column: Vec<String>,
    pub time_column: Vec<String>,
    pub time_format: Vec<String>,
    pub types: Vec<(String, ColumnType)>,
    /// Names with commas between them, for a file with no header.
    pub columns: Vec<String>,
    pub records: Vec<String>,
    pub entity_from: Vec<String>,
    pub filename: Vec<String>,
    /// The columns that the archive indexes word by word.
    pub text: Vec<String>,
    pub tz: Option<Tz>,
}

/// How to run a file of rules.
#[derive(Clone, Debug, Default)]
pub struct WatchOptions {
    pub sources: Vec<Source>,
    pub read: SourceOptions,
    /// Waits at the end of each file for more rows.
    pub follow: bool,
    /// How far behind its source's newest a row may be. By default not at all.
    pub lateness: Option<Duration>,
    /// A file to keep later rows in, as JSON Lines.
    pub late: Option<PathBuf>,
    /// A CSV file to keep bad rows in.
    pub rejects: Option<PathBuf>,
    pub clock: Pace,
    /// How long a quiet source holds up the others, where the wall clock is no guide. By default 5 seconds.
    pub idle: Option<Duration>,
    /// The end of the input closes no window, so that a later run on the archive can go on.
    pub keep_open: bool,
    /// The most bytes that each source's stream may take in the archive. Its oldest rows are dropped, once a node's
    /// queries have had them. By default every row is kept.
    pub retain: Option<u64>,
    /// Reads the archive's streams, in the place of the sources' files.
    pub replay: bool,
    /// A replay carries out POST, RUN and APPEND too.
    pub actions: bool,
    /// Named statements to print, besides those that ask for it.
    pub print: Vec<String>,
}

/// What a watch did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Watched {
    /// Read from the sources, late ones included.
    pub rows: u64,
    /// Printed.
    pub results: u64,
    pub late: u64,
    pub bad: u64,
    /// The POST and RUN actions that were given up.
    pub failed: u64,
}

impl WatchOptions {
    /// The value as it applies to `source`, if it does.
    fn scoped<'a>(&self, value: &'a str, source: &Source) -> Option<&'a str> {
        let is_source = |name: &str| self.sources.iter().any(|source| source.name.eq_ignore_ascii_case(name));
        match value.split_once(':').filter(|(name, _)| is_source(name)) {
            Some((name, value)) => name.eq_ignore_ascii_case(&source.name).then_some(value),
            None => Some(value),
        }
    }

    pub(crate) fn read_options(&self, source: &Source) -> ReadOptions {
        // A value for the source itself is the shorter for it, and overrules one for all.
        let one = |values: &[String]| {
            let own = values.iter().filter_map(|given| Some((given, self.scoped(given, source)?)));
            own.max_by_key(|(given, value)| value.len() < given.len()).map(|(_, value)| value.to_owned())
        };
        let read = &self.read;
        let types = read.types.iter().filter_map(|(name, kind)| Some((self.scoped(name, source)?.to_owned(), *kind)));
        ReadOptions {
            types: types.collect(),
            columns: one(&read.columns).map(|names| names.split(',').map(str::to_owned).collect()),
            records: one(&read.records),
            filename: one(&read.filename),
            tz: read.tz,
            time_format: one(&read.time_format),
            time: one(&read.time_column).map_or(TimeColumn::Find, TimeColumn::Named),
            entity_column: one(&read.entity_column),
            entity_from: one(&read.entity_from),
            ..ReadOptions::default()
        }
    }

    pub(crate) fn text_columns(&self, source: &Source) -> Vec<String> {
        self.read.text.iter().filter_map(|name| self.scoped(name, source)).map(str::to_owned).collect()
    }

    pub(crate) fn idle(&self) -> Result<std::time::Duration> {
        match self.idle {
            None => Ok(std::time::Duration::from_secs(5)),
            Some(Duration::Nanoseconds(span)) => Ok(std::time::Duration::from_nanos(span as u64)),
            Some(count) => {
                Err(Error::invalid(format!("`{count}` has no unit")).fix("write it as 30s").in_file("--idle"))
            }
        }
    }

    /// Refuses what cannot work, before any row is waited for. `wanted` are the streams that the rules read.
    pub(crate) fn check(&self, wanted: &[String], has_archive: bool) -> Result<()> {
        for (is_given, flag) in
            [(self.replay, "--replay"), (self.keep_open, "--keep-open"), (self.retain.is_some(), "--retain")]
        {
            if is_given && !has_archive {
                return Err(Error::invalid(format!("{flag} needs an archive")).fix("name it with --archive"));
            }
        }
        if self.replay && self.retain.is_some() {
            return Err(Error::invalid("a replay changes nothing, so --retain does not apply").fix("leave it out"));
        }
        if self.replay {
            return Ok(());
        }
        for (place, Source { name, file }) in self.sources.iter().enumerate() {
            let earlier = &self.sources[..place];
            if earlier.iter().any(|other| other.name.to_lowercase() == name.to_lowercase()) {
                return Err(Error::invalid(format!("two sources are named `{name}`"))
                    .fix("rename one, or give both files as one glob in quotes"));
            }
            if file.as_os_str() == "-" && earlier.iter().any(|other| other.file == *file) {
                return Err(Error::invalid("two sources are standard input").fix("give one of them a named pipe"));
            }
        }
        let is_given = |name: &String| self.sources.iter().any(|it| it.name.to_lowercase() == name.to_lowercase());
        match wanted.iter().find(|name| !is_given(name)) {
            Some(name) => Err(Error::invalid(format!("the rules read `{name}`, but no source has that name"))
                .fix(format!("add --source {name}=FILE, or --archive ARCHIVE --replay for a stored stream"))),
            None if self.sources.is_empty() => Err(Error::invalid("there is no source").fix("add --source NAME=FILE")),
            None => Ok(()),
        }
    }
}

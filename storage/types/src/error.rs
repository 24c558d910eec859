//! The one error type: where it happened, its cause, and what to do about it.

use std::fmt;
use std::io;
use std::path::Path;

/// The result of anything in markhive that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file, an option or a pattern is wrong.
    Invalid,
    /// The archive or stream does not exist.
    NotFound,
    /// The stream already exists, or another writer changed it first.
    Conflict,
    /// The job is past a stated limit.
    Limit,
    /// The job would write, or use a file, where it may not.
    Forbidden,
    /// Stored bytes fail their checks.
    Damaged,
    /// The job was cancelled through its context.
    Cancelled,
    /// The operating system refused.
    Io(io::ErrorKind),
}

/// A file, and a line or row in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The file's name, as the user gave it.
    pub file: String,
    /// Counts from 1. In a binary file it is the row.
    pub line: Option<u64>,
}

/// The faulty part of a pattern or a statement, in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    /// Counts from 1.
    pub line: u64,
    /// Counts from 1.
    pub column: u64,
    pub length: u64,
}

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    place: Option<Place>,
    cause: String,
    fix: Option<String>,
    excerpt: Option<(String, Mark)>,
}

/// An error, which prints as `file:line: cause; fix`.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        Self(Box::new(Details { kind, place: None, cause: cause.to_string(), fix: None, excerpt: None }))
    }

    pub fn invalid(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Invalid, cause)
    }

    pub fn limit(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Limit, cause)
    }

    pub fn conflict(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Conflict, cause)
    }

    pub fn damaged(part: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Damaged, format_args!("{part} is damaged"))
            .fix("restore the archive from a backup, or write the stream again with --replace")
    }

    /// Says what the user can do.
    #[must_use]
    pub fn fix(mut self, fix: impl fmt::Display) -> Self {
        self.0.fix = Some(fix.to_string());
        self
    }

    /// Names the file, unless a deeper call already has.
    #[must_use]
    pub fn in_file(mut self, file: impl fmt::Display) -> Self {
        self.0.place.get_or_insert_with(|| Place { file: file.to_string(), line: None });
        self
    }

    /// Names the file and line, unless a deeper call already has.
    #[must_use]
    pub fn at(mut self, file: impl fmt::Display, line: u64) -> Self {
        self.0.place.get_or_insert_with(|| Place { file: file.to_string(), line: Some(line) });
        self
    }

    /// Adds lines that show the faulty text.
    #[must_use]
    pub fn with_excerpt(mut self, excerpt: String, mark: Mark) -> Self {
        self.0.excerpt = Some((excerpt, mark));
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn place(&self) -> Option<&Place> {
        self.0.place.as_ref()
    }

    /// What an editor should underline.
    pub fn mark(&self) -> Option<Mark> {
        self.0.excerpt.as_ref().map(|&(_, mark)| mark)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.place {
            Some(Place { file, line: Some(line) }) => write!(f, "{file}:{line}: ")?,
            Some(Place { file, line: None }) => write!(f, "{file}: ")?,
            None => {}
        }
        f.write_str(&self.0.cause)?;
        if let Some(fix) = &self.0.fix {
            write!(f, "; {fix}")?;
        }
        self.0.excerpt.iter().try_for_each(|(excerpt, _)| write!(f, "\n{excerpt}"))
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast::<Self>().unwrap_or_else(|error| Self::new(ErrorKind::Io(error.kind()), error))
    }
}

/// Names the file that an I/O error came from.
pub trait IoContext<T> {
    fn for_path(self, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn for_path(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::from(error).in_file(path.display()))
    }
}

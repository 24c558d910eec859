//! The file of bad rows. They wait in a temporary one, since a pass may be abandoned.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::Path;

use markhive_types::{Context, Error, IoContext, Result};

use super::BadLine;
use super::inputs::Input;
use crate::text::cells::BadRow;

const HEADER: [&str; 4] = ["file", "line", "cause", "row"];

pub struct Rejects {
    waiting: csv::Writer<File>,
    pub count: u64,
}

impl Rejects {
    /// Refuses a path that cannot be written, or that is one of the inputs under any name.
    pub fn check(path: &Path, inputs: &[Input]) -> Result<()> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        if path.is_dir() || folder.is_some_and(|folder| !folder.is_dir()) {
            return Err(Error::invalid("--rejects cannot write here")
                .fix("name a file in a directory that exists")
                .in_file(path.display()));
        }
        let Some(own) = identity(path) else { return Ok(()) };
        let is_input = |input: &Input| {
            identity(if input.path == Path::new("-") { Path::new("/dev/stdin") } else { &input.path }).as_ref()
                == Some(&own)
        };
        if inputs.iter().any(is_input) {
            return Err(Error::invalid("--rejects would overwrite this input file")
                .fix("name another file")
                .in_file(path.display()));
        }
        Ok(())
    }

    pub fn new() -> Result<Self> {
        let mut waiting = csv::Writer::from_writer(tempfile::tempfile()?);
        waiting.write_record(HEADER).map_err(io::Error::from)?;
        Ok(Self { waiting, count: 0 })
    }

    pub fn add(&mut self, file: &str, BadRow { line, error, written }: &BadRow) -> Result<()> {
        self.count += 1;
        let record = [file, &line.to_string(), &error.to_string(), &String::from_utf8_lossy(written)];
        Ok(self.waiting.write_record(record).map_err(io::Error::from)?)
    }

    /// The rows so far, for [`Self::absorb`] in another process.
    pub fn into_bytes(self, context: &Context) -> Result<Vec<u8>> {
        let (mut waiting, mut bytes) = (self.waiting.into_inner().map_err(|error| error.into_error())?, Vec::new());
        context.afford(waiting.stream_position()?.try_into().unwrap_or(usize::MAX), "the list of bad rows")?;
        waiting.rewind()?;
        waiting.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn absorb(&mut self, bytes: &[u8]) -> Result<()> {
        for row in csv::Reader::from_reader(bytes).into_byte_records() {
            row.and_then(|row| self.waiting.write_byte_record(&row)).map_err(io::Error::from)?;
            self.count += 1;
        }
        Ok(())
    }

    pub fn write(self, path: &Path) -> Result<()> {
        let mut waiting = self.waiting.into_inner().map_err(|error| error.into_error())?;
        waiting.rewind()?;
        File::create(path).and_then(|mut file| io::copy(&mut waiting, &mut file)).map(drop).for_path(path)
    }
}

/// The same file for input that never ends, to which each row is added at once.
pub struct RejectLog(csv::Writer<File>);

impl RejectLog {
    /// Writes after what the file holds.
    pub fn new(file: File) -> Result<Self> {
        let is_empty = file.metadata()?.len() == 0;
        let mut log = Self(csv::Writer::from_writer(file));
        if is_empty {
            log.0.write_record(HEADER).map_err(io::Error::from)?;
        }
        log.add(&[]).map(|()| log)
    }

    pub fn add(&mut self, lines: &[BadLine]) -> Result<()> {
        for BadLine { file, line, error, written } in lines {
            let line = line.map(|line| line.to_string()).unwrap_or_default();
            self.0.write_record([&**file, &line, &error.to_string(), written]).map_err(io::Error::from)?;
        }
        Ok(self.0.flush()?)
    }

    /// Adds the rows of another file of rejects.
    pub fn copy(&mut self, path: &Path) -> Result<()> {
        let mut rows = csv::Reader::from_path(path).map_err(io::Error::from)?.into_byte_records();
        rows.try_for_each(|row| self.0.write_byte_record(&row?)).map_err(io::Error::from)?;
        Ok(self.0.flush()?)
    }
}

#[cfg(unix)]
pub type Identity = (u64, u64);
#[cfg(not(unix))]
pub type Identity = std::path::PathBuf;

/// The same for every name of one file.
#[cfg(unix)]
pub fn identity(path: &Path) -> Option<Identity> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
pub fn identity(path: &Path) -> Option<Identity> {
    fs::canonicalize(path).ok()
}

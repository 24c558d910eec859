//! A pipe or a growing file, read as its rows arrive.

mod inflow;
mod typing;

use std::hash::Hasher;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use markhive_types::limits::LINE_BYTES;
use markhive_types::{Context, Error, Result};
use memchr::memrchr;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use super::inputs::{self, Input};
use super::{ReadOptions, Shape};
use crate::table::name_of;
use crate::text::{Block, count_lines};
use inflow::{BLOCK_BYTES, Inflow};
use typing::Typing;

/// How long more text may take to make sense of what has come: a title with no table yet, or a quote still open.
const PATIENCE: Duration = Duration::from_secs(1);

/// How much of some text has been read, and a hash of that much.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub bytes: u64,
    pub hash: u64,
}

impl Mark {
    pub(super) fn of(inputs: &[Input], most_bytes: u64, context: &Context) -> Result<Self> {
        let mut read = Progress::default();
        for input in inputs {
            inputs::each_buffer(input.text()?.take(most_bytes - read.bytes), context, |bytes| {
                read.add(bytes);
                Ok(())
            })?;
        }
        Ok(read.mark())
    }

    /// Whether the file still begins with the text that was marked.
    pub fn begins(self, path: &Path, context: &Context) -> Result<bool> {
        let inputs = inputs::gather(&[path.to_owned()], &ReadOptions::default(), context)?;
        Ok(Self::of(&inputs, self.bytes, context)? == self)
    }
}

#[derive(Default)]
struct Progress {
    bytes: u64,
    lines: u64,
    hasher: XxHash64,
}

impl Progress {
    fn add(&mut self, text: &[u8]) {
        self.bytes += text.len() as u64;
        self.lines += count_lines(text);
        self.hasher.write(text);
    }

    fn mark(&self) -> Mark {
        Mark { bytes: self.bytes, hash: self.hasher.finish() }
    }
}

/// A row that could not be taken. Its error names no place.
pub struct BadLine {
    pub file: Arc<str>,
    pub line: Option<u64>,
    pub error: Error,
    pub written: String,
}

/// The rows that have come since the last ones. With none, the shape may be that of a header alone.
pub struct Arrival {
    /// It may be wider than before.
    pub shape: Shape,
    pub rows: RecordBatch,
    pub bad: Vec<BadLine>,
    /// Where they end in their file.
    pub mark: Mark,
    pub may_gain_columns: bool,
}

/// Gives `deliver` the rows of a pipe, or of a file that it `follows`, after the first `skip` bytes. It returns when
/// the pipe is closed, or when the file is cut short or replaced.
///
/// `header` becomes the file's. Text that has none takes the one that is there, since a log that is emptied gets no
/// new header from its writer.
pub fn read_live(
    path: &Path,
    follows: bool,
    skip: u64,
    header: &mut Vec<String>,
    options: &ReadOptions,
    context: &Context,
    deliver: &mut dyn FnMut(Arrival) -> Result<()>,
) -> Result<()> {
    let mut reader = Live { inflow: Inflow::open(path, follows, context)?, read: Progress::default(), deliver };
    let outcome = reader.first_rows(path, header, options, context).and_then(|typing| {
        let Some(typing) = typing else { return Ok(()) };
        typing.notices().iter().for_each(|notice| context.notice(notice));
        *header = typing.header();
        reader.skip(skip)?;
        reader.rest(typing, &name_of(path))
    });
    outcome.map_err(|error| error.in_file(name_of(path)))
}

/// Whether the text begins with a row of CSV, in which there is none of these names.
fn lacks_header(text: &[u8], header: &[String]) -> bool {
    let line = text.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
    let line = String::from_utf8_lossy(line);
    let is_name = |cell: &str| header.iter().any(|name| name.eq_ignore_ascii_case(cell.trim().trim_matches('"')));
    !header.is_empty() && !line.starts_with(['{', '[']) && !line.split([',', ';', '\t', '|']).any(is_name)
}

struct Live<'a> {
    inflow: Inflow,
    read: Progress,
    deliver: &'a mut dyn FnMut(Arrival) -> Result<()>,
}

impl Live<'_> {
    /// Waits for enough text to show the columns and their types. `None` if there never is any.
    fn first_rows(
        &mut self,
        path: &Path,
        header: &[String],
        options: &ReadOptions,
        context: &Context,
    ) -> Result<Option<Typing>> {
        let mut doubt: Option<(Instant, Error)> = None;
        loop {
            let has_news = self.inflow.gather()?;
            let Inflow { text, has_ended, .. } = &self.inflow;
            let start = &text[..memrchr(b'\n', text).map_or(0, |end| end + 1)];
            let is_final = *has_ended || start.len() >= BLOCK_BYTES || text.len() > LINE_BYTES;
            if *has_ended && text.trim_ascii().is_empty() {
                return Ok(None);
            }
            if has_news && (is_final || !start.trim_ascii().is_empty()) {
                let columns = options.columns.clone().or_else(|| lacks_header(text, header).then(|| header.to_vec()));
                let options = ReadOptions { columns, ..options.clone() };
                match Typing::new(path, if start.is_empty() { text } else { start }, &options, context) {
                    Ok(typing) if typing.has_rows || is_final => return Ok(Some(typing)),
                    Ok(mut typing) => {
                        doubt = None;
                        let nothing = Block { text: Vec::new(), first_line: 1, is_last: false };
                        (self.deliver)(typing.read(nothing, self.read.mark())?)?;
                    }
                    Err(error) if is_final => return Err(error),
                    // A header alone may not show which column is the time.
                    Err(_) if count_lines(start) == 1 && !start.starts_with(b"{") => {}
                    Err(error) => doubt = Some((doubt.map_or_else(Instant::now, |(since, _)| since), error)),
                }
            }
            if let Some((_, error)) = doubt.take_if(|(since, _)| since.elapsed() > PATIENCE) {
                return Err(error);
            }
        }
    }

    fn take(&mut self, bytes: usize) -> Block {
        let rest = self.inflow.text.split_off(bytes);
        let (text, first_line) = (std::mem::replace(&mut self.inflow.text, rest), self.read.lines + 1);
        self.read.add(&text);
        Block { text, first_line, is_last: self.inflow.has_ended }
    }

    fn skip(&mut self, bytes: u64) -> Result<()> {
        loop {
            self.take((bytes - self.read.bytes).min(self.inflow.text.len() as u64) as usize);
            if self.read.bytes == bytes || self.inflow.has_ended {
                return Ok(());
            }
            self.inflow.gather()?;
        }
    }

    fn rest(&mut self, mut typing: Typing, file: &str) -> Result<()> {
        let mut open_since: Option<Instant> = None;
        loop {
            let Inflow { text, has_ended, .. } = &self.inflow;
            let whole_lines = memrchr(b'\n', text).map(|end| end + 1);
            let mut end = match has_ended {
                true => whole_lines,
                false => typing.lines.last_end(text).map_err(|error| error.at(file, self.read.lines + 1))?,
            };
            if end.is_none()
                && whole_lines.is_some()
                && open_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE
            {
                end = whole_lines;
            }
            if let Some(end) = end {
                open_since = None;
                let block = self.take(end);
                (self.deliver)(typing.read(block, self.read.mark())?)?;
            }
            if self.inflow.has_ended {
                return Ok(());
            }
            self.inflow.gather()?;
        }
    }
}

//! Rows that the rules do not see: the late and the bad. Each is counted, and kept if the user has said where.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use markhive_files::{BadLine, JsonLines, RejectLog, file_identity};
use markhive_types::{Context, Error, IoContext, Result};

use super::WatchOptions;
use super::columns::integers;
use super::results::free_key;
use crate::Shape;

/// So many bad rows each get a notice.
const MOST_NOTICES: u64 = 10;

pub struct Aside {
    late_file: Option<(File, PathBuf)>,
    rejects: Option<RejectLog>,
    are_labelled: bool,
    context: Context,
    pub late: u64,
    pub bad: u64,
}

/// Whether a count has gained a digit.
fn has_grown_tenfold(before: u64, after: u64) -> bool {
    before.checked_ilog10() != after.checked_ilog10()
}

impl Aside {
    /// A watch that `resumes` adds to the files, and any other empties them.
    pub fn new(options: &WatchOptions, lanes: usize, resumes: bool, context: &Context) -> Result<Self> {
        let open = |path: &Path, flag: &str| {
            let named = |file: &Path| file_identity(if file == "-" { Path::new("/dev/stdin") } else { file });
            if path.is_file() && options.sources.iter().any(|source| named(&source.file) == file_identity(path)) {
                let error = Error::invalid(format!("{flag} would overwrite this source")).fix("name another file");
                return Err(error.in_file(path.display()));
            }
            File::options().create(true).write(true).append(resumes).truncate(!resumes).open(path).for_path(path)
        };
        if let Some((late, rejects)) = options.late.as_ref().zip(options.rejects.as_ref())
            && (late == rejects && !late.exists() || late.is_file() && file_identity(late) == file_identity(rejects))
        {
            let error = Error::invalid("--late and --rejects would overwrite each other").fix("name two files");
            return Err(error.in_file(late.display()));
        }
        let late = options.late.as_ref().map(|path| open(path, "--late").map(|file| (file, path.clone())));
        let rejects = options.rejects.as_ref().map(|path| RejectLog::new(open(path, "--rejects")?));
        let (late_file, rejects) = (late.transpose()?, rejects.transpose()?);
        Ok(Self { late_file, rejects, are_labelled: lanes > 1, context: context.clone(), late: 0, bad: 0 })
    }

    /// The first of the rows came when time had reached `frontier`.
    pub fn add_late(&mut self, source: &Shape, rows: &RecordBatch, frontier: i64) -> Result<()> {
        let before = self.late;
        self.late += rows.num_rows() as u64;
        if before == 0 {
            let [time, frontier] = [integers(rows.column(source.time))[0], frontier].map(|it| source.clock.show(it));
            let keeping = if self.late_file.is_some() { "" } else { ", and --late FILE keeps the rest" };
            self.context.notice(format_args!(
                "{}: a row at {time} is late, since time had reached {frontier}; \
                 --lateness waits for such rows{keeping}",
                source.name
            ));
        } else if self.late >= 1000 && has_grown_tenfold(before, self.late) {
            self.context.notice(format_args!("late rows so far: {}", self.late));
        }
        let Some((file, path)) = &mut self.late_file else { return Ok(()) };
        let (key, mut text) = (free_key("source", source), Vec::new());
        let label = self.are_labelled.then_some((key.as_str(), source.name.as_str()));
        JsonLines::new(rows.schema_ref(), label).spell(rows, &mut text, |_| {})?;
        file.write_all(&text).for_path(path)
    }

    pub fn add_bad(&mut self, lines: &[BadLine]) -> Result<()> {
        for BadLine { file, line, error, .. } in lines {
            self.bad += 1;
            if self.bad <= MOST_NOTICES {
                let line = line.map(|line| format!(":{line}")).unwrap_or_default();
                self.context.notice(format_args!("{file}{line}: skipped a bad row: {error}"));
            } else if has_grown_tenfold(self.bad - 1, self.bad) {
                self.context.notice(format_args!("bad rows so far: {}", self.bad));
            }
        }
        self.rejects.as_mut().filter(|_| !lines.is_empty()).map_or(Ok(()), |rejects| rejects.add(lines))
    }

    /// Adds the `count` rows that reading a finished file set aside at `path`.
    pub fn copy_bad(&mut self, path: &Path, count: u64) -> Result<()> {
        self.bad += count;
        self.rejects.as_mut().map_or(Ok(()), |rejects| rejects.copy(path))
    }
}

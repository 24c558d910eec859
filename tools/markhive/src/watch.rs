//! Standing queries.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use markhive_engine as engine;
use markhive_files::file_identity;
use markhive_live::{self as live, Shape};
use markhive_sql::{Filler, Script};
use markhive_types::time::Clock;

use crate::{Archive, Context, Error, IoContext, Result, Results, WatchOptions, Watched, filling};

/// A file of standing queries, composite events, alerts and rules.
///
/// ```
/// use markhive::{Context, Rules, Source, WatchOptions};
///
/// # let folder = tempfile::tempdir()?;
/// # let file = folder.path().join("boiler.csv");
/// std::fs::write(&file, "time,heat\n1,70\n2,95\n3,80")?;
/// let rules = Rules::parse("SELECT time, heat FROM boiler WHERE heat > 90")?;
/// let options = WatchOptions { sources: vec![Source { name: "boiler".into(), file }], ..WatchOptions::default() };
///
/// let mut lines = Vec::new();
/// rules.watch(&options, &Context::default(), |results| results.write_json(&mut lines))?;
/// assert_eq!(lines, b"{\"time\":2,\"heat\":95}\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Rules {
    script: Script,
    /// Where the files that the statements name are found from.
    directory: PathBuf,
    file: Option<PathBuf>,
}

impl Rules {
    /// No statements, for a watch that stores its sources and, on a node, runs the portal's queries.
    pub fn none() -> Self {
        Self { script: Script::empty(), directory: PathBuf::new(), file: None }
    }

    /// The files that the statements name are found from the working directory.
    pub fn parse(text: &str) -> Result<Self> {
        Ok(Self { script: Script::parse(text, "rules")?, directory: PathBuf::new(), file: None })
    }

    /// The files that the statements name are found from this one's directory.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let (path, name) = (path.as_ref(), path.as_ref().display().to_string());
        let text = String::from_utf8(std::fs::read(path).for_path(path)?)
            .map_err(|_| Error::invalid("the text is not UTF-8").fix("save it as UTF-8").in_file(&name))?;
        let script = Script::parse(text.trim_start_matches('\u{feff}'), &name)?;
        let directory = path.parent().filter(|_| path.is_file()).unwrap_or(Path::new("")).to_owned();
        Ok(Self { script, directory, file: Some(path.to_owned()) })
    }

    /// Runs the rules until their sources end, and gives `print` the results as they come. Nothing is stored.
    ///
    /// Cancelling the context, or an error from `print`, stops it with its windows still open.
    pub fn watch(
        &self,
        options: &WatchOptions,
        context: &Context,
        mut print: impl FnMut(&mut Results) -> Result<()>,
    ) -> Result<Watched> {
        self.run(None, options, context, &mut print)
    }

    /// Refuses to write over the rules, or a file that they name.
    fn spare(&self, output: Option<&Path>, flag: &str) -> Result<()> {
        let Some(output) = output.filter(|output| output.is_file()) else { return Ok(()) };
        let mut files = self.script.file_names().map(|name| self.directory.join(name)).chain(self.file.clone());
        if files.any(|file| file_identity(&file) == file_identity(output)) {
            let error = Error::invalid(format!("{flag} would overwrite this file, which the rules need"));
            return Err(error.fix("name another").in_file(output.display()));
        }
        Ok(())
    }

    fn run(
        &self,
        archive: Option<&engine::Archive>,
        options: &WatchOptions,
        context: &Context,
        print: live::Print,
    ) -> Result<Watched> {
        self.spare(options.late.as_deref(), "--late")?;
        self.spare(options.rejects.as_deref(), "--rejects")?;
        let sources = &self.script.sources();
        let context = &if sources.is_empty() { Filler::frugal(context)? } else { context.clone() };
        warm_up(context);
        let bind = |sources: &[Shape]| self.script.bind(sources, &self.directory, archive, context);
        let mut watch = |timers: &dyn Fn() -> Vec<i64>| {
            live::watch(live::Rules { sources, bind: &bind, timers }, archive, options, print, context)
        };
        match archive.filter(|_| !options.replay) {
            Some(archive) => filling::alongside(archive, options, context, watch),
            None => watch(&Vec::new),
        }
    }
}

/// The first statement that a process binds takes some milliseconds, which a pipe's first row should not wait for.
fn warm_up(context: &Context) {
    let schema = Arc::new(Schema::new(vec![Field::new("time", DataType::Int64, false)]));
    let shape = Shape { name: "s".to_owned(), schema, clock: Clock::Integer, entity: None, time: 0 };
    let text = "SELECT RSTREAM(count(*)) FROM s [RANGE 1 SLIDE 1] WHERE time > 0";
    let _ = Script::parse(text, "").and_then(|script| script.bind(&[shape], Path::new(""), None, context));
}

impl Archive {
    /// As [`Rules::watch`], but it stores the input and the state as it goes, and resumes where the last watch of these
    /// sources stopped. With [`WatchOptions::replay`], it reads the stored streams instead.
    pub fn watch(
        &self,
        rules: &Rules,
        options: &WatchOptions,
        mut print: impl FnMut(&mut Results) -> Result<()>,
    ) -> Result<Watched> {
        self.spare(options.late.as_deref())?;
        self.spare(options.rejects.as_deref())?;
        rules.run(Some(&self.archive), options, &self.context, &mut print)
    }
}

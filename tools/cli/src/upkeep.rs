//! `markhive info`, `verify`, `export`, `compact` and `drop`.

use std::path::{Path, PathBuf};

use clap::Args;
use indicatif::HumanBytes;
use markhive::{AnyStream, Error, EventStream, Result, Rows, Stream};

use crate::console::counted;
use crate::output::{Output, spare_archive, write_rows};
use crate::{Scope, Shell, Target};

#[derive(Args)]
pub struct Info {
    #[command(flatten)]
    scope: Scope,
    /// Print the paths of an event stream's Parquet files instead, for other programs to read
    #[arg(long, requires = "stream", conflicts_with = "format")]
    files: bool,
    #[command(flatten)]
    output: Output,
}

impl Info {
    pub fn run(self, shell: &Shell) -> Result<()> {
        spare_archive(&self.scope.archive, self.output.output.as_deref())?;
        let (archive, stream) = (shell.archive(&self.scope.archive), self.scope.stream.as_deref());
        if let Some(stream) = stream.filter(|_| self.files) {
            let lines: String = archive.segment_files(stream)?.into_iter().map(|path| path + "\n").collect();
            return self.output.write_text(&lines);
        }
        let streams = archive.info(stream)?;
        if !self.output.is_jsonl() {
            return self.output.write(markhive::info_rows(&streams)).map(drop);
        }
        // JSON has room for the lists of states, groups and columns, which a table has not.
        let lines = streams.iter().map(|stream| serde_json::to_string(stream).map(|line| line + "\n"));
        self.output.write_text(&lines.collect::<Result<String, _>>().map_err(Error::invalid)?)
    }
}

#[derive(Args)]
#[command(
    after_help = "With none of the three files, it writes a Markov stream's marginals, or an event stream's rows."
)]
pub struct Export {
    #[command(flatten)]
    target: Target,
    /// Write entity,time,state,p here
    #[arg(long, value_name = "FILE", conflicts_with = "output")]
    marginals: Option<PathBuf>,
    /// Write entity,time,from,to,p here
    #[arg(long, value_name = "FILE")]
    transitions: Option<PathBuf>,
    /// Write the likeliest path here, as entity,time,state
    #[arg(long, value_name = "FILE")]
    best_path: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Export {
    pub fn run(self, shell: &Shell) -> Result<()> {
        match shell.archive(&self.target.archive).any_stream(&self.target.stream)? {
            AnyStream::Markov(stream) => self.write_tables(&stream, shell),
            AnyStream::Events(stream) => self.write_events(&stream, shell),
        }
    }

    fn write_events(self, stream: &EventStream, shell: &Shell) -> Result<()> {
        if self.marginals.is_some() || self.transitions.is_some() || self.best_path.is_some() {
            let cause = format!("`{}` is an event stream, which has no probabilities", self.target.stream);
            return Err(Error::invalid(cause).fix("write its rows with --output FILE"));
        }
        spare_archive(&self.target.archive, self.output.output.as_deref())?;
        let output = self.output.exact();
        let rows = output.write(stream.rows()?)?;
        output.output.inspect(|file| report_written(rows, file, shell));
        Ok(())
    }

    fn write_tables(self, stream: &Stream, shell: &Shell) -> Result<()> {
        let by_default = (self.transitions.is_none() && self.best_path.is_none()).then(|| PathBuf::from("-"));
        let files = [self.marginals.or(self.output.output).or(by_default), self.transitions, self.best_path];
        let tables: [fn(&Stream) -> Rows; 3] = [Stream::marginals, Stream::transitions, Stream::best_path];
        let chosen: Vec<_> =
            files.iter().zip(tables).filter_map(|(file, table)| Some((file.as_ref()?, table))).collect();
        for (number, (file, _)) in chosen.iter().enumerate() {
            spare_archive(&self.target.archive, Some(file))?;
            if chosen[..number]
                .iter()
                .any(|(other, _)| std::path::absolute(other).ok() == std::path::absolute(file).ok())
            {
                return Err(Error::invalid("two tables cannot share a file")
                    .in_file(file.display())
                    .fix("give each its own"));
            }
        }
        for (file, table) in chosen {
            let rows = write_rows(table(stream), self.output.format, Some(file))?;
            report_written(rows, file, shell);
        }
        Ok(())
    }
}

fn report_written(rows: u64, file: &Path, shell: &Shell) {
    if file != "-" {
        shell.console.say(format_args!("wrote {} to {}", counted(rows, "row", "rows"), file.display()));
    }
}

pub fn verify(scope: &Scope, shell: &Shell) -> Result<()> {
    let verified = shell.archive(&scope.archive).verify(scope.stream.as_deref())?;
    let streams = counted(verified.streams, "stream", "streams");
    shell.console.say(format_args!("checked {} in {streams}: no damage", HumanBytes(verified.bytes)));
    Ok(())
}

pub fn compact(scope: &Scope, shell: &Shell) -> Result<()> {
    for done in shell.archive(&scope.archive).compact(scope.stream.as_deref())? {
        let before = counted(done.segments_before, "segment", "segments");
        shell.console.say(format_args!("`{}` had {before}, and has {}", done.stream, done.segments_after));
    }
    Ok(())
}

pub fn drop_stream(target: &Target, shell: &Shell) -> Result<()> {
    shell.archive(&target.archive).drop_stream(&target.stream)?;
    shell.console.say(format_args!("dropped `{}`", target.stream));
    Ok(())
}

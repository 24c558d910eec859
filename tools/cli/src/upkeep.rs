//! `markhive info`, `verify`, `export`, `compact`, `copy` and `drop`.

use std::path::PathBuf;

use clap::Args;
use markhive::{CompactOptions, CopyOptions, Error, ExportOptions, Layout, Result, messages};

use crate::output::{Output, spare_archive};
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
        let Self { target, marginals, transitions, best_path, output: Output { format, output } } = self;
        let options = ExportOptions { marginals, transitions, best_path, output, format };
        shell.archive(&target.archive).export(&target.stream, &options)
    }
}

pub fn verify(scope: &Scope, shell: &Shell) -> Result<()> {
    let verified = shell.archive(&scope.archive).verify(scope.stream.as_deref())?;
    shell.console.say(messages::verified(&verified));
    Ok(())
}

#[derive(Args)]
pub struct Compact {
    #[command(flatten)]
    scope: Scope,
    /// Convert to separated or interleaved: marginals apart from correlations, or together
    #[arg(long)]
    layout: Option<Layout>,
    /// Compress without loss, with zstd; appends keep the setting
    #[arg(long, conflicts_with = "decompress")]
    compress: bool,
    /// Undo --compress
    #[arg(long)]
    decompress: bool,
    /// Prune and quantise into a new stream, on which `match` also prints bounds; try 0.001
    #[arg(long, value_name = "E", allow_negative_numbers = true)]
    epsilon: Option<f64>,
    /// The new stream's name [default: STREAM_lossy]
    #[arg(long, value_name = "NAME")]
    into: Option<String>,
    /// Let the new stream replace one of its name
    #[arg(long)]
    replace: bool,
}

impl Compact {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let Self { scope, layout, compress, decompress, epsilon, into, replace } = self;
        let compress = (compress || decompress).then_some(compress);
        let options = CompactOptions { layout, compress, epsilon, into, replace };
        for done in shell.archive(&scope.archive).compact_with(scope.stream.as_deref(), &options)? {
            shell.console.say(messages::compacted(&done));
        }
        Ok(())
    }
}

#[derive(Args)]
#[command(after_help = "Run it again to bring the copy up to date: only new files are sent.")]
pub struct Copy {
    /// The archive to copy: a directory, or s3://BUCKET/PATH
    from: PathBuf,
    /// Where to put the copy: a directory, or s3://BUCKET/PATH
    to: PathBuf,
    /// Overwrite data that no earlier copy put there, and send every file again, which mends damaged ones
    #[arg(long)]
    replace: bool,
}

impl Copy {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let options = CopyOptions { replace: self.replace };
        let copied = shell.archive(&self.from).copy_to(&shell.archive(&self.to), &options)?;
        shell.console.say(messages::copied(&copied));
        Ok(())
    }
}

pub fn drop_stream(target: &Target, shell: &Shell) -> Result<()> {
    shell.archive(&target.archive).drop_stream(&target.stream)?;
    shell.console.say(messages::dropped(&target.stream));
    Ok(())
}

//! The `markhive` command: a face on the library, with no query logic of its own.

mod bench;
mod cluster;
mod console;
mod demo;
#[cfg(feature = "sql")]
mod explore;
mod fit;
mod infer;
mod ingest;
mod input;
mod output;
#[cfg(feature = "sql")]
mod portal;
mod query;
#[cfg(feature = "sql")]
mod serve;
#[cfg(feature = "sql")]
mod ship;
#[cfg(feature = "sql")]
mod sql;
mod summary;
mod timeline;
mod upkeep;
#[cfg(feature = "sql")]
mod watch;
mod writing;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, CommandFactory, Parser, Subcommand};
use markhive::{Archive, Context, ErrorKind, Result};

use console::Console;
pub use demo::{Demonstration, demonstrate};

/// The exit status after Ctrl-C: 128 plus the signal's number, as shells have it.
const INTERRUPTED: u8 = 130;

/// Archive events, and what an HMM or a classifier believes at each step. Query both by pattern or in SQL.
#[derive(Parser)]
#[command(name = "markhive", version, after_help = "Start with `markhive demo`.", max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The memory budget; larger inputs spill to disk [default: 2GiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = markhive::parse_memory, display_order = 900)]
    memory: Option<usize>,
}

#[derive(Subcommand)]
enum Command {
    /// Simulate badges in a building, infer where they were, and compare the answers with the truth
    Demo(demo::Demo),
    /// Store the rows of files as an event stream
    Ingest(ingest::Ingest),
    /// Store another tool's posteriors as a Markov stream
    Import(writing::Import),
    /// Fit a hidden Markov model to readings, with labels or without
    Fit(fit::Fit),
    /// Smooth or filter readings with a hidden Markov model, and store the result as a Markov stream
    Infer(infer::Infer),
    /// Find where a pattern's matches end, and how probably
    Match(query::Match),
    /// Report each state's time, bouts and first arrival, with exact intervals
    Summary(summary::Summary),
    /// Boil one entity's probabilities, a pattern's p or the best path down to the points of a plot
    Timeline(timeline::Timeline),
    /// Query streams and files in SQL
    #[cfg(feature = "sql")]
    Sql(sql::Sql),
    /// Cut a stream into events, such as nights, describe each by features, and cluster them
    #[cfg(feature = "sql")]
    Explore(Box<explore::Explore>),
    /// Cluster the rows of a table of numbers
    Cluster(cluster::Cluster),
    /// Run standing queries and rules over rows as they come, or over stored streams
    #[cfg(feature = "sql")]
    Watch(watch::Watch),
    /// Look at an archive in a web page, or query it over HTTP
    #[cfg(feature = "sql")]
    Serve(serve::Serve),
    /// Send the rows that a portal's queries ask for, the most valuable first
    #[cfg(feature = "sql")]
    Ship(ship::Ship),
    /// Keep the queries that nodes run and the tokens that they ship with, and see how they stand
    #[cfg(feature = "sql")]
    #[command(subcommand, after_help = portal::EXAMPLE)]
    Portal(portal::Portal),
    /// Describe an archive's streams
    Info(upkeep::Info),
    /// Check every stored byte
    Verify(Scope),
    /// Write a stream out as tables that `import` or `ingest` reads back
    Export(upkeep::Export),
    /// Merge the segments that appends leave, change a layout, or compress
    Compact(upkeep::Compact),
    /// Copy an archive to or from a bucket, or back it up
    Copy(upkeep::Copy),
    /// Delete a stream
    Drop(Target),
    /// Time a command, repeated in one process
    #[command(subcommand)]
    Bench(bench::Bench),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

// One stream.
#[derive(Args)]
struct Target {
    /// The archive's directory, or s3://BUCKET/PATH
    archive: PathBuf,
    /// The stream's name
    stream: String,
}

// One stream, or all.
#[derive(Args)]
struct Scope {
    /// The archive's directory, or s3://BUCKET/PATH
    archive: PathBuf,
    /// The stream's name [default: every stream]
    stream: Option<String>,
}

/// What every command runs in.
struct Shell {
    /// How the program was named on its command line.
    program: OsString,
    console: Arc<Console>,
    context: Context,
}

impl Shell {
    fn archive(&self, path: &std::path::Path) -> Archive {
        Archive::at(path).with_context(self.context.clone())
    }
}

fn run(arguments: Vec<OsString>, console: Arc<Console>) -> Result<()> {
    let (program, cli) = (arguments.first().cloned().unwrap_or_default(), Cli::parse_from(arguments));
    let context = Context::default().with_memory(cli.memory.unwrap_or(markhive::limits::DEFAULT_MEMORY))?;
    let shell = Shell { program, context: context.with_observer(console.clone()), console };
    match cli.command {
        Command::Demo(demo) => demo.run(&shell),
        Command::Ingest(ingest) => ingest.run(&shell),
        Command::Import(import) => import.run(&shell),
        Command::Fit(fit) => fit.run(&shell),
        Command::Infer(infer) => infer.run(&shell),
        Command::Match(query) => query.run(&shell),
        Command::Summary(summary) => summary.run(&shell),
        Command::Timeline(timeline) => timeline.run(&shell),
        #[cfg(feature = "sql")]
        Command::Sql(sql) => sql.run(&shell),
        #[cfg(feature = "sql")]
        Command::Explore(explore) => explore.run(&shell),
        Command::Cluster(cluster) => cluster.run(&shell),
        #[cfg(feature = "sql")]
        Command::Watch(watch) => watch.run(&shell),
        #[cfg(feature = "sql")]
        Command::Serve(serve) => serve.run(&shell),
        #[cfg(feature = "sql")]
        Command::Ship(ship) => ship.run(&shell),
        #[cfg(feature = "sql")]
        Command::Portal(portal) => portal.run(&shell),
        Command::Info(info) => info.run(&shell),
        Command::Verify(scope) => upkeep::verify(&scope, &shell),
        Command::Export(export) => export.run(&shell),
        Command::Compact(compact) => compact.run(&shell),
        Command::Copy(copy) => copy.run(&shell),
        Command::Drop(target) => upkeep::drop_stream(&target, &shell),
        Command::Bench(bench) => bench.run(&shell),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "markhive", &mut script);
            Ok(std::io::Write::write_all(&mut std::io::stdout(), &script)?)
        }
    }
}

/// Runs a command line, whose first word is the program's name, and gives its exit status.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let console = Arc::new(Console::default());
    let outcome = run(arguments, console.clone());
    console.end_stage();
    match outcome {
        Err(error) if error.kind() != ErrorKind::Io(std::io::ErrorKind::BrokenPipe) => {
            console.say(format_args!("error: {error}"));
            if error.kind() == ErrorKind::Cancelled { INTERRUPTED } else { 1 }
        }
        _ => 0,
    }
}

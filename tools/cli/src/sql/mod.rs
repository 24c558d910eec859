//! `markhive sql`.

mod editing;
pub mod interrupt;
mod prompt;

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use markhive::arrow::array::RecordBatch;
use markhive::{Context, Error, Format, IoContext, Result, Session, Statement};

use crate::Shell;
use crate::bench::{median_seconds, print_line};
use crate::output::{Output, spare_archive};

const EXAMPLES: &str = "\
With neither -c nor -f, statements come from standard input; at a terminal that opens a shell.

Examples:
  markhive sql -c \"SELECT max(close) FROM 'quotes.csv'\"
  markhive sql lab.hive -c \"SELECT * FROM matches('rooms', 'hall office') WHERE p > 0.5\"";

#[derive(Args)]
pub struct Script {
    /// The archive whose streams are the tables [default: none; files can still be queried]
    archive: Option<PathBuf>,
    /// Run these statements
    #[arg(short, long, value_name = "QUERY", allow_hyphen_values = true)]
    command: Option<String>,
    /// Run the statements in a file
    #[arg(short, long, value_name = "FILE", conflicts_with = "command")]
    file: Option<PathBuf>,
    /// Read everything, and skip nothing by an index; the answers are the same
    #[arg(long)]
    no_indexes: bool,
}

impl Script {
    fn session(&self, shell: &Shell) -> Result<Session> {
        let session = match &self.archive {
            Some(path) if !path.exists() && is_query(&path.to_string_lossy()) => {
                return Err(Error::invalid("a query stands where the archive should").fix("put -c before it"));
            }
            Some(path) => shell.archive(path).sql()?,
            None => Session::new(None, &shell.context)?,
        };
        session.use_indexes(!self.no_indexes);
        Ok(session)
    }

    /// The statements' text, and what messages call it.
    fn text(&self) -> Result<(String, String)> {
        match (&self.command, self.file.as_deref().filter(|&path| path != "-")) {
            (Some(text), _) => Ok((text.clone(), "query".to_owned())),
            (None, Some(path)) => Ok((std::fs::read_to_string(path).for_path(path)?, path.display().to_string())),
            (None, None) => {
                let source = "standard input";
                Ok((std::io::read_to_string(std::io::stdin()).for_path(Path::new(source))?, source.to_owned()))
            }
        }
    }

    pub fn bench(&self, shell: &Shell) -> Result<()> {
        let (session, (text, _)) = (self.session(shell)?, self.text()?);
        let (seconds, batches) = median_seconds(|| session.query(&text)?.collect::<Result<Vec<_>>>())?;
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        print_line(&serde_json::json!({ "seconds": seconds, "rows": rows }))
    }
}

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Sql {
    #[command(flatten)]
    script: Script,
    #[command(flatten)]
    output: Output,
}

impl Sql {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let Self { script, output } = self;
        if let Some(archive) = &script.archive {
            spare_archive(archive, output.output.as_deref())?;
        }
        let (session, output) = (script.session(shell)?, output.exact());
        if script.command.is_none() && script.file.is_none() && std::io::stdin().is_terminal() {
            if holds_one_result(&output) {
                return Err(Error::invalid("the shell prints its results")
                    .fix("give the query with -c or -f, or use COPY ... TO in the shell"));
            }
            return prompt::converse(&session, &output, shell);
        }
        let (text, source) = script.text()?;
        let statements = markhive::statements(&text, &source)?;
        let results = statements.iter().filter(|statement| statement.gives_rows()).count();
        if results != 1 && holds_one_result(&output) {
            return Err(Error::invalid(format!("a file holds one result, and the statements give {results}"))
                .fix("write each with COPY (query) TO 'file'"));
        }
        interrupt::stop_process(shell.context.clone())?;
        run_all(&session, &statements, &output, &shell.context, shell)
    }
}

fn is_query(text: &str) -> bool {
    text.contains(char::is_whitespace) && markhive::statements(text, "query").is_ok()
}

fn holds_one_result(output: &Output) -> bool {
    output.is_file() || output.format == Some(Format::Parquet)
}

/// Stops at the first error.
fn run_all(session: &Session, statements: &[Statement], output: &Output, job: &Context, shell: &Shell) -> Result<()> {
    let mut has_printed = false;
    for statement in statements {
        job.check_cancelled()?;
        let rows = session.run(statement, job);
        shell.console.end_stage();
        if let Some(rows) = rows? {
            if std::mem::replace(&mut has_printed, true) && !output.is_jsonl() {
                writeln!(std::io::stdout())?;
            }
            output.write(rows)?;
        }
    }
    Ok(())
}

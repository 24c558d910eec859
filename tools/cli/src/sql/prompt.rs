//! The interactive shell.

use std::env;
use std::path::PathBuf;

use markhive::{Error, Result, Session};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{Behavior, CompletionType, Config};

use super::editing::{Editing, is_command};
use super::interrupt::Jobs;
use super::run_all;
use crate::Shell;
use crate::output::Output;

const HISTORY_ENTRIES: usize = 2000;

const HELP: &str = "\
A statement ends with `;`, and may take several lines.
  SHOW STREAMS;  DESCRIBE name;        what the archive holds
  SELECT * FROM 'file.csv' LIMIT 5;    a file, in place
  EXPLAIN ANALYZE SELECT ...;          the plan, and what it skipped
  COPY (SELECT ...) TO 'out.csv';      a result, to a file
Tab completes a name, and Ctrl-R searches the history. Ctrl-C stops a query. Ctrl-D or .quit leaves.";

type Editor<'a> = rustyline::Editor<Editing<'a>, FileHistory>;

/// Runs what the user types until they leave. An error ends only its statement.
pub fn converse(session: &Session, output: &Output, shell: &Shell) -> Result<()> {
    let mut editor = editor(session).map_err(Error::invalid)?;
    let mut history = history_file();
    if let Some(path) = &history {
        // There is none at first.
        let _ = editor.load_history(path);
    }
    let jobs = Jobs::watch()?;
    shell.console.say(format_args!("markhive {}. End a statement with `;`, or type .help", env!("CARGO_PKG_VERSION")));
    while let Some(entry) = read_entry(&mut editor)? {
        editor.add_history_entry(&entry).map_err(Error::invalid)?;
        // The editor makes the file readable by its owner alone.
        if let Some(path) = history.take_if(|path| editor.append_history(path).is_err()) {
            shell.console.say(format_args!("the history cannot be saved in {}", path.display()));
        }
        let outcome = match entry.trim().trim_end_matches(';') {
            ".quit" | ".exit" => break,
            ".help" => {
                shell.console.say(HELP);
                Ok(())
            }
            other if is_command(other) => Err(Error::invalid(format!("`{other}` is not a command")).fix("see .help")),
            _ => markhive::statements(&entry, "query")
                .and_then(|statements| run_all(session, &statements, output, &jobs.begin(&shell.context), shell)),
        };
        shell.console.end_stage();
        if let Err(error) = outcome {
            shell.console.say(format_args!("error: {error}"));
        }
    }
    Ok(())
}

fn editor(session: &Session) -> rustyline::Result<Editor<'_>> {
    // Prompts go to the terminal even if the rows are sent elsewhere.
    let config = Config::builder().behavior(Behavior::PreferTerm).completion_type(CompletionType::List);
    let mut editor = Editor::with_config(config.max_history_size(HISTORY_ENTRIES)?.build())?;
    editor.set_helper(Some(Editing(session)));
    Ok(editor)
}

/// A whole statement or command, or nothing at the end of input.
fn read_entry(editor: &mut Editor<'_>) -> Result<Option<String>> {
    loop {
        match editor.readline("markhive> ") {
            Ok(entry) if !entry.trim().is_empty() => return Ok(Some(entry)),
            Ok(_) | Err(ReadlineError::Interrupted) => {}
            Err(ReadlineError::Eof) => return Ok(None),
            Err(error) => return Err(Error::invalid(error).in_file("the terminal")),
        }
    }
}

/// Its directory is created on the way.
fn history_file() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let directory = chosen.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("markhive");
    std::fs::create_dir_all(&directory).ok()?;
    Some(directory.join("history"))
}

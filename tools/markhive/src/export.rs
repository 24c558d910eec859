//! Writing a stream out as tables that `import` or `ingest` reads back.

use std::path::{Path, PathBuf};

use crate::messages::counted;
use crate::{AnyStream, Archive, Context, Error, EventStream, Format, Result, Rows, Stream};

/// Where an export goes. `-` is standard output, which also takes `output`'s rows if no file is named.
#[derive(Clone, Debug, Default)]
pub struct ExportOptions {
    /// For `entity,time,state,p`.
    pub marginals: Option<PathBuf>,
    /// For `entity,time,from,to,p`.
    pub transitions: Option<PathBuf>,
    /// For the likeliest path, as `entity,time,state`.
    pub best_path: Option<PathBuf>,
    /// For a Markov stream's marginals, or an event stream's rows.
    pub output: Option<PathBuf>,
    /// By default a file's extension decides, and standard output gets a table.
    pub format: Option<Format>,
}

impl Archive {
    /// Writes a stream out as tables. A notice reports each file.
    pub fn export(&self, stream: &str, options: &ExportOptions) -> Result<()> {
        match self.any_stream(stream)? {
            AnyStream::Markov(markov) => self.export_tables(&markov, options),
            AnyStream::Events(events) => self.export_events(stream, &events, options),
        }
    }

    fn export_events(&self, name: &str, stream: &EventStream, options: &ExportOptions) -> Result<()> {
        if options.marginals.is_some() || options.transitions.is_some() || options.best_path.is_some() {
            let cause = format!("`{name}` is an event stream, which has no probabilities");
            return Err(Error::invalid(cause).fix("write its rows with --output FILE"));
        }
        let file = options.output.as_deref().unwrap_or(Path::new("-"));
        self.spare(Some(file))?;
        // A user's own values are not rounded as probabilities are.
        let is_table = options.format.map_or(file == "-", |format| format == Format::Table);
        write_to(stream.rows()?, if is_table { Some(Format::ExactTable) } else { options.format }, file, &self.context)
    }

    fn export_tables(&self, stream: &Stream, options: &ExportOptions) -> Result<()> {
        let ExportOptions { marginals, transitions, best_path, output, format } = options.clone();
        if marginals.is_some() && output.is_some() {
            return Err(Error::invalid("--marginals and --output would hold the same rows").fix("give only one"));
        }
        let by_default = (transitions.is_none() && best_path.is_none()).then(|| PathBuf::from("-"));
        let files = [marginals.or(output).or(by_default), transitions, best_path];
        let tables: [fn(&Stream) -> Rows; 3] = [Stream::marginals, Stream::transitions, Stream::best_path];
        let chosen: Vec<_> =
            files.iter().zip(tables).filter_map(|(file, table)| Some((file.as_deref()?, table))).collect();
        for (number, &(file, _)) in chosen.iter().enumerate() {
            self.spare(Some(file))?;
            let is_same = |other: &Path| std::path::absolute(other).ok() == std::path::absolute(file).ok();
            if chosen[..number].iter().any(|&(other, _)| is_same(other)) {
                let clash = Error::invalid("two tables cannot share a file").in_file(file.display());
                return Err(clash.fix("give each its own"));
            }
        }
        chosen.into_iter().try_for_each(|(file, table)| write_to(table(stream), format, file, &self.context))
    }

    /// Refuses to write over one of the archive's own files.
    pub(crate) fn spare(&self, path: Option<&Path>) -> Result<()> {
        self.archive.scratch_directory().map_or(Ok(()), |directory| spare_archive(&directory, path))
    }
}

/// Refuses `path` as a place to write, if it is one of the files of the archive in the directory `archive`.
pub fn spare_archive(archive: &Path, path: Option<&Path>) -> Result<()> {
    let existing = path.and_then(|path| path.canonicalize().ok());
    match existing.filter(|path| path.parent() == archive.canonicalize().ok().as_deref()) {
        Some(path) => Err(Error::invalid("this file is in the archive").fix("write elsewhere").in_file(path.display())),
        None => Ok(()),
    }
}

/// Writes to `path`, or to standard output if there is none or it is `-`. Returns the number of rows.
pub fn write_rows(rows: Rows, format: Option<Format>, path: Option<&Path>) -> Result<u64> {
    let schema = rows.schema();
    match path.filter(|&path| path != "-") {
        Some(path) => crate::write_file(rows, schema, format, path),
        None => crate::write(rows, schema, format.unwrap_or(Format::Table), std::io::stdout()),
    }
}

fn write_to(rows: Rows, format: Option<Format>, file: &Path, context: &Context) -> Result<()> {
    let rows = write_rows(rows, format, Some(file))?;
    if file != "-" {
        context.notice(format_args!("wrote {} to {}", counted(rows, "row", "rows"), file.display()));
    }
    Ok(())
}

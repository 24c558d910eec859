//! The files of a dataset. None is held open: each pass opens them again by path.

use std::fs::{self, File};
use std::hash::Hasher;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use markhive_types::time::Written;
use markhive_types::{Context, Error, FileBytes, Result};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempPath};
use twox_hash::XxHash64;

use super::ReadOptions;
use crate::source::{Bytes, Source};
use crate::table::{Table, name_of};
use crate::text::{JsonOptions, decode_arriving};

#[derive(Clone, Serialize, Deserialize)]
pub struct Input {
    pub name: Arc<str>,
    pub path: PathBuf,
    /// The bytes of a pipe, which can be read only once.
    #[serde(skip)]
    copy: Option<Arc<TempPath>>,
    /// The bytes that the context holds in the place of the path.
    #[serde(skip)]
    held: Option<FileBytes>,
    json: JsonOptions,
    /// Names for a file with no header, from the user or from another file.
    pub columns: Option<Arc<[String]>>,
    /// What `--entity-from` finds in the path.
    pub entity: Option<String>,
    pub has_semicolons: bool,
    /// The dataset's columns whose numbers this file writes as `0,5`.
    pub decimal_commas: Vec<usize>,
}

/// Expands globs, and copies pipes to temporary files.
pub fn gather(paths: &[PathBuf], options: &ReadOptions, context: &Context) -> Result<Vec<Input>> {
    let pattern = options.entity_from.as_deref().map(Regex::new).transpose();
    let pattern = pattern.map_err(|error| Error::invalid(error).in_file("--entity-from"))?;
    let json = JsonOptions::new(options.records.as_deref(), context.memory());
    let columns: Option<Arc<[String]>> = options.columns.as_deref().map(Arc::from);
    let mut inputs = Vec::new();
    for given in paths {
        context.permit(given)?;
        let held = context.file(given);
        for path in if held.is_some() { vec![given.clone()] } else { expand(given)? } {
            let name = name_of(&path);
            let copy = if held.is_some() { Ok(None) } else { copy_if_pipe(&path, context) };
            inputs.push(Input {
                entity: pattern.as_ref().map(|pattern| entity_in_path(&path, pattern)).transpose()?,
                copy: copy.map_err(|error| error.in_file(&name))?.map(Arc::new),
                held: held.clone(),
                name: name.into(),
                path,
                json: json.clone(),
                columns: columns.clone(),
                has_semicolons: false,
                decimal_commas: Vec::new(),
            });
        }
    }
    Ok(inputs)
}

/// What `--entity-from` finds in a path: its first group that matches, or else the whole match.
pub fn entity_in_path(path: &Path, pattern: &Regex) -> Result<String> {
    let text = path.to_string_lossy();
    let found = pattern.captures(&text).and_then(|groups| groups.iter().skip(1).flatten().next().or(groups.get(0)));
    found
        .filter(|name| !name.is_empty())
        .map(|name| name.as_str().to_owned())
        .ok_or_else(|| Error::invalid(format!("--entity-from `{pattern}` finds no name in this path")).in_file(&text))
}

fn expand(path: &Path) -> Result<Vec<PathBuf>> {
    let Some(pattern) = path.to_str().filter(|text| text.contains(['*', '?', '[']) && !path.exists()) else {
        return Ok(vec![path.to_owned()]);
    };
    let as_a_shell_does = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found = glob::glob_with(pattern, as_a_shell_does).map_err(|error| Error::invalid(error).in_file(pattern))?;
    let mut files = found.collect::<Result<Vec<_>, _>>().map_err(|error| Error::invalid(error).in_file(pattern))?;
    files.retain(|file| !file.is_dir());
    files.sort();
    if files.is_empty() {
        return Err(Error::invalid("no file matches this pattern").fix("check the path").in_file(pattern));
    }
    Ok(files)
}

fn copy_if_pipe(path: &Path, context: &Context) -> Result<Option<TempPath>> {
    let pipe: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else if fs::metadata(path).map(|metadata| metadata.is_file() || metadata.is_dir())? {
        return Ok(None);
    } else {
        Box::new(File::open(path)?)
    };
    let no_room = |error: io::Error| Error::from(error).fix("set TMPDIR to a directory that can hold a copy");
    let mut copy = NamedTempFile::new().map_err(no_room)?;
    each_buffer(pipe, context, |bytes| copy.write_all(bytes).map_err(no_room))?;
    Ok(Some(copy.into_temp_path()))
}

pub fn each_buffer(mut bytes: impl Read, context: &Context, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut buffer = vec![0; 128 << 10];
    loop {
        context.check_cancelled()?;
        match bytes.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(read) => take(&buffer[..read])?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
}

impl Input {
    /// Its size as stored, or 0 if that cannot be told.
    pub fn bytes(&self) -> u64 {
        match &self.held {
            Some(bytes) => bytes.as_ref().len() as u64,
            None => self.bytes_path().metadata().map_or(0, |metadata| metadata.len()),
        }
    }

    /// Whether another process could read it.
    pub fn is_on_disk(&self) -> bool {
        self.copy.is_none() && self.held.is_none()
    }

    fn bytes_path(&self) -> &Path {
        self.copy.as_deref().map_or(&self.path, |copy| copy)
    }

    pub fn open(&self) -> Result<Table> {
        let mut table = Table::open_as(self.bytes_path(), self.held.clone(), self.name.to_string(), &self.json)?;
        if let Some(names) = &self.columns {
            table.name_all_columns(names)?;
        }
        Ok(table)
    }

    /// Its bytes as a reader of arriving text sees them.
    pub fn text(&self) -> Result<Bytes> {
        let bytes = Source::open(self.bytes_path(), self.held.clone()).and_then(|it| decode_arriving(it.into_bytes()));
        bytes.map_err(|error| error.in_file(&self.name))
    }

    /// A hash of the decompressed contents, and of the `other` things that the rows depend on. Archives keep it.
    pub fn fingerprint(&self, other: &[Option<&str>], context: &Context) -> Result<u64> {
        let mut hasher = XxHash64::with_seed(0);
        let in_file = |error: Error| error.in_file(&self.name);
        each_buffer(
            Source::open(self.bytes_path(), self.held.clone()).map_err(in_file)?.into_bytes(),
            context,
            |bytes| {
                hasher.write(bytes);
                Ok(())
            },
        )
        .map_err(in_file)?;
        for text in other.iter().flatten() {
            hasher.write(&[0xff]);
            hasher.write(text.as_bytes());
        }
        Ok(hasher.finish())
    }

    /// The last date in the path, as `2017-02-01`, `2017_02_01`, `2017/02/01` or `20170201`, in days since 1970.
    pub fn date_in_name(&self) -> Option<i32> {
        let name = self.name.replace(['_', '/', '\\', '.'], "-");
        let is_digit = |place: usize| name.as_bytes().get(place).is_some_and(u8::is_ascii_digit);
        let mut starts = (0..name.len()).rev().filter(|&start| start == 0 || !is_digit(start - 1));
        starts.find_map(|start| {
            let ends = [start + 10, start + 8].into_iter().filter(|&end| !is_digit(end));
            let mut dates = ends.filter_map(|end| name.get(start..end));
            dates.find_map(|date| {
                Written::parse(date).filter(|_| date.starts_with("19") || date.starts_with("20"))?.days[0]
            })
        })
    }
}

//! JSON: objects on lines, in an array, or deeper inside other objects. Their keys are the columns.

mod objects;
mod records;
mod values;

use std::sync::Arc;

use markhive_types::limits::{DEFAULT_MEMORY, LINE_BYTES};
use markhive_types::{Error, Result, quoted_list};
use serde::{Deserialize, Serialize};

use super::LineReader;
use super::blocks::{Block, Blocks};
use super::cells::Cells;
use crate::reader::{Key, Opened, Piece, Pieces, Reader};
use values::Values;

/// The columns are the keys in this much of a file's start, for a caller who takes no later ones.
const SAMPLE_BYTES: usize = 1 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct JsonOptions {
    /// The keys that lead to the records, where `*` is any.
    pub records: Option<Vec<String>>,
    /// The most bytes in one value, which is read whole.
    pub value_bytes: usize,
}

impl JsonOptions {
    pub fn new(records: Option<&str>, memory: usize) -> Self {
        let keys = |path: &str| path.split('.').filter(|key| !key.is_empty()).map(str::to_owned).collect();
        let value_bytes = if records.is_some() { (memory / 16).clamp(LINE_BYTES, 512 << 20) } else { LINE_BYTES };
        Self { records: records.map(keys), value_bytes }
    }
}

impl Default for JsonOptions {
    fn default() -> Self {
        Self::new(None, DEFAULT_MEMORY)
    }
}

/// How a file's outermost objects are set out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Lines,
    /// One after another, each over any number of lines.
    Spread,
    Array,
}

impl Form {
    /// None if the text that begins so is not JSON.
    pub fn of(start: &[u8]) -> Option<Self> {
        let mut lines = start.split(|&byte| byte == b'\n').filter(|line| !is_blank_or_comment(line));
        let (first, second) = (lines.next()?.trim_ascii(), lines.next().unwrap_or_default());
        let is_object = |line: &[u8]| line.starts_with(b"{\"") && line.trim_ascii().ends_with(b"}");
        let mut marks = first.iter().chain(second).filter(|byte| !byte.is_ascii_whitespace());
        match (marks.next(), marks.next()) {
            (Some(b'{'), Some(b'"' | b'}')) if first.ends_with(b"}") || is_object(second) => Some(Self::Lines),
            (Some(b'{'), Some(b'"' | b'}')) => Some(if second.is_empty() { Self::Lines } else { Self::Spread }),
            (Some(b'['), Some(b'{' | b'[' | b']')) => Some(Self::Array),
            // The first line is then a bad row, and is reported as one.
            _ => (is_object(second) && objects::entries(str::from_utf8(second).ok()?).is_ok()).then_some(Self::Lines),
        }
    }
}

fn is_blank_or_comment(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start(), [] | [b'#', ..] | [b'/', b'/', ..])
}

struct Json {
    form: Form,
    values: Box<dyn Iterator<Item = Result<Values>> + Send>,
    path: Arc<[String]>,
    keys: Arc<[Key]>,
}

pub fn open(form: Form, blocks: Blocks, file: &str, options: &JsonOptions) -> Result<Opened> {
    let mut values = values::cut(form, blocks, options.value_bytes, file.to_owned());
    let path: Arc<[String]> = options.records.clone().unwrap_or_default().into();
    let (mut sample, mut keys, mut bytes) = (Vec::new(), Vec::new(), 0);
    while bytes < SAMPLE_BYTES
        && let Some(block) = values.next().transpose()?
    {
        bytes += block.text.len();
        keys.extend(records::split(block.clone(), &path, &keys)?.late_keys);
        sample.push(block);
    }
    sample.extend(values.next().transpose()?);
    let mut all = sample.iter().flat_map(|block| block.places.iter().map(|(span, _)| &block.text[span.range()]));
    let is_named_as_lines = [".jsonl", ".ndjson"].iter().any(|ending| file.contains(ending));
    if let (Some(only), None) = (all.next(), all.next())
        && let paths = objects::paths_to_records(&String::from_utf8_lossy(only))
        && let Some(likeliest) = paths.first()
    {
        let fix = format!(
            "give --records '{likeliest}' (the choices are {}), or --records . for one row",
            quoted_list(&paths)
        );
        if options.records.is_none() && form != Form::Array && !is_named_as_lines {
            return Err(Error::invalid("this is one JSON object, with its records inside it").fix(fix));
        } else if keys.is_empty() {
            return Err(Error::invalid(format!("there are no records at `{}`", path.join("."))).fix(fix));
        }
    }
    let (columns, levels) = keys.iter().map(|key| (key.name.clone(), key.level)).unzip();
    let reader = Json { form, values: Box::new(sample.into_iter().map(Ok).chain(values)), path, keys: keys.into() };
    Ok(Opened { levels, ..Opened::new(columns, reader) })
}

impl Reader for Json {
    fn read(self: Box<Self>, _wanted: Vec<usize>, _most_rows: usize) -> Pieces {
        let Self { values, path, keys, .. } = *self;
        Box::new(values.map(move |values| {
            let (values, path, keys) = (values?, path.clone(), keys.clone());
            Ok(Piece::Text(Box::new(move || records::split(values, &path, &keys))))
        }))
    }

    fn line_reader(&self) -> Option<LineReader> {
        (self.form == Form::Lines).then(|| LineReader::Json { path: self.path.clone(), keys: self.keys.clone() })
    }
}

/// Splits a block of JSON Lines.
pub fn split_lines(Block { text, first_line, .. }: Block, path: &[String], keys: &[Key]) -> Result<Cells> {
    records::split(Values { places: values::lines(&text, first_line), text }, path, keys)
}

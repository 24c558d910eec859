//! JSON Lines: an object on each line, whose keys are the columns.

use std::borrow::Cow;
use std::fmt;
use std::io::BufReader;

use markhive_types::{Error, Names, Result};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::cells::{Cells, chunks};
use super::{BUFFER_BYTES, read_line};
use crate::reader::{Chunks, Opened, Reader, check_width};
use crate::source::Bytes;

struct Jsonl {
    file: String,
    text: BufReader<Bytes>,
    buffer: Vec<u8>,
    line: u64,
    columns: Columns,
}

pub fn open(sample: &str, text: Bytes, file: &str) -> Result<Opened> {
    let columns = Columns::of(sample, file)?;
    let text = BufReader::with_capacity(BUFFER_BYTES, text);
    Ok(Opened::new(
        columns.names.list().to_vec(),
        Jsonl { file: file.to_owned(), text, buffer: Vec::new(), line: 0, columns },
    ))
}

#[derive(Default)]
struct Columns {
    names: Names,
    /// The first column with each name in lower case.
    folded: FxHashMap<String, usize>,
}

impl Columns {
    /// Keys that differ only in case are one column, unless some object has both, as with states `a` and `A`.
    fn of(sample: &str, file: &str) -> Result<Self> {
        let (mut spellings, mut clashing) = (Names::default(), FxHashSet::default());
        for (number, line) in (1..).zip(sample.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            let mut in_object = FxHashSet::default();
            for (Text(key), _) in parse(line).map_err(|error| error.at(file, number))? {
                check_width(spellings.intern(key.trim()) as usize + 1).map_err(|error| error.at(file, number))?;
                clashing.extend(in_object.replace(key.trim().to_lowercase()));
            }
        }
        let mut columns = Self::default();
        for spelling in spellings.list() {
            let folded = spelling.to_lowercase();
            if clashing.contains(&folded) || !columns.folded.contains_key(&folded) {
                columns.folded.entry(folded).or_insert(columns.names.intern(spelling) as usize);
            }
        }
        Ok(columns)
    }

    fn find(&self, key: &str) -> Option<usize> {
        self.names.number(key).map(|column| column as usize).or_else(|| self.folded.get(&key.to_lowercase()).copied())
    }

    fn cells_of<'a>(&self, line: &'a str) -> Result<Vec<Option<Cow<'a, str>>>> {
        let mut cells = vec![None; self.names.list().len()];
        for (Text(key), value) in parse(line)? {
            let cell = match value.get() {
                "null" => continue,
                quoted if quoted.starts_with('"') => serde_json::from_str::<Text>(quoted).map_err(not_json)?.0,
                written => Cow::Borrowed(written),
            };
            let column = self.find(key.trim()).ok_or_else(|| {
                Error::invalid(format!("the key `{key:.60}` first appears here, after the columns were settled"))
                    .fix("add it to the first line too, with the value null")
            })?;
            if cells[column].replace(cell).is_some() {
                return Err(Error::invalid(format!("the object has the key `{key:.60}` twice")).fix("remove one"));
            }
        }
        Ok(cells)
    }
}

impl Jsonl {
    fn add_row(&mut self, cells: &mut Cells) -> Result<bool> {
        self.line += 1;
        let Some(line) = read_line(&mut self.text, &mut self.buffer)? else { return Ok(false) };
        if !line.trim().is_empty() {
            let row = self.columns.cells_of(line.trim_end())?;
            cells.push(self.line, |column| row[column].as_deref().unwrap_or(""));
        }
        Ok(true)
    }
}

impl Reader for Jsonl {
    fn read(mut self: Box<Self>, wanted: Vec<usize>, most_rows: usize) -> Chunks {
        chunks(wanted, most_rows, move |cells| self.add_row(cells).map_err(|error| error.at(&self.file, self.line)))
    }
}

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's keys in order, repeats included, with their values as written.
type Entries<'a> = Vec<(Text<'a>, &'a RawValue)>;

struct Object;

impl<'a> Visitor<'a> for Object {
    type Value = Entries<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

fn parse(line: &str) -> Result<Entries<'_>> {
    let mut parser = serde_json::Deserializer::from_str(line);
    parser.deserialize_map(Object).and_then(|entries| parser.end().map(|()| entries)).map_err(not_json)
}

fn not_json(error: serde_json::Error) -> Error {
    let detail = error.to_string().replace("line 1 column", "character");
    Error::invalid(format!("the line is not a JSON object ({detail:.200})"))
        .fix("write one whole object on each line, with null for a missing value")
}

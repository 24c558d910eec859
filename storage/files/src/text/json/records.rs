//! Makes rows of JSON records. An object inside one gives columns named `a.b`, and an array stays as its text.

use std::borrow::Cow;

use markhive_types::{Error, Result};
use rustc_hash::FxHashMap;

use super::objects::{DEPTH, elements, entries, unescape};
use super::values::Values;
use crate::reader::{Key, check_width};
use crate::text::blocks::count_lines;
use crate::text::cells::{BadRow, CellColumn, Cells, Span};
use crate::text::not_utf8;

/// Objects that each have keys of their own would fill the memory with nulls, past this many cells for each byte.
const CELLS_PER_BYTE: usize = 16;

/// A value on its way into a row.
struct Field<'a> {
    level: usize,
    name: Cow<'a, str>,
    cell: Span,
    is_string: bool,
}

struct Records<'a> {
    text: &'a [u8],
    /// Strings that are not in the text as they stand. Their spans count on from its end.
    unescaped: Vec<u8>,
    keys: Vec<Key>,
    columns_by_key: FxHashMap<Key, usize>,
    /// The fields of the objects around the current record, and then its own.
    fields: Vec<Field<'a>>,
    /// The column of each field of the last row, which is most likely that of the next row's too.
    last_columns: Vec<usize>,
    /// A place in the text, and its line.
    counted: (usize, u64),
    cells: Cells,
}

/// The records at `path` in each of the values. Their columns begin with the `known` ones.
pub fn split(Values { mut text, places }: Values, path: &[String], known: &[Key]) -> Result<Cells> {
    let mut records = Records {
        text: &text,
        unescaped: Vec::new(),
        keys: known.to_vec(),
        columns_by_key: known.iter().cloned().zip(0..).collect(),
        fields: Vec::new(),
        last_columns: Vec::new(),
        counted: (0, 0),
        cells: Cells { columns: vec![CellColumn::default(); known.len()], ..Cells::default() },
    };
    for (span, line) in places {
        let (written, rows) = (&text[span.range()], records.cells.lines.len());
        records.counted = (span.range().start, line);
        records.fields.clear();
        let read = str::from_utf8(written).map_err(|_| not_utf8()).and_then(|value| records.object(value, path, 1));
        if let Err(error) = read {
            records.cells.truncate(rows);
            records.cells.bad_rows.push(BadRow { line, error, written: written.to_vec() });
        }
        records.check_size()?;
    }
    let Records { unescaped, keys, mut cells, .. } = records;
    text.extend(unescaped);
    cells.columns.iter_mut().for_each(|column| column.spans.resize(cells.lines.len(), Span::NULL));
    cells.late_keys = join_spellings(&mut cells.columns, keys, known.len());
    Ok(Cells { text, ..cells })
}

impl<'a> Records<'a> {
    fn check_size(&self) -> Result<()> {
        check_width(self.keys.len())?;
        if self.keys.len() * self.cells.lines.len() > CELLS_PER_BYTE * self.text.len().max(1 << 20) {
            return Err(Error::limit("the objects have too many different keys to make a table")
                .fix("if the keys are data, take them as a column with a * in --records"));
        }
        Ok(())
    }

    /// Goes on along the path, into arrays as well as objects.
    fn enter(&mut self, value: &'a str, path: &[String], level: usize, depth: usize) -> Result<()> {
        match value.as_bytes()[0] {
            b'{' => self.object(value, path, level),
            b'[' if depth > 0 => elements(value)?.into_iter().try_for_each(|it| self.enter(it, path, level, depth - 1)),
            _ if !path.is_empty() || value == "null" => Ok(()),
            _ => Err(Error::invalid(format!("the record `{value:.60}` is not a JSON object"))
                .fix("give --records a path that ends at objects")),
        }
    }

    fn object(&mut self, object: &'a str, path: &[String], level: usize) -> Result<()> {
        let (outer_fields, entries) = (self.fields.len(), entries(object)?);
        if let Some((step, rest)) = path.split_first() {
            let leads_on =
                |(key, value): &(Cow<str>, &str)| value.starts_with(['{', '[']) && (step == "*" || key == step);
            let (inner, beside): (Vec<_>, Vec<_>) = entries.into_iter().partition(leads_on);
            for (key, value) in beside {
                self.field(level, key, value, DEPTH)?;
            }
            for (key, value) in inner {
                let fields = self.fields.len();
                if step == "*" {
                    let cell = self.keep(&key);
                    self.fields.push(Field { level, name: format!("key{level}").into(), cell, is_string: true });
                }
                self.enter(value, rest, level + 1, DEPTH)?;
                self.fields.truncate(fields);
            }
        } else {
            entries.into_iter().try_for_each(|(key, value)| self.field(0, key, value, DEPTH))?;
            self.push_row(Span::of(object.as_bytes(), self.text))?;
        }
        self.fields.truncate(outer_fields);
        Ok(())
    }

    fn field(&mut self, level: usize, name: Cow<'a, str>, value: &'a str, depth: usize) -> Result<()> {
        let (cell, is_string) = match value.as_bytes() {
            [b'{', ..] if depth > 0 => {
                let mut inner = entries(value)?.into_iter();
                return inner
                    .try_for_each(|(key, it)| self.field(level, format!("{name}.{key}").into(), it, depth - 1));
            }
            [b'[', ..] if level > 0 => return Ok(()),
            b"null" => (Span::NULL, false),
            [b'"', inside @ .., b'"'] if !inside.contains(&b'\\') => (Span::of(inside, self.text), !inside.is_empty()),
            [b'"', ..] => (self.keep(&unescape(value)?), true),
            written => (Span::of(written, self.text), false),
        };
        self.fields.push(Field { level, name, cell, is_string });
        Ok(())
    }

    fn keep(&mut self, string: &str) -> Span {
        let start = self.text.len() + self.unescaped.len();
        self.unescaped.extend_from_slice(string.as_bytes());
        Span::new(start..start + string.len())
    }

    fn push_row(&mut self, written: Span) -> Result<()> {
        self.check_size()?;
        let row = self.cells.lines.len();
        self.last_columns.resize(self.fields.len(), 0);
        for (field, column) in self.fields.iter().zip(&mut self.last_columns) {
            let (name, level) = (field.name.trim(), field.level);
            if !self.keys.get(*column).is_some_and(|key| key.level == level && key.name == name) {
                *column = *self.columns_by_key.entry(Key { name: name.to_owned(), level }).or_insert_with_key(|key| {
                    self.keys.push(key.clone());
                    self.cells.columns.push(CellColumn::default());
                    self.keys.len() - 1
                });
                check_width(self.keys.len())?;
            }
            let CellColumn { spans, has_strings } = &mut self.cells.columns[*column];
            if spans.len() > row {
                return Err(Error::invalid(format!("the object has the key `{name:.60}` twice")).fix("remove one"));
            }
            spans.resize(row, Span::NULL);
            spans.push(field.cell);
            *has_strings |= field.is_string;
        }
        let ((counted, line), start) = (self.counted, written.range().start);
        self.counted = (start, line + count_lines(&self.text[counted..start]));
        self.cells.lines.push(self.counted.1);
        self.cells.rows.push(written);
        Ok(())
    }
}

/// Keys that differ only in case are one column, unless some object has both, as with states `a` and `A`.
/// Returns the keys after the `known` ones that remain.
fn join_spellings(columns: &mut Vec<CellColumn>, keys: Vec<Key>, known: usize) -> Vec<Key> {
    if keys.len() == known {
        return Vec::new();
    }
    let fold = |key: &Key| (key.level, key.name.to_lowercase());
    let mut firsts: FxHashMap<_, _> = keys[..known].iter().map(fold).zip(0..known).rev().collect();
    let mut late_keys = Vec::new();
    for (key, column) in keys.into_iter().skip(known).zip(columns.split_off(known)) {
        let first = *firsts.entry(fold(&key)).or_insert(columns.len());
        let is_apart = |first: &&mut CellColumn| {
            first.spans.iter().zip(&column.spans).all(|(&a, &b)| a == Span::NULL || b == Span::NULL)
        };
        if let Some(first) = columns.get_mut(first).filter(is_apart) {
            first.has_strings |= column.has_strings;
            first
                .spans
                .iter_mut()
                .zip(column.spans)
                .filter(|(_, cell)| *cell != Span::NULL)
                .for_each(|(to, cell)| *to = cell);
        } else {
            columns.push(column);
            late_keys.push(key);
        }
    }
    late_keys
}

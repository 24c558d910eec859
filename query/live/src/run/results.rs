//! The results that a watch gives its caller, and their JSON.

use std::io::Write;

use arrow::array::RecordBatch;
use markhive_files::JsonLines;
use markhive_types::Result;

use crate::{Events, Shape};

/// Rows that are spelled at once, so that their bytes stay in the cache.
const SLICE_ROWS: usize = 2048;

/// Spells one statement's results.
pub(super) struct Printer {
    name: String,
    lines: JsonLines,
}

/// `name`, with as many underscores before it as it takes to be no column's.
pub(super) fn free_key(name: &str, shape: &Shape) -> String {
    let mut key = name.to_owned();
    while shape.schema.column_with_name(&key).is_some() {
        key.insert(0, '_');
    }
    key
}

impl Printer {
    /// A line that is labelled begins with its statement's name.
    pub fn new(shape: &Shape, is_labelled: bool) -> Self {
        let key = free_key("rule", shape);
        let lines = JsonLines::new(&shape.schema, is_labelled.then_some((&key, &shape.name)));
        Self { name: shape.name.clone(), lines }
    }
}

/// Some results, in order of time. Those of one time are in order of the rows that caused them, and then of statement.
pub struct Results<'a> {
    printers: &'a mut [Printer],
    statements: Vec<usize>,
    parts: Vec<Events>,
}

impl<'a> Results<'a> {
    pub(super) fn new(printers: &'a mut [Printer], parts: impl Iterator<Item = (usize, Events)>) -> Self {
        let (statements, parts) = parts.unzip();
        Self { printers, statements, parts }
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.parts.iter().map(Events::len).sum()
    }

    /// A watch never gives none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Stretches of one statement's results, each with that statement's name.
    pub fn batches(&self) -> Vec<(&str, RecordBatch)> {
        let batch = |stretch: &[(u32, u32)]| {
            let (part, first) = (stretch[0].0 as usize, stretch[0].1 as usize);
            (self.printers[self.statements[part]].name.as_str(), self.parts[part].rows.slice(first, stretch.len()))
        };
        Events::merged(&self.parts).chunk_by(|a, b| a.0 == b.0).map(batch).collect()
    }

    /// Writes a line of JSON for each, as `markhive watch` prints them.
    pub fn write_json(&mut self, to: &mut dyn Write) -> Result<()> {
        let mut text = Vec::new();
        if let ([statement], [Events { rows, .. }]) = (&self.statements[..], &self.parts[..]) {
            for first in (0..rows.num_rows()).step_by(SLICE_ROWS) {
                let slice = rows.slice(first, SLICE_ROWS.min(rows.num_rows() - first));
                self.printers[*statement].lines.spell(&slice, &mut text, |_| {})?;
                to.write_all(&text)?;
                text.clear();
            }
            return Ok(());
        }
        self.each_line(|_, _, line| {
            text.extend_from_slice(line);
            if text.len() >= 1 << 17 {
                to.write_all(&text)?;
                text.clear();
            }
            Ok(())
        })?;
        Ok(to.write_all(&text)?)
    }

    /// Gives each result's statement, time and line.
    pub(super) fn each_line(&mut self, mut take: impl FnMut(usize, i64, &[u8]) -> Result<()>) -> Result<()> {
        let (mut text, mut bounds, mut firsts) = (Vec::new(), vec![0], Vec::new());
        for (&statement, events) in self.statements.iter().zip(&self.parts) {
            firsts.push(bounds.len() - 1);
            self.printers[statement].lines.spell(&events.rows, &mut text, |end| bounds.push(end))?;
        }
        Events::merged(&self.parts).into_iter().try_for_each(|(part, row)| {
            let (part, row) = (part as usize, row as usize);
            let line = firsts[part] + row;
            take(self.statements[part], self.parts[part].times[row], &text[bounds[line]..bounds[line + 1]])
        })
    }
}

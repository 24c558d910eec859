//! Rows that were read well, and that the statements must still not see.

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use markhive_engine::type_name;
use markhive_files::{BadLine, JsonLines};
use markhive_types::time::{Clock, DAY};
use markhive_types::{Error, Result};

use super::Driver;
use super::pace::{PRESENT, wall};
use crate::run::Pace;
use crate::run::columns::{integers, misfits};

type Faults = Vec<(usize, Error)>;

/// Whether `word` is in `text`, and not just as part of a longer one.
fn has_word(text: &str, word: &str) -> bool {
    let (text, word) = (text.to_lowercase(), word.to_lowercase());
    let goes_on = |next: Option<char>| next.is_some_and(char::is_alphanumeric);
    let mut places = text.match_indices(&word).map(|(start, _)| (start, start + word.len()));
    places.any(|(start, end)| !goes_on(text[..start].chars().last()) && !goes_on(text[end..].chars().next()))
}

impl Driver<'_> {
    /// Sets such rows aside as bad, and gives the others.
    pub(super) fn screen(&mut self, lane: usize, rows: RecordBatch) -> Result<RecordBatch> {
        let faults = [self.far_in_the_future(lane, &rows), self.unfit(lane, &rows)].concat();
        if faults.is_empty() {
            return Ok(rows);
        }
        let (mut is_kept, mut bad) = (vec![true; rows.num_rows()], Vec::new());
        let mut lines = JsonLines::new(rows.schema_ref(), None);
        for (row, error) in faults.into_iter().filter(|&(row, _)| std::mem::take(&mut is_kept[row])) {
            let mut line = Vec::new();
            lines.spell(&rows.slice(row, 1), &mut line, |_| {})?;
            let written = String::from_utf8_lossy(line.trim_ascii_end()).into_owned();
            bad.push(BadLine { file: self.machine.names[lane].as_str().into(), line: None, error, written });
        }
        self.machine.aside.add_bad(&bad)?;
        filter_record_batch(&rows, &BooleanArray::from(is_kept)).map_err(Error::limit)
    }

    /// Among rows of the present, one from a clock gone wrong would make all the rest late.
    fn far_in_the_future(&self, lane: usize, rows: &RecordBatch) -> Faults {
        let (intake, is_dated) = (&self.intakes[lane], matches!(self.machine.clock(), Some(Clock::Timestamp(_))));
        let may_be_present = self.options.clock == Pace::Auto && intake.is_live() && is_dated;
        let times = rows.column_by_name(self.known[lane].time()).filter(|it| may_be_present && !it.is_empty());
        let (Some(times), mut newest) = (times, self.machine.sequencer.lanes[lane].newest) else { return Vec::new() };
        let (mut faults, now) = (Vec::new(), wall());
        let is_present = |newest: i64| intake.bookmark.lag.is_some() || newest.abs_diff(now) <= PRESENT as u64;
        for (row, &time) in integers(times).iter().enumerate() {
            if time.saturating_sub(newest.max(now)) > 365 * DAY && is_present(newest) {
                let error = Error::invalid("its time is over a year ahead").fix("if that is right, give --clock rows");
                faults.push((row, error));
            } else {
                newest = newest.max(time);
            }
        }
        faults
    }

    /// The rows with a value that the rules read, and that the columns they are bound to cannot hold.
    fn unfit(&self, lane: usize, rows: &RecordBatch) -> Faults {
        let (bound, mut faults) = (&self.machine.columns[lane], Vec::new());
        for (field, column) in rows.schema_ref().fields().iter().zip(rows.columns()) {
            let name = if field.name() == self.known[lane].time() { bound.time() } else { field.name() };
            let Some(kind) = bound.kind(name) else { continue };
            let misfits = misfits(column, kind);
            if !misfits.is_empty() && (!field.is_nullable() || self.may_be_read(name)) {
                let error = Error::invalid(format!("the rules took `{name}` for {}", type_name(kind)))
                    .fix(format!("give --type {name}={}", type_name(field.data_type())));
                faults.extend(misfits.into_iter().map(|row| (row, error.clone())));
            }
        }
        faults
    }

    fn may_be_read(&self, column: &str) -> bool {
        self.machine.graph.as_ref().is_none_or(|graph| {
            graph.statements().any(|statement| {
                // A model names its columns in a file of its own.
                [column, "model"].iter().any(|word| has_word(&statement.text, word))
                    || statement.shape.schema.fields().iter().any(|field| has_word(field.name(), column))
            })
        })
    }
}

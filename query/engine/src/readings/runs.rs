//! Runs where each row is a step.

use std::ops::Range;

use markhive_hmm::Column;
use markhive_types::{Error, Result};

use super::intake::Raw;
use super::log::Side;
use super::prepared::Runs;
use super::{History, too_early};
use crate::input::{Gaps, Histogram};
use crate::stream::Tail;
use crate::write::MaxGap;

/// A stretch of one entity's rows that have the same label in the `run` column, and each the same gap before it.
struct Stretch {
    rows: Range<usize>,
    /// `None` at the entity's first step.
    gap: Option<i64>,
    label: Option<u32>,
    /// Whether the `run` column says that the first row starts a run.
    has_new_label: bool,
}

/// Counts the gaps, and refuses a step that is given twice.
pub fn measure(raw: &Raw, history: History) -> Result<Histogram> {
    let mut histogram = Histogram::default();
    for &entity in &raw.entities {
        each_stretch(raw, entity, tail(raw, entity, history)?, |stretch| {
            match stretch.gap {
                Some(0) => return Err(given_twice(raw, stretch.rows.start)?),
                Some(gap) if !stretch.has_new_label => histogram.add_many(gap, stretch.rows.len() as u64),
                _ => {}
            }
            Ok(())
        })?;
    }
    Ok(histogram)
}

/// Returns the usual gap, which is the `median` one unless a stored stream has its own.
pub fn cut(
    raw: &Raw,
    history: History,
    (median, max_gap): (Option<i64>, Option<MaxGap>),
    runs: &mut Runs,
) -> Result<Option<i64>> {
    let usual = history.stored.and_then(|stored| stored.stream.usual_gap()).or(median);
    let gaps = Gaps::new(raw.input.clock, usual, max_gap);
    for &entity in &raw.entities {
        runs.begin_entity(entity, raw.input.entity_name(entity));
        each_stretch(raw, entity, tail(raw, entity, history)?, |Stretch { rows, gap, label, has_new_label }| {
            let label_text = label.map(|label| raw.input.run_label(label));
            let starts_run = match gap {
                None => true,
                Some(_) if label.is_some() => has_new_label,
                Some(gap) => match gaps.ends_run(gap) {
                    Some(ends) => ends,
                    None => return Err(raw.blame(rows.start, gaps.refusal(gap))?),
                },
            };
            if starts_run {
                return rows.into_iter().try_for_each(|row| runs.start(row..row + 1, label_text, false));
            }
            if rows.start == raw.log.span(entity).start {
                return runs.start(rows, label_text, true);
            }
            runs.lengthen(rows.len());
            Ok(())
        })?;
    }
    Ok(usual)
}

/// Refuses a number that its emission cannot take.
pub fn check_numbers(raw: &Raw, columns: &[Column]) -> Result<()> {
    let mut buffer = Vec::new();
    if columns.iter().all(|column| column.symbols.is_some()) {
        return Ok(());
    }
    for rows in raw.log.chunks(0..raw.log.len()) {
        raw.input.context.check_cancelled()?;
        for (row, values) in rows.clone().zip(raw.log.values(rows, &mut buffer)?.chunks_exact(columns.len())) {
            if let Err(error) = check_step(columns, values) {
                return Err(raw.blame(row, error)?);
            }
        }
    }
    Ok(())
}

#[inline]
pub fn check_step(columns: &[Column], values: &[f64]) -> Result<()> {
    let mut numbers = columns.iter().zip(values).filter(|(column, value)| column.symbols.is_none() && !value.is_nan());
    numbers.try_for_each(|(column, &value)| column.check(value))
}

/// The stored step that the entity's rows follow.
fn tail(raw: &Raw, entity: u32, history: History) -> Result<Option<Tail>> {
    let Some(tail) = history.tail(raw.input.entity_name(entity))? else { return Ok(None) };
    let first = raw.log.span(entity).start;
    match raw.log.side(Side::Time).at(first)? {
        time if time > tail.time => Ok(Some(tail)),
        _ if history.is_whole => Ok(None),
        _ => Err(raw.blame(first, too_early(raw.input.clock, tail.time))?),
    }
}

fn each_stretch(
    raw: &Raw,
    entity: u32,
    tail: Option<Tail>,
    mut visit: impl FnMut(Stretch) -> Result<()>,
) -> Result<()> {
    let (mut last_time, mut last_label) =
        tail.as_ref().map_or((None, None), |tail| (Some(tail.time), tail.run.as_deref()));
    let has_labels = !raw.log.side(Side::Run).is_empty();
    for rows in raw.log.chunks(raw.log.span(entity)) {
        raw.input.context.check_cancelled()?;
        let times = raw.log.side(Side::Time).read(rows.clone())?;
        let labels = if has_labels { raw.log.side(Side::Run).read(rows.clone())? } else { Vec::new() };
        let mut first = 0;
        while first < times.len() {
            let label = labels.get(first).and_then(|&label| u32::try_from(label).ok());
            let text = label.map(|label| raw.input.run_label(label));
            let has_new_label = text.is_some() && text != last_label;
            let gap = last_time.map(|last| times[first].saturating_sub(last));
            let is_alike = |&row: &usize| {
                Some(times[row].wrapping_sub(times[row - 1])) == gap && (!has_labels || labels[row] == labels[first])
            };
            let end = first + 1 + if has_new_label { 0 } else { (first + 1..times.len()).take_while(is_alike).count() };
            visit(Stretch { rows: rows.start + first..rows.start + end, gap, label, has_new_label })?;
            (last_time, last_label, first) = (Some(times[end - 1]), text, end);
        }
    }
    Ok(())
}

fn given_twice(raw: &Raw, row: usize) -> Result<Error> {
    let other = raw.input.place(raw.log.origin(row - 1)?);
    let error = Error::invalid(format!("the step is given twice, here and at {other}")).fix(
        "remove one, tell them apart with --entity-column or --time-column, or gather rows into steps with --step",
    );
    raw.blame(row, error)
}

impl Raw<'_> {
    /// Names a row's file, line, entity and time.
    #[cold]
    fn blame(&self, row: usize, error: Error) -> Result<Error> {
        let (entity, time) = (self.log.side(Side::Entity).at(row)?, self.log.side(Side::Time).at(row)?);
        Ok(self.input.blame(entity as u32, time, self.log.origin(row)?, error))
    }
}

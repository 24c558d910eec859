//! Looks through a dataset's files, at their first rows or at all of them.

use std::sync::Arc;

use arrow::datatypes::DataType;
use markhive_types::time::TimeReader;
use markhive_types::{Context, Result};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::ahead::map_ahead;
use super::columns::Columns;
use super::inputs::Input;
use super::parts::{Column, FileParts, Part, all_parts};
use super::seen::{Seen, Source};
use crate::reader::Key;

/// The rows that a sample takes from all the files together, and the fewest that it takes from one.
const SAMPLE_ROWS: usize = 8192;
const LEAST_FILE_ROWS: usize = 128;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Survey {
    pub columns: Columns,
    pub seen: Vec<Seen>,
    /// Whether it has looked at every row.
    pub is_complete: bool,
    /// Whether every file states its types, and no row can change them.
    pub are_types_stated: bool,
    /// The first file whose rows begin with names that its header leaves out.
    pub file_with_row_names: Option<Arc<str>>,
    /// Whether some file of semicolons has floats, and none that shows its decimal mark.
    pub lacks_decimal_mark: bool,
    /// What has been seen in the current file, which settles its own decimal mark.
    in_file: Vec<Seen>,
}

/// What some rows of one file hold.
struct Tally {
    input: usize,
    keys: Vec<Key>,
    seen: Vec<Seen>,
}

struct Sample {
    tally: Tally,
    has_header: bool,
    has_row_names: bool,
    has_semicolons: bool,
    is_whole_file: bool,
    are_types_stated: bool,
}

impl Survey {
    /// Looks at the start of each file. A file with no header takes the names of the first that is as wide and has one.
    pub fn of_samples(inputs: &mut [Input], times: &TimeReader, context: &Context) -> Result<Self> {
        let (most_rows, shared_times) = ((SAMPLE_ROWS / inputs.len().max(1)).max(LEAST_FILE_ROWS), times.clone());
        let samples =
            map_ahead(Vec::from(&*inputs).into_iter().enumerate().map(Ok), context, move |(number, input)| {
                sample(number, &input, most_rows, &shared_times)
            });
        let mut survey = Self { is_complete: true, are_types_stated: true, ..Self::default() };
        let (mut headers, mut headerless) = (FxHashMap::<_, Arc<[String]>>::default(), Vec::new());
        for sample in samples {
            let Sample { tally, has_header, has_row_names, has_semicolons, is_whole_file, are_types_stated } = sample?;
            let (input, width) = (tally.input, tally.keys.len());
            if has_header {
                headers.entry(width).or_insert_with(|| tally.keys.iter().map(|key| key.name.clone()).collect());
            } else if inputs[input].columns.is_none() {
                headerless.push((input, width));
            }
            if has_row_names {
                survey.file_with_row_names.get_or_insert_with(|| inputs[input].name.clone());
            }
            inputs[input].has_semicolons = has_semicolons;
            survey.is_complete &= is_whole_file;
            survey.are_types_stated &= are_types_stated;
            survey.add(tally).map_err(|error| error.in_file(&inputs[input].name))?;
            survey.end_file(&mut inputs[input]);
        }
        headerless.retain(|(_, width)| headers.contains_key(width));
        let Some(&(first, _)) = headerless.first() else { return Ok(survey) };
        context.notice(format_args!(
            "{}: there is no header, so the columns are named as in the other files",
            inputs[first].name
        ));
        headerless.into_iter().for_each(|(input, width)| inputs[input].columns = headers.get(&width).cloned());
        Self::of_samples(inputs, times, context)
    }

    /// Looks at every row. The columns that are known keep their places.
    pub fn complete(&self, inputs: &mut [Input], times: &TimeReader, context: &Context) -> Result<Self> {
        context.stage("settling the types", None);
        let (names, times): (Vec<_>, _) = (inputs.iter().map(|input| input.name.clone()).collect(), times.clone());
        let parts = all_parts(inputs.iter().cloned().enumerate().collect(), every_column);
        let tallies = map_ahead(parts, context, move |unread| {
            let part = unread.read()?;
            Ok((tally(&part, &names[part.input], part.rows(), &times)?, part.rows()))
        });
        let seen = vec![Seen::default(); self.seen.len()];
        let (mut survey, mut current) = (Self { seen, is_complete: true, ..self.clone() }, None);
        for outcome in tallies {
            let (tally, rows) = outcome?;
            let input = tally.input;
            if let Some(ended) = current.replace(input).filter(|&ended| ended != input) {
                survey.end_file(&mut inputs[ended]);
            }
            survey.add(tally).map_err(|error| error.in_file(&inputs[input].name))?;
            context.progress(rows as u64)?;
        }
        if let Some(last) = current {
            survey.end_file(&mut inputs[last]);
        }
        Ok(survey)
    }

    /// Joins the [complete](Self::complete) surveys of consecutive inputs, and gives all those inputs too.
    pub fn join(&self, parts: impl Iterator<Item = (Self, Vec<Input>)>) -> Result<(Self, Vec<Input>)> {
        let (mut all, mut inputs) = (Self { seen: Vec::new(), is_complete: true, ..self.clone() }, Vec::new());
        for (part, mut own) in parts {
            let places = all.columns.unite(&Vec::from(part.columns))?;
            all.seen.resize_with(places.iter().map(|place| place + 1).fold(all.seen.len(), usize::max), Seen::default);
            places.iter().zip(part.seen).for_each(|(&place, seen)| all.seen[place].merge(seen));
            all.lacks_decimal_mark |= part.lacks_decimal_mark;
            own.iter_mut().flat_map(|input| &mut input.decimal_commas).for_each(|column| *column = places[*column]);
            inputs.append(&mut own);
        }
        Ok((all, inputs))
    }

    /// Adds rows of a file that is still being written, and these keys if it lacks them. Gives the survey so far, in
    /// which words such as `NA` do not yet make a column text.
    pub fn so_far(&mut self, part: &Part, expected: &[Key], input: &mut Input, times: &TimeReader) -> Result<Self> {
        self.add(tally(part, &input.name, part.rows(), times)?)?;
        self.add(Tally { input: 0, keys: expected.to_vec(), seen: Vec::new() })?;
        let mut survey = Self { is_complete: true, ..self.clone() };
        survey.end_file(input);
        survey.seen.iter_mut().filter(|seen| seen.values() == 0).for_each(|seen| seen.missing = 0);
        Ok(survey)
    }

    fn add(&mut self, tally: Tally) -> Result<()> {
        let places = self.columns.unite(&tally.keys)?;
        let width = places.iter().map(|place| place + 1).fold(self.seen.len(), usize::max);
        self.seen.resize_with(width, Seen::default);
        self.in_file.resize_with(width, Seen::default);
        places.into_iter().zip(tally.seen).for_each(|(place, seen)| self.in_file[place].merge(seen));
        Ok(())
    }

    /// A column that shows no decimal mark of its own has that of the file's other numbers.
    fn end_file(&mut self, input: &mut Input) {
        let has_commas = self.in_file.iter().any(|seen| seen.has_comma && seen.is_mostly(seen.numbers()));
        let has_points = self.in_file.iter().any(|seen| seen.has_point && seen.is_mostly(seen.numbers()));
        // Semicolons are usual where a point parts thousands.
        let doubts_points = input.has_semicolons && !has_points;
        self.lacks_decimal_mark |= doubts_points && !has_commas && self.in_file.iter().any(|seen| seen.floats > 0);
        input.decimal_commas.clear();
        for (column, mut seen) in self.in_file.drain(..).enumerate() {
            if seen.has_comma || has_commas && !seen.has_point {
                input.decimal_commas.push(column);
                seen.doubtful_comma = None;
            } else if seen.has_point || !doubts_points {
                seen.doubtful_point = None;
            }
            self.seen[column].merge(seen);
        }
    }
}

fn every_column(keys: &[Key]) -> Vec<usize> {
    (0..keys.len()).collect()
}

fn sample(number: usize, input: &Input, most_rows: usize, times: &TimeReader) -> Result<Sample> {
    let FileParts { keys, has_header, has_row_names, has_semicolons, mut parts } =
        FileParts::open(number, input, every_column)?;
    let Some(part) = parts.next().map(|unread| unread?.read()).transpose()? else {
        let tally = Tally { input: number, keys: keys.to_vec(), seen: Vec::new() };
        return Ok(Sample {
            tally,
            has_header,
            has_row_names,
            has_semicolons,
            is_whole_file: true,
            are_types_stated: true,
        });
    };
    let is_stated =
        |column| matches!(part.column(column), Some(Column::Array(it)) if *it.data_type() != DataType::UInt64);
    Ok(Sample {
        tally: tally(&part, &input.name, part.rows().min(most_rows), times)?,
        has_header,
        has_row_names,
        has_semicolons,
        is_whole_file: part.rows() <= most_rows && parts.next().is_none(),
        are_types_stated: !keys.is_empty() && (0..keys.len()).all(is_stated),
    })
}

fn tally(part: &Part, file: &Arc<str>, rows: usize, times: &TimeReader) -> Result<Tally> {
    let source = Source { file, lines: &part.cells.lines[..rows], times };
    let seen = (0..part.keys.len()).filter_map(|column| part.column(column)).map(|column| Seen::of(&column, &source));
    Ok(Tally {
        input: part.input,
        keys: part.keys.clone(),
        seen: seen.collect::<Result<_>>().map_err(|error| error.in_file(file))?,
    })
}

//! The types of rows that cannot all be seen first.
//!
//! The first rows give a plan, as a file's do. Later ones are taken as an append takes them: they may add a column, give
//! an empty one its type, make integers floats, and make numbered entities names. Any other misfit is a bad row.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use markhive_types::{Context, Error, Result};

use super::{Arrival, BadLine, Mark};
use crate::dataset::inputs::{self, Input};
use crate::dataset::parts::Part;
use crate::dataset::pass::{Outcome, Pass};
use crate::dataset::plan::Plan;
use crate::dataset::survey::Survey;
use crate::dataset::{ReadOptions, TimeColumn, survey_times};
use crate::reader::Key;
use crate::text::{Block, Form, LineReader};

pub struct Typing {
    pub lines: LineReader,
    keys: Vec<Key>,
    input: Input,
    options: ReadOptions,
    /// Of the first rows, and of the later ones that did not fit.
    survey: Survey,
    plan: Arc<Plan>,
    pass: Arc<Pass>,
    /// Whether the plan rests on any row, and not on a header alone.
    pub has_rows: bool,
}

impl Typing {
    /// `start` is the first whole lines.
    pub fn new(path: &Path, start: &[u8], options: &ReadOptions, context: &Context) -> Result<Self> {
        let (mut options, form) = (options.clone(), Form::of(start));
        let not_lines = || Error::invalid("this JSON is not in lines").fix("write one object on each, as jq -c does");
        match form {
            // A lone first line is a row, whatever is inside it.
            Some(Form::Lines) => _ = options.records.get_or_insert_default(),
            Some(_) => return Err(not_lines()),
            None => {}
        }
        let held = context.clone().with_file(path, start.to_vec());
        let mut input = inputs::gather(&[PathBuf::from(path)], &options, &held)?.remove(0);
        let mut table = input.open()?;
        input.has_semicolons = table.has_semicolons();
        let (keys, lines) = (table.keys(), table.line_reader().ok_or_else(not_lines)?);
        let part = Part::of_text(&keys, lines.split(Block { text: start.to_vec(), first_line: 1, is_last: false })?);

        // In JSON, a key that has been given a type need not be in the first rows.
        let is_added =
            |name: &str| options.filename.as_deref() == Some(name) || options.entity_from.is_some() && name == "entity";
        let declared = options.types.iter().filter(|(name, _)| form.is_some() && !is_added(name));
        let expected: Vec<_> = declared.map(|(name, _)| Key { name: name.clone(), level: 0 }).collect();
        let mut survey = Survey::default();
        let so_far = survey.so_far(&part, &expected, &mut input, &survey_times(&options))?;
        let plan = Arc::new(Plan::new(&so_far, std::slice::from_ref(&input), &options, true)?);
        let pass = Pass::new(plan.clone(), vec![input.clone()], (0..plan.targets.len()).collect())?;
        Ok(Self { lines, keys, input, options, survey, plan, pass, has_rows: part.rows() > 0 })
    }

    /// What a CSV file calls its columns. JSON has no header.
    pub fn header(&self) -> Vec<String> {
        let keys = self.keys.iter().filter(|_| matches!(self.lines, LineReader::Delimited(_)));
        keys.map(|key| key.name.clone()).collect()
    }

    pub fn notices(&self) -> &[String] {
        &self.plan.notices
    }

    pub fn read(&mut self, block: Block, mark: Mark) -> Result<Arrival> {
        let mut part = Part::of_text(&self.keys, self.lines.split(block)?);
        let mut bad_rows = std::mem::take(&mut part.cells.bad_rows);
        let Outcome { file, batch, bad_rows: misfits, .. } = match self.pass.convert(&mut part) {
            Ok(outcome) if outcome.bad_rows.is_empty() => outcome,
            first => match self.widen(&part) {
                Ok(()) => self.pass.convert(&mut part)?,
                Err(error) => first.map_err(|_| error)?,
            },
        };
        bad_rows.extend(misfits);
        bad_rows.sort_by_key(|bad| bad.line);
        let bad = bad_rows.into_iter().map(|bad| BadLine {
            file: file.clone(),
            line: Some(bad.line),
            error: bad.error,
            written: String::from_utf8_lossy(&bad.written).into_owned(),
        });
        let may_gain_columns = matches!(self.lines, LineReader::Json { .. });
        Ok(Arrival { shape: self.plan.shape.clone(), rows: batch, bad: bad.collect(), mark, may_gain_columns })
    }

    fn widen(&mut self, part: &Part) -> Result<()> {
        let old = &self.plan;
        let name = |column: usize| old.shape.schema.field(column).name().clone();
        let options = ReadOptions {
            stored: Some(old.shape.schema.clone()),
            time: old.shape.time.map(name).map_or(TimeColumn::None, TimeColumn::Named),
            ..self.options.clone()
        };
        let so_far = self.survey.so_far(part, &[], &mut self.input, &survey_times(&options))?;
        let mut plan = Plan::new(&so_far, std::slice::from_ref(&self.input), &options, old.shape.entity.is_some())?;
        // Bad rows must not change what a time means.
        if let Some((new_time, old_time)) = plan.shape.time.zip(old.shape.time) {
            (plan.targets[new_time], plan.dates) = (old.targets[old_time].clone(), old.dates.clone());
        }
        self.plan = Arc::new(plan);
        self.pass = Pass::new(self.plan.clone(), vec![self.input.clone()], (0..self.plan.targets.len()).collect())?;
        Ok(())
    }
}

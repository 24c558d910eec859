//! One pass over a dataset: from parts of files to record batches and bad rows.

use std::iter::repeat_n;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Date32Array, RecordBatch, StringArray};
use arrow::array::{TimestampNanosecondArray, new_null_array};
use arrow::compute::filter;
use arrow::datatypes::{DataType, Date32Type, SchemaRef, Time64NanosecondType, TimeUnit};
use markhive_types::{Context, Error, Result};

use super::ahead::map_ahead;
use super::convert::{Conversion, Reading};
use super::inputs::Input;
use super::parts::{Column, Part, all_parts};
use super::plan::{Origin, Plan};
use super::stored::{batch_of, in_column};
use super::time_column::DateFrom;
use crate::batch::times;
use crate::reader::Key;
use crate::text::cells::BadRow;

pub struct Pass {
    plan: Arc<Plan>,
    inputs: Vec<Input>,
    /// The columns of the shape to give, and their schema.
    wanted: Vec<usize>,
    schema: SchemaRef,
    /// Set when the pass fails because the plan needs to be settled.
    pub has_wrong_guess: AtomicBool,
}

/// What became of a part.
pub struct Outcome {
    pub file: Arc<str>,
    pub batch: RecordBatch,
    /// In the order of their lines.
    pub bad_rows: Vec<BadRow>,
    pub footer: Option<u64>,
}

impl Pass {
    pub fn new(plan: Arc<Plan>, inputs: Vec<Input>, wanted: Vec<usize>) -> Result<Arc<Self>> {
        let schema = Arc::new(plan.shape.schema.project(&wanted).map_err(Error::invalid)?);
        Ok(Arc::new(Self { plan, inputs, wanted, schema, has_wrong_guess: AtomicBool::new(false) }))
    }

    pub fn run(self: Arc<Self>, context: &Context) -> impl Iterator<Item = Result<Outcome>> + Send + use<> {
        let chooser = self.clone();
        let parts = all_parts(self.inputs.iter().cloned().enumerate().collect(), move |keys| chooser.to_decode(keys));
        map_ahead(parts, context, move |unread| self.convert(&mut unread.read()?))
    }

    fn to_decode(&self, keys: &[Key]) -> Vec<usize> {
        let mut origins: Vec<_> = self.wanted.iter().map(|&column| self.plan.targets[column].0).collect();
        if let Some(DateFrom::Column(dates, _)) = self.plan.dates {
            origins.push(dates);
        }
        let places = self.plan.columns.place(keys);
        (0..keys.len())
            .filter(|&key| places[key].is_some_and(|place| origins.contains(&Origin::Column(place))))
            .collect()
    }

    pub fn convert(&self, part: &mut Part) -> Result<Outcome> {
        let (plan, input) = (&*self.plan, &self.inputs[part.input]);
        let mut work = Work { plan, input, part, in_part: vec![None; plan.targets.len()], misfits: Vec::new() };
        let mut has_new_key = false;
        for (key, place) in plan.columns.place(&part.keys).into_iter().enumerate() {
            match place {
                Some(place) => work.in_part[place] = Some(key),
                None => has_new_key = true,
            }
        }
        let arrays = self.wanted.iter().map(|&column| work.array(column)).collect::<Result<Vec<_>>>();
        let (mut arrays, mut misfits) = (arrays.map_err(|error| error.in_file(&input.name))?, work.misfits);
        if has_new_key || !plan.is_settled && !misfits.is_empty() {
            self.has_wrong_guess.store(!plan.is_settled, Ordering::Relaxed);
            return Err(Error::invalid("the file changed while it was being read")
                .fix("try again")
                .in_file(&input.name));
        }
        for (&column, array) in self.wanted.iter().zip(&arrays) {
            if [plan.shape.entity, plan.shape.time].contains(&Some(column)) {
                let no_entity = || Error::invalid("the entity is empty").fix("fill it in, or remove the row");
                let missing = if plan.shape.time == Some(column) { times::missing } else { no_entity };
                let name = plan.shape.schema.field(column).name();
                let nulls = array.nulls().into_iter().flatten().enumerate().filter(|&(_, is_valid)| !is_valid);
                misfits.extend(nulls.map(|(row, _)| (row, in_column(name, &missing()))));
            }
        }
        // A row's first fault is the one that is reported.
        misfits.sort_by_key(|&(row, _)| row);
        misfits.dedup_by_key(|&mut (row, _)| row);
        let (rows, mut bad_rows) = (part.rows() - misfits.len(), std::mem::take(&mut part.cells.bad_rows));
        if !misfits.is_empty() {
            let mut is_kept = vec![true; part.rows()];
            for (row, error) in misfits {
                is_kept[row] = false;
                bad_rows.push(BadRow { line: part.cells.lines[row], error, written: part.written(row) });
            }
            bad_rows.sort_by_key(|bad| bad.line);
            let is_kept = BooleanArray::from(is_kept);
            arrays =
                arrays.iter().map(|array| filter(array, &is_kept).map_err(Error::invalid)).collect::<Result<_>>()?;
        }
        let batch = batch_of(self.schema.clone(), arrays, rows)?;
        Ok(Outcome { file: input.name.clone(), batch, bad_rows, footer: part.cells.footer })
    }
}

/// The conversion of one part.
struct Work<'a> {
    plan: &'a Plan,
    input: &'a Input,
    part: &'a Part,
    /// Where each of the dataset's columns is in the part.
    in_part: Vec<Option<usize>>,
    misfits: Vec<(usize, Error)>,
}

impl Work<'_> {
    fn array(&mut self, column: usize) -> Result<ArrayRef> {
        let (plan, known_misfits) = (self.plan, self.misfits.len());
        let ((origin, reading), name) = (&plan.targets[column], plan.shape.schema.field(column).name());
        let array = match &plan.dates {
            Some(dates) if plan.shape.time == Some(column) => self.join(dates, *origin, reading),
            _ => self.read(*origin, reading),
        };
        self.misfits[known_misfits..].iter_mut().for_each(|(_, error)| *error = in_column(name, error));
        array.map_err(|error| in_column(name, &error))
    }

    fn read(&mut self, origin: Origin, reading: &Reading) -> Result<ArrayRef> {
        let rows = self.part.rows();
        let repeated: ArrayRef;
        let (column, decimal_comma) = if let Origin::Column(place) = origin {
            let column = self.in_part[place].and_then(|key| self.part.column(key));
            (column, self.input.decimal_commas.binary_search(&place).is_ok())
        } else {
            let entity = self.input.entity.as_deref().filter(|_| origin == Origin::EntityInPath);
            repeated = Arc::new(StringArray::from_iter_values(repeat_n(entity.unwrap_or(&self.input.name), rows)));
            (Some(Column::Array(&repeated)), false)
        };
        let Some(column) = column else { return Ok(new_null_array(&reading.kind, rows)) };
        let mut conversion =
            Conversion { reading, decimal_comma, is_settled: self.plan.is_settled, misfits: Vec::new() };
        let array = conversion.run(&column)?;
        self.misfits.append(&mut conversion.misfits);
        Ok(array)
    }

    /// Timestamps from times of day and their dates.
    fn join(&mut self, dates: &DateFrom, origin: Origin, reading: &Reading) -> Result<ArrayRef> {
        let times_of_day =
            self.read(origin, &Reading { kind: DataType::Time64(TimeUnit::Nanosecond), ..reading.clone() })?;
        let dates = match dates {
            DateFrom::Column(origin, reading) => self.read(*origin, reading)?,
            DateFrom::FileName => {
                Arc::new(Date32Array::from_iter(repeat_n(self.input.date_in_name(), self.part.rows())))
            }
        };
        let pairs = dates.as_primitive::<Date32Type>().iter().zip(times_of_day.as_primitive::<Time64NanosecondType>());
        let times = pairs.enumerate().map(|(row, (day, time))| {
            reading.times.instant(day?, time?, None).map_err(|error| self.misfits.push((row, error))).ok()
        });
        Ok(Arc::new(times.collect::<TimestampNanosecondArray>().with_data_type(reading.kind.clone())))
    }
}

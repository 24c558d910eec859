//! Consecutive rows, with only the columns that are needed. Text may come as codes for a list of values.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, DictionaryArray, NullArray, RecordBatch, RecordBatchOptions, new_null_array,
};
use arrow::buffer::ScalarBuffer;
use arrow::compute::{FilterBuilder, cast, concat};
use arrow::datatypes::{DataType, Field, Int32Type, Int64Type, Schema, TimestampNanosecondType};
use markhive_types::{Error, Result};
use markhive_windows::Expr;

pub struct Block {
    /// Each with its place in the stream's schema, in order.
    columns: Vec<(usize, ArrayRef)>,
    rows: usize,
}

/// A column as a short list of texts, and the place of each row's value in it.
pub struct Coded {
    column: DictionaryArray<Int32Type>,
}

impl Block {
    pub fn new(columns: Vec<(usize, ArrayRef)>, rows: usize) -> Self {
        Self { columns, rows }
    }

    pub fn len(&self) -> usize {
        self.rows
    }

    pub fn column(&self, place: usize) -> &ArrayRef {
        &self.columns[self.columns.partition_point(|&(own, _)| own < place)].1
    }

    pub fn times(&self, place: usize) -> &ScalarBuffer<i64> {
        integers(self.column(place))
    }

    pub fn coded(&self, place: usize) -> Result<Coded> {
        let column = self.column(place);
        let code = |values: &dyn Array| {
            let kind = DataType::Dictionary(Box::new(DataType::Int32), Box::new(values.data_type().clone()));
            cast(values, &kind).map(|coded| coded.as_dictionary::<Int32Type>().clone())
        };
        let coded = match column.as_dictionary_opt() {
            Some(coded) if coded.values().len() <= self.rows => Ok(coded.clone()),
            _ if matches!(column.data_type(), DataType::Int64 | DataType::Utf8) => code(column),
            _ => cast(column, &DataType::Utf8).and_then(|texts| code(&texts)),
        };
        let with_texts = coded.and_then(|coded| Ok(coded.with_values(cast(coded.values(), &DataType::Utf8)?)));
        Ok(Coded { column: with_texts.map_err(Error::invalid)? })
    }

    pub fn evaluate(&self, expr: &dyn Expr) -> Result<ArrayRef> {
        let plain = |&place: &usize| match self.column(place) {
            coded if coded.as_any_dictionary_opt().is_some() => cast(coded, &DataType::Utf8).map_err(Error::limit),
            column => Ok(column.clone()),
        };
        evaluate(expr, expr.columns().iter().map(plain).collect::<Result<_>>()?, self.rows)
    }

    /// Whether the predicate is true of each row.
    pub fn test(&self, predicate: &dyn Expr) -> Result<Vec<bool>> {
        self.test_values(predicate).map_or_else(|| self.evaluate(predicate).map(|answers| truths(&answers)), Ok)
    }

    /// Tries each value of a coded column once. That may fail on one that no row has, which is then no error.
    fn test_values(&self, predicate: &dyn Expr) -> Option<Vec<bool>> {
        let &[place] = predicate.columns() else { return None };
        let column = self.column(place).as_dictionary_opt().filter(|coded| coded.values().len() < self.rows)?;
        let values = concat(&[column.values(), &new_null_array(&DataType::Utf8, 1)]).ok()?;
        let answers = truths(&evaluate(predicate, vec![values.clone()], values.len()).ok()?);
        Some(Coded { column: column.clone() }.codes().iter().map(|&code| answers[code as usize]).collect())
    }

    pub fn keep(self, wanted: Vec<bool>) -> Result<Self> {
        if wanted.iter().all(|&wanted| wanted) {
            return Ok(self);
        }
        let filter = FilterBuilder::new(&BooleanArray::from(wanted)).optimize().build();
        let columns =
            self.columns.iter().map(|(place, column)| Ok((*place, filter.filter(column).map_err(Error::limit)?)));
        Ok(Self { columns: columns.collect::<Result<_>>()?, rows: filter.count() })
    }
}

impl Coded {
    /// Every code is below this. The last is that of a null.
    pub fn count(&self) -> usize {
        self.column.values().len() + 1
    }

    pub fn codes(&self) -> Cow<'_, [i32]> {
        let (keys, null) = (self.column.keys(), self.count() as i32 - 1);
        if keys.null_count() == 0 {
            Cow::Borrowed(keys.values())
        } else {
            keys.iter().map(|key| key.unwrap_or(null)).collect()
        }
    }

    pub fn text(&self, row: usize) -> Option<&str> {
        let texts = self.column.values().as_string::<i32>();
        self.column.key(row).filter(|&key| texts.is_valid(key)).map(|key| texts.value(key))
    }
}

/// The values of a column of times.
pub fn integers(times: &ArrayRef) -> &ScalarBuffer<i64> {
    match times.as_primitive_opt::<Int64Type>() {
        Some(integers) => integers.values(),
        None => times.as_primitive::<TimestampNanosecondType>().values(),
    }
}

/// `inputs` are the columns that the expression reads.
fn evaluate(expr: &dyn Expr, inputs: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef> {
    let width = expr.columns().last().map_or(0, |last| last + 1);
    let mut columns = vec![Arc::new(NullArray::new(rows)) as ArrayRef; width];
    expr.columns().iter().zip(inputs).for_each(|(&place, input)| columns[place] = input);
    let fields: Vec<_> = columns.iter().map(|column| Field::new("", column.data_type().clone(), true)).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    expr.evaluate(
        &RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options).map_err(Error::limit)?,
    )
}

fn truths(answers: &ArrayRef) -> Vec<bool> {
    let answers = answers.as_boolean();
    match answers.nulls() {
        Some(known) => (answers.values() & known.inner()).iter().collect(),
        None => answers.values().iter().collect(),
    }
}

//! Numbers for the combinations of a view's keys.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::{partition, take_arrays};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::row::{RowConverter, Rows, SortField};
use markhive_types::{Error, Result};
use rustc_hash::FxHashMap;

use super::Term;

pub(super) struct Groups {
    converter: RowConverter,
    keys: Rows,
    numbers: FxHashMap<Box<[u8]>, u32>,
    /// Without keys there is always one group.
    has_keys: bool,
}

impl Groups {
    pub fn new(kinds: impl Iterator<Item = DataType>) -> Result<Self> {
        let fields: Vec<_> = kinds.map(SortField::new).collect();
        let has_keys = !fields.is_empty();
        let converter = RowConverter::new(fields).map_err(Error::invalid)?;
        Ok(Self { keys: converter.empty_rows(0, 0), converter, numbers: FxHashMap::default(), has_keys })
    }

    pub fn count(&self) -> usize {
        if self.has_keys { self.keys.num_rows() } else { 1 }
    }

    pub fn bytes(&self) -> usize {
        2 * self.keys.size() + 48 * self.count()
    }

    /// The stretches of rows that have one key, each with its group. New keys get the next numbers.
    pub fn runs(&mut self, keys: &[ArrayRef], rows: usize) -> Result<Vec<(Range<usize>, u32)>> {
        if !self.has_keys {
            return Ok(vec![(0..rows, 0)]);
        }
        let ranges = partition(keys).map_err(Error::invalid)?.ranges();
        let firsts = UInt32Array::from_iter_values(ranges.iter().map(|range| range.start as u32));
        let firsts = take_arrays(keys, &firsts, None).and_then(|keys| self.converter.convert_columns(&keys));
        let firsts = firsts.map_err(Error::invalid)?;
        let numbers = firsts.iter().map(|key| {
            self.numbers.get(key.data()).copied().unwrap_or_else(|| {
                let number = self.keys.num_rows() as u32;
                self.keys.push(key);
                self.numbers.insert(key.data().into(), number);
                number
            })
        });
        Ok(ranges.into_iter().zip(numbers).collect())
    }

    /// The wanted groups in order of key, and their keys.
    pub fn sorted(&self, terms: &[Term], is_wanted: impl Fn(usize) -> bool) -> Result<(Vec<usize>, RecordBatch)> {
        if !self.has_keys {
            return Ok((vec![0], no_keys()));
        }
        let mut order: Vec<_> = (0..self.count()).filter(|&group| is_wanted(group)).collect();
        order.sort_unstable_by_key(|&group| self.keys.row(group));
        let columns = self.converter.convert_rows(order.iter().map(|&group| self.keys.row(group)));
        let columns = columns.map_err(Error::invalid)?;
        let field = |(term, column): (&Term, &ArrayRef)| Field::new(&term.name, column.data_type().clone(), true);
        let schema = Schema::new(terms.iter().zip(&columns).map(field).collect::<Vec<_>>());
        Ok((order, RecordBatch::try_new(Arc::new(schema), columns).map_err(Error::invalid)?))
    }
}

/// The keys of a view that has one group.
pub(super) fn no_keys() -> RecordBatch {
    let options = RecordBatchOptions::new().with_row_count(Some(1));
    RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &options).expect("it has a row count")
}

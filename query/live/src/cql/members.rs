//! The aggregates that are not statistics. They are computed afresh from the arguments of a group's members.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, new_empty_array};
use arrow::compute::concat;
use arrow::datatypes::{Field, Schema, SchemaRef};
use markhive_types::{Error, Result};
use markhive_windows::Aggregate;
use serde::{Deserialize, Serialize};

use super::BATCH_ROWS;
use super::changes::{batch, entry};
use super::held::Held;
use super::query::Grouping;

fn others(grouping: &Grouping) -> impl Iterator<Item = &Arc<dyn Aggregate>> {
    grouping.aggregates.iter().filter(|aggregate| aggregate.statistic().is_none())
}

fn schema(grouping: &Grouping) -> SchemaRef {
    let arguments = others(grouping).flat_map(|aggregate| aggregate.arguments());
    let fields: Vec<_> = arguments.map(|argument| Field::new("", argument.data_type().clone(), true)).collect();
    Arc::new(Schema::new(fields))
}

#[derive(Serialize, Deserialize)]
pub struct Members {
    arguments: Held,
    /// Each group's tags, oldest first.
    lists: Vec<VecDeque<u32>>,
    #[serde(skip)]
    noted: Noted,
}

/// Groups as they were at some steps.
#[derive(Default)]
struct Noted {
    /// Those that have yet to be evaluated: their rows, which of them each row is in, and their number.
    rows: Vec<u32>,
    owners: Vec<usize>,
    count: usize,
    /// For each batch of the others, each aggregate's values.
    values: Vec<Vec<ArrayRef>>,
}

impl Members {
    pub fn new(grouping: &Grouping) -> Self {
        Self { arguments: Held::new(schema(grouping)), lists: Vec::new(), noted: Noted::default() }
    }

    /// Keeps the rows' arguments, and gives the number of the first.
    pub fn push(&mut self, grouping: &Grouping, rows: &RecordBatch) -> Result<u32> {
        let arguments = others(grouping).flat_map(|aggregate| aggregate.arguments());
        let columns = arguments.map(|argument| argument.evaluate(rows)).collect::<Result<_>>()?;
        self.arguments.push(&batch(&schema(grouping), columns, rows.num_rows())?)
    }

    pub fn enter(&mut self, group: u32, tag: u32, row: u32) {
        self.arguments.put(tag, row);
        entry(&mut self.lists, group, VecDeque::new()).push_back(tag);
    }

    pub fn leave(&mut self, group: u32, tag: u32) {
        let list = &mut self.lists[group as usize];
        list.iter().position(|&member| member == tag).map(|place| list.remove(place));
        self.arguments.take(tag);
    }

    pub fn clear(&mut self, group: u32) {
        std::mem::take(&mut self.lists[group as usize]).into_iter().for_each(|tag| _ = self.arguments.take(tag));
    }

    /// Notes the group as it is now.
    pub fn note(&mut self, grouping: &Grouping, group: u32) -> Result<()> {
        let noted = &mut self.noted;
        noted.rows.extend(self.lists[group as usize].iter().map(|&tag| self.arguments.row(tag)));
        noted.owners.resize(noted.rows.len(), noted.count);
        noted.count += 1;
        if noted.rows.len() >= BATCH_ROWS { self.evaluate(grouping) } else { Ok(()) }
    }

    fn evaluate(&mut self, grouping: &Grouping) -> Result<()> {
        let Noted { rows, owners, count, mut values } = std::mem::take(&mut self.noted);
        if count > 0 {
            let arguments = self.arguments.gather(&rows)?;
            let mut rest = arguments.columns();
            let evaluate = |aggregate: &Arc<dyn Aggregate>| {
                let own;
                (own, rest) = rest.split_at(aggregate.arguments().len());
                aggregate.evaluate(own, &owners, count)
            };
            values.push(others(grouping).map(evaluate).collect::<Result<_>>()?);
        }
        self.noted.values = values;
        Ok(())
    }

    /// Each aggregate's values for the groups that have been noted.
    pub fn take_values(&mut self, grouping: &Grouping) -> Result<Vec<ArrayRef>> {
        self.evaluate(grouping)?;
        self.arguments.tidy()?;
        let batches = std::mem::take(&mut self.noted.values);
        let column = |(place, aggregate): (usize, &Arc<dyn Aggregate>)| {
            let parts: Vec<&dyn Array> = batches.iter().map(|values| values[place].as_ref()).collect();
            if parts.is_empty() { Ok(new_empty_array(aggregate.data_type())) } else { concat(&parts) }
        };
        others(grouping).enumerate().map(column).collect::<Result<_, _>>().map_err(Error::limit)
    }

    pub fn bytes(&self) -> usize {
        self.arguments.bytes() + 48 * self.lists.len()
    }

    pub fn restore(&mut self, saved: Self) -> Result<()> {
        self.lists = saved.lists;
        self.arguments.restore(saved.arguments)
    }
}

//! The rows' true classes: from a column, or from a file that names each row by the columns that it shares with them.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::{DataType, Schema};
use markhive_clusters::Scores;
use markhive_files::{Dataset, ReadOptions};
use markhive_types::{Error, Names, Result, quoted_list};
use rustc_hash::FxHashMap;

use super::features::find;
use super::keys::{key, texts, zone_of};
use super::table::Table;

/// What a row of the file takes while it waits to be matched, for each column that names it.
const KEY_BYTES: usize = 96;

#[derive(Default)]
pub struct Labels {
    names: Names,
    classes: Vec<Option<u32>>,
}

impl Labels {
    pub fn read(table: &Table) -> Result<Option<Self>> {
        let (job, mut labels) = (&table.job, Self::default());
        let Some(source) = &job.options.labels else { return Ok(None) };
        match job.label_column {
            Some(column) => table.held.pass()?.try_for_each(|batch| labels.extend(batch?.1.column(column)))?,
            None => labels.read_file(source, table).map_err(|error| error.in_file(source))?,
        }
        let (len, unlabelled) = (labels.classes.len(), labels.classes.iter().filter(|class| class.is_none()).count());
        if (1..len).contains(&unlabelled) {
            job.context.notice(format_args!("the scores leave out the rows with no label: {unlabelled} of {len}"));
        }
        Ok(Some(labels))
    }

    pub fn scores(&self, clusters: &[u32]) -> Result<Scores> {
        let labelled = clusters.iter().zip(&self.classes).filter_map(|(&cluster, &class)| Some((cluster, class?)));
        Scores::of(labelled).ok_or_else(|| Error::invalid("no row has a label").in_file("--labels"))
    }

    pub fn column(&self, rows: Range<usize>) -> ArrayRef {
        let name = |class: &Option<u32>| class.map(|class| self.names.list()[class as usize].as_str());
        Arc::new(self.classes[rows].iter().map(name).collect::<StringArray>())
    }

    fn extend(&mut self, column: &ArrayRef) -> Result<()> {
        self.classes.extend(texts(column, false)?.iter().map(|name| name.map(|name| self.names.intern(name))));
        Ok(())
    }

    fn read_file(&mut self, path: &str, table: &Table) -> Result<()> {
        let job = &table.job;
        let tz = job.input.fields().iter().find_map(|field| zone_of(field.data_type()));
        let mut file =
            Dataset::open(&[PathBuf::from(path)], &ReadOptions { tz, ..ReadOptions::default() }, &job.context)?;
        file.settle()?;
        let schema = file.shape().schema.clone();
        let (label, shared) = columns_of(&schema, table)?;
        let by_date = |column: usize| *schema.field(column).data_type() == DataType::Date32;
        let mut keys = Vec::new();
        for batch in file.batches(&(0..schema.fields().len()).collect::<Vec<_>>())? {
            let batch = batch?;
            self.extend(batch.column(label))?;
            let columns = shared.iter().map(|&(_, own)| texts(batch.column(own), false)).collect::<Result<Vec<_>>>()?;
            keys.extend((0..batch.num_rows()).map(|row| key(&columns, row)));
            job.context.afford(keys.len() * KEY_BYTES * (shared.len() + 1), "the file of labels")?;
        }
        if shared.is_empty() {
            let cause = format!("there are {} labels for {} rows", keys.len(), table.held.len());
            return if keys.len() == table.held.len() { Ok(()) } else { Err(Error::invalid(cause)) };
        }
        let mut classes = FxHashMap::default();
        for (row, (key, class)) in keys.into_iter().zip(std::mem::take(&mut self.classes)).enumerate() {
            if classes.insert(key, class).is_some_and(|earlier| earlier != class) {
                let cause = format!("row {} gives a second label to the same row", row + 1);
                return Err(Error::invalid(cause).fix("add a column that tells them apart, such as `entity`"));
            }
        }
        for batch in table.held.pass()? {
            let (_, batch) = batch?;
            let columns = shared.iter().map(|&(theirs, own)| texts(batch.column(theirs), by_date(own)));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            self.classes.extend((0..batch.num_rows()).map(|row| classes.get(&key(&columns, row)).copied().flatten()));
        }
        Ok(())
    }
}

/// The file's column of labels, and the pairs of a table's key and the file's column of the same name.
fn columns_of(file: &Schema, table: &Table) -> Result<(usize, Vec<(usize, usize)>)> {
    let (job, named) = (&table.job, find(file, "label"));
    let shared = job.keys.iter().filter_map(|&key| Some((key, find(file, job.name(key))?)));
    let shared: Vec<_> = shared.filter(|&(_, own)| Some(own) != named).collect();
    let others: Vec<_> =
        (0..file.fields().len()).filter(|column| shared.iter().all(|(_, own)| own != column)).collect();
    match (named, &others[..]) {
        (_, &[label]) => Ok((label, shared)),
        (Some(label), _) if !shared.is_empty() => Ok((label, shared)),
        _ => {
            let keys = quoted_list(job.keys.iter().map(|&key| job.name(key)));
            let fix = format!("give it a column `label`, alone or beside some of {keys}");
            Err(Error::invalid("it is not clear which row has which label").fix(fix))
        }
    }
}

//! Clustering a user's own table, whose columns of numbers are its features.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Schema};
use markhive_files::{Dataset, ReadOptions};
use markhive_types::{Context, Error, Result, quoted_list};

use super::ClusterOptions;
use super::grouping::{Grouping, count_field, counts};
use super::job::{Job, Origin, apart_from};
use super::table::Table;
use crate::{Rows, columns};

/// Files whose types are settled, which can be clustered any number of times. Their columns of numbers are the features.
#[derive(Clone)]
pub struct ClusterFiles {
    dataset: Arc<Dataset>,
    name: String,
}

impl ClusterFiles {
    /// Opens files or globs as one table. `-` is standard input.
    pub fn open(files: &[PathBuf], read: &ReadOptions, context: &Context) -> Result<Self> {
        if files.is_empty() {
            return Err(Error::invalid("there is no table to cluster"));
        }
        let mut dataset = Dataset::open(files, read, context)?;
        dataset.settle()?;
        let name = if let [one] = dataset.files()[..] { one.to_owned() } else { "the files together".to_owned() };
        Ok(Self { dataset: Arc::new(dataset), name })
    }

    /// Gives `row`, the columns that are not features, `cluster`, `distance` and `outlier`, in the files' order, or
    /// else the report that the options ask for. Nothing is read until a batch is asked for.
    pub fn cluster(&self, options: &ClusterOptions, context: &Context) -> Result<Rows> {
        cluster_table(self.rows()?, &self.name, options, context)
    }

    /// Reads the rows into memory, for the clustering alone to be timed.
    pub fn bench(&self, options: &ClusterOptions, context: &Context) -> Result<ClusterBench> {
        if options.k.is_none() {
            return Err(Error::invalid("there is no clustering to time").fix("give --k"));
        }
        let (job, rows) = plan(self.rows()?, &self.name, options, context)?;
        let grouping = Grouping::new(&Table::read(job, rows)?)?;
        Ok(ClusterBench { grouping, silent: Context::default().with_memory(context.memory())? })
    }

    fn rows(&self) -> Result<Rows> {
        let schema = self.dataset.shape().schema.clone();
        let columns: Vec<usize> = (0..schema.fields().len()).collect();
        Ok(Rows::new(schema, self.dataset.batches(&columns)?))
    }
}

/// A table in memory, a point to a row.
pub struct ClusterBench {
    grouping: Grouping,
    silent: Context,
}

impl ClusterBench {
    /// Clusters it afresh, and builds the whole result. Returns that result's rows, the cost and the rounds.
    pub fn run(&self) -> Result<(usize, f64, usize)> {
        let clusters = self.grouping.clusters(&self.silent)?;
        let (cost, rounds) = (clusters.cost(), clusters.rounds);
        let batches = self.grouping.report(clusters, &self.silent)?.collect::<Result<Vec<_>>>()?;
        Ok((batches.iter().map(RecordBatch::num_rows).sum(), cost, rounds))
    }
}

/// As [`ClusterFiles::cluster`], for any rows. Messages call them `name`.
pub fn cluster_table(rows: Rows, name: &str, options: &ClusterOptions, context: &Context) -> Result<Rows> {
    plan(rows, name, options, context).map(|(job, rows)| job.run(rows))
}

fn plan(mut rows: Rows, name: &str, options: &ClusterOptions, context: &Context) -> Result<(Job, Rows)> {
    let (numbering, theirs) = ([count_field("row")], rows.schema());
    let theirs = theirs.fields().iter().map(|field| apart_from(field.as_ref().clone(), &numbering));
    let schema = Arc::new(Schema::new(numbering.iter().cloned().chain(theirs).collect::<Vec<_>>()));
    let job = Job::new(schema, Origin::Table(name.to_owned()), options, context)?;
    if options.k.is_none() && options.like.is_none() && options.thresholds.is_none() && !options.changes_features() {
        return Err(Error::invalid("the number of clusters is not given").fix("give --k a number, or `auto`"));
    }
    let (mut survey, mut before) = (Some(Survey::new(&job)), 0);
    let own = job.clone();
    let numbered = std::iter::from_fn(move || {
        let Some(batch) = rows.next() else { return survey.take()?.finish(&own).err().map(Err) };
        Some(batch.map(|batch| {
            let numbers = counts(before + 1..=before + batch.num_rows());
            let batch = columns::batch(&own.input, [&[numbers], batch.columns()].concat());
            survey.iter_mut().for_each(|survey| survey.add(before, &batch));
            before += batch.num_rows();
            batch
        }))
    });
    Ok((job.clone(), Rows::new(job.input, numbered)))
}

/// One stray word makes a column text, which must not drop it from the features in silence.
struct Survey(Vec<TextColumn>);

#[derive(Default)]
struct TextColumn {
    column: usize,
    numbers: usize,
    words: usize,
    first_word: Option<(usize, String)>,
}

impl Survey {
    fn new(job: &Job) -> Self {
        let is_guessed = job.options.features.is_empty() && job.options.thresholds.is_none();
        let is_doubtful = |column: &usize| {
            is_guessed && *job.input.field(*column).data_type() == DataType::Utf8 && !job.ignored.contains(column)
        };
        Self(
            job.keys
                .iter()
                .copied()
                .filter(is_doubtful)
                .map(|column| TextColumn { column, ..Default::default() })
                .collect(),
        )
    }

    fn add(&mut self, before: usize, batch: &RecordBatch) {
        for text in &mut self.0 {
            for (row, cell) in (before + 1..).zip(batch.column(text.column).as_string::<i32>()) {
                match cell {
                    Some(cell) if cell.trim().replace(',', ".").parse::<f64>().is_ok() => text.numbers += 1,
                    Some(cell) => {
                        text.words += 1;
                        text.first_word.get_or_insert_with(|| (row, cell.to_owned()));
                    }
                    None => {}
                }
            }
        }
    }

    /// Says which columns were taken for what.
    fn finish(self, job: &Job) -> Result<()> {
        for TextColumn { column, numbers, words, first_word } in self.0 {
            if let Some((row, word)) = first_word.filter(|_| numbers > words) {
                let cause = format!("`{:.60}` is mostly numbers, but row {row} has `{word:.60}`", job.name(column));
                return Err(job.placed(Error::invalid(cause).fix("correct it, or leave the column out with --ignore")));
            }
        }
        if job.options.thresholds.is_none() {
            let list = |columns: &[usize]| quoted_list(columns.iter().map(|&column| job.name(column)));
            let others =
                if job.keys.len() > 1 { format!("; not features: {}", list(&job.keys[1..])) } else { String::new() };
            job.context.notice(format_args!("features: {}{others}", list(&job.features)));
        }
        Ok(())
    }
}

//! The options, resolved against a table's columns. The result's schema follows from these alone.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use markhive_types::{Context, Error, Result, suggestion};

use super::grouping::Grouping;
use super::table::Table;
use super::{ClusterOptions, describe, features, grouping, similar, thresholds};
use crate::{Rows, columns};

/// Where the rows come from.
#[derive(Clone)]
pub enum Origin {
    /// `explore`, which says which columns are its features.
    Events(Range<usize>),
    /// A user's table of this name, after a column that numbers its rows.
    Table(String),
}

impl Origin {
    fn placed(&self, error: Error) -> Error {
        if let Self::Table(name) = self { error.in_file(name) } else { error }
    }
}

#[derive(Clone)]
pub struct Job {
    pub options: ClusterOptions,
    pub context: Context,
    origin: Origin,
    pub input: SchemaRef,
    pub result: SchemaRef,
    /// Each of these lists of the input's columns is in order.
    pub features: Vec<usize>,
    pub ignored: Vec<usize>,
    /// Those that say which row is which.
    pub keys: Vec<usize>,
    /// Those that the result repeats.
    pub shown: Vec<usize>,
    pub label_column: Option<usize>,
    threshold_column: Option<usize>,
}

impl Job {
    pub fn new(input: SchemaRef, origin: Origin, options: &ClusterOptions, context: &Context) -> Result<Self> {
        let is_table = matches!(origin, Origin::Table(_));
        options.check(if is_table { "--k" } else { "--cluster" })?;
        let all: Vec<usize> = (0..input.fields().len()).collect();
        let usual: Vec<usize> = match &origin {
            Origin::Events(features) => features.clone().collect(),
            Origin::Table(_) => features::usual(&input),
        };
        let label_column =
            options.labels.as_deref().map(|source| label_column(&input, source, context)).transpose()?.flatten();
        let threshold_column =
            options.thresholds.as_deref().map(|name| features::column(&input, name, "--thresholds")).transpose()?;
        let mut ignored = features::matching(&input, &options.ignore, &all, "--ignore")?;
        ignored.extend(label_column);
        let features = match threshold_column {
            Some(column) => features::check_is_number(&input, column).map(|()| vec![column])?,
            None => features::choose(&input, usual.clone(), &ignored, options).map_err(|error| origin.placed(error))?,
        };
        let is_other = |column: &usize| features.binary_search(column).is_err();
        let is_key = |column: &usize| if is_table { is_other(column) } else { usual.binary_search(column).is_err() };
        let keys: Vec<usize> = all.iter().copied().filter(is_key).collect();
        // The user has a table's features already, and there may be hundreds.
        let shown = match is_table && (options.k.is_some() || options.like.is_some()) {
            true => keys.clone(),
            false => all
                .iter()
                .copied()
                .filter(|column| is_key(column) || !is_other(column) || Some(*column) == label_column)
                .collect(),
        };
        let (options, context, result) = (options.clone(), context.clone(), input.clone());
        let job = Self {
            options,
            context,
            origin,
            input,
            result,
            features,
            ignored,
            keys,
            shown,
            label_column,
            threshold_column,
        };
        Ok(Self { result: Arc::new(Schema::new(job.result_fields())), ..job })
    }

    fn result_fields(&self) -> Vec<Field> {
        let (options, has_labels) = (&self.options, self.options.labels.is_some());
        let added = match options {
            ClusterOptions { thresholds: Some(_), .. } => return thresholds::fields(),
            ClusterOptions { describe: true, .. } => return describe::fields(&self.input, &self.keys),
            ClusterOptions { scores: true, .. } => return grouping::score_fields(has_labels),
            ClusterOptions { like: Some(_), .. } => vec![columns::number_field("distance")],
            ClusterOptions { k: Some(_), .. } => grouping::row_fields(has_labels && self.label_column.is_none()),
            _ => Vec::new(),
        };
        let shown = |&column: &usize| match options.changes_features() && self.features.binary_search(&column).is_ok() {
            true => Field::new(self.name(column), DataType::Float64, true),
            false => self.input.field(column).clone(),
        };
        let shown = self.shown.iter().map(shown).map(|field| apart_from(field, &added));
        shown.chain(added.iter().cloned()).collect()
    }

    pub fn name(&self, column: usize) -> &str {
        self.input.field(column).name()
    }

    /// Names the user's table in an error about its rows.
    pub fn placed(&self, error: Error) -> Error {
        self.origin.placed(error)
    }

    /// The refusal when there are only `len` rows for `count` clusters.
    pub fn too_few(&self, len: usize, count: usize) -> Error {
        self.placed(match (&self.origin, len) {
            (Origin::Events(_), 0) => Error::invalid("the series has no events to cluster")
                .fix("compare its predicates, STREAM START and STREAM END with the stream's rows"),
            (Origin::Events(_), _) => Error::invalid(format!("{count} clusters need more events than {len}")),
            (Origin::Table(_), 0) => Error::invalid("there are no rows to cluster"),
            (Origin::Table(_), _) => Error::invalid(format!("{count} clusters need more rows than {len}")),
        })
    }

    pub fn one_batch(&self, arrays: Vec<ArrayRef>) -> Rows {
        Rows::new(self.result.clone(), std::iter::once(Ok(columns::batch(&self.result, arrays))))
    }

    /// The work waits until a batch is asked for.
    pub fn run(self, rows: Rows) -> Rows {
        let schema = self.result.clone();
        let failed = |error| Rows::new(Arc::new(Schema::empty()), std::iter::once(Err(error)));
        Rows::new(schema, std::iter::once_with(move || self.answer(rows).unwrap_or_else(failed)).flatten())
    }

    fn answer(self, rows: Rows) -> Result<Rows> {
        if let Some(column) = self.threshold_column {
            return thresholds::thresholds(&self, rows, column);
        }
        let table = Table::read(self, rows)?;
        match &table.job.options {
            ClusterOptions { like: Some(like), .. } => similar::similar(&table, like),
            ClusterOptions { k: Some(_), .. } => {
                let (grouping, context) = (Grouping::new(&table)?, &table.job.context);
                grouping.report(grouping.clusters(context)?, context)
            }
            _ => table.rows(|_, _| Vec::new()),
        }
    }
}

/// Renames an input's column that has the name of one of ours.
pub fn apart_from(field: Field, ours: &[Field]) -> Field {
    let name = format!("input_{}", field.name());
    if ours.iter().any(|our| our.name().eq_ignore_ascii_case(field.name())) { field.with_name(name) } else { field }
}

/// `None` if the labels are in a file.
fn label_column(input: &Schema, source: &str, context: &Context) -> Result<Option<usize>> {
    let (column, path) = (features::find(input, source), Path::new(source));
    if column.is_some() || context.has_file(path) {
        return Ok(column);
    }
    if path.extension().is_some() {
        context.permit(path)?;
    }
    let names = input.fields().iter().map(|field| field.name());
    Err(Error::invalid(format!("`{source:.200}` is neither a column nor a file"))
        .fix(suggestion(source, names))
        .in_file("--labels"))
}

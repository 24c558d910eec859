//! A view where a query names it, and its groups, as sources.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::stats::Precision;
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::TableScan;
use datafusion::sql::sqlparser::ast::FunctionArg;
use markhive_engine::views::View;
use markhive_engine::{Condition, Rows};
use markhive_types::time::Tz;
use markhive_types::{Error, Result};

use super::WITH_INTERVALS;
use super::columns::{Role, interval_roles, roles, schema_of, zone};
use crate::tables::{Access, Arguments, Feed, Source, Table};

/// One mention of a view. It has no rows to scan.
#[derive(Clone)]
pub struct Reference {
    pub view: Arc<View>,
    /// Of the columns after the keys.
    pub roles: Vec<Role>,
    /// For regions of a field.
    pub tolerance: Option<f64>,
}

/// The view, with the options in brackets after its name.
pub fn reference(view: Arc<View>, options: &[FunctionArg]) -> Result<Arc<dyn Source>> {
    let mut roles = roles(view.definition());
    let options = Arguments::read(format!("{}()", view.name()), options)?;
    let is_curve = view.definition().variables.len() == 1;
    if is_curve && options.text("tolerance").is_some() {
        return Err(Error::invalid(format!("`{}` has one variable, so its answers are exact", view.name()))
            .fix("leave out the tolerance"));
    }
    let [] = options.expect(&[&["tolerance", WITH_INTERVALS]])?;
    if options.flag(WITH_INTERVALS)? {
        roles.extend(interval_roles(view.definition()));
    }
    let tolerance = options.number("tolerance")?;
    if tolerance.is_some_and(|tolerance: f64| !(tolerance > 0.0 && tolerance < 1.0)) {
        return Err(Error::invalid("a tolerance must be above 0 and below 1").fix("write tolerance => 0.001 for 0.1%"));
    }
    Ok(Arc::new(Reference { view, roles, tolerance }))
}

impl Source for Reference {
    fn schema(&self) -> SchemaRef {
        schema_of(&self.view, &self.roles)
    }

    fn zone(&self) -> Option<Tz> {
        zone(&self.view)
    }

    fn feed(&self, _: &[usize], _: Condition, _: usize, _: &Access) -> Result<Feed> {
        let name = self.view.name();
        Err(Error::invalid(format!("`{name}` is a model view, and has no rows to scan")).fix("read it with grid()"))
    }

    fn view(&self) -> Option<&Reference> {
        Some(self)
    }
}

/// What a scan reads, unless that is one of DataFusion's own tables.
pub fn table_of(scan: &TableScan) -> Option<Arc<Table>> {
    (source_as_provider(&scan.source).ok()? as Arc<dyn std::any::Any + Send + Sync>).downcast().ok()
}

pub fn is_groups(scan: &TableScan) -> bool {
    table_of(scan).is_some_and(|table| table.source.lists_groups())
}

/// A row for each of a view's groups: its keys, and then its number.
pub struct Groups(RecordBatch);

impl Groups {
    /// The columns take these names.
    pub fn new(view: &View, names: &[String]) -> Result<Self> {
        let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..view.groups() as i64));
        let columns = [view.keys().columns(), &[numbers]].concat();
        let types = view.keys().columns().iter().map(|key| key.data_type().clone()).chain([DataType::Int64]);
        let fields: Vec<_> = names.iter().zip(types).map(|(name, kind)| Field::new(name, kind, true)).collect();
        RecordBatch::try_new(Arc::new(Schema::new(fields)), columns).map(Self).map_err(Error::invalid)
    }
}

impl Source for Groups {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn lists_groups(&self) -> bool {
        true
    }

    fn feed(&self, columns: &[usize], _: Condition, _: usize, _: &Access) -> Result<Feed> {
        let groups = self.0.project(columns).map_err(Error::invalid)?;
        Ok(Feed {
            partitions: 1,
            count: Precision::Inexact(groups.num_rows()),
            rows: Box::new(move |_| Ok(Rows::new(groups.schema(), std::iter::once(Ok(groups.clone()))))),
            order: Vec::new(),
            whole_column: None,
            reading: Box::new(|| None),
        })
    }
}

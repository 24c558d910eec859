//! A table that has a row at every point of some views.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchemaRef, Result, ScalarValue};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::utils::{conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Cast, Expr, Filter, LogicalPlan, LogicalPlanBuilder, Projection, TableScan, lit};
use markhive_engine::views::View;

use super::{Solved, Solver, Used, refusals};
use crate::errors::wrap;
use crate::tables::{Source, Table};
use crate::views::columns::Role;
use crate::views::node::{Call, Node};
use crate::views::question::Views;
use crate::views::sources::{Groups, table_of};
use crate::views::steps::Step;

/// Expressions here are over the columns of `rows` and the views' symbols, which all have fresh names. One that has no
/// symbol is *fixed*. A step that finds a symbol's values adds a column of that name, and so fixes it.
#[derive(Clone)]
pub struct Continuous<'a> {
    pub solver: &'a Solver<'a>,
    /// One for each combination of the views' groups and the other tables' rows.
    pub rows: LogicalPlan,
    /// Those that have not been read at points.
    pub views: Vec<Unread>,
    /// The conditions that have yet to be applied. All must hold.
    pub conditions: Vec<Expr>,
    /// The columns of the plan that it stands for, and what each of them is.
    pub schema: DFSchemaRef,
    pub columns: Vec<Expr>,
    /// Columns of `rows` in which no two of them are alike, if any are known.
    pub key: Option<Vec<Expr>>,
}

#[derive(Clone)]
pub struct Unread {
    pub view: Arc<View>,
    pub tolerance: Option<f64>,
    /// The column of its groups' numbers.
    pub group: Expr,
    pub symbols: Vec<(Role, String)>,
}

impl Unread {
    pub fn dimensions(&self) -> usize {
        self.view.definition().variables.len()
    }

    /// Its variables come first among its symbols.
    pub fn variable(&self, variable: usize) -> Expr {
        named(&self.symbols[variable].1)
    }
}

pub fn named(name: &str) -> Expr {
    Expr::Column(Column::from_name(name))
}

pub fn project(rows: LogicalPlan, columns: impl IntoIterator<Item = Expr>) -> Result<LogicalPlan> {
    Projection::try_new(columns.into_iter().collect(), Arc::new(rows)).map(LogicalPlan::Projection)
}

/// Gives each expression the name of the schema's column in its place.
pub fn named_as(schema: &DFSchemaRef, columns: impl IntoIterator<Item = Expr>) -> impl Iterator<Item = Expr> {
    schema.iter().zip(columns).map(|((table, field), column)| column.alias_qualified(table.cloned(), field.name()))
}

/// Knows only numbers, and leaves the rest to the optimiser.
fn as_constant(argument: &Expr) -> Option<ScalarValue> {
    let Expr::Cast(Cast { expr, field }) = argument else { return None };
    match (expr.as_literal()?, field.data_type()) {
        (number @ ScalarValue::Float64(_), DataType::Float64) => Some(number.clone()),
        (&ScalarValue::Int64(Some(number)), DataType::Float64) => Some((number as f64).into()),
        _ => None,
    }
}

pub fn has_correlated_subquery(expr: &Expr) -> bool {
    let found = expr.exists(|part| {
        let subquery = match part {
            Expr::ScalarSubquery(subquery) => subquery,
            Expr::Exists(exists) => &exists.subquery,
            Expr::InSubquery(among) => &among.subquery,
            Expr::SetComparison(comparison) => &comparison.subquery,
            _ => return Ok(false),
        };
        Ok(!subquery.outer_ref_columns.is_empty())
    });
    found.unwrap_or(true)
}

impl<'a> Continuous<'a> {
    /// `None` if the scan is not of a view.
    pub fn of_view(scan: &TableScan, solver: &'a Solver<'a>) -> Result<Option<Self>> {
        let Some(table) = table_of(scan) else { return Ok(None) };
        let Some(reference) = table.source.view() else { return Ok(None) };
        let names: Vec<_> = table.schema.fields().iter().map(|field| solver.fresh(field.name())).collect();
        let ((keys, symbols), group) = (names.split_at(names.len() - reference.roles.len()), solver.fresh("group"));
        let source = Groups::new(&reference.view, &[keys, std::slice::from_ref(&group)].concat()).map_err(wrap)?;
        let (name, schema) = (format!("groups of {}", reference.view.name()), source.schema());
        let groups = Table { name, source: Arc::new(source), schema, access: table.access.clone() };
        let rows = LogicalPlanBuilder::scan("groups", provider_as_source(Arc::new(groups)), None)?.build()?;
        let unqualified: Vec<_> = rows.schema().iter().map(|own| Expr::from(own).alias(own.1.name())).collect();
        let symbols = reference.roles.iter().copied().zip(symbols.to_vec()).collect();
        let view =
            Unread { view: reference.view.clone(), tolerance: reference.tolerance, group: named(&group), symbols };
        Ok(Some(Self {
            solver,
            rows: project(rows, unqualified)?,
            views: vec![view],
            conditions: Vec::new(),
            schema: scan.projected_schema.clone(),
            columns: names.iter().map(|name| named(name)).collect(),
            key: Some(keys.iter().map(|name| named(name)).collect()),
        }))
    }

    /// Ordinary rows, ready to be joined to a view.
    pub fn of_rows(rows: LogicalPlan, solver: &'a Solver<'a>) -> Result<Self> {
        let schema = rows.schema().clone();
        let names: Vec<_> = schema.fields().iter().map(|field| solver.fresh(field.name())).collect();
        let rows = project(rows, schema.iter().zip(&names).map(|(column, name)| Expr::from(column).alias(name)))?;
        let columns = names.iter().map(|name| named(name)).collect();
        Ok(Self { solver, rows, views: Vec::new(), conditions: Vec::new(), schema, columns, key: None })
    }

    pub fn renamed(self, schema: DFSchemaRef) -> Self {
        Self { schema, ..self }
    }

    pub fn projected(self, projection: &Projection) -> Result<Self> {
        let columns = projection.expr.iter().map(|expr| self.inner(expr)).collect::<Result<_>>()?;
        Ok(Self { columns, schema: projection.schema.clone(), ..self })
    }

    /// Adds conditions, and reads the views that they set to points.
    pub fn filtered(mut self, conditions: Vec<Expr>) -> Result<Solved<'a>> {
        for condition in &conditions {
            self.conditions.extend(split_conjunction_owned(self.inner(condition)?));
        }
        self.read_points()?;
        if self.views.is_empty() { self.restore(None).map(Solved::Rows) } else { Ok(Solved::Continuous(self)) }
    }

    /// An expression of the original plan, in this table's terms.
    pub fn inner(&self, written: &Expr) -> Result<Expr> {
        if written.contains_outer() || has_correlated_subquery(written) {
            return Err(refusals::correlated());
        }
        let replace = |part| match &part {
            Expr::Column(column) => Ok(Transformed::yes(self.columns[self.schema.index_of_column(column)?].clone())),
            _ => Ok(Transformed::no(part)),
        };
        Ok(written.clone().unalias_nested().data.transform_up(replace)?.data)
    }

    pub fn is_fixed(&self, expr: &Expr) -> bool {
        expr.column_refs().into_iter().all(|column| self.rows.schema().has_column(column))
    }

    /// If it is a symbol, its view's place and what it stands for.
    pub fn symbol(&self, expr: &Expr) -> Option<(usize, Role)> {
        let name = &expr.try_as_col()?.name;
        self.views
            .iter()
            .enumerate()
            .find_map(|(place, view)| view.symbols.iter().find(|(_, own)| own == name).map(|&(role, _)| (place, role)))
    }

    pub fn mentions(&self, expr: &Expr, is_wanted: impl Fn(Role) -> bool) -> bool {
        expr.exists(|part| Ok(self.symbol(part).is_some_and(|(_, role)| is_wanted(role)))).unwrap_or(true)
    }

    /// Filters the rows by the conditions that are fixed. A volatile one waits until there are points to choose among.
    pub fn apply_conditions(&mut self) -> Result<()> {
        let is_ready =
            |condition: &Expr| self.is_fixed(condition) && (self.views.is_empty() || !condition.is_volatile());
        let (ready, waiting): (Vec<_>, Vec<_>) = self.conditions.iter().cloned().partition(is_ready);
        self.conditions = waiting;
        if let Some(all) = conjunction(ready) {
            self.rows = LogicalPlan::Filter(Filter::try_new(all, Arc::new(std::mem::take(&mut self.rows)))?);
        }
        Ok(())
    }

    /// Gives the rows more columns.
    pub fn extend(&mut self, added: impl IntoIterator<Item = Expr>) -> Result<()> {
        let kept = self.rows.schema().columns().into_iter().map(Expr::Column);
        self.rows = project(std::mem::take(&mut self.rows), kept.chain(added))?;
        Ok(())
    }

    /// Runs a step on the rows, which gain its columns.
    pub fn run(
        &mut self,
        step: impl Step + 'static,
        arguments: Vec<Expr>,
        added: Vec<(String, DataType)>,
    ) -> Result<()> {
        let fields = added.into_iter().map(|(name, kind)| Field::new(name, kind, true)).collect();
        let (constants, solver): (Vec<_>, _) = (arguments.iter().map(as_constant).collect(), self.solver);
        let varying = arguments.into_iter().zip(&constants).filter(|(_, constant)| constant.is_none());
        self.extend(varying.map(|(argument, _)| argument.alias(solver.fresh("argument"))))?;
        let call = Call { step: Arc::new(step), arguments: constants, fields };
        (self.rows, self.key) = (Node::plan(call, std::mem::take(&mut self.rows))?, None);
        Ok(())
    }

    /// The first arguments of a step on all the views.
    pub fn groups(&self) -> Vec<Expr> {
        self.views.iter().map(|view| view.group.clone()).collect()
    }

    pub fn all_views(&self) -> Views {
        let tolerance = self.views.iter().filter_map(|view| view.tolerance).reduce(f64::min);
        Views::new(self.views.iter().map(|view| view.view.clone()).collect(), tolerance, self.solver.context.clone())
    }

    pub fn used_columns<'b>(&'b self, used: Used<'b>) -> impl Iterator<Item = &'b Expr> {
        let columns = self.schema.iter().zip(&self.columns);
        columns.filter(move |(name, _)| used.is_none_or(|used| used.contains(&Column::from(*name)))).map(|(_, it)| it)
    }

    /// The original plan's columns. Those that are not fixed must not be used, and are null.
    pub fn restored(&self, used: Used) -> Result<Vec<Expr>> {
        if let Some(loose) = self.used_columns(used).chain(&self.conditions).find(|expr| !self.is_fixed(expr)) {
            return Err(refusals::not_at_this_level(loose, self.views.first()));
        }
        let column = |(column, field): (&Expr, &Arc<Field>)| match self.is_fixed(column) {
            true => Ok(column.clone()),
            false => ScalarValue::try_from(field.data_type()).map(lit),
        };
        let columns: Vec<_> = self.columns.iter().zip(self.schema.fields()).map(column).collect::<Result<_>>()?;
        Ok(named_as(&self.schema, columns).collect())
    }

    pub fn restore(self, used: Used) -> Result<LogicalPlan> {
        let columns = self.restored(used)?;
        project(self.rows, columns)
    }
}

//! CQL: `SELECT ISTREAM(...) FROM stream [window] ...`
//!
//! Every name is resolved first, which settles the columns to keep. Then each stage's expressions are bound.

mod from;
mod layout;
mod names;
mod outline;
mod select_list;
mod stored;
mod syntax;
mod windows;

use std::sync::Arc;

use datafusion::sql::sqlparser::ast::Ident;
use datafusion::sql::sqlparser::tokenizer::TokenWithSpan;
use markhive_engine::time_field;
use markhive_live::Shape;
use markhive_live::cql::{Column, Grouping, Projection, Query};
use markhive_types::Result;
use markhive_windows::Sliding;

pub use self::stored::StoredTables;

use self::from::{From, Joined};
use self::layout::{Layout, schema, unlike};
use self::names::{Names, Origin, zone};
use self::outline::Outline;
use self::select_list::{EDGES, Output, STEP_COLUMNS, SelectList, step_column};
use self::syntax::Select;
use super::{Bound, Definition, Scope};
use crate::syntax::Text;
use crate::syntax::grammar::{Parsed, parser};

pub(super) fn parse(tokens: &[TokenWithSpan], _: &Arc<Text>) -> Parsed<Box<dyn Definition>> {
    Ok(Box::new(Select::parse(&mut parser(tokens))?))
}

impl Definition for Select {
    fn reads(&self) -> Vec<&Ident> {
        self.streams()
    }

    fn bind(&self, scope: &Scope) -> Result<Bound> {
        let mut names = Names::open(self, scope)?;
        let mut from = From::resolve(self, &mut names)?;
        let (session_keys, has_edges) = (outline::session_keys(&from), outline::has_edges(&from));
        let mut list = SelectList::resolve(self, &names, session_keys, has_edges)?;
        let outline = Outline::settle(self, &mut from, &list)?;
        let Joined { inputs, legs, joins, layout } = from.bind(&names)?;
        let (clock, zone) = (names.clock, zone(names.clock));

        let grouping = grouping(&list, &layout, &outline)?;
        outline.check_bounds(grouping.as_ref(), scope)?;
        let groups = grouping.as_ref().map(|grouping| Layout::derived(grouping.schema.clone(), zone, scope));
        let layout = groups.unwrap_or(Ok(layout))?;
        let (having, columns) = (layout.tests(&list.having)?, layout.exprs(&list.selected.exprs)?);
        let kinds: Vec<_> = columns.iter().map(|column| column.data_type().clone()).collect();
        let select = Projection { columns, schema: schema(list.selected.names.iter().zip(&kinds)) };
        let distinct = self.is_distinct.then(|| Grouping {
            keys: kinds
                .iter()
                .enumerate()
                .map(|(place, kind)| Arc::new(Column { place, kind: kind.clone() }) as _)
                .collect(),
            aggregates: Vec::new(),
            schema: select.schema.clone(),
            leaving: outline.leaving,
            keeps_empty: false,
        });

        let (step_names, time) = (STEP_COLUMNS.map(str::to_owned), time_field("time", clock));
        let step_columns = step_names.iter().map(|name| (name, time.data_type()));
        let stepped = schema(list.selected.names.iter().zip(&kinds).chain(step_columns));
        let time = add_times(&mut list, &names, &outline);
        let exprs: Vec<_> = list.outputs.iter().map(|output| output.expr.clone()).collect();
        let columns = Layout::derived(stepped.clone(), zone, scope)?.exprs(&exprs)?;
        let schema =
            schema(list.outputs.iter().map(|output| &output.name).zip(columns.iter().map(|it| it.data_type())));

        let entity = list.outputs.iter().position(|output| is_column(output, &names, |_, shape| shape.entity));
        let shape = Shape { name: scope.name(), schema: schema.clone(), clock, entity, time };
        let slides = outline.slides.map(|(size, slide)| Sliding::new(clock, size, slide, None)).transpose()?;
        let (output, report) = (Projection { columns, schema }, outline.report);
        let query = Query { legs, joins, grouping, having, select, distinct, report, slides, stepped, output };
        Ok(Bound { shape, inputs, operator: query.into_operator(scope.context)?, actions: scope.query_actions() })
    }
}

fn grouping(list: &SelectList, rows: &Layout, outline: &Outline) -> Result<Option<Grouping>> {
    let Some(grouped) = &list.grouped else { return Ok(None) };
    let keys = rows.exprs(list.keys())?;
    let aggregates = grouped.exprs[keys.len()..].iter().map(|call| rows.aggregate(call)).collect::<Result<Vec<_>>>()?;
    let kinds = keys.iter().map(|key| key.data_type()).chain(aggregates.iter().map(|aggregate| aggregate.data_type()));
    let (schema, keeps_empty) = (schema(grouped.names.iter().zip(kinds)), keys.is_empty() && outline.reports_emptiness);
    Ok(Some(Grouping { keys, aggregates, schema, leaving: outline.leaving, keeps_empty }))
}

/// Whether the output is the column of a stream that `wanted` picks, given the stream's place in FROM.
fn is_column(output: &Output, names: &Names, wanted: impl Fn(usize, &Shape) -> Option<usize>) -> bool {
    output.column.is_some_and(|(table, column)| {
        matches!(names.tables[table].origin, Origin::Stream(_, shape) if wanted(table, shape) == Some(column))
    })
}

/// Begins the result with its window's edges, or else with its time, unless it has them. Gives the place of the time.
fn add_times(list: &mut SelectList, names: &Names, outline: &Outline) -> usize {
    let is_own_time = |output: &Output| {
        is_column(output, names, |table, shape| outline.sets_the_time.contains(&table).then_some(shape.time))
    };
    let is_edge = |output: &Output, edge| output.expr == step_column(edge) || edge == 1 && is_own_time(output);
    let wanted = [(1, EDGES[1], "step_end"), (0, EDGES[0], "step_start")];
    for &(edge, name, other) in if outline.has_edges { &wanted[..] } else { &[(1, "time", "step_time")] } {
        if !list.outputs.iter().any(|output| is_edge(output, edge)) {
            let name = unlike(if list.has_name(name) { other } else { name }.to_owned(), &list.names());
            list.outputs.insert(0, Output { name, expr: step_column(edge), column: None });
        }
    }
    list.outputs.iter().position(|output| is_edge(output, 1)).unwrap_or_default()
}

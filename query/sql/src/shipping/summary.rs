//! `SUMMARIZE AS`: a grouping of a buffer's waiting rows. Each group is a part, which the portal ranks.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, UInt32Array};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::row::{RowConverter, SortField};
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use markhive_files::to_stored_types;
use markhive_live::buffers::Ranker;
use markhive_live::{Events, Shape};
use markhive_types::time::{Clock, Tz};
use markhive_types::{Context, Error, Result};
use markhive_windows::Expr;
use rustc_hash::FxHashMap;

use super::ShippingQuery;
use super::keys::zone_of;
use super::tokens::{self, Item, Tokens, inserted, is_at, spelled};
use crate::expressions::Binder;
use crate::standing::Script;
use crate::syntax::grammar::Parsed;
use crate::syntax::{Fault, Text};

/// A larger summary would take the link from the rows.
const MOST_PARTS: usize = 10_000;

/// It runs as a continuous query, with all the rows in one window.
#[derive(Clone)]
pub(super) struct Summarizer {
    select: Vec<TokenWithSpan>,
    items: Vec<Item>,
}

/// A row for each part of a buffer.
pub struct Summary {
    /// Of stored types.
    pub rows: RecordBatch,
    /// Each key's values for the parts, and how to find it for a buffered row.
    keys: Vec<(ArrayRef, Arc<dyn Expr>)>,
}

impl Summarizer {
    pub fn parse(tokens: Tokens, buffer: &str, text: &Arc<Text>) -> Parsed<Self> {
        let refusal = |cause: &str| {
            let fix = format!("write it as SELECT road, count(*) AS n FROM {buffer} GROUP BY road");
            Fault::At(Error::invalid(cause).fix(fix), tokens[0].span.start)
        };
        let is_buffer = |from: &usize| {
            let table = tokens.get(from + 1).map(|table| &table.token);
            matches!(table, Some(Token::Word(name)) if name.value.to_lowercase() == buffer.to_lowercase())
                && (tokens.len() == from + 2 || is_at(tokens, from + 2, &["WHERE", "GROUP"]))
        };
        let from = tokens::from(tokens).filter(is_buffer).ok_or_else(|| refusal("a summary reads its buffer alone"))?;
        let select = inserted(tokens, from + 2, &[&spelled("[RANGE 1 SLIDE 1]")]);
        Script::of_tokens(&select, text)?;
        let summarizer = Self { select, items: tokens::items(tokens).unwrap_or_default() };
        let is_grouped = tokens::find(tokens, "GROUP BY").is_some() && summarizer.keys().next().is_some();
        if !is_grouped || summarizer.items.iter().any(|item| item.expr.is_none()) {
            return Err(refusal("a summary needs GROUP BY, and must select its keys"));
        }
        Ok(summarizer)
    }

    /// The items that are not aggregates, with their places.
    fn keys(&self) -> impl Iterator<Item = (usize, &ast::Expr)> {
        let plain = self.items.iter().enumerate().filter(|(_, item)| !item.has_aggregate);
        plain.filter_map(|(place, item)| Some((place, item.expr.as_ref()?)))
    }

    pub fn key_names(&self) -> Vec<String> {
        self.keys().map(|(place, expr)| self.items[place].name.clone().unwrap_or_else(|| expr.to_string())).collect()
    }
}

/// The rows as events of one time, which is in a further column.
fn events(rows: &RecordBatch, schema: &SchemaRef, first_turn: u64) -> Result<Events> {
    let count = rows.num_rows();
    let times = Int64Array::from(vec![0; count]);
    let columns = rows.columns().iter().cloned().chain([Arc::new(times.clone()) as ArrayRef]).collect();
    let turns: Vec<_> = (first_turn..first_turn + count as u64).collect();
    let rows = RecordBatch::try_new(schema.clone(), columns).map_err(Error::invalid)?;
    Ok(Events::points(rows, times.values().clone(), turns))
}

impl ShippingQuery {
    /// `None` if the query has no summary, or there are no rows.
    pub fn summarize(
        &self,
        waiting: impl Iterator<Item = Result<RecordBatch>>,
        context: &Context,
    ) -> Result<Option<Summary>> {
        let Some(summarizer) = &self.summarizer else { return Ok(None) };
        let mut waiting = waiting.peekable();
        let Some(first) = waiting.peek() else { return Ok(None) };
        let own = first.as_ref().map_err(Error::clone)?.schema();
        let time = Arc::new(Field::new("the summary's time", DataType::Int64, false));
        let schema = Arc::new(Schema::new(own.fields().iter().cloned().chain([time]).collect::<Vec<_>>()));
        let (name, time) = (self.buffer.clone(), own.fields().len());
        let shape = Shape { name, schema: schema.clone(), clock: Clock::Integer, entity: None, time };
        let script = self.script(&summarizer.select)?;
        let mut statement = script.bind(&[shape], Path::new(""), None, context)?.statements.remove(0);

        let (mut parts, mut turn) = (Vec::new(), 1);
        let mut keep = |events: Events| {
            parts.push(events.rows);
            Ok(())
        };
        for rows in waiting {
            context.check_cancelled()?;
            let events = events(&rows?, &schema, turn)?;
            turn += events.len() as u64;
            statement.operator.advance(&[events], 0, &mut keep)?;
            context.afford(statement.operator.bytes(), "the summary")?;
        }
        statement.operator.finish(&mut keep)?;
        let rows = concat_batches(&statement.shape.schema, &parts).map_err(Error::limit)?;
        if rows.num_rows() > MOST_PARTS {
            return Err(Error::limit(format!("the summary has over {MOST_PARTS} parts")).fix("group more coarsely"));
        }
        // The window's edges come before what was selected.
        let selected: Vec<_> = (rows.num_columns() - summarizer.items.len()..rows.num_columns()).collect();
        let rows = rows.project(&selected).map_err(Error::invalid)?;
        let binder = Binder::new(&[(Some(&self.buffer), own.clone())], Tz::UTC)?;
        let key = |(place, expr)| Ok((rows.column(place).clone(), binder.expr(expr)?));
        let keys = summarizer.keys().map(key).collect::<Result<_>>()?;
        Ok(Some(Summary { rows: to_stored_types(&rows, zone_of(&own))?, keys }))
    }
}

impl Summary {
    /// Ranks each row by its part's place in `ranking`, which lists rows of the summary. Any other row goes last.
    pub fn ranker(self, ranking: &[u32]) -> Result<Ranker> {
        let (values, exprs): (Vec<_>, Vec<_>) = self.keys.into_iter().unzip();
        let kinds: Vec<_> = values.iter().map(|values| values.data_type().clone()).collect();
        let converter =
            RowConverter::new(kinds.iter().cloned().map(SortField::new).collect()).map_err(Error::invalid)?;
        let (parts, mut ranks) = (converter.convert_columns(&values).map_err(Error::invalid)?, FxHashMap::default());
        for (rank, &part) in (0_u32..).zip(ranking).filter(|(_, part)| (**part as usize) < parts.num_rows()) {
            ranks.entry(parts.row(part as usize).data().to_vec()).or_insert(rank);
        }
        Ok(Box::new(move |rows| {
            let key = |(expr, kind): (&Arc<dyn Expr>, _)| cast(&expr.evaluate(rows)?, kind).map_err(Error::invalid);
            let keys = exprs.iter().zip(&kinds).map(key).collect::<Result<Vec<_>>>()?;
            let keys = converter.convert_columns(&keys).map_err(Error::invalid)?;
            let ranks = keys.iter().map(|key| ranks.get(key.data()).copied().unwrap_or(u32::MAX));
            Ok(Arc::new(UInt32Array::from_iter_values(ranks)) as ArrayRef)
        }))
    }
}

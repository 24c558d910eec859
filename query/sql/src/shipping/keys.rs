//! `DELIVERY ORDER BY`. A key is computed from the query's results if it can be, and is otherwise selected along with
//! them, as a column that is not sent.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::sql::sqlparser::ast::{self, Value};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use markhive_files::to_stored_types;
use markhive_live::buffers::{Direction, Filling, Order};
use markhive_types::time::Tz;
use markhive_types::{Error, Result};
use markhive_windows::Expr;

use super::ShippingQuery;
use super::tokens::{Tokens, inserted, is_at, select_list, spelled};
use crate::expressions::Binder;
use crate::syntax::Fault;
use crate::syntax::grammar::Parsed;
use crate::syntax::words::{expect, take, take_phrase};

#[derive(Clone)]
pub struct Key {
    /// `None` for `COARSE TO FINE` without `PER`.
    expr: Option<ast::Expr>,
    tokens: Vec<TokenWithSpan>,
    direction: Direction,
}

impl Key {
    /// `key [ASC | DESC] [NULLS FIRST | LAST], ... [, COARSE TO FINE [PER key]]`. The parser is reading `all`.
    pub fn parse_all(parser: &mut Parser, all: Tokens) -> Parsed<Vec<Self>> {
        let mut keys = Vec::new();
        loop {
            if is_at(all, parser.index() + 1, &["TO"]) && take_phrase(parser, "COARSE TO FINE")? {
                let (expr, tokens) = if take(parser, &["PER"]) { expression(parser, all)? } else { Default::default() };
                keys.push(Self { expr, tokens, direction: Direction::CoarseToFine });
                return Ok(keys);
            }
            let (expr, tokens) = expression(parser, all)?;
            let descending = !take(parser, &["ASC"]) && take(parser, &["DESC"]);
            let mut nulls_first = false;
            if take(parser, &["NULLS"]) {
                nulls_first = is_at(all, parser.index(), &["FIRST"]);
                expect(parser, &["FIRST", "LAST"])?;
            }
            keys.push(Self { expr, tokens, direction: Direction::Sorted { descending, nulls_first } });
            if !parser.consume_token(&Token::Comma) {
                return Ok(keys);
            }
        }
    }
}

fn expression(parser: &mut Parser, all: Tokens) -> Parsed<(Option<ast::Expr>, Vec<TokenWithSpan>)> {
    let (start, expr) = (parser.index(), parser.parse_expr()?);
    if matches!(&expr, ast::Expr::Value(constant) if matches!(constant.value, Value::Number(..))) {
        let error = Error::invalid("a number would put the rows in no order").fix("name the column");
        return Err(Fault::At(error, all[start].span.start));
    }
    Ok((Some(expr), all[start..parser.index().min(all.len())].to_vec()))
}

/// The columns of a bound query.
pub struct Outline {
    pub schema: SchemaRef,
    pub time: Option<usize>,
    pub entity: Option<usize>,
}

enum Found {
    Computed(Arc<dyn Expr>),
    Column(usize),
    Nothing,
}

/// Parts a query's results into the rows to send and their keys.
pub struct Keyed {
    /// How many columns are sent.
    width: usize,
    time: Option<String>,
    zone: Tz,
    keys: Vec<Found>,
    order: Order,
}

/// That of the first column of timestamps.
pub fn zone_of(schema: &Schema) -> Tz {
    let zone = |kind: &DataType| if let DataType::Timestamp(_, Some(zone)) = kind { zone.parse().ok() } else { None };
    schema.fields().iter().find_map(|field| zone(field.data_type())).unwrap_or(Tz::UTC)
}

impl ShippingQuery {
    /// Has `bind` bind the query, and once more if the keys need columns that it does not select.
    pub(super) fn with_keys<T>(&self, bind: impl Fn(Tokens) -> Result<(T, Outline)>) -> Result<(T, Keyed)> {
        let (mut bound, Outline { schema, time, entity }) = bind(&self.select)?;
        let (width, zone) = (schema.fields().len(), zone_of(&schema));
        let binder = Binder::new(&[(None, schema.clone())], zone)?;
        let (mut keys, mut added, mut next) = (Vec::new(), Vec::new(), width);
        for key in &self.keys {
            keys.push(match key.expr.as_ref().map(|expr| binder.expr(expr)) {
                None => entity.map_or(Found::Nothing, Found::Column),
                Some(Ok(expr)) => Found::Computed(expr),
                Some(Err(_)) => {
                    // The call keeps it from being taken for the result's time.
                    let alias = spelled(&format!(") AS \"delivery key {next}\""));
                    added.extend([spelled(", coalesce("), key.tokens.clone(), alias].concat());
                    next += 1;
                    Found::Column(next - 1)
                }
            });
        }
        if !added.is_empty() {
            let Some((list, false)) = select_list(&self.select) else {
                let error = Error::invalid("with DISTINCT, DELIVERY ORDER BY can use only the selected columns");
                return Err(error.fix("select the ones that it needs"));
            };
            let outline;
            (bound, outline) = bind(&inserted(&self.select, list.end, &[&added]))?;
            if outline.schema.fields().len() != next {
                return Err(Error::invalid("DELIVERY ORDER BY changes the query's columns").fix("select its keys"));
            }
        }
        let written = |key: &Key| key.expr.as_ref().map(ToString::to_string).unwrap_or_default();
        let order = self.keys.iter().map(|key| (written(key), key.direction)).collect();
        let time = time.map(|column| schema.field(column).name().clone());
        Ok((bound, Keyed { width, time, zone, keys, order }))
    }
}

impl Keyed {
    pub fn add(&self, results: &RecordBatch, filling: &mut Filling) -> Result<()> {
        let key = |found: &Found| -> Result<ArrayRef> {
            let column = match found {
                Found::Computed(expr) => expr.evaluate(results)?,
                Found::Column(column) => results.column(*column).clone(),
                Found::Nothing => new_null_array(&DataType::Utf8, results.num_rows()),
            };
            let column = RecordBatch::try_from_iter([("DELIVERY ORDER BY", column)]).map_err(Error::invalid)?;
            Ok(to_stored_types(&column, self.zone)?.column(0).clone())
        };
        let keys = self.keys.iter().map(key).collect::<Result<Vec<_>>>()?;
        let rows = results.project(&(0..self.width).collect::<Vec<_>>()).map_err(Error::invalid)?;
        filling.add(&to_stored_types(&rows, self.zone)?, &keys, self.time.as_deref(), &self.order)
    }
}

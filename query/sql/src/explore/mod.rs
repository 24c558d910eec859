//! Binds an event series and its measure to a stream, for the engine to explore.

mod series;

use std::convert::Infallible;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, Schema, TimeUnit};
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments};
use markhive_engine::{
    AnyStream, Archive, BoundSeries, Catalog, ColumnCache, Exploration, ExploreOptions, Rows, Series, SeriesSource,
    Windows,
};
use markhive_types::time::{Clock, Tz};
use markhive_types::{Context, Error, Result};
use markhive_windows::{Aggregate, Tuples};

use self::series::{Clause, Written, WrittenWindows};
use crate::expressions::{Binder, Predicate, function_name, parse_expression};
use crate::syntax::grammar::Length;
use crate::syntax::{Text, find_in, rewrite};

/// A series may write `hour(time)` for `extract(hour FROM time)`, and likewise with these.
const TIME_PARTS: [&str; 6] = ["year", "month", "day", "hour", "minute", "second"];

/// Cuts one of an archive's streams into the events of a series, and describes each by features.
pub fn explore(
    archive: &Archive,
    stream: &str,
    series: &str,
    options: &ExploreOptions,
    context: &Context,
) -> Result<Rows> {
    let catalog = Catalog::latest(archive, None)?;
    // No later job will read these columns, so a large cache would only cost memory.
    let cache = ColumnCache::new(context.memory() / 32);
    prepare(&catalog.stream(catalog.spelling(stream))?, series, options, &cache, context)?.rows(context)
}

/// Finds the series' features, which reads the columns of any hierarchy that is made of their values.
pub(crate) fn prepare(
    stream: &AnyStream,
    series: &str,
    options: &ExploreOptions,
    cache: &ColumnCache,
    context: &Context,
) -> Result<Exploration> {
    bind(stream, series, options, cache)?.explore(options, context)
}

pub(crate) fn bind(
    stream: &AnyStream,
    series: &str,
    options: &ExploreOptions,
    cache: &ColumnCache,
) -> Result<BoundSeries> {
    let text = Text::new(series, "series");
    let (written, source) = (series::parse(&text)?, SeriesSource::new(stream, cache)?);
    let binder = Binder::new(&[(Some(source.name()), source.schema().clone())], stream.zone().unwrap_or(Tz::UTC))?;
    let is_markov = matches!(stream, AnyStream::Markov(_));
    let scope = Scope { binder, text: &text, source: &source, is_markov };
    let series = scope.series(written)?;
    let measure = (!is_markov).then(|| scope.measure(options.measure.as_deref().unwrap_or("count(*)"))).transpose()?;
    Ok(BoundSeries { source, series, aggregate: measure })
}

struct Scope<'a> {
    binder: Binder,
    text: &'a Text,
    source: &'a SeriesSource,
    is_markov: bool,
}

impl Scope<'_> {
    fn series(&self, Written { filter, windows, start, end }: Written) -> Result<Series> {
        let filter = filter.map(|clause| self.predicate(clause)).transpose()?;
        let windows = match windows {
            WrittenWindows::Sliding { size, slide } => {
                Windows::Sliding { size: self.span(size, "SIZE")?, slide: self.span(slide, "SLIDE")? }
            }
            WrittenWindows::Tuples { opens, closes, within, takes_last, overlaps } => Windows::Tuples {
                opens: self.predicate(opens)?.test,
                closes: self.predicate(closes)?.test,
                rule: Tuples { within: self.span(within, "WITHIN")?, takes_last, overlaps },
            },
        };
        let time = |clause: Option<Clause>, name| {
            clause
                .map(|Clause { expr, place }| self.time(&expr, name).map_err(|error| self.text.point(error, place)))
                .transpose()
        };
        let (start, end) = (time(start, "STREAM START")?, time(end, "STREAM END")?);
        if start.zip(end).is_some_and(|(start, end)| start >= end) {
            return Err(Error::invalid("STREAM END is not after STREAM START").in_file(&self.text.source));
        }
        let (filter, condition) = filter.map(|Predicate { test, condition }| (test, condition)).unzip();
        Ok(Series { filter, condition: condition.unwrap_or_default(), windows, start, end })
    }

    fn predicate(&self, Clause { expr, place }: Clause) -> Result<Predicate> {
        let expr = with_time_parts(expr);
        let bound = self.refuse_volatile(&expr).and_then(|()| self.binder.predicate(&expr));
        bound.map_err(|error| self.text.point(self.asks_for_state(&expr).unwrap_or(error), place))
    }

    /// The rows are read more than once, and must be the same each time.
    fn refuse_volatile(&self, expr: &ast::Expr) -> Result<()> {
        if self.binder.is_volatile(expr)? {
            return Err(Error::invalid(
                "a series cannot use a function that changes from call to call, such as random()",
            )
            .fix("store its values in a column first"));
        }
        Ok(())
    }

    /// The events of a Markov stream must be the same on all its paths.
    fn asks_for_state(&self, expr: &ast::Expr) -> Option<Error> {
        let is_state =
            |part: &ast::Expr| matches!(part, ast::Expr::Identifier(name) if name.value.eq_ignore_ascii_case("state"));
        find_in(expr, |part| (self.is_markov && is_state(part)).then_some(()))?;
        let example = self.source.schema().fields().last()?.name();
        Some(Error::invalid("a step of a Markov stream has no one state to test").fix(format!(
            "test a state's probability, as in \"{example}\" > 0.5, or keep only the time in some states with --dice"
        )))
    }

    fn span(&self, Length { duration, place }: Length, name: &str) -> Result<i64> {
        let span = self.source.clock().span(duration, name).and_then(|span| match span {
            1.. => Ok(span),
            _ => Err(Error::invalid(format!("{name} must be more than zero"))),
        });
        span.map_err(|error| self.text.point(error, place))
    }

    fn time(&self, expr: &ast::Expr, name: &str) -> Result<i64> {
        let clock = self.source.clock();
        if let ast::Expr::Value(value) = expr
            && let ast::Value::SingleQuotedString(text) = &value.value
        {
            return clock.parse(text, name);
        }
        let bound = self.binder.expr(expr)?;
        let (kind, example) = match clock {
            Clock::Integer => (DataType::Int64, "0"),
            Clock::Timestamp(zone) => {
                (DataType::Timestamp(TimeUnit::Nanosecond, Some(zone.name().into())), "'2026-03-02 22:00'")
            }
        };
        let refusal =
            || Error::invalid(format!("{name} needs one of the stream's times")).fix(format!("write it as {example}"));
        let fits = match bound.data_type() {
            DataType::Timestamp(..) | DataType::Date32 => clock != Clock::Integer,
            other => other.is_integer() && clock == Clock::Integer,
        };
        if !fits || !bound.columns().is_empty() {
            return Err(refusal());
        }
        let one_row = RecordBatchOptions::new().with_row_count(Some(1));
        let row = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &one_row)
            .map_err(Error::invalid)?;
        let time =
            cast(&self.binder.expr_as(expr, &kind)?.evaluate(&row)?, &DataType::Int64).map_err(Error::invalid)?;
        time.is_valid(0).then(|| time.as_primitive::<Int64Type>().value(0)).ok_or_else(refusal)
    }

    fn measure(&self, text: &str) -> Result<Arc<dyn Aggregate>> {
        let written = with_time_parts(parse_expression(text, "--measure")?);
        self.binder.aggregate(&written).map_err(|error| error.in_file("--measure"))
    }
}

fn with_time_parts(mut whole: ast::Expr) -> ast::Expr {
    let Ok(()) = rewrite::<Infallible>(&mut whole, |part| {
        if let Some(name) = function_name(part).filter(|name| TIME_PARTS.contains(&name.as_str()))
            && let ast::Expr::Function(function) = part
            && let FunctionArguments::List(list) = &mut function.args
        {
            function.name = ast::ObjectName::from(vec![ast::Ident::new("date_part")]);
            let unit = ast::Expr::value(ast::Value::SingleQuotedString(name));
            list.args.insert(0, FunctionArg::Unnamed(FunctionArgExpr::Expr(unit)));
        }
        Ok(None)
    });
    whole
}

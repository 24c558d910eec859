//! `CREATE ALERT name AS MATCH 'pattern' ON stream USING MODEL 'file' WITHIN d THRESHOLD p ...`

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::sql::sqlparser::ast::Ident;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};
use markhive_engine::{GapRule, read_model};
use markhive_files::Table;
use markhive_live::{Action, AlertSettings, Alerts, Input, Trigger};
use markhive_types::{Error, Result};

use super::grammar::{Length, Parsed, parser, quoted};
use super::{Bound, Definition, Scope};
use crate::syntax::words::{expect, take, take_phrase};
use crate::syntax::{Fault, Text};

struct Alert {
    pattern: String,
    stream: Ident,
    model: String,
    within: Length,
    threshold: f64,
    options: Options,
}

#[derive(Default)]
struct Options {
    key: Option<Ident>,
    lag: Option<usize>,
    step: Option<Length>,
    max_gap: Option<GapRule>,
    is_quiet: Option<()>,
}

pub(super) fn parse(tokens: &[TokenWithSpan], _: &Arc<Text>) -> Parsed<Box<dyn Definition>> {
    let parser = &mut parser(tokens);
    expect(parser, &["AS"])?;
    expect(parser, &["MATCH"])?;
    let (start, pattern) = (parser.peek_token().span.start, quoted(parser, "a pattern")?);
    expect(parser, &["ON"])?;
    let stream = parser.parse_identifier()?;
    let (mut model, mut within, mut threshold, mut options) = (None, None, None, Options::default());
    while parser.peek_token().token != Token::EOF {
        let word = parser.peek_token();
        let is_repeated = if take_phrase(parser, "USING MODEL")? {
            model.replace(quoted(parser, "the model's file")?).is_some()
        } else if take(parser, &["WITHIN"]) {
            within.replace(Length::parse(parser)?).is_some()
        } else if take(parser, &["THRESHOLD"]) {
            threshold.replace(number(parser, "a probability above 0, such as 0.8", |&p| p > 0.0 && p <= 1.0)?).is_some()
        } else if take(parser, &["PER"]) {
            options.key.replace(parser.parse_identifier()?).is_some()
        } else if take(parser, &["LAG"]) {
            options.lag.replace(number(parser, "a number of steps", |_| true)?).is_some()
        } else if take(parser, &["STEP"]) {
            options.step.replace(Length::parse(parser)?).is_some()
        } else if take_phrase(parser, "MAX GAP")? {
            let is_none = take(parser, &["NONE"]);
            let rule = if is_none { GapRule::None } else { GapRule::Gap(Length::parse(parser)?.duration) };
            options.max_gap.replace(rule).is_some()
        } else if take(parser, &["QUIET"]) {
            options.is_quiet.replace(()).is_some()
        } else {
            return Ok(parser.expected("USING MODEL, WITHIN, THRESHOLD, PER, LAG, STEP, MAX GAP or QUIET", word)?);
        };
        if is_repeated {
            return Err(Fault::At(Error::invalid(format!("{word} is given twice")).fix("remove one"), word.span.start));
        }
    }
    Ok(Box::new(Alert {
        model: model.ok_or_else(|| lacks("a model", "USING MODEL 'model.json'", start))?,
        within: within.ok_or_else(|| lacks("the time in which a match counts", "WITHIN 10m", start))?,
        threshold: threshold.ok_or_else(|| lacks("a threshold", "THRESHOLD 0.8", start))?,
        pattern,
        stream,
        options,
    }))
}

fn number<T: std::str::FromStr>(parser: &mut Parser, what: &str, is_valid: impl Fn(&T) -> bool) -> Parsed<T> {
    let token = parser.next_token();
    let number = if let Token::Number(text, _) = &token.token { text.parse().ok() } else { None };
    number.filter(is_valid).map_or_else(|| Ok(parser.expected(what, token)?), Ok)
}

fn lacks(what: &str, example: &str, place: Location) -> Fault {
    Fault::At(Error::invalid(format!("this alert needs {what}")).fix(format!("add one, as in {example}")), place)
}

impl Definition for Alert {
    fn reads(&self) -> Vec<&Ident> {
        vec![&self.stream]
    }

    fn bind(&self, scope: &Scope) -> Result<Bound> {
        let (Options { key, lag, step, max_gap, is_quiet }, (feed, input)) =
            (&self.options, scope.resolve(&self.stream)?);
        let columns = Table::from_batch(&input.name, RecordBatch::new_empty(input.schema.clone()));
        let within = scope.span(self.within, input.clock, "WITHIN")?;
        let settings = AlertSettings {
            pattern: &self.pattern,
            model: read_model(&scope.path(&self.model), scope.context).map_err(Error::invalid)?,
            key: key.as_ref().map(|name| columns.require(&name.value).map_err(Error::invalid)).transpose()?,
            step: step.map(|step| step.duration),
            max_gap: *max_gap,
            trigger: Trigger { within, lag: lag.unwrap_or(0), threshold: self.threshold },
        };
        let alerts = Alerts::new(scope.name(), input, settings, scope.context).map_err(Error::invalid)?;
        Ok(Bound {
            shape: alerts.shape().clone(),
            inputs: vec![Input { feed, only: None, within: None }],
            operator: Box::new(alerts),
            actions: if is_quiet.is_some() { Vec::new() } else { vec![Action::Print] },
        })
    }
}

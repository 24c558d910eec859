//! `CREATE RULE name ON event [IF condition] DO action, ...`

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration as Timeout;

use datafusion::sql::sqlparser::ast::{Expr, Ident};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};
use markhive_live::actions::check_url;
use markhive_live::{Action, Input, Shape, Stage, Staged};
use markhive_types::time::Duration;
use markhive_types::{Error, ErrorKind, Result};

use super::composite::{Form, Written, filter, parser, zone_of};
use super::grammar::{Length, Parsed, expect_end, quoted};
use super::{Bound, Definition, Scope};
use crate::expressions::Binder;
use crate::syntax::words::{expect, take, take_phrase};
use crate::syntax::{Fault, Text, rewrite};

const POST_TIMEOUT: Timeout = Timeout::from_secs(10);
const POST_RETRIES: u32 = 3;
const RUN_TIMEOUT: Timeout = Timeout::from_secs(60);

struct Rule {
    event: Written,
    condition: Option<Expr>,
    actions: Vec<(Action, Location)>,
}

pub(super) fn parse(tokens: &[TokenWithSpan], _: &Arc<Text>) -> Parsed<Box<dyn Definition>> {
    let parser = &mut parser(tokens);
    expect(parser, &["ON"])?;
    let event = Written::parse(parser)?;
    let condition = take(parser, &["IF"]).then(|| parser.parse_expr()).transpose()?;
    expect(parser, &["DO"])?;
    let mut actions = Vec::new();
    while actions.is_empty() || parser.consume_token(&Token::Comma) {
        let place = parser.peek_token().span.start;
        let action = action(parser)?;
        if actions.iter().any(|(earlier, _)| *earlier == action) {
            return Err(Fault::At(Error::invalid("the rule has this action twice").fix("remove one"), place));
        }
        actions.push((action, place));
    }
    expect_end(parser)?;
    Ok(Box::new(Rule { event, condition, actions }))
}

fn action(parser: &mut Parser) -> Parsed<Action> {
    if take(parser, &["PRINT"]) {
        Ok(Action::Print)
    } else if take_phrase(parser, "APPEND TO")? {
        Ok(Action::Append { stream: parser.parse_identifier()?.value })
    } else if take(parser, &["POST"]) {
        let (place, url) = (parser.peek_token().span.start, quoted(parser, "a URL")?);
        check_url(&url).map_err(|error| Fault::At(error, place))?;
        let (early, retries) = (timeout(parser)?, take(parser, &["RETRIES"]).then(|| parser.parse_literal_uint()));
        let retries = retries.transpose()?.map_or(POST_RETRIES, |count| count.try_into().unwrap_or(u32::MAX));
        let timeout = if early.is_some() { early } else { timeout(parser)? };
        Ok(Action::Post { url, timeout: timeout.unwrap_or(POST_TIMEOUT), retries })
    } else if take(parser, &["RUN"]) {
        let (program, mut arguments) = (quoted(parser, "a program")?, Vec::new());
        while matches!(parser.peek_token().token, Token::SingleQuotedString(_)) {
            arguments.push(quoted(parser, "an argument")?);
        }
        Ok(Action::Run { program, arguments, timeout: timeout(parser)?.unwrap_or(RUN_TIMEOUT) })
    } else {
        Ok(parser.expected("PRINT, APPEND TO, POST or RUN", parser.peek_token())?)
    }
}

fn timeout(parser: &mut Parser) -> Parsed<Option<Timeout>> {
    let Some(length) = take(parser, &["TIMEOUT"]).then(|| Length::parse(parser)).transpose()? else { return Ok(None) };
    let Duration::Nanoseconds(nanoseconds @ 1..) = length.duration else {
        let error = Error::invalid("TIMEOUT needs a time that is longer than zero").fix("write it as 500ms or 5s");
        return Err(Fault::At(error, length.place));
    };
    Ok(Some(Timeout::from_nanos(nanoseconds.unsigned_abs())))
}

impl Definition for Rule {
    fn reads(&self) -> Vec<&Ident> {
        self.event.reads()
    }

    fn bind(&self, scope: &Scope) -> Result<Bound> {
        let mut bound = match &self.event {
            Written { whole, keys, within: None, policy: None }
                if keys.is_empty()
                    && let Form::Stream(name) = &whole.form =>
            {
                self.on_stream(name, scope)?
            }
            _ => self.on_composite(scope)?,
        };
        for (action, place) in &self.actions {
            let mut action = action.clone();
            if let Action::Run { program, .. } = &mut action {
                *program = find_program(program, scope).map_err(|error| scope.fault(error, *place))?;
            }
            bound.actions.push(action);
        }
        Ok(bound)
    }
}

impl Rule {
    /// Its results are the stream's rows as they are.
    fn on_stream(&self, name: &Ident, scope: &Scope) -> Result<Bound> {
        let (whole, (feed, shape)) = (&self.event.whole, scope.resolve(name)?);
        let (test, condition) = {
            let alias = &whole.alias.as_ref().unwrap_or(name).value;
            let binder = Binder::new(&[(Some(alias), shape.schema.clone())], zone_of(shape.clock))?;
            let parts: Vec<_> = whole.conditions.iter().chain(&self.condition).map(|part| flat(part, shape)).collect();
            filter(&parts, &binder, scope)?
        };
        let after = test.into_iter().map(Stage::Filter).collect();
        Ok(Bound {
            shape: Shape { name: scope.name(), ..shape.clone() },
            inputs: vec![Input::preferring(feed, &condition, shape.entity.as_slice())],
            operator: Box::new(Staged { before: Vec::new(), inner: None, after }),
            actions: Vec::new(),
        })
    }

    fn on_composite(&self, scope: &Scope) -> Result<Bound> {
        let Bound { shape, inputs, operator, actions } = self.event.bind_for(self.condition.as_ref(), scope)?;
        let binder = Binder::new(&[(None, shape.schema.clone())], zone_of(shape.clock))?;
        let parts: Vec<_> = self.condition.iter().map(|condition| flat(condition, &shape)).collect();
        let after = filter(&parts, &binder, scope)?.0.into_iter().map(Stage::Filter).collect();
        let operator = Box::new(Staged { before: Vec::new(), inner: Some(operator), after });
        Ok(Bound { shape, inputs, operator, actions })
    }
}

/// Lets `a.price` stand for a composite event's column `a_price`.
fn flat(condition: &Expr, shape: &Shape) -> Expr {
    let mut condition = condition.clone();
    let Ok(()) = rewrite::<std::convert::Infallible>(&mut condition, |part| {
        let Expr::CompoundIdentifier(names) = part else { return Ok(None) };
        let name = names.iter().map(|name| name.value.as_str()).collect::<Vec<_>>().join("_");
        let is_column = shape.schema.fields().iter().any(|field| field.name().eq_ignore_ascii_case(&name));
        Ok(is_column.then(|| Expr::Identifier(Ident::with_span(names[0].span, name))))
    });
    condition
}

/// A mistake in the name should show now, and not at the first event.
fn find_program(written: &str, scope: &Scope) -> Result<String> {
    let is_path = Path::new(written).components().count() > 1;
    let places: Vec<PathBuf> = if is_path {
        vec![scope.path(written)]
    } else {
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).map(|directory| directory.join(written)).collect()
    };
    if places
        .iter()
        .any(|place| place.is_file() || place.with_extension(env::consts::EXE_EXTENSION).is_file() && cfg!(windows))
    {
        return Ok(if is_path { places[0].to_string_lossy().into_owned() } else { written.to_owned() });
    }
    let fix = if written.contains(' ') {
        "no shell reads it, so quote the program and each argument apart, as in RUN 'logger' '-t' 'markhive'"
    } else {
        "give a name that is on PATH, or a path from the rules file, such as './notify'"
    };
    Err(Error::new(ErrorKind::NotFound, format!("there is no program `{written}`")).fix(fix))
}

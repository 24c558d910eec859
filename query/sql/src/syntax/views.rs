//! The grammar of `CREATE MODEL VIEW`.

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments};
use datafusion::sql::sqlparser::ast::{Ident, UnaryOperator};
use datafusion::sql::sqlparser::dialect::{Dialect, GenericDialect, Precedence};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use markhive_engine::views::{Formula, Interpolation, Pieces, Term, ViewDefinition, ViewModel};
use markhive_types::Error;

use super::grammar::{Length, Parsed};
use super::words::{expect, is_one_of, take, take_phrase};
use super::{Fault, find_in};
use crate::expressions::function_name;

const METHODS: [(&str, Interpolation); 4] = [
    ("previous", Interpolation::Previous),
    ("nearest", Interpolation::Nearest),
    ("linear", Interpolation::Linear),
    ("cubic", Interpolation::Cubic),
];

/// What follows `AS`. The definition's `sql` is left empty.
pub fn definition(parser: &mut Parser) -> Parsed<ViewDefinition> {
    let (values, variables, model) = if take(parser, &["FUNCTION"]) {
        function(parser)?
    } else {
        let model = if take(parser, &["FIT"]) {
            ViewModel::Fit { degree: 1, pieces: Pieces::One, robust: false }
        } else {
            expect(parser, &["INTERPOLATE", "FIT", "FUNCTION"])?;
            ViewModel::Interpolate(Interpolation::default())
        };
        let values = list(parser, term)?;
        expect(parser, &["USING"])?;
        (values, list(parser, term)?, model)
    };
    let (sql, source, keys) = Default::default();
    let mut view =
        ViewDefinition { sql, source, filter: None, keys, variables, values, model, max_gap: None, extrapolate: false };
    let mut given = Vec::new();
    while !take(parser, &["FROM"]) {
        let place = parser.peek_token().span.start;
        let name = option(parser, &mut view)?;
        if given.contains(&name) {
            return Err(Fault::At(Error::invalid(format!("{name} is given twice")), place));
        }
        given.push(name);
    }
    let source = parser.peek_token();
    if matches!(source.token, Token::SingleQuotedString(_) | Token::LParen) {
        let error = Error::invalid("a model view is made from a stored stream or table");
        return Err(Fault::At(error.fix("store these rows first, with CREATE STREAM or ingest"), source.span.start));
    }
    view.source = parser.parse_identifier()?.value;
    if take(parser, &["WHERE"]) {
        view.filter = Some(parser.parse_expr()?.to_string());
    }
    Ok(view)
}

/// Reads one of the clauses before FROM, and gives its name.
fn option(parser: &mut Parser, view: &mut ViewDefinition) -> Parsed<&'static str> {
    if take_phrase(parser, "FOR EACH")? {
        view.keys = list(parser, term)?;
        return Ok("FOR EACH");
    }
    let is_function = matches!(view.model, ViewModel::Function { .. });
    if !is_function && take(parser, &["EXTRAPOLATE"]) {
        view.extrapolate = true;
        return Ok("EXTRAPOLATE");
    }
    if !is_function && take_max(parser, "GAP") {
        view.max_gap = Some(amount(parser)?);
        return Ok("MAX GAP");
    }
    let expected = match &mut view.model {
        ViewModel::Interpolate(method) if take(parser, &["METHOD"]) => {
            let Some(&(_, named)) = METHODS.iter().find(|(name, _)| take(parser, &[name])) else {
                return Ok(parser.expected("previous, nearest, linear or cubic", parser.peek_token())?);
            };
            *method = named;
            return Ok("METHOD");
        }
        ViewModel::Fit { degree, .. } if take(parser, &["DEGREE"]) => {
            *degree = number(parser, "a whole number")?;
            return Ok("DEGREE");
        }
        ViewModel::Fit { robust, .. } if take(parser, &["ROBUST"]) => {
            *robust = true;
            return Ok("ROBUST");
        }
        ViewModel::Fit { pieces, .. } if take_max(parser, "ERROR") => {
            *pieces = Pieces::MaxError(number(parser, "a number")?);
            return Ok("PIECES or MAX ERROR");
        }
        ViewModel::Fit { pieces, .. } if take(parser, &["PIECES"]) => {
            *pieces = given_pieces(parser)?;
            return Ok("PIECES or MAX ERROR");
        }
        ViewModel::Interpolate(_) => "METHOD, MAX GAP, EXTRAPOLATE, FOR EACH or FROM",
        ViewModel::Fit { .. } => "DEGREE, PIECES, MAX ERROR, ROBUST, MAX GAP, EXTRAPOLATE, FOR EACH or FROM",
        ViewModel::Function { .. } => "FOR EACH or FROM",
    };
    Ok(parser.expected(expected, parser.peek_token())?)
}

fn take_max(parser: &mut Parser, what: &str) -> bool {
    is_one_of(&parser.peek_nth_token_ref(1).token, &[what]) && take(parser, &["MAX"]) && take(parser, &[what])
}

/// `width, ...` or `AT place, ...`, with or without brackets.
fn given_pieces(parser: &mut Parser) -> Parsed<Pieces> {
    let mut are_places = take(parser, &["AT"]);
    let is_bracketed = parser.consume_token(&Token::LParen);
    are_places |= take(parser, &["AT"]);
    let amounts = list(parser, amount)?;
    if is_bracketed {
        parser.expect_token(&Token::RParen)?;
    }
    Ok(if are_places { Pieces::At(amounts) } else { Pieces::Every(amounts) })
}

fn list<T>(parser: &mut Parser, item: impl Fn(&mut Parser) -> Parsed<T>) -> Parsed<Vec<T>> {
    let mut items = vec![item(parser)?];
    while parser.consume_token(&Token::Comma) {
        items.push(item(parser)?);
    }
    Ok(items)
}

/// A duration, a time or a number, as text. Which it must be depends on the source's columns.
fn amount(parser: &mut Parser) -> Parsed<String> {
    let start = parser.index();
    if let Ok(length) = Length::parse(parser) {
        return Ok(length.duration.to_string());
    }
    while parser.index() > start {
        parser.prev_token();
    }
    take(parser, &["TIMESTAMP", "DATE"]);
    let sign = if parser.consume_token(&Token::Minus) { "-" } else { "" };
    let given = parser.next_token();
    match &given.token {
        Token::Number(text, _) | Token::SingleQuotedString(text) => Ok(format!("{sign}{text}")),
        _ => Ok(parser.expected("a duration, a number, or a time in single quotes", given)?),
    }
}

fn number<T: std::str::FromStr>(parser: &mut Parser, what: &str) -> Parsed<T> {
    let given = parser.next_token();
    let parsed = if let Token::Number(digits, _) = &given.token { digits.parse().ok() } else { None };
    parsed.map_or_else(|| Ok(parser.expected(what, given)?), Ok)
}

/// `expression [AS name]`. Without a name, `date_trunc('hour', time)` is called `hour`.
fn term(parser: &mut Parser) -> Parsed<Term> {
    let expr = parser.parse_expr()?;
    let name = match (&expr, function_name(&expr).as_deref(), &arguments(&expr)[..]) {
        _ if take(parser, &["AS"]) => parser.parse_identifier()?.value,
        (Expr::Identifier(name), ..) => name.value.clone(),
        (_, Some("date_trunc"), [Expr::Value(unit), _]) => unit.value.clone().into_string().unwrap_or_default(),
        (_, Some("time_bucket" | "date_bin"), _) => "bucket".to_owned(),
        _ => {
            let error = Error::invalid(format!("`{:.200}` needs a name", expr.to_string())).fix("add AS and a name");
            return Err(Fault::At(error, parser.peek_token().span.start));
        }
    };
    Ok(Term { name, sql: expr.to_string() })
}

fn arguments(call: &Expr) -> Vec<&Expr> {
    let Expr::Function(function) = call else { return Vec::new() };
    let FunctionArguments::List(list) = &function.args else { return Vec::new() };
    let plain = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    plain.collect::<Option<_>>().unwrap_or_default()
}

/// `value = polynomial, ... USING variable BETWEEN start AND end, ...`
fn function(parser: &mut Parser) -> Parsed<(Vec<Term>, Vec<Term>, ViewModel)> {
    let equations = list(parser, |parser| {
        let name = parser.parse_identifier()?;
        parser.expect_token(&Token::Eq)?;
        Ok((name, parser.peek_token().span.start, parser.parse_expr()?))
    })?;
    expect(parser, &["USING"])?;
    let ranges = list(parser, |parser| {
        let variable = parser.parse_identifier()?;
        expect(parser, &["BETWEEN"])?;
        let precedence = GenericDialect.prec_value(Precedence::Between);
        let start = parser.parse_subexpr(precedence)?.to_string();
        expect(parser, &["AND"])?;
        Ok((variable, (start, parser.parse_subexpr(precedence)?.to_string())))
    })?;
    let (variables, between): (Vec<_>, Vec<_>) = ranges.into_iter().unzip();
    let (mut values, mut formulas, mut parameters) = (Vec::new(), Vec::new(), Vec::new());
    for (name, place, expr) in equations {
        formulas.push(formula(&expr, &variables, &mut parameters).map_err(|error| Fault::At(error, place))?);
        values.push(Term { name: name.value, sql: expr.to_string() });
    }
    let variables = variables.into_iter().map(|name| Term { sql: name.to_string(), name: name.value }).collect();
    Ok((values, variables, ViewModel::Function { formulas, parameters, between }))
}

/// Each largest part that lacks the variables becomes a parameter.
fn formula(expr: &Expr, variables: &[Ident], parameters: &mut Vec<String>) -> Result<Formula, Error> {
    let place = |part: &Expr| {
        let Expr::Identifier(name) = part else { return None };
        variables.iter().position(|variable| name.value.to_lowercase() == variable.value.to_lowercase())
    };
    // Several variables are numbered before the parameters.
    let before = if variables.len() > 1 { variables.len() } else { 0 };
    let is_fixed = |whole: &Expr| find_in(whole, place).is_none();
    if is_fixed(expr) {
        parameters.push(expr.to_string());
        return Ok(Formula::Value(before + parameters.len() - 1));
    }
    let mut of = |part: &Expr| formula(part, variables, parameters);
    let refusal = || {
        let variable = &variables[find_in(expr, place).unwrap_or(0)];
        Error::invalid(format!("`{:.200}` is not a polynomial in `{variable}`", expr.to_string()))
            .fix(format!("use +, -, *, power({variable}, 2), and division by what does not depend on {variable}"))
    };
    Ok(match expr {
        Expr::Identifier(_) => place(expr).filter(|_| before > 0).map_or(Formula::Variable, Formula::Value),
        Expr::Nested(inner) | Expr::UnaryOp { op: UnaryOperator::Plus, expr: inner } => of(inner)?,
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => -of(expr)?,
        Expr::BinaryOp { left, op: BinaryOperator::Plus, right } => of(left)? + of(right)?,
        Expr::BinaryOp { left, op: BinaryOperator::Minus, right } => of(left)? - of(right)?,
        Expr::BinaryOp { left, op: BinaryOperator::Multiply, right } => of(left)? * of(right)?,
        Expr::BinaryOp { left, op: BinaryOperator::Divide, right } if is_fixed(right) => {
            let dividend = of(left)?;
            parameters.push(format!("1.0 / ({right})"));
            dividend * Formula::Value(before + parameters.len() - 1)
        }
        _ => match (function_name(expr).as_deref(), &arguments(expr)[..]) {
            (Some("power" | "pow"), [base, exponent]) => {
                of(base)?.power(exponent.to_string().parse().map_err(|_| refusal())?)
            }
            _ => return Err(refusal()),
        },
    })
}

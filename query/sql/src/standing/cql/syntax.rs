//! The grammar of a CQL query. sqlparser reads only its expressions, so no clause can be taken and then ignored.

use std::path::Path;

use datafusion::sql::sqlparser::ast::{Expr, Ident};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Token};
use markhive_types::Error;

use super::windows::WindowClause;
use crate::syntax::Fault;
use crate::syntax::grammar::{Parsed, expect_end};
use crate::syntax::words::{expect, is_one_of, take, take_phrase};
use crate::tables::is_file;

/// The most streams and tables in one query.
const MOST_TABLES: usize = 32;
const TWO_STEPS: &str = "name a part of the query with CREATE STREAM, and read that";
/// The words that begin what SQL has and a standing query lacks, and what to do instead.
const LACKING: [(&[&str], &str); 5] = [
    (
        &["ORDER", "LIMIT", "OFFSET", "FETCH"],
        "results come in order of time; store them, and sort them with `markhive sql`",
    ),
    (&["UNION"], "merge streams with OR, in CREATE EVENT"),
    (&["EXCEPT", "INTERSECT"], "use a join"),
    (&["RIGHT", "FULL", "NATURAL", "ASOF", "SEMI", "ANTI", "LATERAL"], "use JOIN or LEFT JOIN, with ON or USING"),
    (&["QUALIFY", "WINDOW", "TABLESAMPLE", "PIVOT", "UNPIVOT"], TWO_STEPS),
];
/// The other words that cannot be an alias unless they follow `AS`.
const CLAUSES: [&str; 11] =
    ["FROM", "WHERE", "GROUP", "HAVING", "JOIN", "INNER", "LEFT", "CROSS", "ON", "USING", "ALLOW"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ToStream {
    Insert,
    Delete,
    Relation,
}

pub struct Select {
    pub to_stream: Option<ToStream>,
    pub is_distinct: bool,
    pub items: Vec<Item>,
    pub tables: Vec<Table>,
    pub filter: Option<Expr>,
    pub group_by: Vec<Expr>,
    pub having: Option<Expr>,
}

pub enum Item {
    /// `*`, or `table.*`.
    All(Option<Ident>),
    One(Box<Expr>, Option<Ident>),
}

pub struct Table {
    pub name: Ident,
    pub alias: String,
    pub window: Option<WindowClause>,
    pub is_left: bool,
    pub on: Option<Expr>,
    pub using: Vec<Ident>,
}

impl Select {
    pub fn parse(parser: &mut Parser) -> Parsed<Self> {
        expect(parser, &["SELECT"])?;
        let mut is_distinct = take(parser, &["DISTINCT"]);
        let names = [("ISTREAM", ToStream::Insert), ("DSTREAM", ToStream::Delete), ("RSTREAM", ToStream::Relation)];
        let to_stream = names.into_iter().find_map(|(name, to_stream)| take(parser, &[name]).then_some(to_stream));
        if to_stream.is_some() {
            parser.expect_token(&Token::LParen)?;
            is_distinct |= take(parser, &["DISTINCT"]);
        }
        let items = list(parser, item)?;
        if to_stream.is_some() {
            parser.expect_token(&Token::RParen)?;
        }
        expect(parser, &["FROM"])?;
        let tables = tables(parser)?;
        let filter = condition(parser, "WHERE")?;
        let group_by = if take_phrase(parser, "GROUP BY")? { expressions(parser)? } else { Vec::new() };
        let having = condition(parser, "HAVING")?;
        let next = parser.peek_token();
        if let Some((_, fix)) = LACKING.iter().find(|(words, _)| is_one_of(&next.token, words)) {
            return Err(lacking(&next.to_string().to_uppercase(), fix, next.span.start));
        }
        expect_end(parser)?;
        Ok(Self { to_stream, is_distinct, items, tables, filter, group_by, having })
    }

    /// The tables that can only be streams: those with windows, or else the first that is not a file.
    pub fn streams(&self) -> Vec<&Ident> {
        let windowed: Vec<_> =
            self.tables.iter().filter(|table| table.window.is_some()).map(|table| &table.name).collect();
        let first = self.tables.iter().map(|table| &table.name).find(|name| !is_file(name));
        if windowed.is_empty() { first.into_iter().collect() } else { windowed }
    }
}

fn lacking(what: &str, fix: &str, place: Location) -> Fault {
    Fault::At(Error::invalid(format!("a standing query cannot have {what}")).fix(fix), place)
}

fn list<T>(parser: &mut Parser, one: impl Fn(&mut Parser) -> Parsed<T>) -> Parsed<Vec<T>> {
    let mut all = vec![one(parser)?];
    while parser.consume_token(&Token::Comma) {
        all.push(one(parser)?);
    }
    Ok(all)
}

pub fn expressions(parser: &mut Parser) -> Parsed<Vec<Expr>> {
    list(parser, |parser| Ok(parser.parse_expr()?))
}

fn condition(parser: &mut Parser, keyword: &str) -> Parsed<Option<Expr>> {
    Ok(take(parser, &[keyword]).then(|| parser.parse_expr()).transpose()?)
}

fn item(parser: &mut Parser) -> Parsed<Item> {
    if parser.consume_token(&Token::Mul) {
        return Ok(Item::All(None));
    }
    if let [Token::Word(_), Token::Period, Token::Mul] = parser.peek_tokens() {
        let table = parser.parse_identifier()?;
        parser.expect_token(&Token::Period).and_then(|_| parser.expect_token(&Token::Mul))?;
        return Ok(Item::All(Some(table)));
    }
    if is_one_of(&parser.peek_token().token, &["FROM"]) {
        return Ok(parser.expected("an expression", parser.peek_token())?);
    }
    Ok(Item::One(Box::new(parser.parse_expr()?), alias(parser)?))
}

fn alias(parser: &mut Parser) -> Parsed<Option<Ident>> {
    let next = parser.peek_token().token;
    let is_reserved = is_one_of(&next, &CLAUSES) || LACKING.iter().any(|(words, _)| is_one_of(&next, words));
    let has_alias = take(parser, &["AS"]) || matches!(next, Token::Word(_)) && !is_reserved;
    Ok(has_alias.then(|| parser.parse_identifier()).transpose()?)
}

fn tables(parser: &mut Parser) -> Parsed<Vec<Table>> {
    let mut tables = vec![table(parser)?];
    loop {
        let place = parser.peek_token().span.start;
        let is_left = take(parser, &["LEFT"]);
        let joined = if is_left || take(parser, &["INNER"]) || is_one_of(&parser.peek_token().token, &["JOIN"]) {
            let _ = is_left && take(parser, &["OUTER"]);
            expect(parser, &["JOIN"])?;
            let mut joined = Table { is_left, ..table(parser)? };
            if take(parser, &["USING"]) {
                parser.expect_token(&Token::LParen)?;
                joined.using = list(parser, |parser| Ok(parser.parse_identifier()?))?;
                parser.expect_token(&Token::RParen)?;
            } else {
                expect(parser, &["ON", "USING"])?;
                joined.on = Some(parser.parse_expr()?);
            }
            joined
        } else if parser.consume_token(&Token::Comma) || take_phrase(parser, "CROSS JOIN")? {
            table(parser)?
        } else {
            return Ok(tables);
        };
        if tables.len() == MOST_TABLES {
            return Err(lacking(&format!("more than {MOST_TABLES} streams and tables"), TWO_STEPS, place));
        }
        tables.push(joined);
    }
}

/// `name [window] [[AS] alias]`, or with the window last.
fn table(parser: &mut Parser) -> Parsed<Table> {
    let first = parser.peek_token();
    if first.token == Token::LParen {
        return Err(lacking("a subquery", TWO_STEPS, first.span.start));
    }
    let mut name = parser.parse_identifier()?;
    name.span = first.span;
    if parser.peek_token().token == Token::LParen {
        let fix = "store its rows with CREATE TABLE in `markhive sql`, and join with that";
        return Err(lacking("a table function", fix, first.span.start));
    }
    let (window, alias) = (WindowClause::parse(parser)?, alias(parser)?);
    let window = if window.is_some() { window } else { WindowClause::parse(parser)? };
    if is_file(&name) && window.is_some() {
        let error = Error::invalid("a file in quotes is a stored table, which has no window");
        return Err(Fault::At(
            error.fix("to read it as a stream, give it a name with --source NAME=FILE"),
            first.span.start,
        ));
    }
    let stem = Path::new(&name.value).file_prefix().filter(|_| is_file(&name)).map(|stem| stem.to_string_lossy());
    let alias = alias.map_or_else(|| stem.as_deref().unwrap_or(&name.value).to_owned(), |alias| alias.value);
    Ok(Table { name, alias, window, is_left: false, on: None, using: Vec::new() })
}

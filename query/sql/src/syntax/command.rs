//! The statements that markhive runs, and their grammar.

use std::path::PathBuf;

use datafusion::sql::sqlparser::ast::Ident;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};
use markhive_engine::views::ViewDefinition;
use markhive_engine::{StoreOptions, WriteMode};
use markhive_files::Format;

use super::words::{expect, is_one_of, take, take_phrase};
use super::{Fault, Query, views};

type Parsed<T> = Result<T, ParserError>;

/// The words that the shell completes.
pub const KEYWORDS: &str = "ANALYZE AND BETWEEN CASE CAST CLASSIFIER CLUSTER COPY CREATE DEFINE DESC DESCRIBE DISTINCT \
    DROP ELSE ENTITY EXCEPT EXISTS EXPLAIN EXTRACT FILTER FROM GROUP HAVING INSERT INTERVAL INTO JOIN LEFT LIKE LIMIT \
    MATCH_NUMBER MATCH_RECOGNIZE MEASURES NOT NULL ORDER OVER PARTITION PATTERN PERMUTE QUALIFY REPLACE SELECT \
    SEQUENCE SHOW STREAM STREAMS SUBSET TABLE THEN TIMESTAMP UNION USING VALUES WHEN WHERE WITH \
    DEGREE EACH EXTRAPOLATE FUNCTION INTERPOLATE METHOD MODEL PIECES ROBUST VIEW VIEWS";

#[derive(Clone, Debug)]
pub enum Command {
    Query(Box<Query>),
    Explain { analyze: bool, query: Box<Query> },
    Describe(Box<Query>),
    Show,
    ShowViews,
    Create { stream: String, options: StoreOptions, query: Box<Query> },
    Insert { stream: String, columns: Vec<String>, query: Box<Query> },
    Drop { stream: String, if_exists: bool },
    CreateView { name: String, definition: Box<ViewDefinition>, replace: bool },
    DropView { name: String, if_exists: bool },
    Copy { query: Box<Query>, path: PathBuf, format: Option<Format> },
    UseIndexes(bool),
}

impl Command {
    pub(super) fn parse(parser: &mut Parser) -> Result<Self, Fault> {
        let command = if take(parser, &["EXPLAIN"]) {
            Self::Explain { analyze: take(parser, &["ANALYZE"]), query: query(parser)? }
        } else if take(parser, &["DESCRIBE"]) {
            Self::Describe(if starts_query(parser) { query(parser)? } else { whole_table(parser)? })
        } else if take(parser, &["SHOW"]) {
            if take(parser, &["VIEWS"]) || take_phrase(parser, "MODEL VIEWS")? {
                Self::ShowViews
            } else {
                expect(parser, &["STREAMS", "TABLES", "VIEWS"])?;
                Self::Show
            }
        } else if take(parser, &["CREATE"]) {
            create(parser)?
        } else if take(parser, &["INSERT"]) {
            insert(parser)?
        } else if take(parser, &["DROP"]) {
            let is_view = take(parser, &["VIEW"]) || take_phrase(parser, "MODEL VIEW")?;
            if !is_view {
                expect(parser, &["STREAM", "TABLE", "VIEW"])?;
            }
            let if_exists = take(parser, &["IF"]) && expect(parser, &["EXISTS"]).map(|()| true)?;
            let name = name(parser)?;
            if is_view { Self::DropView { name, if_exists } } else { Self::Drop { stream: name, if_exists } }
        } else if take(parser, &["COPY"]) {
            copy(parser)?
        } else if take(parser, &["SET"]) {
            expect(parser, &["indexes"])?;
            parser.expect_token(&Token::Eq)?;
            Self::UseIndexes(take(parser, &["on", "true"]) || expect(parser, &["off", "on"]).map(|()| false)?)
        } else if starts_query(parser) {
            Self::Query(query(parser)?)
        } else {
            let starts = "SELECT, WITH, EXPLAIN, DESCRIBE, SHOW, CREATE, INSERT, DROP, COPY or SET";
            return Ok(parser.expected(starts, parser.peek_token())?);
        };
        match parser.peek_token() {
            end if end.token == Token::EOF => Ok(command),
            extra => Ok(parser.expected("the end of the statement", extra)?),
        }
    }

    pub fn only_reads(&self) -> bool {
        matches!(self, Self::Query(_) | Self::Explain { .. } | Self::Describe(_) | Self::Show | Self::ShowViews)
    }

    pub(super) fn query_mut(&mut self) -> Option<&mut Query> {
        match self {
            Self::Query(query) | Self::Describe(query) | Self::Explain { query, .. } => Some(query),
            Self::Create { query, .. } | Self::Insert { query, .. } | Self::Copy { query, .. } => Some(query),
            Self::Show | Self::Drop { .. } | Self::UseIndexes(_) => None,
            Self::ShowViews | Self::CreateView { .. } | Self::DropView { .. } => None,
        }
    }
}

/// `[OR REPLACE] STREAM|TABLE name [ENTITY column] [TIME column] [TEXT (column, ...)] AS query`, or
/// `[OR REPLACE] MODEL VIEW name AS definition`
fn create(parser: &mut Parser) -> Result<Command, Fault> {
    let mut options = StoreOptions::default();
    if take(parser, &["OR"]) {
        expect(parser, &["REPLACE"])?;
        options.mode = WriteMode::Replace;
    }
    if take_phrase(parser, "MODEL VIEW")? {
        let (name, replace) = (name(parser)?, options.mode == WriteMode::Replace);
        expect(parser, &["AS"])?;
        return Ok(Command::CreateView { name, definition: Box::new(views::definition(parser)?), replace });
    }
    options.table = take(parser, &["TABLE"]) || expect(parser, &["STREAM", "TABLE", "MODEL VIEW"]).map(|()| false)?;
    let stream = name(parser)?;
    loop {
        if take(parser, &["ENTITY"]) {
            options.entity_column = Some(name(parser)?);
        } else if !options.table && take(parser, &["TIME"]) {
            options.time_column = Some(name(parser)?);
        } else if take(parser, &["TEXT"]) {
            options.text.extend(names(parser)?);
        } else {
            expect(parser, &["AS"])?;
            return Ok(Command::Create { stream, options, query: query(parser)? });
        }
    }
}

/// `INTO name [(column, ...)] query`
fn insert(parser: &mut Parser) -> Parsed<Command> {
    expect(parser, &["INTO"])?;
    let stream = name(parser)?;
    let columns = if starts_query(parser) { Vec::new() } else { names(parser)? };
    Ok(Command::Insert { stream, columns, query: query(parser)? })
}

/// `table|(query) TO 'file' [(FORMAT format)]`
fn copy(parser: &mut Parser) -> Parsed<Command> {
    let query = if parser.consume_token(&Token::LParen) {
        let query = query(parser)?;
        parser.expect_token(&Token::RParen)?;
        query
    } else {
        whole_table(parser)?
    };
    expect(parser, &["TO"])?;
    let path = match parser.next_token() {
        TokenWithSpan { token: Token::SingleQuotedString(path), .. } => path.into(),
        other => return parser.expected("a file's name in single quotes", other),
    };
    let mut format = None;
    if parser.consume_token(&Token::LParen) {
        expect(parser, &["FORMAT"])?;
        let given = parser.peek_token();
        let known = name(parser)?.to_lowercase().parse();
        format = Some(known.or_else(|_| parser.expected("csv, jsonl, parquet or table", given))?);
        parser.expect_token(&Token::RParen)?;
    }
    Ok(Command::Copy { query, path, format })
}

/// Reads a stream's name, a file's or a table function's call as the query for all its rows.
fn whole_table(parser: &mut Parser) -> Parsed<Box<Query>> {
    let mut tokens =
        [Token::make_keyword("SELECT"), Token::Mul, Token::make_keyword("FROM")].map(TokenWithSpan::wrap).to_vec();
    tokens.push(parser.next_token());
    while parser.peek_token().token != Token::EOF && !is_one_of(&parser.peek_token().token, &["TO"]) {
        tokens.push(parser.next_token());
    }
    let mut inner = Parser::new(&super::GenericDialect).with_tokens_with_locations(tokens);
    let query = query(&mut inner)?;
    inner.expect_token(&Token::EOF)?;
    Ok(query)
}

fn query(parser: &mut Parser) -> Parsed<Box<Query>> {
    Ok(Box::new(Query { tree: parser.parse_query()?, clauses: Vec::new() }))
}

fn starts_query(parser: &Parser) -> bool {
    let first = (0..).map(|ahead| &parser.peek_nth_token_ref(ahead).token).find(|&token| *token != Token::LParen);
    first.is_some_and(|token| is_one_of(token, &["SELECT", "WITH", "VALUES", "FROM"]))
}

fn name(parser: &mut Parser) -> Parsed<String> {
    parser.parse_identifier().map(|Ident { value, .. }| value)
}

fn names(parser: &mut Parser) -> Parsed<Vec<String>> {
    parser.expect_token(&Token::LParen)?;
    let names = parser.parse_comma_separated(name)?;
    parser.expect_token(&Token::RParen)?;
    Ok(names)
}

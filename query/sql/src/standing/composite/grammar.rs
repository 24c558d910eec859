//! The grammar of composite events.

use datafusion::sql::sqlparser::ast::{Expr, Ident};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, TokenWithSpan};
use markhive_rows::composite::Policy;
use markhive_types::{Error, suggestion};

use crate::syntax::Fault;
use crate::syntax::grammar::{self, Length, Parsed, quoted};
use crate::syntax::words::{is_one_of, take};

const MOST_PARTS: usize = 200;
const MOST_DEPTH: usize = 20;
const POLICIES: [(&str, Policy); 5] = [
    ("recent", Policy::Recent),
    ("chronicle", Policy::Chronicle),
    ("continuous", Policy::Continuous),
    ("cumulative", Policy::Cumulative),
    ("all", Policy::All),
];
const OPERATORS: [&str; 9] = ["OR", "AND", "ANY", "SEQ", "NOT", "A", "A*", "P", "P*"];
/// The words that can follow a part's name.
const NO_ALIASES: [&str; 10] = ["AS", "WHERE", "SAMPLE", "PER", "WITHIN", "POLICY", "IF", "DO", "OR", "AND"];

/// An event as it is written, with its options.
pub struct Written {
    pub whole: Part,
    /// Each with its name, if it is given one.
    pub keys: Vec<(Expr, Option<Ident>)>,
    pub within: Option<Length>,
    pub policy: Option<Policy>,
}

pub struct Part {
    pub form: Form,
    pub place: Location,
    pub alias: Option<Ident>,
    pub conditions: Vec<Expr>,
}

pub enum Form {
    Stream(Ident),
    At(String),
    Every(Length, Option<String>),
    After(Length),
    Before(Length),
    Or(Vec<Part>),
    Any(usize, Vec<Part>),
    Sequence(Vec<Part>),
    Not(Box<[Part; 3]>),
    Aperiodic {
        parts: Box<[Part; 3]>,
        is_gathered: bool,
    },
    /// The alias is that of its ticks.
    Periodic {
        ends: Box<[Part; 2]>,
        period: Length,
        sample: Option<Box<Part>>,
        is_gathered: bool,
    },
}

/// One for which a word before a dot is a name, so that a part can be called `case` or `left`.
pub fn parser(tokens: &[TokenWithSpan]) -> Parser<'static> {
    let mut tokens = tokens.to_vec();
    for at in 1..tokens.len() {
        if let (true, Token::Word(word)) = (tokens[at].token == Token::Period, &mut tokens[at - 1].token) {
            word.keyword = Keyword::NoKeyword;
        }
    }
    grammar::parser(&tokens)
}

impl Written {
    /// Stops before the first word that is none of its options.
    pub fn parse(parser: &mut Parser) -> Parsed<Self> {
        let whole = Reader { parser, parts: 0, depth: 0 }.part()?;
        let mut written = Self { whole, keys: Vec::new(), within: None, policy: None };
        loop {
            let word = parser.peek_token();
            let is_repeated = if take(parser, &["PER"]) {
                let keys = parser.parse_comma_separated(|parser| {
                    Ok((parser.parse_expr()?, take(parser, &["AS"]).then(|| parser.parse_identifier()).transpose()?))
                })?;
                !std::mem::replace(&mut written.keys, keys).is_empty()
            } else if take(parser, &["WITHIN"]) {
                written.within.replace(Length::parse(parser)?).is_some()
            } else if take(parser, &["POLICY"]) {
                written.policy.replace(policy(parser)?).is_some()
            } else if take(parser, &["WHERE"]) {
                written.whole.conditions.push(parser.parse_expr()?);
                false
            } else {
                return Ok(written);
            };
            if is_repeated {
                let error = Error::invalid(format!("{word} is given twice")).fix("remove one");
                return Err(Fault::At(error, word.span.start));
            }
        }
    }
}

fn policy(parser: &mut Parser) -> Parsed<Policy> {
    let name = parser.parse_identifier()?;
    let known = POLICIES.iter().find(|(known, _)| name.value.eq_ignore_ascii_case(known));
    known.map(|&(_, policy)| policy).ok_or_else(|| {
        let error = Error::invalid(format!("there is no policy `{}`", name.value));
        Fault::At(error.fix(suggestion(&name.value, POLICIES.map(|(name, _)| name))), name.span.start)
    })
}

impl Part {
    /// The streams that it names, in order.
    pub fn streams(&self) -> Vec<&Ident> {
        let inner: Vec<&Self> = match &self.form {
            Form::Stream(name) => return vec![name],
            Form::At(_) | Form::Every(..) | Form::After(_) | Form::Before(_) => Vec::new(),
            Form::Or(parts) | Form::Any(_, parts) | Form::Sequence(parts) => parts.iter().collect(),
            Form::Not(parts) | Form::Aperiodic { parts, .. } => parts.iter().collect(),
            Form::Periodic { ends, sample, .. } => ends.iter().chain(sample.as_deref()).collect(),
        };
        inner.into_iter().flat_map(Self::streams).collect()
    }
}

struct Reader<'a, 'p> {
    parser: &'a mut Parser<'p>,
    parts: usize,
    depth: usize,
}

impl Reader<'_, '_> {
    fn part(&mut self) -> Parsed<Part> {
        let [first, second, third] = self.parser.peek_tokens_with_location();
        let place = first.span.start;
        self.parts += 1;
        if self.parts > MOST_PARTS || self.depth > MOST_DEPTH {
            let error = Error::limit(format!("the event has more than {MOST_PARTS} parts or {MOST_DEPTH} levels"));
            return Err(Fault::At(error.fix("name some of them with CREATE EVENT"), place));
        }
        let is_timer = matches!(second.token, Token::Number(..) | Token::SingleQuotedString(_))
            || is_one_of(&second.token, &["INTERVAL"]);
        let is_starred = second.token == Token::Mul && third.token == Token::LParen;
        let mut alias = None;
        let form = match &first.token {
            Token::Word(word) if is_starred || second.token == Token::LParen => {
                (0..2 + usize::from(is_starred)).for_each(|_| self.parser.advance_token());
                let name = word.value.to_uppercase() + if is_starred { "*" } else { "" };
                self.depth += 1;
                let form = self.operator(&name, place, &mut alias)?;
                self.depth -= 1;
                self.parser.expect_token(&Token::RParen)?;
                form
            }
            Token::Word(_) => {
                let form = if is_timer { self.timer()? } else { Form::Stream(self.parser.parse_identifier()?) };
                alias = self.alias()?;
                form
            }
            _ => return Ok(self.parser.expected("a stream, a timer or an operator such as SEQ", first)?),
        };
        if let next = self.parser.peek_token()
            && is_one_of(&next.token, &["OR", "AND"])
        {
            let error = Error::invalid("an operator comes before its parts").fix(format!("write {next}(a, b)"));
            return Err(Fault::At(error, next.span.start));
        }
        let condition = take(self.parser, &["WHERE"]).then(|| self.parser.parse_expr()).transpose()?;
        Ok(Part { form, place, alias, conditions: condition.into_iter().collect() })
    }

    fn alias(&mut self) -> Parsed<Option<Ident>> {
        let next = &self.parser.peek_token_ref().token;
        let is_bare = matches!(next, Token::Word(_)) && !is_one_of(next, &NO_ALIASES);
        Ok((take(self.parser, &["AS"]) || is_bare).then(|| self.parser.parse_identifier()).transpose()?)
    }

    fn timer(&mut self) -> Parsed<Form> {
        Ok(if take(self.parser, &["AFTER"]) {
            Form::After(Length::parse(self.parser)?)
        } else if take(self.parser, &["BEFORE"]) {
            Form::Before(Length::parse(self.parser)?)
        } else if take(self.parser, &["EVERY"]) {
            Form::Every(Length::parse(self.parser)?, take(self.parser, &["AT"]).then(|| self.time()).transpose()?)
        } else if take(self.parser, &["AT"]) {
            Form::At(self.time()?)
        } else {
            return Ok(self.parser.expected("AFTER, BEFORE, AT or EVERY", self.parser.peek_token())?);
        })
    }

    fn time(&mut self) -> Parsed<String> {
        if let Token::Number(number, _) = self.parser.peek_token().token {
            self.parser.advance_token();
            return Ok(number);
        }
        quoted(self.parser, "a time")
    }

    fn list(&mut self) -> Parsed<Vec<Part>> {
        let mut parts = vec![self.part()?];
        while self.parser.consume_token(&Token::Comma) {
            parts.push(self.part()?);
        }
        Ok(parts)
    }

    /// Reads what is between the brackets.
    fn operator(&mut self, name: &str, place: Location, alias: &mut Option<Ident>) -> Parsed<Form> {
        let refuse = |cause: String, fix: String| Fault::At(Error::invalid(cause).fix(fix), place);
        let is_gathered = name.ends_with('*');
        match name {
            "OR" | "AND" | "SEQ" => match (name, self.list()?) {
                (_, parts) if parts.len() < 2 => {
                    Err(refuse(format!("{name} needs two parts or more"), format!("write {name}(a, b)")))
                }
                ("OR", parts) => Ok(Form::Or(parts)),
                ("AND", parts) => Ok(Form::Any(parts.len(), parts)),
                (_, parts) => Ok(Form::Sequence(parts)),
            },
            "ANY" => {
                let count = self.parser.parse_literal_uint()?;
                self.parser.expect_token(&Token::Comma)?;
                let parts = self.list()?;
                if !(1..=parts.len() as u64).contains(&count) {
                    let fix = format!("ask for 1 to {}", parts.len());
                    return Err(refuse(format!("ANY cannot take {count} of {} parts", parts.len()), fix));
                }
                Ok(Form::Any(count as usize, parts))
            }
            "NOT" | "A" | "A*" => {
                let parts = self.list()?.try_into().map_err(|_| {
                    refuse(
                        format!("{name} needs three parts"),
                        format!("write {name}(opener, b, closer), where the closer may be AFTER 5m"),
                    )
                })?;
                Ok(if name == "NOT" { Form::Not(parts) } else { Form::Aperiodic { parts, is_gathered } })
            }
            "P" | "P*" => {
                let opener = self.part()?;
                self.parser.expect_token(&Token::Comma)?;
                let period = Length::parse(self.parser)?;
                *alias = self.alias()?;
                let sample = take(self.parser, &["SAMPLE"]).then(|| self.part().map(Box::new)).transpose()?;
                self.parser.expect_token(&Token::Comma)?;
                Ok(Form::Periodic { ends: Box::new([opener, self.part()?]), period, sample, is_gathered })
            }
            _ => Err(refuse(format!("there is no operator `{name}`"), suggestion(name, OPERATORS))),
        }
    }
}

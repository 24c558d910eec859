//! The names of a pattern's variables.

use std::collections::HashMap;

use datafusion::sql::sqlparser::ast::Ident;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use markhive_rows::{Variable, Variables};
use markhive_types::{Error, suggestion};

use super::Parsed;
use crate::syntax::text::Fault;

/// A variable's name, which is in upper case unless it is quoted.
pub fn label(name: &Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_uppercase() }
}

pub fn parse_name(parser: &mut Parser) -> Parsed<Ident> {
    let next = parser.next_token();
    match next.token {
        Token::Word(word) => Ok(word.into_ident(next.span)),
        _ => Ok(parser.expected("a variable's name", next)?),
    }
}

#[derive(Clone, Debug, Default)]
pub struct Labels {
    /// The primary variables, in order of first use.
    pub names: Vec<String>,
    numbers: HashMap<String, Variable>,
    subsets: HashMap<String, Variables>,
}

impl Labels {
    /// Numbers a variable of the pattern, unless it has been seen before.
    pub(super) fn declare(&mut self, name: &Ident) -> Parsed<Variable> {
        if let Some(known) = self.number(name) {
            return Ok(known);
        }
        let too_many = || Error::limit(format!("the row pattern has more than {} variables", Variable::MAX));
        let number = Variable::try_from(self.names.len()).map_err(|_| Fault::At(too_many(), name.span.start))?;
        self.names.push(label(name));
        self.numbers.insert(label(name), number);
        Ok(number)
    }

    pub(super) fn declare_subset(&mut self, name: &Ident, members: Variables) -> Parsed<()> {
        if self.members(name).is_some() {
            let error = Error::invalid(format!("there is already a variable `{}`", label(name)));
            return Err(Fault::At(error.fix("give the subset another name"), name.span.start));
        }
        self.subsets.insert(label(name), members);
        Ok(())
    }

    pub(super) fn number(&self, name: &Ident) -> Option<Variable> {
        self.numbers.get(&label(name)).copied()
    }

    pub(super) fn primary(&self, name: &Ident) -> Parsed<Variable> {
        self.number(name).ok_or_else(|| {
            let error = match self.members(name) {
                Some(_) => Error::invalid(format!("`{}` is a subset", label(name))).fix("name a variable of PATTERN"),
                None => self.unknown(name),
            };
            Fault::At(error, name.span.start)
        })
    }

    /// What a primary variable or a subset stands for.
    pub fn members(&self, name: &Ident) -> Option<Variables> {
        self.number(name).map(|one| Variables::from_iter([one])).or_else(|| self.subsets.get(&label(name)).cloned())
    }

    pub fn unknown(&self, name: &Ident) -> Error {
        let mut subsets: Vec<_> = self.subsets.keys().collect();
        subsets.sort_unstable();
        let error = Error::invalid(format!("the pattern has no variable `{:.80}`", label(name)));
        if self.names.is_empty() {
            return error;
        }
        error.fix(suggestion(&name.value, self.names.iter().chain(subsets)))
    }
}

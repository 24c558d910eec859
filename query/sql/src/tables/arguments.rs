//! The arguments of a table function's call.

use std::str::FromStr;

use datafusion::sql::sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, UnaryOperator, Value};
use markhive_types::{Error, Result, suggestion};

/// The options that may be given more than once.
const REPEATABLE: [&str; 9] = ["group", "entity", "join", "by", "roll_up", "drill_down", "slice", "dice", "pattern"];

/// A call's arguments, which are all constants, as text.
pub struct Arguments {
    usage: String,
    positional: Vec<String>,
    named: Vec<(String, String)>,
}

impl Arguments {
    pub fn read(usage: String, arguments: &[FunctionArg]) -> Result<Self> {
        let (mut positional, mut named) = (Vec::new(), Vec::new());
        for argument in arguments {
            let refusal = || Error::invalid(format!("`{argument}` is not a constant")).fix(format!("write {usage}"));
            let read = |value: &FunctionArgExpr| match value {
                FunctionArgExpr::Expr(value) => constant(value).ok_or_else(refusal),
                _ => Err(refusal()),
            };
            match argument {
                FunctionArg::Unnamed(value) => positional.push(read(value)?),
                FunctionArg::Named { name, arg, .. } => named.push((name.value.to_lowercase(), read(arg)?)),
                FunctionArg::ExprNamed { .. } => return Err(refusal()),
            }
        }
        Ok(Self { usage, positional, named })
    }

    /// Lets the positional arguments after the first `required` stand for these options.
    pub fn name_rest(&mut self, required: usize, options: &[&str]) {
        let rest = required.min(self.positional.len())..self.positional.len().min(required + options.len());
        self.named.extend(options.iter().map(|&option| option.to_owned()).zip(self.positional.drain(rest)));
    }

    /// The positional arguments, once the call is known to have that many and no other `options`.
    pub fn expect<const COUNT: usize>(&self, options: &[&[&str]]) -> Result<[&str; COUNT]> {
        let options = options.concat();
        for (option, _) in &self.named {
            if !options.contains(&option.as_str()) {
                let cause = format!("{} has no option `{option}`", self.usage);
                return Err(Error::invalid(cause).fix(suggestion(option, options)));
            }
            if !REPEATABLE.contains(&option.as_str()) && self.all(option).count() > 1 {
                return Err(Error::invalid(format!("`{option}` is given twice")));
            }
        }
        let given: Vec<_> = self.positional.iter().map(String::as_str).collect();
        given.try_into().map_err(|_| {
            Error::invalid("the number of arguments is wrong")
                .fix(format!("write {}, and any options as name => value", self.usage))
        })
    }

    pub fn all<'a>(&'a self, option: &'a str) -> impl Iterator<Item = String> {
        self.named.iter().filter(move |(name, _)| name == option).map(|(_, value)| value.clone())
    }

    pub fn text(&self, option: &str) -> Option<String> {
        self.all(option).next()
    }

    /// The items of a text with commas between them.
    pub fn list(&self, option: &str) -> Vec<String> {
        self.text(option).iter().flat_map(|list| list.split(',')).map(str::to_owned).collect()
    }

    pub fn flag(&self, option: &str) -> Result<bool> {
        Ok(self.number(option)?.unwrap_or(false))
    }

    pub fn parsed<T: FromStr<Err = Error>>(&self, option: &str) -> Result<Vec<T>> {
        self.all(option).map(|text| text.parse()).collect()
    }

    pub fn number<T: FromStr>(&self, option: &str) -> Result<Option<T>> {
        let parse = |text: String| text.parse().map_err(|_| Error::invalid(format!("{option} cannot be `{text}`")));
        self.text(option).map(parse).transpose()
    }
}

pub fn constant(argument: &Expr) -> Option<String> {
    match argument {
        Expr::Identifier(name) => Some(name.value.clone()),
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => Some(format!("-{}", constant(expr)?)),
        Expr::Interval(interval) => match (constant(&interval.value)?, &interval.leading_field) {
            (length, Some(unit)) => Some(format!("{length} {unit}")),
            (length, None) => Some(length),
        },
        Expr::TypedString(typed) => typed.value.value.clone().into_string(),
        Expr::Value(value) => match &value.value {
            Value::Number(digits, _) => Some(digits.clone()),
            Value::Boolean(flag) => Some(flag.to_string()),
            other => other.clone().into_string(),
        },
        _ => None,
    }
}

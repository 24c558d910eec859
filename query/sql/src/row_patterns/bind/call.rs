//! The calls that mean something of their own in a clause, and the forms that each may take.

use std::ops::RangeInclusive;

use datafusion::common::{DataFusionError, Result};
use datafusion::sql::sqlparser::ast::{
    DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments, Ident,
    ObjectNamePart,
};
use markhive_types::Error;

use super::planning::Planning;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// `FIRST` or `LAST`.
    Logical {
        from_last: bool,
    },
    /// `PREV` or `NEXT`.
    Physical {
        is_back: bool,
    },
    Classifier,
    MatchNumber,
    Aggregate,
}

pub struct Call<'a> {
    pub function: &'a Function,
    pub name: &'a Ident,
    pub kind: Kind,
    pub is_final: bool,
    list: &'a FunctionArgumentList,
}

impl<'a> Call<'a> {
    /// `None` for an ordinary function.
    pub fn read(function: &'a Function, is_measure: bool, planning: &Planning) -> Result<Option<Self>> {
        let FunctionArguments::List(list) = &function.args else { return Ok(None) };
        let is = |word: &Ident, wanted| word.value.eq_ignore_ascii_case(wanted);
        let (prefix, name) = match &function.name.0[..] {
            [ObjectNamePart::Identifier(name)] => (None, name),
            [ObjectNamePart::Identifier(prefix), ObjectNamePart::Identifier(name)]
                if is(prefix, "RUNNING") || is(prefix, "FINAL") =>
            {
                (Some(prefix), name)
            }
            _ => return Ok(None),
        };
        let kind = match name.value.to_lowercase().as_str() {
            word @ ("first" | "last") => Some(Kind::Logical { from_last: word == "last" }),
            word @ ("prev" | "next") => Some(Kind::Physical { is_back: word == "prev" }),
            "classifier" => Some(Kind::Classifier),
            "match_number" => Some(Kind::MatchNumber),
            other => planning.sql.context_provider().get_aggregate_meta(other).map(|_| Kind::Aggregate),
        };
        let is_final = prefix.is_some_and(|prefix| is(prefix, "FINAL"));
        if let Some(prefix) = prefix {
            let refuse = |error| Err(planning.fault(error, prefix.span.start));
            if !matches!(kind, Some(Kind::Logical { .. } | Kind::Aggregate)) {
                return refuse(Error::invalid(format!("{prefix} applies only to FIRST, LAST and aggregates")));
            }
            if is_final && !is_measure {
                let error = Error::invalid("FINAL cannot be in DEFINE, which sees only the match so far");
                return refuse(error.fix("filter on a measure instead"));
            }
        }
        kind.map(|kind| Self { function, name, kind, is_final, list }.checked(planning)).transpose()
    }

    fn checked(self, planning: &Planning) -> Result<Self> {
        let Function { filter, within_group, null_treatment, parameters, .. } = self.function;
        let (cause, fix) = if filter.is_some() {
            ("cannot take FILTER in a row pattern", Some("use CASE in its argument"))
        } else if !within_group.is_empty() || !self.list.clauses.is_empty() {
            ("cannot take an order or other clauses in a row pattern", None)
        } else if null_treatment.is_some() || *parameters != FunctionArguments::None {
            ("takes only its arguments in a row pattern", None)
        } else if self.is_distinct() && self.kind != Kind::Aggregate {
            ("cannot take DISTINCT", None)
        } else {
            return Ok(self);
        };
        Err(self.fault(cause, fix, planning))
    }

    fn is_distinct(&self) -> bool {
        self.list.duplicate_treatment == Some(DuplicateTreatment::Distinct)
    }

    /// `cause` goes after the function's name.
    pub fn fault(&self, cause: &str, fix: Option<&str>, planning: &Planning) -> DataFusionError {
        let error = Error::invalid(format!("{} {cause}", self.name));
        planning.fault(fix.into_iter().fold(error, Error::fix), self.name.span.start)
    }

    /// For `count()`, `count(*)` and `count(A.*)`, the variable if there is one.
    pub fn counted_rows(&self) -> Option<Option<&'a Ident>> {
        match &self.list.args[..] {
            _ if !self.name.value.eq_ignore_ascii_case("count") || self.is_distinct() => None,
            [] | [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] => Some(None),
            [FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(name))] if name.0.len() == 1 => {
                name.0[0].as_ident().map(Some)
            }
            _ => None,
        }
    }

    pub fn arguments(&self, count: RangeInclusive<usize>, planning: &Planning) -> Result<Vec<&'a Expr>> {
        if !count.contains(&self.list.args.len()) {
            return Err(self.fault(&format!("cannot take {} arguments", self.list.args.len()), None, planning));
        }
        let plain = |argument: &'a FunctionArg| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
            other => Err(self.fault(&format!("cannot take `{other}`"), Some("give it an expression"), planning)),
        };
        self.list.args.iter().map(plain).collect()
    }

    /// The argument of a navigation, and its offset if one is written.
    pub fn navigation(&self, planning: &Planning) -> Result<(&'a Expr, Option<isize>)> {
        let arguments = self.arguments(1..=2, planning)?;
        let offset = |written: &&Expr| {
            let offset = written.to_string().parse::<i32>().ok().filter(|&offset| offset >= 0);
            let cause = || format!("needs an offset that is a whole number from 0 to {}", i32::MAX);
            offset.map(|offset| offset as isize).ok_or_else(|| self.fault(&cause(), None, planning))
        };
        Ok((arguments[0], arguments.get(1).map(offset).transpose()?))
    }
}

//! Finds a `WITHIN` that is written as a condition, such as `time < A.time + INTERVAL '4' HOUR` in `PATTERN (A B* C)`.
//!
//! Rows are in order of time, so a limit on a match's last row is one on them all. The matcher can then drop an attempt
//! as soon as it sees that a row which it needs comes too late.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use markhive_rows::{Pattern, Pointer, RowPattern, Variable, Variables};

use super::cells::{Cell, Cells};
use crate::row_patterns::plan::Recognition;

/// The most by which `time`, the rising first key, may grow in a match. The parts that only say so are removed.
pub fn extract(conditions: &mut [Vec<Expr>], time: usize, cells: &Cells, recognition: &Recognition) -> Option<i64> {
    let finder = Finder { time, cells, recognition };
    let limit_of =
        |variable: Variable| conditions[usize::from(variable)].iter().filter_map(|part| finder.limit(part)).min();
    let limit = at_last_row(&recognition.pattern, &limit_of)?;
    conditions.iter_mut().for_each(|parts| parts.retain(|part| finder.limit(part).is_none_or(|own| own < limit)));
    Some(limit)
}

struct Finder<'a> {
    time: usize,
    cells: &'a Cells,
    recognition: &'a Recognition,
}

impl Finder<'_> {
    /// Reads `time < first + length` and `time - first < length`, and the same with `<=`.
    fn limit(&self, part: &Expr) -> Option<i64> {
        let (left, operator, right) = binary(part)?;
        let (time, first, length) = match (binary(left), binary(right)) {
            (None, Some((first, Operator::Plus, length))) => (left, first, length),
            (Some((time, Operator::Minus, first)), None) => (time, first, right),
            _ => return None,
        };
        let (ScalarValue::Int64(length) | ScalarValue::DurationNanosecond(length)) = length.as_literal()? else {
            return None;
        };
        let length = match operator {
            Operator::Lt => length.and_then(|length| length.checked_sub(1))?,
            Operator::LtEq => (*length)?,
            _ => return None,
        };
        let is_under_test = self.pointer(time).is_some() && self.cells.is_row_local(time);
        (length >= 0 && is_under_test && self.is_first_row(self.pointer(first)?)).then_some(length)
    }

    /// If `expr` is the time of one of the match's rows.
    fn pointer(&self, expr: &Expr) -> Option<&Pointer> {
        match expr.try_as_col().and(self.cells.read_by(expr).next())? {
            Cell::Column { pointer, column } if column == self.time => {
                Some(&self.cells.pointers[pointer]).filter(|pointer| pointer.physical == 0 && pointer.logical == 0)
            }
            _ => None,
        }
    }

    fn is_first_row(&self, Pointer { variables, from_last, .. }: &Pointer) -> bool {
        if !from_last && variables.iter().len() == self.recognition.names.len() {
            return true;
        }
        let Pattern::Sequence(parts) = &self.recognition.pattern else { return false };
        let [Pattern::Step(first), rest @ ..] = parts.as_slice() else { return false };
        variables.contains(first.variable) && !(*from_last && rest.iter().any(|part| mentions(part, variables)))
    }
}

fn binary(expr: &Expr) -> Option<(&Expr, Operator, &Expr)> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = expr else { return None };
    Some((left, *op, right))
}

fn mentions(pattern: &RowPattern, variables: &Variables) -> bool {
    match pattern {
        Pattern::Step(step) => variables.contains(step.variable),
        Pattern::Start | Pattern::End => false,
        Pattern::Sequence(parts) | Pattern::Either(parts) => parts.iter().any(|part| mentions(part, variables)),
        Pattern::Repeat { body, .. } => mentions(body, variables),
    }
}

/// The loosest limit of the variables that can take a match's last row, if each plainly has one.
fn at_last_row(pattern: &RowPattern, limit_of: &impl Fn(Variable) -> Option<i64>) -> Option<i64> {
    match pattern {
        Pattern::Step(step) => limit_of(step.variable),
        Pattern::Sequence(parts) => at_last_row(parts.last()?, limit_of),
        Pattern::Either(options) => options.iter().try_fold(0, |most, own| Some(at_last_row(own, limit_of)?.max(most))),
        Pattern::Repeat { body, least: 1.., .. } => at_last_row(body, limit_of),
        Pattern::Start | Pattern::End | Pattern::Repeat { .. } => None,
    }
}

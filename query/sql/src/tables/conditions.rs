//! A SQL filter, as a condition that indexes can answer.

use arrow::datatypes::{DataType, Schema};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::{Between, BinaryExpr, Expr, Like, Operator};
use markhive_engine::{Comparison, Condition, Value};

use crate::text::TEXT_MATCH;

/// What every row for which `filter` is true must pass. A bare text condition comes only from a bare `text_match`.
pub fn condition(filter: &Expr, schema: &Schema) -> Condition {
    Translator(schema).translate(filter).unwrap_or_default()
}

struct Translator<'a>(&'a Schema);

impl Translator<'_> {
    fn translate(&self, filter: &Expr) -> Option<Condition> {
        match filter {
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
                let known: Vec<_> = [left, right].into_iter().filter_map(|side| self.translate(side)).collect();
                (!known.is_empty()).then_some(Condition::All(known))
            }
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
                Some(Condition::Any(vec![self.translate(left)?, self.translate(right)?]))
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                self.compare(left, *op, right).or_else(|| self.compare(right, op.swap()?, left))
            }
            Expr::Between(Between { expr, negated: false, low, high }) => {
                self.each(expr, [(Operator::GtEq, &**low), (Operator::LtEq, high)]).map(Condition::All)
            }
            Expr::InList(InList { expr, list, negated: false }) => {
                self.each(expr, list.iter().map(|value| (Operator::Eq, value))).map(Condition::Any)
            }
            Expr::InList(InList { expr, list, negated: true }) => {
                self.each(expr, list.iter().map(|value| (Operator::NotEq, value))).map(Condition::All)
            }
            Expr::IsNull(inner) => self.column(inner).map(Condition::IsNull),
            Expr::IsNotNull(inner) => self.column(inner).map(Condition::IsNotNull),
            Expr::Column(_) => self.flag(filter, true),
            Expr::Not(inner) => self.flag(inner, false),
            Expr::Like(Like { negated: false, case_insensitive: false, escape_char: None, expr, pattern }) => {
                self.prefix(self.column(expr)?, text(pattern)?)
            }
            Expr::ScalarFunction(call) if call.name() == TEXT_MATCH => {
                Some(Condition::Text(self.column(call.args.first()?)?, text(call.args.get(1)?)?.to_owned()))
            }
            _ => None,
        }
    }

    fn column(&self, expr: &Expr) -> Option<usize> {
        self.0.index_of(&expr.try_as_col()?.name).ok()
    }

    fn each<'e>(&self, column: &Expr, tests: impl IntoIterator<Item = (Operator, &'e Expr)>) -> Option<Vec<Condition>> {
        tests.into_iter().map(|(operator, constant)| self.compare(column, operator, constant)).collect()
    }

    fn compare(&self, column: &Expr, operator: Operator, constant: &Expr) -> Option<Condition> {
        let comparison = match operator {
            Operator::Eq => Comparison::Equal,
            Operator::NotEq => Comparison::NotEqual,
            Operator::Lt => Comparison::Less,
            Operator::LtEq => Comparison::LessOrEqual,
            Operator::Gt => Comparison::Greater,
            Operator::GtEq => Comparison::GreaterOrEqual,
            _ => return None,
        };
        let (column, constant) = (self.column(column)?, constant.as_literal()?);
        let is_alike = constant.data_type() == *self.0.field(column).data_type();
        Some(Condition::Compare(column, comparison, value(constant).filter(|_| is_alike)?))
    }

    fn flag(&self, expr: &Expr, wanted: bool) -> Option<Condition> {
        let column = self.column(expr).filter(|&column| *self.0.field(column).data_type() == DataType::Boolean)?;
        Some(Condition::Compare(column, Comparison::Equal, Value::Integer(wanted.into())))
    }

    /// The texts that begin as a LIKE pattern does lie in one range.
    fn prefix(&self, column: usize, pattern: &str) -> Option<Condition> {
        let least = pattern.split(['%', '_', '\\']).next()?.to_owned();
        let mut above = least.clone();
        let last = above.pop()?;
        above.push(char::from_u32(u32::from(last) + 1)?);
        let bound = |comparison, text| Condition::Compare(column, comparison, Value::Text(text));
        Some(Condition::All(vec![bound(Comparison::GreaterOrEqual, least), bound(Comparison::Less, above)]))
    }
}

fn text(expr: &Expr) -> Option<&str> {
    expr.as_literal()?.try_as_str()?
}

fn value(constant: &ScalarValue) -> Option<Value> {
    Some(match constant {
        ScalarValue::Boolean(flag) => Value::Integer((*flag)?.into()),
        ScalarValue::Date32(days) => Value::Integer((*days)?.into()),
        ScalarValue::Int64(number)
        | ScalarValue::Time64Nanosecond(number)
        | ScalarValue::TimestampNanosecond(number, _) => Value::Integer((*number)?),
        // A computed NaN may be negative, which DataFusion orders below every number.
        ScalarValue::Float64(number) => Value::Float(number.filter(|number| !number.is_nan())?),
        ScalarValue::Utf8(text) => Value::Text(text.clone()?),
        _ => return None,
    })
}

//! Tests a row against the match so far.
//!
//! The interpreter knows only the ordinary cases. On an overflow, a division by zero or a NaN it gives `None`, and
//! DataFusion evaluates that part on the one row. So the two cannot disagree.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, StringArray, new_null_array};
use datafusion::logical_expr::Operator;
use markhive_rows::{Aggregate, Expr, Scene, Variable};
use markhive_types::Result;

use super::Loaded;
use super::cells::Cell;
use super::formula::Formula;
use super::lane::Value;
use super::orders::Orders;
use super::terms::{Term, Unary};
use crate::errors::unwrap;

pub struct Interpreter<'a>(pub &'a Loaded);

impl Expr for Interpreter<'_> {
    #[inline]
    fn holds(&mut self, variable: Variable, scene: &Scene, _: &mut impl Aggregate) -> Result<bool> {
        for part in &self.0.compiled.match_tests.parts[usize::from(variable)] {
            let value = match &part.term {
                Some(Term::Compare(orders, operands)) => self.compare(*orders, operands, scene),
                Some(term) => self.value(term, scene),
                None => None,
            };
            let passes = match value {
                Some(value) => matches!(value, Value::Integer(1)),
                None => self.ask_datafusion(&part.formula, scene)?,
            };
            if !passes {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl<'a> Interpreter<'a> {
    /// Spares the commonest term a call.
    #[inline(always)]
    fn operand(&self, term: &'a Term, scene: &Scene) -> Option<Value<'a>> {
        match *term {
            Term::Read { hoisted, pointer } => self.read(hoisted, pointer, scene),
            _ => self.value(term, scene),
        }
    }

    #[inline(always)]
    fn read(&self, hoisted: usize, pointer: usize, scene: &Scene) -> Option<Value<'a>> {
        Some(match scene.pointer(pointer) {
            Some(row) => self.0.lanes[hoisted].as_ref()?.get(row),
            None => self.0.compiled.match_tests.hoisted[hoisted].absent.as_ref()?.get(0),
        })
    }

    #[inline(always)]
    fn compare(&self, orders: Orders, [left, right]: &'a [Term; 2], scene: &Scene) -> Option<Value<'a>> {
        let order = match (self.operand(left, scene)?, self.operand(right, scene)?) {
            (Value::Integer(left), Value::Integer(right)) => left.cmp(&right),
            (Value::Float(left), Value::Float(right)) => left.partial_cmp(&right)?,
            (Value::Text(left), Value::Text(right)) => left.cmp(right),
            (Value::Null, _) | (_, Value::Null) => return Some(Value::Null),
            _ => return None,
        };
        Some(orders.contains(order).into())
    }

    #[inline(never)]
    fn value(&self, term: &'a Term, scene: &Scene) -> Option<Value<'a>> {
        match term {
            Term::Constant(lane) => Some(lane.get(0)),
            Term::Read { hoisted, pointer } => self.read(*hoisted, *pointer, scene),
            Term::Label { pointer } => Some(self.label(*pointer, scene).map_or(Value::Null, Value::Text)),
            Term::MatchNumber => Some(Value::Integer(scene.match_number() as i64)),
            Term::Aggregate(aggregate) => self.0.aggregates.quick_value(*aggregate, scene.aggregate(*aggregate)),
            Term::Compare(orders, operands) => self.compare(*orders, operands, scene),
            Term::Arithmetic(operator, operands) => {
                arithmetic(*operator, self.operand(&operands[0], scene)?, self.operand(&operands[1], scene)?)
            }
            Term::Logic(deciding, operands) => {
                let (deciding, left) = (Value::from(*deciding), self.operand(&operands[0], scene)?);
                if left == deciding {
                    return Some(left);
                }
                let right = self.operand(&operands[1], scene)?;
                Some(if left == Value::Null && right != deciding { left } else { right })
            }
            Term::Unary(operator, operand) => unary(*operator, self.operand(operand, scene)?),
        }
    }

    fn label(&self, pointer: usize, scene: &Scene) -> Option<&'a str> {
        Some(&self.0.compiled.names[usize::from(scene.label_at(scene.pointer(pointer)?)?)])
    }

    #[cold]
    fn ask_datafusion(&self, formula: &Formula, scene: &Scene) -> Result<bool> {
        let Loaded { compiled, rows, .. } = self.0;
        compiled.context.check_cancelled()?;
        let answer = formula.evaluate(1, |cell| {
            Ok(match compiled.cells.list[cell] {
                Cell::Column { pointer, column } => match scene.pointer(pointer) {
                    Some(row) => rows.column(column).slice(row, 1),
                    None => new_null_array(rows.column(column).data_type(), 1),
                },
                Cell::Label { pointer } => Arc::new(StringArray::from(vec![self.label(pointer, scene)])) as ArrayRef,
                Cell::MatchNumber => Arc::new(Int64Array::from(vec![scene.match_number() as i64])),
                Cell::Aggregate(aggregate) => self.0.aggregate(aggregate, scene)?,
            })
        });
        Ok(answer.map_err(unwrap)?.as_boolean_opt().is_some_and(|answer| answer.true_count() == 1))
    }
}

fn arithmetic<'a>(operator: Operator, left: Value, right: Value) -> Option<Value<'a>> {
    Some(match (left, right) {
        (Value::Integer(left), Value::Integer(right)) => Value::Integer(match operator {
            Operator::Plus => left.checked_add(right)?,
            Operator::Minus => left.checked_sub(right)?,
            Operator::Multiply => left.checked_mul(right)?,
            Operator::Divide => left.checked_div(right)?,
            _ => left.checked_rem(right)?,
        }),
        (Value::Float(left), Value::Float(right)) => Value::Float(match operator {
            Operator::Plus => left + right,
            Operator::Minus => left - right,
            Operator::Multiply => left * right,
            Operator::Divide => left / right,
            _ => left % right,
        }),
        _ => Value::Null,
    })
}

fn unary<'a>(operator: Unary, operand: Value) -> Option<Value<'a>> {
    Some(match (operator, operand) {
        (Unary::IsNull, _) => (operand == Value::Null).into(),
        (Unary::IsNotNull, _) => (operand != Value::Null).into(),
        (_, Value::Null) => Value::Null,
        (Unary::Not, Value::Integer(flag)) => (flag == 0).into(),
        (Unary::Negative, Value::Integer(number)) => Value::Integer(number.checked_neg()?),
        (Unary::Negative, Value::Float(number)) => Value::Float(-number),
        (Unary::Absolute, Value::Integer(number)) => Value::Integer(number.checked_abs()?),
        (Unary::Absolute, Value::Float(number)) => Value::Float(number.abs()),
        (Unary::ToFloat, Value::Integer(number)) => Value::Float(number as f64),
        _ => return None,
    })
}

//! A file of statements, bound to the columns of its sources.

use arrow::datatypes::SchemaRef;
use markhive_engine::{Comparison, Condition, Value};
use markhive_types::time::Clock;

use crate::Operator;

/// What a stream's rows are like.
#[derive(Clone, Debug)]
pub struct Shape {
    pub name: String,
    pub schema: SchemaRef,
    pub clock: Clock,
    /// The column that holds the entity, if one does.
    pub entity: Option<usize>,
    /// The column that holds each event's time.
    pub time: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feed {
    Source(usize),
    /// The results of an earlier statement.
    Statement(usize),
}

pub struct Input {
    pub feed: Feed,
    /// A column, and the values outside which a row has no effect on the operator. It is given only the rows that have
    /// one of them, so a thousand rules on different keys cost one look-up a row.
    pub only: Option<(usize, Vec<Value>)>,
    /// A further test of the same kind, which spares those rules the rows that are short of their thresholds.
    pub within: Option<Within>,
}

/// A column of numbers, and the range outside which a row has no effect.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Within {
    pub column: usize,
    pub least: f64,
    pub most: f64,
}

impl Within {
    /// For the first column that the condition bounds.
    pub fn of(condition: &Condition) -> Option<Self> {
        let (column, comparison, value, step) = match condition {
            Condition::All(parts) => {
                return parts.iter().filter_map(Self::of).reduce(|all, next| match all.column == next.column {
                    true => Self { least: all.least.max(next.least), most: all.most.min(next.most), ..all },
                    false => all,
                });
            }
            // Small integers are exact as floats.
            &Condition::Compare(column, comparison, Value::Integer(value)) if value.unsigned_abs() < 1 << 52 => {
                (column, comparison, value as f64, 1.0)
            }
            &Condition::Compare(column, comparison, Value::Float(value)) => (column, comparison, value, 0.0),
            _ => return None,
        };
        let (least, most) = match comparison {
            Comparison::Less => (f64::NEG_INFINITY, value - step),
            Comparison::LessOrEqual => (f64::NEG_INFINITY, value),
            Comparison::Greater => (value + step, f64::INFINITY),
            Comparison::GreaterOrEqual => (value, f64::INFINITY),
            Comparison::Equal | Comparison::NotEqual => return None,
        };
        Some(Self { column, least, most })
    }
}

impl Input {
    /// For an operator on which a row has no effect unless it meets `condition`.
    pub fn new(feed: Feed, condition: &Condition) -> Self {
        Self::preferring(feed, condition, &[])
    }

    /// The same. If the condition pins down several columns, the first of these that it does is taken.
    pub fn preferring(feed: Feed, condition: &Condition, columns: &[usize]) -> Self {
        let rank = |column: usize| columns.iter().position(|&own| own == column).unwrap_or(columns.len());
        Self {
            feed,
            only: pinned(condition).into_iter().min_by_key(|(column, _)| rank(*column)),
            within: Within::of(condition),
        }
    }
}

/// The columns that must have one of a few values.
fn pinned(condition: &Condition) -> Vec<(usize, Vec<Value>)> {
    match condition {
        Condition::Compare(column, Comparison::Equal, value) => vec![(*column, vec![value.clone()])],
        Condition::All(parts) => parts.iter().flat_map(pinned).collect(),
        Condition::Any(options) => {
            let either = |mut all: Vec<(usize, Vec<Value>)>, next: Vec<(usize, Vec<Value>)>| {
                all.retain_mut(|(column, values)| {
                    let same = next.iter().find(|other| other.0 == *column);
                    same.map(|other| values.extend_from_slice(&other.1)).is_some()
                });
                all
            };
            options.iter().map(pinned).reduce(either).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}

/// What is done with each result.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Action {
    Print,
    Append { stream: String },
    Post { url: String, timeout: std::time::Duration, retries: u32 },
    Run { program: String, arguments: Vec<String>, timeout: std::time::Duration },
}

pub struct Statement {
    /// Its results. One that the user did not name is called by its place in the file.
    pub shape: Shape,
    /// As written, without comments or extra spaces. Saved state belongs to this text.
    pub text: String,
    pub inputs: Vec<Input>,
    pub operator: Box<dyn Operator>,
    pub actions: Vec<Action>,
}

/// Statements, each of which reads only the sources and those before it.
#[derive(Default)]
pub struct Program {
    pub statements: Vec<Statement>,
}

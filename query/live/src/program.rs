//! A file of statements, bound to the columns of its sources.

use arrow::datatypes::SchemaRef;
use markhive_engine::Value;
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
}

/// What is done with each result.
#[derive(Clone, Debug, PartialEq, Eq)]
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

//! Table functions on uncertain tables, whose rows are mutually exclusive alternatives.
//!
//! Their first argument is any table, so they are nodes of the plan, with that table as their input.

mod answer;
mod call;
mod exec;
mod grid;
mod node;
mod table_argument;
mod text;

use arrow::datatypes::{DataType, Field, Schema};
use markhive_engine::type_name;
use markhive_types::{Context, Error, Result};

pub(crate) use call::Calls;
pub(crate) use node::{Planner, by_columns};
pub(crate) use table_argument::{is_path, make_subquery};

pub(crate) const FUNCTIONS: [&str; 8] = [
    "uncertain_max",
    "uncertain_min",
    "uncertain_sum",
    "uncertain_count",
    "uncertain_above",
    "uncertain_below",
    "uncertain_top_k",
    "typical_top_k",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Question {
    Max,
    Min,
    Sum,
    /// Its input's value says whether the row counts.
    Count,
    /// Its input's value says whether the row passes.
    Threshold,
    TopK(usize),
    Typical {
        k: usize,
        c: usize,
    },
}

/// One call. Its input has the `by` columns, the key's other columns, the value and the probability.
struct Job {
    function: String,
    question: Question,
    by_columns: usize,
    /// The columns or expressions that give the value and the probability.
    value_name: String,
    p_name: String,
    min_p: f64,
    context: Context,
}

impl Job {
    /// The result's columns. Those from the input have its names, and the others these.
    fn fields(&self, input: &Schema) -> Result<Vec<Field>> {
        let copies: Vec<_> =
            input.fields().iter().map(|field| Field::new(field.name(), field.data_type().clone(), true)).collect();
        let [keys @ .., value, p] = copies.as_slice() else { unreachable!("a call projects a value and p") };
        if !p.data_type().is_numeric() && !p.data_type().is_null() {
            let (function, name, kind) = (&self.function, &self.p_name, type_name(p.data_type()));
            let cause = format!("the probabilities of {function} are not numbers: `{name}` is of type {kind}");
            let fix = "name a column of numbers from 0 to 1, or make one, as in p => rtrim(share, '%')::DOUBLE / 100";
            return Err(Error::invalid(cause).fix(fix));
        }
        let (by, key) = keys.split_at(self.by_columns);
        let value = self.value_type(value.data_type())?;
        let of_values = |name| Field::new(name, value.clone(), true);
        let integer = |name| Field::new(name, DataType::Int64, false);
        let number = |name| Field::new(name, DataType::Float64, false);
        let own = match self.question {
            Question::Max | Question::Min | Question::Sum => vec![of_values("value"), number("p")],
            Question::Count => vec![integer("value"), number("p")],
            Question::Threshold | Question::TopK(_) => [key, &[number("p")]].concat(),
            Question::Typical { .. } => {
                let vector = [integer("vector"), of_values("score"), number("p_score"), number("p"), integer("rank")];
                [&vector, key, &[of_values("value")]].concat()
            }
        };
        Ok([by, &own].concat())
    }

    /// What the values are read as.
    fn value_type(&self, given: &DataType) -> Result<DataType> {
        let adds = matches!(self.question, Question::Sum | Question::Typical { .. });
        match given {
            DataType::Dictionary(_, values) => self.value_type(values),
            DataType::Null => Ok(DataType::Float64),
            _ if adds && given.is_integer() => Ok(DataType::Int64),
            _ if adds && given.is_numeric() => Ok(DataType::Float64),
            _ if !adds && (given.is_primitive() || given.is_string() || given == &DataType::Boolean) => {
                Ok(given.clone())
            }
            _ => {
                let verb = if adds { "add" } else { "rank" };
                Err(Error::invalid(format!("{} cannot {verb} values of type {given}", self.function))
                    .fix("name a column of numbers, as in value => temperature"))
            }
        }
    }
}

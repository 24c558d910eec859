//! Text, integers and booleans as the names of states and entities.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Int64Type, Schema};
use markhive_types::Names;
use markhive_types::chain::StateId;
use rustc_hash::FxHashMap;

use crate::{Comparison, Condition, Value};

/// The integer of exactly this name: `7`, and not `07`.
fn integer(name: &str) -> Option<i64> {
    name.parse().ok().filter(|value: &i64| value.to_string() == name)
}

pub fn is_one_of(schema: &Schema, column: usize, names: &[String]) -> Condition {
    let value = |name: &String| match schema.field(column).data_type() {
        DataType::Utf8 => Some(Value::Text(name.clone())),
        DataType::Int64 => integer(name).map(Value::Integer),
        DataType::Boolean => name.parse::<bool>().ok().map(|value| Value::Integer(value.into())),
        _ => None,
    };
    let equal = |value| Condition::Compare(column, Comparison::Equal, value);
    Condition::Any(names.iter().filter_map(value).map(equal).collect())
}

/// `None` for a null.
pub fn name_at(array: &dyn Array, row: usize) -> Option<String> {
    match array.data_type() {
        _ if array.is_null(row) => None,
        DataType::Utf8 => Some(array.as_string::<i32>().value(row).to_owned()),
        DataType::Int64 => Some(array.as_primitive::<Int64Type>().value(row).to_string()),
        DataType::Boolean => Some(array.as_boolean().value(row).to_string()),
        _ => None,
    }
}

/// Gives cells the numbers of their names. Nulls and all other cells get the number after the last.
pub struct Numbering {
    names: Names,
    integers: FxHashMap<i64, StateId>,
}

impl Numbering {
    pub fn new(names: &Names) -> Self {
        let integers = names.list().iter().zip(0..=StateId::MAX).filter_map(|(name, at)| Some((integer(name)?, at)));
        Self { names: names.clone(), integers: integers.collect() }
    }

    pub fn of(&self, array: &dyn Array) -> Vec<StateId> {
        let other = self.names.list().len() as StateId;
        let of_text = |name: &str| self.names.number(name).map_or(other, |number| number as StateId);
        match array.data_type() {
            DataType::Utf8 => array.as_string::<i32>().iter().map(|cell| cell.map_or(other, of_text)).collect(),
            DataType::Int64 => {
                let of_integer =
                    |cell: Option<i64>| *cell.and_then(|value| self.integers.get(&value)).unwrap_or(&other);
                array.as_primitive::<Int64Type>().iter().map(of_integer).collect()
            }
            DataType::Boolean => {
                let numbers = ["false", "true"].map(of_text);
                array.as_boolean().iter().map(|cell| cell.map_or(other, |value| numbers[usize::from(value)])).collect()
            }
            _ => vec![other; array.len()],
        }
    }
}

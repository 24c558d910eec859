//! Where rows sort, and how the indexes see each type of column.

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{DataType, Int64Type, TimeUnit, TimestampNanosecondType};
use markhive_sets::pages::{Position, integer_key};

/// The kind of key that the indexes hold for a column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyKind {
    Integer,
    Float,
    Text,
}

impl KeyKind {
    /// `None` for a type that is not indexed.
    pub fn of(kind: &DataType) -> Option<Self> {
        match kind {
            DataType::Boolean
            | DataType::Int64
            | DataType::Date32
            | DataType::Time64(TimeUnit::Nanosecond)
            | DataType::Timestamp(TimeUnit::Nanosecond, _) => Some(Self::Integer),
            DataType::Float64 => Some(Self::Float),
            DataType::Utf8 => Some(Self::Text),
            _ => None,
        }
    }
}

/// Numbers are in order of value, and names in order of bytes. A stream has only one of the two.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Entity<'a> {
    Number(i64),
    Name(&'a str),
}

#[derive(Clone)]
enum Entities {
    Absent,
    Numbers(ScalarBuffer<i64>),
    Names(StringArray),
}

/// The entity and the time of some rows. A missing key is the same in every row.
#[derive(Clone)]
pub(super) struct Keys {
    entities: Entities,
    times: Option<ScalarBuffer<i64>>,
}

impl Keys {
    pub fn new(entities: Option<&ArrayRef>, times: Option<&ArrayRef>) -> Self {
        let integers = |array: &ArrayRef| match array.as_primitive_opt::<Int64Type>() {
            Some(integers) => integers.values().clone(),
            None => array.as_primitive::<TimestampNanosecondType>().values().clone(),
        };
        let entities = entities.map_or(Entities::Absent, |array| match array.as_string_opt() {
            Some(names) => Entities::Names(names.clone()),
            None => Entities::Numbers(integers(array)),
        });
        Self { entities, times: times.map(integers) }
    }

    #[inline]
    pub fn at(&self, row: usize) -> (Entity<'_>, i64) {
        let entity = match &self.entities {
            Entities::Absent => Entity::Name(""),
            Entities::Numbers(numbers) => Entity::Number(numbers[row]),
            Entities::Names(names) => Entity::Name(names.value(row)),
        };
        (entity, self.times.as_ref().map_or(0, |times| times[row]))
    }

    /// As [`Self::at`], in the index's terms.
    pub fn position(&self, row: usize) -> Position {
        match self.at(row) {
            (Entity::Number(number), time) => Position { entity: integer_key(number).to_vec(), time },
            (Entity::Name(name), time) => Position { entity: name.into(), time },
        }
    }
}

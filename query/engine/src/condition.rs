//! What a query asks of rows, in the form that indexes can answer.

/// A constant, of the same kind as the column that it is compared with.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Also a boolean as 0 or 1, a date in days, and a timestamp or a time of day in nanoseconds.
    Integer(i64),
    /// Ordered as SQL orders it: -0 equals 0, and NaN equals itself and is above every number.
    Float(f64),
    /// Ordered bytewise.
    Text(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

/// A test that every wanted row passes. A scan skips only rows that fail it, and may keep others that do.
///
/// Columns are positions in the table's schema. A null fails every comparison.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Condition {
    /// Any row may be wanted.
    #[default]
    Anything,
    All(Vec<Condition>),
    /// With no alternatives, no row is wanted.
    Any(Vec<Condition>),
    Compare(usize, Comparison, Value),
    IsNull(usize),
    IsNotNull(usize),
    /// The column matches a full-text query.
    Text(usize, String),
}

/// Says that rows are wanted only near a hit. A scan may keep any others too.
#[derive(Clone, Debug)]
pub struct Near {
    /// Any one of them will do to tell the hits, so the scan takes the rarest.
    pub conditions: Vec<Condition>,
    /// How many rows before a hit and after it are wanted, in the stream's order. `None` for all its entity's rows.
    pub reach: Option<(usize, usize)>,
}

//! What a condition says of single columns, in the forms that Markov streams and pattern queries can use.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use markhive_types::time::Clock;
use markhive_types::{Error, Result};

use crate::condition::{Comparison, Condition, Value};

/// The first column of every table that is narrowed.
const ENTITY: usize = 0;

/// The times from `since` on, and before `until`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Period {
    pub since: Option<i64>,
    pub until: Option<i64>,
}

impl Period {
    pub fn parse(since: Option<&str>, until: Option<&str>, clock: Clock) -> Result<Self> {
        let time = |text: Option<&str>, option| text.map(|text| clock.parse(text, option)).transpose();
        let (since, until) = (time(since, "--since")?, time(until, "--until")?);
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err(Error::invalid("--since is later than --until"));
        }
        Ok(Self { since, until })
    }

    /// Holds every time in `column` that can pass.
    pub fn of(condition: &Condition, column: usize) -> Self {
        use Comparison::*;
        let since = |comparison, value: &Value| match (comparison, value) {
            (Equal | GreaterOrEqual, &Value::Integer(time)) => Some(time),
            (Greater, &Value::Integer(time)) => Some(time.saturating_add(1)),
            _ => None,
        };
        let until = |comparison, value: &Value| match (comparison, value) {
            (Equal | LessOrEqual, &Value::Integer(time)) => time.checked_add(1),
            (Less, &Value::Integer(time)) => Some(time),
            _ => None,
        };
        Self {
            since: implied(condition, column, &since, i64::max, i64::min),
            until: implied(condition, column, &until, i64::min, i64::max),
        }
    }

    pub fn within(self, other: Self) -> Self {
        Self { since: self.since.max(other.since), until: self.until.into_iter().chain(other.until).min() }
    }
}

/// The rows that a query may leave out. By default there are none.
#[derive(Clone, Debug, Default)]
pub struct Narrowing {
    /// Only what it says of entities counts.
    pub condition: Condition,
    pub period: Period,
    pub min_p: f64,
    /// Whether `p_any` goes on to another job unrounded.
    pub keeps_digits: bool,
}

impl Narrowing {
    /// The only entities that can pass, if the condition lists them.
    pub fn entities(&self) -> Option<BTreeSet<String>> {
        let named = |comparison, value: &Value| match (comparison, value) {
            (Comparison::Equal, Value::Text(name)) => Some(BTreeSet::from([name.clone()])),
            _ => None,
        };
        let either = |mut a: BTreeSet<_>, b| {
            a.extend(b);
            a
        };
        implied(&self.condition, ENTITY, &named, |a, b| &a & &b, either)
    }

    pub fn tests_entities(&self) -> bool {
        implied(&self.condition, ENTITY, &|_, _| Some(()), |_, _| (), |_, _| ()).is_some() || !self.admits_entity("")
    }

    pub fn admits_entity(&self, name: &str) -> bool {
        admits(&self.condition, ENTITY, name)
    }
}

/// The least probability in `column` that can pass, from 0 to 1.
pub fn least_p(condition: &Condition, column: usize) -> f64 {
    let least = |comparison, value: &Value| match (comparison, value) {
        (_, Value::Float(p)) if p.is_nan() => None,
        (Comparison::Equal | Comparison::GreaterOrEqual, &Value::Float(p)) => Some(p),
        (Comparison::Greater, &Value::Float(p)) => Some(p.next_up()),
        _ => None,
    };
    implied(condition, column, &least, f64::max, f64::min).map_or(0.0, |p| p.clamp(0.0, 1.0))
}

/// Whether a row with `text` in `column` can pass.
pub fn admits(condition: &Condition, column: usize, text: &str) -> bool {
    match condition {
        Condition::All(parts) => parts.iter().all(|part| admits(part, column, text)),
        Condition::Any(options) => options.iter().any(|option| admits(option, column, text)),
        Condition::Compare(tested, comparison, Value::Text(other)) if *tested == column => {
            let passes = match comparison {
                Comparison::Equal => Ordering::is_eq,
                Comparison::NotEqual => Ordering::is_ne,
                Comparison::Less => Ordering::is_lt,
                Comparison::LessOrEqual => Ordering::is_le,
                Comparison::Greater => Ordering::is_gt,
                Comparison::GreaterOrEqual => Ordering::is_ge,
            };
            passes(text.cmp(other))
        }
        _ => true,
    }
}

/// A limit on `column` that every passing row keeps, from those that single comparisons set.
fn implied<T>(
    condition: &Condition,
    column: usize,
    limit: &impl Fn(Comparison, &Value) -> Option<T>,
    both: fn(T, T) -> T,
    either: fn(T, T) -> T,
) -> Option<T> {
    let of = |part| implied(part, column, limit, both, either);
    match condition {
        Condition::All(parts) => parts.iter().filter_map(of).reduce(both),
        Condition::Any(options) => options.iter().map(of).reduce(|a, b| Some(either(a?, b?)))?,
        Condition::Compare(tested, comparison, value) if *tested == column => limit(*comparison, value),
        _ => None,
    }
}

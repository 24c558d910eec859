//! The state of a statistic, which can be added to and merged.
//!
//! Invariant: nothing is ever taken out of a state, so it depends only on the values that went into it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array, Int64Array};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::{Aggregate, Statistic};

/// What a [`Fold`] knows of some values. The default is that of none.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Partial {
    count: u64,
    /// Their meaning depends on the [`Method`].
    words: [u64; 2],
}

impl Partial {
    fn of_floats(count: u64, floats: [f64; 2]) -> Self {
        Self { count, words: floats.map(f64::to_bits) }
    }

    fn floats(self) -> [f64; 2] {
        self.words.map(f64::from_bits)
    }

    fn of_whole(count: u64, whole: i128) -> Self {
        Self { count, words: [whole as u64, (whole >> 64) as u64] }
    }

    fn whole(self) -> i128 {
        i128::from(self.words[1] as i64) << 64 | i128::from(self.words[0])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Method {
    Count,
    /// An exact sum.
    Integers,
    /// A sum, and what rounding has lost from it. With that, the order of merges seldom shows in a result.
    Floats,
    /// The value, as an integer that is ordered as it is.
    Least,
    Greatest,
    /// The mean, and the sum of squared distances from it.
    Spread,
}

/// One statistic of one type of value.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Fold {
    statistic: Statistic,
    method: Method,
    is_float: bool,
}

/// Turns a float's bits into an integer that is ordered as floats are, and back.
fn ordered(bits: u64) -> u64 {
    bits ^ (((bits as i64) >> 63) as u64 >> 1)
}

impl Fold {
    /// Of values that are `Float64`, or else 64-bit integers. A count takes any.
    pub fn new(statistic: Statistic, is_float: bool) -> Self {
        let method = match statistic {
            Statistic::Count => Method::Count,
            Statistic::Sum | Statistic::Mean if is_float => Method::Floats,
            Statistic::Sum | Statistic::Mean => Method::Integers,
            Statistic::Min => Method::Least,
            Statistic::Max => Method::Greatest,
            Statistic::Variance { .. } | Statistic::Deviation { .. } => Method::Spread,
        };
        Self { statistic, method, is_float }
    }

    /// That of an aggregate which is a statistic.
    pub fn of(aggregate: &dyn Aggregate) -> Option<Self> {
        let is_float = aggregate.arguments().first().is_some_and(|values| *values.data_type() == DataType::Float64);
        Some(Self::new(aggregate.statistic()?, is_float))
    }

    /// The state of one value, given as its bits.
    #[inline]
    fn lift(self, bits: u64) -> Partial {
        let float = || if self.is_float { f64::from_bits(bits) } else { bits as i64 as f64 };
        match self.method {
            Method::Count => Partial { count: 1, words: [0; 2] },
            Method::Integers => Partial::of_whole(1, (bits as i64).into()),
            Method::Floats => Partial::of_floats(1, [float(), 0.0]),
            Method::Least | Method::Greatest => {
                Partial { count: 1, words: [if self.is_float { ordered(bits) } else { bits }, 0] }
            }
            Method::Spread => Partial::of_floats(1, [float(), if float().is_finite() { 0.0 } else { f64::NAN }]),
        }
    }

    /// The state of the values of both.
    #[inline]
    #[must_use]
    pub fn merge(self, a: Partial, b: Partial) -> Partial {
        if a.count == 0 || b.count == 0 {
            return if a.count == 0 { b } else { a };
        }
        let count = a.count + b.count;
        let extreme = |pick: fn(i64, i64) -> i64| [pick(a.words[0] as i64, b.words[0] as i64) as u64, 0];
        match self.method {
            Method::Count => Partial { count, ..a },
            Method::Integers => Partial::of_whole(count, a.whole() + b.whole()),
            Method::Floats => {
                let ([x, lost_x], [y, lost_y]) = (a.floats(), b.floats());
                let sum = x + y;
                let of_y = sum - x;
                Partial::of_floats(count, [sum, lost_x + lost_y + ((x - (sum - of_y)) + (y - of_y))])
            }
            Method::Least => Partial { count, words: extreme(i64::min) },
            Method::Greatest => Partial { count, words: extreme(i64::max) },
            Method::Spread => {
                let ([mean_a, squares_a], [mean_b, squares_b]) = (a.floats(), b.floats());
                let (distance, share) = (mean_b - mean_a, b.count as f64 / count as f64);
                let between = distance * distance * share * a.count as f64;
                Partial::of_floats(count, [mean_a + distance * share, squares_a + squares_b + between])
            }
        }
    }

    /// The state that `was` made, as this fold would have it. The values may have been integers then, and floats now.
    #[must_use]
    pub fn adopt(self, was: Self, state: Partial) -> Partial {
        match self.method {
            _ if was.is_float || !self.is_float => state,
            Method::Count | Method::Integers | Method::Spread => state,
            Method::Floats => Partial::of_floats(state.count, [state.whole() as f64, 0.0]),
            Method::Least | Method::Greatest => {
                Partial { count: state.count, ..self.lift((state.words[0] as i64 as f64).to_bits()) }
            }
        }
    }

    /// Gives `meet` each of the `rows` rows whose value is not null, and its state.
    #[inline]
    fn each(self, values: Option<&ArrayRef>, rows: usize, mut meet: impl FnMut(usize, Partial)) {
        let nulls = values.and_then(|values| values.logical_nulls()).filter(|nulls| nulls.null_count() > 0);
        let bits = values.filter(|_| self.method != Method::Count).map(|values| {
            let data = values.to_data();
            ScalarBuffer::<u64>::new(data.buffers()[0].clone(), data.offset(), data.len())
        });
        let one = Partial { count: 1, words: [0; 2] };
        match (nulls, bits) {
            (None, None) => (0..rows).for_each(|row| meet(row, one)),
            (Some(nulls), None) => nulls.valid_indices().for_each(|row| meet(row, one)),
            (None, Some(bits)) => bits.iter().enumerate().for_each(|(row, &bits)| meet(row, self.lift(bits))),
            (Some(nulls), Some(bits)) => nulls.valid_indices().for_each(|row| meet(row, self.lift(bits[row]))),
        }
    }

    /// The state of each of the `rows` rows alone. `count(*)` has no values.
    pub fn singles(self, values: Option<&ArrayRef>, rows: usize) -> Vec<Partial> {
        let mut singles = vec![Partial::default(); rows];
        self.each(values, rows, |row, single| singles[row] = single);
        singles
    }

    /// Adds each row to the state of its group, in order.
    pub fn add(self, states: &mut [Partial], groups: &[u32], values: Option<&ArrayRef>) {
        if self.method == Method::Count {
            return self.each(values, groups.len(), |row, _| states[groups[row] as usize].count += 1);
        }
        self.each(values, groups.len(), |row, single| {
            let state = &mut states[groups[row] as usize];
            *state = self.merge(*state, single);
        });
    }

    /// The statistic as a float, or `None` where SQL gives null.
    pub fn number(self, state: Partial) -> Option<f64> {
        let (count, [first, second]) = (state.count as f64, state.floats());
        let sum = || match self.method {
            Method::Floats if first.is_finite() => first + second,
            Method::Floats => first,
            _ => state.whole() as f64,
        };
        let variance = |sample: bool| (count > f64::from(sample)).then(|| second / (count - f64::from(sample)));
        match self.statistic {
            Statistic::Count => Some(count),
            _ if state.count == 0 => None,
            Statistic::Sum => Some(sum()),
            Statistic::Mean => Some(sum() / count),
            Statistic::Min | Statistic::Max if self.is_float => Some(f64::from_bits(ordered(state.words[0]))),
            Statistic::Min | Statistic::Max => Some(state.words[0] as i64 as f64),
            Statistic::Variance { sample } => variance(sample),
            Statistic::Deviation { sample } => variance(sample).map(f64::sqrt),
        }
    }

    /// The statistic of each state, as a column of type `kind`.
    pub fn finish(self, states: &[Partial], kind: &DataType) -> Result<ArrayRef> {
        let known = states.iter().map(|&state| (state.count > 0).then_some(state));
        let column: ArrayRef = match self.statistic {
            Statistic::Count => Arc::new(Int64Array::from_iter_values(states.iter().map(|state| state.count as i64))),
            Statistic::Min | Statistic::Max if !self.is_float => {
                Arc::new(known.map(|state| state.map(|state| state.words[0] as i64)).collect::<Int64Array>())
            }
            Statistic::Sum if !self.is_float => {
                let sums = known.map(|state| state.map(|state| i64::try_from(state.whole())).transpose());
                Arc::new(sums.collect::<Result<Int64Array, _>>().map_err(|_| {
                    Error::limit("a sum is too large for an integer").fix("cast what it adds to DOUBLE")
                })?)
            }
            _ => Arc::new(states.iter().map(|&state| self.number(state)).collect::<Float64Array>()),
        };
        cast(&column, kind).map_err(Error::invalid)
    }
}

//! Compares two columns of floats in one pass, where DataFusion takes three and no wide registers.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::Float64Type;
use datafusion::logical_expr::Operator;
use fearless_simd::{Level, dispatch};

/// `None` for any other type or operator, and if there is a NaN, which SQL orders and the processor does not.
pub fn compare_floats(left: &ArrayRef, operator: Operator, right: &ArrayRef) -> Option<BooleanArray> {
    let (left, right) = (left.as_primitive_opt::<Float64Type>()?, right.as_primitive_opt::<Float64Type>()?);
    let (first, second, is_negated) = match operator {
        Operator::Lt => (left, right, false),
        Operator::Gt => (right, left, false),
        Operator::GtEq => (left, right, true),
        Operator::LtEq => (right, left, true),
        _ => return None,
    };
    let less = dispatch!(Level::new(), _ => less(first.values(), second.values()))?;
    let less = BooleanBuffer::new(less.into(), 0, left.len());
    Some(BooleanArray::new(if is_negated { !&less } else { less }, NullBuffer::union(left.nulls(), right.nulls())))
}

#[inline(always)]
fn less(left: &[f64], right: &[f64]) -> Option<Vec<u64>> {
    let (mut words, mut has_nan) = (Vec::with_capacity(left.len().div_ceil(64)), 0);
    for (left, right) in left.chunks(64).zip(right.chunks(64)) {
        let mut word = 0;
        for (bit, (left, right)) in left.iter().zip(right).enumerate() {
            word |= u64::from(left < right) << bit;
            has_nan |= u64::from(left.is_nan() | right.is_nan());
        }
        words.push(word);
    }
    (has_nan == 0).then_some(words)
}

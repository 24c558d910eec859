//! Pieces that are given, and not fitted.

use markhive_types::time::{Clock, Tz};
use markhive_types::{Error, Result};

use super::words::Writer;
use super::{At, Axis, Edge, Formula, Queue};
use crate::polynomial::Polynomial;

impl Formula {
    /// The values of the readings, all at `start`, that stand for this formula from there to `end`: the bits of `end`,
    /// and `degree + 1` coefficients. `None` unless those are finite.
    pub fn piece(&self, axis: Axis, start: At, end: At, degree: usize, parameters: &[f64]) -> Option<Vec<f64>> {
        let variable = || Polynomial::new(&[axis.number(start), 1.0]);
        let polynomial = self.evaluate(&variable, &|place| Polynomial::new(&[parameters[place]]));
        let mut values = [&[f64::from_bits(end.0 as u64)], polynomial.coefficients()].concat();
        values.resize(degree + 2, 0.0);
        values[1..].iter().all(|value| value.is_finite()).then_some(values)
    }
}

/// Where two pieces touch, the later gives the value. One with no length counts only if no other starts there.
pub(super) fn take_piece(axis: Axis, degree: usize, queue: &mut Queue, writer: &mut Writer) -> Result<()> {
    let Some(start) = queue.get(0)?.map(|reading| reading.at) else { return Ok(()) };
    let (mut end, mut coefficients) = (start, Vec::new());
    while queue.get(degree + 1)?.is_some_and(|reading| reading.at == start) {
        let readings = queue.front(degree + 2);
        let own_end = At(readings[0].value.to_bits() as i64);
        let own: Vec<_> = readings[1..].iter().map(|reading| reading.value).collect();
        if end == start {
            (end, coefficients) = (own_end, own);
        } else if own_end > start && (own_end, &own) != (end, &coefficients) {
            return Err(overlap(axis, start));
        }
        queue.take(degree + 2);
    }
    let next = queue.get(0)?.map(|reading| reading.at);
    if let Some(next) = next.filter(|&next| next < end) {
        return Err(overlap(axis, next));
    }
    writer.piece(&(start.before()..Edge { at: end, is_after: next != Some(end) }), start, &coefficients, &[]);
    Ok(())
}

fn overlap(axis: Axis, at: At) -> Error {
    let at = if axis == Axis::Time { Clock::Timestamp(Tz::UTC).show(at.0) } else { axis.number(at).to_string() };
    Error::invalid(format!("two rows of one group both give the function just after {at}"))
        .fix("add a column that tells them apart to FOR EACH")
}

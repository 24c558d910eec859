//! Polynomials fitted piece by piece.

use std::ops::Range;

use markhive_types::Result;
use markhive_types::time::Buckets;

use super::piece::norm_at;
use super::words::Writer;
use super::{At, Axis, Carry, Queue, Reading, Recipe};
use crate::least_squares::{LeastSquares, Solution, robust};
use crate::polynomial::horner;

pub const MAX_FIT_DEGREE: usize = 8;
/// The most readings in a piece that grows to meet a bound. It limits memory, and what an append fits again.
const LONGEST_PIECE: usize = 1 << 16;
/// More outliers in a row than this are a change in the signal.
const LONGEST_FAULT: usize = 3;

/// Where pieces end. They also do at every gap that is not bridged.
#[derive(Clone)]
pub enum Cuts {
    /// In order, and maybe none.
    At(Vec<At>),
    /// At the multiples of a number.
    Every(f64),
    Buckets(Buckets),
    /// Each piece grows while it stays this near its readings. A straight line leads from one to the next.
    MaxError(f64),
}

pub(super) struct Fitter<'a> {
    pub recipe: &'a Recipe,
    pub degree: usize,
    pub robust: bool,
}

impl Fitter<'_> {
    pub fn take_piece(&self, cuts: &Cuts, queue: &mut Queue, carry: &mut Carry, writer: &mut Writer) -> Result<()> {
        let Some(Reading { at: first, .. }) = queue.get(0)? else { return Ok(()) };
        let earlier = carry.points.last().copied().filter(|&(at, _)| self.recipe.bridges(at, first));
        let stretch = match cuts {
            Cuts::MaxError(bound) => return self.take_bounded(*bound, first, earlier, queue, carry, writer),
            Cuts::Every(width) => multiples_around(first, *width),
            Cuts::Buckets(buckets) => {
                let bucket = buckets.containing(first.0);
                At(bucket.start)..At(bucket.end)
            }
            Cuts::At(cuts) => {
                let (before, after) = cuts.split_at(cuts.partition_point(|&cut| cut <= first));
                before.last().copied().unwrap_or(At::MIN)..after.first().copied().unwrap_or(At::MAX)
            }
        };
        let (solution, last) = self.fit_until(first, stretch.end, queue)?;
        let goes_on = queue.get(0)?.is_some_and(|next| self.recipe.bridges(last, next.at));
        // A polynomial says little about what is further from its readings than they are from each other.
        let distance = |from, to| self.recipe.axis.distance(from, to);
        let is_safe = |margin| self.degree == 0 || self.recipe.extrapolates || margin <= distance(first, last);
        let start = if earlier.is_some() && is_safe(distance(stretch.start, first)) { stretch.start } else { first };
        let end = if goes_on && is_safe(distance(last, stretch.end)) { stretch.end.before() } else { last.after() };
        writer.piece(&(start.before()..end), first, &solution.coefficients, &errors(&solution));
        carry.points = vec![(last, 0.0)];
        Ok(())
    }

    /// Takes the readings before `end` or a gap, and gives the position of the last. Only a robust fit holds them.
    fn fit_until(&self, first: At, end: At, queue: &mut Queue) -> Result<(Solution, At)> {
        let (mut fit, mut last, mut held) = (LeastSquares::new(self.degree + 1), first, 0);
        while let Some(reading) = queue.get(held)?
            && (reading.at == first || (reading.at < end && self.recipe.bridges(last, reading.at)))
        {
            last = reading.at;
            if self.robust {
                held += 1;
            } else {
                self.add(&mut fit, first, &[reading]);
                queue.take(1);
            }
        }
        let solution = if self.robust { self.fit_robustly(first, queue.front(held)).0 } else { fit.solve() };
        queue.take(held);
        Ok((solution, last))
    }

    fn take_bounded(
        &self,
        bound: f64,
        first: At,
        earlier: Option<(At, f64)>,
        queue: &mut Queue,
        carry: &mut Carry,
        writer: &mut Writer,
    ) -> Result<()> {
        let (solution, count) = self.grow(bound, first, queue)?;
        let last = queue.front(count)[count - 1].at;
        queue.take(count);
        let error_at = |x| norm_at(&solution.spread, self.degree + 1, x);
        if let Some((from, value)) = earlier {
            let line = |start: f64, end: f64| [start, (end - start) / self.recipe.axis.distance(from, first)];
            let errors = match (&carry.errors[..], solution.noise) {
                (&[noise, error], Some(own)) => [&[noise.max(own)][..], &line(error, error_at(0.0))].concat(),
                _ => Vec::new(),
            };
            writer.piece(&(from.after()..first.before()), from, &line(value, solution.coefficients[0]), &errors);
        }
        writer.piece(&(first.before()..last.after()), first, &solution.coefficients, &errors(&solution));
        let length = self.recipe.axis.distance(first, last);
        carry.points = vec![(last, horner(&solution.coefficients, length))];
        carry.errors = solution.noise.map_or_else(Vec::new, |noise| vec![noise, error_at(length)]);
        Ok(())
    }

    /// Doubles the piece until it misses the bound, and then bisects. Gives its fit and its number of readings.
    fn grow(&self, bound: f64, first: At, queue: &mut Queue) -> Result<(Solution, usize)> {
        let mut good = self.whole_positions(queue, 1, 1)?;
        let mut fit = LeastSquares::new(self.degree + 1);
        self.add(&mut fit, first, queue.front(good));
        let mut best = (if self.robust { self.fit_robustly(first, queue.front(good)).0 } else { fit.solve() }, good);
        let mut too_many = None;
        loop {
            let wanted = too_many.map_or((2 * good).clamp(16, LONGEST_PIECE), |bad| good.midpoint(bad));
            let count = self.whole_positions(queue, good, wanted)?;
            if count == good {
                return Ok(best);
            }
            let (readings, mut longer) = (queue.front(count), fit.clone());
            let attempt = if self.robust {
                self.robust_within(bound, first, readings)
            } else {
                self.add(&mut longer, first, &readings[good..]);
                Some((longer.solve(), count)).filter(|(solution, _)| self.is_within(bound, solution, first, readings))
            };
            match attempt {
                Some(found) => (best, good, fit) = (found, count, longer),
                None => too_many = Some(wanted.min(count)),
            }
        }
    }

    /// From `count` readings on to `wanted`: fewer at a gap, and more so as not to split those at one position.
    fn whole_positions(&self, queue: &mut Queue, mut count: usize, wanted: usize) -> Result<usize> {
        while let Some(next) = queue.get(count)? {
            let last = queue.front(count)[count - 1].at;
            if next.at != last && (count >= wanted || !self.recipe.bridges(last, next.at)) {
                break;
            }
            count += 1;
        }
        Ok(count)
    }

    /// Readings at one position count as their mean, since no function could be near them all.
    fn is_within(&self, bound: f64, solution: &Solution, first: At, readings: &[Reading]) -> bool {
        readings.chunk_by(|a, b| a.at == b.at).all(|tied| {
            let mean = tied.iter().map(|reading| reading.value).sum::<f64>() / tied.len() as f64;
            (mean - horner(&solution.coefficients, self.recipe.axis.distance(first, tied[0].at))).abs() <= bound
        })
    }

    /// The bound is waived for a few outliers. Those at the end are left to the next piece, which they may begin.
    fn robust_within(&self, bound: f64, first: At, readings: &[Reading]) -> Option<(Solution, usize)> {
        let (solution, kept) = self.fit_robustly(first, readings);
        let is_fault =
            |(reading, kept): (&Reading, bool)| !kept && !self.is_within(bound, &solution, first, &[*reading]);
        let faults: Vec<_> = readings.iter().zip(kept).map(is_fault).collect();
        let sound: Vec<_> = readings.iter().zip(&faults).filter(|(_, fault)| !**fault).map(|(own, _)| *own).collect();
        let are_few = 4 * sound.len() >= 3 * readings.len()
            && faults.split(|fault| !fault).all(|in_a_row| in_a_row.len() <= LONGEST_FAULT);
        let last = sound.last()?.at;
        let count = readings.partition_point(|reading| reading.at <= last);
        (are_few && self.is_within(bound, &solution, first, &sound)).then_some((solution, count))
    }

    fn powers(&self, first: At, reading: &Reading) -> [f64; MAX_FIT_DEGREE + 1] {
        let (x, mut powers) = (self.recipe.axis.distance(first, reading.at), [1.0; MAX_FIT_DEGREE + 1]);
        (0..self.degree).for_each(|power| powers[power + 1] = powers[power] * x);
        powers
    }

    fn add(&self, fit: &mut LeastSquares, first: At, readings: &[Reading]) {
        readings.iter().for_each(|reading| fit.add(&self.powers(first, reading)[..=self.degree], reading.value));
    }

    fn fit_robustly(&self, first: At, readings: &[Reading]) -> (Solution, Vec<bool>) {
        let row = |reading| self.powers(first, reading).into_iter().take(self.degree + 1);
        let design: Vec<_> = readings.iter().flat_map(row).collect();
        robust(self.degree + 1, &design, &readings.iter().map(|reading| reading.value).collect::<Vec<_>>())
    }
}

fn errors(solution: &Solution) -> Vec<f64> {
    solution.noise.into_iter().chain(solution.spread.iter().copied()).collect()
}

/// The multiples of `width` on each side of a number.
fn multiples_around(at: At, width: f64) -> Range<At> {
    // Dividing by ten gives the float nearest to 0.3, which three times 0.1 is not.
    let (parts, count) = (width.recip(), (Axis::Number.number(at) / width).floor());
    let multiple = |count: f64| At::of_number(if parts.fract() == 0.0 { count / parts } else { count * width });
    let count = count + f64::from(multiple(count + 1.0) <= at) - f64::from(multiple(count) > at);
    multiple(count).min(at)..multiple(count + 1.0).max(At(at.0 + 1))
}

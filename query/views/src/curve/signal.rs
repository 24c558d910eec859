//! Questions about some curves of one variable, answered in one sweep along it.

use std::ops::Range;
use std::sync::Arc;

use markhive_types::{Error, Result};

use super::cell::{Cell, extend};
use super::cursor::{Cursor, Slot};
use super::{At, Axis, Curve, Edge, Extreme, Formula, Sample, Summary, Test};

/// Some curves side by side. It is defined where all of them are.
///
/// Curves that extrapolate can be read anywhere, but a sweep goes beyond them only on a side where its test limits the
/// variable.
#[derive(Clone)]
pub struct Signal {
    axis: Axis,
    cursors: Vec<Cursor>,
}

/// A longest stretch in which a test holds, whether or not it does at the ends. A point starts where it ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: At,
    pub end: At,
}

/// Takes the parts of a signal in which a test holds, in order.
trait Visitor {
    /// Offers a range in which the test holds throughout the cursors' blocks. If refused, it comes cell by cell.
    fn take_whole(&mut self, range: &Range<Edge>, cursors: &[Cursor]) -> bool;

    fn take(&mut self, cell: &Cell);
}

impl Signal {
    /// The curves must all be on this axis.
    pub fn new(axis: Axis, curves: impl IntoIterator<Item = Arc<dyn Curve>>) -> Self {
        Self { axis, cursors: curves.into_iter().map(Cursor::new).collect() }
    }

    /// The values of `other` are numbered after this signal's.
    pub fn join(mut self, other: Self) -> Result<Self> {
        if self.axis != other.axis {
            return Err(Error::invalid("one of these views varies with a time, and the other with a number"));
        }
        self.cursors.extend(other.cursors);
        Ok(self)
    }

    /// The range that all the curves reach, without extrapolation. It may have gaps.
    pub fn extent(&self) -> Option<(At, At)> {
        let overlap = |a: Option<Range<Edge>>, b: Option<Range<Edge>>| {
            a.zip(b).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end))
        };
        let common = self.cursors.iter().map(Cursor::extent).reduce(overlap)??;
        (!common.is_empty()).then_some((common.start.at, common.end.at))
    }

    /// One value at each point, or `None` where its own curve is not defined. Points in order are quickest.
    pub fn read(&mut self, value: usize, points: &[At]) -> Result<Vec<Option<Sample>>> {
        if !points.is_sorted() {
            let mut order: Vec<_> = (0..points.len()).collect();
            order.sort_unstable_by_key(|&place| points[place]);
            let sorted = self.read(value, &order.iter().map(|&place| points[place]).collect::<Vec<_>>())?;
            let mut samples = vec![None; points.len()];
            order.into_iter().zip(sorted).for_each(|(place, sample)| samples[place] = sample);
            return Ok(samples);
        }
        let (axis, cursor, mut place) = (self.axis, &mut self.cursors[value], 0);
        let mut samples = Vec::with_capacity(points.len());
        for &at in points {
            let mut sample = None;
            if axis.is_finite(at) && cursor.seek(at.before()) && cursor.range.contains(&at.before()) {
                let block = cursor.block()?;
                place = block.seek(at.before(), place);
                let piece = block.pieces.get(place).filter(|piece| piece.range.contains(&at.before()));
                sample = piece.map(|piece| block.sample(axis, piece, at));
            }
            samples.push(sample);
        }
        Ok(samples)
    }

    /// Where the test holds, in order.
    pub fn spans(self, test: &Test) -> Result<Spans> {
        let rest = self.begin(test)?;
        Ok(Spans { signal: self, test: test.clone(), rest, found: Vec::new(), given: 0 })
    }

    /// The formula's integral and extremes, over the positions at which the test holds.
    pub fn summarize(&mut self, formula: &Formula, test: &Test) -> Result<Summary> {
        formula.degree(&self.degrees())?;
        let mut rest = self.begin(test)?;
        let mut summing = Summing { formula, line: formula.as_line(self.cursors.len()), summary: Summary::default() };
        while !rest.is_empty() {
            self.advance(test, &mut rest, &mut summing)?;
        }
        Ok(summing.summary)
    }

    fn degrees(&self) -> Vec<usize> {
        self.cursors.iter().map(|cursor| cursor.curve.recipe().degree()).collect()
    }

    /// The range to sweep.
    fn begin(&self, test: &Test) -> Result<Range<Edge>> {
        test.check(&self.degrees())?;
        let extents = self.cursors.iter().filter_map(Cursor::extent);
        let Some(own) = extents.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) else {
            return Ok(Edge::MIN..Edge::MIN);
        };
        let (asked, is_limit) = (test.hull(true), |edge: Edge| self.axis.is_finite(edge.at));
        let start = if is_limit(asked.start) { asked.start } else { asked.start.max(own.start) };
        Ok(start..if is_limit(asked.end) { asked.end } else { asked.end.min(own.end) })
    }

    /// Takes some of the start off `rest`: at most as far as the end of any curve's block.
    fn advance(&mut self, test: &Test, rest: &mut Range<Edge>, visitor: &mut impl Visitor) -> Result<()> {
        let mut range = rest.clone();
        for cursor in &mut self.cursors {
            if !cursor.seek(rest.start) {
                rest.start = rest.end;
                return Ok(());
            }
            range = range.start.max(cursor.range.start)..range.end.min(cursor.range.end);
        }
        rest.start = range.start.max(range.end);
        if range.is_empty() {
            return Ok(());
        }
        match test.verdict(self.axis, &range, &|place| self.cursors[place].bounds) {
            Some(false) => Ok(()),
            Some(true) if visitor.take_whole(&range, &self.cursors) => Ok(()),
            Some(true) => self.visit_cells(&Test::always(), range, visitor),
            None => self.visit_cells(test, range, visitor),
        }
    }

    fn visit_cells(&mut self, test: &Test, mut rest: Range<Edge>, visitor: &mut impl Visitor) -> Result<()> {
        let blocks = self.cursors.iter_mut().map(|cursor| cursor.block().cloned()).collect::<Result<Vec<_>>>()?;
        let (mut places, mut pieces) = (vec![0; blocks.len()], Vec::with_capacity(blocks.len()));
        while !rest.is_empty() {
            let mut range = rest.clone();
            pieces.clear();
            for (block, place) in blocks.iter().zip(&mut places) {
                *place = block.seek(rest.start, *place);
                let Some(piece) = block.pieces.get(*place) else { return Ok(()) };
                range = range.start.max(piece.range.start)..range.end.min(piece.range.end);
                pieces.push(piece);
            }
            rest.start = range.start.max(range.end);
            let cell = Cell { axis: self.axis, range, pieces: &pieces };
            match if cell.range.is_empty() { Some(false) } else { cell.verdict(test) } {
                Some(false) => {}
                Some(true) => visitor.take(&cell),
                None => cell.solve(test, true).into_iter().for_each(|range| visitor.take(&Cell { range, ..cell })),
            }
        }
        Ok(())
    }
}

struct Summing<'a> {
    formula: &'a Formula,
    line: Option<(usize, f64, f64)>,
    summary: Summary,
}

impl Visitor for Summing<'_> {
    fn take_whole(&mut self, range: &Range<Edge>, cursors: &[Cursor]) -> bool {
        let Some((place, offset, scale)) = self.line else { return false };
        let Slot::Stored(number) = cursors[place].slot else { return false };
        let outline = &cursors[place].curve.outlines()[number];
        let others_cover = cursors.iter().enumerate().all(|(other, cursor)| other == place || cursor.is_unbroken);
        if outline.range != *range || outline.length == 0.0 || !others_cover {
            return false;
        }
        self.summary.length += outline.length;
        self.summary.integral += offset * outline.length + scale * outline.integral;
        for Extreme { value, at } in [outline.least, outline.greatest] {
            let at = if scale == 0.0 { range.start.at } else { at };
            self.summary.reach(Extreme { value: offset + scale * value, at });
        }
        true
    }

    fn take(&mut self, cell: &Cell) {
        cell.summarize(self.formula, &mut self.summary);
    }
}

impl Visitor for Vec<Range<Edge>> {
    fn take_whole(&mut self, range: &Range<Edge>, cursors: &[Cursor]) -> bool {
        cursors.iter().all(|cursor| cursor.is_unbroken).then(|| extend(self, range.clone())).is_some()
    }

    fn take(&mut self, cell: &Cell) {
        extend(self, cell.range.clone());
    }
}

/// The spans in which a test holds, found a block at a time.
pub struct Spans {
    signal: Signal,
    test: Test,
    rest: Range<Edge>,
    /// The last may yet grow.
    found: Vec<Range<Edge>>,
    given: usize,
}

impl Iterator for Spans {
    type Item = Result<Span>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.given + 1 >= self.found.len() && !self.rest.is_empty() {
            self.found.drain(..std::mem::take(&mut self.given));
            if let Err(error) = self.signal.advance(&self.test, &mut self.rest, &mut self.found) {
                (self.rest.start, self.given) = (self.rest.end, self.found.len());
                return Some(Err(error));
            }
        }
        let range = self.found.get(self.given)?;
        self.given += 1;
        Some(Ok(Span { start: range.start.at, end: range.end.at }))
    }
}

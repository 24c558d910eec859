//! Hierarchies of half-open ranges, written as in `0:24{night=22:6, 6:22/4}`.
//!
//! ```text
//! node  = [NAME "="] [range] ("/" STEP)* ["{" node ("," node)* "}"]
//! range = [LOW] ":" [HIGH] | a single hour or day
//! ```

use markhive_types::time::{Clock, Duration};
use markhive_types::{Error, Result, limits};

use super::{Hierarchy, NodeId};

const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const MOST_LEVELS: usize = 32;

/// What is cut into ranges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Number,
    /// From 0 to 24. A range may pass midnight.
    Hour,
    /// From 0 to 7, with Monday at 0. A range may pass the week's end.
    Weekday,
    /// In the clock's units.
    Elapsed(Clock),
}

/// Which node each value belongs to.
#[derive(Clone, Debug, Default)]
pub struct Ranges {
    /// In order.
    pub edges: Vec<f64>,
    /// The node of the values below the first edge, of those from there to the next, and so on.
    pub nodes: Vec<Option<NodeId>>,
}

impl Ranges {
    /// `name` is what the hierarchy's levels are called.
    pub fn parse(name: &str, text: &str, axis: Axis) -> Result<(Hierarchy, Self)> {
        let mut parser = Parser { name, axis, rest: text, hierarchy: Hierarchy::default(), leaves: Vec::new() };
        parser.node(None, axis.whole(), 0)?;
        if !parser.rest.trim().is_empty() {
            return Err(parser.expected("the end, or braces around the list"));
        }
        let Parser { hierarchy, mut leaves, .. } = parser;
        leaves.sort_by(|a, b| a.0.low.total_cmp(&b.0.low));
        let mut ranges = Self { edges: Vec::new(), nodes: vec![None] };
        for (Span { low, high }, node) in leaves {
            match ranges.edges.last() {
                Some(&last) if last > low => {
                    let (place, fix) = (axis.show(low), "give each value one range");
                    return Err(Error::invalid(format!("two ranges of `{name}` overlap at {place}")).fix(fix));
                }
                Some(&last) if last == low => drop(ranges.nodes.pop()),
                _ => ranges.edges.push(low),
            }
            ranges.edges.push(high);
            ranges.nodes.extend([Some(node), None]);
        }
        Ok((hierarchy, ranges))
    }

    /// The place in `nodes` of a value. A NaN is in no range.
    #[inline]
    pub fn place(&self, value: f64) -> usize {
        // Infinity belongs to a range that has no end.
        let value = if value == f64::INFINITY { f64::MAX } else { value };
        self.edges.partition_point(|&edge| edge <= value)
    }
}

/// On an axis that goes round, `high` may be up to a period past its end.
#[derive(Clone, Copy)]
struct Span {
    low: f64,
    high: f64,
}

impl Axis {
    pub fn period(self) -> Option<f64> {
        match self {
            Self::Hour => Some(24.0),
            Self::Weekday => Some(7.0),
            Self::Number | Self::Elapsed(_) => None,
        }
    }

    fn whole(self) -> Span {
        let low = if self == Self::Number { f64::NEG_INFINITY } else { 0.0 };
        Span { low, high: self.period().unwrap_or(f64::INFINITY) }
    }

    fn read(self, text: &str) -> Result<f64> {
        let day = WEEKDAYS.iter().position(|day| day.eq_ignore_ascii_case(text)).filter(|_| self == Self::Weekday);
        let number = day.map(|day| day as f64).or_else(|| text.parse().ok()).filter(|number: &f64| !number.is_nan());
        let is_whole = |count: f64| (count - count.round()).abs() < 1e-6;
        let (number, wanted) = match self {
            Self::Elapsed(_) if text == "0" => return Ok(0.0),
            Self::Elapsed(clock) => return Ok(clock.span(text.parse::<Duration>()?, "--by")? as f64),
            Self::Number => (number, "a number"),
            Self::Hour => (
                number.filter(|&hour| (0.0..=24.0).contains(&hour) && is_whole(hour * 60.0)),
                "an hour, from 0 to 24, on a whole minute",
            ),
            Self::Weekday => {
                (number.filter(|&day| (0.0..=7.0).contains(&day) && is_whole(day)), "a day: mon to sun, or 0 to 7")
            }
        };
        number.ok_or_else(|| Error::invalid(format!("`{text:.60}` is not {wanted}")))
    }

    fn show(self, value: f64) -> String {
        match self {
            _ if value.is_infinite() => String::new(),
            Self::Elapsed(clock) if value > 0.0 => clock.show_gap(value as i64),
            _ => value.to_string(),
        }
    }

    fn name(self, Span { low, high }: Span) -> String {
        let period = self.period().unwrap_or(f64::INFINITY);
        let (low, high) =
            (if low >= period { low - period } else { low }, if high > period { high - period } else { high });
        match self {
            Self::Weekday if high - low == 1.0 => WEEKDAYS[low as usize].to_owned(),
            _ => format!("{}:{}", self.show(low), self.show(high)),
        }
    }
}

struct Parser<'a> {
    name: &'a str,
    axis: Axis,
    rest: &'a str,
    hierarchy: Hierarchy,
    /// None passes the end of the period.
    leaves: Vec<(Span, NodeId)>,
}

impl<'a> Parser<'a> {
    fn take(&mut self, sign: char) -> bool {
        self.rest.trim_start().strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn word(&mut self) -> &'a str {
        let (word, rest) =
            self.rest.split_at(self.rest.find([':', '/', '{', '}', ',', '=']).unwrap_or(self.rest.len()));
        self.rest = rest;
        word.trim()
    }

    fn expected(&self, what: &str) -> Error {
        let found = if self.rest.trim().is_empty() { "the end".to_owned() } else { format!("`{:.30}`", self.rest) };
        Error::invalid(format!("expected {what} in the ranges of `{}`, found {found}", self.name))
            .fix("write them as 0:24{0:6,6:24}, or in steps as 0:24/6")
    }

    /// The outermost node has no `parent`, and is the root.
    fn node(&mut self, parent: Option<NodeId>, outer: Span, depth: usize) -> Result<()> {
        let first = self.word();
        let (label, low) = if self.take('=') { (Some(first), self.word()) } else { (None, first) };
        let written = self.span(low, outer)?;
        let (span, mut steps) = (written.unwrap_or(outer), Vec::new());
        while self.take('/') {
            steps.push(self.axis.read(self.word())?);
        }
        let has_list = steps.is_empty() && self.take('{');
        if written.is_none() && (!has_list && steps.is_empty() || parent.is_some() && label.is_none()) {
            return Err(self.expected("a range"));
        }
        if depth + steps.len() > MOST_LEVELS {
            return Err(Error::limit(format!("a hierarchy may have at most {MOST_LEVELS} levels")));
        }
        // A range with nothing in it is a leaf, and so cannot be the root.
        let node = match parent.or((!has_list && steps.is_empty()).then_some(Hierarchy::ROOT)) {
            Some(parent) => self.add(parent, span, label)?,
            None => Hierarchy::ROOT,
        };
        if !has_list {
            return self.split(node, span, &steps);
        }
        loop {
            self.node(Some(node), span, depth + 1)?;
            if !self.take(',') {
                return if self.take('}') { Ok(()) } else { Err(self.expected("`,` or `}`")) };
            }
        }
    }

    /// The range that begins with the word `low`, if one is written. A missing edge is that of the `outer` range.
    fn span(&mut self, low: &str, outer: Span) -> Result<Option<Span>> {
        let axis = self.axis;
        let edge = |text: &str, otherwise| if text.is_empty() { Ok(otherwise) } else { axis.read(text) };
        let mut span = match (self.take(':'), axis.period()) {
            (true, _) => Span { low: edge(low, outer.low)?, high: edge(self.word(), outer.high)? },
            (false, _) if low.is_empty() => return Ok(None),
            (false, Some(_)) => axis.read(low).map(|low| Span { low, high: low + 1.0 })?,
            (false, None) => return Err(self.expected("`:`")),
        };
        let mut is_inside = false;
        if let Some(period) = axis.period() {
            let length = (span.high - span.low).rem_euclid(period);
            let low = outer.low + (span.low - outer.low).rem_euclid(period);
            let low = if outer.high - outer.low == period { low % period } else { low };
            span = Span { low, high: low + if length == 0.0 { period } else { length } };
            is_inside = outer.high - outer.low == period;
        }
        if span.low >= span.high {
            return Err(
                Error::invalid(format!("the range {} is empty", axis.name(span))).fix("put the lower edge first")
            );
        }
        if !is_inside && (span.low < outer.low || span.high > outer.high + 1e-9) {
            return Err(Error::invalid(format!("the range {} is not inside {}", axis.name(span), axis.name(outer))));
        }
        Ok(Some(Span { low: rounded(span.low), high: rounded(span.high) }))
    }

    fn add(&mut self, parent: NodeId, span: Span, label: Option<&str>) -> Result<NodeId> {
        if self.hierarchy.len() > limits::COLUMNS {
            return Err(Error::limit(format!("`{}` has more than {} ranges", self.name, limits::COLUMNS))
                .fix("take longer steps"));
        }
        Ok(self.hierarchy.add(Some(parent), self.name, &label.map_or_else(|| self.axis.name(span), str::to_owned)))
    }

    /// Gives `node` a level of children for each of `steps`.
    fn split(&mut self, node: NodeId, span: Span, steps: &[f64]) -> Result<()> {
        let period = self.axis.period();
        let (step, finer) = match steps.split_first() {
            Some((&step, finer)) => (step, finer),
            // Single hours and days lie folded away, for a drill-down to find.
            None if period.is_some() && span.high - span.low > 1.0 => {
                self.hierarchy.nodes[node].is_folded = true;
                (1.0, steps)
            }
            None => {
                let period = period.unwrap_or(f64::INFINITY);
                let before = Span { low: span.low, high: span.high.min(period) };
                let after = Span { low: rounded(span.low.max(period) - period), high: rounded(span.high - period) };
                self.leaves
                    .extend([before, after].into_iter().filter(|part| part.low < part.high).map(|part| (part, node)));
                return Ok(());
            }
        };
        if step <= 0.0 || !(span.high - span.low).is_finite() {
            return Err(Error::invalid(format!("the range {} cannot be cut in steps of {step}", self.axis.name(span)))
                .fix("give it both edges, and a step above zero"));
        }
        let (mut low, mut count) = (span.low, 1.0);
        while low < span.high {
            let part = Span { low, high: rounded(span.low + count * step).min(span.high) };
            let child = self.add(node, part, None)?;
            self.split(child, part, finer)?;
            (low, count) = (part.high, count + 1.0);
        }
        Ok(())
    }
}

/// Three steps of 0.1 end at 0.3, as they would if they were written out.
fn rounded(value: f64) -> f64 {
    if value.fract() == 0.0 { value } else { format!("{value:.13e}").parse().unwrap_or(value) }
}

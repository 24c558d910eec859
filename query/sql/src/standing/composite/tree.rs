//! The written parts, as the detector's tree of operators.

use std::ops::Range;

use datafusion::sql::sqlparser::ast::{Expr, Ident};
use markhive_live::{Feed, Schedule, Shape};
use markhive_rows::composite::{Closer, Event, Inside, Operator, Policy};
use markhive_types::time::{Buckets, Clock, DAY, Duration, parse_time_of_day};
use markhive_types::{Error, Result};

use super::grammar::{Form, Part, Written};
use crate::standing::Scope;
use crate::syntax::grammar::Length;

/// A part that is a stream's rows.
pub struct Stream<'a> {
    pub node: usize,
    pub alias: &'a Ident,
    pub feed: Feed,
    pub shape: &'a Shape,
}

/// A WHERE, and the streams that are inside the part on which it is written.
pub struct Where<'a> {
    pub condition: &'a Expr,
    pub streams: Range<usize>,
    pub is_on_stream: bool,
}

pub struct Tree<'a> {
    pub event: Event,
    pub clock: Clock,
    pub streams: Vec<Stream<'a>>,
    pub clocks: Vec<(usize, Schedule)>,
    /// The timers whose times are shown, by node.
    pub timer_names: Vec<(usize, String)>,
    pub conditions: Vec<Where<'a>>,
    has_keys: bool,
    scope: &'a Scope<'a>,
}

impl<'a> Tree<'a> {
    pub fn new(written: &'a Written, scope: &'a Scope<'a>) -> Result<Self> {
        let clock = match (written.whole.streams().first(), scope.sources().first()) {
            (Some(name), _) => scope.resolve(name)?.1.clock,
            (None, Some(source)) => source.clock,
            (None, None) => return Err(Error::invalid("timers run on the times of rows").fix("give a source")),
        };
        let within = written.within.map(|within| scope.span(within, clock, "WITHIN")).transpose()?;
        let event = Event::new(written.policy.unwrap_or(Policy::Chronicle), within);
        let (streams, clocks, timer_names, conditions) = Default::default();
        let has_keys = !written.keys.is_empty();
        let mut tree = Self { event, clock, streams, clocks, timer_names, conditions, has_keys, scope };
        tree.add(&written.whole, false)?;
        Ok(tree)
    }

    fn refuse<T>(&self, part: &Part, cause: &str, fix: &str) -> Result<T> {
        Err(self.scope.fault(Error::invalid(cause).fix(fix), part.place))
    }

    /// Gives the part's node.
    fn add(&mut self, part: &'a Part, is_closer: bool) -> Result<usize> {
        let first = self.streams.len();
        let node = match &part.form {
            Form::Stream(name) => self.stream(name, part)?,
            Form::At(_) | Form::Every(..) if self.has_keys && !is_closer => {
                let fix = "test the rows' times with WHERE, or leave out PER";
                return self.refuse(part, "a timer has no key, so with PER it can only end an event", fix);
            }
            Form::At(time) if parse_time_of_day(time).is_some() && self.clock != Clock::Integer => self.absolute(
                Buckets::new(self.clock, Duration::Nanoseconds(DAY), Some(time)).map(Schedule::Every),
                part,
            )?,
            Form::At(time) => self.absolute(self.clock.parse(time, "AT").map(Schedule::Once), part)?,
            Form::Every(period, origin) => {
                self.positive(*period, "EVERY")?;
                self.absolute(Buckets::new(self.clock, period.duration, origin.as_deref()).map(Schedule::Every), part)?
            }
            Form::After(_) => {
                let fix = "put it last, as in SEQ(a, AFTER 5m) or NOT(a, b, AFTER 5m)";
                return self.refuse(part, "AFTER has no event to count from here", fix);
            }
            Form::Before(_) => return self.refuse(part, "BEFORE can only begin a NOT", "write NOT(BEFORE 5m, b, c)"),
            Form::Or(parts) => self.all(parts).map(|operands| self.event.add(Operator::Or(operands)))?,
            Form::Any(count, parts) => {
                self.all(parts).map(|operands| self.event.add(Operator::Any(*count, operands)))?
            }
            Form::Sequence(parts) => {
                let opener = self.add(&parts[0], false)?;
                parts[1..].iter().try_fold(opener, |opener, next| self.window(opener, Inside::Nothing, next))?
            }
            Form::Not(parts) => match &parts[0].form {
                Form::Before(span) => {
                    let span = self.bare(&parts[0]).and_then(|()| self.positive(*span, "BEFORE"))?;
                    let (absent, event) = (self.add(&parts[1], false)?, self.add(&parts[2], false)?);
                    self.event.add(Operator::Unheralded { span, absent, event })
                }
                _ => {
                    let (opener, absent) = (self.add(&parts[0], false)?, self.add(&parts[1], false)?);
                    self.window(opener, Inside::Absent(absent), &parts[2])?
                }
            },
            Form::Aperiodic { parts, is_gathered } => {
                let (opener, event) = (self.add(&parts[0], false)?, self.add(&parts[1], false)?);
                self.window(opener, Inside::Aperiodic { event, is_gathered: *is_gathered }, &parts[2])?
            }
            &Form::Periodic { ref ends, period, ref sample, is_gathered } => {
                let (opener, period) = (self.add(&ends[0], false)?, self.delay(period, "the period")?);
                let sample = sample.as_ref().map(|sample| self.add(sample, false)).transpose()?;
                let node = self.window(opener, Inside::Periodic { period, sample, is_gathered }, &ends[1])?;
                let name = part.alias.as_ref().map(|alias| alias.value.clone());
                self.timer_names.extend(name.or(is_gathered.then(|| "ticks".into())).map(|name| (node, name)));
                node
            }
        };
        let (streams, is_on_stream) = (first..self.streams.len(), matches!(part.form, Form::Stream(_)));
        if streams.is_empty() && !part.conditions.is_empty() {
            return self.refuse(part, "a timer has no columns to test", "put the condition on a stream");
        }
        let each = part.conditions.iter().map(|condition| Where { condition, streams: streams.clone(), is_on_stream });
        self.conditions.extend(each);
        Ok(node)
    }

    fn all(&mut self, parts: &'a [Part]) -> Result<Vec<usize>> {
        parts.iter().map(|part| self.add(part, false)).collect()
    }

    fn stream(&mut self, name: &'a Ident, part: &'a Part) -> Result<usize> {
        let ((feed, shape), alias) = (self.scope.resolve(name)?, part.alias.as_ref().unwrap_or(name));
        if self.find(alias).is_some() {
            let (cause, fix) =
                (format!("two parts are called `{}`", alias.value), format!("name each, as in {name} AS a"));
            return self.refuse(part, &cause, &fix);
        }
        if (shape.clock == Clock::Integer) != (self.clock == Clock::Integer) {
            return self.refuse(part, "one part has integer times and another has timestamps", "give them one kind");
        }
        let node = self.event.add(Operator::Leaf);
        self.streams.push(Stream { node, alias, feed, shape });
        Ok(node)
    }

    /// The place among the streams of the one that has this name.
    pub fn find(&self, alias: &Ident) -> Option<usize> {
        self.streams.iter().position(|stream| stream.alias.value.to_lowercase() == alias.value.to_lowercase())
    }

    fn absolute(&mut self, schedule: Result<Schedule>, part: &Part) -> Result<usize> {
        // Its place is the name of an option of the command line.
        let without_place = |error: Error| {
            let prefix = error.place().map(|place| format!("{}: ", place.file)).unwrap_or_default();
            self.scope.fault(Error::invalid(error.to_string().trim_start_matches(&prefix)), part.place)
        };
        let (schedule, node) = (schedule.map_err(without_place)?, self.event.add(Operator::Leaf));
        self.clocks.push((node, schedule));
        self.timer_names.extend(part.alias.as_ref().map(|alias| (node, alias.value.clone())));
        Ok(node)
    }

    fn window(&mut self, opener: usize, inside: Inside, closer: &'a Part) -> Result<usize> {
        let closer = match closer.form {
            Form::After(delay) => Closer::After(self.bare(closer).and_then(|()| self.delay(delay, "AFTER"))?),
            _ => Closer::Event(self.add(closer, true)?),
        };
        Ok(self.event.add(Operator::Window { opener, inside, closer }))
    }

    fn bare(&self, timer: &Part) -> Result<()> {
        if timer.alias.is_none() && timer.conditions.is_empty() {
            return Ok(());
        }
        self.refuse(timer, "a relative timer takes no name and no condition", "put them on a stream")
    }

    fn positive(&self, length: Length, what: &str) -> Result<i64> {
        match self.scope.span(length, self.clock, what)? {
            ..=0 => Err(self.scope.fault(Error::invalid(format!("{what} must be longer than zero")), length.place)),
            span => Ok(span),
        }
    }

    fn delay(&self, length: Length, what: &str) -> Result<i64> {
        let delay = self.positive(length, what)?;
        if self.event.within.is_some_and(|within| within < delay) {
            let error = Error::invalid(format!("{what} is longer than WITHIN, so its time never comes"));
            return Err(self.scope.fault(error.fix("raise WITHIN"), length.place));
        }
        Ok(delay)
    }
}

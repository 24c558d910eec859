//! What a summary measures time in.

use markhive_markov::Moment;
use markhive_types::time::{Clock, Duration, SECOND};
use markhive_types::{Error, Result};

use crate::MarkovStream;

#[derive(Clone, Copy)]
pub enum Unit {
    Step,
    /// So many of the clock's own units.
    Span(i64),
}

impl Unit {
    pub fn parse(text: Option<&str>, clock: Clock) -> Result<Self> {
        let Some(text) = text.map(str::trim) else {
            return Ok(Self::Span(if clock == Clock::Integer { 1 } else { SECOND }));
        };
        if ["step", "steps"].iter().any(|word| text.eq_ignore_ascii_case(word)) {
            return Ok(Self::Step);
        }
        let refusal = || {
            Error::invalid(format!("--unit is `{text:.60}`"))
                .fix("give `step`, or a duration above zero such as 1m, or a whole number for integer times")
        };
        let is_bare = text.starts_with(char::is_alphabetic);
        let duration: Duration =
            if is_bare { format!("1{text}").parse() } else { text.parse() }.map_err(|_| refusal())?;
        Some(clock.span(duration, "--unit")?).filter(|&span| span > 0).map(Self::Span).ok_or_else(refusal)
    }

    /// A step lasts until the next one of its run. The last lasts for the usual gap at most.
    pub fn moment(self, stream: &MarkovStream, position: u64, time: i64, ends_run: bool) -> Result<Moment> {
        let duration = match (self, stream.even_step()) {
            (Self::Step, _) => return Ok(Moment { time: position as i64, duration: 1 }),
            _ if ends_run => stream.last_step_duration(position, time)?,
            (_, Some(step)) => step,
            _ => stream.time_at(position + 1)?.saturating_sub(time),
        };
        Ok(Moment { time, duration })
    }

    /// Converts from the units of its moments.
    pub fn measure(self, time: f64) -> f64 {
        match self {
            Self::Step => time,
            Self::Span(span) => time / span as f64,
        }
    }
}

//! Repeats, by count or by duration.

use markhive_types::time::Duration;
use markhive_types::{Error, Result};

use super::Parser;
use crate::Pattern;

impl Parser<'_> {
    pub(super) fn repeated(&mut self, body: Pattern<usize>) -> Result<Pattern<usize>> {
        let (least, most) = if self.eat('*') {
            (0, None)
        } else if self.eat('+') {
            (1, None)
        } else if self.eat('?') {
            (0, Some(1))
        } else if self.eat('{') {
            let start = self.at - 1;
            let (inside, _) = self.text[self.at..].split_once('}').ok_or_else(|| self.unclosed(start, '}'))?;
            self.at += inside.len() + 1;
            self.counts(inside, &body).map_err(|error| self.pointing(start..self.at, error))?
        } else {
            return Ok(body);
        };
        if matches!(self.peek(), Some('*' | '+' | '?' | '{')) {
            return Err(self.here(Error::invalid("a repeat follows a repeat").fix("put the first in parentheses")));
        }
        Ok(Pattern::Repeat { body: body.into(), least, most, is_reluctant: false })
    }

    fn counts(&self, inside: &str, body: &Pattern<usize>) -> Result<(usize, Option<usize>)> {
        let (least, most) = inside.split_once(',').unwrap_or((inside, inside));
        if least.trim().is_empty() && most.trim().is_empty() {
            return Err(Error::invalid("the repeat has no count").fix("write it as {3}, {2,}, {1,5} or {30s,2h}"));
        }
        let bound = |text: &str| (!text.trim().is_empty()).then(|| self.copies(text, body)).transpose();
        let (least, most) = (bound(least)?.unwrap_or(0.0), bound(most)?);
        match (self.vocabulary.step, most) {
            (_, Some(most)) if most < least => Err(Error::invalid("the repeat's first count is above its second")),
            (Some(step), Some(most)) if most.floor() < least.ceil() => {
                Err(Error::invalid(format!("no whole number of repeats lasts this long, with a step of {step}")))
            }
            _ => Ok((least.ceil() as usize, most.map(|most| most as usize))),
        }
    }

    /// How many copies of `body` a count or a duration stands for.
    fn copies(&self, text: &str, body: &Pattern<usize>) -> Result<f64> {
        if text.trim().bytes().all(|byte| byte.is_ascii_digit()) {
            return text.trim().parse().map_err(Error::invalid);
        }
        let (Ok(Duration::Nanoseconds(length)), step) = (text.parse(), self.vocabulary.step) else {
            return Err(Error::invalid(format!("`{}` is neither a count nor a duration such as 5m", text.trim())));
        };
        let Some(Duration::Nanoseconds(step)) = step else {
            return Err(Error::invalid("a duration needs a stream whose times are timestamps, an even step apart")
                .fix("give a number of steps, or import with --step"));
        };
        let steps = body.longest().filter(|&steps| steps > 0 && steps == body.shortest()).ok_or_else(|| {
            Error::invalid("a duration can only repeat something of one fixed length").fix("give a number of repeats")
        })?;
        let each = step.saturating_mul(steps as i64);
        Ok((length / each) as f64 + (length % each) as f64 / each as f64)
    }
}

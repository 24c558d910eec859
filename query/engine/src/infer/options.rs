//! What can be asked of `infer`.

use std::path::PathBuf;

use markhive_types::time::Duration;
use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::MarkovStream;
use crate::input::InputOptions;
use crate::readings::ReadingOptions;
use crate::stream::Method;
use crate::write::{WriteMode, WriteOptions};

/// What to infer from, and how. With neither `lag` nor `particles`, a new stream is smoothed and an append keeps the
/// stream's method.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct InferOptions {
    /// Files of readings. A single name that is no file may be an event stream of the archive.
    pub from: Vec<PathBuf>,
    /// The model, as JSON.
    pub model: PathBuf,
    pub input: InputOptions,
    pub write: WriteOptions,
    /// Only these entities, or all if there are none.
    pub entities: Vec<String>,
    pub since: Option<String>,
    pub until: Option<String>,
    /// Lets each step see only this many later readings.
    pub lag: Option<usize>,
    /// Approximates smoothing with this many particles.
    pub particles: Option<usize>,
    /// Seeds the particles.
    pub seed: u64,
    /// Fits the model again at the start of each period of this length, on the steps before it. Needs `lag`.
    pub refit_every: Option<Duration>,
}

impl InferOptions {
    pub(super) fn check(&self) -> Result<()> {
        let refits = self.refit_every.is_some();
        let (cause, fix) = if self.from.is_empty() {
            ("there are no readings", "name a file or an event stream with --from")
        } else if self.lag.is_some() && self.particles.is_some() {
            ("--lag and --particles cannot be combined, since particles smooth over whole runs", "give only one")
        } else if self.particles == Some(0) {
            ("--particles must be at least 1", "try --particles 1000")
        } else if refits && self.lag.is_none() {
            ("--refit-every needs --lag, since smoothing would see the future", "add --lag 0")
        } else if refits && self.write.mode == WriteMode::Append {
            ("--refit-every cannot be combined with --append", "walk through all the readings with --replace")
        } else {
            return Ok(());
        };
        Err(Error::invalid(cause).fix(fix))
    }

    /// The method to use, when adding to `stored`.
    pub(super) fn method(&self, stored: Option<&MarkovStream>) -> Result<Method> {
        let particles = self.particles.map(|count| Method::Particles { count, seed: self.seed });
        let asked = self.lag.map(|lag| Method::Filtered { lag }).or(particles);
        let Some(stream) = stored else { return Ok(asked.unwrap_or_default()) };
        let (name, own) = (stream.name(), stream.details().method());
        if stream.details().inference.as_ref().is_some_and(|inference| inference.refit_every.is_some()) {
            return Err(Error::invalid(format!(
                "stream `{name}` was written with --refit-every, so it takes no appends"
            ))
            .fix("walk through all the readings with --replace"));
        }
        match asked {
            Some(asked) if !asked.is_like(own) => {
                Err(Error::invalid(format!("stream `{name}` is {own}, but these steps would be {asked}"))
                    .fix("leave out --lag and --particles to append in the stream's own way, or use --replace"))
            }
            _ => Ok(asked.unwrap_or(own)),
        }
    }

    pub(super) fn reading_options(&self) -> ReadingOptions {
        let Self { input, entities, since, until, .. } = self.clone();
        ReadingOptions { input, entities, since, until, ..ReadingOptions::default() }
    }
}

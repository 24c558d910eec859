//! Putting the times of all the files on one clock.

use markhive_types::time::{Clock, Duration, TimeReader, Tz, out_of_range};
use markhive_types::{Error, Result};

use super::InputOptions;

/// What `--step` and `--start` make of step numbers.
#[derive(Clone, Copy)]
struct Stepping {
    clock: Clock,
    start: i64,
    step: i64,
}

/// Settles the stream's clock, and converts times to it.
pub struct Times {
    pub reader: TimeReader,
    zone: Option<Tz>,
    stepping: Option<Stepping>,
    /// Whether `--step` means a grid, except where it has a unit and the times are integers.
    pub allows_grid: bool,
    stored: Option<Clock>,
    settled: Option<Clock>,
}

impl Times {
    pub fn new(options: &InputOptions, stored: Option<Clock>) -> Result<Self> {
        let zone = options.tz.or(match stored {
            Some(Clock::Timestamp(zone)) => Some(zone),
            _ => None,
        });
        let reader = TimeReader::new(zone.unwrap_or(Tz::UTC), options.time_format.as_deref());
        let stepping = match (options.step, &options.start) {
            (None, None) => None,
            (None, Some(_)) => return Err(Error::invalid("--start needs --step").fix("add one, as in --step 30s")),
            (Some(Duration::Count(..=0) | Duration::Nanoseconds(..=0)), _) => {
                return Err(Error::invalid("--step must be more than zero"));
            }
            (Some(step), start) => {
                let (clock, step) = match step {
                    Duration::Count(step) => (Clock::Integer, step),
                    Duration::Nanoseconds(step) => (Clock::Timestamp(reader.zone()), step),
                };
                let start = start.as_ref().map_or(Ok(0), |start| clock.parse(start, "--start"))?;
                Some(Stepping { clock, start, step })
            }
        };
        Ok(Self { reader, zone, stepping, allows_grid: false, stored, settled: None })
    }

    /// Reads the times that follow in a zone that their file names. The stream keeps the first zone that it gets.
    pub fn name_zone(&mut self, zone: Tz, format: Option<&str>) {
        self.reader = TimeReader::new(zone, format);
        self.zone.get_or_insert(zone);
    }

    /// The clock of the times converted so far.
    pub fn clock(&self) -> Option<Clock> {
        self.settled
    }

    /// Whether times are step numbers, which need converting.
    pub fn is_numbering(&self) -> bool {
        self.stepping.is_some()
    }

    /// Takes note of the clock that some of a file's times are on.
    pub fn admit(&mut self, found: Clock) -> Result<()> {
        if self.allows_grid && self.settled.is_none() {
            self.stepping.take_if(|stepping| stepping.clock == Clock::Integer || found != Clock::Integer);
        }
        let clock = match (self.stepping, found) {
            (Some(_), Clock::Timestamp(_)) => {
                return Err(Error::invalid("--step turns step numbers into times, but these are timestamps already")
                    .fix("leave out --step"));
            }
            (Some(stepping), Clock::Integer) => stepping.clock,
            (None, Clock::Timestamp(zone)) => Clock::Timestamp(self.zone.unwrap_or(zone)),
            (None, Clock::Integer) => Clock::Integer,
        };
        let others = if self.settled.is_some() { "earlier ones" } else { "the stream's" };
        match (self.settled.or(self.stored), clock) {
            (Some(Clock::Integer), Clock::Timestamp(_)) => {
                Err(Error::invalid(format!("these times are timestamps, but {others} are integers")))
            }
            (Some(Clock::Timestamp(_)), Clock::Integer) => {
                Err(Error::invalid(format!("these times are integers, but {others} are timestamps"))
                    .fix("give timestamps, or turn step numbers into them with --step and --start"))
            }
            _ => {
                self.settled.get_or_insert(clock);
                Ok(())
            }
        }
    }

    #[inline]
    pub fn convert(&self, time: i64) -> Result<i64> {
        let Some(Stepping { clock, start, step }) = self.stepping else { return Ok(time) };
        (i128::from(start) + i128::from(time) * i128::from(step)).try_into().map_err(|_| {
            let error = if clock == Clock::Integer { Error::limit("the time is too large") } else { out_of_range() };
            error.fix(format_args!("check that {time} is a step number, as --step takes it to be"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn step_numbers_become_times() {
        let (step, start) = ("30s".parse().ok(), Some("2024-03-01 22:00".to_owned()));
        let options = InputOptions { step, start, ..InputOptions::default() };
        let mut times = Times::new(&options, Some(Clock::Timestamp(Tz::Europe__Berlin))).unwrap();
        times.admit(Clock::Integer).unwrap();
        assert_eq!(times.clock().unwrap().show(times.convert(3).unwrap()), "2024-03-01T22:01:30+01:00");
        assert!(times.convert(1_709_328_600).unwrap_err().to_string().contains("outside the years"));
        assert!(times.admit(Clock::Timestamp(Tz::UTC)).is_err());
    }
}

//! What a watch does beside its rules: on a node it runs the portal's queries, and it keeps its streams to `--retain`.
//!
//! Invariant: a row is dropped only if it was stored before a run of all the queries began, and that run has ended.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use markhive_engine::{Archive, Surplus};
use markhive_live::buffers::{Buffers, ENTRY};
use markhive_sql::Filler;

use crate::{Context, Error, ErrorKind, Result, WatchOptions};

const INTERVAL: Duration = Duration::from_millis(500);
/// As large as a main thread's, since queries are planned by recursion.
const STACK_BYTES: usize = 8 << 20;

struct Upkeep<'a> {
    archive: &'a Archive,
    options: &'a WatchOptions,
    context: &'a Context,
    filler: Filler,
    has_told_of_growth: bool,
    /// The last fault that was reported.
    said: String,
}

impl Upkeep<'_> {
    /// Gives the event times that the queries wait for.
    fn run(&mut self) -> Result<Vec<i64>> {
        let Self { archive, options, .. } = *self;
        // There is no archive until the watch's first commit.
        archive.manifest()?;
        let surplus = |most| options.sources.iter().map(move |source| Surplus::of(archive, &source.name, most));
        let surplus: Vec<_> = options.retain.into_iter().flat_map(surplus).collect();
        if self.filler.fill()? {
            for surplus in surplus.into_iter().filter_map(Result::transpose) {
                let removed = surplus.and_then(|surplus| surplus.remove(archive));
                removed.unwrap_or_else(|error| self.report("--retain", &error));
            }
        }
        let Some(ledger) = Buffers::open(archive)?.map(|buffers| buffers.ledger) else { return Ok(Vec::new()) };
        if options.retain.is_none() && !self.has_told_of_growth {
            self.tell_of_growth(ledger.capacity)?;
        }
        Ok(ledger.buffers.values().filter_map(|buffer| buffer.due).collect())
    }

    fn tell_of_growth(&mut self, capacity: u64) -> Result<()> {
        let streams = self.archive.manifest()?.streams;
        let mut names = self.options.sources.iter().map(|source| &source.name);
        if let Some(name) = names.find(|name| streams.get(*name).is_some_and(|stream| stream.bytes() > capacity)) {
            self.has_told_of_growth = true;
            self.context.notice(format_args!(
                "`{name}` has outgrown --buffer-size, since it keeps every row; --retain SIZE drops the oldest"
            ));
        }
        Ok(())
    }

    fn report(&mut self, subject: &str, error: &Error) {
        let message = format!("{subject}: {error}");
        if error.kind() != ErrorKind::Cancelled && message != self.said {
            self.context.notice(&message);
            self.said = message;
        }
    }
}

/// Fills the archive's buffers while `watch` runs, and once more after it. `watch` can ask which event times the queries
/// wait for. No fault in them stops it, since the rows that it stores are what they will need.
pub fn alongside<T>(
    archive: &Archive,
    options: &WatchOptions,
    context: &Context,
    watch: impl FnOnce(&dyn Fn() -> Vec<i64>) -> Result<T>,
) -> Result<T> {
    let (timers, filler) = (&Mutex::new(Vec::new()), Filler::new(archive, context)?);
    let mut upkeep = Upkeep { archive, options, context, filler, has_told_of_growth: false, said: String::new() };
    thread::scope(|scope| {
        let (_running, has_ended) = channel::<()>();
        thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
            let mut is_last = false;
            while !is_last {
                is_last = has_ended.recv_timeout(INTERVAL) != Err(RecvTimeoutError::Timeout);
                match upkeep.run() {
                    Ok(due) => *timers.lock().unwrap_or_else(PoisonError::into_inner) = due,
                    Err(error) if matches!(archive.entry(ENTRY), Ok(Some(_))) => {
                        upkeep.report("the buffers cannot be filled", &error);
                    }
                    // The watch itself reports an archive that cannot be opened.
                    Err(_) => {}
                }
            }
        })?;
        watch(&|| timers.lock().unwrap_or_else(PoisonError::into_inner).clone())
    })
}

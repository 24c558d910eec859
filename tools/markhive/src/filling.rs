//! What a watch does on a node: it runs the portal's queries too, on each commit that it makes.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use markhive_engine::Archive;
use markhive_live::buffers::Buffers;
use markhive_sql::Filler;

use crate::{Context, ErrorKind, Result};

const INTERVAL: Duration = Duration::from_millis(500);
/// As large as a main thread's, since queries are planned by recursion.
const STACK_BYTES: usize = 8 << 20;

/// Fills the archive's buffers while `watch` runs, and once more after it. `watch` can ask which event times the queries
/// wait for. No fault in them stops it, since the rows that it stores are what they will need.
pub fn alongside<T>(
    archive: &Archive,
    context: &Context,
    watch: impl FnOnce(&dyn Fn() -> Vec<i64>) -> Result<T>,
) -> Result<T> {
    let (timers, mut filler) = (&Mutex::new(Vec::new()), Filler::new(archive, context)?);
    let mut fill = move || {
        filler.fill()?;
        let buffers = Buffers::open(archive)?.map(|buffers| buffers.ledger.buffers).unwrap_or_default();
        *timers.lock().unwrap_or_else(PoisonError::into_inner) = buffers.values().filter_map(|it| it.due).collect();
        Ok(())
    };
    thread::scope(|scope| {
        let (_running, has_ended) = channel::<()>();
        thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, move || {
            let (mut is_last, mut said) = (false, String::new());
            while !is_last {
                is_last = has_ended.recv_timeout(INTERVAL) != Err(RecvTimeoutError::Timeout);
                let filled: Result<()> = fill();
                let failure = filled.err().filter(|error| error.kind() != ErrorKind::Cancelled);
                // The watch itself reports an archive that cannot be opened.
                let failure = failure.filter(|_| matches!(archive.entry(markhive_live::buffers::ENTRY), Ok(Some(_))));
                if let Some(cause) = failure.map(|error| error.to_string()).filter(|cause| *cause != said) {
                    context.notice(format_args!("the buffers cannot be filled: {cause}"));
                    said = cause;
                }
            }
        })?;
        watch(&|| timers.lock().unwrap_or_else(PoisonError::into_inner).clone())
    })
}

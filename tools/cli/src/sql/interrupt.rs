//! Ctrl-C. It cancels the job, which then removes its unfinished files as after any error.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use markhive::{Context, Error, Result};

/// How long a cancelled job has to stop. One that waits on a pipe never looks at its context.
const GRACE: Duration = Duration::from_secs(2);

/// Makes Ctrl-C cancel `job`, and end the process.
pub fn stop_process(job: Context) -> Result<()> {
    let handler = move || {
        job.cancel();
        std::thread::sleep(GRACE);
        std::process::exit(crate::INTERRUPTED.into());
    };
    ctrlc::set_handler(handler).map_err(Error::invalid)
}

/// Makes Ctrl-C cancel the latest job, and nothing else.
pub struct Jobs(Arc<Mutex<Option<Context>>>);

impl Jobs {
    pub fn watch() -> Result<Self> {
        let latest = Arc::new(Mutex::new(None::<Context>));
        let watched = latest.clone();
        let handler = move || watched.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(Context::cancel);
        ctrlc::set_handler(handler).map_err(Error::invalid)?;
        Ok(Self(latest))
    }

    pub fn begin(&self, parent: &Context) -> Context {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(parent.for_one_job()).clone()
    }
}

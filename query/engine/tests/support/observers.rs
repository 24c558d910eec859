//! Observers that let a test hear a job, or act in the middle of one.

use std::sync::{Arc, Mutex};

use markhive_types::{Context, Observer};

#[derive(Default)]
pub struct Notices(pub Mutex<String>);

impl Observer for Notices {
    fn notice(&self, message: &str) {
        self.0.lock().unwrap().push_str(message);
    }
}

struct Meanwhile(Mutex<Option<Box<dyn FnOnce() + Send>>>);

impl Observer for Meanwhile {
    fn stage(&self, _: &str, _: Option<u64>) {
        let rival = self.0.lock().unwrap().take();
        rival.into_iter().for_each(|rival| rival());
    }
}

/// Runs `rival` once, when a job first reports a stage: after it has opened the stream, and before it commits.
pub fn interrupted_by(rival: impl FnOnce() + Send + 'static) -> Context {
    Context::default().with_observer(Arc::new(Meanwhile(Mutex::new(Some(Box::new(rival))))))
}

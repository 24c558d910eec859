//! Tells clean-up which files a process has open, once it has had them for a good part of the grace period.
//!
//! So a short query writes nothing, and a reader that may not write has the grace period alone.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use markhive_archive::file_names;
use object_store::PutMode;

use crate::connection::Connection;
use crate::file::Object;
use crate::locked;

/// Of the objects that list open files, one name to a line.
pub const SUFFIX: &str = ".reading";
const PERIODS: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(300)];

#[derive(Default)]
pub struct Readers {
    open: Vec<Weak<Object>>,
    is_reporting: bool,
}

impl Connection {
    pub fn note_open(self: &Arc<Self>, object: &Arc<Object>) {
        let mut readers = locked(&self.readers);
        if readers.open.len() == readers.open.capacity() {
            readers.open.retain(|object| object.strong_count() > 0);
            let still_open = readers.open.len();
            readers.open.reserve(still_open);
        }
        readers.open.push(Arc::downgrade(object));
        if !std::mem::replace(&mut readers.is_reporting, true) {
            self.process.runtime.spawn(self.clone().keep_reporting());
        }
    }

    /// Giving none ends the reports.
    fn open_names(&self) -> BTreeSet<String> {
        let mut readers = locked(&self.readers);
        let names: BTreeSet<_> =
            readers.open.iter().filter_map(|object| Some(object.upgrade()?.name.clone())).collect();
        readers.is_reporting = !names.is_empty();
        names
    }

    async fn keep_reporting(self: Arc<Self>) {
        let (report, mut is_stored) = (file_names::random_id() + SUFFIX, false);
        loop {
            tokio::time::sleep((self.grace / 4).clamp(PERIODS[0], PERIODS[1])).await;
            let lines: String = self.open_names().into_iter().map(|name| name + "\n").collect();
            if lines.is_empty() {
                break;
            }
            if self.check_writable().await.is_ok() {
                is_stored |= self.put(&report, lines.into(), PutMode::Overwrite).await.is_ok();
            }
        }
        if is_stored {
            let _ = self.remove(&[report]).await;
        }
    }
}

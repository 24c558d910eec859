//! Clean-up in a bucket, where a file that is removed is gone for its readers too.
//!
//! Invariant: a file is removed only if no manifest, live writer or reported reader needs it now, and none did when it
//! was marked, at least the grace period ago. All times are the server's.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use markhive_archive::Needed;
use markhive_archive::file_names::{self, MANIFEST};
use object_store::PutMode;

use crate::connection::Connection;
use crate::failure::if_there;
use crate::lease::LIFETIME;
use crate::{locked, readers};

/// Has a line `NAME SECONDS` for each file that was found unneeded, and when. Losing a line only delays a removal.
const GARBAGE: &str = "garbage";
/// A process that commits often lists the archive no more often than this.
const LONGEST_REST: Duration = Duration::from_secs(60);

impl Connection {
    /// Comes just after a commit.
    pub fn sweep(self: &Arc<Self>, needed: Needed) -> io::Result<()> {
        {
            let mut last = locked(&self.last_sweep);
            if last.is_some_and(|last| last.elapsed() < LONGEST_REST.min(self.grace / 4)) {
                return Ok(());
            }
            *last = Some(Instant::now());
        }
        let listed = self.run(|own| async move { own.list().await })?;
        let times: HashMap<_, _> = listed.into_iter().filter_map(|(name, time)| Some((name, time?))).collect();
        let needed = needed(&times.keys().cloned().collect::<Vec<_>>())?;
        self.run(|own| async move { own.remove_unneeded(times, needed).await })
    }

    async fn remove_unneeded(&self, times: HashMap<String, i64>, mut needed: HashSet<String>) -> io::Result<()> {
        let Some(&now) = times.get(MANIFEST) else { return Ok(()) };
        let is_fresh = |name: &str| times.get(name).is_some_and(|time| now - time < LIFETIME);
        let mut doomed = Vec::new();
        for name in times.keys() {
            let is_report = name.strip_suffix(readers::SUFFIX).is_some_and(file_names::is_id);
            if is_report && is_fresh(name) {
                needed.extend(self.text_of(name).await?.lines().map(str::to_owned));
            } else if (is_report || file_names::lease_holder(name).is_some()) && !is_fresh(name) {
                doomed.push(name.clone());
            }
        }
        let before = if times.contains_key(GARBAGE) { self.text_of(GARBAGE).await? } else { String::new() };
        let marks = before.lines().filter_map(|line| line.split_once(' '));
        let marks: HashMap<_, i64> = marks.filter_map(|(name, time)| Some((name, time.parse().ok()?))).collect();
        let mut waiting = BTreeMap::new();
        for (name, &written) in times.iter().filter(|&(name, _)| !needed.contains(name)) {
            if file_names::stager(name).is_some_and(|writer| !is_fresh(&file_names::lease(writer))) {
                // A copy may have written it again since it was marked.
                let marked = marks.get(name.as_str()).copied().filter(|&marked| marked >= written).unwrap_or(now);
                if now - marked >= self.grace.as_secs() as i64 {
                    doomed.push(name.clone());
                } else {
                    waiting.insert(name, marked);
                }
            }
        }
        let after: String = waiting.iter().map(|(name, marked)| format!("{name} {marked}\n")).collect();
        if after.is_empty() && !before.is_empty() {
            doomed.push(GARBAGE.to_owned());
        } else if after != before {
            self.put(GARBAGE, after.into(), PutMode::Overwrite).await?;
        }
        self.remove(&doomed).await
    }

    async fn text_of(&self, name: &str) -> io::Result<String> {
        let found = if_there(self.get(name, None).await)?;
        Ok(found.map(|(bytes, _)| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default())
    }
}

//! A lease: an object that its holder rewrites every few seconds, to show that it is alive.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use markhive_archive::file_names;

use crate::connection::Connection;
use crate::locked;

const RENEWAL: Duration = Duration::from_secs(4);
/// Someone who wants the lease takes it once they have seen it unchanged for this long.
const TAKEOVER: Duration = Duration::from_secs(15);
const POLL: Duration = Duration::from_millis(500);
/// Clean-up spares a writer's files until its lease is this old, in seconds.
pub const LIFETIME: i64 = 3600;
/// A writer that has gone this long without a renewal does not commit. It leaves a wide margin.
const LAPSE: Duration = Duration::from_secs(LIFETIME as u64 / 2);

pub type Leases = HashMap<String, Weak<Lease>>;

/// Is renewed until it is dropped. Its object stays, for the holder or for clean-up to remove.
pub struct Lease {
    /// By the wall clock, which goes on while the machine sleeps. `None` once the lease is lost.
    renewed: Mutex<Option<SystemTime>>,
}

impl Lease {
    pub fn has_lapsed(&self) -> bool {
        locked(&self.renewed).is_none_or(|renewed| renewed.elapsed().is_ok_and(|age| age > LAPSE))
    }
}

fn contents(holder: &str, renewal: u64) -> Bytes {
    format!("{holder} {renewal}\n").into()
}

impl Connection {
    /// `None` if its holder is alive, which may take some seconds to see.
    pub async fn try_lease(self: &Arc<Self>, name: &str) -> io::Result<Option<Arc<Lease>>> {
        let (holder, began) = (file_names::random_id(), Instant::now());
        let mut seen = None;
        loop {
            let may_take = seen.is_none() || began.elapsed() >= TAKEOVER;
            if may_take && self.replace(name, contents(&holder, 0), seen.clone()).await? {
                break;
            }
            match self.read_version(name).await? {
                Some((stored, _)) if stored.starts_with(holder.as_bytes()) => break,
                Some((_, version)) if seen.as_ref().is_some_and(|seen| *seen != version) => return Ok(None),
                found => seen = found.map(|(_, version)| version),
            }
            tokio::time::sleep(POLL).await;
        }
        let lease = Arc::new(Lease { renewed: Mutex::new(Some(SystemTime::now())) });
        let mut leases = locked(&self.leases);
        leases.retain(|_, lease| lease.strong_count() > 0);
        leases.insert(name.to_owned(), Arc::downgrade(&lease));
        tokio::spawn(self.clone().keep_renewing(name.to_owned(), holder, Arc::downgrade(&lease)));
        Ok(Some(lease))
    }

    async fn keep_renewing(self: Arc<Self>, name: String, holder: String, lease: Weak<Lease>) {
        for renewal in 1.. {
            tokio::time::sleep(RENEWAL).await;
            let Some(lease) = lease.upgrade() else { return };
            let began = SystemTime::now();
            let Ok(found) = self.read_version(&name).await else { continue };
            let own = found.filter(|(stored, _)| stored.starts_with(holder.as_bytes()));
            let Some((_, version)) = own.filter(|_| !lease.has_lapsed()) else {
                *locked(&lease.renewed) = None;
                return;
            };
            // On a condition, so that it cannot bring back a lease that has just been removed.
            if self.replace(&name, contents(&holder, renewal), Some(version)).await.is_ok_and(|is_stored| is_stored) {
                let is_in_time = !lease.has_lapsed();
                *locked(&lease.renewed) = is_in_time.then_some(began);
            }
        }
    }

    /// A server refuses a client whose clock is more than minutes off its own, which is little beside the lifetime.
    pub async fn is_leased(&self, name: &str) -> io::Result<bool> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
        Ok(self.head(name).await?.is_some_and(|lease| now - lease.last_modified.timestamp() < LIFETIME))
    }
}

//! Finds out whether a server honours conditional puts. Some refuse them, and some accept them and ignore the condition.

use std::io::{self, ErrorKind};

use bytes::Bytes;
use futures::future::try_join_all;
use markhive_archive::file_names;
use markhive_types::Error;
use object_store::PutMode;

use crate::connection::Connection;

const RACERS: u8 = 4;

impl Connection {
    /// The trial is made once in a process.
    pub async fn check_writable(&self) -> io::Result<()> {
        if *self.honours_conditions.get_or_try_init(|| self.try_conditions()).await? {
            return Ok(());
        }
        let kind = ErrorKind::ReadOnlyFilesystem;
        let cause = "this archive is read-only, since its server does not honour conditional puts, \
                     without which writers could lose each other's work";
        let error = Error::new(markhive_types::ErrorKind::Io(kind), cause);
        Err(io::Error::new(kind, error.fix("write to a directory or to another server; `markhive copy` can fetch it")))
    }

    async fn try_conditions(&self) -> io::Result<bool> {
        // If this process dies, clean-up takes it for an old lease.
        let name = file_names::lease(&file_names::random_id());
        self.put(&name, Bytes::from_static(b"trial"), PutMode::Overwrite).await?;
        let outcome = self.try_conditions_on(&name).await;
        let _ = self.remove(&[name]).await;
        outcome.or_else(|error| if error.kind() == ErrorKind::Unsupported { Ok(false) } else { Err(error) })
    }

    /// It judges by what is stored, since any answer may be that of a repeated request.
    async fn try_conditions_on(&self, name: &str) -> io::Result<bool> {
        let Some((first, version)) = self.read_version(name).await? else { return Ok(false) };
        if version.is_empty() || self.replace(name, Bytes::from_static(b"again"), None).await? {
            return Ok(false);
        }
        let racers = (0..RACERS).map(|racer| self.replace(name, vec![racer].into(), Some(version.clone())));
        let winners = try_join_all(racers).await?.into_iter().filter(|&has_won| has_won).count();
        let is_stale_taken = self.replace(name, first.clone(), Some(version)).await?;
        Ok(winners <= 1 && !is_stale_taken && self.read_version(name).await?.is_some_and(|(last, _)| last != first))
    }
}

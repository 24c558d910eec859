//! An archive's streams of either kind, kept open from one query to the next.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use markhive_archive::{Archive, Snapshot};
use markhive_types::time::{Clock, Tz};
use markhive_types::{Context, Result};

use crate::views::{self, Binder, View, ViewDefinition};
use crate::{EventStream, MarkovStream};

/// An open stream.
#[derive(Clone)]
pub enum AnyStream {
    Markov(Arc<MarkovStream>),
    Events(Arc<EventStream>),
}

impl AnyStream {
    /// Opens the stream as the latest commit left it.
    pub fn open(archive: &Archive, name: &str) -> Result<Self> {
        Self::from_snapshot(&archive.snapshot(Some(name))?, name)
    }

    /// The zone of its times, if they are timestamps.
    pub fn zone(&self) -> Option<Tz> {
        let clock = match self {
            Self::Markov(stream) => stream.clock(),
            Self::Events(stream) => stream.clock()?,
        };
        if let Clock::Timestamp(zone) = clock { Some(zone) } else { None }
    }

    pub(crate) fn from_snapshot(snapshot: &Snapshot, name: &str) -> Result<Self> {
        Ok(if snapshot.stream(name)?.details["kind"] == "events" {
            Self::Events(Arc::new(EventStream::from_snapshot(snapshot, name)?))
        } else {
            Self::Markov(Arc::new(MarkovStream::from_snapshot(snapshot, name)?))
        })
    }
}

/// Every stream as one commit left it. Each is opened when it is first asked for.
pub struct Catalog {
    snapshot: Snapshot,
    opened: Mutex<HashMap<String, AnyStream>>,
    views: Mutex<HashMap<String, Arc<View>>>,
}

impl Catalog {
    /// The latest commit's streams. Those that have not changed since `earlier` stay open.
    pub fn latest(archive: &Archive, earlier: Option<Arc<Self>>) -> Result<Arc<Self>> {
        let mut opened = HashMap::new();
        if let Some(earlier) = &earlier
            && archive.manifest()? == *earlier.snapshot.manifest()
        {
            return Ok(earlier.clone());
        }
        let snapshot = archive.snapshot(None)?;
        if let Some(earlier) = earlier {
            opened.clone_from(&earlier.opened.lock().unwrap_or_else(PoisonError::into_inner));
            let (before, now) = (&earlier.snapshot.manifest().streams, &snapshot.manifest().streams);
            opened.retain(|name, _| before.get(name) == now.get(name));
        }
        Ok(Arc::new(Self { snapshot, opened: Mutex::new(opened), views: Mutex::default() }))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.snapshot.manifest().streams.keys().map(String::as_str)
    }

    /// How the archive spells `name`: as given, unless just one stream has it in another letter case.
    pub fn spelling<'a>(&'a self, name: &'a str) -> &'a str {
        let folded = name.to_lowercase();
        let mut alike = self.names().filter(|stored| stored.to_lowercase() == folded);
        match (alike.next(), alike.next()) {
            (Some(only), None) => only,
            _ => name,
        }
    }

    pub fn view_names(&self) -> impl Iterator<Item = &str> {
        views::names(self.snapshot.manifest())
    }

    pub fn view_definition(&self, name: &str) -> Result<ViewDefinition> {
        views::definition(self.snapshot.manifest(), name)
    }

    /// A model view, which is first fitted to whatever its source has gained.
    pub fn view(&self, name: &str, binder: Binder, context: &Context) -> Result<Arc<View>> {
        let opened = || self.views.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(view) = opened().get(name) {
            return Ok(view.clone());
        }
        let view = Arc::new(views::open(self, name, binder, context)?);
        opened().insert(name.to_owned(), view.clone());
        Ok(view)
    }

    pub(crate) fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn stream(&self, name: &str) -> Result<AnyStream> {
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(stream) = opened.get(name) {
            return Ok(stream.clone());
        }
        let stream = AnyStream::from_snapshot(&self.snapshot, name)?;
        opened.insert(name.to_owned(), stream.clone());
        Ok(stream)
    }
}

//! One snapshot, or a part of it, as another process is told of it.
//!
//! Invariant: a handle on an excerpt never reads or replaces the stored manifest. What it stages belongs to the writer
//! whose lease it borrows, and only that writer can publish it.

use std::collections::BTreeMap;
use std::sync::Arc;

use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::{Archive, Manifest, file_names};

/// An entity's name, in the order of its stream.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Entity {
    Integer(i64),
    Text(String),
}

/// The entities from `start` up to, but without, `end`. By default, all.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EntityRange {
    pub start: Option<Entity>,
    pub end: Option<Entity>,
}

impl EntityRange {
    /// Whether it has the entity that is spelt so. A name that is no integer comes before every integer.
    pub fn holds(&self, name: &str) -> bool {
        let is_before = |edge: &Entity| match edge {
            Entity::Text(edge) => name < edge.as_str(),
            Entity::Integer(edge) => name.parse().map_or(true, |number: i64| number < *edge),
        };
        !self.start.as_ref().is_some_and(is_before) && self.end.as_ref().is_none_or(is_before)
    }

    /// Whether it has any entity from `first` to `last`.
    pub fn meets(&self, first: &Entity, last: &Entity) -> bool {
        self.start.as_ref().is_none_or(|start| last >= start) && self.end.as_ref().is_none_or(|end| first < end)
    }
}

/// What a process sees of an archive in place of its latest commit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Excerpt {
    /// It may leave out streams, and segments that hold none of the `entities`.
    pub manifest: Manifest,
    /// The streams that are read only in part.
    pub entities: BTreeMap<String, EntityRange>,
    /// The [writer](crate::Commit::writer) that files are staged for. Without one, nothing can be written.
    pub writer: Option<String>,
}

impl Archive {
    /// The same files, as `excerpt` shows them.
    pub fn excerpt(&self, excerpt: Excerpt) -> Self {
        let mut archive = self.clone();
        archive.excerpt = Some(Arc::new(excerpt));
        archive
    }

    pub fn is_excerpt(&self) -> bool {
        self.excerpt.is_some()
    }

    /// The only entities of a stream to read, unless all are.
    pub fn entity_range(&self, stream: &str) -> Option<&EntityRange> {
        self.excerpt.as_ref()?.entities.get(stream)
    }
}

impl Excerpt {
    pub(crate) fn checked_writer(&self) -> Result<&str> {
        let refusal = || Error::invalid("this job only reads the archive").fix("make the change in one process");
        self.writer.as_deref().filter(|writer| file_names::is_id(writer)).ok_or_else(refusal)
    }
}

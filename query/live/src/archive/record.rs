//! A watch's named entry: its sources, its checkpoint, and the journal of its steps.

use markhive_archive::{Archive, OpenEntry};
use markhive_types::{Error, Result, quoted_list};
use serde::{Deserialize, Serialize};

use super::{Checkpoint, manifest};
use crate::run::Step;
use crate::saved;

pub(super) const PREFIX: &str = "watch/";
pub(super) const STATE: &str = "state";

/// The role of a part of the journal. They sort in order.
pub(super) fn journal_role(part: usize) -> String {
    format!("journal-{part:08}")
}

/// One source, and the rows of its stream that this watch stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Lane {
    pub stream: String,
    pub first_arrival: i64,
    pub rows: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename = "watch")]
pub(super) struct Details {
    pub sources: Vec<Lane>,
}

/// What one commit says of a watch.
pub struct Record {
    pub(super) name: String,
    pub lanes: Vec<Lane>,
    pub(super) open: OpenEntry,
}

impl Record {
    /// The records of the watches that have any of these streams as a source.
    pub fn all_of(archive: &Archive, streams: &[String]) -> Result<Vec<Self>> {
        let lanes = |details| Details::deserialize(details).map(|it| it.sources).map_err(|_| saved::damaged());
        let mut records = Vec::new();
        for (name, entry) in manifest(archive)?.entries.into_iter().filter(|(name, _)| name.starts_with(PREFIX)) {
            if lanes(entry.details)?.iter().any(|lane| streams.contains(&lane.stream))
                && let Some(open) = archive.entry(&name)?
            {
                records.push(Self { name, lanes: lanes(open.entry.details.clone())?, open });
            }
        }
        Ok(records)
    }

    /// The watch that these sources go on with. Each belongs to at most one.
    pub(super) fn of(archive: &Archive, streams: &[String]) -> Result<Option<Self>> {
        let mut records = Self::all_of(archive, streams)?;
        if let [one, other, ..] = &records[..] {
            let [one, other] = [one, other].map(|record| quoted_list(record.lanes.iter().map(|lane| &lane.stream)));
            return Err(Error::conflict(format!("one watch stores {one}, and another stores {other}"))
                .fix("watch them apart, or give the sources new names"));
        }
        Ok(records.pop())
    }

    pub fn checkpoint(&self) -> Result<Checkpoint> {
        saved::decode(&self.open.file(STATE)?)
    }

    pub(super) fn journal_parts(&self) -> usize {
        (0..).take_while(|&part| self.open.entry.files.contains_key(&journal_role(part))).count()
    }

    pub(super) fn journal_part(&self, part: usize) -> Result<Vec<Step>> {
        saved::decode(&self.open.file(&journal_role(part))?)
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = Result<Step>> {
        (0..self.journal_parts()).flat_map(|part| match self.journal_part(part) {
            Ok(steps) => steps.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }
}

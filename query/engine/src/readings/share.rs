//! Readings that are prepared a partition at a time, and what the partitions must first agree on.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use markhive_archive::Archive;
use markhive_types::{Context, Result};
use serde::{Deserialize, Serialize};

use super::coding::Coder;
use super::intake::Raw;
use super::prepared::PreparedRun;
use super::settings::Settings;
use super::{History, ReadingOptions, Source, Wanted, runs};
use crate::EventStream;
use crate::events::write::find_column;
use crate::input::Histogram;

/// How the readings stand to those of other partitions. By default there are no others.
#[derive(Default)]
pub(crate) struct Share<'a> {
    pub agreed: Option<&'a Agreed>,
    /// Set if the readings are only to be surveyed.
    pub findings: Option<&'a mut Findings>,
}

impl Share<'_> {
    pub fn is_whole(&self) -> bool {
        self.agreed.is_none() && self.findings.is_none()
    }
}

/// What some rows say of one column.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sighting {
    /// How many rows are in partitions that took a column of no stated type for numbers, and how many for symbols.
    pub rows_of_numbers: u64,
    pub rows_of_texts: u64,
    pub has_floats: bool,
    pub texts: BTreeSet<String>,
}

impl Sighting {
    pub fn is_of_numbers(&self) -> bool {
        self.rows_of_numbers > self.rows_of_texts
    }
}

/// What a survey of one partition found.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Findings {
    sightings: Vec<Sighting>,
    gaps: Histogram,
    longest_entity: u64,
}

impl Findings {
    pub(super) fn add_rows(&mut self, raw: &Raw, coders: &[Coder], history: History) -> Result<()> {
        self.sightings = coders.iter().map(|coder| coder.sighting(raw.log.len() as u64)).collect();
        self.longest_entity = raw.entities.iter().map(|&entity| raw.log.span(entity).len() as u64).max().unwrap_or(0);
        if !raw.is_on_grid {
            self.gaps = runs::measure(raw, history)?;
        }
        Ok(())
    }

    pub(super) fn add_runs(&mut self, runs: &[PreparedRun]) {
        let entities = runs.chunk_by(|a, b| a.entity_number == b.entity_number);
        self.longest_entity = entities.map(|own| own.iter().map(|run| run.steps).sum()).max().unwrap_or(0);
    }

    pub fn has_steps(&self) -> bool {
        self.longest_entity > 0
    }
}

/// All that one process would have learnt from the other partitions' rows.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Agreed {
    pub(super) sightings: Vec<Sighting>,
    pub(super) median_gap: Option<i64>,
    /// The most steps that one entity has.
    pub longest_entity: u64,
}

impl Agreed {
    pub fn of(all: Vec<Findings>) -> Self {
        let (mut agreed, mut gaps) = (Self::default(), Histogram::default());
        for findings in all {
            agreed.sightings.resize_with(agreed.sightings.len().max(findings.sightings.len()), Sighting::default);
            for (all, own) in agreed.sightings.iter_mut().zip(findings.sightings) {
                all.rows_of_numbers += own.rows_of_numbers;
                all.rows_of_texts += own.rows_of_texts;
                all.has_floats |= own.has_floats;
                all.texts.extend(own.texts);
            }
            gaps.merge(findings.gaps);
            agreed.longest_entity = agreed.longest_entity.max(findings.longest_entity);
        }
        Self { median_gap: gaps.median(), ..agreed }
    }

    /// Whether a partition took a column of symbols for numbers, and so must look again to list them.
    pub fn lacks_symbols(&self) -> bool {
        self.sightings.iter().any(|all| all.rows_of_numbers > 0 && !all.is_of_numbers())
    }
}

/// The stream of readings, if its own entities are those of the steps. Otherwise, why it cannot be divided.
pub(crate) fn divisible(
    archive: &Archive,
    from: &[PathBuf],
    wanted: Wanted,
    options: &ReadingOptions,
    context: &Context,
) -> Result<Result<Arc<EventStream>, &'static str>> {
    let Source::Stream(stream) = Source::find(archive, from, context)? else {
        return Ok(Err("the readings are not an event stream; ingest them first to divide the work"));
    };
    let (Settings { input, recipe }, shape) = (Settings::new(wanted, options, false)?, stream.shape());
    let usual = recipe.input.entity_column.and_then(|name| find_column(&shape.schema, &name));
    let entity = input.entity_column.map_or(usual.or(shape.entity), |name| find_column(&shape.schema, &name));
    Ok(match (shape.entity, shape.time) {
        (None, _) | (_, None) => Err("the stream of readings lacks an entity column or a time column"),
        _ if entity != shape.entity || input.entity_from.is_some() => {
            Err("the steps' entities are not the stream's own; ingest it with that entity column to divide the work")
        }
        _ => Ok(stream),
    })
}

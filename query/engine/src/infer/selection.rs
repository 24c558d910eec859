//! The `--since` and `--entity` that a stream was inferred with, which hold for its appends from an event stream.

use markhive_types::Result;
use markhive_types::time::Clock;

use super::InferOptions;
use crate::readings::ReadingOptions;
use crate::stream::{MarkovStream, Selection};

/// Which rows one `infer` reads.
pub(super) struct Selecting<'a> {
    pub options: ReadingOptions,
    /// Whether `--since` leaves out none of the rows that the stream was inferred from.
    pub reaches_start: bool,
    recorded: Option<&'a Selection>,
    is_from_stream: bool,
}

impl<'a> Selecting<'a> {
    pub fn new(options: &InferOptions, stored: Option<&'a MarkovStream>, is_from_stream: bool) -> Result<Self> {
        let mut options = options.reading_options();
        let recorded = stored.and_then(|stream| Some(&stream.details().inference.as_ref()?.selection));
        let mut reaches_start = false;
        if let Some((stream, recorded)) = stored.zip(recorded).filter(|_| is_from_stream) {
            if options.entities.is_empty() {
                options.entities.clone_from(&recorded.entities);
            }
            if let Some(start) = recorded.since {
                let since = options.since.get_or_insert_with(|| stream.clock().show(start));
                reaches_start = stream.clock().parse(since, "--since")? <= start;
            }
        }
        Ok(Self { options, reaches_start, recorded, is_from_stream })
    }

    /// What the stream is to record. An append never narrows it, so it always covers the stored steps.
    pub fn record(&self, clock: Clock) -> Result<Selection> {
        let since = self.options.since.as_deref().map(|text| clock.parse(text, "--since")).transpose()?;
        let entities = self.options.entities.clone();
        let Some(mut record) = self.recorded.cloned() else { return Ok(Selection { since, entities }) };
        if self.is_from_stream {
            record.since = record.since.min(since);
            if !record.entities.is_empty() {
                record.entities.extend(entities);
                record.entities.sort_unstable();
                record.entities.dedup();
            }
        }
        Ok(record)
    }
}

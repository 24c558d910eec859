//! Streams that are made from arrays in memory, and saved later.

use markhive_engine as engine;

use crate::{Archive, Arrays, Result, Stream, WriteOptions, Written};

impl Archive {
    /// Stores posteriors that are in memory as a Markov stream, by the rules of [`Self::import`].
    pub fn import_arrays(&self, stream: &str, arrays: &Arrays) -> Result<Written> {
        engine::import_arrays(&self.archive, stream, arrays, &self.context)
    }
}

impl Stream {
    /// Copies the stream into an archive, with its readings, groups and kind. An append adds its runs as new ones.
    pub fn save(&self, archive: &Archive, name: &str, options: &WriteOptions) -> Result<Written> {
        engine::copy(&self.stream, &archive.archive, name, options, &self.context)
    }
}

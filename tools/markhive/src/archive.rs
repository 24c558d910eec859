//! An archive, and the jobs that change it.

use std::path::Path;

use markhive_engine as engine;

use crate::{Compacted, Context, ImportOptions, InferOptions, Inferred, Result, Stream, StreamInfo, Verified, Written};

/// A directory of named streams. Any number of threads and processes may read and write it at once.
#[derive(Clone)]
pub struct Archive {
    archive: engine::Archive,
    context: Context,
}

impl Archive {
    /// The archive in a directory, which the first write creates.
    pub fn at(path: impl AsRef<Path>) -> Self {
        Self { archive: engine::Archive::at(path.as_ref()), context: Context::default() }
    }

    /// Runs its jobs with this memory budget, cancellation flag and observer.
    #[must_use]
    pub fn with_context(self, context: Context) -> Self {
        Self { context, ..self }
    }

    /// Stores another tool's posteriors as a Markov stream.
    pub fn import(&self, stream: &str, options: &ImportOptions) -> Result<Written> {
        engine::import(&self.archive, stream, options, &self.context)
    }

    /// Smooths readings with a hidden Markov model, and stores the result as a Markov stream.
    pub fn infer(&self, stream: &str, options: &InferOptions) -> Result<Inferred> {
        engine::infer(&self.archive, stream, options, &self.context)
    }

    /// Opens a stream as it is now. Later commits do not change what it answers.
    pub fn stream(&self, name: &str) -> Result<Stream> {
        Ok(Stream::new(engine::MarkovStream::open(&self.archive, name)?, self.context.clone()))
    }

    /// Describes one stream, or all.
    pub fn info(&self, stream: Option<&str>) -> Result<Vec<StreamInfo>> {
        engine::info(&self.archive, stream)
    }

    /// Checks every stored byte of one stream, or of all.
    pub fn verify(&self, stream: Option<&str>) -> Result<Verified> {
        engine::verify(&self.archive, stream, &self.context)
    }

    /// Merges the segments that appends leave, in one stream or in all.
    pub fn compact(&self, stream: Option<&str>) -> Result<Vec<Compacted>> {
        engine::compact(&self.archive, stream, &self.context)
    }

    /// Deletes a stream.
    pub fn drop_stream(&self, stream: &str) -> Result<()> {
        engine::drop_stream(&self.archive, stream)
    }
}

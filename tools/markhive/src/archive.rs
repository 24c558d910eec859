//! An archive, and the jobs that change it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use markhive_engine as engine;

use crate::{
    AnyStream, Compacted, Context, EventStream, FitOptions, FitReport, ImportOptions, InferBench, InferOptions,
    Inferred, IngestOptions, Ingested, Result, Stream, StreamInfo, Verified, Written,
};

/// A directory of named streams. Any number of threads and processes may read and write it at once.
#[derive(Clone)]
pub struct Archive {
    pub(crate) archive: engine::Archive,
    pub(crate) context: Context,
}

impl Archive {
    /// The archive in a directory, which the first write creates, or at `s3://BUCKET/PATH`.
    pub fn at(path: impl AsRef<Path>) -> Self {
        #[cfg(feature = "s3")]
        if let Some(address) = path.as_ref().to_str().filter(|path| path.starts_with(markhive_bucket::SCHEME)) {
            return Self::in_bucket(address, crate::BucketOptions::from_env());
        }
        Self { archive: engine::Archive::at(path.as_ref()), context: Context::default() }
    }

    /// A new archive with no directory, which lasts as long as its clones. Jobs spill to the temporary directory.
    pub fn in_memory() -> Self {
        Self { archive: engine::Archive::in_memory(), context: Context::default() }
    }

    /// Runs its jobs with this memory budget, cancellation flag and observer.
    #[must_use]
    pub fn with_context(self, context: Context) -> Self {
        Self { context, ..self }
    }

    /// The storage beneath it, for markhive's own crates.
    #[doc(hidden)]
    pub fn storage(&self) -> &engine::Archive {
        &self.archive
    }

    /// What its jobs run with.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Stores another tool's posteriors as a Markov stream.
    pub fn import(&self, stream: &str, options: &ImportOptions) -> Result<Written> {
        engine::import(&self.archive, stream, options, &self.context)
    }

    /// Fits a hidden Markov model to an event stream, given by name, or to files, and writes it as JSON.
    pub fn fit(&self, from: &[PathBuf], options: &FitOptions) -> Result<FitReport> {
        self.spare(Some(&options.out))?;
        engine::fit(&self.archive, from, options, &self.context)
    }

    /// As [`fit`](Self::fit), but gives the model too, and writes it only if `out` is not empty.
    pub fn fit_model(&self, from: &[PathBuf], options: &FitOptions) -> Result<(crate::Model, FitReport)> {
        self.spare(Some(&options.out))?;
        let (model, report) = engine::fit_model(&self.archive, from, options, &self.context)?;
        Ok((crate::Model::new(model, self.context.clone()), report))
    }

    /// Smooths or filters readings with a hidden Markov model, and stores the result as a Markov stream.
    pub fn infer(&self, stream: &str, options: &InferOptions) -> Result<Inferred> {
        engine::infer(&self.archive, stream, options, &self.context)
    }

    /// Reads what `infer` would, so that smoothing alone can be timed. It writes nothing.
    pub fn bench_infer(&self, options: &InferOptions) -> Result<InferBench> {
        InferBench::open(Some(&self.archive), options, &self.context)
    }

    /// Stores the rows of files as an event stream.
    pub fn ingest(&self, stream: &str, options: &IngestOptions) -> Result<Ingested> {
        self.spare(options.read.rejects.as_deref())?;
        engine::ingest(&self.archive, stream, options, &self.context)
    }

    /// A SQL session whose tables are this archive's streams. `Session::new(None, ..)` gives one for files alone.
    ///
    /// ```
    /// use markhive::arrow::{array::AsArray, datatypes::Float64Type};
    /// use markhive::{Archive, IngestOptions};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let file = folder.path().join("water.csv");
    /// std::fs::write(&file, "time,litres\n2026-03-02 07:00,1.5\n2026-03-02 07:05,6.0")?;
    /// let archive = Archive::at(folder.path().join("home.hive"));
    /// archive.ingest("water", &IngestOptions { files: vec![file], ..IngestOptions::default() })?;
    ///
    /// let rows = archive.sql()?.query("SELECT sum(litres) AS total FROM water")?.into_batch()?;
    /// assert_eq!(rows["total"].as_primitive::<Float64Type>().values(), &[7.5]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[cfg(feature = "sql")]
    pub fn sql(&self) -> Result<crate::Session> {
        crate::Session::new(Some(self.archive.clone()), &self.context)
    }

    /// Opens a Markov stream as it is now. Later commits do not change what it answers.
    pub fn stream(&self, name: &str) -> Result<Stream> {
        Ok(Stream::new(Arc::new(engine::MarkovStream::open(&self.archive, name)?), self.context.clone()))
    }

    /// The same, but gives `earlier` back if that is this stream and no commit has changed it, which is quicker.
    pub fn reopen(&self, name: &str, earlier: Option<Stream>) -> Result<Stream> {
        match earlier {
            Some(open) if open.stream.name() == name && open.stream.is_latest(&self.archive)? => {
                Ok(open.with_context(self.context.clone()))
            }
            _ => self.stream(name),
        }
    }

    /// Opens an event stream in the same way.
    pub fn events(&self, name: &str) -> Result<EventStream> {
        Ok(EventStream::new(Arc::new(engine::EventStream::open(&self.archive, name)?), self.context.clone()))
    }

    /// Opens a stream of whichever kind it is.
    pub fn any_stream(&self, name: &str) -> Result<AnyStream> {
        Ok(match engine::AnyStream::open(&self.archive, name)? {
            engine::AnyStream::Markov(stream) => AnyStream::Markov(Stream::new(stream, self.context.clone())),
            engine::AnyStream::Events(stream) => AnyStream::Events(EventStream::new(stream, self.context.clone())),
        })
    }

    /// The streams' names, in order.
    pub fn stream_names(&self) -> Result<Vec<String>> {
        Ok(self.archive.manifest()?.streams.into_keys().collect())
    }

    /// Describes one stream, or all.
    pub fn info(&self, stream: Option<&str>) -> Result<Vec<StreamInfo>> {
        engine::info(&self.archive, stream)
    }

    /// The paths of the Parquet files that hold an event stream now. A later write may replace any of them.
    pub fn segment_files(&self, stream: &str) -> Result<Vec<String>> {
        engine::segment_files(&self.archive, stream)
    }

    /// Checks every stored byte of one stream, or of all.
    pub fn verify(&self, stream: Option<&str>) -> Result<Verified> {
        engine::verify(&self.archive, stream, &self.context)
    }

    /// Merges the segments that appends leave, in one stream or in all.
    pub fn compact(&self, stream: Option<&str>) -> Result<Vec<Compacted>> {
        engine::compact(&self.archive, stream, &self.context)
    }

    /// As [`compact`](Self::compact), but also converts the layout, compresses, or writes a lossy stream.
    ///
    /// ```
    /// use markhive::{Archive, CompactOptions, CorrelationSource, ImportOptions, MatchOptions};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let file = folder.path().join("m.csv");
    /// std::fs::write(&file, "time,hall,office\n1,0.5,0.5\n2,0.3,0.7")?;
    /// let archive = Archive::at(folder.path().join("lab.hive"));
    /// let correlations = Some(CorrelationSource::Independent);
    /// archive.import("rooms", &ImportOptions { marginals: vec![file], correlations, ..Default::default() })?;
    ///
    /// archive.compact_with(Some("rooms"), &CompactOptions { epsilon: Some(0.001), ..Default::default() })?;
    /// let rows = archive.stream("rooms_lossy")?.matches("hall office", &MatchOptions::default())?.into_batch()?;
    /// assert!(rows.column_by_name("upper").is_some());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn compact_with(&self, stream: Option<&str>, options: &crate::CompactOptions) -> Result<Vec<Compacted>> {
        engine::compact_with(&self.archive, stream, options, &self.context)
    }

    /// Deletes a stream.
    pub fn drop_stream(&self, stream: &str) -> Result<()> {
        engine::drop_stream(&self.archive, stream)
    }
}

//! An embedded archive and query engine for Markovian streams: what an HMM or a classifier believes at each step,
//! with the correlations between steps. It answers "when did X then Y happen?" with exact probabilities.
//!
//! ```
//! use markhive::arrow::{array::AsArray, datatypes::Float64Type};
//! use markhive::{Archive, CorrelationSource, ImportOptions, MatchOptions};
//!
//! # let folder = tempfile::tempdir()?;
//! # let (marginals, transitions) = (folder.path().join("m.csv"), folder.path().join("t.csv"));
//! std::fs::write(&marginals, "entity,time,hall,office\nbob,1,0.5,0.5\nbob,2,0.3,0.7")?;
//! std::fs::write(
//!     &transitions,
//!     "entity,time,from,to,p\nbob,2,hall,hall,0.6\nbob,2,hall,office,0.4\nbob,2,office,office,1",
//! )?;
//!
//! let archive = Archive::at(folder.path().join("lab.hive"));
//! let options = ImportOptions {
//!     marginals: vec![marginals],
//!     correlations: Some(CorrelationSource::Transitions(vec![transitions])),
//!     ..ImportOptions::default()
//! };
//! archive.import("rooms", &options)?;
//!
//! let rows = archive.stream("rooms")?.matches("hall office", &MatchOptions::default())?.into_batch()?;
//! assert_eq!(rows["p"].as_primitive::<Float64Type>().values(), &[0.2]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Ordinary rows go into event streams, with [`Archive::ingest`]. [`Archive::fit`] fits a hidden Markov model to them,
//! and [`Archive::infer`] turns them into a Markov stream. With the `sql` feature, which is on by default,
//! `Archive::sql` queries streams of both kinds as tables, and `Rules` runs standing queries over rows as they come.
//!
//! [`ClusterFiles`] and [`cluster_table`] cluster any table of numbers, as [`ClusterOptions`] say.

#![warn(missing_docs)]

mod archive;
mod arrays;
mod bucket;
mod events;
#[cfg(feature = "sql")]
mod explore;
mod export;
#[cfg(feature = "sql")]
mod filling;
pub mod messages;
mod model;
#[cfg(feature = "sql")]
pub mod partition;
mod stream;
#[cfg(feature = "sql")]
mod views;
#[cfg(feature = "sql")]
mod watch;

pub use archive::Archive;
pub use arrow;
pub use bucket::CopyOptions;
pub use events::EventStream;
pub use export::{ExportOptions, spare_archive, write_rows};
#[cfg(feature = "s3")]
pub use markhive_bucket::BucketOptions;
#[cfg(feature = "sql")]
pub use markhive_engine::views::{Formula, Interpolation, Pieces, Term, ViewDefinition, ViewModel};
pub use markhive_engine::{
    ArrayCorrelations, Arrays, Compacted, CorrelationSource, Correlations, Covariance, EmissionType, Explanation,
    FitOptions, FitReport, GapRule, Gather, Gathered, Group, ImportOptions, InferBench, InferOptions, Inferred,
    IngestOptions, Ingested, InputOptions, Layout, MatchOptions, Method, Observed, Per, PivotAs, Plan, ReadingOptions,
    Recipe, RecordedInput, Report, Rows, Scope, StreamInfo, SummaryOptions, Unlabelled, Verified, Weights, WriteMode,
    WriteOptions, Written, info_rows,
};
pub use markhive_engine::{
    ClusterBench, ClusterCount, ClusterFiles, ClusterOptions, Distance, Init, Missing, cluster_table,
};
pub use markhive_engine::{Column, ExploreOptions, Sequences};
pub use markhive_engine::{CompactOptions, Loss, Rounding, TimelineOptions};
pub use markhive_engine::{Copied, Traffic};
pub use markhive_files::{ColumnType, Format, ReadOptions, TimeColumn, write, write_file, write_text_file};
pub use markhive_files::{write_for_spreadsheets, write_json_arrays};
#[cfg(feature = "sql")]
pub use markhive_live::{Pace, Results, Source, SourceOptions, WatchOptions, Watched};
#[cfg(feature = "sql")]
pub use markhive_sql::{Session, Statement, is_complete, statements};
#[doc(hidden)]
pub use markhive_types::suggestion;
pub use markhive_types::time::{Duration, Tz, parse_zone};
pub use markhive_types::{Context, Error, ErrorKind, IoContext, Mark, Observer, Place, Result, limits, parse_memory};
pub use model::Model;
#[doc(hidden)]
pub use stream::REPORTS;
pub use stream::{AnyStream, Stream};
#[cfg(feature = "sql")]
pub use watch::Rules;

//! Each markhive job, written once: typed options, a snapshot and a [`Context`](markhive_types::Context) go in, and
//! Arrow batches or a commit come out.

mod best_path;
mod columns;
mod export;
mod import;
mod infer;
mod input;
mod matching;
mod rows;
mod stream;
mod upkeep;
mod write;

pub use best_path::best_path;
pub use export::{marginals, transitions};
pub use import::{CorrelationSource, ImportOptions, Weights, import};
pub use infer::{InferOptions, Inferred, infer};
pub use input::{GapRule, InputOptions};
pub use markhive_archive::Archive;
pub use matching::{Explanation, MatchOptions, Per, Plan, matches};
pub use rows::Rows;
pub use stream::MarkovStream;
pub use upkeep::{Compacted, StreamInfo, Verified, compact, drop_stream, info, info_rows, verify};
pub use write::{Correlations, Group, Layout, MaxGap, WriteMode, WriteOptions, Written};

//! Hidden Markov models: reading and fitting one, and turning readings into the steps of a Markov stream.

mod column;
mod emissions;
mod filter;
mod fit;
mod json;
mod logs;
mod model;
mod particles;
mod run;
mod sequences;
mod smooth;
mod viterbi;

pub use column::{Column, is_missing};
pub use emissions::{Covariance, EmissionType};
pub use filter::{Alarm, Alert, Belief, Impossible, Trigger, Watched, Workspace, filter, filter_bytes};
pub use fit::{Fit, FitMethod, Fitted, Fitter, Parts, Request, Settings, Training};
pub use model::Model;
pub use particles::particles;
pub use run::{Cancellable, PassError, Readings, Run};
pub use sequences::Sequences;
pub use smooth::{Counts, Smoothed, Smoother, expect, smooth, unchanged_steps};

//! Composite events, as in Snoop, over occurrences that span intervals.
//!
//! An [`Event`] is a tree of operators. A [`Detector`] takes what occurs for one key at one [`Moment`], and gives the
//! occurrences of the whole that this completes. It never sees a value: a row is a number, and a condition between
//! rows goes through [`Tests`].

mod any;
mod detector;
mod event;
mod occurrence;
mod step;
mod window;

pub use detector::{Detector, Saved};
pub use event::{Closer, Event, Inside, Node, Operator, Policy};
pub use occurrence::{Moment, Occurrence, Part};
pub use step::Tests;

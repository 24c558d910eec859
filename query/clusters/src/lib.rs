//! k-means, k-medoids and their scores. Every result is the same on any number of threads.

mod clusters;
mod matrix;
mod means;
mod medoids;
mod memory;
mod metric;
mod pairs;
mod points;
mod scores;
mod search;
mod seeding;
mod silhouette;

pub use clusters::{Centres, Clusters};
pub use metric::Metric;
pub use points::{Axis, Points, Precision};
pub use scores::Scores;
pub use search::{Search, Start, k_means};
pub use seeding::spread_sample;

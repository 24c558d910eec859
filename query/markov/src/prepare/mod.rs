//! The making of steps, from whatever is known about their correlations.
//!
//! Every list of states or moves here is sparse and in order of state.

mod detour;
mod estimator;
mod factored;
mod follower;
mod product;
mod scaling;
mod state_values;
mod state_vector;

use markhive_types::chain::StateId;

pub use estimator::MatrixEstimator;
pub use follower::{Follower, LEAST_WEIGHT, MissingRow, OPEN_HORIZON, negligible_flow};
pub use product::{Product, Transition};
pub use state_values::StateValues;
pub use state_vector::{LANES, Lanes, StateVector, zip_lanes};

/// The state on which two marginals differ most, and by how much.
pub fn largest_difference(a: &[(StateId, f64)], b: &[(StateId, f64)]) -> (StateId, f64) {
    let differences = side_by_side(a, b).map(|(state, p, q)| (state, (p - q).abs()));
    differences.reduce(|largest, next| if next.1 > largest.1 { next } else { largest }).unwrap_or_default()
}

/// Each state of either list, with its value in both.
pub(crate) fn side_by_side<'a>(
    a: &'a [(StateId, f64)],
    b: &'a [(StateId, f64)],
) -> impl Iterator<Item = (StateId, f64, f64)> {
    let (mut a, mut b) = (a.iter().peekable(), b.iter().peekable());
    std::iter::from_fn(move || {
        let state = a.peek().into_iter().chain(b.peek()).map(|entry| entry.0).min()?;
        let [p, q] = [&mut a, &mut b].map(|list| list.next_if(|entry| entry.0 == state).map_or(0.0, |entry| entry.1));
        Some((state, p, q))
    })
}

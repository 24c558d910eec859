//! How far back new readings change a smoothed run.

use markhive_markov::StateVector;

use super::sparse::explain;
use super::weigher::{Scale, Stop, Weigher};
use crate::{Model, PassError, Run};

/// How far the logs of two sets of weights may be from a constant apart.
const TOLERANCE: f64 = 1e-9;

/// How many steps have the same distribution in both runs, which share their first `common` readings.
///
/// Where a step's weights are proportional in both, so are all earlier ones. The runs are read back only that far.
pub fn unchanged_steps(model: &Model, old: &dyn Run, new: &dyn Run, common: usize) -> Result<usize, PassError> {
    let search = |scale| -> Result<usize, Stop> {
        let mut weighers = [old, new].map(|run| Weigher::new(model, run, scale));
        for (weigher, run) in weighers.iter_mut().zip([old, new]) {
            (common..run.steps()).rev().try_for_each(|step| weigher.step_back(step).map(drop))?;
        }
        for step in (0..common).rev() {
            weighers.iter_mut().try_for_each(|weigher| weigher.step_back(step).map(drop))?;
            if are_proportional(&weighers[0].weights, &weighers[1].weights, scale) {
                return Ok(step + 1);
            }
        }
        Ok(0)
    };
    Scale::either(search).map_err(|stop| explain(model, new, None, stop))
}

/// Both are scaled by their largest weight, so to be proportional is to be equal.
fn are_proportional(a: &StateVector, b: &StateVector, scale: Scale) -> bool {
    let is_near = |(state, weight)| (scale.log(weight) - scale.log(b.get(state))).abs() <= TOLERANCE;
    a.entries().all(is_near) && a.entries().count() == b.entries().count()
}

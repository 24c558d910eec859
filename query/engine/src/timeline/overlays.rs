//! What is drawn over the probabilities: a pattern's peaks, and the best path.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use arrow::array::AsArray;
use arrow::compute::{cast, nullif};
use arrow::datatypes::{DataType, Float64Type, Int64Type, UInt32Type};
use markhive_types::{Error, Result};

use super::points::Points;
use crate::columns::{self, Column};
use crate::{Explanation, Rows};

/// `matches` are those of the points' steps, in order.
pub fn peaks(points: &Points, matches: Rows, plan: &Explanation) -> Result<Vec<Column>> {
    let (mut peaks, mut point) = (vec![(0, 0.0); points.list.len()], 0);
    for batch in matches {
        let batch = batch?;
        let times = cast(&batch["time"], &DataType::Int64).map_err(Error::invalid)?;
        let (times, p) = (times.as_primitive::<Int64Type>(), batch["p"].as_primitive::<Float64Type>());
        for (&time, &p) in times.values().iter().zip(p.values()) {
            while points.list.get(point + 1).is_some_and(|next| next.times.start <= time) {
                point += 1;
            }
            if p > peaks[point].1 {
                peaks[point] = (time, p);
            }
        }
    }
    let (field, times) = columns::time_column("time", peaks.iter().map(|peak| peak.0), points.stream.clock());
    let times = nullif(&times, &peaks.iter().map(|peak| Some(peak.1 == 0.0)).collect()).map_err(Error::invalid)?;
    let skipped = points
        .list
        .iter()
        .map(|point| 1.0 - plan.candidates_among(point.positions.clone()) as f64 / point.steps() as f64);
    let mut all = points.columns(0..peaks.len());
    all.push((field.with_nullable(true), times));
    all.push(columns::number_column("p", peaks.iter().map(|peak| peak.1)));
    all.push(columns::number_column("skipped", skipped));
    Ok(all)
}

/// `path` has a row for each of the points' steps. Of equally common states, the earlier is taken.
pub fn commonest_states(points: &Points, path: Rows) -> Result<Vec<Column>> {
    let (mut commonest, mut counts, mut counted) = (Vec::new(), BTreeMap::<u32, u64>::new(), 0);
    for batch in path {
        let batch = batch?;
        let mut states = &batch["state"].as_dictionary::<UInt32Type>().keys().values()[..];
        while !states.is_empty() {
            let wanted = points.list[commonest.len()].steps() - counted;
            let (own, later) = states.split_at(states.len().min(wanted as usize));
            own.chunk_by(u32::eq).for_each(|stay| *counts.entry(stay[0]).or_default() += stay.len() as u64);
            (counted, states) = (counted + own.len() as u64, later);
            if own.len() as u64 == wanted {
                commonest.extend(counts.iter().min_by_key(|&(_, &count)| Reverse(count)).map(|(&state, _)| state));
                (counts, counted) = Default::default();
            }
        }
    }
    let names = points.stream.states().list();
    let mut all = points.columns(0..commonest.len());
    all.push(columns::few_names("state", commonest.iter().map(|&state| Some(names[state as usize].as_str()))));
    Ok(all)
}

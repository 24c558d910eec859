//! `summary`: each state's time, bouts and first arrival.

use std::sync::{Arc, Once};

use arrow::array::{ArrayRef, Float64Array, Int64Array};
use arrow::datatypes::{DataType, Field};
use markhive_markov::{Estimate, Figures, Occupancy};
use markhive_types::{Context, Result};

use super::SummaryOptions;
use super::output::rounded;
use super::survey::{Survey, Task};
use super::unit::Unit;
use crate::narrowing::Narrowing;
use crate::{MarkovStream, Rows, columns};

/// `entity,start,end,state`, and then the figures that [`fields`] lists.
pub(crate) fn summary(
    stream: &Arc<MarkovStream>,
    options: &SummaryOptions,
    narrowing: Narrowing,
    context: &Context,
) -> Result<Rows> {
    let survey = Survey::new(stream, options, narrowing, context)?;
    let (sets, unit, uneven) = (survey.sets.clone(), survey.unit, Once::new());
    let find = move |task: Task| {
        let rows: Vec<_> =
            task.watch::<Occupancy, _>(unit, "the summary of so long a bucket", |figures| figures)?.collect();
        let lacks_interval = |estimate: Estimate| estimate.interval.is_none();
        if rows.iter().any(|(_, found)| lacks_interval(found.time) || found.arrival.is_some_and(lacks_interval)) {
            let notice = "the steps are uneven, so some intervals are left empty; --unit step gives them, in steps";
            uneven.call_once(|| task.context.notice(notice));
        }
        Ok(rows)
    };
    Ok(survey.rows(fields(), find, move |rows| {
        let states = columns::names(rows.iter().map(|(set, _)| *set).collect(), &sets.names);
        [states].into_iter().chain(arrays(rows, unit)).collect()
    }))
}

fn fields() -> [Field; 12] {
    let optional = |name| columns::number_field(name).with_nullable(true);
    [
        columns::name_field("state"),
        columns::number_field("time"),
        optional("time_low"),
        optional("time_high"),
        columns::number_field("bouts"),
        Field::new("bouts_low", DataType::Int64, false),
        Field::new("bouts_high", DataType::Int64, false),
        optional("mean_bout"),
        columns::number_field("p_arrival"),
        optional("arrival"),
        optional("arrival_low"),
        optional("arrival_high"),
    ]
}

fn arrays(rows: &[&(u32, Figures)], unit: Unit) -> [ArrayRef; 11] {
    let all = || rows.iter().map(|(_, found)| found);
    let numbers = |of: &dyn Fn(&Figures) -> Option<f64>| Arc::new(all().map(of).collect::<Float64Array>()) as ArrayRef;
    let bouts = |end: usize| Arc::new(Int64Array::from_iter_values(all().map(|found| found.bout_interval[end])));
    let mean = |time: f64| rounded(unit.measure(time));
    let bound = |time: Estimate, end: usize| Some(unit.measure(time.interval?[end]));
    let arrival = |found: &Figures| found.arrival.filter(|_| rounded(found.p_arrival) > 0.0);
    [
        numbers(&|found| Some(mean(found.time.mean))),
        numbers(&|found| bound(found.time, 0)),
        numbers(&|found| bound(found.time, 1)),
        numbers(&|found| Some(rounded(found.bouts))),
        bouts(0),
        bouts(1),
        numbers(&|found| (rounded(found.bouts) > 0.0).then(|| mean(found.time.mean / found.bouts))),
        numbers(&|found| Some(rounded(found.p_arrival).min(1.0))),
        numbers(&|found| Some(mean(arrival(found)?.mean))),
        numbers(&|found| bound(arrival(found)?, 0)),
        numbers(&|found| bound(arrival(found)?, 1)),
    ]
}

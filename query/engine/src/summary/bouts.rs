//! `bouts` and `longest_bout`: a value for each length of bout.

use std::sync::Arc;

use arrow::array::Int64Array;
use arrow::datatypes::{DataType, Field};
use markhive_markov::{BoutLengths, Distribution, LongestBout, Watch, Watcher};
use markhive_types::{Context, Result};

use super::SummaryOptions;
use super::output::rounded;
use super::survey::{Survey, Task};
use super::unit::Unit;
use crate::narrowing::Narrowing;
use crate::{MarkovStream, Rows, columns};

/// `entity,start,end,state,length,expected`: the expected number of bouts of each length, in steps.
pub(crate) fn bouts(
    stream: &Arc<MarkovStream>,
    options: &SummaryOptions,
    narrowing: Narrowing,
    context: &Context,
) -> Result<Rows> {
    options.refuse_clock("bouts")?;
    Ok(by_length(Survey::new(stream, options, narrowing, context)?, "expected", BoutLengths::finish))
}

/// `entity,start,end,state,length,p`: the distribution of the longest bout's length, in steps.
pub(crate) fn longest_bout(
    stream: &Arc<MarkovStream>,
    options: &SummaryOptions,
    narrowing: Narrowing,
    context: &Context,
) -> Result<Rows> {
    options.refuse_clock("longest_bout")?;
    Ok(by_length(Survey::new(stream, options, narrowing, context)?, "p", LongestBout::finish))
}

fn by_length<W: Watcher + 'static>(survey: Survey, value: &str, finish: fn(W) -> Distribution) -> Rows {
    let sets = survey.sets.clone();
    let fields =
        [columns::name_field("state"), Field::new("length", DataType::Int64, false), columns::number_field(value)];
    let find = move |task: Task| {
        let mut rows = Vec::new();
        for (set, lengths) in task.watch::<Watch<W>, _>(Unit::Step, "following bouts that may be so long", finish)? {
            rows.extend(lengths.rows().map(|(length, value)| (set, length, rounded(value))));
        }
        Ok(rows)
    };
    survey.rows(fields, find, move |rows| {
        vec![
            columns::names(rows.iter().map(|row| row.0).collect(), &sets.names),
            Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.1))),
            columns::numbers(rows.iter().map(|row| row.2).collect()),
        ]
    })
}

//! Chooses the job that gives what a pattern query asks for.

use std::sync::Arc;

use markhive_types::{Context, Result};

use super::across::{across, per_entity};
use super::{Explanation, MatchOptions, Report, Selection, bounded, indexed_matches};
use crate::join::{self, Join};
use crate::narrowing::Narrowing;
use crate::subject::Solo;
use crate::{MarkovStream, Rows};

/// Plans a pattern query. [`Report`] lists its columns.
pub fn matches(
    stream: &Arc<MarkovStream>,
    pattern: &str,
    options: &MatchOptions,
    context: &Context,
) -> Result<(Rows, Explanation)> {
    narrowed_matches(stream, pattern, options, Narrowing::default(), context)
}

pub(crate) fn narrowed_matches(
    stream: &Arc<MarkovStream>,
    pattern: &str,
    options: &MatchOptions,
    mut narrowing: Narrowing,
    context: &Context,
) -> Result<(Rows, Explanation)> {
    options.checked_min_p()?;
    options.buckets(stream.clock())?;
    narrowing.period = narrowing.period.within(options.period(stream.clock())?);
    if bounded::has_bounds(stream, options) {
        return bounded::matches(stream, pattern, options, &narrowing, context);
    }
    stream.begin_reading(context);
    match options.report {
        _ if options.samples.is_some() => crate::sampling::estimate(stream, pattern, options, narrowing, context),
        Report::Across => {
            let (rows, explanation) = of_all_entities(stream, pattern, options, narrowing, context)?;
            Ok((across(rows, stream.clock(), options, context)?, explanation))
        }
        Report::Pairs => join::pairs(stream, pattern, options, &narrowing, context),
        _ => of_each_entity(stream, pattern, options, narrowing, context),
    }
}

/// The rows that `--across` adds up: every entity's `p_any` in every bucket, unrounded.
pub(crate) fn chances(
    stream: &Arc<MarkovStream>,
    pattern: &str,
    options: &MatchOptions,
    mut narrowing: Narrowing,
    context: &Context,
) -> Result<(Rows, Explanation)> {
    narrowing.period = narrowing.period.within(options.period(stream.clock())?);
    stream.begin_reading(context);
    of_all_entities(stream, pattern, options, narrowing, context)
}

fn of_all_entities(
    stream: &Arc<MarkovStream>,
    pattern: &str,
    options: &MatchOptions,
    mut narrowing: Narrowing,
    context: &Context,
) -> Result<(Rows, Explanation)> {
    join::refuse_shared_partners(stream, &options.joins)?;
    narrowing.keeps_digits = true;
    // It keeps its report, so that a refusal names the option that was given.
    let each = MatchOptions { report: Report::Across, ..per_entity(options) };
    of_each_entity(stream, pattern, &each, narrowing, context)
}

fn of_each_entity(
    stream: &Arc<MarkovStream>,
    pattern: &str,
    options: &MatchOptions,
    narrowing: Narrowing,
    context: &Context,
) -> Result<(Rows, Explanation)> {
    match options.report {
        _ if !options.joins.is_empty() => {
            let (join, selection) = Join::plan(stream, pattern, options, &narrowing, context)?;
            if matches!(options.report, Report::Counts | Report::First) {
                return super::tallied(join, selection, options, context);
            }
            let (explanation, min_p) = (join.explain(&selection), options.checked_min_p()?.max(narrowing.min_p));
            Ok((join::rows(join, selection, options, min_p)?, explanation))
        }
        Report::Counts | Report::First => {
            let solo = Solo::new(stream.clone(), super::parse(stream, pattern, options)?);
            super::tallied(Arc::new(solo), Selection::new(stream, &options.entities, &narrowing)?, options, context)
        }
        _ => indexed_matches(stream, pattern, options, narrowing, context),
    }
}

//! The `timeline` job: one entity's steps, boiled down to as many points as a plot has room for.

mod extents;
mod means;
mod overlays;
mod points;

use std::sync::Arc;

use arrow::array::Array;
use markhive_types::limits::TIMELINE_POINTS;
use markhive_types::{Context, Error, Result, quoted_list};

use crate::matching::no_entity;
use crate::narrowing::{Narrowing, Period};
use crate::{Explanation, Group, MarkovStream, MatchOptions, Rows, Scope, columns};
pub use extents::entity_extents;
use points::Points;

const USUAL_POINTS: usize = 1000;

/// What to plot of one entity. Times are text, since their meaning depends on the stream.
#[derive(Clone, Debug, Default)]
pub struct TimelineOptions {
    /// It may be left out if the stream has only one.
    pub entity: Option<String>,
    /// Only the step that is under way at this time, and later ones.
    pub since: Option<String>,
    /// Only steps before this time.
    pub until: Option<String>,
    /// The most points. The default is 1,000.
    pub points: Option<usize>,
    /// Name only so many states, the likeliest. The others are summed under a null.
    pub top: Option<usize>,
    /// In place of the states, give this pattern's largest `p` at each point.
    pub pattern: Option<String>,
    /// A smaller `p` counts as 0. The default is 0.01.
    pub min_p: Option<f64>,
    /// Groups of states for the pattern, beside those stored with the stream.
    pub groups: Vec<Group>,
    /// In place of the states' probabilities, give the best path's commonest state at each point.
    pub best_path: bool,
}

impl TimelineOptions {
    fn check(&self) -> Result<()> {
        let has_pattern = self.pattern.is_some();
        let (cause, fix) = match self.points {
            Some(points) if points > TIMELINE_POINTS => {
                let cause = format!("--points is {points}, and the limit is {TIMELINE_POINTS}");
                return Err(Error::limit(cause).fix("for every step, use export or match"));
            }
            Some(0) => ("--points is 0", "give 1 or more"),
            _ if has_pattern && self.best_path => ("--pattern cannot be used with --best-path", "give only one"),
            _ if self.top.is_some() && (has_pattern || self.best_path) => {
                ("--top applies only to the states' probabilities", "leave it out")
            }
            _ if !has_pattern && (self.min_p.is_some() || !self.groups.is_empty()) => {
                ("--min-p and --group apply only with --pattern", "leave them out")
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(cause).fix(fix))
    }

    fn entity(&self, stream: &MarkovStream) -> Result<usize> {
        let names = stream.entities();
        match &self.entity {
            Some(name) => {
                stream.find_entity(name).ok_or_else(|| no_entity(stream.name(), name, names.iter().flatten()))
            }
            None if names.len() == 1 => Ok(0),
            None => Err(Error::invalid(format!("stream `{}` has {} entities", stream.name(), names.len()))
                .fix(format!("choose one with --entity, such as {}", quoted_list(names.iter().flatten().take(3))))),
        }
    }
}

/// `entity,start,end` for each point, and then `state,p`; or `time,p,skipped` for a pattern, with its plan; or `state`
/// for the best path.
pub fn timeline(
    stream: &Arc<MarkovStream>,
    options: &TimelineOptions,
    context: &Context,
) -> Result<(Rows, Option<Explanation>)> {
    options.check()?;
    let entity = options.entity(stream)?;
    let (since, until) = (options.since.clone(), options.until.clone());
    let period = Period::parse(since.as_deref(), until.as_deref(), stream.clock())?;
    let points = Points::cut(stream, entity, period, options.points.unwrap_or(USUAL_POINTS))?;
    // The overlays must begin with the same step.
    let since = points.list.first().map(|first| stream.clock().show(first.times.start)).or(since);
    let entities = vec![stream.entities().value(entity).to_owned()];
    let (columns, plan) = if let Some(pattern) = &options.pattern {
        let (min_p, groups) = (options.min_p, options.groups.clone());
        let options = MatchOptions { entities, since, until, min_p, groups, ..MatchOptions::default() };
        let (matches, plan) = crate::matches(stream, pattern, &options, context)?;
        (overlays::peaks(&points, matches, &plan)?, Some(plan))
    } else if options.best_path {
        let scope = Scope { entities, since, until };
        let path = crate::best_path::best_path_in(stream, &scope, Narrowing::default(), context)?;
        (overlays::commonest_states(&points, path)?, None)
    } else {
        (means::means(&points, options.top, context)?, None)
    };
    Ok((columns::table(columns), plan))
}

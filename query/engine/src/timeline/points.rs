//! Cuts an entity's steps into a plot's points.

use std::ops::Range;

use markhive_types::Result;
use markhive_types::chain::BLOCK;

use crate::MarkovStream;
use crate::columns::{self, Column};
use crate::narrowing::Period;
use crate::stream::{FINEST, stretch_lengths};

/// An edge moves to that of a stored stretch, if a point is at least so many of those long. The lowest level needs only one.
const STRETCHES_IN_A_POINT: u64 = 4;

/// Consecutive steps that are drawn as one.
pub struct Point {
    /// Never empty.
    pub positions: Range<u64>,
    /// From the first step's start to the last one's end.
    pub times: Range<i64>,
}

impl Point {
    pub fn steps(&self) -> u64 {
        self.positions.end - self.positions.start
    }
}

pub struct Points<'a> {
    pub stream: &'a MarkovStream,
    entity: usize,
    pub list: Vec<Point>,
}

impl<'a> Points<'a> {
    /// A point for each step if they are few enough, and otherwise for about equal lengths of time.
    pub fn cut(stream: &'a MarkovStream, entity: usize, period: Period, most: usize) -> Result<Self> {
        let all = stream.entity_steps(entity);
        let at = |time: Option<i64>, or| time.map_or(Ok(or), |time| stream.first_at_or_after(all.clone(), time));
        let mut steps = at(period.since, all.start)?..at(period.until, all.end)?;
        // A step that is under way when the period begins shows in it too.
        if let Some(since) = period.since.filter(|_| steps.start > all.start && period.since != period.until)
            && end_of_step(stream, steps.start - 1)? > since
        {
            steps.start -= 1;
        }
        let edges = match steps.end - steps.start <= most as u64 {
            true => (steps.start..=steps.end).collect(),
            false => even_edges(stream, steps, period, most)?,
        };
        let point = |ends: &[u64]| {
            let times = stream.time_at(ends[0])?..end_of_step(stream, ends[1] - 1)?;
            Ok(Point { positions: ends[0]..ends[1], times })
        };
        Ok(Self { stream, entity, list: edges.windows(2).map(point).collect::<Result<_>>()? })
    }

    /// `entity,start,end` for rows that each belong to one of the points.
    pub fn columns(&self, rows: impl Iterator<Item = usize> + Clone) -> Vec<Column> {
        let (name, clock) = (self.stream.entities().value(self.entity), self.stream.clock());
        vec![
            columns::few_names("entity", rows.clone().map(|_| Some(name))),
            columns::time_column("start", rows.clone().map(|point| self.list[point].times.start), clock),
            columns::time_column("end", rows.map(|point| self.list[point].times.end), clock),
        ]
    }
}

fn end_of_step(stream: &MarkovStream, position: u64) -> Result<i64> {
    if position + 1 < stream.run_at(position).end {
        return stream.time_at(position + 1);
    }
    let time = stream.time_at(position)?;
    Ok(time.saturating_add(stream.last_step_duration(position, time)?))
}

/// The positions at which points start, and the last one's end.
fn even_edges(stream: &MarkovStream, steps: Range<u64>, period: Period, most: usize) -> Result<Vec<u64>> {
    let since = i128::from(period.since.map_or_else(|| stream.time_at(steps.start), Ok)?);
    let until = i128::from(period.until.map_or_else(|| end_of_step(stream, steps.end - 1), Ok)?);
    let time = |edge: usize| (since + (until - since) * edge as i128 / most as i128) as i64;
    let mut exact = vec![steps.start];
    for edge in 1..most {
        exact.push(stream.first_at_or_after(exact[edge - 1]..steps.end, time(edge))?);
    }
    exact.push(steps.end);

    let half_a_point = ((until - since) / most as i128 / 2) as u64;
    let mut edges = vec![steps.start];
    for (edge, around) in (1..).zip(exact.windows(3)) {
        let mut position = around[1];
        // A point must not reach across a gap, which a plot would then fill.
        if let Some(stored) = stored_edge_near(stream, position, (position - around[0]).min(around[2] - position))
            && stream.time_at(stored)?.abs_diff(time(edge)) < half_a_point
            && stream.time_at(stored - 1)?.abs_diff(time(edge)) < half_a_point
        {
            position = stored;
        }
        // A step that lasts through the whole next length takes its point, or it would be drawn as the mean of others.
        if around[0] < around[1] && around[1] == around[2] && end_of_step(stream, position - 1)? >= time(edge + 1) {
            position -= 1;
        }
        edges.push(position);
    }
    edges.push(steps.end);
    edges.dedup();
    Ok(edges)
}

/// The nearest edge of the longest stored stretches that suit points of `room` steps. Points that lie between such edges
/// are read from the zoom summary alone.
fn stored_edge_near(stream: &MarkovStream, position: u64, room: u64) -> Option<u64> {
    let suits = |&length: &usize| length as u64 * if length == FINEST { 1 } else { STRETCHES_IN_A_POINT } <= room;
    let length = stretch_lengths().find(suits)?;
    let window = stream.windows(position..position + 1).next()?;
    stream.zoom_file(window.segment)?;
    let past = ((window.block * BLOCK + window.steps.start) % length) as u64;
    Some(if past * 2 <= length as u64 { position - past } else { position - past + length as u64 })
}

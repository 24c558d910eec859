//! What follows from a query's windows: the least state that gives its results, and whether that is bounded.

use datafusion::sql::sqlparser::ast::Expr;
use markhive_live::cql::{Grouping, Report};
use markhive_types::{Error, Result};
use markhive_windows::Leaving;

use super::from::From;
use super::select_list::SelectList;
use super::syntax::{Select, Table, ToStream};
use super::windows::{Extent, common_slides};
use crate::standing::Scope;

pub struct Outline {
    pub report: Report,
    /// How the members of a group leave it.
    pub leaving: Leaving,
    /// The size and the slide of the windows that the results are of.
    pub slides: Option<(i64, i64)>,
    /// Whether the results are of sliding windows or of sessions.
    pub has_edges: bool,
    /// Whether an aggregate without GROUP BY has a row for no rows.
    pub reports_emptiness: bool,
    /// The places in FROM of the streams whose rows' times are also those of their results.
    pub sets_the_time: Vec<usize>,
    extents: Vec<Extent<i64>>,
    is_distinct: bool,
    /// How many keys a session has.
    session_keys: usize,
}

fn extents(from: &From) -> Vec<Extent<i64>> {
    from.streams.iter().map(|stream| stream.extent).collect()
}

fn is_session(extent: &Extent<i64>) -> bool {
    matches!(extent, Extent::Sessions { .. })
}

pub fn session_keys(from: &From) -> &[Expr] {
    from.streams.iter().find(|stream| is_session(&stream.extent)).map_or(&[], |stream| &stream.partition_by)
}

pub fn has_edges(from: &From) -> bool {
    let extents = extents(from);
    extents.iter().any(is_session) || common_slides(&extents).is_some()
}

impl Outline {
    /// It also gives sessions their keys, and drops a window that makes no difference.
    pub fn settle(select: &Select, from: &mut From, list: &SelectList) -> Result<Self> {
        let (extents, has_edges) = (extents(from), has_edges(from));
        let to_stream = select.to_stream.unwrap_or(if has_edges { ToStream::Relation } else { ToStream::Insert });
        let is_flat = list.grouped.is_none() && !select.is_distinct;
        // Then no row of the result leaves in a step in which another enters.
        let is_plain = is_flat
            && from.streams.iter().all(|stream| !stream.is_optional)
            && extents.iter().all(|extent| matches!(extent, Extent::Unbounded | Extent::Now | Extent::Range(_)));
        check(select, &extents)?;
        if to_stream == ToStream::Delete && is_plain && extents.iter().all(|extent| *extent == Extent::Unbounded) {
            return Err(Error::invalid("DSTREAM would give nothing, as no row ever leaves")
                .fix("give the stream a window, such as [RANGE 10m]"));
        }
        let report = match (to_stream, &extents[..]) {
            (_, [Extent::Sessions { .. }]) if select.is_distinct => Report::Inserted,
            (_, [Extent::Sessions { .. } | Extent::Now]) => Report::Entering,
            (ToStream::Insert, _) if is_plain => Report::Entering,
            (ToStream::Relation, [only]) if only.is_tumbling() => Report::Entering,
            (ToStream::Insert, _) => Report::Inserted,
            (ToStream::Delete, _) => Report::Deleted,
            (ToStream::Relation, _) => Report::Whole,
        };
        let is_per_row = is_plain && report == Report::Entering && extents.len() == 1;
        let is_last_rows = is_flat && to_stream == ToStream::Insert && matches!(extents[..], [Extent::Rows { .. }]);
        let timed = from
            .streams
            .iter()
            .filter(|stream| is_per_row || is_last_rows || stream.extent == Extent::Now && !stream.is_optional);
        let sets_the_time = timed.map(|stream| stream.tables[0]).collect();

        let first = &mut from.streams[0];
        let leaving = match extents[..] {
            [Extent::Unbounded | Extent::Sessions { .. }] => Leaving::Together,
            [only] if only.is_tumbling() => Leaving::Together,
            [Extent::Rows { .. }] if first.partition_by.iter().any(|key| !list.keys().contains(key)) => {
                Leaving::AnyOrder
            }
            [_] => Leaving::OldestFirst,
            _ => Leaving::AnyOrder,
        };
        if is_per_row {
            first.extent = Extent::Unbounded;
        } else if is_session(&first.extent) && first.partition_by.is_empty() {
            first.partition_by = list.keys().to_vec();
        }
        Ok(Self {
            report,
            leaving,
            slides: common_slides(&extents),
            has_edges,
            reports_emptiness: !has_edges && !extents.contains(&Extent::Now),
            sets_the_time,
            extents,
            is_distinct: select.is_distinct,
            session_keys: first.partition_by.len(),
        })
    }

    /// Refuses a query that would keep ever more, unless it allows that.
    pub fn check_bounds(&self, grouping: Option<&Grouping>, scope: &Scope) -> Result<()> {
        let (keys, window, fix) = match self.extents[..] {
            [Extent::Sessions { longest: None, .. }] => {
                (self.session_keys, "a session, which may never end", "limit its length, as in [SESSION 5m MAX 1h]")
            }
            _ if self.extents.contains(&Extent::Unbounded) => {
                (0, "an unbounded window", "give each stream a window, such as [RANGE 1h]")
            }
            _ => return Ok(()),
        };
        let kept = match grouping {
            _ if self.extents.len() > 1 => "the join keeps every row".to_owned(),
            Some(grouping) if grouping.keys.len() > keys => "GROUP BY keeps every key".to_owned(),
            Some(grouping) => {
                let mut aggregates = grouping.aggregates.iter();
                let Some(other) = aggregates.position(|aggregate| aggregate.statistic().is_none()) else {
                    return Ok(());
                };
                format!("`{}` needs every row", grouping.schema.field(grouping.keys.len() + other).name())
            }
            None if self.is_distinct => "DISTINCT keeps every value".to_owned(),
            None if self.has_edges || self.report != Report::Entering => "the query keeps every row".to_owned(),
            None => return Ok(()),
        };
        scope.unbounded(&format!("{kept} of {window}"), fix)
    }
}

fn check(select: &Select, extents: &[Extent<i64>]) -> Result<()> {
    if extents.len() > 1 && extents.iter().any(is_session) {
        return Err(Error::invalid("sessions cannot be joined with another stream")
            .fix("name them with CREATE STREAM, and join that"));
    }
    let is_now = |table: &&Table| table.window.as_ref().is_some_and(|it| matches!(it.extent, Extent::Now));
    let now: Vec<_> = select.tables.iter().filter(is_now).map(|table| table.name.value.to_lowercase()).collect();
    if now.iter().any(|name| *name != now[0]) {
        return Err(Error::invalid("[NOW] holds a row alone, so two streams' rows would never meet")
            .fix("to join rows of the same time, write [RANGE 1ns], or [RANGE 1] for integer times"));
    }
    Ok(())
}

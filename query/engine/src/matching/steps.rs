//! Rows of `entity,time,p`.

use std::ops::Range;
use std::sync::Arc;

use markhive_types::Result;
use markhive_types::chain::TILE;

use super::ranking::{Bar, ranked};
use super::walker::{Visit, Walker};
use super::waves::{OVERHEAD, Task, Waves, Work};
use super::{LEAST_P, Query, SLACK, schema, tidy};
use crate::{Rows, columns};

struct Row {
    entity: u32,
    time: i64,
    p: f64,
}

struct Steps {
    query: Arc<Query>,
    top: Option<(usize, Arc<Bar>)>,
}

pub fn rows(query: Arc<Query>, top: Option<usize>) -> Rows {
    let clock = query.stream.clock();
    let schema = schema(columns::name_field("entity"), clock, None);
    let top = top.map(|count| (count, Arc::default()));
    let parts =
        ranked(Waves::new(Steps { query: query.clone(), top: top.clone() }), top, |row| row.p, query.context.clone());
    let batches = parts.filter(|rows| !rows.as_ref().is_ok_and(Vec::is_empty));
    Rows::new(
        schema.clone(),
        batches.map(move |rows| {
            let rows = rows?;
            let entities = columns::names(rows.iter().map(|row| row.entity).collect(), query.stream.entities());
            let times = columns::times(rows.iter().map(|row| row.time).collect(), clock);
            Ok(columns::batch(&schema, vec![entities, times, columns::numbers(rows.iter().map(|row| row.p).collect())]))
        }),
    )
}

impl Work for Steps {
    type Item = Visit;
    type Worker = Walker;
    type Output = Vec<Row>;

    fn query(&self) -> &Query {
        &self.query
    }

    fn worker(&self) -> Walker {
        Walker::of(&self.query)
    }

    fn tasks(&self, positions: Range<u64>) -> impl Iterator<Item = Result<Task<Visit>>> {
        self.query.visits(positions).map(|visit| {
            let cost = OVERHEAD + u64::from(visit.tiles.count_ones()) * TILE as u64;
            Ok(Task { positions: visit.positions(), restart: visit.restart, cost, item: visit })
        })
    }

    fn run(&self, walker: &mut Walker, tasks: &[Task<Visit>]) -> Result<Vec<Row>> {
        let Query { stream, candidates, min_p, .. } = &*self.query;
        let (mut rows, mut found) = (Vec::new(), Vec::new());
        let (mut entity, mut entity_end) = (0, 0);
        for Task { item: visit, .. } in tasks {
            let least = self.top.as_ref().map_or(*min_p, |(_, bar)| bar.get().max(*min_p));
            let floor = LEAST_P.max(least * (1.0 - SLACK));
            if !candidates[visit.window.segment].can_reach(visit.window.block, floor) {
                continue;
            }
            walker.walk(&self.query, visit, floor, |offset, p| found.push((offset, p)))?;
            if found.is_empty() {
                continue;
            }
            let times = stream.times(&visit.window)?;
            for (offset, p) in found.drain(..) {
                if visit.position(offset) >= entity_end {
                    entity = stream.entity_at(visit.position(offset));
                    entity_end = stream.entity_steps(entity).end;
                }
                let p = tidy(p).min(1.0);
                if p >= least {
                    rows.push(Row { entity: entity as u32, time: times.get(offset), p });
                }
            }
            if let Some((count, bar)) = self.top.as_ref().filter(|&&(count, _)| rows.len() / 2 >= count) {
                bar.keep_best(&mut rows, *count, |row| row.p);
            }
        }
        Ok(rows)
    }
}

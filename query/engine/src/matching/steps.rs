//! Rows of `entity,time,p`, in the stream's order.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use markhive_types::Result;

use super::visits::Finder;
use super::walker::Visit;
use super::waves::{Task, Waves, Work};
use super::{Query, schema};
use crate::{MarkovStream, Rows, columns};

/// A query that has run for longer gives even empty batches, so that whoever holds earlier rows back can pass them on.
const SLOW: Duration = Duration::from_millis(500);

/// Rows, as their columns.
#[derive(Default)]
pub struct StepColumns {
    pub entities: Vec<u32>,
    pub times: Vec<i64>,
    pub p: Vec<f64>,
}

impl StepColumns {
    pub fn schema(stream: &MarkovStream) -> SchemaRef {
        schema(columns::name_field("entity"), stream.clock(), None)
    }

    pub fn into_batch(self, stream: &MarkovStream, schema: &SchemaRef) -> RecordBatch {
        let entities = columns::names(self.entities, stream.entities());
        columns::batch(schema, vec![entities, columns::times(self.times, stream.clock()), columns::numbers(self.p)])
    }
}

struct Steps(Arc<Query>);

pub fn rows(query: Arc<Query>) -> Rows {
    let (schema, began) = (StepColumns::schema(&query.stream), Instant::now());
    let is_news = move |rows: &StepColumns| !rows.p.is_empty() || began.elapsed() >= SLOW;
    let parts = Waves::new(Steps(query.clone())).filter(move |rows| rows.as_ref().map_or(true, is_news));
    Rows::new(schema.clone(), parts.map(move |rows| Ok(rows?.into_batch(&query.stream, &schema))))
}

impl Work for Steps {
    type Item = Visit;
    type Worker = Finder;
    type Output = StepColumns;

    fn query(&self) -> &Query {
        &self.0
    }

    fn worker(&self) -> Finder {
        Finder::new(&self.0)
    }

    fn tasks(&self, positions: Range<u64>) -> impl Iterator<Item = Result<Task<Visit>>> {
        self.0.visit_tasks(&self.0.candidates, positions)
    }

    fn run(&self, finder: &mut Finder, tasks: &[Task<Visit>]) -> Result<StepColumns> {
        let (query, mut rows) = (&*self.0, StepColumns::default());
        let (mut entity, mut entity_end) = (0, 0);
        for Task { item: visit, .. } in tasks {
            let found = finder.likely(query, visit, query.min_p)?;
            if found.is_empty() {
                continue;
            }
            let times = query.stream.times(&visit.window)?;
            times.append(found, |&(offset, _)| offset, &mut rows.times);
            rows.p.extend(found.iter().map(|&(_, p)| p));
            let mut rest = found;
            while let [(offset, _), ..] = *rest {
                if visit.position(offset) >= entity_end {
                    entity = query.stream.entity_at(visit.position(offset));
                    entity_end = query.stream.entity_steps(entity).end;
                }
                let own = rest.partition_point(|&(offset, _)| visit.position(offset) < entity_end);
                rows.entities.resize(rows.entities.len() + own, entity as u32);
                rest = &rest[own..];
            }
        }
        Ok(rows)
    }
}

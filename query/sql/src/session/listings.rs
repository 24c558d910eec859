//! The statements that describe streams, results and plans.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use datafusion::common::format::MetricType;
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use markhive_engine::{AnyStream, Rows, type_name};
use markhive_types::time::Tz;
use markhive_types::{Context, Error, Result};

use super::Session;
use crate::syntax::KEYWORDS;
use crate::syntax::Query;
use crate::tables::TABLE_FUNCTIONS;
use crate::{uncertain, views};

/// Those that `EXPLAIN ANALYZE` shows.
const METRICS: [&str; 5] = ["output_rows", "elapsed_compute", "spill_count", "rows_tested", "matches"];

impl Session {
    /// The names of streams, columns, states and functions, and the keywords, for a shell to complete.
    pub fn words(&self) -> Vec<String> {
        let mut words: BTreeSet<_> = KEYWORDS.split_whitespace().chain(TABLE_FUNCTIONS).map(str::to_owned).collect();
        words.extend(uncertain::FUNCTIONS.map(str::to_owned));
        words.extend(self.planners.in_zone(Tz::UTC).iter().flat_map(|planner| planner.function_names().cloned()));
        for catalog in self.streams().catalog.iter().flatten() {
            words.extend(catalog.names().chain(catalog.view_names()).map(str::to_owned));
            for stream in catalog.names().filter_map(|name| catalog.stream(name).ok()) {
                match stream {
                    AnyStream::Events(stream) => {
                        words.extend(stream.shape().schema.fields().iter().map(|field| field.name().clone()));
                    }
                    AnyStream::Markov(stream) => {
                        words.extend(["entity", "time", "state"].map(str::to_owned));
                        words.extend(stream.states().list().iter().cloned());
                    }
                }
            }
        }
        words.into_iter().collect()
    }

    pub(super) fn show_streams(&self) -> Result<Rows> {
        let (mut names, mut kinds) = (Vec::new(), Vec::new());
        if let Some(catalog) = self.streams().catalog.transpose()? {
            for name in catalog.names() {
                let kind = if matches!(catalog.stream(name)?, AnyStream::Markov(_)) { "markov" } else { "events" };
                names.push(name.to_owned());
                kinds.push(kind.to_owned());
            }
            names.extend(catalog.view_names().map(str::to_owned));
            kinds.resize(names.len(), "view".to_owned());
        }
        text_rows([("stream", names), ("kind", kinds)])
    }

    pub(super) fn describe(&self, query: Box<Query>, context: &Context) -> Result<Rows> {
        let streams = self.streams();
        // All the rows of a model view are no query, but they have columns.
        let whole = query.tree.to_string().strip_prefix("SELECT * FROM ").map(|name| name.trim_matches('"').to_owned());
        let schema = match whole.map(|name| streams.view(&name, context)).transpose()?.flatten() {
            Some(view) => views::schema(&view),
            None => self.plan(query, &streams, context)?.schema,
        };
        let (names, types) =
            schema.fields().iter().map(|field| (field.name().clone(), type_name(field.data_type()))).unzip();
        text_rows([("column", names), ("type", types)])
    }

    pub(super) fn explain(&self, query: Box<Query>, analyze: bool, context: &Context) -> Result<Rows> {
        let started = Instant::now();
        let planned = self.plan(query, &self.streams(), context)?;
        let text = if analyze {
            let mut running = planned.run(context)?;
            let rows = running.by_ref().map(|batch| Ok(batch?.num_rows())).sum::<Result<usize>>()?;
            let milliseconds = started.elapsed().as_secs_f64() * 1e3;
            let shown = DisplayableExecutionPlan::with_metrics(running.planned.plan.as_ref())
                .set_metric_types(vec![MetricType::Summary, MetricType::Dev])
                .set_metric_names(METRICS.map(str::to_owned).to_vec());
            format!("{}{rows} rows in {milliseconds:.1} ms", shown.indent(false)).replace(", metrics=[]", "")
        } else {
            DisplayableExecutionPlan::new(planned.plan.as_ref()).indent(false).to_string()
        };
        text_rows([("plan", text.lines().map(str::to_owned).collect())])
    }
}

pub(super) fn text_rows<const COLUMNS: usize>(columns: [(&str, Vec<String>); COLUMNS]) -> Result<Rows> {
    let columns = columns.map(|(name, cells)| (name, Arc::new(StringArray::from(cells)) as ArrayRef));
    let batch = RecordBatch::try_from_iter(columns).map_err(Error::invalid)?;
    Ok(Rows::new(batch.schema(), std::iter::once(Ok(batch))))
}

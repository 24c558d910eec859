//! Any other job on a stream as a table. A condition can spare it whole entities, and nothing else.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use markhive_types::{Context, Error, Result};

use super::{MatchSource, project};
use crate::narrowing::Narrowing;
use crate::partition::Reach;
use crate::{Condition, MarkovStream, MatchOptions, Question, Report, Rows};

type Job = dyn Fn(Narrowing, &Context) -> Result<Rows> + Send + Sync;

/// A table whose rows are worked out as they are read. Its names are plain text.
#[derive(Clone)]
pub struct AnswerTable {
    job: Arc<Job>,
    schema: SchemaRef,
    /// Whether an entity's rows are the same without the other entities'.
    is_by_entity: bool,
    pub reach: Reach,
}

impl AnswerTable {
    pub fn of_question(stream: Arc<MarkovStream>, question: Question) -> Result<Self> {
        Self::new(Arc::new(move |narrowing, context| question.ask_narrowed(&stream, narrowing, context)), true)
    }

    pub fn of_matches(source: MatchSource, pattern: String, options: MatchOptions) -> Result<Self> {
        let is_by_entity = options.top.is_none() && !matches!(options.report, Report::Across | Report::Pairs);
        let reach = source.reach(&pattern, &options);
        let job = move |narrowing, context: &Context| Ok(source.run(&pattern, &options, narrowing, context)?.0);
        Ok(Self { reach, ..Self::new(Arc::new(job), is_by_entity)? })
    }

    fn new(job: Arc<Job>, is_by_entity: bool) -> Result<Self> {
        let nothing = Narrowing { condition: Condition::Any(Vec::new()), ..Narrowing::default() };
        let plain = |field: &Arc<Field>| match field.data_type() {
            DataType::Dictionary(_, values) => field.as_ref().clone().with_data_type(values.as_ref().clone()),
            _ => field.as_ref().clone(),
        };
        let fields: Vec<_> = job(nothing, &Context::default())?.schema().fields().iter().map(plain).collect();
        Ok(Self { job, schema: Arc::new(Schema::new(fields)), is_by_entity, reach: Reach::entity(0) })
    }

    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// These `columns` of every row that passes `condition`, and perhaps of others.
    pub fn scan(&self, columns: &[usize], condition: &Condition, context: &Context) -> Result<Rows> {
        let schema = Arc::new(self.schema.project(columns).map_err(Error::invalid)?);
        let condition = if self.is_by_entity { condition.clone() } else { Condition::Anything };
        let rows = (self.job)(Narrowing { condition, ..Narrowing::default() }, context)?;
        Ok(project(rows, schema, columns.to_vec()))
    }
}

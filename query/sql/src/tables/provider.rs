//! A source, as DataFusion plans with it.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Result;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown as PushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use markhive_engine::{Condition, Near};

use super::conditions::condition;
use super::{Access, Source, sources};
use crate::errors::wrap;
use crate::scan::ScanExec;

pub struct Table {
    pub name: String,
    pub source: Arc<dyn Source>,
    /// The source's columns, as the query spells them.
    pub schema: SchemaRef,
    pub access: Access,
}

impl Table {
    /// If it is an event stream, the same with leave to skip the rows that are far from every hit.
    pub fn near(&self, near: Near) -> Option<Self> {
        let source = sources::events_near(self.source.events()?.clone(), near);
        Some(Self { name: self.name.clone(), source, schema: self.schema.clone(), access: self.access.clone() })
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<PushDown>> {
        let support = |filter: &&Expr| match condition(filter, &self.schema) {
            _ if !self.access.use_indexes => PushDown::Unsupported,
            Condition::Anything => PushDown::Unsupported,
            Condition::Text(column, _) if self.source.indexes_text(column) => PushDown::Exact,
            _ => PushDown::Inexact,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let columns = projection.map_or_else(|| (0..self.schema.fields().len()).collect(), <[_]>::to_vec);
        let condition = match filters {
            [] => Condition::Anything,
            _ => Condition::All(filters.iter().map(|filter| condition(filter, &self.schema)).collect()),
        };
        let feed =
            self.source.feed(&columns, condition, session.config().target_partitions(), &self.access).map_err(wrap)?;
        let schema = Arc::new(self.schema.project(&columns)?);
        Ok(Arc::new(ScanExec::new(self.name.clone(), schema, feed, self.access.context.clone())))
    }
}

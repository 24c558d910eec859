//! A bound query to a plan that can run.

mod arranging;
mod casts;
mod extensions;
mod growing;
mod keyless;
mod literals;
mod names;
mod sorted_joins;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result, config::ConfigNonZeroUsize};
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder, SessionStateDefaults, TaskContext};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::Optimizer;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::prelude::SessionConfig;
use datafusion::sql::planner::{ParserOptions, PlannerContext, SqlToRel};
use datafusion::sql::sqlparser::ast::{self, Statement};
use futures::executor::block_on;
use markhive_types::time::Tz;

use crate::interval_join::IntervalJoinRule;
use crate::row_patterns::{Clauses, Coercion, is_row_pattern, skip_far_rows};
use crate::run::{ConcatRule, Planned, Spill};
use crate::sorted_aggregate::SortedAggregateRule;
use crate::syntax::Query;
use crate::tables::Bound;
use crate::text::{bind_scores, text_functions};
use crate::time_functions::{time_functions, time_planner};
use crate::{uncertain, views};

pub(crate) use casts::beyond_every_time;
pub(crate) use extensions::{compare_by_identity, fenced};
pub(crate) use literals::keep_offsets;

/// All that a query needs if it only filters and projects one table, and finds row patterns in it or solves it.
const LOOKUP_RULES: [&str; 4] =
    ["simplify_expressions", "eliminate_filter", "push_down_filter", "optimize_projections"];

/// A planner for each time zone that a query has had. They share one memory pool.
pub(crate) struct Planners {
    config: SessionConfig,
    runtime: Arc<RuntimeEnv>,
    memory: usize,
    by_zone: Mutex<HashMap<Tz, Arc<Planner>>>,
}

impl Planners {
    /// Their plans hold at most `memory` bytes, and spill what else they need.
    pub fn new(memory: usize, partitions: usize, spill: Spill) -> Result<Self> {
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(FairSpillPool::new(memory)))
            .with_disk_manager_builder(spill.into_disk_manager())
            .build_arc()?;
        Ok(Self { config: config(memory, partitions)?, runtime, memory, by_zone: Mutex::default() })
    }

    /// The one for which a time without an offset is in `zone`.
    pub fn in_zone(&self, zone: Tz) -> Result<Arc<Planner>> {
        let mut by_zone = self.by_zone.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(planner) = by_zone.get(&zone) {
            return Ok(planner.clone());
        }
        let mut config = self.config.clone();
        config.options_mut().execution.time_zone = Some(zone.name().parse()?);
        let planner = Arc::new(Planner::new(config, &self.runtime, self.memory)?);
        by_zone.insert(zone, planner.clone());
        Ok(planner)
    }
}

pub(crate) struct Planner {
    full: Arc<SessionState>,
    /// Has few rules, since trying them all would take longer than a lookup itself.
    lookup: SessionState,
    task: Arc<TaskContext>,
    coercion: Arc<Coercion>,
}

impl Planner {
    fn new(mut config: SessionConfig, runtime: &Arc<RuntimeEnv>, memory: usize) -> Result<Self> {
        let builder = |config: &SessionConfig| {
            SessionStateBuilder::new().with_config(config.clone()).with_runtime_env(runtime.clone())
        };
        let scalars = SessionStateDefaults::default_scalar_functions().into_iter();
        let mut scalars: Vec<_> = scalars.map(|function| growing::bounded(function, memory)).collect();
        scalars.extend(
            time_functions().into_iter().chain(text_functions()).chain(views::scalar_functions()).map(Arc::new),
        );
        let mut aggregates = SessionStateDefaults::default_aggregate_functions();
        aggregates.extend(views::aggregate_functions());
        let mut full = builder(&config)
            .with_expr_planners([vec![time_planner()], SessionStateDefaults::default_expr_planners()].concat())
            .with_scalar_functions(scalars)
            .with_higher_order_functions(SessionStateDefaults::default_higher_order_functions())
            .with_aggregate_functions(aggregates)
            .with_window_functions(SessionStateDefaults::default_window_functions())
            .with_table_function_list(SessionStateDefaults::default_table_functions())
            .with_physical_optimizer_rules(physical_rules())
            .with_query_planner(Arc::new(extensions::Extensions))
            .build();
        config.options_mut().optimizer.max_passes = 1;
        let rules = Optimizer::new().rules.into_iter().filter(|rule| LOOKUP_RULES.contains(&rule.name()));
        let mut lookup = builder(&config)
            .with_optimizer_rules(rules.collect())
            .with_physical_optimizer_rules(vec![Arc::new(arranging::ArrangingRule(physical_rules()))])
            .with_query_planner(Arc::new(extensions::Extensions))
            .build();
        let casts = Arc::new(casts::Casts { to_local_time: full.udf("to_local_time")? });
        full.register_function_rewrite(casts.clone())?;
        lookup.register_function_rewrite(casts)?;
        Ok(Self { task: full.task_ctx(), coercion: Arc::new(Coercion::new(&full)), full: Arc::new(full), lookup })
    }

    pub fn function_names(&self) -> impl Iterator<Item = &String> {
        let (scalar, aggregate) = (self.full.scalar_functions().keys(), self.full.aggregate_functions().keys());
        scalar.chain(aggregate).chain(self.full.window_functions().keys()).chain(self.full.table_functions().keys())
    }

    pub fn has_aggregate(&self, name: &str) -> bool {
        self.full.aggregate_functions().contains_key(name)
    }

    pub fn coercion(&self) -> &Coercion {
        &self.coercion
    }

    /// What a function may ask of the query that calls it.
    pub fn properties(&self) -> ExecutionProps {
        let mut properties = ExecutionProps::new();
        properties.mark_start_execution(self.full.config_options().clone());
        properties
    }

    /// Plans an expression that is in no query, and so reads no table.
    pub fn expression(&self, expr: ast::Expr, schema: &DFSchema) -> Result<Expr> {
        let names = names::Names { state: &self.full, bound: &Bound::without_tables(), relations: Vec::new() };
        translator(&names).sql_to_expr(expr, schema, &mut PlannerContext::new())
    }

    fn logical(&self, Query { mut tree, clauses }: Query, bound: &Bound) -> Result<LogicalPlan> {
        keep_offsets(&mut tree);
        let (spelling, context) = (bound.spelling.clone(), bound.context.clone());
        let calls = uncertain::Calls { spelling: spelling.clone(), context: context.clone() };
        let clauses = Clauses { clauses, spelling, coercion: self.coercion.clone(), context };
        let names = names::Names {
            state: &self.full,
            bound,
            relations: vec![Arc::new(calls), Arc::new(clauses), Arc::new(keyless::Subqueries::default())],
        };
        let logical = translator(&names).sql_statement_to_plan(Statement::Query(tree))?;
        let mut logical = bind_scores(logical)?;
        if bound.has_views() {
            logical = views::solve(logical, &self.coercion, &bound.context)?;
        }
        extensions::fence_off_volatile_filters(casts::equate_join_keys(logical)?)
    }

    /// The query's logical plan, with its filters moved down and its unused columns left out.
    pub fn simplified(&self, query: Query, bound: &Bound) -> Result<LogicalPlan> {
        self.lookup.optimize(&self.logical(query, bound)?)
    }

    /// The query's logical plan as it was written, and the columns that it gives once their types are settled.
    pub fn outline(&self, query: Query, bound: &Bound) -> Result<(LogicalPlan, SchemaRef)> {
        let logical = self.logical(query, bound)?;
        let schema = bound.spelling.restore_aliases(self.lookup.optimize(&logical)?.schema().inner());
        Ok((logical, schema))
    }

    pub fn plan(&self, query: Query, bound: &Bound) -> Result<Planned> {
        let logical = skip_far_rows(self.logical(query, bound)?)?;
        let is_lookup = is_lookup(&logical)? || bound.has_views() && views::is_plain(&logical)?;
        let mut state = if is_lookup { self.lookup.clone() } else { SessionState::clone(&self.full) };
        state.mark_start_execution();
        let plan = block_on(state.create_physical_plan(&logical))?;
        let may_sort_or_join = !is_lookup || arranging::needs_arranging(&plan)?;
        let full = self.full.clone();
        let frugal = move || {
            let mut state = SessionState::clone(&full);
            state.mark_start_execution();
            // Hash joins cannot spill, and each partition's sorts need some room of their own.
            let options = state.config_mut().options_mut();
            options.execution.target_partitions = 1;
            options.optimizer.prefer_hash_join = false;
            block_on(state.create_physical_plan(&logical))
        };
        Ok(Planned {
            schema: bound.spelling.restore_aliases(&plan.schema()),
            plan,
            task: self.task.clone(),
            frugal: may_sort_or_join.then(|| Box::new(frugal) as _),
        })
    }
}

fn translator<'a>(names: &'a names::Names<'a>) -> SqlToRel<'a, names::Names<'a>> {
    let options = ParserOptions::new().with_enable_ident_normalization(false).with_map_string_types_to_utf8view(false);
    SqlToRel::new_with_options(names, options)
}

fn config(memory: usize, partitions: usize) -> Result<SessionConfig> {
    let mut config = SessionConfig::new().with_target_partitions(partitions);
    let options = config.options_mut();
    options.catalog.create_default_catalog_and_schema = false;
    options.execution.sort_spill_reservation_bytes = (memory / 16 / partitions).min(10 << 20);
    options.execution.batch_size = ConfigNonZeroUsize::try_new((memory >> 15).clamp(1 << 10, 8 << 10))?;
    // Scans are already split, and dealing their batches out would lose the order of rows.
    options.optimizer.enable_round_robin_repartition = false;
    options.optimizer.prefer_existing_sort = true;
    Ok(config)
}

fn physical_rules() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let mut rules: Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> = Vec::new();
    for rule in PhysicalOptimizer::new().rules {
        if rule.name() == "EnsureRequirements" {
            rules.push(Arc::new(IntervalJoinRule));
            rules.push(Arc::new(sorted_joins::SortedJoinRule));
            rules.push(Arc::new(SortedAggregateRule));
        }
        rules.push(rule);
    }
    rules.push(Arc::new(ConcatRule));
    rules
}

fn is_lookup(plan: &LogicalPlan) -> Result<bool> {
    let needs_more = plan.exists(|node| {
        let is_plain = matches!(
            node,
            LogicalPlan::Projection(_)
                | LogicalPlan::Filter(_)
                | LogicalPlan::SubqueryAlias(_)
                | LogicalPlan::TableScan(_)
        ) || is_row_pattern(node);
        let found = node.apply_expressions(|expr| {
            Ok(if has_subquery(expr) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
        })?;
        Ok(!is_plain || found == TreeNodeRecursion::Stop)
    })?;
    Ok(!needs_more)
}

pub(crate) fn has_subquery(expr: &Expr) -> bool {
    let found = expr.exists(|part| {
        Ok(matches!(part, Expr::ScalarSubquery(_) | Expr::InSubquery(_) | Expr::Exists(_) | Expr::SetComparison(_)))
    });
    found.unwrap_or(true)
}

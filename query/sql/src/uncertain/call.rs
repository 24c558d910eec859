//! A call and its arguments, to a logical plan.

use std::fmt;
use std::sync::Arc;

use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, lit};
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, TableFactor};
use markhive_types::{Context, Error, suggestion};

use super::node::Node;
use super::{FUNCTIONS, Job, Question};
use crate::errors::wrap;
use crate::tables::Spelling;

const OPTIONS: [&str; 5] = ["key", "value", "p", "by", "min_p"];

/// Plans the calls in one statement.
pub struct Calls {
    pub spelling: Arc<Spelling>,
    pub context: Context,
}

impl fmt::Debug for Calls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Calls")
    }
}

impl RelationPlanner for Calls {
    fn plan_relation(&self, relation: TableFactor, sql: &mut dyn RelationPlannerContext) -> Result<RelationPlanning> {
        if let TableFactor::Table { name, args: Some(call), alias, .. } = &relation
            && let function = name.to_string().to_lowercase().replace('"', "")
            && FUNCTIONS.contains(&function.as_str())
        {
            let plan = self.plan(Arguments::read(function, &call.args).map_err(wrap)?, sql)?;
            return Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias.clone()))));
        }
        Ok(RelationPlanning::Original(Box::new(relation)))
    }
}

impl Calls {
    fn plan(&self, arguments: Arguments, sql: &mut dyn RelationPlannerContext) -> Result<LogicalPlan> {
        let question = arguments.question().map_err(wrap)?;
        let min_p = arguments.min_p().map_err(wrap)?;
        let subquery = Box::new(arguments.table.clone());
        let table = sql.plan(TableFactor::Derived { lateral: false, subquery, alias: None, sample: None })?;
        let schema = table.schema().clone();
        let mut columns = |option: &str| -> Result<Vec<Expr>> {
            match arguments.named(option) {
                Some(ast::Expr::Tuple(several)) if matches!(option, "key" | "by") => {
                    several.iter().map(|each| sql.sql_to_expr(each.clone(), &schema)).collect()
                }
                Some(one) => Ok(vec![sql.sql_to_expr(one.clone(), &schema)?]),
                None if option == "by" => Ok(Vec::new()),
                None => match column_named(option, &schema) {
                    Some(column) => Ok(vec![column]),
                    None if option == "value" && question == Question::Count => Ok(vec![lit(true)]),
                    None => Err(wrap(no_column(&arguments.function, option, &schema))),
                },
            }
        };
        let (by, mut key) = (columns("by")?, columns("key")?);
        let (value, p) = (columns("value")?.remove(0), columns("p")?.remove(0));
        let [value_name, p_name] = [&value, &p].map(|column| column.qualified_name().1);
        key.retain(|column| !by.contains(column));
        let value = match question {
            Question::Count => value.is_not_null(),
            Question::Threshold => {
                let threshold = sql.sql_to_expr(arguments.positional[0].clone(), &schema)?;
                if arguments.function == "uncertain_above" { value.gt(threshold) } else { value.lt(threshold) }
            }
            _ => value,
        };
        let by_columns = by.len();
        let unqualified = |column: Expr| {
            let (_, name) = column.qualified_name();
            column.alias(name)
        };
        let measures = [value.alias("the value"), p.alias("its probability")];
        let input = LogicalPlanBuilder::from(table).project(by.into_iter().chain(key).map(unqualified).chain(measures));
        let (function, context) = (arguments.function, self.context.clone());
        let job = Job { function, question, by_columns, value_name, p_name, min_p, context };
        Node::plan(job, input?.build()?, &self.spelling)
    }
}

fn column_named(name: &str, schema: &DFSchema) -> Option<Expr> {
    schema.columns().into_iter().find(|column| column.name.eq_ignore_ascii_case(name)).map(Expr::Column)
}

fn no_column(function: &str, option: &str, schema: &DFSchema) -> Error {
    let example = match option {
        "key" => "key => (sensor, time)",
        "value" => "value => temperature",
        _ => "p => probability",
    };
    let known = markhive_types::quoted_list(schema.fields().iter().map(|field| field.name()));
    Error::invalid(format!("the table of {function} has no column `{option}`"))
        .fix(format!("name the one to use, as in {example}: it has {known}"))
}

struct Arguments<'a> {
    function: String,
    table: &'a ast::Query,
    /// Those after the table.
    positional: Vec<&'a ast::Expr>,
    named: Vec<(String, &'a ast::Expr)>,
}

impl<'a> Arguments<'a> {
    fn read(function: String, arguments: &'a [FunctionArg]) -> Result<Self, Error> {
        let [FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Subquery(table))), others @ ..] = arguments else {
            return Err(Error::invalid(format!("the first argument of {function} must be a table")));
        };
        let mut all = Self { function, table, positional: Vec::new(), named: Vec::new() };
        for argument in others {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => all.positional.push(value),
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(value), .. } => {
                    let option = name.value.to_lowercase();
                    if !OPTIONS.contains(&option.as_str()) {
                        let cause = format!("{} has no option `{option}`", all.function);
                        return Err(Error::invalid(cause).fix(suggestion(&option, OPTIONS)));
                    }
                    if all.named(&option).is_some() {
                        return Err(Error::invalid(format!("`{option}` is given twice")));
                    }
                    // As text, it would be the same for every row.
                    if let ast::Expr::Value(constant) = value
                        && let Some(text) = constant.value.clone().into_string()
                    {
                        return Err(Error::invalid(format!("{option} cannot be the text '{text}'"))
                            .fix(format!("leave out the quotes, as in {option} => {text}")));
                    }
                    all.named.push((option, value));
                }
                _ => return Err(Error::invalid(format!("`{argument}` is not an expression"))),
            }
        }
        Ok(all)
    }

    fn named(&self, option: &str) -> Option<&'a ast::Expr> {
        self.named.iter().find(|(name, _)| name == option).map(|&(_, value)| value)
    }

    fn question(&self) -> Result<Question, Error> {
        let count = |name: &str, value: &ast::Expr| {
            let count = value.to_string().parse::<usize>().ok().filter(|&count| count > 0);
            count.ok_or_else(|| Error::invalid(format!("{name} cannot be `{value}`")).fix("give a whole number from 1"))
        };
        let function = self.function.as_str();
        let more = match (function, self.positional.as_slice()) {
            ("uncertain_max", []) => return Ok(Question::Max),
            ("uncertain_min", []) => return Ok(Question::Min),
            ("uncertain_sum", []) => return Ok(Question::Sum),
            ("uncertain_count", []) => return Ok(Question::Count),
            ("uncertain_above" | "uncertain_below", [_]) => return Ok(Question::Threshold),
            ("uncertain_top_k", [k]) => return Ok(Question::TopK(count("k", k)?)),
            ("typical_top_k", [k, c]) => return Ok(Question::Typical { k: count("k", k)?, c: count("c", c)? }),
            ("uncertain_above" | "uncertain_below", _) => ", threshold",
            ("uncertain_top_k", _) => ", k",
            ("typical_top_k", _) => ", k, c",
            _ => "",
        };
        Err(Error::invalid("the number of arguments is wrong")
            .fix(format!("write {function}(table{more}), and any options as name => value")))
    }

    fn min_p(&self) -> Result<f64, Error> {
        let Some(value) = self.named("min_p") else { return Ok(0.0) };
        let min_p = value.to_string().parse::<f64>().ok().filter(|min_p| (0.0..=1.0).contains(min_p));
        min_p.ok_or_else(|| Error::invalid(format!("min_p cannot be `{value}`")).fix("give a probability from 0 to 1"))
    }
}

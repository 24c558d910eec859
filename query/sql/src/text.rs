//! `text_match` and `text_score`. Where a scan's index does not answer them, they are worked out batch by batch.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, StringArray};
use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, Result};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use markhive_text::{Scorer, TextQuery};
use markhive_types::Error;

use crate::errors::wrap;
use crate::tables::Table;

pub const TEXT_MATCH: &str = "text_match";
pub const TEXT_SCORE: &str = "text_score";

pub fn text_functions() -> [ScalarUDF; 2] {
    [TextFunction::udf(TEXT_MATCH, None), TextFunction::udf(TEXT_SCORE, None)]
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct TextFunction {
    name: &'static str,
    signature: Signature,
    ranking: Option<Ranking>,
}

/// What scores one query against one stream's column.
struct Ranking {
    of: (String, usize),
    scorer: Scorer,
}

impl fmt::Debug for Ranking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.of.fmt(f)
    }
}

impl PartialEq for Ranking {
    fn eq(&self, other: &Self) -> bool {
        self.of == other.of
    }
}

impl Eq for Ranking {}

impl Hash for Ranking {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.of.hash(state);
    }
}

impl TextFunction {
    fn udf(name: &'static str, ranking: Option<Ranking>) -> ScalarUDF {
        let signature = Signature::exact(vec![DataType::Utf8; 2], Volatility::Immutable);
        ScalarUDF::from(Self { name, signature, ranking })
    }

    fn evaluate(&self, texts: &StringArray, query: &ColumnarValue) -> Result<ArrayRef, Error> {
        let nulls = texts.nulls().cloned();
        if let Some(Ranking { scorer, .. }) = &self.ranking {
            return Ok(Arc::new(Float64Array::new(scorer.scores(texts.iter())?.into(), nulls)));
        }
        let query = match query {
            ColumnarValue::Scalar(query) => query.try_as_str().flatten(),
            ColumnarValue::Array(_) => None,
        };
        let query = TextQuery::parse(query.ok_or_else(|| not_constant(self.name))?)?;
        Ok(Arc::new(BooleanArray::new(query.matches(texts.iter())?.into(), nulls)))
    }
}

impl ScalarUDFImpl for TextFunction {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(if self.name == TEXT_MATCH { DataType::Boolean } else { DataType::Float64 })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let texts = call.args[0].to_array(call.number_rows)?;
        self.evaluate(texts.as_string(), &call.args[1]).map(ColumnarValue::Array).map_err(wrap)
    }
}

fn not_constant(function: &str) -> Error {
    Error::invalid(format!("the query of {function} is not constant text"))
        .fix(format!("write {function}(body, 'word')"))
}

/// Gives each `text_score` the statistics of the stored column that it ranks.
pub fn bind_scores(plan: LogicalPlan) -> Result<LogicalPlan> {
    let bind_node = |node: LogicalPlan| {
        let inputs: Vec<_> = node.inputs().into_iter().cloned().collect();
        node.map_expressions(|expr| {
            expr.transform_up(|expr| match expr {
                Expr::ScalarFunction(mut call) if call.name() == TEXT_SCORE => {
                    let ranking = ranking(&call.args, &inputs).map_err(wrap)?;
                    call.func = Arc::new(TextFunction::udf(TEXT_SCORE, Some(ranking)));
                    Ok(Transformed::yes(Expr::ScalarFunction(call)))
                }
                other => Ok(Transformed::no(other)),
            })
        })
    };
    plan.transform_up_with_subqueries(bind_node).data()
}

fn ranking(arguments: &[Expr], inputs: &[LogicalPlan]) -> Result<Ranking, Error> {
    let [text, query] = arguments else { return Err(not_constant(TEXT_SCORE)) };
    let query = query.as_literal().and_then(|query| query.try_as_str()?).ok_or_else(|| not_constant(TEXT_SCORE))?;
    let stored = text.try_as_col().and_then(|column| inputs.iter().find_map(|input| stored_column(input, column)));
    let (table, column) = stored.filter(|(table, column)| table.source.indexes_text(*column)).ok_or_else(|| {
        Error::invalid(format!("text_score needs a column with a text index, and `{text}` has none"))
            .fix("ingest it with --text")
    })?;
    let scorer = TextQuery::parse(query)?.scorer(&table.source.text_indexes(column)?)?;
    Ok(Ranking { of: (table.name.clone(), column), scorer })
}

/// The table's column that one of `plan`'s columns passes on unchanged.
pub fn stored_column(plan: &LogicalPlan, column: &Column) -> Option<(Arc<Table>, usize)> {
    let position = plan.schema().maybe_index_of_column(column)?;
    match plan {
        LogicalPlan::TableScan(scan) => {
            let provider: Arc<dyn std::any::Any + Send + Sync> = source_as_provider(&scan.source).ok()?;
            let table = provider.downcast::<Table>().ok()?;
            let position = table.schema.index_of(&column.name).ok()?;
            Some((table, position))
        }
        LogicalPlan::Projection(projection) => {
            stored_column(&projection.input, projection.expr[position].clone().unalias().try_as_col()?)
        }
        LogicalPlan::SubqueryAlias(alias) => {
            stored_column(&alias.input, &alias.input.schema().qualified_field(position).into())
        }
        LogicalPlan::Union(_) => None,
        _ => plan.inputs().into_iter().find_map(|input| stored_column(input, column)),
    }
}

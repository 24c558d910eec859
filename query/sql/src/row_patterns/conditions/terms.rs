//! Compiles the parts of conditions that read the match so far.

use arrow::array::{RecordBatch, new_null_array};
use arrow::datatypes::DataType::{self, Duration, Float32, Float64, Int64, Timestamp, Utf8};
use arrow::datatypes::TimeUnit::Nanosecond;
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator};

use super::cells::{Cell, Cells, intern};
use super::formula::Formula;
use super::lane::Lane;
use super::orders::Orders;

/// Anything deeper is left to DataFusion, which guards its stack.
const MOST_DEPTH: usize = 64;

pub enum Term {
    Constant(Lane),
    /// A hoisted expression, at a pointer's row.
    Read {
        hoisted: usize,
        pointer: usize,
    },
    Label {
        pointer: usize,
    },
    MatchNumber,
    Aggregate(usize),
    Compare(Orders, Box<[Term; 2]>),
    Arithmetic(Operator, Box<[Term; 2]>),
    /// `AND` or `OR`, by the value that decides it.
    Logic(bool, Box<[Term; 2]>),
    Unary(Unary, Box<Term>),
}

#[derive(Clone, Copy)]
pub enum Unary {
    Not,
    IsNull,
    IsNotNull,
    Negative,
    Absolute,
    ToFloat,
}

pub struct Part {
    /// `None` if the interpreter lacks something in it.
    pub term: Option<Term>,
    pub formula: Formula,
}

/// An expression that reads one row, and so is evaluated for the whole window at once.
pub struct Hoisted {
    formula: Formula,
    /// Its one value where there is no row, unless that is an error.
    pub absent: Option<Lane>,
}

pub struct MatchTests {
    /// By variable.
    pub parts: Vec<Vec<Part>>,
    pub hoisted: Vec<Hoisted>,
}

impl MatchTests {
    pub fn new(conditions: &[Vec<Expr>], cells: &Cells, props: &ExecutionProps) -> Result<Self> {
        let mut compiler = Compiler { cells, hoisted: Vec::new() };
        let mut part =
            |expr| Ok(Part { term: compiler.term(expr, 0), formula: Formula::new(expr, &cells.schema, props)? });
        let parts = conditions.iter().map(|parts| parts.iter().map(&mut part).collect()).collect::<Result<_>>()?;
        let hoist = |expr| {
            let formula = Formula::new(expr, &cells.schema, props)?;
            let absent = formula.evaluate(1, |cell| Ok(new_null_array(cells.schema.field(cell).data_type(), 1)));
            Ok(Hoisted { formula, absent: absent.ok().as_ref().and_then(Lane::new) })
        };
        Ok(Self { parts, hoisted: compiler.hoisted.into_iter().map(hoist).collect::<Result<_>>()? })
    }

    pub fn lanes(&self, cells: &Cells, rows: &RecordBatch) -> Vec<Option<Lane>> {
        let column = |cell: usize| match cells.list[cell] {
            Cell::Column { column, .. } => Ok(rows.column(column).clone()),
            _ => internal_err!("a hoisted expression reads more than columns"),
        };
        self.hoisted.iter().map(|hoisted| Lane::new(&hoisted.formula.evaluate(rows.num_rows(), column).ok()?)).collect()
    }
}

struct Compiler<'a> {
    cells: &'a Cells,
    hoisted: Vec<&'a Expr>,
}

impl<'a> Compiler<'a> {
    fn term(&mut self, expr: &'a Expr, depth: usize) -> Option<Term> {
        let kind = self.kind(expr).filter(|kind| depth < MOST_DEPTH && Lane::form(kind).is_some())?;
        if let Some(pointer) = self.cells.only_pointer(expr).filter(|_| !expr.is_volatile()) {
            return Some(Term::Read { hoisted: intern(&mut self.hoisted, expr), pointer });
        }
        let is_number = matches!(kind, Int64 | Float64);
        let (unary, operand) = match expr {
            Expr::Literal(value, _) => return Lane::new(&value.to_array().ok()?).map(Term::Constant),
            Expr::Column(_) => {
                return match self.cells.read_by(expr).next()? {
                    Cell::Label { pointer } => Some(Term::Label { pointer }),
                    Cell::MatchNumber => Some(Term::MatchNumber),
                    Cell::Aggregate(aggregate) => Some(Term::Aggregate(aggregate)),
                    Cell::Column { .. } => None,
                };
            }
            Expr::BinaryExpr(pair) => return self.binary(pair, depth),
            Expr::Cast(cast) => match (self.kind(&cast.expr)?, kind) {
                (from, Float64) if from.is_integer() => (Unary::ToFloat, &*cast.expr),
                (from, Int64) if from.is_integer() => return self.term(&cast.expr, depth + 1),
                (Float32, Float64) => return self.term(&cast.expr, depth + 1),
                (from, to) if from.is_string() && Lane::form(&to) == Some(Utf8) => {
                    return self.term(&cast.expr, depth + 1);
                }
                _ => return None,
            },
            Expr::Not(operand) => (Unary::Not, &**operand),
            Expr::IsNull(operand) => (Unary::IsNull, &**operand),
            Expr::IsNotNull(operand) => (Unary::IsNotNull, &**operand),
            Expr::Negative(operand) if is_number => (Unary::Negative, &**operand),
            Expr::ScalarFunction(call) if is_number && call.name() == "abs" => (Unary::Absolute, call.args.first()?),
            _ => return None,
        };
        Some(Term::Unary(unary, Box::new(self.term(operand, depth + 1)?)))
    }

    fn binary(&mut self, BinaryExpr { left, op, right }: &'a BinaryExpr, depth: usize) -> Option<Term> {
        use Operator::{And, Divide, Minus, Modulo, Multiply, Or, Plus};
        let kinds = [self.kind(left)?, self.kind(right)?];
        let are_numbers = matches!(kinds, [Int64, Int64] | [Float64, Float64]);
        let are_times = kinds.iter().all(|kind| matches!(kind, Timestamp(Nanosecond, _) | Duration(Nanosecond)));
        let operands = Box::new([self.term(left, depth + 1)?, self.term(right, depth + 1)?]);
        Some(match op {
            And | Or => Term::Logic(*op == Or, operands),
            Plus | Minus if are_times => Term::Arithmetic(*op, operands),
            Plus | Minus | Multiply | Divide | Modulo if are_numbers => Term::Arithmetic(*op, operands),
            _ => Term::Compare(Orders::of(*op)?, operands),
        })
    }

    fn kind(&self, expr: &Expr) -> Option<DataType> {
        expr.get_type(&self.cells.schema).ok()
    }
}

//! Aggregates in conditions.
//!
//! A count, sum, average, least or greatest number has its value in its state: the bits of a number, and a count. Any
//! other aggregate's state names the list of its rows, which are aggregated only when a condition reads it.

use std::cell::RefCell;
use std::cmp::{max_by, min_by};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch, StringArray, UInt32Array};
use arrow::compute::{cast, take};
use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use markhive_rows::{Aggregate, Scene, State, Variable};
use markhive_types::Error;
use rustc_hash::FxHashMap;

use super::Loaded;
use super::formula::{Formula, compile_aggregate};
use super::lane::{Lane, Value};
use crate::errors::wrap;
use crate::row_patterns::plan::AggregateSlot;

/// The most rows that the lists of one window may be read for.
const MOST_WORK: usize = 1 << 28;

#[derive(Clone, Copy, PartialEq)]
enum Quick {
    Count,
    Sum,
    Average,
    Least,
    Greatest,
}

pub struct Call {
    arguments: Vec<Formula>,
    function: AggregateFunctionExpr,
    quick: Option<Quick>,
    /// Where `CLASSIFIER()` is among the arguments' inputs, with `MATCH_NUMBER()` after it.
    label_input: usize,
    reads_match: bool,
}

impl Call {
    pub fn new(slot: &AggregateSlot, schema: &DFSchema, props: &ExecutionProps) -> Result<Self> {
        let (function, arguments) = compile_aggregate(slot, schema, props)?;
        let label_input = schema.fields().len() - 2;
        let reads_match = arguments.iter().flat_map(|argument| &argument.inputs).any(|&input| input >= label_input);
        let field = function.field();
        let is_number = matches!(Lane::form(field.data_type()), Some(DataType::Int64 | DataType::Float64));
        let quick = match (slot.function.name(), field.data_type()) {
            _ if slot.is_distinct || reads_match || arguments.len() != 1 => None,
            ("count", _) => Some(Quick::Count),
            ("sum", DataType::Int64 | DataType::Float64) => Some(Quick::Sum),
            ("avg", DataType::Float64) => Some(Quick::Average),
            ("min", _) if is_number => Some(Quick::Least),
            ("max", _) if is_number => Some(Quick::Greatest),
            _ => None,
        };
        Ok(Self { arguments, function, quick, label_input, reads_match })
    }

    /// `None` too if the argument fails on some row, which no match may ever read.
    fn running(&self, rows: &RecordBatch) -> Option<Running> {
        let (quick, field) = (self.quick?, self.function.field());
        let values = self.arguments[0].evaluate(rows.num_rows(), |input| Ok(rows.column(input).clone())).ok()?;
        let values = match quick {
            Quick::Count => Arc::new(Int64Array::new(vec![0; values.len()].into(), values.logical_nulls())),
            _ => cast(&values, field.data_type()).ok()?,
        };
        Some(Running { quick, is_float: field.data_type().is_floating(), lane: Lane::new(&values)? })
    }
}

struct Running {
    quick: Quick,
    is_float: bool,
    lane: Lane,
}

impl Running {
    #[inline]
    fn add(&self, [bits, count]: State, row: usize) -> State {
        let (integer, float) = (bits as i64, f64::from_bits(bits));
        let bits = match (self.lane.get(row), self.quick) {
            (Value::Null | Value::Text(_), _) => return [bits, count],
            (Value::Integer(value), _) if count == 0 => value as u64,
            (Value::Integer(value), Quick::Least) => integer.min(value) as u64,
            (Value::Integer(value), Quick::Greatest) => integer.max(value) as u64,
            (Value::Integer(value), _) => integer.wrapping_add(value) as u64,
            (Value::Float(value), _) if count == 0 => value.to_bits(),
            (Value::Float(value), Quick::Least) => min_by(float, value, f64::total_cmp).to_bits(),
            (Value::Float(value), Quick::Greatest) => max_by(float, value, f64::total_cmp).to_bits(),
            (Value::Float(value), _) => (float + value).to_bits(),
        };
        // A count that is not needed would keep equal states apart.
        [bits, if matches!(self.quick, Quick::Count | Quick::Average) { count + 1 } else { 1 }]
    }

    #[inline]
    fn value(&self, [bits, count]: State) -> Value<'static> {
        match self.quick {
            Quick::Count => Value::Integer(count as i64),
            _ if count == 0 => Value::Null,
            Quick::Average => Value::Float(f64::from_bits(bits) / count as f64),
            _ if self.is_float => Value::Float(f64::from_bits(bits)),
            _ => Value::Integer(bits as i64),
        }
    }
}

/// The last row of a list. Lists are numbered from 1, and 0 is the empty one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Link {
    earlier: u64,
    row: u32,
    label: Variable,
}

#[derive(Default)]
struct Lists {
    links: Vec<Link>,
    numbers: FxHashMap<Link, u64>,
    work: usize,
}

/// The aggregates over one window.
pub struct Aggregates {
    running: Vec<Option<Running>>,
    lists: RefCell<Lists>,
}

impl Aggregates {
    pub fn new(calls: &[Call], rows: &RecordBatch) -> Self {
        Self { running: calls.iter().map(|call| call.running(rows)).collect(), lists: RefCell::default() }
    }

    #[inline]
    pub fn quick_value(&self, aggregate: usize, state: State) -> Option<Value<'static>> {
        Some(self.running[aggregate].as_ref()?.value(state))
    }

    fn members(&self, list: u64) -> Result<Vec<Link>, Error> {
        let lists = &mut *self.lists.borrow_mut();
        let last = |list: u64| Some(lists.links[list.checked_sub(1)? as usize]);
        let mut members: Vec<_> = std::iter::successors(last(list), |link| last(link.earlier)).collect();
        members.reverse();
        lists.work += members.len();
        if lists.work > MOST_WORK {
            return Err(Error::limit(
                "an aggregate in DEFINE reads too many rows, since it starts again for each test",
            )
            .fix("keep matches short, or use count, sum, avg, min or max of numbers, without DISTINCT"));
        }
        Ok(members)
    }
}

impl Loaded {
    /// An aggregate's value in the match so far, as an array of one.
    pub(super) fn aggregate(&self, aggregate: usize, scene: &Scene) -> Result<ArrayRef> {
        let (call, state) = (&self.compiled.calls[aggregate], scene.aggregate(aggregate));
        if let Some(value) = self.aggregates.quick_value(aggregate, state) {
            let value = match value {
                Value::Integer(number) => number.into(),
                Value::Float(number) => number.into(),
                Value::Null | Value::Text(_) => ScalarValue::Null,
            };
            return Ok(cast(&value.to_array()?, call.function.field().data_type())?);
        }
        let members = self.aggregates.members(state[0]).map_err(wrap)?;
        let rows = UInt32Array::from_iter_values(members.iter().map(|member| member.row));
        let name = |member: &Link| &self.compiled.names[usize::from(member.label)];
        let input = |input: usize| {
            Ok(match input.checked_sub(call.label_input) {
                None => take(self.rows.column(input), &rows, None)?,
                Some(0) => Arc::new(StringArray::from_iter_values(members.iter().map(name))),
                Some(_) => Arc::new(Int64Array::from_value(scene.match_number() as i64, members.len())),
            })
        };
        let mut accumulator = call.function.create_accumulator()?;
        if !members.is_empty() {
            let arguments = call.arguments.iter().map(|argument| argument.evaluate(members.len(), input));
            accumulator.update_batch(&arguments.collect::<Result<Vec<_>>>()?)?;
        }
        accumulator.evaluate()?.to_array()
    }

    #[inline(never)]
    fn extend_list(&self, aggregate: usize, earlier: u64, row: usize, variable: Variable) -> Result<State, Error> {
        let Lists { links, numbers, .. } = &mut *self.aggregates.lists.borrow_mut();
        if links.len() == links.capacity() {
            self.compiled.context.afford(links.len() * 8 * size_of::<Link>(), "an aggregate in DEFINE")?;
        }
        let label = if self.compiled.calls[aggregate].reads_match { variable } else { 0 };
        let list = numbers.entry(Link { earlier, row: row as u32, label }).or_insert_with_key(|&link| {
            links.push(link);
            links.len() as u64
        });
        Ok([*list, 0])
    }
}

impl Aggregate for &Loaded {
    fn empty(&mut self, _: usize) -> State {
        [0, 0]
    }

    #[inline]
    fn add(&mut self, aggregate: usize, state: State, row: usize, variable: Variable, _: u64) -> Result<State, Error> {
        match &self.aggregates.running[aggregate] {
            Some(running) => Ok(running.add(state, row)),
            None => self.extend_list(aggregate, state[0], row, variable),
        }
    }

    #[inline]
    fn forget(&mut self) {
        let lists = &mut *self.aggregates.lists.borrow_mut();
        if !lists.links.is_empty() {
            *lists = Lists { work: lists.work, ..Lists::default() };
        }
    }
}

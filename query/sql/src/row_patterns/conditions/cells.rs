//! What the conditions read, each thing once.

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchema, Result, internal_datafusion_err};
use datafusion::logical_expr::Expr;
use markhive_rows::{Needs, Pointer, Variable, Variables};

use crate::row_patterns::plan::{AggregateSlot, CLASSIFIER, Recognition, Slot, slot_name, slot_schema};

/// A slot, with indices into the input's columns and the search's lists.
#[derive(Clone, Copy)]
pub enum Cell {
    Column { pointer: usize, column: usize },
    Label { pointer: usize },
    MatchNumber,
    Aggregate(usize),
}

pub struct Cells {
    pub list: Vec<Cell>,
    /// A column for each cell.
    pub schema: DFSchema,
    pub pointers: Vec<Pointer>,
    pub aggregates: Vec<AggregateSlot>,
    everything: Variables,
}

/// Whether a pointer in `variable`'s condition starts from the row under test.
pub fn is_under_test(pointer: &Pointer, variable: Variable) -> bool {
    pointer.from_last && pointer.logical == 0 && pointer.variables.contains(variable)
}

/// The place of `item`, which is added if it is new.
pub fn intern<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|own| *own == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

impl Cells {
    /// Also gives each variable's condition over the cells. All ways to name the row under test become one.
    pub fn new(recognition: &Recognition, arguments: &DFSchema) -> Result<(Self, Vec<Option<Expr>>)> {
        let (written, everything) = (&recognition.condition_slots, Variables::all(recognition.names.len()));
        let written_schema = slot_schema(written, arguments)?;
        let (mut slots, mut conditions) = (Vec::new(), Vec::new());
        for (variable, condition) in (0..).zip(&recognition.conditions) {
            let mut rename = |expr: Expr| {
                let Expr::Column(column) = &expr else { return Ok(Transformed::no(expr)) };
                let mut slot = written[written_schema.index_of_column(column)?].clone();
                if let Slot::Value { pointer, .. } = &mut slot
                    && is_under_test(pointer, variable)
                {
                    pointer.variables = everything.clone();
                }
                Ok(Transformed::yes(Expr::Column(Column::new_unqualified(slot_name(intern(&mut slots, slot))))))
            };
            conditions.push(condition.clone().map(|condition| condition.transform_up(&mut rename).data()).transpose()?);
        }
        let schema = slot_schema(&slots, arguments)?;
        let mut cells = Self { list: Vec::new(), schema, pointers: Vec::new(), aggregates: Vec::new(), everything };
        slots.into_iter().try_for_each(|slot| cells.add(slot, arguments))?;
        Ok((cells, conditions))
    }

    fn add(&mut self, slot: Slot, schema: &DFSchema) -> Result<()> {
        self.list.push(match slot {
            Slot::Value { pointer, argument } => {
                let column =
                    argument.try_as_col().ok_or_else(|| internal_datafusion_err!("{argument} is no column"))?;
                let pointer = intern(&mut self.pointers, pointer);
                match column.name.as_str() {
                    CLASSIFIER => Cell::Label { pointer },
                    _ => Cell::Column { pointer, column: schema.index_of_column(column)? },
                }
            }
            Slot::Aggregate(call) => {
                self.aggregates.push(call);
                Cell::Aggregate(self.aggregates.len() - 1)
            }
            Slot::MatchNumber => Cell::MatchNumber,
        });
        Ok(())
    }

    pub fn read_by(&self, expr: &Expr) -> impl Iterator<Item = Cell> {
        let places = expr.column_refs().into_iter().filter_map(|column| self.schema.maybe_index_of_column(column));
        places.map(|place| self.list[place])
    }

    /// Whether it reads only columns of the row under test and its neighbours.
    pub fn is_row_local(&self, expr: &Expr) -> bool {
        self.read_by(expr).all(|cell| match cell {
            Cell::Column { pointer, .. } => {
                let Pointer { variables, from_last, logical, .. } = &self.pointers[pointer];
                *from_last && *logical == 0 && *variables == self.everything
            }
            _ => false,
        })
    }

    /// The pointer to the one row whose columns are all that it reads.
    pub fn only_pointer(&self, expr: &Expr) -> Option<usize> {
        let pointers = self.read_by(expr).map(|cell| match cell {
            Cell::Column { pointer, .. } => Some(pointer),
            _ => None,
        });
        pointers.reduce(|a, b| a.filter(|_| a == b)).flatten()
    }

    pub fn needs(&self, parts: &[Expr]) -> Option<Needs> {
        let mut needs = Needs::default();
        for cell in parts.iter().flat_map(|part| self.read_by(part)) {
            match cell {
                Cell::Column { pointer, .. } => needs.pointers.push(pointer),
                Cell::Label { pointer } => {
                    needs.pointers.push(pointer);
                    needs.labels.push(pointer);
                }
                Cell::MatchNumber => needs.match_number = true,
                Cell::Aggregate(aggregate) => needs.aggregates.push(aggregate),
            }
        }
        for list in [&mut needs.pointers, &mut needs.labels, &mut needs.aggregates] {
            list.sort_unstable();
            list.dedup();
        }
        (!parts.is_empty()).then_some(needs)
    }
}

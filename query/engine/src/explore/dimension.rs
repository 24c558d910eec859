//! How rows find their places in one hierarchy.

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use markhive_explore::{Axis, Cell, Hierarchy, NodeId, Ranges, Space};
use markhive_types::time::{Clock, Offsets, SECOND, Tz};
use markhive_types::{Context, Error, Result};
use rustc_hash::FxHashMap;

use super::block::Block;
use super::by::By;
use super::values::{Path, Paths, Values};
use super::{ExploreOptions, Source, hierarchy_file, markov};
use crate::AnyStream;

const MINUTE: i64 = 60 * SECOND;
const DAY_MINUTES: i64 = 24 * 60;
const WEEK_MINUTES: i64 = 7 * DAY_MINUTES;
/// 1970 began on a Thursday.
const FIRST_MINUTE: i64 = 3 * DAY_MINUTES;

/// What gives each row a slot.
enum Key {
    /// The last slot is for any other path.
    Values {
        columns: Vec<usize>,
        slots: FxHashMap<Path, usize>,
    },
    Number {
        column: usize,
        ranges: Ranges,
    },
    /// The minute of the week, on the local clock.
    Minute {
        time: usize,
        zone: Tz,
    },
    /// The time since the event began.
    Elapsed(Ranges),
    /// A slot for each state of a Markov stream, and then for each pattern.
    States,
}

pub struct Dimension {
    key: Key,
    /// The node of each slot.
    nodes: Vec<Option<NodeId>>,
    /// Each slot's part of a cell, once the features are known.
    cells: Vec<Cell>,
}

/// The hierarchies that the options ask for. On a Markov stream, one of them is always over the states.
pub fn dimensions(
    source: &Source,
    options: &ExploreOptions,
    values: Values,
    context: &Context,
) -> Result<(Vec<Hierarchy>, Vec<Dimension>)> {
    let (asked, mut surveyed) = (By::parse_all(options, source, context)?, values.into_iter());
    let mut build = |by: &By| match (by, &source.stream) {
        (By::Columns(columns), _) => Ok(of_columns(source, columns, surveyed.next().unwrap_or_default())),
        (By::Ranges { name, column, axis, text }, _) => {
            let (hierarchy, ranges) = Ranges::parse(name, text, *axis).map_err(|error| error.in_file("--by"))?;
            Ok((hierarchy, of_ranges(source, *column, *axis, ranges)))
        }
        (By::File(path), AnyStream::Events(_)) => {
            let typed = |column: usize| (column, source.schema().field(column).data_type().clone());
            let file = hierarchy_file::read(path, |name| source.find(name).map(typed), context)?;
            let (paths, nodes) = file.nodes.into_iter().map(|(value, node)| (vec![value], node)).unzip();
            Ok((file.hierarchy, Dimension::of_values(vec![file.column], paths, nodes)))
        }
        (By::File(path), AnyStream::Markov(stream)) => markov::of_file(stream, path, options, context).map(of_states),
        (By::States, AnyStream::Markov(stream)) => markov::of_groups(stream, options, context).map(of_states),
        (By::States, AnyStream::Events(_)) => Err(Error::invalid("an event stream has no states")),
    };
    let mut built = asked.iter().map(&mut build).collect::<Result<Vec<_>>>()?;
    match built.iter().filter(|(_, dimension)| dimension.of_states().is_some()).count() {
        0 if matches!(source.stream, AnyStream::Markov(_)) => built.insert(0, build(&By::States)?),
        0 | 1 => {}
        _ => return Err(Error::invalid("two hierarchies are over the states").fix("keep one").in_file("--by")),
    }
    Ok(built.into_iter().unzip())
}

fn of_columns(source: &Source, columns: &[usize], paths: Vec<Path>) -> (Hierarchy, Dimension) {
    let levels = || columns.iter().map(|&column| source.schema().field(column).name().as_str());
    let named: Vec<_> = paths.iter().map(|path| levels().zip(path.iter().map(String::as_str)).collect()).collect();
    let (hierarchy, nodes) = Hierarchy::of_paths(&named);
    (hierarchy, Dimension::of_values(columns.to_vec(), paths, nodes))
}

fn of_ranges(source: &Source, column: Option<usize>, axis: Axis, ranges: Ranges) -> Dimension {
    let nodes = ranges.nodes.clone();
    match (column, axis.period(), source.clock()) {
        (Some(column), ..) => Dimension::new(Key::Number { column, ranges }, nodes),
        (None, Some(period), Clock::Timestamp(zone)) => {
            let unit = if axis == Axis::Hour { 60 } else { DAY_MINUTES };
            let node = |minute: i64| nodes[ranges.place((minute as f64 + 0.5) / unit as f64 % period)];
            Dimension::new(Key::Minute { time: source.time, zone }, (0..WEEK_MINUTES).map(node).collect())
        }
        _ => Dimension::new(Key::Elapsed(ranges), nodes),
    }
}

fn of_states((hierarchy, nodes): (Hierarchy, Vec<Option<NodeId>>)) -> (Hierarchy, Dimension) {
    (hierarchy, Dimension::new(Key::States, nodes))
}

impl Dimension {
    fn new(key: Key, nodes: Vec<Option<NodeId>>) -> Self {
        Self { key, nodes, cells: Vec::new() }
    }

    fn of_values(columns: Vec<usize>, paths: Vec<Path>, nodes: Vec<NodeId>) -> Self {
        let slots = paths.into_iter().zip(0..).collect();
        Self::new(Key::Values { columns, slots }, nodes.into_iter().map(Some).chain([None]).collect())
    }

    /// It is the space's hierarchy of this number.
    pub fn settle(&mut self, space: &Space, hierarchy: usize) {
        self.cells = self.nodes.iter().map(|&node| space.part(hierarchy, node)).collect();
    }

    /// The columns that it reads, besides the time.
    pub fn columns(&self) -> &[usize] {
        match &self.key {
            Key::Values { columns, .. } => columns,
            Key::Number { column, .. } => std::slice::from_ref(column),
            _ => &[],
        }
    }

    /// Each state's part of a cell and then each pattern's, if it is over those.
    pub fn of_states(&self) -> Option<&[Cell]> {
        matches!(self.key, Key::States).then_some(&self.cells)
    }

    pub fn depends_on_event(&self) -> bool {
        matches!(self.key, Key::Elapsed(_))
    }

    /// Adds each row's part to its cell, unless that depends on its event or its state.
    pub fn place(&self, block: &Block, cells: &mut [Cell]) -> Result<()> {
        match &self.key {
            Key::Values { columns, slots } => {
                let Paths { numbers, paths } = Paths::of(block, columns)?;
                let slot = |path: &Option<Path>| path.as_ref().and_then(|path| slots.get(path)).copied();
                let parts: Vec<_> = paths.iter().map(|path| self.cells[slot(path).unwrap_or(slots.len())]).collect();
                cells.iter_mut().zip(numbers).for_each(|(cell, number)| *cell += parts[number as usize]);
            }
            Key::Number { column, ranges } => {
                let values = cast(block.column(*column), &DataType::Float64).map_err(Error::invalid)?;
                for (cell, value) in cells.iter_mut().zip(values.as_primitive::<Float64Type>()) {
                    *cell += self.cells[ranges.place(value.unwrap_or(f64::NAN))];
                }
            }
            &Key::Minute { time, zone } => {
                let rows = cells.iter_mut().zip(block.times(time).iter());
                // Whole weeks are added so that nothing is negative, which makes the remainder quick.
                let shift = FIRST_MINUTE + (WEEK_MINUTES << 16);
                let part =
                    |local: i64| self.cells[((local.div_euclid(MINUTE) + shift) as u32 % WEEK_MINUTES as u32) as usize];
                if zone == Tz::UTC {
                    rows.for_each(|(cell, &time)| *cell += part(time));
                } else {
                    let mut offsets = Offsets::new(zone);
                    rows.for_each(|(cell, &time)| *cell += part(time.saturating_add(offsets.at(time))));
                }
            }
            Key::Elapsed(_) | Key::States => {}
        }
        Ok(())
    }

    /// Adds the parts that depend on the event, which began at `start`.
    pub fn place_in_event(&self, start: i64, times: &[i64], cells: &mut [Cell]) {
        if let Key::Elapsed(ranges) = &self.key {
            cells
                .iter_mut()
                .zip(times)
                .for_each(|(cell, time)| *cell += self.cells[ranges.place(time.abs_diff(start) as f64)]);
        }
    }
}

//! An open view.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::DataType;
use markhive_archive::Bytes;
use markhive_types::{Context, Error, Result};
use markhive_views::curve::{At, Axis, Block, Curve, Outline, Recipe, Signal};

use super::blocks::Blocks;
use super::directory::{Directory, Place};
use super::held::Held;
use super::recipe::Variable;
use super::store::Details;
use super::{ViewDefinition, ViewModel, mendable};

/// A model of each value, for each group. Later commits do not change it.
pub struct View {
    pub(super) name: String,
    pub(super) details: Details,
    /// `None` for a field.
    pub(super) recipe: Option<Recipe>,
    pub(super) keys: RecordBatch,
    pub(super) directory: Directory,
    pub(super) blocks: Blocks,
    pub(super) held: Held,
}

impl View {
    pub(super) fn new(
        name: &str,
        details: Details,
        recipe: Option<Recipe>,
        keys: RecordBatch,
        (directory, blocks): (Directory, Blocks),
        context: &Context,
    ) -> Self {
        let fields = if recipe.is_none() { keys.num_rows() * details.definition.values.len() } else { 0 };
        let held = Held::new(fields, context.memory());
        Self { name: name.to_owned(), details, recipe, keys, directory, blocks, held }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn definition(&self) -> &ViewDefinition {
        &self.details.definition
    }

    /// A row for each group that has a reading, in order. Without keys, there is one row.
    pub fn keys(&self) -> &RecordBatch {
        &self.keys
    }

    pub fn groups(&self) -> usize {
        self.keys.num_rows()
    }

    /// Each is `Float64` or a timestamp in nanoseconds.
    pub fn variable_types(&self) -> Vec<DataType> {
        self.details.variables.iter().map(Variable::data_type).collect()
    }

    /// Of the first variable, as are the axis and positions below.
    pub fn variable_type(&self) -> DataType {
        self.details.variables[0].data_type()
    }

    pub fn axis(&self) -> Axis {
        self.details.variables[0].axis()
    }

    /// `None` for a null, and for a number that is not finite.
    pub fn positions(&self, array: &ArrayRef) -> Result<Vec<Option<At>>> {
        self.details.variables[0].positions(array)
    }

    pub fn position_array(&self, positions: impl IntoIterator<Item = Option<At>>) -> ArrayRef {
        self.details.variables[0].array(&Vec::from_iter(positions))
    }

    /// Whether its values can have standard errors.
    pub fn has_errors(&self) -> bool {
        matches!(self.definition().model, ViewModel::Fit { .. })
    }

    /// These values of one group. A field has no curves, so its signal is empty.
    pub fn signal(self: &Arc<Self>, group: usize, values: &[usize], context: &Context) -> Signal {
        let curve = |&value: &usize| -> Arc<dyn Curve> {
            Arc::new(StoredCurve { view: self.clone(), blocks: self.blocks_of(group, value), context: context.clone() })
        };
        Signal::new(self.axis(), values.iter().filter(|_| self.recipe.is_some()).map(curve))
    }

    /// The model of one value of one group of a field, if it has any readings.
    pub(super) fn field_bytes(&self, group: usize, value: usize) -> Result<Option<Bytes>> {
        self.directory.heads[self.blocks_of(group, value)].first().map(|head| self.read(&head.place)).transpose()
    }

    fn blocks_of(&self, group: usize, value: usize) -> Range<usize> {
        self.directory.blocks(group * self.definition().values.len() + value)
    }

    pub(super) fn read(&self, place: &Place) -> Result<Bytes> {
        self.blocks.read(place).map_err(|error| mendable(error, &self.name))
    }
}

impl fmt::Debug for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("name", &self.name).field("groups", &self.groups()).finish_non_exhaustive()
    }
}

struct StoredCurve {
    view: Arc<View>,
    blocks: Range<usize>,
    context: Context,
}

impl Curve for StoredCurve {
    fn recipe(&self) -> &Recipe {
        self.view.recipe.as_ref().expect("only a view with a recipe gives curves")
    }

    fn outlines(&self) -> &[Outline] {
        &self.view.directory.outlines[self.blocks.clone()]
    }

    fn block(&self, number: usize) -> Result<Block> {
        self.context.check_cancelled()?;
        let bytes = self.view.read(&self.view.directory.heads[self.blocks.start + number].place)?;
        self.recipe().decode(&bytes).ok_or_else(|| mendable(Error::damaged("a view's block"), &self.view.name))
    }
}

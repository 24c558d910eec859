//! A field's cells, and a tree of boxes that finds them.

use std::sync::OnceLock;

use super::cell::Cell;
use super::extent::{Extent, MAX_VARIABLES, best_axis};

/// So few cells are quicker to look through than to index.
const LEAF_CELLS: usize = 8;

#[derive(Debug)]
pub(super) struct Layout {
    /// Of the readings.
    pub extent: Extent,
    /// They overlap only at their boundaries, which belong to the later one.
    pub cells: Vec<Cell>,
    tree: OnceLock<Tree>,
}

#[derive(Debug)]
enum Tree {
    Leaf(Vec<usize>),
    Fork(Box<[(Extent, Tree); 2]>),
}

impl PartialEq for Layout {
    fn eq(&self, other: &Self) -> bool {
        self.extent == other.extent && self.cells == other.cells
    }
}

impl Layout {
    pub fn new(extent: Extent, cells: Vec<Cell>) -> Self {
        Self { extent, cells, tree: OnceLock::new() }
    }

    /// Visits the place of each cell whose bounds meet a box, in no particular order.
    pub fn for_each_near(&self, extent: &Extent, visit: &mut impl FnMut(usize)) {
        if self.cells.len() <= LEAF_CELLS {
            return (0..self.cells.len()).filter(|&place| self.cells[place].bounds.meets(extent)).for_each(visit);
        }
        self.search(self.tree.get_or_init(|| self.grow(&mut Vec::from_iter(0..self.cells.len())).1), extent, visit);
    }

    fn search(&self, tree: &Tree, extent: &Extent, visit: &mut impl FnMut(usize)) {
        match tree {
            Tree::Leaf(places) => {
                places.iter().copied().filter(|&place| self.cells[place].bounds.meets(extent)).for_each(visit);
            }
            Tree::Fork(branches) => {
                let near = branches.iter().filter(|(bounds, _)| bounds.meets(extent));
                near.for_each(|(_, branch)| self.search(branch, extent, visit));
            }
        }
    }

    fn grow(&self, places: &mut [usize]) -> (Extent, Tree) {
        if places.len() <= LEAF_CELLS {
            let bounds = places.iter().fold(Extent::EMPTY, |all, &place| all.union(&self.cells[place].bounds));
            return (bounds, Tree::Leaf(places.to_vec()));
        }
        let centre = |place: &usize| self.cells[*place].bounds.intersection(&self.extent).centre();
        let centres = Extent::around(places.iter().map(centre));
        let share = |axis| centres.width(axis) / self.extent.width(axis).max(f64::MIN_POSITIVE);
        let (axis, middle) = (best_axis(MAX_VARIABLES, share), places.len() / 2);
        places.select_nth_unstable_by(middle, |a, b| centre(a)[axis].total_cmp(&centre(b)[axis]));
        let (below, above) = places.split_at_mut(middle);
        let branches = [self.grow(below), self.grow(above)];
        (branches[0].0.union(&branches[1].0), Tree::Fork(Box::new(branches)))
    }
}

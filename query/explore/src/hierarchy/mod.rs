//! A tree of predicates on rows. An inner node holds the rows of its children, and no two siblings share a row.

mod ranges;
mod refine;

use std::cmp::Ordering;

use rustc_hash::FxHashMap;

pub use ranges::{Axis, Ranges};
pub use refine::{Refinements, refine};

/// A node's place in its hierarchy.
pub type NodeId = usize;

#[derive(Clone, Debug, Default)]
struct Node {
    /// What its level is called: a column, or `hour`.
    level: String,
    /// Its own value or range.
    value: String,
    /// What tells it from the other nodes of its level.
    path: String,
    parent: Option<NodeId>,
    children: Vec<NodeId>,
    /// It counts as a leaf, whatever lies beneath it.
    is_folded: bool,
    /// Its rows are left out.
    is_dropped: bool,
}

/// The nodes that describe rows in one respect. Each row belongs to one node that has no children, or to none.
#[derive(Clone, Debug)]
pub struct Hierarchy {
    /// A parent comes before its children.
    nodes: Vec<Node>,
    /// Whether the rows that belong to no node are left out.
    drops_others: bool,
}

impl Default for Hierarchy {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], drops_others: false }
    }
}

impl Hierarchy {
    pub const ROOT: NodeId = 0;

    /// A node for each beginning of each path, whose steps are a level and a value. Siblings are sorted by value. It
    /// also gives the node at which each path ends.
    pub fn of_paths(paths: &[Vec<(&str, &str)>]) -> (Self, Vec<NodeId>) {
        let (mut hierarchy, mut known) = (Self::default(), FxHashMap::default());
        let mut ends = Vec::with_capacity(paths.len());
        for path in paths {
            ends.push(path.iter().fold(Self::ROOT, |parent, &(level, value)| {
                *known.entry((parent, level, value)).or_insert_with(|| {
                    let above = &hierarchy.nodes[parent].path;
                    let path = if parent == Self::ROOT { value.to_owned() } else { format!("{above}/{value}") };
                    hierarchy.add_as(Some(parent), level, value, path)
                })
            }));
        }
        for node in 0..hierarchy.nodes.len() {
            let mut children = std::mem::take(&mut hierarchy.nodes[node].children);
            children.sort_by(|&a, &b| natural_order(&hierarchy.nodes[a].value, &hierarchy.nodes[b].value));
            hierarchy.nodes[node].children = children;
        }
        (hierarchy, ends)
    }

    /// Adds a last child. With no parent the node stands apart, and its rows are not the root's.
    pub fn add(&mut self, parent: Option<NodeId>, level: &str, value: &str) -> NodeId {
        self.add_as(parent, level, value, value.to_owned())
    }

    fn add_as(&mut self, parent: Option<NodeId>, level: &str, value: &str, path: String) -> NodeId {
        let id = self.nodes.len();
        self.nodes.push(Node { level: level.to_owned(), value: value.to_owned(), path, parent, ..Node::default() });
        parent.into_iter().for_each(|parent| self.nodes[parent].children.push(id));
        id
    }

    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn drops_others(&self) -> bool {
        self.drops_others
    }

    /// As it stands in a feature's name. The root, which asks nothing, has none.
    pub(crate) fn name(&self, node: NodeId) -> Option<String> {
        let Node { level, path, .. } = &self.nodes[node];
        (node != Self::ROOT).then(|| format!("{level}={path}"))
    }

    /// The root, and the nodes that stand apart.
    pub(crate) fn tops(&self) -> impl Iterator<Item = NodeId> {
        (0..self.nodes.len()).filter(|&node| self.nodes[node].parent.is_none() && !self.nodes[node].is_dropped)
    }

    /// The children that are left after roll-ups and slices.
    pub(crate) fn children(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let Node { children, is_folded, .. } = &self.nodes[node];
        children.iter().copied().filter(move |&child| !is_folded && !self.nodes[child].is_dropped)
    }

    /// The node itself, then its parent, and so on.
    fn ancestry(&self, node: NodeId) -> impl Iterator<Item = NodeId> + use<'_> {
        std::iter::successors(Some(node), |&node| self.nodes[node].parent)
    }

    /// The node that stands for this one after roll-ups, or `None` if its rows are left out.
    pub(crate) fn shown_as(&self, node: NodeId) -> Option<NodeId> {
        let folded = self.ancestry(node).filter(|&above| self.nodes[above].is_folded).last();
        self.ancestry(node).all(|above| !self.nodes[above].is_dropped).then(|| folded.unwrap_or(node))
    }
}

/// Numbers by size, and then other values by their bytes.
fn natural_order(a: &str, b: &str) -> Ordering {
    let [x, y] = [a, b].map(|value| value.parse::<f64>().ok().filter(|number| number.is_finite()));
    x.unwrap_or(f64::INFINITY).total_cmp(&y.unwrap_or(f64::INFINITY)).then_with(|| a.cmp(b))
}

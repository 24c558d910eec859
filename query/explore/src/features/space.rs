//! The features that some hierarchies give, and how each is made of smaller ones.

use markhive_types::{Error, Result, limits};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Cell;
use super::pages::{HUGE_PAGE, SparePages};
use crate::{Hierarchy, NodeId};

/// Their parts of a cell must add up without overflow.
const MOST_HIERARCHIES: usize = 32;

/// A node of each hierarchy.
type Feature = Vec<NodeId>;

/// Leaf features have a leaf of every hierarchy, hierarchy features an inner node of every one, and hybrid features
/// some of each. They are numbered in that order.
pub struct Space {
    names: Vec<String>,
    leaves: usize,
    /// For each hierarchy, each node's part of a cell, and then that of a row which is in no node.
    parts: Vec<Vec<Cell>>,
    /// Each feature that is no leaf, with those that share out its rows. It comes after all of them.
    pub(super) merges: Vec<(usize, Vec<usize>)>,
    /// The feature of all the roots.
    pub(super) root: usize,
    /// For each feature, a number that it shares only with features that have no row of its own.
    pub(super) layers: Vec<usize>,
    /// Where its tables get their memory.
    pub(super) spare: SparePages,
}

/// What is left of a hierarchy after roll-ups and slices.
struct Shown<'a> {
    hierarchy: &'a Hierarchy,
    /// Each after its children.
    nodes: Vec<NodeId>,
    depths: Vec<usize>,
}

impl<'a> Shown<'a> {
    fn new(hierarchy: &'a Hierarchy) -> Self {
        let mut shown = Self { hierarchy, nodes: Vec::new(), depths: vec![0; hierarchy.len()] };
        hierarchy.tops().for_each(|top| shown.visit(top, 0));
        shown
    }

    fn visit(&mut self, node: NodeId, depth: usize) {
        let hierarchy = self.hierarchy;
        hierarchy.children(node).for_each(|child| self.visit(child, depth + 1));
        self.nodes.push(node);
        self.depths[node] = depth;
    }

    fn is_leaf(&self, node: NodeId) -> bool {
        self.hierarchy.children(node).next().is_none()
    }

    fn leaves(&self) -> Vec<NodeId> {
        self.nodes.iter().copied().filter(|&node| self.is_leaf(node)).collect()
    }

    /// A node with neither parent nor child is both a leaf and inner, so it rules out no feature.
    fn inner(&self) -> Vec<NodeId> {
        self.nodes.iter().copied().filter(|&node| !self.is_leaf(node) || self.depths[node] == 0).collect()
    }

    fn leaves_under(&self, node: NodeId) -> Vec<NodeId> {
        let beneath: Vec<_> = self.hierarchy.children(node).flat_map(|child| self.leaves_under(child)).collect();
        if beneath.is_empty() { vec![node] } else { beneath }
    }

    fn parts(&self, stride: usize) -> Vec<Cell> {
        let mut ranks = vec![0; self.hierarchy.len()];
        self.leaves().into_iter().enumerate().for_each(|(rank, leaf)| ranks[leaf] = rank);
        let part =
            |node| self.hierarchy.shown_as(node).map_or(Cell::DROPPED, |leaf| Cell((ranks[leaf] * stride) as u32));
        let others = if self.hierarchy.drops_others() { Cell::DROPPED } else { Cell::OUTSIDE };
        (0..self.hierarchy.len()).map(part).chain([others]).collect()
    }
}

impl Space {
    /// With no hierarchy there is one feature, of all rows.
    pub fn new(hierarchies: &[Hierarchy], hybrid: bool, spare: SparePages) -> Result<Self> {
        if hierarchies.len() > MOST_HIERARCHIES {
            return Err(Error::limit(format!("there may be at most {MOST_HIERARCHIES} hierarchies")));
        }
        let shown: Vec<_> = hierarchies.iter().map(Shown::new).collect();
        let leaves: Vec<_> = shown.iter().map(Shown::leaves).collect();
        let mut kinds = vec![leaves.clone(), shown.iter().map(Shown::inner).collect()];
        kinds.extend(hybrid.then(|| shown.iter().map(|own| own.nodes.clone()).collect()));
        let (mut features, mut numbers) = (Vec::new(), FxHashMap::default());
        for choices in &kinds {
            check_count(choices.iter().map(Vec::len).fold(1, usize::saturating_mul))?;
            for feature in product(choices) {
                numbers.entry(feature).or_insert_with_key(|feature| {
                    features.push(feature.clone());
                    features.len() - 1
                });
            }
        }
        check_count(features.len())?;

        let leaf_count = leaves.iter().map(Vec::len).product();
        let depths =
            |feature: &Feature| shown.iter().zip(feature).map(|(own, &node)| own.depths[node]).collect::<Vec<_>>();
        let mut merges: Vec<_> =
            (leaf_count..features.len()).map(|at| (at, shares(&features[at], &shown, &numbers))).collect();
        merges.sort_by_cached_key(|&(at, _)| std::cmp::Reverse(depths(&features[at]).iter().sum::<usize>()));
        let mut known = FxHashMap::default();
        let layer = |feature| {
            let next = known.len();
            *known.entry(depths(feature)).or_insert(next)
        };
        let stride = |place: usize| leaves[place + 1..].iter().map(Vec::len).product();
        Ok(Self {
            names: names(&features, hierarchies),
            leaves: leaf_count,
            parts: shown.iter().enumerate().map(|(place, own)| own.parts(stride(place))).collect(),
            merges,
            root: numbers[&vec![Hierarchy::ROOT; hierarchies.len()]],
            layers: features.iter().map(layer).collect(),
            spare,
        })
    }

    /// No two are the same.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub(super) fn leaves(&self) -> usize {
        self.leaves
    }

    /// What one hierarchy adds to the cell of a row in this node, which has no children, or in none.
    #[inline]
    pub fn part(&self, hierarchy: usize, node: Option<NodeId>) -> Cell {
        let parts = &self.parts[hierarchy];
        parts[node.unwrap_or(parts.len() - 1)]
    }

    /// Whether every row is in the one feature.
    pub(super) fn is_whole(&self) -> bool {
        self.parts.is_empty()
    }

    /// How many columns a [`Table`](super::Table) has.
    pub(super) fn columns(&self) -> usize {
        self.names.len() + 2
    }

    /// The most events in a batch: about as many as fill a huge page with numbers. It is an odd number of cache lines,
    /// so that one event's states do not compete for a place in the cache.
    pub fn batch_events(&self) -> usize {
        ((HUGE_PAGE / size_of::<f64>() / self.columns()).min(8192) - 8) / 16 * 16 + 8
    }
}

fn check_count(features: usize) -> Result<()> {
    if features <= limits::COLUMNS {
        return Ok(());
    }
    Err(Error::limit(format!("the hierarchies give {features} features, and the limit is {}", limits::COLUMNS))
        .fix("roll up a level, slice some nodes away, or use fewer hierarchies"))
}

/// The last choice changes fastest.
fn product(choices: &[Vec<NodeId>]) -> Vec<Feature> {
    choices.iter().fold(vec![Vec::new()], |heads, nodes| {
        heads.iter().flat_map(|head| nodes.iter().map(move |&node| [head, &[node][..]].concat())).collect()
    })
}

/// Few features that share out this one's rows: those with the children of one of its nodes, or else leaf features.
fn shares(feature: &Feature, shown: &[Shown], numbers: &FxHashMap<Feature, usize>) -> Vec<usize> {
    let by_children = |place: usize| {
        let mut child = feature.clone();
        let number = |node| {
            child[place] = node;
            numbers.get(&child).copied()
        };
        let found: Option<Vec<_>> = shown[place].hierarchy.children(feature[place]).map(number).collect();
        found.filter(|found| !found.is_empty())
    };
    (0..feature.len()).filter_map(by_children).min_by_key(Vec::len).unwrap_or_else(|| {
        let leaves: Vec<_> = shown.iter().zip(feature).map(|(own, &node)| own.leaves_under(node)).collect();
        product(&leaves).iter().map(|leaf| numbers[leaf]).collect()
    })
}

fn names(features: &[Feature], hierarchies: &[Hierarchy]) -> Vec<String> {
    let mut taken = FxHashSet::default();
    let name = |feature: &Feature| {
        let nodes: Vec<_> = hierarchies.iter().zip(feature).filter_map(|(own, &node)| own.name(node)).collect();
        let plain = if nodes.is_empty() { "all".to_owned() } else { nodes.join(" & ") };
        let (mut name, mut count) = (plain.clone(), 1);
        while !taken.insert(name.clone()) {
            count += 1;
            name = format!("{plain} ({count})");
        }
        name
    };
    features.iter().map(name).collect()
}

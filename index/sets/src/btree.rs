//! A bulk-loaded B+-tree over intervals that follow one another.
//!
//! Nodes are numbered from the first leaf up to the root, and a node's summary is its height.

use bytemuck::{Pod, Zeroable};

use crate::Damaged;
use crate::pieces::{Entry, Family, PiecesWriter, View};

const FANOUT: usize = 256;

/// An entry of a leaf. It starts no earlier than the one before it ends.
pub(crate) trait Leaf: Pod {
    type Position: Pod + Ord;

    fn start(&self) -> Self::Position;
    fn end(&self) -> Self::Position;
}

/// A node below, and the position at which its last entry ends.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Child<P> {
    end: P,
    node: u32,
}

pub(crate) fn write<L: Leaf>(pieces: &mut PiecesWriter, entries: &[L]) {
    let mut node = 0;
    let mut write_node = |height: u32, end: L::Position, bytes: &[u8]| {
        pieces.push(Family::Node.piece(node), height, bytes);
        node += 1;
        Child { end, node: node - 1 }
    };
    let leaves = entries.chunks(FANOUT);
    let mut level: Vec<_> =
        leaves.map(|leaf| write_node(0, leaf[leaf.len() - 1].end(), bytemuck::cast_slice(leaf))).collect();
    let mut height = 0;
    while level.len() > 1 {
        height += 1;
        let branches = level.chunks(FANOUT);
        level =
            branches.map(|below| write_node(height, below[below.len() - 1].end, bytemuck::cast_slice(below))).collect();
    }
}

/// Visits, in order, the entries that end at or after `from` and start at or before `to`. Returns the bytes read.
pub(crate) fn search<L: Leaf>(
    view: View<'_>,
    from: L::Position,
    to: L::Position,
    mut visit: impl FnMut(&L),
) -> Result<usize, Damaged> {
    view.last(Family::Node).map_or(Ok(0), |root| descend(view, root, from, to, &mut visit))
}

fn descend<L: Leaf>(
    view: View<'_>,
    node: &Entry,
    from: L::Position,
    to: L::Position,
    visit: &mut impl FnMut(&L),
) -> Result<usize, Damaged> {
    if node.summary == 0 {
        let leaf: &[L] = view.read(node)?;
        let first = leaf.partition_point(|entry| entry.end() < from);
        leaf[first..].iter().take_while(|entry| entry.start() <= to).for_each(visit);
        return Ok(size_of_val(leaf));
    }
    let children: &[Child<L::Position>] = view.read(node)?;
    let mut bytes = size_of_val(children);
    for &Child { end, node: number } in &children[children.partition_point(|&Child { end, .. }| end < from)..] {
        let below = view.entry(Family::Node.piece(number)).filter(|below| below.summary < node.summary);
        bytes += descend(view, below.ok_or(Damaged)?, from, to, visit)?;
        if end > to {
            break;
        }
    }
    Ok(bytes)
}

//! The pattern as a graph with empty moves, from which the order of preference is read.

use markhive_types::{Error, Result};
use rustc_hash::FxHashMap;

use crate::matches::Mark;
use crate::{Pattern, RowPattern};

/// The most nodes that are made and visited, in all.
const MOST_WORK: usize = 8_000_000;

enum Node {
    Accept,
    Take(u32),
    /// In order of preference.
    Fork(Vec<usize>),
    Start(usize),
    End(usize),
}

/// Which anchors hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Start,
    Middle,
    End,
}

pub struct Graph {
    nodes: Vec<Node>,
    pub entry: usize,
    /// Each position's mark, and the node after it.
    pub positions: Vec<(Mark, usize)>,
    /// Equal steps before the same node are one position, so a `PERMUTE`'s orders share their endings.
    takes: FxHashMap<(Mark, usize), usize>,
    /// The search in which each node was last visited.
    visits: Vec<u32>,
    searches: u32,
    work: usize,
}

impl Graph {
    pub fn new(pattern: &RowPattern) -> Result<Self> {
        let (positions, takes, visits) = Default::default();
        let mut graph = Self { nodes: vec![Node::Accept], entry: 0, positions, takes, visits, searches: 0, work: 0 };
        graph.entry = graph.add(pattern, 0)?;
        graph.visits = vec![0; graph.nodes.len()];
        Ok(graph)
    }

    /// The positions that can come next and are preferred to stopping, and whether the match may stop.
    ///
    /// A path that comes back to a node without taking a row is dropped, which is what ends an empty loop.
    pub fn choices(&mut self, from: usize, place: Place) -> Result<(Vec<u32>, bool)> {
        self.searches += 1;
        let (mut choices, mut stack) = (Vec::new(), vec![from]);
        while let Some(node) = stack.pop() {
            self.spend(1)?;
            if std::mem::replace(&mut self.visits[node], self.searches) == self.searches {
                continue;
            }
            match &self.nodes[node] {
                Node::Accept => return Ok((choices, true)),
                Node::Take(position) => choices.push(*position),
                Node::Fork(options) => stack.extend(options.iter().rev()),
                Node::Start(next) => stack.extend((place == Place::Start).then_some(*next)),
                Node::End(next) => stack.extend((place == Place::End).then_some(*next)),
            }
        }
        Ok((choices, false))
    }

    fn spend(&mut self, work: usize) -> Result<()> {
        self.work += work;
        if self.work <= MOST_WORK {
            return Ok(());
        }
        Err(Error::limit("the row pattern has too many ways to go from one row to the next")
            .fix("use smaller counts on groups that can be empty, as with `A{0,5000}` in place of `(A?){5000}`"))
    }

    fn push(&mut self, node: Node) -> Result<usize> {
        self.spend(size_of::<Node>() / 4)?;
        self.nodes.push(node);
        Ok(self.nodes.len() - 1)
    }

    /// Gives the node at which `pattern`, followed by `next`, begins.
    fn add(&mut self, pattern: &RowPattern, next: usize) -> Result<usize> {
        match pattern {
            Pattern::Step(step) => {
                let position = (Mark::new(*step), next);
                if let Some(&node) = self.takes.get(&position) {
                    return Ok(node);
                }
                let node = self.push(Node::Take(self.positions.len() as u32))?;
                self.positions.push(position);
                self.takes.insert(position, node);
                Ok(node)
            }
            Pattern::Start => self.push(Node::Start(next)),
            Pattern::End => self.push(Node::End(next)),
            Pattern::Sequence(parts) => parts.iter().try_rfold(next, |next, part| self.add(part, next)),
            Pattern::Either(options) => {
                let entries = options.iter().map(|option| self.add(option, next)).collect::<Result<_>>()?;
                self.push(Node::Fork(entries))
            }
            &Pattern::Repeat { ref body, least, most, is_reluctant } => {
                let fork = |again| Node::Fork(if is_reluctant { vec![next, again] } else { vec![again, next] });
                let (mut entry, mut copies) = (next, least);
                if let Some(most) = most {
                    for _ in least..most {
                        let again = self.add(body, entry)?;
                        entry = self.push(fork(again))?;
                    }
                } else {
                    let back = self.push(Node::Accept)?;
                    let again = self.add(body, back)?;
                    self.nodes[back] = fork(again);
                    entry = if least == 0 { self.push(fork(again))? } else { again };
                    copies = least.saturating_sub(1);
                }
                (0..copies).try_fold(entry, |next, _| self.add(body, next))
            }
        }
    }
}

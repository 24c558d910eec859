//! Thompson's automaton of a pattern, with repeats written out.

use crate::Pattern;

pub(crate) type NodeId = u32;

/// The node at which a match is complete.
pub(crate) const MATCH: NodeId = 0;

pub(crate) enum Node<L> {
    Match,
    Step {
        leaf: L,
        next: NodeId,
        /// For each enclosing repeat in which copies subsume one another, the node that stands for this position in
        /// all of them. Of two nodes that share one, the better copy accepts whatever the other does.
        families: Vec<Kin>,
    },
    Fork(Vec<NodeId>),
    Start(NodeId),
    End(NodeId),
}

#[derive(Clone, Copy)]
pub(crate) struct Kin {
    pub family: u32,
    /// Lower is better.
    pub rank: u32,
}

pub(crate) struct Nfa<L> {
    pub nodes: Vec<Node<L>>,
    pub start: NodeId,
    pub families: u32,
}

impl<L: Clone> Nfa<L> {
    /// Gives up if there would be more than `most` nodes.
    pub fn new(pattern: &Pattern<L>, most: usize) -> Option<Self> {
        let mut nfa = Self { nodes: vec![Node::Match], start: MATCH, families: 0 };
        nfa.start = nfa.add(pattern, MATCH, most)?;
        Some(nfa)
    }

    fn push(&mut self, node: Node<L>) -> NodeId {
        self.nodes.push(node);
        self.nodes.len() as NodeId - 1
    }

    /// Adds `pattern` in front of `next`, and returns its entry.
    fn add(&mut self, pattern: &Pattern<L>, next: NodeId, limit: usize) -> Option<NodeId> {
        if self.nodes.len() > limit {
            return None;
        }
        Some(match pattern {
            Pattern::Step(leaf) => self.push(Node::Step { leaf: leaf.clone(), next, families: Vec::new() }),
            Pattern::Start => self.push(Node::Start(next)),
            Pattern::End => self.push(Node::End(next)),
            Pattern::Sequence(parts) => parts.iter().try_rfold(next, |next, part| self.add(part, next, limit))?,
            Pattern::Either(options) => {
                let entries = options.iter().map(|option| self.add(option, next, limit)).collect::<Option<_>>()?;
                self.push(Node::Fork(entries))
            }
            Pattern::Repeat { body, least, most, .. } => self.add_repeat(body, *least, *most, next, limit)?,
        })
    }

    fn add_repeat(
        &mut self,
        body: &Pattern<L>,
        least: usize,
        most: Option<usize>,
        exit: NodeId,
        limit: usize,
    ) -> Option<NodeId> {
        let copies = most.unwrap_or(least.max(1));
        let back = most.is_none().then(|| self.push(Node::Fork(vec![exit])));
        let (mut next, mut first_family) = (back.unwrap_or(exit), None);
        for copy in (0..copies).rev() {
            let first_node = self.nodes.len();
            next = self.add(body, next, limit)?;
            if let Some(back) = back.filter(|_| copy + 1 == copies) {
                self.nodes[back as usize] = Node::Fork(vec![next, exit]);
            }
            // With no upper limit, a later copy is nearer to the exit. With one, an earlier copy that may already
            // exit has more copies left.
            let rank = match most {
                None => (copies > 1).then_some(copies - copy),
                Some(most) => (most > least.max(1) && copy + 1 >= least).then_some(copy),
            };
            if let Some(rank) = rank {
                let first_family = *first_family.get_or_insert_with(|| {
                    let first = self.families;
                    self.families += (self.nodes.len() - first_node) as u32;
                    first
                });
                for (family, node) in (first_family..).zip(&mut self.nodes[first_node..]) {
                    if let Node::Step { families, .. } = node {
                        families.push(Kin { family, rank: rank as u32 });
                    }
                }
            }
            if copy >= least {
                next = self.push(Node::Fork(vec![next, exit]));
            }
        }
        Some(next)
    }
}

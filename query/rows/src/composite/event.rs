//! What to detect.

use markhive_types::{Error, Result};

/// Which of the waiting occurrences a new one is paired with, and whether that uses them up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// Only the newest waits. It serves until a newer one comes.
    Recent,
    /// The oldest that fits, once.
    Chronicle,
    /// Each that fits, once.
    Continuous,
    /// All that fit, once, in one result.
    Cumulative,
    /// Each that fits, again and again.
    All,
}

/// Its operands are places in [`Event::nodes`].
#[derive(Clone, Debug)]
pub enum Operator {
    /// The caller says when it occurs.
    Leaf,
    Or(Vec<usize>),
    /// So many different operands, in any order. With all of them it is AND.
    Any(usize, Vec<usize>),
    /// SEQ, NOT, A, A*, P and P*: each occurrence of `opener` opens a window.
    Window {
        opener: usize,
        inside: Inside,
        closer: Closer,
    },
    /// `event`, when `absent` has not occurred in the `span` before it.
    Unheralded {
        span: i64,
        absent: usize,
        event: usize,
    },
}

/// What happens while a window is open.
#[derive(Clone, Copy, Debug)]
pub enum Inside {
    /// SEQ.
    Nothing,
    /// NOT.
    Absent(usize),
    /// A, or A* if it is gathered.
    Aperiodic { event: usize, is_gathered: bool },
    /// P, or P*. Each tick takes the latest occurrence of `sample`.
    Periodic { period: i64, sample: Option<usize>, is_gathered: bool },
}

#[derive(Clone, Copy, Debug)]
pub enum Closer {
    Event(usize),
    /// A timer that starts when the opener ends.
    After(i64),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub operator: Operator,
    /// The numbers of the conditions that its operands must meet together. In a window, the opener and the closer.
    pub conditions: Vec<usize>,
    /// Those between a window's opener and what occurs inside it.
    pub inside_conditions: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Event {
    /// Each after its operands, so the whole event is the last.
    pub nodes: Vec<Node>,
    pub policy: Policy,
    /// The longest that an occurrence may last, and that one may wait from its start.
    pub within: Option<i64>,
}

impl Inside {
    pub fn event(self) -> Option<usize> {
        match self {
            Self::Nothing => None,
            Self::Absent(event) | Self::Aperiodic { event, .. } => Some(event),
            Self::Periodic { sample, .. } => sample,
        }
    }

    pub fn is_gathered(self) -> bool {
        matches!(self, Self::Aperiodic { is_gathered: true, .. } | Self::Periodic { is_gathered: true, .. })
    }

    /// Whether the window gives its results while it is open, and none when it closes.
    pub fn reports_early(self) -> bool {
        matches!(self, Self::Aperiodic { .. } | Self::Periodic { .. }) && !self.is_gathered()
    }
}

impl Closer {
    pub fn event(self) -> Option<usize> {
        if let Self::Event(event) = self { Some(event) } else { None }
    }
}

impl Operator {
    pub fn operands(&self) -> Vec<usize> {
        match *self {
            Self::Leaf => Vec::new(),
            Self::Or(ref operands) | Self::Any(_, ref operands) => operands.clone(),
            Self::Window { opener, inside, closer } => {
                [Some(opener), inside.event(), closer.event()].into_iter().flatten().collect()
            }
            Self::Unheralded { absent, event, .. } => vec![absent, event],
        }
    }
}

impl Event {
    pub fn new(policy: Policy, within: Option<i64>) -> Self {
        Self { nodes: Vec::new(), policy, within }
    }

    /// Gives the new node's place.
    pub fn add(&mut self, operator: Operator) -> usize {
        self.nodes.push(Node { operator, conditions: Vec::new(), inside_conditions: Vec::new() });
        self.nodes.len() - 1
    }

    pub fn root(&self) -> usize {
        self.nodes.len() - 1
    }

    /// The nodes whose parts an occurrence of `node` can have, each with whether it can have several.
    pub fn shown(&self, node: usize) -> Vec<(usize, bool)> {
        let of =
            |node: usize, is_list: bool| self.shown(node).into_iter().map(move |(leaf, many)| (leaf, many || is_list));
        let is_cumulative = self.policy == Policy::Cumulative;
        match self.nodes[node].operator {
            Operator::Leaf => vec![(node, false)],
            Operator::Or(ref operands) => operands.iter().flat_map(|&operand| of(operand, false)).collect(),
            Operator::Any(count, ref operands) => {
                operands.iter().flat_map(|&operand| of(operand, is_cumulative && count > 1)).collect()
            }
            Operator::Unheralded { event, .. } => self.shown(event),
            Operator::Window { opener, inside, closer } => {
                let mut shown: Vec<_> = of(opener, is_cumulative).collect();
                shown.extend(matches!(inside, Inside::Periodic { .. }).then_some((node, inside.is_gathered())));
                let seen = inside.event().filter(|_| !matches!(inside, Inside::Absent(_)));
                shown.extend(seen.into_iter().flat_map(|event| of(event, inside.is_gathered())));
                let closer = closer.event().filter(|_| !inside.reports_early());
                shown.extend(closer.into_iter().flat_map(|event| of(event, false)));
                shown
            }
        }
    }

    fn holds(&self, node: usize, leaf: usize) -> bool {
        node == leaf || self.nodes[node].operator.operands().into_iter().any(|operand| self.holds(operand, leaf))
    }

    /// Gives a condition that reads several leaves to the lowest operator that has them all. `name` names a leaf.
    pub fn attach(&mut self, condition: usize, leaves: &[usize], name: impl Fn(usize) -> String) -> Result<()> {
        let holds_all = |&node: &usize| leaves.iter().all(|&leaf| self.holds(node, leaf));
        let node = (0..self.nodes.len()).find(holds_all).unwrap_or(self.root());
        let operator = &self.nodes[node].operator;
        let shown: Vec<_> = operator.operands().into_iter().flat_map(|operand| self.shown(operand)).collect();
        if let Some(&hidden) = leaves.iter().find(|&&leaf| shown.iter().all(|&(shown, _)| shown != leaf)) {
            return Err(Error::invalid(format!("`{}` gives no row to the event around it", name(hidden)))
                .fix("compare it only with the parts of its own operator"));
        }
        let read_in = |operand: Option<usize>| {
            leaves.iter().copied().find(|&leaf| operand.is_some_and(|operand| self.holds(operand, leaf)))
        };
        let is_inside = match *operator {
            Operator::Leaf | Operator::Or(_) | Operator::Any(1, _) => {
                return Err(Error::invalid("the condition compares parts that never occur together")
                    .fix("write it on a part that comes with either of them"));
            }
            Operator::Window { inside, closer, .. } => match (read_in(inside.event()), read_in(closer.event())) {
                (Some(inner), Some(last)) => {
                    let (inner, last) = (name(inner), name(last));
                    return Err(Error::invalid(format!("`{inner}` is dealt with before `{last}` occurs"))
                        .fix("compare each of them with the first part instead"));
                }
                (inner, _) => inner.is_some(),
            },
            _ => false,
        };
        let node = &mut self.nodes[node];
        if is_inside { &mut node.inside_conditions } else { &mut node.conditions }.push(condition);
        Ok(())
    }

    /// Whether one key's state can grow for ever.
    pub fn is_unbounded(&self) -> bool {
        let grows = |node: &Node| match node.operator {
            Operator::Any(2.., _) => self.policy != Policy::Recent,
            Operator::Window { inside, closer: Closer::Event(_), .. } => {
                self.policy != Policy::Recent || inside.is_gathered()
            }
            _ => false,
        };
        self.within.is_none() && self.nodes.iter().any(grows)
    }

    /// The longest of its limits and delays, if it has any.
    pub fn horizon(&self) -> Option<i64> {
        let own = self.nodes.iter().filter_map(|node| match node.operator {
            Operator::Window { closer: Closer::After(span), .. } | Operator::Unheralded { span, .. } => Some(span),
            _ => None,
        });
        own.chain(self.within).max()
    }
}

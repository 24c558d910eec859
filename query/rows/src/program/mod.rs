//! A pattern, compiled to positions that each take one row, with no empty moves between them.

mod graph;
mod implications;

use std::ops::Range;

use markhive_types::{Context, Error, Result};

use self::graph::{Graph, Place};
use self::implications::Implications;
use crate::matches::Mark;
use crate::{Search, bits, check_size};

/// A way to take the next row.
#[derive(Clone, Copy)]
pub struct Choice {
    pub position: u32,
    pub mark: Mark,
    /// Whether the condition has more to it than its bitmap.
    pub has_needs: bool,
}

/// What may happen after a position has taken its row, or before the first row.
#[derive(Clone, Default)]
pub struct Node {
    /// In `Program::choices`, the preferred first. All are preferred to stopping.
    pub choices: Range<u32>,
    pub accepts: bool,
    /// Whether the match may stop here if the partition does.
    pub accepts_at_end: bool,
}

impl Node {
    /// Whether the match stops here, whatever rows follow.
    pub fn is_final(&self) -> bool {
        self.accepts && self.choices.is_empty()
    }
}

pub struct Program {
    /// By position.
    pub marks: Vec<Mark>,
    /// By position, and then the two entries.
    pub nodes: Vec<Node>,
    pub choices: Vec<Choice>,
    /// By position, the positions that may come just before it.
    pub sources: Vec<Vec<u32>>,
}

impl Program {
    pub fn new(search: &Search, context: &Context) -> Result<Self> {
        if search.variables > Mark::VARIABLES {
            return Err(Error::limit(format!("the row pattern has more than {} variables", Mark::VARIABLES)));
        }
        check_size(&search.pattern)?;
        let mut graph = Graph::new(&search.pattern)?;
        let marks: Vec<Mark> = graph.positions.iter().map(|&(mark, _)| mark).collect();
        let count = marks.len();
        let (mut nodes, mut lists) = (vec![Node::default(); count + 2], vec![Vec::new(); count + 2]);
        for (at, node) in nodes.iter_mut().enumerate() {
            let from = graph.positions.get(at).map_or(graph.entry, |&(_, next)| next);
            (lists[at], node.accepts) = graph.choices(from, if at > count { Place::Start } else { Place::Middle })?;
            node.accepts_at_end = at < count && (node.accepts || graph.choices(from, Place::End)?.1);
        }
        let bytes = lists.iter().map(Vec::len).sum::<usize>() * (size_of::<Choice>() + 2 * size_of::<u32>());
        context.afford(bytes, "the row pattern")?;

        let implications = Implications::new(search);
        for list in &mut lists {
            implications.prune(list, &marks, &nodes);
        }
        let mut program = Self { marks, nodes, choices: Vec::new(), sources: vec![Vec::new(); count] };
        for (source, list) in lists[..count].iter().enumerate() {
            list.iter().for_each(|&position| program.sources[position as usize].push(source as u32));
        }
        let goes_on = program.leading_to(|position| program.nodes[position].accepts_at_end, |_| false);
        for (at, list) in lists.iter().enumerate() {
            let first = program.choices.len() as u32;
            for &position in list {
                if program.nodes[position as usize].accepts_at_end || bits::get(&goes_on, position as usize) {
                    let mark = program.marks[position as usize];
                    let has_needs = search.needs[usize::from(mark.variable())].is_some();
                    program.choices.push(Choice { position, mark, has_needs });
                }
            }
            program.nodes[at].choices = first..program.choices.len() as u32;
        }
        Ok(program)
    }

    /// The node at which an attempt begins.
    #[inline]
    pub fn entry(&self, is_partition_start: bool) -> usize {
        self.marks.len() + usize::from(is_partition_start)
    }

    pub fn choices_of(&self, node: usize) -> &[Choice] {
        let Range { start, end } = self.nodes[node].choices;
        &self.choices[start as usize..end as usize]
    }

    /// The positions after which one of the goals may come, with no barrier between.
    pub fn leading_to(&self, is_goal: impl Fn(usize) -> bool, is_barrier: impl Fn(usize) -> bool) -> Vec<u64> {
        let mut found = vec![0; self.marks.len().div_ceil(64)];
        let mut stack: Vec<usize> = (0..self.marks.len()).filter(|&position| is_goal(position)).collect();
        while let Some(position) = stack.pop() {
            for source in self.sources[position].iter().map(|&source| source as usize) {
                if !bits::get(&found, source) {
                    bits::set(&mut found, source);
                    stack.extend((!is_barrier(source)).then_some(source));
                }
            }
        }
        found
    }
}

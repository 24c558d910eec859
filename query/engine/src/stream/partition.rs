//! A division of a stream's positions into consecutive parts.

use std::ops::Range;

/// Finds the part that holds a position, in constant time where parts are of similar lengths.
pub(super) struct Partition {
    /// Each part's first position, and then the end of the last.
    edges: Vec<u64>,
    /// The part that holds each multiple of `1 << shift`. There are about as many as there are parts.
    hints: Vec<usize>,
    shift: u32,
}

impl Partition {
    /// `starts` rise from 0, and are all below `end`.
    pub fn new(starts: Vec<u64>, end: u64) -> Self {
        let (parts, mut edges) = (starts.len(), starts);
        edges.push(end);
        let shift = (end / parts.max(1) as u64).next_power_of_two().ilog2();
        let mut part = 0;
        let hint = |multiple: u64| {
            while part + 1 < parts && edges[part + 1] <= multiple << shift {
                part += 1;
            }
            part
        };
        let hints = (0..(end >> shift) + 2).map(hint).collect();
        Self { edges, hints, shift }
    }

    pub fn parts(&self) -> usize {
        self.edges.len() - 1
    }

    pub fn end(&self) -> u64 {
        self.edges[self.parts()]
    }

    #[inline]
    pub fn range(&self, part: usize) -> Range<u64> {
        self.edges[part]..self.edges[part + 1]
    }

    #[inline]
    pub fn find(&self, position: u64) -> usize {
        let multiple = (position >> self.shift) as usize;
        let (first, last) = (self.hints[multiple], self.hints[multiple + 1]);
        first + self.edges[first + 1..last + 1].partition_point(|&start| start <= position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_scan() {
        for (starts, end) in [(vec![0], 1), (vec![0, 1, 2], 3), (vec![0, 1, 2, 3, 64, 65, 900], 1024), (vec![0, 8], 9)]
        {
            let partition = Partition::new(starts.clone(), end);
            for position in 0..end {
                assert_eq!(Some(partition.find(position)), starts.iter().rposition(|&start| start <= position));
            }
        }
    }
}

//! Graph searches that put an automaton's nodes in order. None recurses, since chains can be 100,000 long.

/// Marks whatever `starts` reach along `edges`.
pub(crate) fn reachable(edges: &[Vec<usize>], starts: impl Iterator<Item = usize>) -> Vec<bool> {
    let mut seen = vec![false; edges.len()];
    flood(edges, starts.collect(), &mut seen);
    seen
}

fn flood(edges: &[Vec<usize>], mut stack: Vec<usize>, seen: &mut [bool]) -> Vec<usize> {
    let mut found = Vec::new();
    while let Some(node) = stack.pop() {
        if !std::mem::replace(&mut seen[node], true) {
            found.push(node);
            stack.extend(&edges[node]);
        }
    }
    found
}

/// The strongly connected components of the nodes that are `kept`, each after all that lead to it (Kosaraju).
pub(crate) fn components(successors: &[Vec<usize>], predecessors: &[Vec<usize>], kept: &[bool]) -> Vec<Vec<usize>> {
    let dropped = || kept.iter().map(|kept| !kept).collect::<Vec<_>>();
    let (mut seen, mut finished) = (dropped(), Vec::new());
    for root in 0..successors.len() {
        if std::mem::replace(&mut seen[root], true) {
            continue;
        }
        let mut path = vec![(root, successors[root].iter())];
        while let Some((node, rest)) = path.last_mut() {
            if let Some(&next) = rest.find(|&&next| !seen[next]) {
                seen[next] = true;
                path.push((next, successors[next].iter()));
            } else {
                finished.push(*node);
                path.pop();
            }
        }
    }
    let mut seen = dropped();
    finished
        .iter()
        .rev()
        .map(|&node| flood(predecessors, vec![node], &mut seen))
        .filter(|found| !found.is_empty())
        .collect()
}

//! Roll-up, drill-down, slice and dice.

use markhive_types::{Error, Names, Result, quoted_list, suggestion};
use rustc_hash::FxHashSet;

use super::{Hierarchy, Node, NodeId};

/// Changes to hierarchies, which are made in this order. Each names a node, or several with commas between them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Refinements<'a> {
    /// Nodes that become leaves, or levels that are taken off.
    pub roll_up: &'a [String],
    /// Nodes that show their children, or levels that are put back.
    pub drill_down: &'a [String],
    /// The only nodes of their hierarchies to keep.
    pub dice: &'a [String],
    /// Nodes to drop.
    pub slice: &'a [String],
}

/// What a name stands for, in one hierarchy.
struct Target {
    hierarchy: usize,
    nodes: Vec<NodeId>,
    is_level: bool,
    name: String,
}

pub fn refine(hierarchies: &mut [Hierarchy], refinements: Refinements) -> Result<()> {
    for target in targets(hierarchies, refinements.roll_up, "--roll-up")? {
        hierarchies[target.hierarchy].roll_up(&target).map_err(|error| error.in_file("--roll-up"))?;
    }
    for target in targets(hierarchies, refinements.drill_down, "--drill-down")? {
        hierarchies[target.hierarchy].drill_down(&target).map_err(|error| error.in_file("--drill-down"))?;
    }
    let (kept, dropped) =
        (nodes(hierarchies, refinements.dice, "--dice")?, nodes(hierarchies, refinements.slice, "--slice")?);
    for ((hierarchy, kept), dropped) in hierarchies.iter_mut().zip(kept).zip(dropped) {
        if !kept.is_empty() {
            hierarchy.keep_only(&kept);
        }
        dropped.into_iter().for_each(|node| hierarchy.nodes[node].is_dropped = true);
        hierarchy.drop_the_childless();
    }
    Ok(())
}

/// For each hierarchy, the nodes that are named.
fn nodes(hierarchies: &[Hierarchy], names: &[String], option: &str) -> Result<Vec<Vec<NodeId>>> {
    let mut nodes = vec![Vec::new(); hierarchies.len()];
    for Target { hierarchy, nodes: named, is_level, name } in targets(hierarchies, names, option)? {
        if is_level {
            let examples = quoted_list(named.iter().take(3).filter_map(|&node| hierarchies[hierarchy].name(node)));
            let error =
                Error::invalid(format!("`{name}` is a whole level")).fix(format!("name a node, such as {examples}"));
            return Err(error.in_file(option));
        }
        nodes[hierarchy].extend(named);
    }
    Ok(nodes)
}

fn targets(hierarchies: &[Hierarchy], names: &[String], option: &str) -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    for name in names {
        match target(hierarchies, name) {
            Err(_) if name.contains(',') => targets.extend(name.split(',').map(|name| target(hierarchies, name))),
            whole => targets.push(whole),
        }
    }
    targets.into_iter().collect::<Result<_>>().map_err(|error| error.in_file(option))
}

fn target(hierarchies: &[Hierarchy], name: &str) -> Result<Target> {
    let name = name.trim();
    let names_level = |node: &Node| node.level.eq_ignore_ascii_case(name);
    let names_node = |node: &Node| {
        let qualified = name.split_once('=').filter(|(level, _)| node.level.eq_ignore_ascii_case(level.trim()));
        let wanted = qualified.map_or(name, |(_, value)| value.trim());
        node.path == wanted || node.value == wanted || wanted.strip_prefix('@') == Some(&node.value)
    };
    for is_level in [true, false] {
        let test = |node| if is_level { names_level(node) } else { names_node(node) };
        let mut found = hierarchies.iter().enumerate().filter_map(|(hierarchy, own)| {
            let nodes: Vec<_> = (1..own.nodes.len()).filter(|&node| test(&own.nodes[node])).collect();
            (!nodes.is_empty()).then(|| Target { hierarchy, nodes, is_level, name: name.to_owned() })
        });
        match (found.next(), found.next()) {
            (Some(only), None) => return Ok(only),
            (Some(one), Some(other)) => {
                let full = [one, other].map(|target| hierarchies[target.hierarchy].name(target.nodes[0]));
                return Err(Error::invalid(format!("`{name}` is in more than one hierarchy"))
                    .fix(format!("write one of {}", quoted_list(full.into_iter().flatten()))));
            }
            _ => {}
        }
    }
    let all = || hierarchies.iter().flat_map(|hierarchy| &hierarchy.nodes[1..]);
    let known: Names = all().map(|node| &node.level).chain(all().map(|node| &node.value)).collect();
    let error = Error::invalid(format!("no hierarchy has a level or a node `{name:.60}`"));
    let value = name.rsplit('=').next().unwrap_or(name);
    Err(error.fix(if hierarchies.is_empty() {
        "give one with --by".to_owned()
    } else {
        suggestion(value, known.list())
    }))
}

impl Hierarchy {
    fn is_shown(&self, node: NodeId) -> bool {
        self.ancestry(node).skip(1).all(|above| !self.nodes[above].is_folded)
    }

    fn roll_up(&mut self, target: &Target) -> Result<()> {
        let mut nodes = target.nodes.clone();
        if target.is_level {
            // Ranges inside ranges are all of one name, as are states inside groups and beside them. The lowest go first.
            nodes.retain(|&node| self.is_shown(node));
            nodes = nodes.iter().filter_map(|&node| self.nodes[node].parent).collect();
            let higher: FxHashSet<_> = nodes.iter().flat_map(|&node| self.ancestry(node).skip(1)).collect();
            nodes.retain(|node| !higher.contains(node));
        } else if nodes.iter().all(|&node| self.nodes[node].children.is_empty()) {
            return Err(Error::invalid(format!("`{}` has nothing beneath it", target.name))
                .fix("name the node that should become a leaf, or a level to take off"));
        }
        nodes.into_iter().for_each(|node| self.nodes[node].is_folded = true);
        Ok(())
    }

    fn drill_down(&mut self, target: &Target) -> Result<()> {
        let mut nodes = target.nodes.clone();
        if target.is_level {
            nodes.retain(|&node| !self.is_shown(node));
            nodes = nodes.iter().filter_map(|&node| self.nodes[node].parent).collect();
            // One level at a time, unless the one that is named lies deeper.
            if nodes.iter().any(|&node| self.is_shown(node)) {
                nodes.retain(|&node| self.is_shown(node));
            }
        }
        if nodes.iter().all(|&node| self.nodes[node].children.is_empty()) {
            return Err(Error::invalid(format!("`{}` has nothing more to show", target.name))
                .fix("give --by another level, or narrower ranges"));
        }
        let opened: Vec<_> = nodes.into_iter().flat_map(|node| self.ancestry(node)).collect();
        opened.into_iter().for_each(|node| self.nodes[node].is_folded = false);
        Ok(())
    }

    fn keep_only(&mut self, kept: &[NodeId]) {
        self.drops_others = true;
        for node in 1..self.nodes.len() {
            let is_apart = self.nodes[node].parent.is_none();
            if self.nodes[node].children.is_empty() && !is_apart {
                let is_kept = self.ancestry(node).any(|above| kept.contains(&above));
                self.nodes[node].is_dropped |= !is_kept;
            }
        }
    }

    /// A node goes with its last child. The root stays, so that there is always a feature.
    fn drop_the_childless(&mut self) {
        for node in (1..self.nodes.len()).rev() {
            let children = &self.nodes[node].children;
            let is_bare = !children.is_empty() && children.iter().all(|&child| self.nodes[child].is_dropped);
            self.nodes[node].is_dropped |= is_bare;
        }
    }
}

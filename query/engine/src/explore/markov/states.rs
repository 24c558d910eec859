//! The hierarchy over a Markov stream's states, with its patterns beside the root.

use std::path::Path;

use arrow::datatypes::DataType;
use markhive_explore::{Hierarchy, NodeId};
use markhive_types::{Context, Error, Result, suggestion};

use super::named_pattern;
use crate::MarkovStream;
use crate::explore::{ExploreOptions, hierarchy_file};
use crate::write::resolve_groups;

/// A hierarchy, and the node of each state and then of each pattern.
type Placed = (Hierarchy, Vec<Option<NodeId>>);

/// A group lies inside the smallest one that has all its states. Groups that overlap in part fit no tree: a stored one
/// is then left out, and one from the options is refused.
pub fn of_groups(stream: &MarkovStream, options: &ExploreOptions, context: &Context) -> Result<Placed> {
    let all = resolve_groups(stream.groups(), &options.groups, stream.states())?;
    let is_given = |name: &str| options.groups.iter().any(|group| group.name == name);
    let mut candidates: Vec<_> = all.iter().collect();
    candidates.sort_by_key(|(name, _)| !is_given(name));
    let mut groups: Vec<(&String, &Vec<_>)> = Vec::new();
    for (name, members) in candidates {
        let crosses = |(_, others): &&(&String, &Vec<_>)| {
            let shared = members.iter().filter(|state| others.binary_search(*state).is_ok()).count();
            shared > 0 && shared < members.len().min(others.len())
        };
        match groups.iter().find(crosses) {
            None => groups.push((name, members)),
            Some((other, _)) if is_given(name) => {
                return Err(Error::invalid(format!(
                    "groups `{other}` and `{name}` overlap, and neither holds the other"
                ))
                .fix("explore them one at a time"));
            }
            Some((other, _)) => context.notice(format_args!("group `{name}` is left out, as it overlaps `{other}`")),
        }
    }
    groups.sort_by_key(|(_, members)| std::cmp::Reverse(members.len()));
    let (mut hierarchy, states) = (Hierarchy::default(), stream.states().list());
    let mut parents = vec![Hierarchy::ROOT; states.len()];
    for (name, members) in groups {
        let Some(&first) = members.first() else { continue };
        let node = hierarchy.add(Some(parents[usize::from(first)]), "group", name);
        members.iter().for_each(|&state| parents[usize::from(state)] = node);
    }
    let nodes =
        states.iter().zip(parents).map(|(state, parent)| Some(hierarchy.add(Some(parent), "state", state))).collect();
    Ok(with_patterns((hierarchy, nodes), options))
}

/// The file's finest level is called `state`.
pub fn of_file(stream: &MarkovStream, path: &Path, options: &ExploreOptions, context: &Context) -> Result<Placed> {
    let find = |name: &str| name.eq_ignore_ascii_case("state").then_some(((), DataType::Utf8));
    let file = hierarchy_file::read(path, find, context)?;
    let mut nodes = vec![None; stream.states().list().len()];
    for (name, node) in file.nodes {
        let state = stream.states().number(&name).ok_or_else(|| {
            let error = Error::invalid(format!("there is no state `{name:.60}`"));
            error.fix(suggestion(&name, stream.states().list())).in_file(path.display())
        })?;
        nodes[state as usize] = Some(node);
    }
    Ok(with_patterns((file.hierarchy, nodes), options))
}

fn with_patterns((mut hierarchy, mut nodes): Placed, options: &ExploreOptions) -> Placed {
    nodes.extend(options.patterns.iter().map(|text| Some(hierarchy.add(None, "pattern", named_pattern(text).0))));
    (hierarchy, nodes)
}

//! Either of a pattern's automata, as what becomes of mass when a letter is read.

use markhive_automata::{Automaton, Direction, Filter};
use markhive_types::chain::StateId;

/// In a forward automaton, the node of the paths that have been taken out at their first match.
pub(super) const MATCHED: usize = 0;
/// In a forward automaton, a node that holds every path, and so the marginal.
pub(super) const EVERY: usize = 1;
/// In a forward automaton, the node of the paths that are about to read a run's first step.
pub(super) const OPENING: usize = 2;

#[derive(Clone, Copy)]
pub(super) struct Route {
    pub filter: usize,
    pub to: Option<usize>,
    /// Whether this is a match: inside a run, and at its last step.
    pub accepts: [bool; 2],
}

/// Mass is on a node before it reads a step's letter, and then takes every route whose filter holds that letter.
pub struct Routes {
    pub(super) filters: Vec<Filter>,
    /// By node. They are numbered breadth first, so that those which hold mass together lie close.
    pub(super) leaving: Vec<Vec<Route>>,
    /// The nodes that are given the marginal at every step.
    pub(super) sources: Vec<usize>,
    /// Those that are given it where a pass starts: inside a run, and at its first step.
    pub(super) entries: [Vec<usize>; 2],
    /// By letter, whether a source has a route for it.
    pub(super) wakes: Vec<bool>,
}

impl Routes {
    pub fn new(automaton: &Automaton) -> Self {
        const FIRST: usize = 3;
        let is_forward = automaton.direction == Direction::Forward;
        let letters = (0..=StateId::MAX).take(automaton.representatives.len());
        let mut filters = automaton.filters.clone();
        filters.push(Filter::new(letters.clone().collect()));
        let mut leaving = vec![Vec::new(); FIRST + automaton.nodes.len()];
        let (mut sources, mut entries) = (Vec::new(), [Vec::new(), Vec::new()]);
        for (number, node) in automaton.nodes.iter().enumerate() {
            let links = node.inflows.iter().chain(&node.loops);
            if is_forward {
                let entering = |filter, to: usize| {
                    let node = &automaton.nodes[to];
                    Route {
                        filter,
                        to: Some(FIRST + to),
                        accepts: [node.accepts, node.accepts_at_end].map(|f| f.is_some()),
                    }
                };
                links.for_each(|link| leaving[FIRST + link.from].push(entering(link.current, link.to)));
                leaving[OPENING].extend(node.opens.map(|filter| entering(filter, number)));
            } else {
                for link in links {
                    let route = Route { filter: link.previous, to: Some(FIRST + link.to), accepts: [false; 2] };
                    leaving[FIRST + link.from].push(route);
                }
                for (filter, accepts) in [(node.accepts, [true, false]), (node.accepts_at_end, [false, true])] {
                    leaving[FIRST + number].extend(filter.map(|filter| Route { filter, to: None, accepts }));
                }
                sources.extend(node.is_source.then_some(FIRST + number));
                entries[1].extend(node.opens.map(|_| FIRST + number));
            }
        }
        if is_forward {
            for node in [MATCHED, EVERY] {
                leaving[node].push(Route { filter: filters.len() - 1, to: Some(node), accepts: [false; 2] });
            }
            let idle = automaton.idle.map(|idle| FIRST + idle);
            entries = [[EVERY].into_iter().chain(idle).collect(), vec![EVERY, OPENING]];
        }
        let first_routes: Vec<&Route> = sources.iter().flat_map(|&source| &leaving[source]).collect();
        let wakes = letters.map(|letter| first_routes.iter().any(|route| filters[route.filter].contains(letter)));
        Self { wakes: wakes.collect(), filters, leaving, sources, entries }.renumbered()
    }

    fn renumbered(mut self) -> Self {
        let (mut order, mut numbers) = (vec![MATCHED, EVERY, OPENING], vec![None; self.leaving.len()]);
        order.iter().for_each(|&node| numbers[node] = Some(node));
        let mut renumber = |node: &mut usize, order: &mut Vec<usize>| {
            *node = *numbers[*node].get_or_insert_with(|| {
                order.push(*node);
                order.len() - 1
            });
        };
        self.sources.iter_mut().chain(self.entries.iter_mut().flatten()).for_each(|node| renumber(node, &mut order));
        let mut leaving = Vec::new();
        while let Some(&node) = order.get(leaving.len()) {
            let mut routes = std::mem::take(&mut self.leaving[node]);
            routes.iter_mut().filter_map(|route| route.to.as_mut()).for_each(|to| renumber(to, &mut order));
            leaving.push(routes);
        }
        Self { leaving, ..self }
    }
}

//! The moves that are possible in one block, between the places of its marginals.

use markhive_types::chain::{BLOCK, Chain, Column, Columns, StateId};

use super::SpanProduct;
use crate::pass::edges::Edges;

/// Its probability is in proportion to `factor` times the column.
pub struct Arc<'a> {
    pub from: usize,
    pub to: usize,
    pub tiles: u64,
    pub factor: f64,
    pub column: Column<'a>,
}

pub struct Graph<'a> {
    pub marginals: Columns<'a>,
    /// In order of `from`.
    pub arcs: Vec<Arc<'a>>,
    /// For each place, the first of those that arcs join it to, in either direction. No mass leaves such an island.
    pub islands: Vec<usize>,
}

impl<'a> Graph<'a> {
    /// Adds the edges that it looks at to `work`, and gives up if that passes `most`.
    pub fn of(chain: &Chain<'a>, work: &mut usize, most: usize) -> Option<Self> {
        let (marginals, adjacency) = (chain.marginals, Edges::of(chain).adjacency);
        let mut graph = Self { marginals, arcs: Vec::new(), islands: (0..marginals.heads().len()).collect() };
        for (from, head) in marginals.heads().iter().enumerate() {
            let listed = adjacency.each_edge(head.state(), |edge| {
                let Some(to) = marginals.find(edge.to.into()) else { return Ok(()) };
                let tiles = edge.tiles & head.tiles_after() & marginals.heads()[to].tiles;
                if tiles != 0 {
                    graph.arcs.push(Arc { from, to, tiles, factor: edge.factor, column: adjacency.column(&edge)? });
                    graph.join(from, to);
                }
                Ok::<_, markhive_types::Error>(())
            });
            // Each is found by two searches.
            *work += 16 * adjacency.most_edges(head.state()).max(1);
            listed.ok().filter(|()| *work <= most)?;
        }
        for place in 0..graph.islands.len() {
            graph.islands[place] = graph.islands[graph.islands[place]];
        }
        Some(graph)
    }

    fn join(&mut self, a: usize, b: usize) {
        let [a, b] = [a, b].map(|mut place| {
            while self.islands[place] != place {
                self.islands[place] = self.islands[self.islands[place]];
                place = self.islands[place];
            }
            place
        });
        self.islands[a.max(b)] = a.min(b);
    }

    pub fn state(&self, place: usize) -> StateId {
        self.marginals.heads()[place].state()
    }

    /// The places that are possible just before `step`, with their marginals.
    pub fn possible_before(&self, step: usize) -> impl Iterator<Item = (usize, f64)> {
        let values = self.marginals.all().flatten().map(move |(_, column)| f64::from(column.value_before(step)));
        values.enumerate().filter(|&(_, p)| p > 0.0)
    }

    /// The block's product, if it forgets all but which island the mass is on.
    pub fn product_by_island(&self) -> Option<SpanProduct> {
        let mut islands: Vec<_> = self.possible_before(BLOCK).map(|(place, _)| self.islands[place]).collect();
        islands.sort_unstable();
        islands.dedup();
        let row_of = |place: usize| islands.binary_search(&self.islands[place]).ok();
        let mut rows = vec![Vec::new(); islands.len()];
        for (place, p) in self.possible_before(BLOCK) {
            rows[row_of(place)?].push((self.state(place), p));
        }
        for row in &mut rows {
            let sum: f64 = row.iter().map(|&(_, p)| p).sum();
            row.iter_mut().for_each(|(_, p)| *p /= sum);
        }
        let origins = self.possible_before(0).map(|(place, _)| Some((self.state(place), row_of(place)? as u16)));
        Some(SpanProduct { origins: origins.collect::<Option<_>>()?, rows })
    }
}

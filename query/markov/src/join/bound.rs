//! Bounds a joint step's probability from the parties' marginals, in just the tiles that their masks leave.

use markhive_automata::{Bound, Factor};
use markhive_types::chain::{BLOCK, Column, Columns, StateId, TILE, Tile, each_tile};
use markhive_types::{Error, Result};

const TILES: usize = BLOCK / TILE;

/// One party's marginals in a block, at some joint steps. Those are numbered from 0, and have tiles of their own.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub marginals: Columns<'a>,
    /// The offset in the block of the first joint step.
    pub offset: usize,
    /// The party's steps for each joint one.
    pub stride: usize,
    pub steps: usize,
}

impl View<'_> {
    fn offset_of(&self, step: usize) -> usize {
        self.offset + step.min(self.steps - 1) * self.stride
    }

    /// The joint tiles that may touch the block's `tiles`.
    #[inline]
    fn joint_tiles(&self, tiles: u64) -> u64 {
        let all = u64::MAX >> (TILES - self.steps.div_ceil(TILE));
        if self.stride == 1 {
            let shifted = tiles >> (self.offset / TILE);
            return all & (shifted | shifted >> usize::from(!self.offset.is_multiple_of(TILE)));
        }
        let touches = |&tile: &usize| {
            let [first, last] = [0, TILE - 1].map(|step| self.offset_of(tile * TILE + step) / TILE);
            tiles & u64::MAX << first & u64::MAX >> (TILES - 1 - last) != 0
        };
        each_tile(all).filter(touches).map(|tile| 1 << tile).sum()
    }

    /// What lies past the last joint step means nothing.
    #[inline]
    fn values(&self, column: &Column, tile: usize) -> Tile {
        if self.stride != 1 {
            return std::array::from_fn(|step| column.value(self.offset_of(tile * TILE + step)));
        }
        let first = self.offset / TILE + tile;
        let both = [*column.tile(first), *column.tile((first + 1).min(TILES - 1))];
        let values = &both.as_flattened()[self.offset % TILE..][..TILE];
        std::array::from_fn(|step| values[step])
    }

    /// The position of a state's column, and the joint tiles in which it may be above zero.
    #[inline]
    fn find(&self, state: Option<StateId>) -> Option<(usize, u64)> {
        let position = self.marginals.find(state?.into())?;
        Some((position, self.joint_tiles(self.marginals.heads()[position].tiles)))
    }
}

/// A bound's values at some joint steps. Products are `f64`, so that none is lost to underflow.
#[derive(Default)]
pub struct BoundValues {
    products: Vec<[f64; TILE]>,
    sums: Vec<[f64; TILE]>,
    /// The states that a factor's parties may share, and in which tiles.
    shared: Vec<(StateId, u64)>,
}

impl BoundValues {
    /// The tiles in which the bound may be above zero, with its values. `locate` names the file of a party's error.
    pub fn of(
        &mut self,
        bound: &Bound,
        views: &[View],
        locate: impl Fn(usize, Error) -> Error,
    ) -> Result<impl Iterator<Item = (usize, &[f64; TILE])>> {
        let mut tiles = u64::MAX;
        for factor in bound {
            tiles &= if tiles == 0 { 0 } else { self.find_shared(factor, views, tiles) };
        }
        self.products.resize(TILES, [0.0; TILE]);
        self.sums.resize(TILES, [0.0; TILE]);
        each_tile(tiles).for_each(|tile| self.products[tile] = [1.0; TILE]);
        // Backwards, since the last factor's states are still at hand.
        for (number, factor) in bound.iter().rev().enumerate().filter(|_| tiles != 0) {
            if number > 0 {
                self.find_shared(factor, views, tiles);
            }
            each_tile(tiles).for_each(|tile| self.sums[tile] = [0.0; TILE]);
            let mut columns = Vec::with_capacity(factor.parties.len());
            for &(state, own_tiles) in &self.shared {
                columns.clear();
                for (&party, counterparts) in factor.parties.iter().zip(&factor.counterparts) {
                    let view = &views[party];
                    let column = view.find(counterparts[usize::from(state)]).map(|(at, _)| view.marginals.column(at));
                    columns.push((view, column.transpose().map_err(|error| locate(party, error))?.unwrap_or_default()));
                }
                for tile in each_tile(own_tiles & tiles) {
                    let mut product = [1.0; TILE];
                    for (view, column) in &columns {
                        product.iter_mut().zip(view.values(column, tile)).for_each(|(p, own)| *p *= f64::from(own));
                    }
                    self.sums[tile].iter_mut().zip(product).for_each(|(sum, p)| *sum += p);
                }
            }
            for tile in each_tile(tiles) {
                self.products[tile].iter_mut().zip(self.sums[tile]).for_each(|(p, sum)| *p *= sum);
            }
        }
        let products = &self.products;
        Ok(each_tile(tiles).map(move |tile| (tile, &products[tile])))
    }

    /// Lists the states that the parties may share within `wanted` tiles, and returns all such tiles.
    fn find_shared(&mut self, factor: &Factor, views: &[View], wanted: u64) -> u64 {
        self.shared.clear();
        let (Some(&lowest), Some(&highest)) = (factor.states.first(), factor.states.last()) else { return 0 };
        let (first, mut all) = (&views[factor.parties[0]], 0);
        let heads = &first.marginals.heads()[first.marginals.seek(lowest.into())..];
        for head in heads.iter().take_while(|head| head.key <= highest.into()) {
            if factor.counterparts[0][head.key as usize].is_none() {
                continue;
            }
            let mut tiles = wanted & first.joint_tiles(head.tiles);
            for (&party, counterparts) in factor.parties.iter().zip(&factor.counterparts).skip(1) {
                if tiles != 0 {
                    tiles &= views[party].find(counterparts[head.key as usize]).map_or(0, |(_, tiles)| tiles);
                }
            }
            self.shared.extend((tiles != 0).then_some((head.state(), tiles)));
            all |= tiles;
        }
        all
    }
}

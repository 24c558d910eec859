//! Finds the spans of blocks as they are written, within a share of what writing them costs.
//!
//! A block without a span is only walked, so giving up is always safe.

use fearless_simd::Level;
use markhive_types::chain::{BLOCK, Chain, Columns, Moves, TILE, Tile, each_tile};

use super::graph::Graph;
use super::rows::Rows;
use super::{Blocks, FAN_OUT, SpanProduct, Spans};

/// The operations that a block earns: so many for each step, and for each stored tile.
const EARNED_BY_STEP: usize = 24;
const EARNED_BY_TILE: usize = 4;
/// Once a block has one forgetting stretch, more are sought until it has cost so much for each stored tile.
const EXTRA_BY_TILE: usize = 8;
/// How many blocks' earnings may be saved up, or spent on one.
const SAVED_BLOCKS: usize = 16;
/// A block has at most one forgetting stretch for so many steps.
const SPACING: usize = BLOCK / 4;
/// The most states that a product may start from: in a search for forgetting, and if it is to be stored.
const MOST_ROWS: u32 = 256;
const MOST_STORED_ROWS: usize = 16;
/// A product is stored only if its block's marginals are this many times larger.
const LEAST_SAVING: usize = 32;

/// How many states are possible at each step of a block.
pub type Widths = [[u32; TILE]; BLOCK / TILE];

/// `marginals` must be in memory.
pub fn widths(marginals: Columns) -> Widths {
    let mut widths = [[0; TILE]; BLOCK / TILE];
    for (head, column) in marginals.all().flatten() {
        for tile in each_tile(head.tiles) {
            widths[tile].iter_mut().zip(column.stored_tile(tile)).for_each(|(width, &p)| *width += u32::from(p > 0.0));
        }
    }
    widths
}

enum Outcome {
    /// By this step.
    Forgets(usize),
    /// With the whole block's product.
    Remembers(SpanProduct),
    Unknown,
}

/// One block's search.
struct Search<'c, 'a> {
    chain: &'c Chain<'a>,
    graph: Option<Graph<'a>>,
    work: usize,
    most_work: usize,
    level: Level,
}

impl Search<'_, '_> {
    /// Multiplies the moves from `step` on, for as long as that can tell anything.
    fn multiply_from(&mut self, step: usize) -> Outcome {
        self.graph = self.graph.take().or_else(|| Graph::of(self.chain, &mut self.work, self.most_work));
        let Some(graph) = &self.graph else { return Outcome::Unknown };
        let Some(mut rows) = Rows::before(graph, step) else { return Outcome::Unknown };
        while !rows.are_apart() && rows.next_step < BLOCK && self.work <= self.most_work {
            self.work += rows.grow(self.level);
        }
        match rows.count() {
            1 => Outcome::Forgets(rows.next_step),
            _ if rows.are_apart() => graph.product_by_island().map_or(Outcome::Unknown, Outcome::Remembers),
            _ if step == 0 && rows.next_step == BLOCK => Outcome::Remembers(rows.product()),
            _ => Outcome::Unknown,
        }
    }
}

/// Takes the blocks of a stream that is not filtered, in order.
#[derive(Default)]
pub struct SpanBuilder {
    spans: Spans,
    blocks: usize,
    /// The operations that may still be spent. A debt is repaid before the next search.
    credit: isize,
    /// Whether the last block that was searched did not forget.
    remembered: bool,
    /// For each level, the product of its groups since the last group of the next level ended.
    running: Vec<Option<SpanProduct>>,
}

impl SpanBuilder {
    /// `chain` is a whole block, in memory.
    pub fn push(&mut self, chain: &Chain, widths: &Widths) {
        let is_worthwhile = chain.steps.len() == BLOCK && chain.run_starts.is_empty();
        let product = is_worthwhile.then(|| self.search(chain, widths.as_flattened())).flatten();
        self.stack(product, stored_tiles(chain.marginals) * size_of::<Tile>() / LEAST_SAVING);
        self.blocks += 1;
    }

    pub fn finish(self) -> Spans {
        self.spans
    }

    /// Records where the block forgets, or else gives its product.
    fn search(&mut self, chain: &Chain, widths: &[u32]) -> Option<SpanProduct> {
        let first = self.blocks * BLOCK;
        if matches!(chain.moves, Moves::Independent) {
            self.spans.forgetting.push(first..first + 1);
            return None;
        }
        let tiles = stored_tiles(chain.marginals) + stored_tiles(chain.moves.columns());
        let earned = EARNED_BY_STEP * BLOCK + EARNED_BY_TILE * tiles;
        let most_work = SAVED_BLOCKS * earned;
        self.credit = (self.credit + earned as isize).min(most_work as isize);
        let can_spend = self.credit > 0;
        let can_store = chain.marginals.heads().iter().filter(|head| head.before > 0.0).count() <= MOST_STORED_ROWS;
        let mut search = Search { chain, graph: None, work: 0, most_work, level: Level::new() };

        // Any stretch that forgets will do, so each search starts where the fewest states are possible.
        let (mut next, mut product) = (0, None);
        while next < BLOCK - SPACING / 2 {
            let is_rich = self.credit > most_work as isize / 2 && search.work < EXTRA_BY_TILE * tiles;
            let choices = next..(next + if is_rich { SPACING } else { 3 * SPACING }).min(BLOCK - SPACING / 4);
            let narrowest = choices.min_by_key(|&step| widths[step]).unwrap_or(next);
            let is_first = next == 0;
            let mut start = narrowest + 1;
            let mut outcome = match widths[narrowest] {
                1 => Outcome::Forgets(start),
                _ if !can_spend || !(is_first || is_rich) => break,
                _ if is_first && can_store && self.remembered => Outcome::Unknown,
                ..=MOST_ROWS => search.multiply_from(start),
                _ => Outcome::Unknown,
            };
            if is_first && can_store && matches!(outcome, Outcome::Unknown) {
                (start, outcome) = (0, search.multiply_from(0));
            }
            match outcome {
                Outcome::Forgets(end) => {
                    self.spans.forgetting.push(first + start..first + end);
                    next = end.max(start / SPACING * SPACING + SPACING);
                    self.remembered = false;
                }
                Outcome::Remembers(whole) if is_first => {
                    (product, self.remembered) = (Some(whole), true);
                    break;
                }
                _ => break,
            }
        }
        self.credit -= search.work as isize;
        product
    }

    /// Keeps the block's product, and those of the groups that end with the block.
    fn stack(&mut self, mut product: Option<SpanProduct>, most_bytes: usize) {
        for level in 0.. {
            let blocks = Blocks { level: level as u32, number: self.blocks / FAN_OUT.pow(level as u32) };
            if product.take_if(|product| product.rows.len() == 1).is_some() {
                self.spans.forgetting.push(blocks.range().start * BLOCK..blocks.range().end * BLOCK);
            }
            // A group's product may be worth storing where those of its blocks are not.
            let is_small = |product: &&SpanProduct| product.bytes() <= most_bytes * blocks.range().len();
            self.spans.products.extend(product.as_ref().filter(is_small).map(|product| (blocks, product.clone())));
            self.running.resize(self.running.len().max(level + 1), None);
            let running = &mut self.running[level];
            *running = match blocks.number % FAN_OUT {
                0 => product,
                _ => running.take().zip(product).map(|(earlier, later)| earlier.then(&later)),
            };
            if blocks.number % FAN_OUT < FAN_OUT - 1 {
                return;
            }
            product = running.take();
        }
    }
}

fn stored_tiles(columns: Columns) -> usize {
    columns.heads().last().map_or(0, |head| head.extent().end)
}

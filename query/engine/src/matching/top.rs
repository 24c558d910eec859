//! The likeliest rows of `entity,time,p`.
//!
//! Blocks are taken in order of their bounds, across all segments, in rounds that grow. A row goes out once no block
//! that is left can hold a better one, and the search ends when that is so of all the rows that were asked for.
//! As the threshold rises, the indexes are asked again for the tiles that can still reach it.

use std::cmp::Ordering;
use std::iter;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use markhive_automata::Need;
use markhive_sets::Tier;
use markhive_types::Result;
use markhive_types::chain::BLOCK;

use super::ranking::Bar;
use super::steps::StepColumns;
use super::visits::Finder;
use super::walker::Visit;
use super::waves::{Task, Waves, Work};
use super::{Candidates, Plan, Query, SLACK, Search, Selection};
use crate::Rows;

const FIRST_ROUND: usize = 8;
const GROWTH: usize = 4;
/// Fewer steps are computed sooner than the indexes are asked again.
const WORTH_NARROWING: u64 = 8 * BLOCK as u64;

/// A step's place among the rows.
#[derive(Clone, Copy)]
struct Rank {
    p: f64,
    position: u64,
}

impl Rank {
    /// The better is the lesser: the likelier or, in a tie, the earlier.
    fn order(&self, other: &Self) -> Ordering {
        other.p.total_cmp(&self.p).then(self.position.cmp(&other.position))
    }
}

/// Steps that are computed together: those of one block or, where a loop links them, of several.
struct Lot {
    /// No step in it ranks better. It starts at this position.
    best: Rank,
    end: u64,
}

struct Top {
    round: Round,
    /// What has not been computed, and may hold a row.
    lots: Vec<Lot>,
    round_size: usize,
    /// The best steps that have not gone out, in order.
    best: Vec<Rank>,
    needs: Vec<Need>,
    plan: Plan,
    /// Of the threshold that the indexes were last asked for.
    tier: Tier,
}

#[derive(Clone)]
struct Round {
    query: Arc<Query>,
    /// How many more rows are wanted.
    count: usize,
    bar: Arc<Bar>,
    narrowed: Option<Arc<[Candidates]>>,
}

pub fn rows(query: Arc<Query>, count: usize, needs: Vec<Need>, plan: Plan) -> Result<Rows> {
    let (schema, lots) = (StepColumns::schema(&query.stream), lots(&query)?);
    let round = Round { query: query.clone(), count, bar: Arc::default(), narrowed: None };
    let tier = Tier::covering(query.min_p);
    let mut top = Top { round, lots, round_size: FIRST_ROUND, best: Vec::new(), needs, plan, tier };
    let parts = iter::from_fn(move || top.next_rows().transpose());
    Ok(Rows::new(schema.clone(), parts.map(move |rows| Ok(rows?.into_batch(&query.stream, &schema)))))
}

fn lots(query: &Query) -> Result<Vec<Lot>> {
    let mut lots: Vec<Lot> = Vec::new();
    for visit in query.selection.from(0).flat_map(|positions| query.visits(positions)) {
        let bound = query.candidates[visit.window.segment].bounds.get(visit.window.block);
        let p = bound.map_or(1.0, |&bound| (f64::from(bound) / (1.0 - SLACK)).min(1.0));
        let Range { start, end } = visit.positions();
        match lots.last_mut() {
            // Taken apart, they would walk the same steps twice.
            Some(last) if visit.restart + (BLOCK as u64) < last.end => {
                (last.best.p, last.end) = (last.best.p.max(p), end)
            }
            _ => lots.push(Lot { best: Rank { p, position: start }, end }),
        }
        query.context.afford(size_of_val(lots.as_slice()), "--top over so many blocks")?;
    }
    Ok(lots)
}

impl Top {
    fn next_rows(&mut self) -> Result<Option<StepColumns>> {
        while self.round.count > 0 && !self.lots.is_empty() {
            self.narrow()?;
            self.run_round()?;
            if let Some(last) = self.best.get(self.round.count - 1) {
                self.lots.retain(|lot| lot.best.order(last).is_lt());
            }
            let rival = self.lots.iter().map(|lot| lot.best).min_by(Rank::order);
            let sure = self.best.partition_point(|rank| rival.is_none_or(|rival| rank.order(&rival).is_lt()));
            if sure == 0 {
                continue;
            }
            self.round.count -= sure;
            let (stream, mut rows) = (&self.round.query.stream, StepColumns::default());
            for Rank { p, position } in self.best.drain(..sure) {
                rows.entities.push(stream.entity_at(position) as u32);
                rows.times.push(stream.time_at(position)?);
                rows.p.push(p);
            }
            return Ok(Some(rows));
        }
        Ok(None)
    }

    fn narrow(&mut self) -> Result<()> {
        let (query, least_p) = (&self.round.query, self.round.bar.get() * (1.0 - SLACK));
        let is_much_left = self.lots.iter().map(|lot| lot.end - lot.best.position).sum::<u64>() >= WORTH_NARROWING;
        if self.plan == Plan::Scan || Tier::covering(least_p) <= self.tier || !is_much_left {
            return Ok(());
        }
        let search = Search::new(&query.stream, self.needs.clone(), least_p, self.plan);
        let narrowed = Search { automaton: Some(&query.automaton), ..search }.run(&query.selection)?;
        query.later_index_bytes.fetch_add(narrowed.iter().map(|found| found.index_bytes).sum(), Relaxed);
        (self.tier, self.round.narrowed) = (Tier::covering(least_p), Some(narrowed.into()));
        Ok(())
    }

    /// Computes the most promising lots, in the stream's order.
    fn run_round(&mut self) -> Result<()> {
        let left = self.lots.len().saturating_sub(self.round_size);
        self.round_size = self.round_size.saturating_mul(GROWTH);
        self.lots.select_nth_unstable_by(left, |a, b| b.best.order(&a.best));
        let mut ranges: Vec<_> = self.lots.drain(left..).map(|lot| lot.best.position..lot.end).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        let Round { query, count, bar, .. } = &self.round;
        let keep_best = |best: &mut Vec<Rank>| {
            best.sort_unstable_by(Rank::order);
            bar.keep_best(best, *count, |rank| rank.p);
        };
        for part in Waves::over(self.round.clone(), ranges.into_iter().collect::<Selection>()) {
            self.best.extend(part?);
            query.context.afford(size_of_val(self.best.as_slice()), "--top with so many rows")?;
            if self.best.len() / 2 >= *count {
                keep_best(&mut self.best);
            }
        }
        keep_best(&mut self.best);
        Ok(())
    }
}

impl Work for Round {
    type Item = Visit;
    type Worker = Finder;
    type Output = Vec<Rank>;

    fn query(&self) -> &Query {
        &self.query
    }

    fn worker(&self) -> Finder {
        Finder::new(&self.query)
    }

    fn tasks(&self, positions: Range<u64>) -> impl Iterator<Item = Result<Task<Visit>>> {
        self.query.visit_tasks(self.narrowed.as_deref().unwrap_or(&self.query.candidates), positions)
    }

    fn run(&self, finder: &mut Finder, tasks: &[Task<Visit>]) -> Result<Vec<Rank>> {
        let mut ranks = Vec::new();
        for Task { item: visit, .. } in tasks {
            let found = finder.likely(&self.query, visit, self.bar.get().max(self.query.min_p))?;
            ranks.extend(found.iter().map(|&(offset, p)| Rank { p, position: visit.position(offset) }));
            if ranks.len() / 2 >= self.count {
                self.bar.keep_best(&mut ranks, self.count, |rank| rank.p);
            }
        }
        Ok(ranks)
    }
}

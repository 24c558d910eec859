//! Typical top-k vectors, as Ge, Zdonik and Madden define them.
//!
//! A vector is a last alternative and k - 1 others above it, with no more keys above it than those. One sweep gives the
//! distribution of vectors' total scores. A second goes only to where the chosen scores' likeliest vectors end.

use std::ops::Range;

use markhive_types::{Context, Result};

use super::medians::medians;
use super::sparse::{MOST_VALUES, NEGLIGIBLE, merged, too_large, too_many_totals};
use super::sweep::{Rivals, Sweep, Ties};
use super::{Alternative, UncertainTable};

const WHAT: &str = "the top k";
/// The most that the number of partial scores times the number of contending rows may be.
const MOST_WORK: usize = 500_000_000;
const NONE: u32 = u32::MAX;

/// The likeliest vector of a typical score.
#[derive(Clone, Debug, PartialEq)]
pub struct TypicalVector {
    pub score: i64,
    /// The probability that the k highest values have this total.
    pub p_score: f64,
    /// The probability that they are these members.
    pub p: f64,
    /// By falling value.
    pub members: Vec<Alternative>,
}

/// The ways to reach one total.
#[derive(Clone, Copy)]
struct Ways {
    p: f64,
    /// The log of the probability of the likeliest, which may be too small for a float.
    best: f64,
    /// The position of its newest member, unless that is in `link`.
    newest: u32,
    /// Its other members, in `Scorer::links`.
    link: u32,
}

impl Ways {
    fn or(self, other: Self) -> Self {
        Self { p: self.p + other.p, ..if other.best > self.best { other } else { self } }
    }
}

type Totals = Vec<(i64, Ways)>;

#[derive(Clone)]
struct Partial {
    /// For 0 to k - 1 members.
    by_size: Vec<Totals>,
    /// How many of the links it may use. The sweep is done with any later ones when it comes back to this state.
    links: usize,
}

struct Scorer<'a> {
    ranked: &'a [Alternative],
    /// The totals of whole vectors, each with the position at which its likeliest ends.
    scores: Totals,
    /// The second sweep's scores.
    chosen: Option<Totals>,
    vectors: Vec<TypicalVector>,
    /// A member's position, and the link to those before it.
    links: Vec<(u32, u32)>,
    context: &'a Context,
}

impl Scorer<'_> {
    /// `totals`, and `shorter` with one more member.
    fn extended(&self, totals: &Totals, shorter: &Totals, position: usize) -> Result<Totals> {
        let Alternative { value, p, .. } = self.ranked[position];
        let (log, newest) = (p.ln(), position as u32);
        let longer = |&(total, ways): &(i64, Ways)| {
            (total + value, Ways { p: ways.p * p, best: ways.best + log, newest, link: ways.link })
        };
        let all = merged(totals, shorter.iter().map(longer), Ways::or);
        self.check(all.len()).map(|()| all)
    }

    fn check(&self, totals: usize) -> Result<()> {
        if totals > MOST_VALUES || totals * self.ranked.len() > MOST_WORK {
            return Err(too_many_totals(WHAT));
        }
        // The sweep holds a state for each level, and they grow with depth.
        self.context.afford(3 * totals * size_of::<(i64, Ways)>() + size_of_val(self.links.as_slice()), WHAT)?;
        self.context.check_cancelled()
    }

    fn members(&self, last: usize, link: u32) -> Vec<Alternative> {
        let follow = |link: u32| self.links.get(link as usize);
        let earlier = std::iter::successors(follow(link), |&&(_, before)| follow(before));
        let mut positions: Vec<_> = earlier.map(|&(position, _)| position as usize).chain([last]).collect();
        positions.sort_unstable();
        positions.into_iter().map(|position| self.ranked[position]).collect()
    }
}

impl Rivals for Scorer<'_> {
    type State = Partial;

    fn apply(&mut self, state: &mut Partial, above: &[usize], otherwise: f64) -> Result<()> {
        self.links.truncate(state.links);
        let (log, mut held) = (otherwise.ln(), 0);
        for size in (0..state.by_size.len()).rev() {
            let mut totals = std::mem::take(&mut state.by_size[size]);
            totals.iter_mut().for_each(|(_, ways)| (ways.p, ways.best) = (ways.p * otherwise, ways.best + log));
            if let Some(shorter) = state.by_size[..size].last().filter(|shorter| !shorter.is_empty()) {
                for &position in above {
                    totals = self.extended(&totals, shorter, position)?;
                }
            }
            totals.retain(|(_, ways)| ways.p > NEGLIGIBLE);
            for (_, ways) in totals.iter_mut().filter(|(_, ways)| ways.newest != NONE) {
                self.links.push((ways.newest, ways.link));
                (ways.newest, ways.link) = (NONE, self.links.len() as u32 - 1);
            }
            held += totals.len();
            state.by_size[size] = totals;
        }
        state.links = self.links.len();
        self.check(held + state.by_size.len())
    }

    fn matters(&self, state: &Partial, positions: &Range<usize>) -> bool {
        match &self.chosen {
            Some(chosen) => chosen.iter().any(|(_, ways)| positions.contains(&(ways.newest as usize))),
            None => state.by_size.iter().any(|totals| !totals.is_empty()),
        }
    }

    fn arrive(&mut self, state: &Partial, position: usize) -> Result<()> {
        let others = &state.by_size[state.by_size.len() - 1];
        let Some(chosen) = &self.chosen else {
            self.scores = self.extended(&self.scores, others, position)?;
            return Ok(());
        };
        for &(score, ways) in chosen.iter().filter(|(_, ways)| ways.newest as usize == position) {
            let rest = others.partition_point(|&(total, _)| total < score - self.ranked[position].value);
            let members = self.members(position, others[rest].1.link);
            self.vectors.push(TypicalVector { score, p_score: ways.p, p: ways.best.exp(), members });
        }
        Ok(())
    }
}

impl UncertainTable {
    /// The `c` totals of the `k` highest values to whose nearest the true total is closest on average, rising. A world
    /// with fewer than `k` keys has no total.
    pub fn typical_top_k(&self, k: usize, c: usize, context: &Context) -> Result<Vec<TypicalVector>> {
        if !(1..=self.keys).contains(&k) {
            return Ok(Vec::new());
        }
        let sweep = Sweep::new(self, k, Ties::Broken);
        if sweep.ranked.iter().any(|each| each.value.checked_mul(k as i64).is_none()) {
            return Err(too_large(WHAT));
        }
        if sweep.ranked.len().saturating_mul(k) > MOST_WORK {
            return Err(too_many_totals(WHAT).fix("ask for a smaller k"));
        }
        let mut start = Partial { by_size: vec![Vec::new(); k], links: 0 };
        start.by_size[0].push((0, Ways { p: 1.0, best: 0.0, newest: NONE, link: NONE }));
        let (scores, vectors, links) = Default::default();
        let mut scorer = Scorer { ranked: &sweep.ranked, scores, chosen: None, vectors, links, context };
        sweep.run(&mut scorer, start.clone())?;

        let masses: Vec<_> = scorer.scores.iter().map(|&(score, ways)| (score, ways.p)).collect();
        let chosen: Totals = medians(&masses, c, context)?.into_iter().map(|index| scorer.scores[index]).collect();
        context.afford(chosen.len() * k * 4 * size_of::<Alternative>(), "so many typical vectors")?;
        scorer.chosen = Some(chosen);
        sweep.run(&mut scorer, start)?;
        scorer.vectors.sort_by_key(|vector| vector.score);
        Ok(scorer.vectors)
    }
}

//! The part of a shape where a condition on conics holds, without subdivision.
//!
//! Straight comparisons cut the shape into polygons. The curved ones that are left in a polygon must be levels of one
//! conic, as the two ends of `BETWEEN` are.

use super::arcs::Tally;
use super::condition::{Condition, Sign};
use super::conic::Conic;
use super::extent::Extent;
use super::moments::Moments;
use super::shape::{HalfSpace, Shape};

/// The share of a curved part that counts as in doubt, which is well above the error of a segment's rule.
const CURVED_DOUBT: f64 = 1e-10;

/// Holds the memory that one shape after another needs.
pub(super) struct Carver {
    tally: Tally,
    verdicts: Vec<Option<bool>>,
    /// Each is a value of the conic, and the comparison that changes there.
    levels: Vec<(f64, usize)>,
    /// The most doubt that an answer may have, as a share of its size.
    allowed: f64,
}

impl Carver {
    pub fn new(moments: &'static Moments, tolerance: f64) -> Self {
        let allowed = (tolerance / 2.0).max(4.0 * CURVED_DOUBT);
        Self { tally: Tally::new(moments), verdicts: Vec::new(), levels: Vec::new(), allowed }
    }

    /// The condition's outcome, if it has just one in the box. There is a conic for each of its comparisons.
    #[inline]
    pub fn judge(&mut self, condition: &Condition, conics: &[Conic], extent: &Extent) -> Option<bool> {
        self.verdicts.resize(conics.len(), None);
        for ((verdict, conic), (_, sign)) in self.verdicts.iter_mut().zip(conics).zip(&condition.comparisons) {
            *verdict = sign.verdict(conic.range(extent));
        }
        condition.logic.verdict(&self.verdicts).ok()
    }

    /// The moments of the region in a shape, and the size of what is in doubt. The shape must be in the box that was
    /// last judged. `None` if there is no closed form, or none that is accurate enough.
    pub fn carve(&mut self, condition: &Condition, conics: &[Conic], shape: &Shape) -> Option<(&[f64], f64)> {
        self.tally.clear();
        self.add(condition, conics, shape)?;
        let doubt = CURVED_DOUBT * self.tally.curved + self.tally.omitted;
        (doubt <= self.allowed * self.tally.sums[0]).then_some((&self.tally.sums, doubt))
    }

    fn add(&mut self, condition: &Condition, conics: &[Conic], shape: &Shape) -> Option<()> {
        if let Ok(holds) = condition.logic.verdict(&self.verdicts) {
            self.tally.add(shape, f64::from(holds));
            return Some(());
        }
        let mut open = (0..conics.len()).filter(|&place| self.verdicts[place].is_none());
        if open.clone().any(|place| condition.comparisons[place].1 == Sign::Zero) {
            return None;
        }
        let Some(place) = open.find(|&place| conics[place].is_straight()) else {
            return self.add_bands(condition, conics, shape);
        };
        let [offset, x, y, ..] = conics[place].0;
        let half = HalfSpace { slope: [x, y, 0.0, 0.0], offset };
        for (outcome, side) in [(true, half), (false, half.opposite())] {
            self.verdicts[place] = Some(outcome);
            if condition.logic.verdict(&self.verdicts) != Ok(false)
                && let Some(part) = shape.clipped(&side)
            {
                self.add(condition, conics, &part)?;
            }
        }
        self.verdicts[place] = None;
        Some(())
    }

    /// Goes up through the levels. What is below one counts where the region ends, and is taken away where it begins.
    fn add_bands(&mut self, condition: &Condition, conics: &[Conic], shape: &Shape) -> Option<()> {
        let Self { tally, verdicts, levels, .. } = self;
        let mut conic = conics[verdicts.iter().position(Option::is_none)?];
        levels.clear();
        for (place, verdict) in verdicts.iter_mut().enumerate().filter(|(_, verdict)| verdict.is_none()) {
            let sign = [1.0, -1.0].into_iter().find(|&sign| conics[place].scaled(sign).0[1..] == conic.0[1..])?;
            levels.push((-sign * conics[place].0[0], place));
            *verdict = Some(sign > 0.0);
        }
        levels.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let holds = |verdicts: &[_]| f64::from(condition.logic.verdict(verdicts) == Ok(true));
        let (mut below, mut wholes) = (holds(verdicts), 0.0);
        for tied in levels.chunk_by(|a, b| a.0 == b.0) {
            tied.iter().for_each(|&(_, place)| verdicts[place] = verdicts[place].map(|outcome| !outcome));
            let above = holds(verdicts);
            if above != below {
                conic.0[0] = -tied[0].0;
                wholes += tally.add_below(&conic, shape, below - above)?;
            }
            below = above;
        }
        tally.add(shape, wholes + below);
        levels.iter().for_each(|&(_, place)| verdicts[place] = None);
        Some(())
    }
}

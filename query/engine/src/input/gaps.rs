//! Where runs start: at a new label in the `run` column, or else after a long gap.

use std::collections::BTreeMap;
use std::str::FromStr;

use markhive_types::time::{Clock, Duration};
use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Input, InputOptions, InputStep, Sorted};
use crate::write::MaxGap;

/// With no `--max-gap`, a gap of more than this many usual ones is refused.
const SUSPECT_GAPS: i64 = 10;

/// The value of `--max-gap`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GapRule {
    /// No gap starts a run.
    None,
    /// Each longer gap starts a run.
    Gap(Duration),
}

impl GapRule {
    /// The rule in the clock's units.
    pub(crate) fn settle(rule: Option<Self>, clock: Clock) -> Result<Option<MaxGap>> {
        Ok(match rule {
            Some(Self::None) => Some(MaxGap::None),
            Some(Self::Gap(gap)) => Some(MaxGap::Gap(clock.span(gap, "--max-gap")?)),
            None => None,
        })
    }
}

impl FromStr for GapRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("none") { Ok(Self::None) } else { text.parse().map(Self::Gap) }
    }
}

/// What a first pass over the steps found, and the rules that follow from it.
pub struct Gaps {
    pub steps: u64,
    /// The median gap.
    pub usual: Option<i64>,
    pub max: Option<MaxGap>,
    clock: Clock,
}

impl Gaps {
    /// The rules alone, for a caller who has measured the gaps.
    pub fn new(clock: Clock, usual: Option<i64>, max: Option<MaxGap>) -> Self {
        Self { steps: 0, usual, max, clock }
    }

    /// On append, the stored stream's gaps are the defaults.
    pub fn survey(input: &Input, sorted: &Sorted, options: &InputOptions) -> Result<Self> {
        let max = GapRule::settle(options.max_gap, input.clock)?
            .or(input.stored.as_ref().and_then(|stream| stream.max_gap()));
        input.context.stage("Measuring gaps", None);
        let (mut steps, mut gaps) = (0, Histogram::default());
        input.walk(sorted, |step| {
            steps += 1;
            if let Some(before) = step.before.filter(|before| step.run.is_none() || step.run == before.run) {
                gaps.add(before.gap);
            }
            Ok(())
        })?;
        let usual = input.stored.as_ref().and_then(|stream| stream.usual_gap()).or(gaps.median());
        Ok(Self { steps, usual, max, clock: input.clock })
    }

    /// Whether the step starts a run, where no transitions tell.
    pub fn starts_run(&self, input: &Input, step: &InputStep) -> Result<bool> {
        match step.before {
            None => Ok(true),
            Some(before) if step.run.is_some() => Ok(step.run != before.run),
            Some(before) => self.ends_run(before.gap).ok_or_else(|| input.error(&step.head, self.refusal(before.gap))),
        }
    }

    /// None if the gap is so long that the user must decide.
    pub fn ends_run(&self, gap: i64) -> Option<bool> {
        match self.max {
            Some(MaxGap::None) => Some(false),
            Some(MaxGap::Gap(max)) => Some(gap > max),
            None => (gap <= self.suspect()).then_some(false),
        }
    }

    fn suspect(&self) -> i64 {
        self.usual.map_or(i64::MAX, |usual| usual.saturating_mul(SUSPECT_GAPS))
    }

    pub fn refusal(&self, gap: i64) -> Error {
        let [gap, usual, max] = [gap, self.usual.unwrap_or(0), self.suspect()].map(|gap| self.clock.show_gap(gap));
        let fix = format!(
            "give --max-gap {max} or another length, to start a run after each longer gap, or --max-gap none to join \
             the steps across every gap"
        );
        Error::invalid(format_args!("a gap of {gap} ends here, where the usual one is {usual}")).fix(fix)
    }

    /// Whether a step that has no transitions may start a run after this gap.
    pub fn excuses(&self, gap: i64) -> bool {
        match self.max {
            Some(MaxGap::None) => false,
            Some(MaxGap::Gap(max)) => gap > max,
            None => self.usual.is_some_and(|usual| gap > usual),
        }
    }
}

/// Counts gaps in a bounded number of buckets, each of those that share their leading bits.
#[derive(Default, Serialize, Deserialize)]
pub struct Histogram(BTreeMap<i64, Bucket>);

/// The vote is Boyer and Moore's: a gap that is in the majority ends as the favourite.
#[derive(Default, Serialize, Deserialize)]
struct Bucket {
    count: u64,
    favourite: i64,
    lead: u64,
}

impl Histogram {
    const LEADING_BITS: u32 = 11;

    pub fn add(&mut self, gap: i64) {
        self.add_many(gap, 1);
    }

    pub fn add_many(&mut self, gap: i64, count: u64) {
        let dropped = (i64::BITS - gap.leading_zeros()).saturating_sub(Self::LEADING_BITS);
        let bucket = self.0.entry(gap >> dropped << dropped).or_default();
        bucket.count += count;
        if bucket.favourite == gap {
            bucket.lead += count;
        } else if bucket.lead >= count {
            bucket.lead -= count;
        } else {
            (bucket.favourite, bucket.lead) = (gap, count - bucket.lead);
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (key, Bucket { count, favourite, lead }) in other.0 {
            self.add_many(favourite, lead);
            self.0.entry(key).or_default().count += count - lead;
        }
    }

    /// A gap within 0.1% of the lower median. It is exact for small gaps, and where most gaps are the same.
    pub fn median(&self) -> Option<i64> {
        let total: u64 = self.0.values().map(|bucket| bucket.count).sum();
        let mut passed = 0;
        self.0.values().find_map(|bucket| {
            passed += bucket.count;
            (2 * passed >= total).then_some(bucket.favourite)
        })
    }
}

#[cfg(test)]
mod tests {
    use markhive_types::time::SECOND;

    use super::*;

    fn histogram(gaps: impl IntoIterator<Item = i64>) -> Histogram {
        let mut histogram = Histogram::default();
        gaps.into_iter().for_each(|gap| histogram.add(gap));
        histogram
    }

    fn gaps(usual: Option<i64>, max: Option<MaxGap>) -> Gaps {
        Gaps::new(Clock::Integer, usual, max)
    }

    #[test]
    fn the_median_is_the_lower_one() {
        assert_eq!(histogram([]).median(), None);
        assert_eq!(histogram([100, 1]).median(), Some(1));
        assert_eq!(histogram([9, 2, i64::MAX, 5, 1]).median(), Some(5));
    }

    #[test]
    fn an_even_step_is_found_exactly_among_jitter() {
        let jittered = (0..9999).map(|n| 30 * SECOND + if n % 3 == 2 { n - 5000 } else { 0 });
        assert_eq!(histogram(jittered).median(), Some(30 * SECOND));
    }

    #[test]
    fn distinct_gaps_take_bounded_room() {
        let histogram = histogram((1..=400_000).map(|n| n * n));
        assert!(histogram.0.len() < 54 << 10);
        assert!((histogram.median().unwrap() as f64 / 4e10 - 1.0).abs() < 1e-3);
    }

    #[test]
    fn only_gaps_above_the_limit_end_a_run() {
        let ends = |gaps: Gaps| [20, 21, 30, 31].map(|gap| gaps.ends_run(gap));
        assert_eq!(ends(gaps(Some(3), None)), [Some(false), Some(false), Some(false), None]);
        assert_eq!(ends(gaps(Some(3), Some(MaxGap::Gap(20)))), [false, true, true, true].map(Some));
        assert_eq!(ends(gaps(Some(3), Some(MaxGap::None))), [Some(false); 4]);
        assert_eq!(gaps(Some(i64::MAX / 2), None).ends_run(i64::MAX), Some(false));
    }

    #[test]
    fn only_a_long_gap_excuses_missing_transitions() {
        let excused = |gaps: Gaps| [3, 4, 20, 21].map(|gap| gaps.excuses(gap));
        assert_eq!(excused(gaps(Some(3), None)), [false, true, true, true]);
        assert_eq!(excused(gaps(Some(3), Some(MaxGap::Gap(20)))), [false, false, false, true]);
        assert_eq!(excused(gaps(Some(3), Some(MaxGap::None))), [false; 4]);
    }

    #[test]
    fn reads_the_option() {
        assert_eq!("None".parse::<GapRule>().unwrap(), GapRule::None);
        assert_eq!("5m".parse::<GapRule>().unwrap(), GapRule::Gap(Duration::Nanoseconds(300 * SECOND)));
        assert!("never".parse::<GapRule>().is_err());
    }
}

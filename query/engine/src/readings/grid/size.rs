//! Refusing a grid that a stray time or a slip in `--step` would make absurdly large, before any of it is made.

use markhive_types::{Error, Result};

use super::Grid;
use crate::readings::History;
use crate::readings::intake::Raw;

/// The most steps that one gap or interval may add, unless `--max-gap` is given.
pub const MOST_IN_A_GAP: i64 = 1_000_000;
/// The most steps that all the gaps may add.
const MOST_STEPS: i64 = 1_000_000_000;

pub fn check(grid: &Grid, raw: &Raw, history: History) -> Result<()> {
    let (mut total, mut longest) = (0i64, None);
    let clip = |time: i64| time.clamp(raw.period.start, raw.period.end);
    for &entity in &raw.entities {
        let (mut reach, mut run) = (history.tail(raw.input.entity_name(entity))?.map(|tail| tail.time), None);
        raw.log.each_row(raw.log.span(entity), |row| {
            let is_joined = |&reach: &i64| !grid.breaks(reach, row.time, row.run.map(|label| Some(label) != run));
            let (before, end) = (reach.filter(is_joined).unwrap_or(row.time), row.end.unwrap_or(row.time));
            for (from, to, is_gap) in [(before, row.time, true), (before.max(row.time), end, false)] {
                let length = clip(to).saturating_sub(clip(from)).max(0);
                total = total.saturating_add(length);
                if longest.is_none_or(|(most, _)| length > most) {
                    longest = Some((length, (is_gap, entity, row.time, row.origin)));
                }
            }
            (reach, run) = (Some(before.max(end)), row.run);
            Ok(())
        })?;
    }
    let Some((length, (is_gap, entity, time, origin))) = longest else { return Ok(()) };
    let (steps, total) = (length / grid.width, total / grid.width);
    let [length, width] = [length, grid.width].map(|span| raw.input.clock.show_gap(span));
    let what = if is_gap { format!("a gap of {length} ends here") } else { format!("this interval lasts {length}") };
    let error = if steps > MOST_IN_A_GAP && grid.max_gap.is_none() {
        Error::limit(format!("{what}, which would take {steps} steps of {width}")).fix(match is_gap {
            true => "correct a stray time, give --max-gap D to start a run after each longer gap, or --max-gap none to fill it",
            false => "correct its end, stop earlier with --until, or give --max-gap none to fill it",
        })
    } else if total > MOST_STEPS {
        Error::limit(format!(
            "{what}, and the grid would have {total} steps of {width}, where the limit is {MOST_STEPS}"
        ))
        .fix("give a longer --step, a shorter --max-gap, or --since and --until")
    } else {
        return Ok(());
    };
    Err(raw.input.blame(entity, time, origin, error))
}

//! Spells timestamps as [`Clock::show`] does, but asks the calendar only once for each minute.

use markhive_types::time::{Clock, DAY, SECOND, Tz};

use super::style::Style;

const MINUTE: i64 = 60 * SECOND;
/// Since 1973, every zone has been a whole number of minutes from UTC.
const WHOLE_MINUTES_SINCE: i64 = (3 * 365 + 1) * DAY;

pub struct TimeSpeller {
    zone: Tz,
    /// The start of the latest minute, its spelling, and where the seconds are in that.
    minute: Option<i64>,
    spelled: Vec<u8>,
    seconds_at: usize,
}

impl TimeSpeller {
    pub fn new(zone: Tz) -> Self {
        Self { zone, minute: None, spelled: Vec::new(), seconds_at: 0 }
    }

    #[inline]
    pub fn spell(&mut self, time: i64, style: Style, out: &mut Vec<u8>) {
        let clock = Clock::Timestamp(self.zone);
        if time < if self.zone == Tz::UTC { 0 } else { WHOLE_MINUTES_SINCE } {
            return style.text(&clock.show(time), out);
        }
        let (seconds, fraction) = (time % MINUTE / SECOND, time % SECOND);
        let minute = time - time % MINUTE;
        if self.minute.replace(minute) != Some(minute) {
            self.spelled.clear();
            style.text(&clock.show(minute), &mut self.spelled);
            self.seconds_at = usize::from(self.spelled[0] == b'"') + "2026-03-02T07:00:".len();
        }
        out.extend_from_slice(&self.spelled[..self.seconds_at]);
        out.extend_from_slice(&[b'0' + (seconds / 10) as u8, b'0' + (seconds % 10) as u8]);
        if fraction > 0 {
            let digits = [(1_000_000, 3), (1_000, 6)].into_iter().find(|(unit, _)| fraction % unit == 0);
            out.push(b'.');
            // The leading 1 keeps the zeros that follow it.
            let mut room = itoa::Buffer::new();
            out.extend_from_slice(&room.format(SECOND + fraction).as_bytes()[1..=digits.map_or(9, |(_, count)| count)]);
        }
        out.extend_from_slice(&self.spelled[self.seconds_at + 2..]);
    }
}

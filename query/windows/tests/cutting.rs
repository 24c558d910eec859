//! Sliding and tuple windows, beside their definitions.

use std::ops::Range;

use markhive_types::time::{Buckets, Clock, SECOND, Tz};
use markhive_windows::{Cutter, Held, Sliding, SlidingCutter, TupleCutter, Tuples};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

const HOUR: i64 = 3600 * SECOND;
const BERLIN: Clock = Clock::Timestamp(Tz::Europe__Berlin);

/// A start, an end and rows.
type Event = (i64, i64, Vec<usize>);

struct Case {
    times: Vec<i64>,
    opens: Vec<bool>,
    closes: Vec<bool>,
    random: Xoshiro256PlusPlus,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (count, span) = (random.random_range(1..90), random.random_range(1..150));
        let mut times: Vec<_> = (0..count).map(|_| random.random_range(-span..span)).collect();
        times.sort_unstable();
        let [opens, closes] = [0.4, 0.2].map(|share| (0..count).map(|_| random.random_bool(share)).collect());
        Self { times, opens, closes, random }
    }

    /// Gives the rows a few at a time, and shows the cutter only those that it says it needs.
    fn cut(&mut self, mut cutter: impl Cutter) -> Vec<Event> {
        let (mut events, mut rows, mut seen) = (Vec::new(), Vec::new(), 0..0);
        loop {
            let is_all = seen.end == self.times.len();
            seen.end = self.times.len().min(seen.end + self.random.random_range(1..40));
            let (opens, closes) = (&self.opens[seen.clone()], &self.closes[seen.clone()]);
            let held = Held { first: seen.start, times: &self.times[seen.clone()], opens, closes, is_all };
            while let Some(piece) = cutter.next(&held) {
                assert!(piece.rows.is_empty() || piece.rows.start >= seen.start);
                rows.extend(piece.rows);
                if piece.is_last {
                    events.push((piece.start, piece.end, std::mem::take(&mut rows)));
                }
            }
            if is_all {
                return events;
            }
            seen.start = cutter.first_needed(&held);
        }
    }
}

#[test]
fn sliding_windows_hold_the_rows_between_their_edges() {
    for seed in 0..2000 {
        let mut case = Case::new(seed);
        let (size, slide) = (case.random.random_range(1..60), case.random.random_range(1..40));
        let (first, last) = (case.times[0] - case.random.random_range(0..50), case.times[case.times.len() - 1]);
        let until = case.random.random_bool(0.5).then(|| last + case.random.random_range(1..50));
        let starts = (first..until.unwrap_or(last + 1)).step_by(slide as usize);
        let rows = |start: i64| {
            (0..case.times.len()).filter(|&row| (start..start + size).contains(&case.times[row])).collect()
        };
        let expected: Vec<Event> = starts.map(|start| (start, start + size, rows(start))).collect();
        let sliding = Sliding::new(Clock::Integer, size, slide, Some(first)).unwrap();
        assert_eq!(case.cut(SlidingCutter::new(sliding, first, until)), expected, "seed {seed}");
    }
}

#[test]
fn tuple_windows_follow_their_definition() {
    for seed in 0..4000 {
        let mut case = Case::new(seed);
        let rule =
            Tuples { within: case.random.random_range(1..30), takes_last: seed % 2 == 0, overlaps: seed % 4 < 2 };
        let (Case { times, opens, closes, .. }, mut expected, mut free) = (&case, Vec::new(), 0);
        for first in (0..times.len()).filter(|&row| opens[row]) {
            let mut closers =
                (first + 1..times.len()).filter(|&row| closes[row] && times[row] - times[first] < rule.within);
            let closer = if rule.takes_last { closers.next_back() } else { closers.next() };
            if let Some(last) = closer.filter(|_| rule.overlaps || first >= free) {
                expected.push((times[first], times[last], (first..=last).collect()));
                free = last + 1;
            }
        }
        assert_eq!(case.cut(TupleCutter::new(rule)), expected, "seed {seed}");
    }
}

fn time(text: &str) -> i64 {
    BERLIN.parse(text, "").unwrap()
}

fn shown(window: Range<i64>) -> [String; 2] {
    [window.start, window.end].map(|edge| BERLIN.show(edge))
}

#[test]
fn a_night_keeps_its_local_hours_when_the_clocks_change() {
    let nights = Sliding::new(BERLIN, 9 * HOUR, 24 * HOUR, Some(time("2025-01-01 22:00"))).unwrap();
    let night = |day: &str| shown(nights.first_ending_after(time(day)));
    assert_eq!(night("2025-03-29 12:00"), ["2025-03-29T22:00:00+01:00", "2025-03-30T07:00:00+02:00"]);
    assert_eq!(night("2025-10-26 06:59"), ["2025-10-25T22:00:00+02:00", "2025-10-26T07:00:00+01:00"]);
    assert_eq!(night("2025-10-26 07:00"), ["2025-10-26T22:00:00+01:00", "2025-10-27T07:00:00+01:00"]);
    let skipped = Sliding::new(BERLIN, 3 * HOUR, 24 * HOUR, Some(time("2025-01-01 02:30"))).unwrap();
    assert_eq!(
        shown(skipped.last_starting_by(time("2025-03-30 12:00"))),
        ["2025-03-30T03:00:00+02:00", "2025-03-30T05:30:00+02:00"]
    );
}

#[test]
fn the_repeated_hour_is_two_windows() {
    let hours = Sliding::new(BERLIN, HOUR, HOUR, None).unwrap();
    let starts = ["2025-10-26T00:30:00Z", "2025-10-26T01:30:00Z"].map(|text| hours.last_starting_by(time(text)).start);
    assert_eq!(starts, ["2025-10-26T00:00:00Z", "2025-10-26T01:00:00Z"].map(time));
}

/// The first windows of an entity whose one row is at `origin`, each with its number of rows.
fn first_windows(size: i64, slide: i64, origin: &str) -> [([String; 2], usize); 2] {
    let times = [time(origin)];
    let sliding = Sliding::new(BERLIN, size, slide, Some(times[0])).unwrap();
    let mut cutter = SlidingCutter::new(sliding, times[0], Some(i64::MAX));
    let held = Held { first: 0, times: &times, opens: &[], closes: &[], is_all: true };
    std::array::from_fn(|_| cutter.next(&held).map(|piece| (shown(piece.start..piece.end), piece.rows.len())).unwrap())
}

#[test]
fn a_clock_change_starts_no_window_of_its_own() {
    let [first, second] = first_windows(HOUR, HOUR, "2025-03-30 01:20");
    assert_eq!(first.0, ["2025-03-30T01:20:00+01:00", "2025-03-30T03:20:00+02:00"]);
    assert_eq!(second.0, ["2025-03-30T03:20:00+02:00", "2025-03-30T04:20:00+02:00"]);
}

#[test]
fn a_first_row_in_the_repeated_hour_starts_the_first_window() {
    let origin = "2025-10-26T02:10:00+01:00";
    for (size, end) in [(HOUR / 2, "2025-10-26T02:40:00+01:00"), (24 * HOUR, "2025-10-27T02:10:00+01:00")] {
        let [(first, rows), (second, _)] = first_windows(size, 24 * HOUR, origin);
        assert_eq!(first, [origin, end]);
        assert_eq!((rows, &*second[0]), (1, "2025-10-27T02:10:00+01:00"));
    }
}

#[test]
fn times_before_the_origin_round_down() {
    let tens = Sliding::new(Clock::Integer, 10, 10, Some(3)).unwrap();
    assert_eq!([-8, -7, -1, 2, 3].map(|time| tens.first_ending_after(time).start), [-17, -7, -7, -7, 3]);
}

#[test]
fn windows_stay_in_order_across_clock_changes() {
    for zone in [Tz::Europe__Berlin, Tz::Australia__Lord_Howe, Tz::America__Santiago] {
        for (size, slide) in
            [(25, 25), (90, 90), (1440, 1440), (120, 60), (540, 1440), (1440, 90), (30, 1440), (90, 150)]
        {
            let (clock, minute) = (Clock::Timestamp(zone), 60 * SECOND);
            let origin = clock.parse("2025-03-01 02:15", "").unwrap();
            let sliding = Sliding::new(clock, size * minute, slide * minute, Some(origin)).unwrap();
            let buckets = Buckets::new(clock, format!("{slide}m").parse().unwrap(), Some("2025-03-01 02:15")).unwrap();
            let mut window = sliding.last_starting_by(origin);
            assert_eq!(window.start, origin);
            while window.start < origin + 250 * 24 * HOUR {
                let next = sliding.after(&window).unwrap();
                assert!(
                    window.start < next.start && next.start < next.end && window.end <= next.end,
                    "{zone} {size} {slide}"
                );
                assert!(size != slide || next.start == window.end, "{zone} {size}");
                if slide <= 60 {
                    assert_eq!([next.start - window.start, next.end - next.start], [slide * minute, size * minute]);
                } else if size == slide {
                    assert_eq!(next, buckets.containing(window.end), "{zone} {size}");
                }
                assert!(
                    window.end == next.end || sliding.first_ending_after(window.end) == next,
                    "{zone} {size} {slide}"
                );
                window = next;
            }
        }
    }
}

//! Composite events as docs/composite-events.md defines them, each operator from the whole history of its parts.

use crate::Row;

/// A time and a turn. Absolute timers have turn 0, and relative ones `i64::MAX`.
pub type Moment = (i64, i64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Policy {
    Recent,
    Chronicle,
    Continuous,
    Cumulative,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Sequence,
    Not,
    Aperiodic { is_gathered: bool },
    Periodic { period: i64, name: usize, is_gathered: bool },
}

/// It holds if `v` is at least that of the other part, or else within one of it.
#[derive(Clone, Copy, Debug)]
pub struct Condition {
    pub other: usize,
    pub is_near: bool,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// The rows whose `v` is in a set of bits.
    Rows {
        name: usize,
        values: u8,
        condition: Option<Condition>,
    },
    Every {
        name: usize,
        period: i64,
    },
    After(i64),
    Or(Vec<Event>),
    Any(usize, Vec<Event>),
    Window {
        kind: Kind,
        opener: Box<Event>,
        inside: Option<Box<Event>>,
        closer: Box<Event>,
    },
    Unheralded {
        span: i64,
        absent: Box<Event>,
        event: Box<Event>,
    },
}

#[derive(Clone, Debug)]
pub struct Occurrence {
    pub start: Moment,
    pub end: Moment,
    /// Each a name, and a row's id or a tick's time.
    pub parts: Vec<(usize, i64)>,
}

pub struct Twin<'a> {
    /// All the rows, and the key of those that count.
    pub rows: &'a [Row],
    pub key: Option<i64>,
    pub policy: Policy,
    pub within: i64,
}

impl Twin<'_> {
    /// In order of their ends.
    pub fn occurrences(&self, event: &Event) -> Vec<Occurrence> {
        let point = |name, value, at| Occurrence { start: at, end: at, parts: vec![(name, value)] };
        let mut all: Vec<_> = match *event {
            Event::Rows { name, values, .. } => (self.rows.iter())
                .filter(|row| values >> row.v & 1 == 1 && self.key.is_none_or(|key| key == row.k))
                .map(|row| point(name, row.id, (row.time, row.id)))
                .collect(),
            Event::Every { name, period } => (self.rows[0].time..=self.last_time())
                .filter(|time| time % period == 0)
                .map(|time| point(name, time, (time, 0)))
                .collect(),
            Event::After(_) => Vec::new(),
            Event::Or(ref parts) | Event::Any(1, ref parts) => {
                parts.iter().flat_map(|part| self.occurrences(part)).collect()
            }
            Event::Any(count, ref parts) => self.any(count, parts),
            Event::Window { kind, ref opener, ref inside, ref closer } => {
                self.window(kind, opener, inside.as_deref(), closer)
            }
            Event::Unheralded { span, ref absent, ref event } => {
                let heralds = self.occurrences(absent);
                let is_heralded = |own: &Occurrence| {
                    let mut recent = heralds.iter().filter(|b| b.end < own.end && own.end.0 - b.end.0 <= span);
                    recent.any(|herald| self.holds(event, &[herald, own]))
                };
                self.occurrences(event).into_iter().filter(|own| !is_heralded(own)).collect()
            }
        };
        all.sort_by_key(|occurrence| occurrence.end);
        all
    }

    fn last_time(&self) -> i64 {
        self.rows[self.rows.len() - 1].time
    }

    /// Whether the condition that is written on `part` holds.
    fn holds(&self, part: &Event, together: &[&Occurrence]) -> bool {
        let &Event::Rows { name, condition: Some(Condition { other, is_near }), .. } = part else { return true };
        let value = |name| {
            let last = together.iter().flat_map(|each| &each.parts).rfind(|part| part.0 == name);
            last.map(|part| self.rows[part.1 as usize - 1].v)
        };
        match (value(name), value(other)) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(own), Some(other)) if is_near => (own - other).abs() <= 1,
            (Some(own), Some(other)) => own >= other,
        }
    }

    /// One result for each group, or one for them all.
    fn results(&self, groups: Vec<Vec<&Occurrence>>, start: Option<Moment>, end: Moment) -> Vec<Occurrence> {
        let is_one = self.policy == Policy::Cumulative && !groups.is_empty();
        let result = |group: &Vec<&Occurrence>| {
            let mut parts: Vec<_> = group.iter().flat_map(|each| each.parts.clone()).collect();
            if is_one {
                parts.sort();
                parts.dedup();
            }
            Occurrence { start: start.unwrap_or(group.iter().map(|each| each.start).min().unwrap()), end, parts }
        };
        if is_one { vec![result(&groups.concat())] } else { groups.iter().map(result).collect() }
    }

    fn any(&self, count: usize, parts: &[Event]) -> Vec<Occurrence> {
        let numbered = |(part, event)| self.occurrences(event).into_iter().map(move |occurrence| (part, occurrence));
        let mut history: Vec<(usize, Occurrence)> = parts.iter().enumerate().flat_map(numbered).collect();
        history.sort_by_key(|(_, occurrence)| occurrence.end);
        let (mut is_used, mut results) = (vec![false; history.len()], Vec::new());
        for (now, (own, new)) in history.iter().enumerate() {
            let is_replaced = |at: usize| history[at + 1..now].iter().any(|later| later.0 == history[at].0);
            let waiting = |part: usize| -> Vec<usize> {
                (0..now)
                    .filter(|&at| {
                        history[at].0 == part && !is_used[at] && new.end.0 - history[at].1.start.0 <= self.within
                    })
                    .filter(|&at| self.policy != Policy::Recent || !is_replaced(at))
                    .collect()
            };
            let mut others: Vec<_> =
                (0..parts.len()).filter(|part| part != own).map(waiting).filter(|all| !all.is_empty()).collect();
            others.sort();
            if self.policy == Policy::Recent {
                others.reverse();
            }
            let group =
                |first: usize, rest: &[usize]| [first].iter().chain(rest).map(|&at| &history[at].1).collect::<Vec<_>>();
            let fits = |first: usize, rest: &[usize]| parts.iter().all(|part| self.holds(part, &group(first, rest)));
            let mut found: Vec<_> =
                combinations(&others, count - 1).into_iter().filter(|rest| fits(now, rest)).collect();
            match self.policy {
                Policy::Recent | Policy::Chronicle => found.truncate(1),
                Policy::Cumulative if !found.is_empty() => {
                    let same =
                        waiting(*own).into_iter().filter(|&at| found.iter().any(|rest| fits(at, rest))).collect();
                    found.push(same);
                }
                _ => {}
            }
            results.extend(self.results(found.iter().map(|rest| group(now, rest)).collect(), None, new.end));
            if !found.is_empty() && !matches!(self.policy, Policy::Recent | Policy::All) {
                found.concat().into_iter().chain([now]).for_each(|at| is_used[at] = true);
            }
        }
        results
    }

    fn window(&self, kind: Kind, opener: &Event, inside: Option<&Event>, closer: &Event) -> Vec<Occurrence> {
        let (openers, insiders) =
            (self.occurrences(opener), inside.map_or(Vec::new(), |inside| self.occurrences(inside)));
        let follows = |at: usize, later: &Occurrence, part: &Event| {
            openers[at].end < later.start && self.holds(part, &[&openers[at], later])
        };
        // But for its closer, would the window still be open?
        let lasts = |at: usize, until: Moment| {
            let is_replaced = self.policy == Policy::Recent && openers[at + 1..].iter().any(|next| next.end < until);
            let is_spoiled =
                kind == Kind::Not && insiders.iter().any(|b| b.end < until && follows(at, b, inside.unwrap()));
            openers[at].end < until && until.0 - openers[at].start.0 <= self.within && !is_replaced && !is_spoiled
        };

        let (mut closed_at, mut closings) = (vec![None; openers.len()], Vec::new());
        let closers = match *closer {
            Event::After(delay) => openers
                .iter()
                .map(|each| (each.end.0 + delay, i64::MAX))
                .map(|at| Occurrence { start: at, end: at, parts: Vec::new() })
                .collect(),
            _ => self.occurrences(closer),
        };
        for (place, last) in closers.iter().enumerate() {
            let open = (0..openers.len()).filter(|&at| closed_at[at].is_none() && lasts(at, last.end));
            let mut windows: Vec<_> = open.filter(|&at| follows(at, last, closer)).collect();
            let is_timer = matches!(closer, Event::After(_));
            match self.policy {
                Policy::Cumulative if is_timer && windows.contains(&place) => {}
                _ if is_timer => windows.retain(|&at| at == place),
                Policy::Chronicle => windows.truncate(1),
                _ => {}
            }
            let serves_again =
                matches!(self.policy, Policy::Recent | Policy::All) && matches!(kind, Kind::Sequence | Kind::Not);
            if is_timer || !serves_again {
                windows.iter().for_each(|&at| closed_at[at] = Some(last.end));
            }
            closings.push((last, windows));
        }

        let (mut gathered, mut early) = (vec![Vec::new(); openers.len()], Vec::new());
        if let Kind::Aperiodic { .. } = kind {
            for b in &insiders {
                let open =
                    (0..openers.len()).filter(|&at| closed_at[at].is_none_or(|end| b.end < end) && lasts(at, b.end));
                let most = if self.policy == Policy::Chronicle { 1 } else { usize::MAX };
                let windows: Vec<_> = open.filter(|&at| follows(at, b, inside.unwrap())).take(most).collect();
                windows.iter().for_each(|&at| gathered[at].push(b.clone()));
                early.extend(self.results(
                    windows.iter().map(|&at| vec![&openers[at], b]).collect(),
                    Some(b.start),
                    b.end,
                ));
            }
        }
        if let Kind::Periodic { period, name, .. } = kind {
            for (at, first) in openers.iter().enumerate() {
                let ticks = (1..).map(|count| (first.end.0 + count * period, i64::MAX));
                let ticks = ticks.take_while(|&tick| closed_at[at].is_none_or(|end| tick <= end) && lasts(at, tick));
                for tick in ticks.take_while(|tick| matches!(closer, Event::After(_)) || tick.0 <= self.last_time()) {
                    let sample = insiders.iter().rfind(|b| b.end < tick && follows(at, b, inside.unwrap()));
                    let parts = [(name, tick.0)].into_iter().chain(sample.into_iter().flat_map(|b| b.parts.clone()));
                    let own = Occurrence { start: tick, end: tick, parts: parts.collect() };
                    early.extend(self.results(vec![vec![first, &own]], Some(tick), tick));
                    gathered[at].push(own);
                }
            }
        }
        if let Kind::Aperiodic { is_gathered: false } | Kind::Periodic { is_gathered: false, .. } = kind {
            return early;
        }
        let closing = |(last, windows): (&Occurrence, Vec<usize>)| {
            let group = |&at: &usize| [&openers[at]].into_iter().chain(&gathered[at]).chain([last]).collect();
            self.results(windows.iter().map(group).collect(), None, last.end)
        };
        closings.into_iter().flat_map(closing).collect()
    }
}

/// Every way to take one item from each of `count` different lists, preferring earlier lists and earlier items.
fn combinations(lists: &[Vec<usize>], count: usize) -> Vec<Vec<usize>> {
    if count == 0 {
        return vec![Vec::new()];
    }
    let mut all = Vec::new();
    for (at, list) in lists.iter().enumerate() {
        for &item in list {
            all.extend(combinations(&lists[at + 1..], count - 1).into_iter().map(|rest| [vec![item], rest].concat()));
        }
    }
    all
}

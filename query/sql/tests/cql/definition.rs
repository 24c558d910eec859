//! What a query means: its whole result is computed afresh at every instant, from the rows that its windows hold.

use crate::harness::{Line, Row};

/// A row of FROM: one from each table, unless a left join found none.
pub type Tuple = Vec<Option<Row>>;
pub type Values = Vec<String>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Window {
    Unbounded,
    Now,
    Range(i64),
    Slide(i64, i64),
    Rows { by_key: bool, count: usize, range: Option<i64> },
}

pub struct Query<'a> {
    pub operator: &'a str,
    /// Each window's stream.
    pub windows: &'a [(usize, Window)],
    /// FROM and WHERE, given what each window holds.
    pub from: &'a dyn Fn(&[Vec<Row>]) -> Vec<Tuple>,
    pub select: fn(&[Tuple]) -> Vec<Values>,
}

#[derive(Clone, Copy)]
struct Instant {
    time: i64,
    /// The time by which sliding windows have ended.
    slid: i64,
    /// How many rows have come, and whether the last is there for `[NOW]`.
    arrived: usize,
    is_fresh: bool,
    turn: u64,
}

impl Window {
    pub fn text(self) -> String {
        match self {
            Self::Unbounded => "[UNBOUNDED]".to_owned(),
            Self::Now => "[NOW]".to_owned(),
            Self::Range(range) => format!("[RANGE {range}]"),
            Self::Slide(size, slide) => format!("[RANGE {size} SLIDE {slide}]"),
            Self::Rows { by_key, count, range } => {
                let range = range.map_or(String::new(), |range| format!("RANGE {range}"));
                format!("[{} ROWS {count} {range}]", if by_key { "PARTITION BY k" } else { "" })
            }
        }
    }

    fn contents(self, stream: usize, all: &[Row], at: Instant) -> Vec<Row> {
        let rows: Vec<_> = all[..at.arrived].iter().copied().filter(|row| row.stream == stream).collect();
        let holds = |&(place, row): &(usize, &Row)| match self {
            Self::Unbounded => true,
            Self::Now => at.is_fresh && row.turn == at.turn,
            Self::Range(range) => at.time - range < row.time,
            Self::Slide(size, slide) => {
                let start = (at.slid - size).div_euclid(slide) * slide;
                (start..start + size).contains(&row.time)
            }
            Self::Rows { by_key, count, range } => {
                let newer = rows[place + 1..].iter().filter(|other| !by_key || other.k == row.k).count();
                newer < count && range.is_none_or(|range| at.time - range < row.time)
            }
        };
        rows.iter().enumerate().filter(holds).map(|(_, row)| *row).collect()
    }
}

fn instants(rows: &[Row]) -> Vec<Instant> {
    let (mut instants, mut arrived) = (Vec::new(), 0);
    for time in rows[0].time..rows[rows.len() - 1].time + 40 {
        instants.extend([time - 1, time].map(|slid| Instant { time, slid, arrived, is_fresh: false, turn: 0 }));
        while let Some(row) = rows.get(arrived).filter(|row| row.time == time) {
            arrived += 1;
            instants.extend([true, false].map(|is_fresh| Instant {
                time,
                slid: time,
                arrived,
                is_fresh,
                turn: row.turn,
            }));
        }
    }
    instants
}

/// The rows of `a`, less one for each in `b`.
fn minus(a: &[Values], b: &[Values]) -> Vec<Values> {
    let mut rest = a.to_vec();
    b.iter().for_each(|row| _ = rest.iter().position(|other| other == row).map(|place| rest.remove(place)));
    rest
}

impl Query<'_> {
    /// The size and the slide of the windows that results are of.
    fn slides(&self) -> Option<(i64, i64)> {
        let lengths =
            |&(_, window): &(usize, Window)| if let Window::Slide(a, b) = window { Some((a, b)) } else { None };
        let all: Vec<_> = self.windows.iter().map(lengths).collect::<Option<_>>()?;
        let &(longest, step) = all.iter().max()?;
        all.iter().all(|&(size, slide)| slide == step && size % step == longest % step).then_some((longest, step))
    }

    pub fn results(&self, rows: &[Row]) -> Vec<Line> {
        let has_now = self.windows.iter().any(|&(_, window)| window == Window::Now);
        let (mut lines, mut tuples, mut result) = (Vec::new(), Vec::new(), Vec::new());
        for at in instants(rows) {
            let contents: Vec<_> =
                self.windows.iter().map(|&(stream, window)| window.contents(stream, rows, at)).collect();
            let earlier = std::mem::replace(&mut tuples, (self.from)(&contents));
            let label = match self.slides() {
                Some((size, slide)) if at.turn == 0 && at.slid == at.time && (at.time - size) % slide == 0 => {
                    vec![at.time - size, at.time]
                }
                None if tuples != earlier => vec![at.time],
                _ => continue,
            };
            let is_silent = tuples.is_empty() && (has_now || self.slides().is_some());
            let before = std::mem::replace(&mut result, if is_silent { Vec::new() } else { (self.select)(&tuples) });
            let given = match self.operator {
                "ISTREAM" => minus(&result, &before),
                "DSTREAM" => minus(&before, &result),
                _ => result.clone(),
            };
            lines.extend(given.into_iter().map(|values| (at.time, at.turn, labelled(&label, values))));
        }
        lines
    }
}

fn labelled(label: &[i64], values: Values) -> Values {
    label.iter().map(i64::to_string).chain(values).collect()
}

/// Each session's own result. `key` says whose sessions a row is in.
pub fn sessions<K: PartialEq>(
    tuples: &[Tuple],
    key: impl Fn(&Row) -> K,
    (gap, longest): (i64, i64),
    select: fn(&[Tuple]) -> Vec<Values>,
) -> Vec<Line> {
    let first = |tuple: &Tuple| tuple[0].unwrap();
    let end =
        |session: &[Tuple]| (first(&session[session.len() - 1]).time + gap).min(first(&session[0]).time + longest);
    let mut sessions: Vec<Vec<Tuple>> = Vec::new();
    for tuple in tuples {
        let takes = |session: &&mut Vec<Tuple>| {
            key(&first(&session[0])) == key(&first(tuple)) && first(tuple).time < end(session)
        };
        match sessions.iter_mut().find(takes) {
            Some(session) => session.push(tuple.clone()),
            None => sessions.push(vec![tuple.clone()]),
        }
    }
    let lines = |session: &Vec<Tuple>| {
        let label = [first(&session[0]).time, end(session)];
        select(session).into_iter().map(move |values| (label[1], 0, labelled(&label, values)))
    };
    sessions.iter().flat_map(lines).collect()
}

//! Random events on random streams, against the twin.

use std::collections::BTreeMap;

use markhive_live::AFTER_ROWS;
use rand::{RngExt, SeedableRng};

use crate::twin::{Condition, Event, Kind, Policy, Twin};
use crate::{Given, Random, Row, assert_same, random_rows, run_in_pieces, run_whole};

const POLICIES: [Policy; 5] = [Policy::Recent, Policy::Chronicle, Policy::Continuous, Policy::Cumulative, Policy::All];
const OPERATORS: usize = 10;

struct Maker {
    random: Random,
    names: usize,
    has_keys: bool,
}

/// The parts of it that a later part can be compared with.
fn comparable(event: &Event) -> Vec<usize> {
    match event {
        Event::Rows { name, .. } => vec![*name],
        Event::Every { .. } | Event::After(_) => Vec::new(),
        Event::Or(parts) | Event::Any(_, parts) => parts.iter().flat_map(comparable).collect(),
        Event::Unheralded { event, .. } => comparable(event),
        Event::Window { kind, opener, inside, closer } => {
            let is_early =
                matches!(kind, Kind::Aperiodic { is_gathered: false } | Kind::Periodic { is_gathered: false, .. });
            let shown = [Some(opener), inside.as_ref().filter(|_| *kind != Kind::Not), (!is_early).then_some(closer)];
            shown.into_iter().flatten().flat_map(|part| comparable(part)).collect()
        }
    }
}

impl Maker {
    fn name(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    fn part(&mut self, depth: usize, earlier: &[usize], is_closer: bool) -> Event {
        if depth > 0 && self.random.random_bool(0.4) {
            let operator = self.random.random_range(0..OPERATORS);
            return self.operator(operator, depth - 1);
        }
        if is_closer && self.random.random_bool(0.25) {
            return Event::After(self.random.random_range(1..7));
        }
        if (is_closer || !self.has_keys) && self.random.random_bool(0.1) {
            return Event::Every { name: self.name(), period: self.random.random_range(3..9) };
        }
        let condition = (!earlier.is_empty() && self.random.random_bool(0.3)).then(|| Condition {
            other: earlier[self.random.random_range(0..earlier.len())],
            is_near: self.random.random(),
        });
        let values = 1 << self.random.random_range(0..6) | 1 << self.random.random_range(0..6);
        Event::Rows { name: self.name(), values, condition }
    }

    fn several(&mut self, depth: usize, count: usize, compares: bool) -> Vec<Event> {
        let mut parts = Vec::new();
        for _ in 0..count {
            let earlier: Vec<_> = parts.iter().filter(|_| compares).flat_map(comparable).collect();
            parts.push(self.part(depth, &earlier, false));
        }
        parts
    }

    fn operator(&mut self, operator: usize, depth: usize) -> Event {
        let (count, is_gathered) = (self.random.random_range(2..4), operator.is_multiple_of(2));
        let kind = match operator {
            0 => return Event::Or(self.several(depth, count, false)),
            1 => return Event::Any(count, self.several(depth, count, true)),
            2 => {
                let wanted = self.random.random_range(1..=count);
                return Event::Any(wanted, self.several(depth, count + 1, wanted > 1));
            }
            3 => {
                let absent = self.part(depth, &[], false);
                let event = Box::new(self.part(depth, &comparable(&absent), false));
                return Event::Unheralded { span: self.random.random_range(1..9), absent: Box::new(absent), event };
            }
            4 => Kind::Sequence,
            5 => Kind::Not,
            6 | 7 => Kind::Aperiodic { is_gathered },
            _ => Kind::Periodic { period: self.random.random_range(2..6), name: self.name(), is_gathered },
        };
        let is_longer = kind == Kind::Sequence && self.random.random();
        let opener = if is_longer { self.operator(operator, 0) } else { self.part(depth, &[], false) };
        let has_inside = kind != Kind::Sequence && (operator < 8 || self.random.random());
        let inside = has_inside.then(|| Box::new(self.part(depth, &comparable(&opener), false)));
        let closer = Box::new(self.part(depth, &comparable(&opener), true));
        Event::Window { kind, opener: Box::new(opener), inside, closer }
    }
}

fn text(event: &Event) -> String {
    let list = |parts: &[Event]| parts.iter().map(text).collect::<Vec<_>>().join(", ");
    let star = |is_gathered: &bool| if *is_gathered { "*" } else { "" };
    match event {
        Event::Rows { name, values, condition } => {
            let values: Vec<_> = (0..6).filter(|v| values >> v & 1 == 1).map(|v: u8| v.to_string()).collect();
            let between = condition.map_or(String::new(), |Condition { other, is_near }| match is_near {
                true => format!(" AND abs(v - x{other}.v) <= 1"),
                false => format!(" AND x{name}.v >= x{other}.v"),
            });
            format!("s AS x{name} WHERE v IN ({}){between}", values.join(", "))
        }
        Event::Every { name, period } => format!("EVERY {period} AS x{name}_id"),
        Event::After(delay) => format!("AFTER {delay}"),
        Event::Or(parts) => format!("OR({})", list(parts)),
        Event::Any(count, parts) if *count == parts.len() => format!("AND({})", list(parts)),
        Event::Any(count, parts) => format!("ANY({count}, {})", list(parts)),
        Event::Unheralded { span, absent, event } => format!("NOT(BEFORE {span}, {}, {})", text(absent), text(event)),
        Event::Window { kind, opener, inside, closer } => {
            let (first, inside, last) = (text(opener), inside.as_deref().map(text).unwrap_or_default(), text(closer));
            match kind {
                Kind::Sequence if first.starts_with("SEQ(") => format!("{}, {last})", &first[..first.len() - 1]),
                Kind::Sequence => format!("SEQ({first}, {last})"),
                Kind::Not => format!("NOT({first}, {inside}, {last})"),
                Kind::Aperiodic { is_gathered } => format!("A{}({first}, {inside}, {last})", star(is_gathered)),
                Kind::Periodic { period, name, is_gathered } => {
                    let sample = if inside.is_empty() { inside } else { format!(" SAMPLE {inside}") };
                    format!("P{}({first}, {period} AS x{name}_id{sample}, {last})", star(is_gathered))
                }
            }
        }
    }
}

/// Keeps the key and the parts' ids.
fn essence(mut given: Given) -> Given {
    let column = |name: &str| given.columns.iter().find(|column| column.0 == name).unwrap().1.clone();
    assert_eq!([column("start"), column("end")], [[given.start], [given.time]]);
    given.columns.retain(|(name, values)| (name == "k" || name.ends_with("_id")) && !values.is_empty());
    given.columns.sort();
    given
}

fn expected(event: &Event, rows: &[Row], keys: &[Option<i64>], policy: Policy, within: i64) -> Vec<Given> {
    let mut all = Vec::new();
    for &key in keys {
        for occurrence in (Twin { rows, key, policy, within }).occurrences(event) {
            let mut columns: BTreeMap<_, _> = key.map(|key| ("k".to_owned(), vec![key])).into_iter().collect();
            for (name, value) in occurrence.parts {
                columns.entry(format!("x{name}_id")).or_default().push(value);
            }
            let (time, turn) = occurrence.end;
            let turn = if turn == i64::MAX { AFTER_ROWS } else { turn as u64 };
            all.push(Given { time, turn, start: occurrence.start.0, columns: columns.into_iter().collect() });
        }
    }
    all.sort();
    all
}

/// Says how many results there were.
fn check(seed: u64, operator: usize, policy: Policy, depth: usize, rows: i64) -> usize {
    let mut random = Random::seed_from_u64(seed);
    let (has_keys, within) = (random.random_bool(0.7), random.random_range(6..16));
    let mut maker = Maker { random, names: 0, has_keys };
    let (event, random) = (maker.operator(operator, depth), &mut maker.random);
    let (per, keys) = if has_keys { ("PER k", vec![Some(0), Some(1), Some(2)]) } else { ("", vec![None]) };
    let text = format!("CREATE EVENT e AS {} {per} WITHIN {within} POLICY {policy:?}", text(&event));
    if has_keys && !text.contains("s AS") {
        return 0;
    }
    let (rows, case) = (random_rows(random, rows, 3), format!("seed {seed}: {text}"));
    let whole = run_whole(&text, &rows);
    let mut sorted: Vec<_> = whole.iter().cloned().map(essence).collect();
    sorted.sort();
    assert_same(&sorted, &expected(&event, &rows, &keys, policy, within), &case);
    assert_same(&run_in_pieces(&text, &rows, [1, 2, 7][seed as usize % 3], random), &whole, &case);
    whole.len()
}

fn check_each(depth: usize, seeds: u64, rows: i64) {
    let mut seed = depth as u64 * 100_000;
    for operator in 0..OPERATORS {
        for policy in POLICIES {
            let results: usize = (seed..seed + seeds).map(|seed| check(seed, operator, policy, depth, rows)).sum();
            assert!(results > 0, "operator {operator} never occurred under {policy:?}");
            seed += seeds;
        }
    }
}

#[test]
fn each_operator_under_each_policy_agrees_with_its_definition() {
    check_each(0, 6, 100);
}

#[test]
fn nested_events_do_too() {
    check_each(1, 6, 60);
}

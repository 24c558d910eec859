//! Each recipe beside a plain twin, which makes every step afresh from all the rows.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Fixture, Marginals, assert_same, csv};

const STEP: i64 = 10;
const SENSORS: [u32; 3] = [2, 7, 11];
const HEADER: &str = "entity,time,end,id,up,level";

#[derive(Clone, Copy)]
struct Row {
    entity: &'static str,
    time: i64,
    end: i64,
    id: u32,
    up: bool,
    level: Option<f64>,
}

impl Row {
    fn line(&self) -> String {
        let Self { entity, time, end, id, up, level } = self;
        format!("{entity},{time},{end},{id},{up},{}", level.map(|level| level.to_string()).unwrap_or_default())
    }
}

/// In order of time. Starts and ends fall on the edges of steps, but never on each other.
fn random_rows() -> Vec<Row> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(4);
    let mut free: Vec<bool> = vec![true; 4000];
    let mut time = -25;
    let mut claim = |from: i64| (from..).find(|&time| std::mem::take(&mut free[(time + 25) as usize])).unwrap();
    let row = |_| {
        time = claim(time + rng.random_range(1..12));
        Row {
            entity: ["b", "a"][rng.random_range(0..2)],
            time,
            end: claim(time + rng.random_range(1..45)),
            id: SENSORS[rng.random_range(0..3)],
            up: rng.random_bool(0.5),
            level: rng.random_bool(0.8).then(|| f64::from(rng.random_range(0..40)) / 4.0),
        }
    };
    (0..200).map(row).collect()
}

/// When each sensor went on and off.
fn spells(rows: &[Row], flags: &str) -> Vec<(u32, i64, i64)> {
    if !flags.contains("observe=up") {
        return rows
            .iter()
            .map(|row| (row.id, row.time, if flags.contains("end-") { row.end } else { row.time }))
            .collect();
    }
    let mut spells: Vec<(u32, i64, i64)> = Vec::new();
    for row in rows {
        match spells.iter_mut().find(|spell| spell.0 == row.id && spell.2 == i64::MAX) {
            None if row.up => spells.push((row.id, row.time, i64::MAX)),
            Some(spell) if !row.up => spell.2 = row.time,
            _ => {}
        }
    }
    spells
}

/// The cells of one entity's step.
fn twin_step(rows: &[Row], flags: &str, start: i64) -> String {
    let (step, spells) = (start..start + STEP, spells(rows, flags));
    let (earlier, inside) =
        (rows.iter().filter(|row| row.time < step.end), rows.iter().filter(|row| step.contains(&row.time)));
    let each = |is_one: &dyn Fn(i64, i64) -> bool| {
        SENSORS
            .map(|id| u8::from(spells.iter().any(|spell| spell.0 == id && is_one(spell.1, spell.2))).to_string())
            .join(",")
    };
    let text = |value: Option<f64>| value.map(|value| value.to_string()).unwrap_or_default();
    if flags.contains("=on") {
        each(&|on, off| step.contains(&on) || on < step.end && off > start)
    } else if flags.contains("=changed") {
        each(&|on, off| step.contains(&on) || step.contains(&off))
    } else if flags.contains("=last-fired") {
        let changes = spells.iter().flat_map(|&(id, on, off)| [(on, id), (off, id)]);
        text(changes.filter(|&(time, _)| time < step.end).max().map(|(_, id)| id.into()))
    } else if flags.contains("=sighted") {
        inside.map(|row| row.id.to_string()).next_back().unwrap_or("none".to_owned())
    } else {
        let levels: Vec<_> = inside.clone().filter_map(|row| row.level).collect();
        let mean = (!levels.is_empty()).then(|| levels.iter().sum::<f64>() / levels.len() as f64);
        format!("{},{},{}", text(earlier.map(|row| row.id.into()).next_back()), text(mean), inside.count())
    }
}

fn twin(rows: &[Row], flags: &str, since: i64, until: i64) -> String {
    let columns = match flags {
        _ if flags.contains("=on") || flags.contains("=changed") => "id=2,id=7,id=11",
        _ if flags.contains("pivot") => "id",
        _ => "id,level,up",
    };
    let steps = ["a", "b"].into_iter().flat_map(|entity| {
        let rows: Vec<_> = rows.iter().copied().filter(|row| row.entity == entity && row.time < until).collect();
        let last = rows.iter().map(|row| if flags.contains("end-") { row.end } else { row.time }).max().unwrap();
        let starts = (rows[0].time.div_euclid(STEP)..=last.div_euclid(STEP)).map(|step| step * STEP);
        let wanted = starts.filter(move |start| (since..until).contains(start));
        wanted.map(move |start| format!("{entity},{start},{}", twin_step(&rows, flags, start)))
    });
    csv(&format!("entity,time,{columns}"), steps)
}

fn each_recipe(test: impl Fn(&Fixture, &[Row], &str, &dyn Fn(i64, i64) -> Marginals)) {
    let (fixture, rows) = (Fixture::new(), random_rows());
    let sources = ["", "end-column=end", "observe=up"];
    let pivots =
        ["on", "changed", "last-fired"].map(|mode| sources.map(|source| format!("pivot=id pivot-as={mode} {source}")));
    let others =
        ["pivot=id pivot-as=sighted", "observe=id:categorical observe=level observe=up:poisson gather=up=count"];
    for flags in pivots.as_flattened().iter().map(String::as_str).chain(others) {
        let from = fixture.file("rows.csv", &csv(HEADER, rows.iter().map(Row::line)));
        let mut model = fixture.fit(from, &format!("step={STEP} {flags}")).unwrap();
        model.as_object_mut().unwrap().remove("recipe").unwrap();
        let plain = fixture.file("plain.json", &model.to_string());
        test(&fixture, &rows, flags, &|since, until| {
            let steps = fixture.file("steps.csv", &twin(&rows, flags, since, until));
            fixture.infer(steps, |options| options.model = plain.clone()).unwrap()
        });
    }
}

#[test]
fn rows_in_any_order_give_the_twins_steps() {
    each_recipe(|fixture, rows, flags, expected| {
        let mut rows = rows.to_vec();
        rows.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(1));
        let found = fixture.infer(fixture.file("rows.csv", &csv(HEADER, rows.iter().map(Row::line))), |_| ()).unwrap();
        assert!(found.len() > 200);
        assert_same(&found, &expected(i64::MIN, i64::MAX), flags);
    });
}

#[test]
fn a_period_starts_from_earlier_rows_and_sees_no_later_ones() {
    each_recipe(|fixture, rows, flags, expected| {
        let stream = fixture.ingest("log", &csv(HEADER, rows.iter().map(Row::line)));
        for (since, until) in [(300, 700), (413, 855)] {
            let found = fixture.infer(stream.clone(), |options| {
                (options.since, options.until) = (Some(since.to_string()), Some(until.to_string()));
            });
            assert_same(&found.unwrap(), &expected(since, until), flags);
        }
    });
}

#[test]
fn appended_files_give_the_steps_of_one() {
    each_recipe(|fixture, rows, flags, expected| {
        let expected = expected(i64::MIN, i64::MAX);
        let part = |rows: &[Row]| fixture.file("part.csv", &csv(HEADER, rows.iter().map(Row::line)));
        let mut found = fixture.infer(part(&rows[..90]), |_| ()).unwrap();
        for range in [90..91, 91..93, 93..140, 140..141, 141..200] {
            found = fixture.append(part(&rows[range])).unwrap();
        }
        assert_same(&found, &expected, flags);
        super::assert_refused(fixture.append(part(&rows[150..])), &["part.csv:", "already has this entity up to"]);
    });
}

#[test]
fn max_gap_is_judged_on_rows_and_recorded() {
    let fixture = Fixture::new();
    let rows = fixture.file("rows.csv", "time,end,id\n3,95,a\n104,106,b\n127,128,a\n200,200,b\n");
    for (flags, steps_and_runs) in [("", (21, 1)), ("max-gap=21", (14, 2)), ("max-gap=20", (13, 3))] {
        fixture.fit(rows.clone(), &format!("step=10 pivot=id end-column=end {flags}")).unwrap();
        fixture.infer(rows.clone(), |_| ()).unwrap();
        assert_eq!((fixture.inferred().steps(), fixture.inferred().runs()), steps_and_runs);
    }
}

#[test]
fn days_follow_the_zone() {
    let fixture = Fixture::new();
    let rows = fixture.file("ada.csv", "time,seen\n2025-03-29 23:30,x\n2025-03-31 00:30,y\n");
    fixture.fit(rows.clone(), "observe=seen step=1d tz=Europe/Berlin").unwrap();
    let found = fixture.infer(rows, |_| ()).unwrap();
    let mut times: Vec<_> = found.iter().map(|(row, _)| row.split(',').nth(1).unwrap()).collect();
    times.dedup();
    assert_eq!(times, ["2025-03-29T00:00:00+01:00", "2025-03-30T00:00:00+01:00", "2025-03-31T00:00:00+02:00"]);
}

use std::ops::Range;
use std::sync::Arc;

use markhive_archive::{Archive, MemoryStore};
use markhive_types::chain::{Matrix, StateId, Step, StepMoves};
use markhive_types::time::{Clock, SECOND, Tz};
use markhive_types::{Context, ErrorKind, Result, limits};

use super::*;
use crate::stream::MarkovStream;

const FIVE: &[&str] = &["a", "b", "c", "d", "e"];

fn archive() -> Archive {
    Archive::with_store(Arc::new(MemoryStore::default()))
}

fn begin_with(archive: &Archive, mode: WriteMode, states: &[&str], clock: Clock) -> Result<StreamWriter> {
    let context = Context::default().with_memory(limits::LEAST_MEMORY)?;
    let mut writer = StreamWriter::begin(archive, "s", &WriteOptions { mode, ..WriteOptions::default() }, &context)?;
    let (states, correlations) = (states.iter().collect(), Correlations::Inferred);
    writer.describe(Description { states, clock, correlations, usual_gap: Some(1), max_gap: None })?;
    Ok(writer)
}

fn begin(archive: &Archive, mode: WriteMode) -> StreamWriter {
    begin_with(archive, mode, FIVE, Clock::Integer).unwrap()
}

fn marginal(time: i64) -> [(StateId, f64); 5] {
    let p = (time.rem_euclid(97) + 1) as f64 / 99.0;
    [0, 1, 2, 3, 4].map(|state| (state, if state == 0 { p } else { (1.0 - p) / 4.0 }))
}

fn push_times(writer: &mut StreamWriter, entity: &str, times: impl Iterator<Item = (i64, bool)>) -> Result<()> {
    let matrix = Arc::new(Matrix::from_dense([[0.2; 5]; 5]));
    for (time, starts) in times {
        let marginal = &marginal(time);
        let moves = if starts { StepMoves::Start } else { StepMoves::Factored { matrix: &matrix, weights: marginal } };
        writer.push(entity, time, Step { marginal, moves })?;
    }
    Ok(())
}

/// A writer with some steps in it. Runs start at time 0.
fn staged(archive: &Archive, mode: WriteMode, entities: &[(&str, Range<i64>)]) -> StreamWriter {
    let mut writer = begin(archive, mode);
    for (entity, times) in entities {
        push_times(&mut writer, entity, times.clone().map(|time| (time, time == 0))).unwrap();
    }
    writer
}

fn append(archive: &Archive, entities: &[(&str, Range<i64>)]) -> StreamWriter {
    staged(archive, WriteMode::Append, entities)
}

fn compaction(archive: &Archive) -> StreamWriter {
    let (stream, context) = (open(archive), Context::default());
    let change = Change::rewrite(archive, "s", stream.entry(), 0, &context).unwrap();
    StreamWriter::rewrite(change, open(archive).part(0..0).unwrap(), stream, &context).unwrap()
}

fn open(archive: &Archive) -> MarkovStream {
    MarkovStream::open(archive, "s").unwrap()
}

fn conflict(writer: StreamWriter) -> String {
    let error = writer.commit().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conflict);
    error.to_string()
}

/// Each entity must be one run, of so many steps.
fn assert_holds(stream: &MarkovStream, entities: &[(&str, i64)]) {
    let mut expected = entities.iter().flat_map(|&(name, steps)| (0..steps).map(move |time| (name, time)));
    let visited = stream.read_steps(0..stream.steps(), |entity, time, step| {
        assert_eq!(Some((stream.entities().value(entity), time)), expected.next());
        assert_eq!((step.marginal[0].1 as f32, step.starts_run()), (marginal(time)[0].1 as f32, time == 0));
        Ok(())
    });
    visited.unwrap();
    assert_eq!((expected.next(), stream.runs()), (None, entities.len() as u64));
    let mut ends = Vec::new();
    for window in stream.windows(0..stream.steps()) {
        let (held, times) = (stream.chain(&window).unwrap(), stream.times(&window).unwrap());
        let chain = held.view();
        ends.extend(chain.ends().map(|offset| times.get(offset) + 1));
        let time = times.get(window.steps.start);
        let before = chain.marginals.column(0).unwrap().value_before(window.steps.start);
        assert!(time == 0 || before == marginal(time - 1)[0].1 as f32);
    }
    assert!(ends.into_iter().eq(entities.iter().map(|&(_, steps)| steps)));
    for &(name, steps) in entities {
        let entity = stream.find_entity(name).unwrap();
        let (positions, tail) = (stream.entity_steps(entity), stream.tail(entity).unwrap());
        assert_eq!((tail.time, tail.marginal), (steps - 1, marginal(steps - 1).to_vec()));
        assert_eq!(stream.run_at(positions.end - 1), positions);
        assert_eq!(stream.first_at_or_after(positions.clone(), 3).unwrap(), positions.start + 3);
        assert_eq!(stream.first_at_or_after(positions.clone(), steps).unwrap(), positions.end);
    }
}

#[test]
fn runs_continue_across_appends_and_survive_compaction() {
    let archive = archive();
    let mut first = append(&archive, &[("b", 0..1024), ("d", 0..30)]);
    first.label_run("night 1");
    first.commit().unwrap();
    let written = append(&archive, &[("a", 0..1023), ("b", 1024..3000), ("d", 30..31)]).commit().unwrap();
    assert_eq!((written.entities, written.runs, written.steps), (3, 3, 3000));
    for segments in [2, 1] {
        let stream = open(&archive);
        assert_holds(&stream, &[("a", 1023), ("b", 3000), ("d", 31)]);
        assert_eq!((stream.segments().len(), stream.even_step(), stream.find_entity("c")), (segments, Some(1), None));
        assert_eq!(stream.tail(2).unwrap().run.as_deref(), Some("night 1"));
        assert!(stream.segments().iter().all(|segment| segment.encodings().unwrap().explicit == 0));
        compaction(&archive).commit().unwrap();
    }
    append(&archive, &[("d", 40..41)]).commit().unwrap();
    assert_eq!(open(&archive).even_step(), None);
}

#[test]
fn a_long_run_is_cut_to_fit_the_memory_budget() {
    let archive = archive();
    staged(&archive, WriteMode::Create, &[("a", 0..350_000), ("b", 0..5)]).commit().unwrap();
    let stream = open(&archive);
    assert_eq!(stream.segments().len(), 2);
    assert_holds(&stream, &[("a", 350_000), ("b", 5)]);
    let tiles = stream.segments()[1].steps().div_ceil(16) as u64;
    assert_eq!(stream.index(1).unwrap().bitmaps().count(4, markhive_sets::Tier::POSSIBLE), tiles);
}

#[test]
fn five_states_take_under_48_bytes_a_step() {
    for (jitter, run) in [(1, 100), (SECOND, 1000)] {
        let archive = archive();
        let mut writer = begin(&archive, WriteMode::Create);
        for entity in 0..50_000 / run {
            let times = (0..run).map(|step| (step * 30 * SECOND + step * step * 7_654_321 % jitter, step == 0));
            push_times(&mut writer, &format!("night {entity:04}"), times).unwrap();
        }
        let written = writer.commit().unwrap();
        assert!(written.bytes < 48 * written.steps, "{written:?}");
    }
}

#[test]
fn bad_writes_are_refused() {
    let archive = archive();
    append(&archive, &[("a", 0..10)]).commit().unwrap();
    let refusal = |mode, clock| begin_with(&archive, mode, FIVE, clock).err().unwrap().to_string();
    assert!(refusal(WriteMode::Create, Clock::Integer).contains("already exists; add --append or --replace"));
    assert!(refusal(WriteMode::Append, Clock::Timestamp(Tz::UTC)).contains("are integers, but these are timestamps"));
    let pushed = |entity, time| push_times(&mut append(&archive, &[]), entity, [(time, false)].into_iter());
    assert!(pushed("a", 9).unwrap_err().to_string().contains("stored up to time 9, so 9 cannot be appended; append"));
    assert!(pushed("b", 9).unwrap_err().to_string().contains("no earlier step"));
    assert!(begin(&archive, WriteMode::Replace).commit().unwrap_err().to_string().contains("no steps"));
    for name in ["", "a\nb", &"é".repeat(128)] {
        assert!(StreamWriter::begin(&archive, name, &WriteOptions::default(), &Context::default()).is_err());
    }
    assert_holds(&open(&archive), &[("a", 10)]);
}

#[test]
fn writers_of_different_entities_and_a_compaction_all_succeed() {
    let archive = archive();
    for writer in [append(&archive, &[("b", 0..10)]), append(&archive, &[("a", 0..10)])] {
        writer.commit().unwrap();
    }
    for writer in [append(&archive, &[("a", 10..20)]), compaction(&archive), append(&archive, &[("b", 10..15)])] {
        writer.commit().unwrap();
    }
    assert_holds(&open(&archive), &[("a", 20), ("b", 15)]);
    assert_eq!(open(&archive).segments().len(), 3);
}

#[test]
fn the_second_of_two_rival_writers_conflicts() {
    let archive = archive();
    let [create, late_create] = [(); 2].map(|()| staged(&archive, WriteMode::Create, &[("a", 0..10)]));
    let late_append = append(&archive, &[("a", 0..10)]);
    create.commit().unwrap();
    assert!(conflict(late_create).contains("already exists"));
    assert!(conflict(late_append).contains("added steps to entity `a`"));

    let [first, second] = [compaction(&archive), compaction(&archive)];
    first.commit().unwrap();
    assert!(conflict(second).contains("compacted"));

    let [first, second] = ["x", "y"].map(|new| {
        let mut writer = begin_with(&archive, WriteMode::Append, &[FIVE, &[new]].concat(), Clock::Integer).unwrap();
        push_times(&mut writer, new, [(0, true)].into_iter()).unwrap();
        writer
    });
    let fewer_states = append(&archive, &[("a", 10..12)]);
    first.commit().unwrap();
    assert!(conflict(second).contains("other states"));
    fewer_states.commit().unwrap();
    assert_eq!(open(&archive).states().number("x"), Some(5));

    let late = [append(&archive, &[("z", 0..5)]), compaction(&archive)];
    staged(&archive, WriteMode::Replace, &[("c", 0..7)]).commit().unwrap();
    assert!(late.map(conflict).iter().all(|message| message.contains("replaced")));
    assert_holds(&open(&archive), &[("c", 7)]);
}

#[test]
fn groups_are_parsed_and_checked() {
    let resolve = |text: &str| {
        let stored = [("old".to_owned(), vec![1]), ("g".to_owned(), vec![1])].into();
        resolve_groups(&stored, &[text.parse()?], &FIVE.iter().collect())
    };
    assert_eq!(resolve("g = c, a,c").unwrap(), [("g".to_owned(), vec![0, 2]), ("old".to_owned(), vec![1])].into());
    assert!(resolve("g=A").unwrap_err().to_string().ends_with("did you mean `a`?"));
    assert!(["g", "=a", "g=", "g=a,,b"].into_iter().all(|text| resolve(text).is_err()));
}

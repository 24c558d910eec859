use std::sync::Arc;

use bytes::Bytes;
use markhive_types::chain::{BLOCK, Matrix, Move, Moves, Step, StepMoves, StepReader};
use markhive_types::{ErrorKind, Result};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;

#[derive(Clone, Copy)]
enum Kind {
    Explicit,
    Factored,
    Independent,
}

/// Every value is exact in `f32`, so a step must print the same when it is read back.
fn show(entity: &str, time: i64, step: Step) -> String {
    format!("{entity} {time} {step:?}")
}

/// A segment with one entity of each kind and length, and what reading it must give. Entities at odd places
/// continue a run.
fn written(layout: Layout, entities: &[(Kind, usize)]) -> (Vec<u8>, Vec<String>) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
    let (mut builder, mut writer) = (SegmentBuilder::default(), SegmentWriter::new(Vec::new(), layout));
    let (mut blocks, mut expected) = (Vec::new(), Vec::new());
    for (number, &(kind, steps)) in entities.iter().enumerate() {
        let (name, mut time) = (format!("é{number}"), -50);
        let stay = if number < 2 { 0.9 } else { 0.7 };
        let matrix = Arc::new(Matrix::from_dense([[stay, 0.0, 1.0 - stay], [0.0; 3], [0.2, 0.0, 0.8]]));
        if number % 2 == 1 {
            blocks.extend(builder.continue_from(&Tail { time, marginal: vec![(2, 1.0)], run: None }));
        }
        for offset in 0..steps {
            time += rng.random_range(1..9);
            let p = f64::from(rng.random_range(1..256)) / 256.0;
            let (marginal, weights) = ([(0, p), (2, 1.0 - p)], [(0, 1.0), (2, p)]);
            let moves = [(0, 0, p), (0, 2, 1.0 - p), (2, 2, 1.0)].map(|(from, to, p)| Move { from, to, p });
            let moves = match kind {
                _ if offset % 700 == 5 || (offset == 0 && number % 2 == 0) => StepMoves::Start,
                Kind::Explicit => StepMoves::Explicit(&moves),
                Kind::Factored => StepMoves::Factored { matrix: &matrix, weights: &weights },
                Kind::Independent => StepMoves::Independent,
            };
            let step = Step { marginal: &marginal, moves };
            expected.push(show(&name, time, step));
            blocks.extend(builder.push(time, step));
        }
        let tail = Tail { time, marginal: vec![(0, 0.1), (2, 0.9)], run: (number == 0).then(|| "night".to_owned()) };
        expected.push(format!("{tail:?}"));
        builder.end_entity(&name, &tail);
    }
    let (last, contents) = builder.finish();
    blocks.into_iter().chain(last).for_each(|block| writer.write(block).unwrap());
    (writer.finish(&contents).unwrap(), expected)
}

fn open(bytes: impl Into<Bytes>) -> Result<Segment> {
    Segment::open("the.file", bytes.into().into(), &MatrixPool::default())
}

fn read(segment: &Segment) -> Result<Vec<String>> {
    let (mut reader, mut found) = (StepReader::default(), Vec::new());
    for (entity, name) in segment.entities().enumerate() {
        for step in segment.pieces(entity).flat_map(|piece| piece.steps) {
            let (block, offset) = (step / BLOCK, step % BLOCK);
            let time = segment.times(block)?.get(offset);
            let visited = reader.read(&segment.chain(block, offset..offset + 1)?.view(), |_, step| {
                found.push(show(name, time, step));
                Ok(())
            });
            visited.map_err(|error| segment.locate(error))?;
        }
        found.push(format!("{:?}", segment.tail(entity)?));
    }
    Ok(found)
}

#[test]
fn both_layouts_give_back_every_encoding() {
    for layout in [Layout::Separated, Layout::Interleaved] {
        let (bytes, expected) = written(
            layout,
            &[
                (Kind::Factored, 1500),
                (Kind::Factored, 547),
                (Kind::Factored, BLOCK),
                (Kind::Explicit, BLOCK - 1),
                (Kind::Independent, 1030),
            ],
        );
        let segment = open(bytes).unwrap();
        assert_eq!(read(&segment).unwrap(), expected);
        assert_eq!(segment.encodings().unwrap(), Encodings { explicit: 1, factored: 3, independent: 2 });
        segment.verify().unwrap();
    }
}

#[test]
fn a_ghost_supplies_the_marginal_before_a_continued_run() {
    for first in [10, BLOCK - 1, BLOCK] {
        let segment = open(written(Layout::Separated, &[(Kind::Explicit, first), (Kind::Explicit, 8)]).0).unwrap();
        let start = first + 1;
        let pieces = [(start..start + 5, true), (start + 5..start + 8, false)];
        assert!(segment.pieces(1).eq(pieces.map(|(steps, continues)| Piece { steps, continues })));
        let marginals = segment.chain(start / BLOCK, 0..1).unwrap().chain.marginals;
        let before: Vec<_> = marginals.all().map(|column| column.unwrap().1.value_before(start % BLOCK)).collect();
        assert_eq!(before, [0.0, 1.0]);
    }
}

#[test]
fn segments_share_equal_matrices() {
    let (bytes, _) = written(Layout::Separated, &[(Kind::Factored, 9)]);
    let pool = MatrixPool::default();
    let segments = ["a", "b"].map(|name| Segment::open(name, bytes.clone().into(), &pool).unwrap());
    let [first, second] = segments.each_ref().map(|segment| match segment.chain(0, 0..9).unwrap().chain.moves {
        Moves::Factored { matrix, .. } => Arc::as_ptr(matrix),
        _ => panic!("the block is factored"),
    });
    assert_eq!(first, second);
}

#[test]
fn a_damaged_byte_is_an_error_and_never_another_answer() {
    for (layout, kind) in [(Layout::Separated, Kind::Factored), (Layout::Interleaved, Kind::Explicit)] {
        let (bytes, expected) = written(layout, &[(kind, 20), (kind, 7)]);
        let mut unread = 0;
        for position in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[position] ^= 1 << (position % 8);
            let error = open(damaged.clone()).and_then(|segment| segment.verify()).unwrap_err();
            assert_eq!((error.kind(), error.place().unwrap().file.as_str()), (ErrorKind::Damaged, "the.file"));
            match open(damaged).and_then(|segment| read(&segment)) {
                Err(error) => assert_eq!(error.place().unwrap().file, "the.file"),
                Ok(found) => {
                    assert_eq!((found, bytes[position]), (expected.clone(), 0), "only padding is never read");
                    unread += 1;
                }
            }
            assert!(open(bytes[..position].to_vec()).is_err());
        }
        assert!(unread < 48, "{unread} bytes of padding");
    }
}

#[test]
fn only_what_is_read_is_counted() {
    let segment = open(written(Layout::Separated, &[(Kind::Factored, 3 * BLOCK)]).0).unwrap();
    assert_eq!(segment.read_so_far(), (0, 0));
    segment.chain(2, 0..1).unwrap().view().marginals.column(1).unwrap();
    let (record, heads, run_starts, column) = (88, 4 * 24, 2 * 2, 4096);
    assert_eq!(segment.read_so_far(), (1, record + heads + run_starts + column));
}

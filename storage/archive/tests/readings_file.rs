//! The file of readings beside an inferred segment.

use markhive_archive::segment::{
    Cut, Layout, MatrixPool, ReadingsFile, ReadingsWriter, Segment, SegmentBuilder, SegmentWriter, Tail,
};
use markhive_types::ErrorKind;
use markhive_types::chain::{Step, StepMoves};

/// Entities of these lengths, each after a ghost.
fn segment(lengths: &[usize]) -> Segment {
    let (mut builder, mut writer) = (SegmentBuilder::default(), SegmentWriter::new(Vec::new(), Layout::Separated));
    let (tail, mut blocks) = (Tail { time: -1, marginal: vec![(0, 1.0)], run: None }, Vec::new());
    for (entity, &steps) in lengths.iter().enumerate() {
        blocks.extend(builder.continue_from(&tail));
        let step = Step { marginal: &tail.marginal, moves: StepMoves::Independent };
        blocks.extend((0..steps).filter_map(|time| builder.push(time as i64, step)));
        builder.end_entity(&entity.to_string(), &tail);
    }
    let (last, contents) = builder.finish();
    blocks.into_iter().chain(last).for_each(|block| writer.write(block).unwrap());
    Segment::open("segment", writer.finish(&contents).unwrap().into(), &MatrixPool::default()).unwrap()
}

/// Each entity has its number of steps and their values, replaces as many steps as its own number, and notes that.
fn written(entities: &[(usize, Vec<f64>)]) -> (Segment, Vec<u8>) {
    let mut writer = ReadingsWriter::new(Vec::new()).unwrap();
    for (number, (steps, values)) in entities.iter().enumerate() {
        let width = values.len() / steps;
        (0..*steps).for_each(|step| writer.push(1, &values[step * width..][..width]).unwrap());
        writer.end_entity(number as u64, &[number as u8]).unwrap();
    }
    (segment(&entities.iter().map(|entity| entity.0).collect::<Vec<_>>()), writer.finish().unwrap())
}

#[test]
fn values_of_any_width_come_back_exactly() {
    let entities = [
        (70_000, (0..70_000).map(|step| if step % 7 == 0 { f64::NAN } else { f64::from(step % 255) }).collect()),
        (3, Vec::new()),
        (1, vec![255.0, 1.0]),
        (2, vec![0.5, -1.0, f64::NAN, 1e-300, 1e300, 3.0]),
    ];
    let (segment, bytes) = written(&entities);
    let file = ReadingsFile::open("readings", bytes.into()).unwrap();
    file.verify(&segment).unwrap();
    assert_eq!(file.cuts(), [1, 2, 3].map(|entity| Cut { entity, steps: entity }));
    for (number, (_, expected)) in entities.iter().enumerate() {
        let (steps, mut found) = (segment.pieces(number).next().unwrap().steps, Vec::new());
        let read = file.read(&segment, steps, |_, values| {
            found.extend_from_slice(values);
            Ok(())
        });
        read.unwrap();
        assert_eq!(format!("{found:?}"), format!("{expected:?}"));
        assert_eq!(file.note(&segment, number).unwrap(), [number as u8]);
    }
}

#[test]
fn every_damaged_byte_is_found() {
    let (segment, bytes) = written(&[(2, vec![1.0, 2.0]), (1, vec![0.5, 0.25])]);
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 4;
        let error = ReadingsFile::open("readings", damaged.into()).and_then(|file| file.verify(&segment)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Damaged);
    }
}

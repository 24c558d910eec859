//! Small segments merge by themselves, cheaply, and without changing any answer.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::Float64Type;
use markhive_archive::Store;
use markhive_engine::{
    CorrelationSource, ImportOptions, MarkovStream, MatchOptions, WriteMode, compact, import, matches,
};
use markhive_types::Context;

use crate::{Fixture, assert_mentions, batch, integers, texts};

#[test]
fn ties_keep_their_load_order_through_merges_and_compaction() {
    let fixture = Fixture::new();
    let mut expected = Vec::new();
    for load in (0..40).rev() {
        let rows = [("b", 1, 2 * load + 1), ("a", load % 3, load), ("b", 1, 2 * load)];
        let line = |(entity, time, n): &(&str, i64, i64)| format!("{entity},{time},{n}\n");
        let csv = |rows: &[_]| format!("entity,time,n\n{}", rows.iter().map(line).collect::<String>());
        fixture.append(&csv(&rows));
        expected.extend(rows);
        expected.sort_by_key(|&(entity, time, _)| (entity, time));
        assert_eq!(fixture.csv(), csv(&expected));
    }
    assert!((2..12).contains(&fixture.info().segments));
    assert_eq!(fixture.append("entity,time,n\nb,1,79\na,0,39\nb,1,78\n").rows, 0);
    let before = fixture.csv();
    compact(&fixture.archive, None, &Context::default()).unwrap();
    assert_eq!((fixture.csv(), fixture.info().segments), (before, 1));
}

#[test]
fn many_appends_leave_few_segments_and_write_few_bytes() {
    let (fixture, mut before) = (Fixture::new(), 0);
    let (mut appended, mut merged, mut most_segments) = (0, 0, 0);
    for load in 0..2000u64 {
        // Digits that do not compress, so that merged segments grow.
        let noise = (0..50).map(|n| (load * 50 + n).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(17) as i64);
        let rows = batch([("time", integers([load as i64; 50])), ("noise", integers(noise))]);
        appended += fixture.insert(rows).unwrap().bytes;
        let segments = fixture.archive.manifest().unwrap().streams.remove("s").unwrap().segments;
        let last = segments.last().unwrap();
        merged += if segments.len() > before { 0 } else { last.bytes() };
        most_segments = most_segments.max(segments.len());
        before = segments.len();
    }
    assert_eq!(fixture.info().rows, 100_000);
    assert!(most_segments <= 20, "{most_segments} segments");
    assert!(merged < 4 * appended, "{merged} bytes were merged, and {appended} appended");
    assert!(fixture.store.list().unwrap().len() < 80);
}

#[test]
fn a_large_segment_is_never_merged() {
    let fixture = Fixture::new();
    fixture.insert(batch([("time", integers(std::iter::repeat_n(0, 2_000_000)))])).unwrap();
    let large = fixture.info().files;
    for time in 0..20 {
        let noise = (0..20_000).map(|n: u64| format!("{:x}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
        fixture.insert(batch([("time", integers([time; 20_000])), ("noise", texts(noise))])).unwrap();
    }
    assert!(fixture.info().files.starts_with(&large) && fixture.info().segments < 12);
}

#[test]
fn an_append_is_stored_even_if_its_merge_fails() {
    let fixture = Fixture::new();
    (0..7).for_each(|time| _ = fixture.append(&format!("time\n{time}\n")));
    let entry = || fixture.archive.manifest().unwrap().streams.remove("s").unwrap();
    let name = &entry().segments[0].data.name;
    let mut bytes = fixture.store.read(name).unwrap().to_vec();
    bytes[4..40].fill(0xff);
    fixture.store.remove(name).unwrap();
    let mut damaged = fixture.store.create(name).unwrap();
    damaged.write_all(&bytes).and_then(|()| damaged.sync()).unwrap();
    assert_eq!((fixture.append("time\n7\n").rows, entry().segments.len()), (1, 8));
    assert_mentions(&fixture.take_notices(), "the append is stored, but merging");
}

fn import_steps(fixture: &Fixture, stream: &str, times: Range<i64>) {
    let mut text = "entity,time,a,b,c\n".to_owned();
    // The second entity ends early, and the third begins late.
    let has = |entity, time| entity == 0 || (entity == 1 && time < 90) || (entity == 2 && time >= 200);
    for (entity, time) in times.flat_map(|time| [0, 1, 2].map(|entity| (entity, time))).filter(|&(e, t)| has(e, t)) {
        let [a, b] = [7, 11].map(|stride| ((time * stride + entity * 5) % 43 + 1) as f64 / 100.0);
        text += &format!("e{entity},{time},{a},{b},{}\n", 1.0 - a - b);
    }
    let matrix = CorrelationSource::Matrix(fixture.file("a,b,c\n0.8,0.1,0.1\n0.2,0.7,0.1\n0.3,0.3,0.4\n"));
    let mut options =
        ImportOptions { marginals: vec![fixture.file(&text)], correlations: Some(matrix), ..<_>::default() };
    options.write.mode = WriteMode::Append;
    import(&fixture.archive, stream, &options, &Context::default().with_observer(fixture.notices.clone())).unwrap();
}

#[test]
fn markov_segments_merge_from_the_middle_of_a_run() {
    let fixture = Fixture::new();
    import_steps(&fixture, "whole", 0..3000);
    import_steps(&fixture, "s", 0..80);
    (80..300).step_by(2).for_each(|time| import_steps(&fixture, "s", time..time + 2));
    import_steps(&fixture, "s", 300..2960);
    (2960..3000).for_each(|time| import_steps(&fixture, "s", time..time + 1));
    assert!(!fixture.take_notices().contains("failed"));
    let info = fixture.info();
    assert!((2..12).contains(&info.segments) && info.runs == 3, "{info:?}");
    for pattern in ["a [b c]+ a", "^ . | c $", "a{4}"] {
        let options = MatchOptions { min_p: Some(0.0), ..MatchOptions::default() };
        let [merged, whole] = ["s", "whole"].map(|name| {
            let stream = Arc::new(MarkovStream::open(&fixture.archive, name).unwrap());
            matches(&stream, pattern, &options, &Context::default()).unwrap().0.into_batch().unwrap()
        });
        assert!(merged.num_rows() > 0 && merged.columns()[..2] == whole.columns()[..2], "`{pattern}`");
        let [merged, whole] = [&merged, &whole].map(|batch| batch.column(2).as_primitive::<Float64Type>().values());
        merged.iter().zip(whole).for_each(|(a, b)| assert!((a - b).abs() < 2e-6, "`{pattern}` gives {a} and {b}"));
    }
}

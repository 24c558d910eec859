//! Info, verify, compact and drop.

use std::fs;
use std::sync::Arc;

use markhive_engine::{CorrelationSource, compact, drop_stream, info, info_rows, verify};
use markhive_types::{Context, ErrorKind, Observer};
use serde_json::json;

use crate::{Fixture, assert_same_answers, csv, wandering, with};

#[test]
fn info_describes_a_stream() {
    let fixture = Fixture::new();
    let mut options = with(CorrelationSource::Estimate);
    options.input.tz = Some("Europe/Berlin".parse().unwrap());
    options.input.step = Some("30s".parse().unwrap());
    options.input.start = Some("2025-01-01T22:00:00".to_owned());
    options.write.groups = vec!["late=c,b".parse().unwrap()];
    fixture.append_with("zoned", fixture.file("zoned.csv", &wandering(0..10)), options);
    let size = |extension: &str| -> u64 {
        let files = fixture.stored_files().into_iter().filter(|path| path.extension().is_some_and(|e| e == extension));
        files.map(|path| path.metadata().unwrap().len()).sum()
    };
    let bytes = size("markov") + size("index");
    let expected = json!([{
        "name": "zoned", "kind": "markov", "states": ["a", "b", "c"], "groups": { "late": ["b", "c"] },
        "entities": 2, "runs": 2, "steps": 20,
        "first_time": "2025-01-01T22:00:00+01:00", "last_time": "2025-01-01T22:04:30+01:00",
        "zone": "Europe/Berlin", "step": "30s", "layout": "separated", "encodings": { "factored": 1 },
        "correlations": ["estimated"], "segments": 1, "bytes": bytes, "index_bytes": size("index"),
        "inference": null, "lag": null, "particles": null, "approximate": false, "model": null, "refit_every": null,
        "compressed": false, "loss": null,
    }]);
    assert_eq!(json!(info(&fixture.archive, None).unwrap()), expected);

    fixture.append("plain", &wandering(3..5), CorrelationSource::Independent);
    fixture.append("plain", &wandering(5..9), fixture.matrix());
    let table = csv(info_rows(&info(&fixture.archive, Some("plain")).unwrap()));
    assert!(table.contains("\nplain,markov,3,2,2,12,3,8,recovered+independent,2,"), "{table}");
    assert_eq!(table.lines().count(), 2);
}

#[test]
fn verify_finds_every_damaged_byte_and_drop_removes_the_stream() {
    let fixture = Fixture::new();
    fixture.append("s", &wandering(0..20), fixture.matrix());
    let verified = || verify(&fixture.archive, None, &Context::default());
    let whole = verified().unwrap();
    let mut files = fixture.stored_files();
    files.retain(|path| path.extension().is_some_and(|extension| extension != "lock"));
    assert_eq!((whole.streams, whole.bytes), (1, files.iter().map(|path| path.metadata().unwrap().len()).sum()));
    for path in &files {
        let mut bytes = fs::read(path).unwrap();
        let rewrite = |bytes: &[u8]| fs::remove_file(path).and_then(|()| fs::write(path, bytes)).unwrap();
        for position in 0..bytes.len() {
            bytes[position] ^= 4;
            rewrite(&bytes);
            let message = verified().expect_err(&format!("byte {position} of {path:?}")).to_string();
            assert!(message.starts_with(path.to_str().unwrap()) && message.contains("stream `s`"), "{message}");
            bytes[position] ^= 4;
        }
        rewrite(&bytes);
    }

    fs::remove_file(&files[0]).unwrap();
    fixture.append("other", &wandering(0..2), CorrelationSource::Independent);
    assert_eq!(verified().unwrap_err().kind(), ErrorKind::Damaged);
    verify(&fixture.archive, Some("other"), &Context::default()).unwrap();
    drop_stream(&fixture.archive, "s").unwrap();
    assert_eq!((verified().unwrap().streams, files[1].exists()), (1, false));
    assert_eq!(drop_stream(&fixture.archive, "s").unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn upkeep_does_not_create_an_archive() {
    let fixture = Fixture::new();
    assert_eq!(drop_stream(&fixture.archive, "s").unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(compact(&fixture.archive, None, &Context::default()).unwrap_err().kind(), ErrorKind::NotFound);
    assert!(!fixture.path("archive").exists());
}

#[test]
fn compaction_keeps_the_answers_and_then_only_cleans_up() {
    let fixture = Fixture::new();
    fixture.append("s", &wandering(0..700), fixture.matrix());
    fixture.append("s", &wandering(700..701), CorrelationSource::Independent);
    let before = fixture.append("s", &wandering(701..2500), fixture.matrix());
    let compacted = || compact(&fixture.archive, None, &Context::default()).unwrap().remove(0);
    let done = compacted();
    assert_eq!((done.rewritten, done.segments_before, done.segments_after), (true, 3, 1));
    for pattern in ["a [b c]+ a", "^ . | c $"] {
        assert_same_answers(&before, &fixture.open("s"), pattern);
    }

    let files = fixture.stored_files();
    assert_eq!(files.len(), 5);
    fixture.file("archive/0123456789abcdef-0.markov", "left by a killed writer");
    assert!(!compacted().rewritten);
    assert_eq!(fixture.stored_files(), files);
}

#[test]
fn compaction_keeps_what_is_appended_meanwhile() {
    struct Appender(Arc<Fixture>);

    impl Observer for Appender {
        fn stage(&self, _: &str, _: Option<u64>) {
            self.0.append("s", &wandering(20..30), self.0.matrix());
        }
    }

    let fixture = Arc::new(Fixture::new());
    fixture.append("s", &wandering(0..10), fixture.matrix());
    fixture.append("s", &wandering(10..20), fixture.matrix());
    let context = Context::default().with_observer(Arc::new(Appender(fixture.clone())));
    assert_eq!(compact(&fixture.archive, Some("s"), &context).unwrap()[0].segments_after, 2);
    assert_same_answers(&fixture.open("s"), &fixture.append("whole", &wandering(0..30), fixture.matrix()), "a b+ c");
}

#[test]
fn segments_that_the_writer_cut_are_left_alone() {
    let fixture = Fixture::new();
    let context = Context::default().with_memory(markhive_types::limits::LEAST_MEMORY).unwrap();
    let states: Vec<_> = (0..100).map(|state| format!("s{state}")).collect();
    let text = format!("{}\n{}", states.join(","), format!("{}\n", ["0.01"; 100].join(",")).repeat(20_000));
    let mut options = with(CorrelationSource::Independent);
    options.marginals = vec![fixture.file("wide.csv", &text)];
    markhive_engine::import(&fixture.archive, "s", &options, &context).unwrap();
    let done = compact(&fixture.archive, None, &context).unwrap().remove(0);
    assert_eq!((done.rewritten, done.segments_after), (false, 2));
    assert_eq!(compact(&fixture.archive, None, &Context::default()).unwrap()[0].segments_after, 1);
}

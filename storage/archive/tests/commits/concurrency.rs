//! Writers beside writers, and readers beside both.

use std::sync::Arc;
use std::thread;

use markhive_archive::{Archive, DirectoryStore, MemoryStore, Store};
use markhive_types::{Error, ErrorKind};

use crate::faulty_store::FaultyStore;
use crate::{append, contents, failure, finish, leftovers, replace, stage, texts};

fn on_each_store(test: impl Fn(&Archive, &dyn Store)) {
    let directory = tempfile::tempdir().unwrap();
    let stores: [Arc<dyn Store>; 2] =
        [Arc::new(MemoryStore::default()), Arc::new(DirectoryStore::new(directory.path().join("archive")))];
    for store in stores {
        test(&Archive::with_store(store.clone()), store.as_ref());
    }
}

#[test]
fn concurrent_writers_lose_nothing() {
    on_each_store(|archive, store| {
        thread::scope(|scope| {
            for writer in 0..4 {
                scope.spawn(move || {
                    for turn in 0..10 {
                        stage(&archive.begin().unwrap(), "abandoned").unwrap();
                        append(archive, "s", &format!("w{writer}-{turn}")).unwrap();
                        assert!(contents(archive).unwrap()["s"].len() > turn);
                    }
                });
            }
        });
        let mut found = contents(archive).unwrap().remove("s").unwrap();
        found.sort();
        assert_eq!(found, (0..40).map(|n| format!("w{}-{}", n / 10, n % 10)).collect::<Vec<_>>());
        assert_eq!(leftovers(archive, store), [""; 0]);
    });
}

#[test]
fn clean_up_spares_staged_files() {
    on_each_store(|archive, store| {
        let slow = archive.begin().unwrap();
        let segment = stage(&slow, "slow").unwrap();
        append(archive, "s", "quick").unwrap();
        assert_eq!(leftovers(archive, store).len(), 3);
        finish(slow, "s", |segments| segments.push(segment)).unwrap();
        assert_eq!(contents(archive).unwrap()["s"], ["quick", "slow"]);
    });
}

#[test]
fn a_reader_keeps_its_snapshot() {
    on_each_store(|archive, store| {
        append(archive, "s", "old").unwrap();
        let snapshot = archive.snapshot(Some("s")).unwrap();
        replace(archive, "s", "new").unwrap();
        assert_eq!(leftovers(archive, store), [""; 0]);
        assert_eq!(texts(&snapshot, "s").unwrap(), ["old"]);
        assert_eq!(contents(archive).unwrap()["s"], ["new"]);
    });
}

#[test]
fn a_reader_that_is_overtaken_takes_the_newer_commit() {
    // The reader's operations are the manifest, the data and the index.
    for overtaken_at in 1..3 {
        let store = MemoryStore::default();
        let writer = Archive::with_store(Arc::new(store.clone()));
        append(&writer, "s", "old").unwrap();
        let reader = FaultyStore::new(&store, move |number| {
            if number == overtaken_at {
                replace(&writer, "s", "new").unwrap();
            }
            Ok(())
        });
        assert_eq!(contents(&Archive::with_store(Arc::new(reader))).unwrap()["s"], ["new"]);
    }
}

#[test]
fn a_refused_commit_leaves_nothing() {
    on_each_store(|archive, store| {
        append(archive, "s", "old").unwrap();
        let commit = archive.begin().unwrap();
        stage(&commit, "new").unwrap();
        let refused = commit.finish(None, |_, next| {
            next.streams.clear();
            Err(Error::conflict("taken"))
        });
        assert_eq!(failure(refused).to_string(), "taken");
        assert_eq!(contents(archive).unwrap()["s"], ["old"]);
        assert_eq!(leftovers(archive, store), [""; 0]);
    });
}

#[test]
fn a_removed_segment_cannot_be_listed_again() {
    on_each_store(|archive, _| {
        append(archive, "s", "old").unwrap();
        let stale = archive.snapshot(None).unwrap().stream("s").unwrap().segments.clone();
        replace(archive, "s", "new").unwrap();
        let refused = finish(archive.begin().unwrap(), "s", |segments| segments.extend(stale));
        assert_eq!(failure(refused).kind(), ErrorKind::Conflict);
    });
}

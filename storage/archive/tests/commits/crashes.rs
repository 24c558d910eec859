//! Whichever operation fails, and whatever a power cut then loses, an archive holds the old commit or the new one.

use std::io;
use std::sync::Arc;

use markhive_archive::{Archive, MemoryStore};
use markhive_types::{ErrorKind, Result};

use crate::faulty_store::FaultyStore;
use crate::{Contents, append, contents, leftovers, replace};

fn archive_in(store: &MemoryStore) -> Archive {
    Archive::with_store(Arc::new(store.clone()))
}

fn contents_if_any(store: &MemoryStore) -> Option<Contents> {
    contents(&archive_in(store)).inspect_err(|error| assert_eq!(error.kind(), ErrorKind::NotFound, "{error}")).ok()
}

fn fail_everywhere(history: &[&str], change: fn(&Archive) -> Result<()>) {
    let prepared = || {
        let store = MemoryStore::default();
        history.iter().for_each(|text| append(&archive_in(&store), "s", text).unwrap());
        store
    };
    let store = prepared();
    let old = contents_if_any(&store);
    let counter = FaultyStore::new(&store, |_| Ok(()));
    change(&Archive::with_store(Arc::new(counter.clone()))).unwrap();
    let new = contents_if_any(&store);
    assert_ne!(old, new);

    // One failure, as of a full disk, or all from there on, as of a killed process.
    for faults in (0..=counter.operations()).flat_map(|first| [first..first + 1, first..usize::MAX]) {
        let (store, failing) = (prepared(), faults.clone());
        let faulty = FaultyStore::new(&store, move |number| {
            if failing.contains(&number) { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
        });
        let succeeded = change(&Archive::with_store(Arc::new(faulty.clone()))).is_ok();
        for survivor in faulty.after_power_cut().into_iter().chain([store]) {
            let found = contents_if_any(&survivor);
            assert!(found == new || (found == old && !succeeded), "operations {faults:?} left {found:?}");

            let archive = archive_in(&survivor);
            append(&archive, "later", "text").unwrap();
            let mut expected = found.unwrap_or_default();
            expected.insert("later".to_owned(), vec!["text".to_owned()]);
            assert_eq!(contents(&archive).unwrap(), expected);
            assert_eq!(leftovers(&archive, &survivor), [""; 0], "operations {faults:?}");
        }
    }
}

#[test]
fn a_first_commit_is_whole_or_absent() {
    fail_everywhere(&[], |archive| append(archive, "s", "new"));
}

#[test]
fn an_append_is_whole_or_absent() {
    fail_everywhere(&["one"], |archive| append(archive, "s", "new"));
}

#[test]
fn a_replacement_is_whole_or_absent() {
    fail_everywhere(&["one", "two"], |archive| replace(archive, "s", "new"));
}

#[test]
fn a_drop_is_whole_or_absent() {
    fail_everywhere(&["one"], |archive| {
        archive.begin()?.finish(None, |_, next| {
            next.streams.clear();
            Ok(())
        })
    });
}

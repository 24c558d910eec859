use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, fs, io};

use markhive_archive::{Bytes, Lock, MemoryStore, NewFile, Store};
use markhive_engine::{drop_stream, info, verify};
use markhive_types::ErrorKind;

use super::*;

#[test]
fn a_view_outlives_the_replacement_of_its_source() {
    let archive = Archive::in_memory();
    store(&archive, &[ramp(2, 0..11), vec![(3, 0, None)]].concat(), WriteMode::Create);
    create(&archive, "v", definition(LINEAR)).unwrap();
    assert_eq!(means(&open(&archive, "v").unwrap()).unwrap(), [(2, 5.0)].into());
    store(&archive, &ramp(1, 0..12), WriteMode::Replace);
    assert_eq!(means(&open(&archive, "v").unwrap()).unwrap(), [(1, 5.5)].into());
    drop_stream(&archive, "log").unwrap();
    assert!(open(&archive, "v").unwrap_err().to_string().contains("`log`, which is gone"));
    store(&archive, &[(1, 0, None)], WriteMode::Create);
    assert_eq!(open(&archive, "v").unwrap().groups(), 0);
    store(&archive, &ramp(1, 1..4), WriteMode::Append);
    assert_eq!(means(&open(&archive, "v").unwrap()).unwrap(), [(1, 2.0)].into());
}

#[test]
fn bad_definitions_leave_the_archive_as_it_was() {
    let archive = Archive::in_memory();
    store(&archive, &ramp(1, 0..9), WriteMode::Create);
    create(&archive, "v", definition(LINEAR)).unwrap();
    let before = archive.manifest().unwrap();
    let fit = |degree, pieces| definition(ViewModel::Fit { degree, pieces, robust: false });
    for (name, definition, cause) in [
        ("log", definition(LINEAR), "is a stream"),
        ("v", definition(LINEAR), "already exists"),
        ("w", fit(9, Pieces::One), "the limit is 8"),
        ("w", fit(1, Pieces::MaxError(0.0)), "above zero"),
        ("w", fit(1, Pieces::Every(vec!["1h".to_owned()])), "the variable is a number"),
        ("w", ViewDefinition { max_gap: Some("0".to_owned()), ..definition(LINEAR) }, "more than zero"),
        ("w", ViewDefinition { filter: Some("value".to_owned()), ..definition(LINEAR) }, "must be a condition"),
    ] {
        let error = views::create(&archive, name, definition, false, &bind, &Context::default()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!(archive.manifest().unwrap(), before);
}

#[test]
fn damage_is_found_and_a_damaged_view_can_be_dropped() {
    let directory = tempfile::tempdir().unwrap();
    let archive = Archive::at(directory.path());
    store(&archive, &ramp(1, 0..1000), WriteMode::Create);
    create(&archive, "v", definition(LINEAR)).unwrap();
    let described = info(&archive, None).unwrap().pop().unwrap();
    assert_eq!((described.kind, described.entities, described.source.as_deref()), ("view", 1, Some("log")));
    assert_eq!(verify(&archive, Some("v"), &Context::default()).unwrap().bytes, described.bytes);
    let files = archive.manifest().unwrap().entries.remove("view/v").unwrap().files;
    let paths: Vec<_> = files.values().map(|file| directory.path().join(&file.name)).collect();
    for path in &paths {
        let whole = fs::read(path).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for bytes in [&flipped[..], &whole[..whole.len() / 2]] {
            fs::write(path, bytes).unwrap();
            assert_eq!(verify(&archive, None, &Context::default()).unwrap_err().kind(), ErrorKind::Damaged);
            let error = open(&archive, "v").and_then(|view| read(&view, 0, 0, (0..1000).map(f64::from))).unwrap_err();
            assert!(error.to_string().contains("CREATE OR REPLACE MODEL VIEW"), "{error}");
        }
        fs::write(path, whole).unwrap();
    }
    fs::remove_file(&paths[0]).unwrap();
    drop_stream(&archive, "v").unwrap();
    assert!(paths.iter().all(|path| !path.exists()));
    assert_eq!(views::remove(&archive, "v").unwrap_err().kind(), ErrorKind::NotFound);
}

/// A store that can be made read-only.
#[derive(Default)]
struct Sealable {
    inner: MemoryStore,
    is_sealed: AtomicBool,
}

impl Sealable {
    fn writable(&self) -> io::Result<&MemoryStore> {
        if self.is_sealed.load(Ordering::Relaxed) {
            Err(io::ErrorKind::PermissionDenied.into())
        } else {
            Ok(&self.inner)
        }
    }
}

impl fmt::Display for Sealable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("sealable")
    }
}

impl Store for Sealable {
    fn read(&self, name: &str) -> io::Result<Bytes> {
        self.inner.read(name)
    }

    fn create(&self, name: &str) -> io::Result<Box<dyn NewFile>> {
        self.writable()?.create(name)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.writable()?.rename(from, to)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.writable()?.remove(name)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        self.inner.list()
    }

    fn sync_directory(&self) -> io::Result<()> {
        self.inner.sync_directory()
    }

    fn create_directory(&self) -> io::Result<bool> {
        self.inner.create_directory()
    }

    fn remove_directory(&self) -> io::Result<()> {
        self.writable()?.remove_directory()
    }

    fn lock(&self, name: &str) -> io::Result<Lock> {
        self.writable()?.lock(name)
    }

    fn try_lock(&self, name: &str) -> io::Result<Option<Lock>> {
        self.inner.try_lock(name)
    }

    fn scratch(&self) -> io::Result<fs::File> {
        self.writable()?.scratch()
    }
}

#[test]
fn a_view_is_fresh_in_an_archive_that_cannot_be_written() {
    let sealable = Arc::new(Sealable::default());
    let archive = Archive::with_store(sealable.clone());
    store(&archive, &ramp(1, 0..1000), WriteMode::Create);
    create(&archive, "v", definition(LINEAR)).unwrap();
    store(&archive, &ramp(1, 1000..2001), WriteMode::Append);
    sealable.is_sealed.store(true, Ordering::Relaxed);
    let before = archive.manifest().unwrap();
    let view = open(&archive, "v").unwrap();
    assert_eq!(
        read(&view, 0, 0, [5.5, 1500.5].into_iter()).unwrap().iter().flatten().map(|own| own.value).sum::<f64>(),
        1506.0
    );
    assert_eq!(archive.manifest().unwrap(), before);
}

#[test]
fn readers_may_bring_a_view_up_to_date_at_once() {
    let directory = tempfile::tempdir().unwrap();
    let archive = Archive::at(directory.path());
    store(&archive, &ramp(1, 0..1), WriteMode::Create);
    create(&archive, "v", definition(LINEAR)).unwrap();
    for last in (500..4000).step_by(500) {
        store(&archive, &ramp(1, last - 499..last + 1), WriteMode::Append);
        let check = || assert_eq!(means(&open(&archive, "v").unwrap()).unwrap()[&1], last as f64 / 2.0);
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(check))));
    }
    verify(&archive, None, &Context::default()).unwrap();
}

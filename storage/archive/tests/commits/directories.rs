//! What an archive does, and does not do, to the directory that it is given.

use std::fs;
use std::io::Write;

use markhive_archive::{Archive, DirectoryStore};
use markhive_types::ErrorKind;

use crate::{append, contents, failure, leftovers, replace, stage};

#[test]
fn reading_and_abandoned_writing_leave_no_directory() {
    let parent = tempfile::tempdir().unwrap();
    let path = parent.path().join("archive");
    let archive = Archive::at(&path);
    assert_eq!(failure(archive.snapshot(None)).kind(), ErrorKind::NotFound);
    assert!(!path.exists());

    let commit = archive.begin().unwrap();
    stage(&commit, "text").unwrap();
    let mut spill = commit.scratch().file().unwrap();
    spill.write_all(b"spilled").unwrap();
    drop(commit);
    assert!(!path.exists());

    fs::create_dir(&path).unwrap();
    drop(archive.begin().unwrap());
    assert_eq!(fs::read_dir(&path).unwrap().count(), 0);
}

#[test]
fn a_directory_of_other_files_is_refused_and_so_is_a_file() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("thesis.tex");
    fs::write(&file, "draft").unwrap();
    assert!(failure(Archive::at(&directory).begin()).to_string().contains("other files: `thesis.tex`"));
    assert!(failure(Archive::at(&file).begin()).to_string().contains("is not a directory"));
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[test]
fn clean_up_takes_a_dead_writers_files_and_no_one_elses() {
    let directory = tempfile::tempdir().unwrap();
    let archive = Archive::at(&directory);
    let touch = |name: &str| fs::write(directory.path().join(name), "").unwrap();
    ["0123456789abcdef.lease", "0123456789abcdef-0.data"].into_iter().for_each(touch);
    append(&archive, "s", "old").unwrap();

    let others = ["0123456789abcdef-0.data.bak", "2024-01.csv", "flat.lease"];
    others.into_iter().for_each(touch);
    replace(&archive, "s", "new").unwrap();
    let mut left = leftovers(&archive, &DirectoryStore::new(&directory));
    left.sort();
    assert_eq!(left, others);
    assert_eq!(contents(&archive).unwrap()["s"], ["new"]);
}

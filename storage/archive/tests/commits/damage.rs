//! Damage is an error for whoever reads it, and for no one else.

use std::fs;

use markhive_archive::Archive;
use markhive_types::ErrorKind;
use tempfile::TempDir;

use crate::{append, contents, failure, replace, texts};

fn filled() -> (TempDir, Archive) {
    let directory = tempfile::tempdir().unwrap();
    let archive = Archive::at(&directory);
    append(&archive, "sleep", "nights").unwrap();
    append(&archive, "rooms", "days").unwrap();
    (directory, archive)
}

#[test]
fn every_damaged_byte_of_the_manifest_is_an_error() {
    let (directory, archive) = filled();
    let path = directory.path().join("manifest");
    let whole = fs::read(&path).unwrap();
    for position in 0..whole.len() {
        let flipped = [0x01, 0x20, 0x80].map(|bit| {
            let mut bytes = whole.clone();
            bytes[position] ^= bit;
            bytes
        });
        for bytes in flipped.into_iter().chain([whole[..position].to_vec()]) {
            // A damaged version can only be taken at its word.
            if bytes.starts_with(b"markhive-archive 5") {
                continue;
            }
            fs::remove_file(&path).unwrap();
            fs::write(&path, bytes).unwrap();
            assert_eq!(failure(archive.snapshot(None)).kind(), ErrorKind::Damaged, "byte {position}");
            assert_eq!(failure(archive.begin()).kind(), ErrorKind::Damaged, "byte {position}");
        }
    }
}

#[test]
fn a_newer_format_names_both_versions() {
    let (directory, archive) = filled();
    fs::write(directory.path().join("manifest"), "markhive-archive 7 anything\n").unwrap();
    let message = failure(archive.snapshot(None)).to_string();
    assert!(message.ends_with("has format version 7, but this markhive reads 4; upgrade markhive"), "{message}");
}

#[test]
fn a_manifest_cannot_name_a_file_elsewhere() {
    let (directory, archive) = filled();
    let json =
        r#"{"streams":{"s":{"id":"","details":0,"segments":[{"data":{"name":"../x","bytes":1},"derived":{}}]}}}"#;
    let manifest = format!("markhive-archive 1 {:08x}\n{json}", crc32fast::hash(json.as_bytes()));
    fs::write(directory.path().join("manifest"), manifest).unwrap();
    assert_eq!(failure(archive.snapshot(None)).kind(), ErrorKind::Damaged);
}

#[test]
fn a_short_or_missing_file_spoils_only_its_stream_which_can_be_replaced() {
    for (remains, complaint) in [(Some("nig"), "has 3 bytes instead of 6"), (Some(""), "0 bytes"), (None, "is missing")]
    {
        let (directory, archive) = filled();
        let name = archive.snapshot(None).unwrap().stream("sleep").unwrap().segments[0].data.name.clone();
        let path = directory.path().join(&name);
        fs::remove_file(&path).unwrap();
        remains.iter().for_each(|text| fs::write(&path, text).unwrap());

        let snapshot = archive.snapshot(None).unwrap();
        let error = failure(texts(&snapshot, "sleep"));
        assert_eq!(error.kind(), ErrorKind::Damaged);
        assert!(error.to_string().contains(&name) && error.to_string().contains(complaint), "{error}");
        assert_eq!(texts(&snapshot, "rooms").unwrap(), ["days"]);
        replace(&archive, "sleep", "again").unwrap();
        assert_eq!(contents(&archive).unwrap()["sleep"], ["again"]);
    }
}

#[test]
fn a_lost_manifest_is_not_papered_over() {
    let (directory, archive) = filled();
    let begun = archive.begin().unwrap();
    let path = directory.path().join("manifest");
    let backup = fs::read(&path).unwrap();
    fs::remove_file(&path).unwrap();
    let finished = begun.finish(None, |_, _| Ok(()));
    for error in [failure(finished), failure(archive.begin()), failure(archive.snapshot(None))] {
        assert!(error.to_string().contains("its manifest is missing"), "{error}");
    }
    fs::write(&path, backup).unwrap();
    assert_eq!(contents(&archive).unwrap()["sleep"], ["nights"]);
}

#[test]
fn a_misspelt_stream_gets_a_suggestion() {
    let (_directory, archive) = filled();
    let error = failure(archive.snapshot(Some("slep")).unwrap().stream("slep"));
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert!(error.to_string().ends_with("has no stream `slep`; did you mean `sleep`?"), "{error}");
}

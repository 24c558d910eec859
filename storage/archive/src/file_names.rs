//! What an archive's files are called.
//!
//! A writer has a random id of 16 hex digits. It locks `ID.lease` while it works, and stages `ID-N.EXTENSION`.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

pub const MANIFEST: &str = "manifest";
pub const COMMIT_LOCK: &str = "commit.lock";

const ID_DIGITS: usize = 16;
const ATTEMPT_FILE_DIGITS: usize = 10;
const LEASE_SUFFIX: &str = ".lease";

pub fn random_id() -> String {
    format!("{:0ID_DIGITS$x}", random())
}

pub fn random() -> u64 {
    // A forked child inherits its parent's keys, so the process is hashed too.
    RandomState::new().hash_one((SystemTime::now(), std::process::id()))
}

pub fn lease(writer: &str) -> String {
    format!("{writer}{LEASE_SUFFIX}")
}

pub fn staged(writer: &str, number: u64, extension: &str) -> String {
    format!("{writer}-{number}.{extension}")
}

/// What leads the numbers of the files that one attempt stages under a borrowed lease. No two attempts share it.
pub fn random_attempt() -> String {
    format!("{:020}", random())
}

pub fn staged_in(writer: &str, attempt: &str, number: u64, extension: &str) -> String {
    format!("{writer}-{attempt}{number:0ATTEMPT_FILE_DIGITS$}.{extension}")
}

/// The attempt that staged this file, which is empty if its writer did so itself.
pub fn attempt(name: &str) -> &str {
    let number = name.split(['-', '.']).nth(1).unwrap_or_default();
    number.get(..number.len().saturating_sub(ATTEMPT_FILE_DIGITS)).unwrap_or_default()
}

/// The writer whose lease this is, if it is one.
pub fn lease_holder(name: &str) -> Option<&str> {
    name.strip_suffix(LEASE_SUFFIX).filter(|writer| is_id(writer))
}

/// The writer that staged this file, if one did.
pub fn stager(name: &str) -> Option<&str> {
    let (writer, rest) = name.split_once('-')?;
    let (number, extension) = rest.split_once('.')?;
    let made_of = |text: &str, allowed: fn(&u8) -> bool| !text.is_empty() && text.as_bytes().iter().all(allowed);
    let fits = is_id(writer) && made_of(number, u8::is_ascii_digit) && made_of(extension, u8::is_ascii_alphanumeric);
    fits.then_some(writer)
}

/// Whether the file shows that its directory is used for something else. Systems add hidden files unasked.
pub fn is_foreign(name: &str) -> bool {
    let ours = [MANIFEST, COMMIT_LOCK].contains(&name) || lease_holder(name).or(stager(name)).is_some();
    !ours && !name.starts_with('.') && name != "lost+found"
}

pub fn is_id(text: &str) -> bool {
    text.len() == ID_DIGITS && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

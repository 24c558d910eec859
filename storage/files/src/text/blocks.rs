//! Cuts text into blocks of whole records, which can then be split on any thread.

use std::io::Read;

use markhive_types::{Error, Result};

use crate::source::Bytes;

const BLOCK_BYTES: usize = 512 << 10;

pub struct Block {
    pub text: Vec<u8>,
    pub first_line: u64,
    /// The last block ends with a line end, even if the file does not.
    pub is_last: bool,
}

pub struct Blocks {
    file: String,
    rest: Option<Bytes>,
    /// What has been read from `rest`, and not handed on.
    held: Vec<u8>,
    line: u64,
}

impl Blocks {
    pub fn new(start: Vec<u8>, rest: Bytes, file: &str) -> Self {
        Self { file: file.to_owned(), rest: Some(rest), held: start, line: 1 }
    }

    /// `last_end` finds where the last whole record of some text ends. It is given more until it finds one, or fails.
    pub fn next(&mut self, mut last_end: impl FnMut(&[u8]) -> Result<Option<usize>>) -> Result<Option<Block>> {
        let Some(mut rest) = self.rest.take() else { return Ok(None) };
        let (mut text, first_line, mut wanted) = (std::mem::take(&mut self.held), self.line, BLOCK_BYTES);
        loop {
            let missing = wanted.saturating_sub(text.len());
            text.reserve_exact(missing + 1);
            if rest.by_ref().take(missing as u64).read_to_end(&mut text)? < missing {
                if text.last() != Some(&b'\n') {
                    text.push(b'\n');
                }
                return Ok(Some(Block { text, first_line, is_last: true }));
            }
            // A byte is held back, so that the last record is always in the last block.
            if let Some(end) = last_end(&text[..wanted - 1]).map_err(|error: Error| error.at(&self.file, first_line))? {
                self.held = text.split_off(end);
                self.line += count_lines(&text);
                self.rest = Some(rest);
                return Ok(Some(Block { text, first_line, is_last: false }));
            }
            wanted += wanted / 2;
        }
    }
}

pub fn count_lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

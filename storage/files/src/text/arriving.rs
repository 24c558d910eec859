//! Text that is still being written, and so is cut wherever its last whole row ends.

use std::io::{Cursor, Read};
use std::sync::Arc;

use markhive_types::Result;
use markhive_types::limits::LINE_BYTES;
use memchr::{memchr, memrchr};

use super::blocks::Block;
use super::cells::Cells;
use super::line_ends::{LineEnds, ends_lines_with_cr};
use super::{as_utf8, delimited, json, too_long};
use crate::reader::Key;
use crate::source::Bytes;

/// All that it takes to split any lines of a file.
pub enum LineReader {
    Delimited(delimited::Rules),
    Json { path: Arc<[String]>, keys: Arc<[Key]> },
}

impl LineReader {
    /// Where the last whole row ends, if one does.
    pub fn last_end(&self, text: &[u8]) -> Result<Option<usize>> {
        match self {
            Self::Delimited(rules) => rules.block_end(text),
            Self::Json { .. } => match memrchr(b'\n', text) {
                None if text.len() > LINE_BYTES => Err(too_long()),
                end => Ok(end.map(|end| end + 1)),
            },
        }
    }

    pub fn split(&self, block: Block) -> Result<Cells> {
        match self {
            Self::Delimited(rules) => Ok(rules.split(block)),
            Self::Json { path, keys } => json::split_lines(block, path, keys),
        }
    }
}

/// Makes text UTF-8 with LF at its line ends. It waits only for the first line.
pub fn decode_arriving(bytes: Bytes) -> Result<Bytes> {
    let (mut rest, mut start, mut buffer) = (as_utf8(bytes), Vec::new(), [0; 4096]);
    // A CR that ends what has come may be half of a CRLF.
    let shows_cr = |text: &[u8]| ends_lines_with_cr(text.trim_ascii_end());
    while memchr(b'\n', &start).is_none() && !shows_cr(&start) && start.len() < 1 << 16 {
        match rest.read(&mut buffer)? {
            0 => {
                // A terminal would wait for a second end of input.
                rest = Box::new(std::io::empty());
                break;
            }
            read => start.extend_from_slice(&buffer[..read]),
        }
    }
    let has_cr = ends_lines_with_cr(&start);
    let text = Cursor::new(start).chain(rest);
    Ok(if has_cr { Box::new(LineEnds::new(text)) } else { Box::new(text) })
}

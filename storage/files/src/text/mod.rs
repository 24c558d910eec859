//! Text files. Their start is read twice: as a sample that settles the layout, and then with the rest.

mod arriving;
mod blocks;
pub mod cells;
mod delimited;
mod json;
mod layout;
mod line_ends;
mod rows;
mod separator;
mod split;

use std::io::{Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use markhive_types::limits::LINE_BYTES;
use markhive_types::{Error, Result};
use memchr::{memchr, memrchr};

use crate::reader::Opened;
use crate::source::Bytes;
pub use arriving::{LineReader, decode_arriving};
use blocks::Blocks;
pub use blocks::{Block, count_lines};
pub use json::{Form, JsonOptions};
use line_ends::{LineEnds, ends_lines_with_cr};

const SAMPLE_BYTES: u64 = 1 << 20;

pub fn open(bytes: Bytes, file: &str, options: &JsonOptions) -> Result<Opened> {
    let mut rest = as_utf8(bytes);
    let mut start = Vec::new();
    let mut has_more = read_more(&mut rest, &mut start)?;
    if ends_lines_with_cr(&start) {
        rest = Box::new(LineEnds::new(Cursor::new(std::mem::take(&mut start)).chain(rest)));
        has_more = read_more(&mut rest, &mut start)?;
    }
    let first_line = &start[..memchr(b'\n', &start).unwrap_or(start.len())];
    if first_line.contains(&0) || start.contains(&0) && str::from_utf8(&start).is_err_and(|it| it.error_len().is_some())
    {
        return Err(Error::invalid("this is not UTF-8 text, Parquet, Arrow or .npy").fix("save it as one of those"));
    }
    if let Some(form) = json::Form::of(&start) {
        return json::open(form, Blocks::new(start, rest, file), file, options);
    }
    if options.records.is_some() {
        return Err(Error::invalid("--records is for JSON, and this is not").fix("leave it out"));
    }
    // The sample ends with a whole line, however long that is.
    let mut whole_lines = memrchr(b'\n', &start).map_or(0, |end| end + 1);
    while has_more && start.len() - whole_lines > start.len() / 2 {
        if start.len() - whole_lines > LINE_BYTES {
            return Err(too_long().at(file, count_lines(&start) + 1));
        }
        has_more = read_more(&mut rest, &mut start)?;
        whole_lines = memrchr(b'\n', &start).map_or(0, |end| end + 1);
    }
    if !has_more {
        // A terminal would wait for a second end of input.
        rest = Box::new(std::io::empty());
        start.extend((whole_lines < start.len()).then_some(b'\n'));
        whole_lines = start.len();
    }
    let (dialect, layout) = delimited::layout_of(&start[..whole_lines], file)?;
    Ok(delimited::open(dialect, layout, Blocks::new(start, rest, file)))
}

fn as_utf8(bytes: Bytes) -> Bytes {
    Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}

/// Says whether there may be still more.
fn read_more(rest: &mut Bytes, text: &mut Vec<u8>) -> Result<bool> {
    Ok(rest.take(SAMPLE_BYTES).read_to_end(text)? as u64 == SAMPLE_BYTES)
}

fn not_utf8() -> Error {
    Error::invalid("the text is not UTF-8")
        .fix("save it as UTF-8 (in Excel, \"CSV UTF-8\"), or convert it as in iconv -f cp1252 -t utf-8")
}

fn too_long() -> Error {
    Error::limit(format!("the line is longer than the limit of {} MiB", LINE_BYTES >> 20))
        .fix("put each row on a line of its own, and close every quote")
}

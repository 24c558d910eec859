//! Text files. Their start is read twice: as a sample that settles the layout, and then with the rest.

mod cells;
mod delimited;
mod jsonl;
mod layout;
mod line_ends;
mod records;
mod separator;

use std::io::{BufRead, BufReader, Cursor, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use markhive_types::limits::LINE_BYTES;
use markhive_types::{Error, Result};

use crate::reader::Opened;
use crate::source::Bytes;
use line_ends::LineEnds;

const BUFFER_BYTES: usize = 64 << 10;
const SAMPLE_BYTES: usize = 1 << 20;

pub fn open(bytes: Bytes, file: &str) -> Result<Opened> {
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let mut rest = BufReader::with_capacity(BUFFER_BYTES, LineEnds::new(decoded));
    let sample = read_sample(&mut rest, file)?;
    let whole: Bytes = Box::new(Cursor::new(sample.clone()).chain(rest));
    let mut marks = sample.chars().filter(|mark| !mark.is_whitespace());
    match (marks.next(), marks.next()) {
        (None, _) => Err(empty()),
        (Some('{'), Some('"' | '}')) => jsonl::open(&sample, whole, file),
        (Some('['), Some('{' | '[')) => Err(Error::invalid("this is one JSON array, and not JSON Lines")
            .fix("write one object on each line, as jq -c '.[]' does")),
        _ => delimited::open(&sample, whole, file),
    }
}

/// The first whole lines.
fn read_sample(text: &mut impl BufRead, file: &str) -> Result<String> {
    let (mut sample, mut buffer) = (String::new(), Vec::new());
    for number in 1.. {
        let Some(line) = read_line(text, &mut buffer).map_err(|error| error.at(file, number))? else { break };
        if number == 1 && line.contains('\0') {
            return Err(unknown_format());
        }
        sample.push_str(line);
        if sample.len() >= SAMPLE_BYTES {
            break;
        }
    }
    Ok(sample)
}

/// The next line, with its end.
fn read_line<'a>(text: &mut impl BufRead, buffer: &'a mut Vec<u8>) -> Result<Option<&'a str>> {
    buffer.clear();
    match text.take(LINE_BYTES as u64 + 1).read_until(b'\n', buffer)? {
        0 => Ok(None),
        _ if buffer.last() != Some(&b'\n') => Err(too_long()),
        _ => match str::from_utf8(buffer) {
            Ok(line) => Ok(Some(line)),
            Err(_) if buffer.contains(&0) => Err(unknown_format()),
            Err(_) => Err(not_utf8()),
        },
    }
}

fn empty() -> Error {
    Error::invalid("the file is empty").fix("check the step that wrote it")
}

fn unknown_format() -> Error {
    Error::invalid("this is not UTF-8 text, Parquet, Arrow or .npy").fix("save it as one of those")
}

fn not_utf8() -> Error {
    Error::invalid("the text is not UTF-8")
        .fix("save it as UTF-8 (in Excel, \"CSV UTF-8\"), or convert it as in iconv -f cp1252 -t utf-8")
}

fn too_long() -> Error {
    Error::limit(format!("the line is longer than the limit of {} MiB", LINE_BYTES >> 20))
        .fix("put each row on a line of its own, and close every quote")
}

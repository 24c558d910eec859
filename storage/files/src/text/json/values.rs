//! Finds where a file's outermost JSON values begin and end, without parsing them.

use markhive_types::{Error, Result};
use memchr::{memchr, memchr2, memrchr};

use super::{Form, is_blank_or_comment};
use crate::text::blocks::{Block, Blocks, count_lines};
use crate::text::cells::Span;

/// A block of whole values.
#[derive(Clone)]
pub struct Values {
    pub text: Vec<u8>,
    /// Each value, and its first line.
    pub places: Vec<(Span, u64)>,
}

pub fn cut(
    form: Form,
    mut blocks: Blocks,
    most_bytes: usize,
    file: String,
) -> impl Iterator<Item = Result<Values>> + Send {
    let mut scan = Scan { form, is_in_array: false, spans: Vec::new(), end: 0 };
    let mut next = move || {
        let block = blocks.next(|text| {
            let end =
                if form == Form::Lines { memrchr(b'\n', text).map(|end| end + 1) } else { scan.find_values(text) };
            if end.is_none() && text.len() > most_bytes {
                return Err(Error::limit(format!("a JSON value is longer than the limit of {} MiB", most_bytes >> 20))
                    .fix("put each record on a line of its own, or give --records and a larger --memory"));
            }
            Ok(end)
        })?;
        let Some(Block { text, first_line, is_last }) = block else { return Ok(None) };
        if form == Form::Lines {
            return Ok(Some(Values { places: lines(&text, first_line), text }));
        }
        if is_last {
            scan.find_values(&text);
            if scan.is_in_array || scan.end < text.len() {
                return Err(Error::invalid("the JSON is cut short: a bracket or a quote never closes")
                    .fix("copy or write the file again")
                    .at(&file, first_line + count_lines(&text[..scan.end.min(text.len() - 1)])));
            }
        }
        let (mut line, mut counted) = (first_line, 0);
        let places = scan.spans.drain(..).map(|span| {
            line += count_lines(&text[counted..span.range().start]);
            counted = span.range().start;
            (span, line)
        });
        Ok(Some(Values { places: places.collect(), text }))
    };
    std::iter::from_fn(move || next().transpose())
}

pub fn lines(text: &[u8], first_line: u64) -> Vec<(Span, u64)> {
    let mut start = 0;
    let lines = memchr::memchr_iter(b'\n', text).map(|end| &text[std::mem::replace(&mut start, end + 1)..end]);
    let lines = lines.zip(first_line..).filter(|(line, _)| !is_blank_or_comment(line));
    lines.map(|(line, number)| (Span::of(line.trim_ascii(), text), number)).collect()
}

struct Scan {
    form: Form,
    is_in_array: bool,
    /// The values of the text that was scanned last, and where what is not whole in it begins.
    spans: Vec<Span>,
    end: usize,
}

impl Scan {
    /// Says how much of the text it has dealt with, if any.
    fn find_values(&mut self, text: &[u8]) -> Option<usize> {
        self.end = 0;
        while let Some(&byte) = text.get(self.end) {
            let rest = &text[self.end..];
            let length = match byte {
                b' ' | b'\t' | b'\r' | b'\n' | b',' => Some(1),
                b'[' | b']' if self.form == Form::Array && self.is_in_array == (byte == b']') => {
                    self.is_in_array = byte == b'[';
                    Some(1)
                }
                b'#' | b'/' => memchr(b'\n', rest),
                _ => value_length(rest).inspect(|length| self.spans.push(Span::new(self.end..self.end + length))),
            };
            let Some(length) = length else { break };
            self.end += length;
        }
        (self.end > 0).then_some(self.end)
    }
}

/// None if the value goes on past the text. It need not be valid.
fn value_length(text: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0usize);
    loop {
        match *text.get(at)? {
            b',' | b']' | b'\n' if depth == 0 && at > 0 => return Some(at),
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth <= 1 => return Some(at + 1),
            b'}' | b']' => depth -= 1,
            b'"' => loop {
                at += 1 + memchr2(b'"', b'\\', text.get(at + 1..)?)?;
                if text[at] == b'"' {
                    break;
                }
                at += 1;
            },
            _ => {}
        }
        at += 1;
    }
}

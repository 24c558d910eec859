//! Lines that end with CR alone, as old Macs and some instruments write them.

use std::io::{self, Read};

/// Whether the first line does. In other files a CR is white space, or part of a quoted cell.
pub fn ends_lines_with_cr(text: &[u8]) -> bool {
    memchr::memchr2(b'\r', b'\n', text)
        .is_some_and(|end| text[end..].iter().find(|&&byte| byte != b'\r') != Some(&b'\n'))
}

/// Turns CR and CRLF into LF, and ends the last line.
pub struct LineEnds<R> {
    inner: R,
    /// The last byte that `inner` gave.
    last: u8,
}

impl<R> LineEnds<R> {
    pub fn new(inner: R) -> Self {
        Self { inner, last: b'\n' }
    }

    /// Rewrites the bytes in place, and says how many are left.
    fn rewrite(&mut self, bytes: &mut [u8]) -> usize {
        if self.last != b'\r' && !bytes.contains(&b'\r') {
            self.last = bytes[bytes.len() - 1];
            return bytes.len();
        }
        let mut kept = 0;
        for position in 0..bytes.len() {
            let byte = bytes[position];
            bytes[kept] = if byte == b'\r' { b'\n' } else { byte };
            kept += usize::from((self.last, byte) != (b'\r', b'\n'));
            self.last = byte;
        }
        kept
    }
}

impl<R: Read> Read for LineEnds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.inner.read(buffer)?;
            if read == 0 {
                if buffer.is_empty() || matches!(self.last, b'\n' | b'\r') {
                    return Ok(0);
                }
                (buffer[0], self.last) = (b'\n', b'\n');
                return Ok(1);
            }
            let kept = self.rewrite(&mut buffer[..read]);
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_end_may_be_split_between_reads() {
        let text = b"a\r\nb\rc\n\r\n\rd";
        for cut in 0..text.len() {
            let mut lines = String::new();
            LineEnds::new(text[..cut].chain(&text[cut..])).read_to_string(&mut lines).unwrap();
            assert_eq!(lines, "a\nb\nc\n\n\nd\n", "cut at {cut}");
        }
    }
}

//! A file's bytes, decompressed, and what their first few say that they are.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use markhive_types::{Error, FileBytes, Result};

pub type Bytes = Box<dyn Read + Send>;

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Parquet,
    ArrowFile,
    ArrowStream,
    Npy,
}

pub struct Source {
    /// The first bytes, which have been taken from `rest`.
    magic: Vec<u8>,
    rest: Bytes,
    /// The same bytes, where they lie in an ordinary file.
    file: Option<File>,
}

impl Source {
    /// `held` takes the place of the path.
    pub fn open(path: &Path, held: Option<FileBytes>) -> Result<Self> {
        let source = if let Some(bytes) = held {
            Self::peek(Box::new(Cursor::new(bytes)), None)?
        } else if path == Path::new("-") {
            Self::peek(Box::new(io::stdin()), None)?
        } else {
            let file = File::open(path)?;
            let metadata = file.metadata()?;
            if metadata.is_dir() {
                return Err(Error::invalid("this is a directory").fix("name the files in it"));
            }
            let seekable = metadata.is_file().then(|| file.try_clone()).transpose()?;
            Self::peek(Box::new(file), seekable)?
        };
        source.unpacked()
    }

    /// For bytes that are still arriving. It waits for no more of them than the first read gives, if those are text.
    pub fn arriving(mut rest: Bytes) -> Result<Self> {
        let mut magic = vec![0; 8];
        let read = rest.read(&mut magic)?;
        magic.truncate(read);
        if magic.iter().any(|byte| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace()) {
            rest.by_ref().take(8 - read as u64).read_to_end(&mut magic)?;
        }
        Self { magic, rest, file: None }.unpacked()
    }

    fn unpacked(self) -> Result<Self> {
        match self.magic[..] {
            [0x1f, 0x8b, ..] => Self::peek(Box::new(Unpacked(MultiGzDecoder::new(self.into_bytes()))), None),
            // The second is a skippable frame, with which pzstd begins.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Self::peek(Box::new(Unpacked(zstd::Decoder::new(self.into_bytes())?)), None)
            }
            _ => Ok(self),
        }
    }

    fn peek(mut rest: Bytes, file: Option<File>) -> Result<Self> {
        let mut magic = Vec::new();
        rest.by_ref().take(8).read_to_end(&mut magic)?;
        Ok(Self { magic, rest, file })
    }

    pub fn kind(&self) -> Result<Kind> {
        match self.magic[..] {
            // A header may begin with `PAR1` too, but does not go on with a control character.
            [b'P', b'A', b'R', b'1', next, ..] if next < b' ' && !next.is_ascii_whitespace() => Ok(Kind::Parquet),
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, 0] => Ok(Kind::ArrowFile),
            [0xff, 0xff, 0xff, 0xff, ..] => Ok(Kind::ArrowStream),
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Ok(Kind::Npy),
            [b'P', b'K', 3, 4, ..] => Err(Error::invalid("this is a zip archive, as .xlsx and .npz files are")
                .fix("unzip it, or save the table as CSV")),
            [0xfd, b'7', b'z', b'X', b'Z', ..] | [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => {
                Err(Error::invalid("only gzip and zstd compression can be read").fix("decompress the file first"))
            }
            _ => Ok(Kind::Text),
        }
    }

    pub fn into_bytes(self) -> Bytes {
        Box::new(Cursor::new(self.magic).chain(self.rest))
    }

    /// For formats that are not read in order. A pipe is copied to a temporary file.
    pub fn into_file(mut self) -> Result<File> {
        let mut file = match self.file.take() {
            Some(file) => file,
            None => {
                let mut copy = tempfile::tempfile()
                    .map_err(|error| Error::from(error).fix("set TMPDIR to a directory that can hold a copy"))?;
                io::copy(&mut self.into_bytes(), &mut copy)?;
                copy
            }
        };
        file.rewind()?;
        Ok(file)
    }
}

/// Says that a decompressor's errors are the file's fault.
struct Unpacked<R>(R);

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.raw_os_error() {
            Some(_) => error,
            None => io::Error::other(
                Error::invalid(format!("the compressed data is damaged or cut short ({error})"))
                    .fix("copy or write the file again"),
            ),
        })
    }
}

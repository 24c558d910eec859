//! NumPy's `.npy` arrays of numbers, with a row for each step.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;

use arrow::array::{ArrayData, ArrayRef, make_array};
use arrow::buffer::Buffer;
use arrow::datatypes::DataType;
use markhive_types::{Error, Result};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::{damaged, decode};
use crate::reader::{Chunk, Opened, Piece, Pieces, Reader, check_width};

const FORMAT: &str = "NumPy";
/// Far more than the header of an array of numbers takes.
const HEADER_BYTES: u64 = 4096;
/// The magic, the version and the header's length, any byte of which may look like text.
const PREFIX_BYTES: usize = 10;
/// The most that is read at once from an array stored by rows.
const CHUNK_BYTES: usize = 4 << 20;

struct Npy {
    file: File,
    data_start: u64,
    rows: u64,
    columns: usize,
    order: Order,
    kind: DataType,
    item_bytes: usize,
    swapped: bool,
}

pub fn open(mut file: File) -> Result<Opened> {
    let (header, data_start) = read_header(&mut file)?;
    let DType::Plain(item) = header.dtype() else { return Err(not_numbers()) };
    let kind = arrow_type(item.type_char(), item.size_field()).ok_or_else(not_numbers)?;
    let (rows, columns) = rows_and_columns(header.shape())?;
    check_width(usize::try_from(columns).unwrap_or(usize::MAX))?;
    let stored = file.metadata()?.len() - data_start;
    if rows.checked_mul(columns * item.size_field()) != Some(stored) {
        return Err(damaged(FORMAT, format!("{stored} bytes are not an array of {rows} by {columns}")));
    }
    let (columns, item_bytes) = (columns as usize, item.size_field() as usize);
    let swapped = item.endianness() != Endianness::of_machine();
    let npy = Npy { file, data_start, rows, columns, order: header.order(), kind, item_bytes, swapped };
    Ok(Opened { has_header: false, rows: Some(rows), ..Opened::new(vec![String::new(); columns], npy) })
}

/// The header, and where it ends.
fn read_header(file: &mut File) -> Result<(NpyHeader, u64)> {
    let mut start = Vec::new();
    file.take(HEADER_BYTES).read_to_end(&mut start)?;
    let text = start.iter().skip(PREFIX_BYTES).take_while(|&&byte| byte != b'\n');
    // Only records nest brackets, and the parser takes exponential time over deep ones.
    if text.clone().filter(|byte| b"([{".contains(byte)).count() > 2 {
        return Err(not_numbers());
    }
    start.truncate(PREFIX_BYTES + text.count() + 1);
    let mut unread = &start[..];
    let header = decode(FORMAT, || NpyHeader::from_reader(&mut unread))?;
    Ok((header, (start.len() - unread.len()) as u64))
}

fn not_numbers() -> Error {
    Error::invalid("the array does not hold plain numbers").fix("save it with numpy.save(path, array.astype(float))")
}

fn arrow_type(letter: TypeChar, bytes: u64) -> Option<DataType> {
    Some(match (letter, bytes) {
        (TypeChar::Float, 2) => DataType::Float16,
        (TypeChar::Float, 4) => DataType::Float32,
        (TypeChar::Float, 8) => DataType::Float64,
        (TypeChar::Int, 1) => DataType::Int8,
        (TypeChar::Int, 2) => DataType::Int16,
        (TypeChar::Int, 4) => DataType::Int32,
        (TypeChar::Int, 8) => DataType::Int64,
        (TypeChar::Uint | TypeChar::Bool, 1) => DataType::UInt8,
        (TypeChar::Uint, 2) => DataType::UInt16,
        (TypeChar::Uint, 4) => DataType::UInt32,
        (TypeChar::Uint, 8) => DataType::UInt64,
        _ => return None,
    })
}

fn rows_and_columns(shape: &[u64]) -> Result<(u64, u64)> {
    match *shape {
        [rows] => Ok((rows, 1)),
        // A network's output often keeps the axis of a batch of one.
        [rows, columns] | [1, rows, columns] | [rows, 1, columns] if columns > 0 => Ok((rows, columns)),
        _ => Err(Error::invalid(format!("the array's shape is {shape:?}"))
            .fix("save each sequence in a file of its own, with a row for each step")),
    }
}

impl Npy {
    fn read_items(&mut self, first: u64, items: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; items * self.item_bytes];
        self.file.seek(SeekFrom::Start(self.data_start + first * self.item_bytes as u64))?;
        self.file.read_exact(&mut bytes)?;
        if self.swapped {
            bytes.chunks_exact_mut(self.item_bytes).for_each(<[u8]>::reverse);
        }
        Ok(bytes)
    }

    fn array(&self, bytes: &[u8]) -> Result<ArrayRef> {
        let data = ArrayData::builder(self.kind.clone()).len(bytes.len() / self.item_bytes);
        data.add_buffer(Buffer::from_slice_ref(bytes)).build().map(make_array).map_err(|error| damaged(FORMAT, error))
    }

    fn chunk(&mut self, range: Range<u64>, wanted: &[usize]) -> Result<Chunk> {
        let rows = (range.end - range.start) as usize;
        let mut arrays = Vec::with_capacity(wanted.len());
        if self.order == Order::Fortran {
            for &column in wanted {
                let bytes = self.read_items(column as u64 * self.rows + range.start, rows)?;
                arrays.push(self.array(&bytes)?);
            }
        } else {
            let all = self.read_items(range.start * self.columns as u64, rows * self.columns)?;
            for &column in wanted {
                let mut bytes = Vec::with_capacity(rows * self.item_bytes);
                let items = all.chunks_exact(self.item_bytes).skip(column).step_by(self.columns);
                items.for_each(|item| bytes.extend_from_slice(item));
                arrays.push(self.array(&bytes)?);
            }
        }
        Ok(Chunk { rows, arrays, lines: None })
    }
}

impl Reader for Npy {
    fn read(mut self: Box<Self>, wanted: Vec<usize>, most_rows: usize) -> Pieces {
        let (rows, step) = (self.rows, most_rows.min(CHUNK_BYTES / (self.columns * self.item_bytes)));
        Box::new(
            (0..rows)
                .step_by(step)
                .map(move |first| self.chunk(first..rows.min(first + step as u64), &wanted).map(Piece::Decoded)),
        )
    }
}

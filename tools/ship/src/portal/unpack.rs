//! Decodes what a node sends, which may be anything.
//!
//! Arrow's own reader believes the lengths in a stream, and would unpack its dictionaries and compressed buffers
//! without a bound. So each message is checked before Arrow sees it, and the rows take no more room than their bytes.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::io::Read;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::buffer::Buffer;
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Field, Schema, Time64NanosecondType, TimeUnit,
    validate_decimal_precision_and_scale,
};
use arrow::ipc;
use markhive::{Error, Result, parse_zone};

use crate::protocol::{MOST_UNPACKED_BYTES, TIME_KEY};

pub const MOST_COLUMNS: usize = 1000;
const MOST_ROWS: usize = 1 << 20;
/// Nulls and booleans take few bytes or none.
const MOST_CELLS: usize = 16 << 20;
const MOST_HEADER_BYTES: usize = 256 << 10;
const MOST_NAME_BYTES: usize = 1024;
const MOST_METADATA: usize = 16;
/// Comes before each message's length.
const MARKER: [u8; 4] = [0xff; 4];

pub struct Unpacked {
    /// Every column is nullable, so that two nodes' rows of one query have one schema.
    pub rows: RecordBatch,
    pub time: Option<usize>,
    pub bytes: usize,
}

/// The reverse of [`pack`](crate::protocol::pack).
pub fn unpack(packed: &[u8]) -> Result<Unpacked> {
    let bytes = Buffer::from_vec(decompress(packed)?);
    let (header, rest) = split_message(&bytes)?;
    let (schema, time) = read_schema(&header)?;
    let (header, body) = split_message(&rest)?;
    let rows = read_rows(&header, &body, schema)?;
    rows.columns()
        .iter()
        .zip(rows.schema_ref().fields())
        .try_for_each(|(values, field)| check_values(values, field))?;
    Ok(Unpacked { rows, time, bytes: bytes.len() })
}

fn malformed(cause: impl Display) -> Error {
    Error::invalid(format!("the body is not one batch of Arrow in zstd: {:.200}", cause.to_string()))
}

fn decompress(packed: &[u8]) -> Result<Vec<u8>> {
    let mut decoder = zstd::Decoder::with_buffer(packed).map_err(malformed)?;
    decoder.window_log_max(MOST_UNPACKED_BYTES.ilog2()).map_err(malformed)?;
    let mut bytes = Vec::new();
    decoder.take(MOST_UNPACKED_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(malformed)?;
    if bytes.len() > MOST_UNPACKED_BYTES {
        return Err(Error::limit(format!("the body unpacks to more than {} MiB", MOST_UNPACKED_BYTES >> 20)));
    }
    Ok(bytes)
}

/// The next message's header, and all that follows it.
fn split_message(bytes: &Buffer) -> Result<(Buffer, Buffer)> {
    let length = bytes.strip_prefix(&MARKER).and_then(<[u8]>::first_chunk).map(|length| u32::from_le_bytes(*length));
    match length.map(|length| length as usize) {
        Some(length @ 1..=MOST_HEADER_BYTES) if 8 + length <= bytes.len() => {
            Ok((bytes.slice_with_length(8, length), bytes.slice(8 + length)))
        }
        _ => Err(malformed("a message is missing, cut short or too long")),
    }
}

fn read_schema(header: &[u8]) -> Result<(Schema, Option<usize>)> {
    let message = ipc::root_as_message(header).map_err(malformed)?;
    let encoded = message.header_as_schema().ok_or_else(|| malformed("it has no schema"))?;
    let fields = encoded.fields().ok_or_else(|| malformed("it has no columns"))?;
    if !(1..=MOST_COLUMNS).contains(&fields.len()) {
        return Err(Error::limit(format!("a batch must have from 1 to {MOST_COLUMNS} columns")));
    }
    // Many fields can point at one long text, or at each other.
    for field in fields {
        let name = field.name().unwrap_or_default();
        if field.children().is_some_and(|children| !children.is_empty()) || field.dictionary().is_some() {
            return Err(unshippable(name, "a list, a struct or a dictionary"));
        }
        let zone = field.type_as_timestamp().and_then(|kind| kind.timezone()).unwrap_or_default();
        let notes = field.custom_metadata().map_or(0, |notes| notes.len());
        if name.is_empty() || name.len().max(zone.len()) > MOST_NAME_BYTES || notes > 0 {
            return Err(malformed("a column has no name, too long a one, or metadata"));
        }
    }
    if encoded.custom_metadata().is_some_and(|notes| notes.len() > MOST_METADATA) {
        return Err(malformed("it has too much metadata"));
    }
    let schema = ipc::convert::try_fb_to_schema(encoded).map_err(malformed)?;
    let mut names = HashSet::new();
    for field in schema.fields() {
        if !is_shippable(field.data_type()) {
            return Err(unshippable(field.name(), format_args!("of type {:.60}", field.data_type().to_string())));
        } else if !names.insert(field.name().to_lowercase()) {
            return Err(Error::invalid(format!("two columns are called `{:.60}`", field.name())).fix("rename one"));
        }
    }
    let time = schema.metadata().get(TIME_KEY).map(|name| schema.index_of(name).map_err(malformed)).transpose()?;
    let nullable = schema.fields().iter().map(|field| Field::new(field.name(), field.data_type().clone(), true));
    Ok((Schema::new(nullable.collect::<Vec<_>>()), time))
}

fn unshippable(column: &str, what: impl Display) -> Error {
    Error::invalid(format!("column `{column:.60}` is {what}, which cannot be shipped")).fix("cast it in the query")
}

fn is_shippable(kind: &DataType) -> bool {
    use DataType::*;
    match kind {
        Null | Boolean | Int64 | Float64 | Utf8 | Binary | Date32 | Time64(TimeUnit::Nanosecond) | Duration(_) => true,
        Timestamp(TimeUnit::Nanosecond, Some(zone)) => parse_zone(zone).is_ok_and(|known| known.name() == &**zone),
        &Decimal128(digits, scale) => {
            scale >= 0 && validate_decimal_precision_and_scale::<Decimal128Type>(digits, scale).is_ok()
        }
        _ => false,
    }
}

fn read_rows(header: &[u8], body: &Buffer, schema: Schema) -> Result<RecordBatch> {
    let message = ipc::root_as_message(header).map_err(malformed)?;
    let batch = message.header_as_record_batch().ok_or_else(|| malformed("it has no rows"))?;
    let count = usize::try_from(batch.length()).map_err(malformed)?;
    if count > MOST_ROWS || count * schema.fields().len() > MOST_CELLS {
        return Err(Error::limit(format!("a batch may have at most {MOST_ROWS} rows and {MOST_CELLS} cells")));
    }
    // Only the end of the stream may follow, or rows would be acknowledged and never stored.
    let length = usize::try_from(message.bodyLength()).map_err(malformed)?;
    if body.get(length..).and_then(|rest| rest.strip_prefix(&MARKER)) != Some(&[0; 4]) {
        return Err(malformed("it does not end after the first batch"));
    }
    let mut end = 0;
    let mut is_next = |buffer: &ipc::Buffer| {
        let follows = buffer.offset() >= end && buffer.length() >= 0;
        end = buffer.offset().saturating_add(buffer.length());
        follows && end <= message.bodyLength()
    };
    let is_whole = |node: &ipc::FieldNode| node.length() == batch.length();
    if batch.compression().is_some()
        || !batch.buffers().is_some_and(|buffers| buffers.iter().all(&mut is_next))
        || !batch.nodes().is_some_and(|nodes| nodes.iter().all(is_whole))
    {
        return Err(malformed("its buffers are compressed, overlap or do not fit"));
    }
    let version = message.version();
    let read = || ipc::reader::read_record_batch(body, batch, Arc::new(schema), &HashMap::new(), None, &version);
    // Arrow asserts some of what it could have refused.
    catch_unwind(AssertUnwindSafe(read)).map_err(|_| malformed("a buffer is too short"))?.map_err(malformed)
}

/// A value that cannot be printed would spoil every query that reads it.
fn check_values(values: &ArrayRef, field: &Field) -> Result<()> {
    const DAY: i64 = 86_400_000_000_000;
    /// A little past the year 9999.
    const DAYS: u32 = 3_000_000;
    let fits = match *field.data_type() {
        DataType::Date32 => values.as_primitive::<Date32Type>().iter().flatten().all(|day| day.unsigned_abs() < DAYS),
        DataType::Time64(_) => {
            values.as_primitive::<Time64NanosecondType>().iter().flatten().all(|time| (0..DAY).contains(&time))
        }
        DataType::Decimal128(digits, _) => {
            values.as_primitive::<Decimal128Type>().validate_decimal_precision(digits).is_ok()
        }
        _ => true,
    };
    fits.then_some(()).ok_or_else(|| Error::invalid(format!("column `{:.60}` has a value out of range", field.name())))
}

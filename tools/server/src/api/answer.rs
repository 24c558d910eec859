//! A job's rows as a response. It is made whole before it is sent, so that a late failure still gets its status.

use std::collections::HashMap;
use std::io::{self, Write};
use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use axum::http::header;
use axum::response::{IntoResponse, Response};
use markhive::arrow::array::RecordBatch;
use markhive::arrow::datatypes::{DataType, Schema};
use markhive::arrow::ipc::writer::StreamWriter;
use markhive::{Context, Error, Explanation, Format, Observer, Result, Rows, suggestion};
use serde_json::json;

use super::keys::Keys;

const TRUNCATED: &str = "markhive-truncated";

#[derive(Clone, Copy, Default)]
enum Encoding {
    #[default]
    Json,
    Arrow,
    Csv,
    Parquet,
}

impl FromStr for Encoding {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const NAMES: [&str; 4] = ["json", "arrow", "csv", "parquet"];
        let found = NAMES.iter().position(|name| name.eq_ignore_ascii_case(text));
        found.map(|at| [Self::Json, Self::Arrow, Self::Csv, Self::Parquet][at]).ok_or_else(|| suggestion(text, NAMES))
    }
}

#[derive(Default)]
struct Notices(Mutex<Vec<String>>);

impl Observer for Notices {
    fn notice(&self, message: &str) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(message.to_owned());
    }
}

pub struct Answer {
    encoding: Encoding,
    limit: usize,
    notices: Arc<Notices>,
    began: Instant,
}

impl Answer {
    /// Gives the context in which the job must run.
    pub fn begin(keys: &mut Keys, context: Context) -> Result<(Self, Context)> {
        let (encoding, limit) = (keys.or_default("format")?, keys.one("limit")?.unwrap_or(usize::MAX));
        let notices = Arc::<Notices>::default();
        Ok((Self { encoding, limit, notices: notices.clone(), began: Instant::now() }, context.with_observer(notices)))
    }

    pub fn give(self, rows: Rows, plan: Option<Explanation>, context: &Context) -> Result<Response> {
        let (schema, mut body) = (rows.schema(), Body { bytes: Vec::new(), context });
        let mut rows = Limited { rows, left: self.limit, is_truncated: false };
        let notices = || json!(*self.notices.0.lock().unwrap_or_else(PoisonError::into_inner));
        let plan = || plan.as_ref().map(ToString::to_string);
        let kind = match self.encoding {
            Encoding::Json => {
                let columns =
                    schema.fields().iter().map(|it| json!({ "name": it.name(), "type": kind_of(it.data_type()) }));
                write!(body, "{{\"columns\":{},\"rows\":", json!(columns.collect::<Vec<_>>()))?;
                markhive::write_json_arrays(&mut rows, &mut body)?;
                let (truncated, seconds) = (rows.is_truncated, self.began.elapsed().as_secs_f64());
                let rest = json!({ "truncated": truncated, "notices": notices(), "plan": plan(), "seconds": seconds });
                write!(body, ",{}", &rest.to_string()[1..])?;
                "application/json"
            }
            Encoding::Arrow => {
                // The schema comes first, but its notices and plan are known only after the last row.
                let mut stream = StreamWriter::try_new(&mut body, &schema).map_err(unwrapped)?;
                let schema_bytes = stream.get_ref().bytes.len();
                rows.try_for_each(|batch| stream.write(&batch?).map_err(unwrapped))?;
                stream.finish().map_err(unwrapped)?;
                let mut metadata = HashMap::from([("notices".to_owned(), notices().to_string())]);
                metadata.extend(plan().map(|plan| ("plan".to_owned(), plan)));
                let schema = Schema::clone(&schema).with_metadata(metadata);
                let head = StreamWriter::try_new(Vec::new(), &schema).map_err(unwrapped)?;
                body.bytes.splice(..schema_bytes, head.get_ref().iter().copied());
                "application/vnd.apache.arrow.stream"
            }
            Encoding::Csv => {
                markhive::write_for_spreadsheets(&mut rows, &schema, &mut body).map(|_| "text/csv; charset=utf-8")?
            }
            Encoding::Parquet => markhive::write(&mut rows, schema, Format::Parquet, &mut body)
                .map(|_| "application/vnd.apache.parquet")?,
        };
        Ok(([(header::CONTENT_TYPE.as_str(), kind), (TRUNCATED, &rows.is_truncated.to_string())], body.bytes)
            .into_response())
    }
}

fn unwrapped(error: markhive::arrow::error::ArrowError) -> Error {
    match error {
        markhive::arrow::error::ArrowError::IoError(_, error) => error.into(),
        other => Error::invalid(other),
    }
}

fn kind_of(stored: &DataType) -> &'static str {
    match stored {
        DataType::Dictionary(_, values) => kind_of(values),
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => "text",
        DataType::Boolean => "boolean",
        DataType::Timestamp(..) => "timestamp",
        DataType::Date32 | DataType::Date64 => "date",
        number if number.is_integer() => "integer",
        number if number.is_numeric() => "float",
        _ => "other",
    }
}

/// The first rows of a job, which is asked for no more than shows whether there are others.
struct Limited {
    rows: Rows,
    left: usize,
    is_truncated: bool,
}

impl Iterator for Limited {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = if self.is_truncated { None } else { self.rows.next() };
        Some(batch?.map(|batch| {
            let taken = batch.num_rows().min(self.left);
            (self.left, self.is_truncated) = (self.left - taken, taken < batch.num_rows());
            batch.slice(0, taken)
        }))
    }
}

/// Bytes that stay within a query's share of the memory.
struct Body<'a> {
    bytes: Vec<u8>,
    context: &'a Context,
}

impl Write for Body<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let most = self.context.memory() / 2;
        if self.bytes.len() + bytes.len() > most {
            let error = Error::limit(format!("the result is larger than {} MiB", most >> 20));
            return Err(io::Error::other(error.fix("ask for fewer rows, run it as a command, or raise --memory")));
        }
        self.context.check_cancelled().map_err(io::Error::other)?;
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

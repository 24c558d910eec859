//! Parquet files.

use std::fs::File;
use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Schema};
use markhive_types::time::{SECOND, out_of_range};
use markhive_types::{Error, Result};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;
use parquet::column::reader::{get_column_reader, get_typed_column_reader};
use parquet::data_type::Int96Type;
use parquet::errors::ParquetError;
use parquet::file::serialized_reader::SerializedPageReader;

use super::{chunk_of, column_names, damaged, decode};
use crate::reader::{Chunk, Opened, Piece, Pieces, Reader};

const FORMAT: &str = "Parquet";

struct Parquet {
    file: File,
    metadata: ArrowReaderMetadata,
}

pub fn open(file: File) -> Result<Opened> {
    let metadata =
        decode(FORMAT, || ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()).map(with_dictionaries))?;
    let rows = u64::try_from(metadata.metadata().file_metadata().num_rows()).ok();
    Ok(Opened { rows, ..Opened::new(column_names(metadata.schema()), Parquet { file, metadata }) })
}

/// Asks for text as dictionaries, which is how it is stored, so that no name is copied or hashed for each row.
fn with_dictionaries(plain: ArrowReaderMetadata) -> ArrowReaderMetadata {
    let dictionary = DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8));
    let fields = plain.schema().fields().iter().map(|field| match field.data_type() {
        kind if kind.is_string() => Arc::new(field.as_ref().clone().with_data_type(dictionary.clone())),
        _ => field.clone(),
    });
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect::<Vec<FieldRef>>())));
    ArrowReaderMetadata::try_new(plain.metadata().clone(), options).unwrap_or(plain)
}

impl Reader for Parquet {
    fn read(self: Box<Self>, wanted: Vec<usize>, most_rows: usize) -> Pieces {
        let mut groups = RowGroups { parquet: *self, wanted, most_rows, begun: 0, current: None, rows_read: 0 };
        Box::new(std::iter::from_fn(move || groups.next_chunk().transpose()).map(|chunk| chunk.map(Piece::Decoded)))
    }
}

/// Reads each row group on its own, since a batch that spanned two would have to merge their dictionaries.
struct RowGroups {
    parquet: Parquet,
    wanted: Vec<usize>,
    most_rows: usize,
    begun: usize,
    current: Option<ParquetRecordBatchReader>,
    rows_read: i64,
}

impl RowGroups {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        loop {
            if let Some(reader) = &mut self.current
                && let Some(batch) = decode(FORMAT, || reader.next().transpose())?
            {
                self.rows_read += batch.num_rows() as i64;
                return Ok(Some(chunk_of(&batch)));
            }
            let metadata = self.parquet.metadata.metadata();
            if self.begun == metadata.num_row_groups() {
                let (stated, found) = (metadata.file_metadata().num_rows(), self.rows_read);
                if stated != found {
                    return Err(damaged(FORMAT, format!("it has {found} of its {stated} rows")));
                }
                return Ok(None);
            }
            if let Some(column) = decode(FORMAT, || self.overflowing_column(self.begun))? {
                return Err(Error::limit(format!("in column `{column:.60}`, {}", out_of_range())));
            }
            self.current = Some(decode(FORMAT, || self.open_group(self.begun))?);
            self.begun += 1;
        }
    }

    /// A wanted column with an INT96 time that the decoder would wrap round, as it makes nanoseconds of it.
    fn overflowing_column(&self, group: usize) -> Result<Option<String>, ParquetError> {
        let Parquet { file, metadata } = &self.parquet;
        let group = metadata.metadata().row_group(group);
        for (leaf, column) in group.columns().iter().enumerate() {
            if column.column_type() != Type::INT96
                || !self.wanted.contains(&metadata.parquet_schema().get_column_root_idx(leaf))
            {
                continue;
            }
            let pages =
                SerializedPageReader::new(Arc::new(file.try_clone()?), column, group.num_rows() as usize, None)?;
            let mut reader =
                get_typed_column_reader::<Int96Type>(get_column_reader(column.column_descr_ptr(), Box::new(pages)));
            let mut times = Vec::new();
            while reader.read_records(self.most_rows, Some(&mut Vec::new()), Some(&mut Vec::new()), &mut times)?.0 > 0 {
                if times.drain(..).any(|time| time.to_seconds().unsigned_abs() >= (i64::MAX / SECOND) as u64) {
                    return Ok(Some(column.column_path().string()));
                }
            }
        }
        Ok(None)
    }

    fn open_group(&self, group: usize) -> Result<ParquetRecordBatchReader, ParquetError> {
        let Parquet { file, metadata } = &self.parquet;
        ParquetRecordBatchReaderBuilder::new_with_metadata(file.try_clone()?, metadata.clone())
            .with_projection(ProjectionMask::roots(metadata.parquet_schema(), self.wanted.iter().copied()))
            .with_row_groups(vec![group])
            .with_batch_size(self.most_rows)
            .build()
    }
}

//! Parquet, compressed with zstd or, if it has many columns, with Snappy.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Fields, Schema, SchemaRef, TimeUnit};
use markhive_types::{Error, Result};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};

use super::Encoder;

/// A row group is held in memory until it is whole.
const GROUP_ROWS: usize = 256 << 10;
/// With more columns than this, a table is wide.
const NARROW_COLUMNS: usize = 32;
/// What a wide table's unfinished pages take together, and its row group.
const WIDE_PAGES_BYTES: usize = 2 << 20;
const WIDE_GROUP_BYTES: usize = 4 << 20;
/// The footer is held too, and has an entry for each column of each group. So those must not be tiny.
const LEAST_CHUNK_BYTES: usize = 4 << 10;

pub struct Parquet {
    schema: SchemaRef,
    writer: ArrowWriter<Vec<u8>>,
}

impl Parquet {
    pub fn new(schema: &Schema) -> Result<Self> {
        let schema = Arc::new(Schema::new(schema.fields().iter().map(portable).collect::<Fields>()));
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_max_row_group_row_count(Some(GROUP_ROWS));
        let columns = schema.fields().len();
        let properties = if columns > NARROW_COLUMNS { frugal(properties, columns) } else { properties }.build();
        let writer = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties)).map_err(Error::invalid)?;
        Ok(Self { schema, writer })
    }
}

/// Each column has its own page, dictionary and compressor, which for hundreds would outgrow any memory budget.
fn frugal(properties: WriterPropertiesBuilder, columns: usize) -> WriterPropertiesBuilder {
    properties
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_data_page_size_limit((WIDE_PAGES_BYTES / columns).max(1 << 10))
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        .set_max_row_group_bytes(Some(WIDE_GROUP_BYTES.max(columns * LEAST_CHUNK_BYTES)))
}

/// The field with the nearest type that Parquet has, and that other readers take.
fn portable(field: &FieldRef) -> FieldRef {
    fn nearest(data_type: &DataType) -> DataType {
        match data_type {
            DataType::Dictionary(_, values) => nearest(values),
            DataType::Utf8View | DataType::Interval(_) => DataType::Utf8,
            DataType::BinaryView => DataType::Binary,
            DataType::Date64 => DataType::Date32,
            DataType::Time32(_) => DataType::Time32(TimeUnit::Millisecond),
            DataType::Timestamp(TimeUnit::Second, zone) => DataType::Timestamp(TimeUnit::Millisecond, zone.clone()),
            DataType::List(item) => DataType::List(portable(item)),
            DataType::Map(entries, is_sorted) => DataType::Map(portable(entries), *is_sorted),
            DataType::Struct(fields) => DataType::Struct(fields.iter().map(portable).collect()),
            other => other.clone(),
        }
    }
    let is_nullable = field.is_nullable() || field.data_type().is_null();
    Arc::new(field.as_ref().clone().with_data_type(nearest(field.data_type())).with_nullable(is_nullable))
}

impl Encoder for Parquet {
    fn push(&mut self, batch: &RecordBatch, out: &mut Vec<u8>) -> Result<()> {
        let columns = batch.columns().iter().zip(self.schema.fields());
        let columns = columns.map(|(column, field)| cast(column, field.data_type())).collect::<Result<_, _>>();
        let batch = columns.and_then(|columns| RecordBatch::try_new(self.schema.clone(), columns));
        self.writer.write(&batch.map_err(Error::invalid)?).map_err(Error::invalid)?;
        out.append(self.writer.inner_mut());
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.writer.finish().map_err(Error::invalid)?;
        out.append(self.writer.inner_mut());
        Ok(())
    }
}

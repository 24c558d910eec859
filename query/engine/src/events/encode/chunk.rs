//! Encodes one column of one row group, in the way that suits its values.

use std::io;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{FieldRef, Schema};
use markhive_sets::pages::Summary;
use markhive_types::{Error, Result};
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::errors::Result as ParquetResult;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use super::summary::{Survey, pages, survey};
use super::{units, unwritable};
use crate::events::segment::layout::PAGE_ROWS;

/// So large that only its number of rows ends a page.
const PAGE_BYTES: usize = 1 << 30;
const ZSTD_LEVEL: i32 = 1;

pub struct Chunk {
    pub summary: Option<Summary>,
    /// A nested column has several.
    pub leaves: Vec<Leaf>,
}

pub struct Leaf {
    pub encoded: ArrowColumnChunk,
    /// The size of each page after the dictionary.
    pub page_bytes: Vec<usize>,
}

pub fn encode(array: ArrayRef, stored: &FieldRef, is_key: bool) -> Result<Chunk> {
    let rows = array.len();
    let Survey { summary, encoding, array } = survey(array, is_key)?;
    let encoded =
        write_pages(&units::convert(array, stored.data_type()), stored, encoding, is_key).map_err(unwritable)?;
    let leaf = |mut encoded: ArrowColumnChunk| {
        // The segment's own index holds these, with checksums.
        let offsets = encoded.close_mut().offset_index.take();
        let places = offsets.as_ref().map_or(&[][..], |offsets| offsets.page_locations());
        if !places.iter().map(|place| place.first_row_index as usize).eq(pages(rows).map(|(start, _)| start)) {
            return Err(Error::limit(format!("the values of column `{}` are too large to store", stored.name())));
        }
        Ok(Leaf { page_bytes: places.iter().map(|place| place.compressed_page_size as usize).collect(), encoded })
    };
    Ok(Chunk { summary, leaves: encoded.into_iter().map(leaf).collect::<Result<_>>()? })
}

fn write_pages(
    array: &ArrayRef,
    field: &FieldRef,
    encoding: Encoding,
    is_key: bool,
) -> ParquetResult<Vec<ArrowColumnChunk>> {
    let mut writers = column_writers(field, encoding, is_key)?;
    for (start, rows) in pages(array.len()) {
        for (writer, leaf) in writers.iter_mut().zip(compute_leaves(field, &array.slice(start, rows))?) {
            writer.write(&leaf)?;
        }
    }
    writers.into_iter().map(ArrowColumnWriter::close).collect()
}

/// Parquet fixes encodings for a whole file, so each chunk's writers come from a file of their own that goes nowhere.
fn column_writers(field: &FieldRef, encoding: Encoding, is_key: bool) -> ParquetResult<Vec<ArrowColumnWriter>> {
    let has_dictionary = encoding == Encoding::RLE_DICTIONARY;
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::try_new(ZSTD_LEVEL)?))
        .set_dictionary_enabled(has_dictionary)
        .set_encoding(if has_dictionary { Encoding::PLAIN } else { encoding })
        .set_statistics_enabled(if is_key { EnabledStatistics::Chunk } else { EnabledStatistics::None })
        .set_write_batch_size(PAGE_ROWS)
        .set_data_page_row_count_limit(PAGE_ROWS)
        .set_data_page_size_limit(PAGE_BYTES)
        .set_dictionary_page_size_limit(PAGE_BYTES);
    let schema = Arc::new(Schema::new(vec![field.clone()]));
    let root = ArrowSchemaConverter::new().convert(&schema)?.root_schema_ptr();
    let nowhere = SerializedFileWriter::new(io::sink(), root, Arc::new(properties.build()))?;
    ArrowRowGroupWriterFactory::try_new(&nowhere, schema)?.create_column_writers(0)
}

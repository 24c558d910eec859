//! Reads chosen pages of one column. The index says where they are, so of the footer only the schema is parsed.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Fields};
use markhive_archive::Bytes;
use markhive_sets::members;
use markhive_types::{Result, get_or_try};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups};
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::{Compression, ZstdLevel};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::layout::{PAGE_ROWS, Place, attachment, pages_of, rows_of};
use super::{Column, Segment};
use crate::events::cache::{CacheUser, Form, Part};
use crate::events::extents::extents;

/// Some pages of one row group.
pub(in crate::events) struct Request {
    pub group: usize,
    /// In order. Each gives one array, and is a single page unless the request is broad.
    pub stretches: Vec<Range<usize>>,
    /// Decodes and caches the whole row group, rather than each page.
    pub is_broad: bool,
}

impl Request {
    /// For each of these pages on its own.
    pub fn of_pages(group: usize, pages: impl IntoIterator<Item = usize>) -> Self {
        Self { group, stretches: pages.into_iter().map(|page| page..page + 1).collect(), is_broad: false }
    }

    /// A bit for each page that is decoded for it.
    pub fn decoded_pages(&self) -> u64 {
        if self.is_broad { u64::MAX } else { self.pages() }
    }

    /// A bit for the first page of each stretch.
    fn pages(&self) -> u64 {
        self.stretches.iter().fold(0, |pages, stretch| pages | 1 << stretch.start)
    }
}

/// The type that asks for a column of text as a dictionary.
pub(in crate::events) fn coded_text() -> DataType {
    DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8))
}

impl Segment {
    /// `kind` is the column's own type or, for text, [`coded_text`].
    pub fn read(
        &self,
        column: usize,
        kind: &DataType,
        request: &Request,
        cache: Option<&CacheUser>,
    ) -> Result<Vec<ArrayRef>> {
        let (group, rows) = (request.group, self.group_rows(request.group).len());
        let stretches = request.stretches.iter().map(|pages| rows_of(pages.clone(), rows));
        let Some(column) = &self.columns[column] else {
            return Ok(stretches.map(|rows| new_null_array(kind, rows.len())).collect());
        };
        let is_coded = *column.field.data_type() == DataType::Utf8 && matches!(kind, DataType::Dictionary(..));
        let forms = if is_coded { [Form::CodedWhole, Form::CodedPages] } else { [Form::Whole, Form::Pages] };
        let [of_whole, of_pages] = forms.map(|form| self.part(column, group, form));
        let whole = match request.is_broad {
            true => {
                let decode = |_| self.decode(column, is_coded, group, pages_of(0..rows), rows);
                self.cached(&of_whole, 1, cache, decode)?.pop()
            }
            false => cache.and_then(|cache| cache.get(&of_whole, 1).1.pop()),
        };
        if let Some(whole) = whole {
            return Ok(stretches.map(|rows| whole.slice(rows.start, rows.len())).collect());
        }
        let decode = |missing| self.decode(column, is_coded, group, missing, PAGE_ROWS);
        self.cached(&of_pages, request.pages(), cache, decode)
    }

    /// The [`extents`] of the `pages` that were read for a request.
    pub fn extents(
        &self,
        column: usize,
        request: &Request,
        pages: &[ArrayRef],
        cache: Option<&CacheUser>,
    ) -> Result<Vec<ArrayRef>> {
        let measure = |missing: u64| {
            let pages = members(request.pages()).zip(pages).filter(|(page, _)| missing >> page & 1 == 1);
            Ok(pages.map(|(_, array)| extents(array)).collect())
        };
        match &self.columns[column] {
            Some(column) => {
                self.cached(&self.part(column, request.group, Form::Extents), request.pages(), cache, measure)
            }
            None => measure(u64::MAX),
        }
    }

    fn part(&self, column: &Column, group: usize, form: Form) -> Part {
        Part { file: self.name.clone(), column: column.number, group, form }
    }

    /// An array for each of the `wanted` places. `make` gives those that the cache lacks.
    fn cached(
        &self,
        part: &Part,
        wanted: u64,
        cache: Option<&CacheUser>,
        make: impl FnOnce(u64) -> Result<Vec<ArrayRef>>,
    ) -> Result<Vec<ArrayRef>> {
        let (found, arrays) = cache.map(|cache| cache.get(part, wanted)).unwrap_or_default();
        if found == wanted {
            return Ok(arrays);
        }
        let (mut old, mut new) = (arrays.into_iter(), make(wanted & !found)?.into_iter());
        let fill = |place: usize| match found >> place & 1 {
            1 => old.next(),
            _ => new.next().inspect(|array| cache.iter().for_each(|cache| cache.offer(part, place, array))),
        };
        members(wanted).map(fill).collect::<Option<_>>().ok_or_else(|| self.damaged())
    }

    /// The rows of `pages`, in arrays of `array_rows`.
    fn decode(
        &self,
        column: &Column,
        is_coded: bool,
        group: usize,
        pages: u64,
        array_rows: usize,
    ) -> Result<Vec<ArrayRef>> {
        let group_rows = self.group_rows(group).len();
        let places: &[Place] = self.attachment(attachment::places(column.number, group))?;
        self.read_ahead(column, group, pages);
        let gather = |leaf: &[Place]| {
            let wanted = [0].into_iter().chain(members(pages).map(|page| page + 1));
            let parts: Vec<_> = wanted.map(|place| leaf[place].read(&self.data.bytes)).collect::<Option<_>>()?;
            Some(Bytes::from(parts.concat()))
        };
        let decode = || {
            let leaves = places.chunks_exact(group_rows.div_ceil(PAGE_ROWS) + 1).map(gather).collect::<Option<_>>()?;
            let rows = members(pages).map(|page| rows_of(page..page + 1, group_rows).len()).sum();
            self.decoder(column, is_coded)?.decode(leaves, rows, array_rows)
        };
        decode().ok_or_else(|| self.damaged())
    }

    fn decoder<'a>(&self, column: &'a Column, is_coded: bool) -> Option<&'a Decoder> {
        let parse = || ParquetMetaDataReader::decode_schema(&self.header.footer.read(&self.data.bytes)?).ok();
        let prepare = || {
            let columns = get_or_try(&self.parquet_schema, parse)?.root_schema().get_fields();
            let coded = is_coded.then(|| Arc::new(column.field.as_ref().clone().with_data_type(coded_text())));
            Decoder::new(columns.get(usize::from(column.number))?.clone(), coded.as_ref().unwrap_or(&column.field)).ok()
        };
        get_or_try(&column.decoders[usize::from(is_coded)], prepare)
    }
}

/// Treats one column as a file of its own, so that the cost does not grow with the number of others.
pub(super) struct Decoder {
    kind: DataType,
    levels: FieldLevels,
    metadata: ParquetMetaData,
}

impl Decoder {
    fn new(column: TypePtr, field: &FieldRef) -> ParquetResult<Self> {
        let root = Type::group_type_builder("segment").with_fields(vec![column]).build()?;
        let schema = Arc::new(SchemaDescriptor::new(Arc::new(root)));
        let hint = Fields::from(vec![field.clone()]);
        let levels = parquet_to_arrow_field_levels(&schema, ProjectionMask::all(), Some(&hint))?;
        Ok(Self {
            kind: field.data_type().clone(),
            levels,
            metadata: ParquetMetaData::new(FileMetaData::new(1, 0, None, None, schema, None), Vec::new()),
        })
    }

    fn decode(&self, leaves: Vec<Bytes>, rows: usize, array_rows: usize) -> Option<Vec<ArrayRef>> {
        let chunk = Chunk { metadata: &self.metadata, leaves, rows };
        let reader =
            ParquetRecordBatchReader::try_new_with_row_groups(&self.levels, &chunk, array_rows.min(rows), None);
        // Timestamps may be stored in a coarser unit.
        let arrays = reader.ok()?.map(|batch| cast(batch.ok()?.columns().first()?, &self.kind).ok());
        let arrays: Vec<_> = arrays.collect::<Option<_>>()?;
        (arrays.iter().map(|array| array.len()).sum::<usize>() == rows).then_some(arrays)
    }
}

/// Checked pages, end to end, posing as a row group.
struct Chunk<'a> {
    metadata: &'a ParquetMetaData,
    leaves: Vec<Bytes>,
    rows: usize,
}

impl RowGroups for Chunk<'_> {
    fn num_rows(&self) -> usize {
        self.rows
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let pages = self.leaves.get(leaf).cloned().unwrap_or_default();
        let description = ColumnChunkMetaData::builder(self.metadata.file_metadata().schema_descr().column(leaf))
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_total_compressed_size(pages.len() as i64)
            .build()?;
        let reader = SerializedPageReader::new(Arc::new(pages), &description, self.rows, None)?;
        Ok(Box::new(OneReader(Some(Box::new(reader)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(self.metadata.row_groups().iter())
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneReader(Option<Box<dyn PageReader>>);

impl Iterator for OneReader {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneReader {}

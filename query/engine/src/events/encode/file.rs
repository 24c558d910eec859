//! Writes one segment: its Parquet file, its index, and its text indexes.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, SchemaRef};
use markhive_archive::{Commit, SegmentEntry, StagedFile};
use markhive_files::Shape;
use markhive_sets::pages::PageIndexBuilder;
use markhive_text::TextIndexBuilder;
use markhive_types::{Context, Result};
use parquet::arrow::{ArrowSchemaConverter, add_encoded_arrow_schema_to_metadata};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::SortingColumn;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

use super::chunk::{self, Chunk};
use super::groups::Group;
use super::summary::pages;
use super::unwritable;
use crate::events::EventDetails;
use crate::events::keys::Keys;
use crate::events::segment::layout::{GROUP_PAGES, Header, Place, attachment, text_role};
use crate::stream::INDEX;

pub struct SegmentWriter {
    shape: Shape,
    /// The columns as Parquet holds them.
    schema: SchemaRef,
    /// Writes to memory, where each row group's pages get their checksums before they go to `data`.
    parquet: SerializedFileWriter<Vec<u8>>,
    data: StagedFile,
    data_bytes: usize,
    checksum: crc32fast::Hasher,
    index: PageIndexBuilder,
    texts: Vec<(usize, TextIndexBuilder)>,
    group_rows: Vec<u32>,
    row_bytes: usize,
}

impl SegmentWriter {
    pub fn new(commit: &Commit, details: &EventDetails, schema: &SchemaRef, context: &Context) -> Result<Self> {
        let (shape, scratch) = (details.shape(), commit.scratch().directory());
        let indexed = details.text().iter().filter(|&&column| schema.field(column).data_type() == &DataType::Utf8);
        let builder = || TextIndexBuilder::new(context.memory() / 8 / details.text().len(), scratch.as_deref());
        Ok(Self {
            texts: indexed.map(|&column| Ok((column, builder()?))).collect::<Result<_>>()?,
            parquet: parquet_writer(schema, &shape).map_err(unwritable)?,
            shape,
            schema: schema.clone(),
            data: commit.create("parquet")?,
            data_bytes: 0,
            checksum: crc32fast::Hasher::new(),
            index: PageIndexBuilder::default(),
            group_rows: Vec::new(),
            row_bytes: 0,
        })
    }

    pub fn groups(&self) -> usize {
        self.group_rows.len()
    }

    pub fn write(&mut self, groups: &[Group]) -> Result<()> {
        let Self { shape, schema, texts, .. } = self;
        let encode = |group: &Group| -> Result<Vec<Chunk>> {
            let columns = schema.fields().par_iter().enumerate().with_max_len(1);
            let is_key = |column| [shape.entity, shape.time].contains(&Some(column));
            columns.map(|(column, field)| chunk::encode(group.column(column)?, field, is_key(column))).collect()
        };
        let index_words = |(column, builder): &mut (usize, TextIndexBuilder)| {
            let parts = groups.iter().flat_map(|group| group.parts(*column));
            parts.flat_map(|part| part.as_string::<i32>()).try_for_each(|text| builder.push(text))
        };
        let (indexed, encoded) = rayon::join(
            || texts.par_iter_mut().try_for_each(index_words),
            || groups.par_iter().map(encode).collect::<Result<Vec<_>>>(),
        );
        indexed?;
        for (group, chunks) in groups.iter().zip(encoded?) {
            self.index_order(group);
            self.append(chunks)?;
            self.group_rows.push(group.rows as u32);
            self.row_bytes = self.row_bytes.max(group.bytes / group.rows);
        }
        Ok(())
    }

    fn index_order(&mut self, group: &Group) {
        let position = |row| {
            let (batch, row) = group.find_row(row);
            let key = |column: Option<usize>| column.map(|column| batch.column(column));
            Keys::new(key(self.shape.entity), key(self.shape.time)).position(row)
        };
        for (page, (start, rows)) in (self.groups() * GROUP_PAGES..).zip(pages(group.rows)) {
            self.index.push_page(page, position(start).borrowed(), position(start + rows - 1).borrowed());
        }
    }

    fn append(&mut self, chunks: Vec<Chunk>) -> Result<()> {
        let mut row_group = self.parquet.next_row_group().map_err(unwritable)?;
        let mut page_bytes = Vec::new();
        for (column, Chunk { summary, leaves }) in (0..=u16::MAX).zip(chunks) {
            summary.into_iter().for_each(|summary| self.index.push_summary(column, summary));
            let mut sizes = Vec::new();
            for leaf in leaves {
                let all = leaf.encoded.close().metadata.compressed_size() as usize;
                sizes.push(all - leaf.page_bytes.iter().sum::<usize>());
                sizes.extend(leaf.page_bytes);
                leaf.encoded.append_to_row_group(&mut row_group).map_err(unwritable)?;
            }
            page_bytes.push(sizes);
        }
        row_group.close().map_err(unwritable)?;
        self.parquet.flush()?;
        // The pages lie end to end, and are the last thing written.
        let written = self.parquet.inner();
        let mut start = written.len() - page_bytes.iter().flatten().sum::<usize>();
        for (column, sizes) in (0..=u16::MAX).zip(page_bytes) {
            let place = |size| {
                start += size;
                Place::new(self.data_bytes + start - size, &written[start - size..start])
            };
            let places: Vec<_> = sizes.into_iter().map(place).collect();
            self.index.attach(attachment::places(column, self.group_rows.len()), &places);
        }
        self.drain()
    }

    fn drain(&mut self) -> Result<()> {
        let written = self.parquet.inner_mut();
        self.checksum.update(written);
        self.data.write_all(written)?;
        self.data_bytes += written.len();
        written.clear();
        Ok(())
    }

    pub fn seal(mut self, commit: &Commit, fingerprints: &[u64]) -> Result<SegmentEntry> {
        self.parquet.finish().map_err(unwritable)?;
        self.parquet.flush()?;
        let footer = Place::new(self.data_bytes, self.parquet.inner());
        self.drain()?;
        let Self { schema, data, checksum, mut index, texts, group_rows, row_bytes, .. } = self;
        let names = schema.fields().iter().map(|field| (!field.data_type().is_null()).then_some(field.name()));
        let names = serde_json::to_vec(&names.collect::<Vec<_>>()).expect("names are strings");
        let header = Header { footer, checksum: checksum.finalize(), row_bytes: row_bytes as u32 };
        index.attach(attachment::HEADER, &[header]);
        index.attach(attachment::GROUPS, &group_rows);
        index.attach(attachment::NAMES, &names);
        index.attach(attachment::FINGERPRINTS, fingerprints);

        let mut file = commit.create(INDEX)?;
        file.write_all(&index.finish())?;
        let mut derived = BTreeMap::from([(INDEX.to_owned(), file.seal()?)]);
        for (column, builder) in texts {
            let mut file = commit.create("text")?;
            builder.finish(&mut file)?;
            derived.insert(text_role(column), file.seal()?);
        }
        Ok(SegmentEntry { data: data.seal()?, derived })
    }
}

fn parquet_writer(schema: &SchemaRef, shape: &Shape) -> ParquetResult<SerializedFileWriter<Vec<u8>>> {
    let parquet = ArrowSchemaConverter::new().convert(schema)?;
    let sorted_by = |column: usize| {
        let leaf = (0..parquet.num_columns()).find(|&leaf| parquet.get_column_root_idx(leaf) == column)?;
        Some(SortingColumn { column_idx: leaf as i32, descending: false, nulls_first: false })
    };
    let sorting: Vec<_> = [shape.entity, shape.time].into_iter().flatten().filter_map(sorted_by).collect();
    let mut properties =
        WriterProperties::builder().set_sorting_columns((!sorting.is_empty()).then_some(sorting)).build();
    add_encoded_arrow_schema_to_metadata(schema, &mut properties);
    SerializedFileWriter::new(Vec::new(), parquet.root_schema_ptr(), Arc::new(properties))
}

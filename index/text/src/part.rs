//! A part: some consecutive rows as a tantivy index of one segment, whose documents are numbered as the rows are.

use std::sync::LazyLock;

use markhive_types::{Error, Result};
use tantivy::directory::RamDirectory;
use tantivy::schema::{Field, IndexRecordOption, NumericOptions, Schema, TextFieldIndexing, TextOptions};
use tantivy::tokenizer::TokenizerManager;
use tantivy::{Index, IndexSettings, SingleSegmentIndexWriter, TantivyDocument, TantivyError, Term};

use crate::words::Words;

pub const TEXT: Field = Field::from_field_id(0);
const IS_NULL: Field = Field::from_field_id(1);
/// tantivy asks for a tokenizer of this name even for a field that is not text.
const TOKENIZER: &str = "default";
/// Only sets the first size of tantivy's table of words, which grows.
const FIRST_MEMORY: usize = 1 << 20;

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let words = TextFieldIndexing::default().set_tokenizer(TOKENIZER);
    let words = words.set_index_option(IndexRecordOption::WithFreqsAndPositions);
    let mut schema = Schema::builder();
    schema.add_text_field("text", TextOptions::default().set_indexing_options(words));
    schema.add_bool_field("is_null", NumericOptions::default().set_indexed());
    schema.build()
});

/// The term that only null rows have.
pub fn null_term() -> Term {
    Term::from_field_bool(IS_NULL, true)
}

pub fn failed(error: TantivyError) -> Error {
    Error::limit(format!("the text could not be indexed ({error})"))
}

/// Builds a part in memory, on the caller's thread.
pub struct PartWriter {
    writer: SingleSegmentIndexWriter,
    directory: RamDirectory,
    rows: usize,
}

impl PartWriter {
    pub fn new() -> Result<Self> {
        let (directory, tokenizers) = (RamDirectory::create(), TokenizerManager::new());
        tokenizers.register(TOKENIZER, Words::default());
        let settings = IndexSettings { docstore_compress_dedicated_thread: false, ..IndexSettings::default() };
        let builder = Index::builder().schema(SCHEMA.clone()).settings(settings).tokenizers(tokenizers);
        let writer = builder.single_segment_index_writer(directory.clone(), FIRST_MEMORY).map_err(failed)?;
        Ok(Self { writer, directory, rows: 0 })
    }

    pub fn of<'a>(mut texts: impl Iterator<Item = Option<&'a str>>) -> Result<Self> {
        let mut part = Self::new()?;
        texts.try_for_each(|text| part.push(text))?;
        Ok(part)
    }

    pub fn push(&mut self, text: Option<&str>) -> Result<()> {
        let mut document = TantivyDocument::with_capacity(text.map_or(0, str::len) + 8);
        match text {
            Some(text) => document.add_text(TEXT, text),
            None => document.add_bool(IS_NULL, true),
        }
        self.rows += 1;
        self.writer.add_document(document).map_err(failed)
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn bytes(&self) -> usize {
        // tantivy leaves out a growing list, with a number for each document.
        self.writer.mem_usage() + 2 * size_of::<u64>() * self.rows
    }

    /// The index, and the directory that holds its files.
    pub fn finish(self) -> Result<(Index, RamDirectory)> {
        Ok((self.writer.finalize().map_err(failed)?, self.directory))
    }
}
